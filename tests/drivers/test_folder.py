import errno
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from qcd import formats
from qcd.drivers import archive, folder_events
from qcd.drivers.exports import is_litter, list_files, read_export, stamp_of
from qcd.drivers.folder_index import FolderIndex
from qcd.errors import InputError
from tests.drivers.helpers import collect, is_spooled, listening, names, until


@pytest.fixture
def exports(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports"


@pytest.fixture
def share(monkeypatch):
    """No file event ever comes."""

    def refuse(*_, **__):
        raise OSError(errno.EMFILE, "inotify instance limit reached")

    monkeypatch.setattr(folder_events.Observer, "schedule", refuse)


@pytest.fixture
def watch(start, exports):
    return lambda scan_seconds=0.02, **keys: start("folder", path=exports, scan_seconds=scan_seconds, **keys)


def put(path, data=b"sheet"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def through(driver, marker):
    """All that the driver reports before a file that is put down now."""
    put(marker.with_suffix(".tmp")).replace(marker)
    arrivals = []
    while marker.name not in names(arrivals):
        arrivals += collect(driver)
    return [arrival for arrival in arrivals if arrival.name != marker.name]


def contents(driver, arrivals):
    """As the intake takes them: a name's later arrival stands for an earlier one that was not replaced."""
    kept = {(each.name, each.stamp) if each.replaced else each.name: each for each in arrivals}
    return sorted({driver.read(each) for each in kept.values()})


def refusing(monkeypatch, folder):
    """Stands in for file permissions, which do not bind root."""
    scandir = os.scandir

    def refuse(path):
        if Path(path) == folder:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)


def test_the_first_poll_has_the_backlog_oldest_first_without_litter(exports, watch):
    for age, name in enumerate(["new.txt", "job/7/old.txt"]):
        os.utime(put(exports / name), (1000 - age, 1000 - age))
    for name in [".DS_Store", "._a.txt", "~$a.xlsx", "THUMBS.DB", "a.txt.part", "@eaDir/a.txt", "job/.git/a"]:
        put(exports / name)
    assert names(watch().poll(0)) == ["job/7/old.txt", "new.txt"]
    assert list_files(exports) == [exports / "job/7/old.txt", exports / "new.txt"]


@pytest.mark.parametrize("name", ["#4711 strip.txt", "~strip.txt", "part.txt", "20270102", "a.tmp.txt", "Größe.mxf"])
def test_an_odd_name_is_not_litter(name):
    assert not is_litter(name)


@pytest.mark.skipif(sys.platform != "linux", reason="pipes, links and names that are not UTF-8")
def test_pipes_and_link_loops_are_passed_over_and_any_name_is_text(exports, watch):
    os.mkfifo(exports / "pipe.txt")
    (exports / "loop").symlink_to(exports)
    (exports / "self.txt").symlink_to("self.txt")
    put(exports / os.fsdecode(b"gr\xfcn.txt"))
    driver = watch()
    (arrival,) = driver.poll(0)
    assert (arrival.name, driver.read(arrival), driver.health().fault) == ("gr\\xfcn.txt", b"sheet", None)
    with pytest.raises(OSError, match="Not a plain file"):
        read_export(exports / "pipe.txt")


def test_events_bring_files_with_no_scan(exports, watch, tmp_path):
    listening(driver := watch(scan_seconds=3600))
    put(tmp_path / "elsewhere" / "b.txt").parent.rename(exports / "job")
    put(exports / "c.tmp").rename(exports / "c.txt")
    seen = set()
    while seen != {"job/b.txt", "c.txt"}:
        seen.update(names(collect(driver)))


def test_a_share_shows_new_growing_and_replaced_files_among_many(exports, watch, share):
    for number in range(300):
        put(exports / f"job{number % 30}" / f"{number}.txt")
    driver = watch()
    assert len(driver.poll(0)) == 300
    put(exports / "new.tmp" / "a.txt", b"half").parent.rename(exports / "new")
    path, (half,) = exports / "new" / "a.txt", collect(driver)
    driver.release(half)
    time.sleep(0.02)
    status = path.stat()
    os.utime(put(path, b"HALF"), ns=(status.st_atime_ns, status.st_mtime_ns))
    (replaced,) = collect(driver)
    assert (replaced.name, driver.read(replaced)) == ("new/a.txt", b"HALF")
    assert replaced.stamp != half.stamp


def test_a_change_to_an_old_file_is_found_by_the_sweep(exports, watch, share, monkeypatch):
    monkeypatch.setattr("qcd.drivers.folder_index._RECENT", 0)
    path = put(exports / "job" / "old.txt")
    (driver := watch()).release(*driver.poll(0))
    put(path, b"exported again")
    assert names(collect(driver)) == ["job/old.txt"]


def test_a_folder_that_goes_and_returns_brings_only_what_is_not_stored(exports, watch, tmp_path, monkeypatch):
    monkeypatch.setattr("qcd.drivers.folder._COPIED_AT_ONCE", 0)
    put(exports / "stored.txt")
    os.utime(put(exports / "waiting.txt"), (2e9, 2e9))
    stored, waiting = (driver := watch()).poll(0)
    driver.release(stored)
    exports.rename(tmp_path / "away")
    with pytest.raises(FileNotFoundError):
        driver.read(waiting)
    until(lambda: "is gone" in (driver.health().fault or ""), driver)
    exports.mkdir()
    assert listening(driver) == []
    exports.rename(tmp_path / "stand-in")
    (tmp_path / "away").rename(exports)
    assert collect(driver) == [waiting]


def test_a_folder_made_anew_is_watched_again(exports, watch):
    listening(driver := watch())
    shutil.rmtree(exports)
    put(exports / "a.txt")
    assert set(names(collect(driver))) == {"a.txt"}
    until(lambda: not driver._scans._events.has_ended(), driver)


@pytest.mark.parametrize("closed", ["", "job"])
def test_an_unreadable_folder_is_a_fault_that_ends_by_itself(exports, watch, monkeypatch, share, closed):
    put(exports / "job" / "a.txt")
    with monkeypatch.context() as patch:
        refusing(patch, exports / closed)
        driver = watch()
        assert driver.poll(0) == []
        assert f"cannot read {exports / closed} (Permission denied)" in driver.health().fault
        assert driver.health().listening == bool(closed)
    assert names(collect(driver)) == ["job/a.txt"]
    until(lambda: driver.health().fault is None, driver)


def test_an_empty_mount_point_is_a_fault_even_after_a_restart(exports, watch, monkeypatch):
    mounts = {Path("/"), exports}
    monkeypatch.setattr(os.path, "ismount", mounts.__contains__)
    listening(driver := watch())
    mounts.remove(exports)
    until(lambda: "nothing is mounted" in (driver.health().fault or ""), driver)
    driver.close()
    (driver := watch()).poll(0)
    assert not driver.health().listening
    mounts.add(exports)
    listening(driver)
    mounts.remove(exports)
    until(lambda: driver.health().fault, driver)
    os.utime(put(exports / "local.txt"), (4e9, 4e9))
    listening(driver)


def test_state_and_archive_inside_the_folder_are_not_scanned(exports, watch):
    put(exports / "state" / "qcd.db")
    put(exports / "done" / "old.txt")
    put(exports / "done-twice" / "a.txt")
    driver = watch(spool=exports / "state" / "spool" / "bench", archive=exports / "done")
    (arrival,) = driver.poll(0)
    driver.release(arrival)
    put(exports / "state" / "alerts.log")
    assert through(driver, exports / "last.txt") == []
    assert (exports / "done" / "done-twice" / "a.txt").read_bytes() == b"sheet"


def test_bad_settings_are_refused(start, exports):
    with pytest.raises(InputError, match=r"sources\.bench\.path is missing"):
        start("folder")
    with pytest.raises(InputError, match="must not be"):
        start("folder", path=exports, archive=exports / ".")


def test_exports_stay_where_they_are_by_default(exports, watch):
    path = put(exports / "a.txt")
    (driver := watch()).release(*driver.poll(0))
    assert path.read_bytes() == b"sheet"


def test_reading_stops_just_past_the_limit(exports, watch, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 3)
    put(exports / "a.txt")
    assert (driver := watch()).read(*driver.poll(0)) == b"shee"


def test_the_archive_keeps_every_version_and_no_unread_one(exports, watch, tmp_path, share):
    driver = watch(archive=tmp_path / "done")
    for data in (b"1", b"22", b"333", b"1"):
        put(exports / "a.tmp", data).replace(exports / "a_M1.txt")
        driver.release(collect(driver)[-1])
    assert sorted(path.read_bytes() for path in (tmp_path / "done").glob("*a_M1.txt")) == [b"1", b"22", b"333"]
    assert list(exports.iterdir()) == []
    through(driver, exports / "b.txt")
    (arrival,) = watch(spool=tmp_path / "other" / "spool" / "bench").poll(0)
    put(exports / "b.txt", b"changed since")
    driver.release(arrival)
    assert (exports / "b.txt").read_bytes() == b"changed since"
    assert len(list((tmp_path / "done").iterdir())) == 3


def test_an_export_that_changes_while_it_is_copied_stays(exports, watch, tmp_path, monkeypatch):
    path = put(exports / "a.txt")
    monkeypatch.setattr(archive, "sync_folder", lambda _: put(path, b"just written"))
    (driver := watch(archive=tmp_path / "done")).release(*driver.poll(0))
    assert path.read_bytes() == b"just written"


def test_a_stored_file_is_archived_after_a_crash_but_only_once_released(exports, watch, tmp_path):
    path = put(exports / "a.txt")
    (arrival,) = watch().poll(0)
    driver = watch(archive=tmp_path / "done", stored={arrival.name: arrival.stamp})
    assert (driver.poll(0), path.exists()) == ([arrival], True)
    driver.release(arrival)
    assert not path.exists()


def test_an_archive_that_cannot_be_written_is_a_fault_and_is_retried(exports, watch, tmp_path):
    path, blocker = put(exports / "a.txt"), put(tmp_path / "done")
    (driver := watch(archive=blocker)).release(*driver.poll(0))
    assert driver.health().listening and "cannot move 'a.txt'" in driver.health().fault
    blocker.unlink()
    assert until(lambda: driver.health().fault is None, driver) == []
    assert (path.exists(), (blocker / "a.txt").read_bytes()) == (False, b"sheet")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does not say who has a file open")
@pytest.mark.parametrize("may_ask", [True, False] if sys.platform == "linux" else [True])
def test_a_file_is_archived_only_once_its_writer_has_closed_it(exports, watch, tmp_path, monkeypatch, may_ask):
    if not may_ask:  # as for another user's file
        for module in ("archive", "folder_scans"):
            monkeypatch.setattr(f"qcd.drivers.{module}.has_writer", lambda _: None)
    listening(driver := watch(archive=tmp_path / "done"))
    with (exports / "a.csv").open("wb", buffering=0) as file:
        file.write(b"rows")
        arrival = collect(driver)[-1]
        while not ((arrival.writing or sys.platform == "win32") and driver.read(arrival)):
            arrival = collect(driver)[-1]
        driver.release(arrival)
        assert (exports / "a.csv").exists()
    until(lambda: not (exports / "a.csv").exists(), driver)
    assert (tmp_path / "done" / "a.csv").read_bytes() == b"rows"


def test_a_program_that_opens_its_export_for_each_row_is_never_refused(exports, watch):
    listening(driver := watch())
    for _ in range(1000):
        with (exports / "a.csv").open("ab") as file:
            file.write(b"row\n")
    while (arrival := collect(driver)[-1]).stamp != stamp_of(exports / "a.csv", (exports / "a.csv").stat()):
        pass
    assert driver.read(arrival) == b"row\n" * 1000


def test_a_read_only_export_is_archived_and_one_left_half_way_comes_back(exports, watch, tmp_path):
    put(exports / "a.txt.qcd-leaving").chmod(0o444)
    driver = watch(archive=tmp_path / "done")
    driver.release(*collect(driver))
    assert (list(exports.iterdir()), (tmp_path / "done" / "a.txt").read_bytes()) == ([], b"sheet")


def test_every_save_of_one_name_is_kept_while_nobody_polls_and_outlives_the_driver(exports, watch, spool):
    listening(driver := watch())
    saved = [b"%d" % number * (100 + number // 2) for number in range(5)]
    for data in saved:
        put(exports / "a.txt", data)
        until(partial(is_spooled, spool, data))
    driver.close()
    arrivals = (driver := watch()).poll(0)
    assert [(driver.read(each), each.replaced) for each in arrivals] == [(data, data != saved[-1]) for data in saved]
    for arrival in arrivals:
        driver.release(arrival)
    until(lambda: not list(spool.glob("*.save")))


def test_a_rewrite_that_is_under_way_at_a_start_is_not_taken_for_a_save(exports, watch, spool):
    path = put(exports / "a.txt", b"spooled")
    driver = watch()
    until(partial(is_spooled, spool, b"spooled"))
    driver.close()
    with put(path, b"0" * 9000).open("r+b", buffering=0) as file:
        file.write(b"1" * 4096)
        (arrival,) = (driver := watch()).poll(0)
        assert driver.read(arrival) == b"spooled"
        file.write(b"1" * 4904)
    # While it is still held in doubt, it is safe from a stop.
    until(partial(is_spooled, spool, b"1" * 9000))
    assert contents(driver, collect(driver)) == [b"1" * 9000]


@pytest.mark.parametrize("new_size", [20_000, 15_000, 25_000])
def test_a_file_rewritten_in_place_is_never_reported_half_way(exports, watch, share, new_size):
    old, new = b"0" * 20_000, b"1" * new_size
    path = put(exports / "a.txt", old)
    arrivals = (driver := watch()).poll(0)
    for at in range(0, len(new), 4096):
        with path.open("r+b") as file:  # opened for each block, so that no writer is to be seen
            file.seek(at)
            file.write(new[at : at + 4096])
            if at + 4096 >= len(new):
                file.truncate()
        arrivals += through(driver, exports / f"{at}.txt")
        if at + 4096 < min(len(old), len(new)):
            until(lambda: driver.health().waiting_for == ("a.txt",))
    while not any(not each.replaced and each.stamp.startswith(f"{new_size}:") for each in arrivals[1:]):
        arrivals += collect(driver)
    assert contents(driver, arrivals) == [old, new]


@pytest.mark.parametrize("scan", ["glance", "check_folders"])
def test_a_large_folder_is_listed_after_an_event_only_by_the_slower_scan(exports, monkeypatch, scan):
    monkeypatch.setattr("qcd.drivers.folder_index._LARGE_FOLDER", 0)
    put(exports / "old.txt")
    list((index := FolderIndex(str(exports), {})).sweep())
    index.take()
    put(exports / "unannounced.txt")
    put(exports / "announced.txt")
    index.follow_events(["announced.txt"])
    list(getattr(index, scan)())
    found = {find.arrival.name for find in index.take()}
    assert found == ({"announced.txt"} if scan == "glance" else {"announced.txt", "unannounced.txt"})
    os.utime(put(exports / "later.txt").parent, (1000, 1000))
    list(index.glance())
    assert "later.txt" in {find.arrival.name for find in index.take()}
