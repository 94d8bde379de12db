"""Nothing is lost, and nothing is made up, however exports are written and whatever befalls the database."""

import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pytest

from benchmarks.mischief import table
from qcd import formats
from qcd.daemon import intake
from qcd.errors import InputError, StoreUnavailable
from qcd.simulator.instruments import LinesInstrument, Spectrolino
from qcd.store import database
from qcd.store.opening import open_database
from tests.drivers.helpers import is_spooled, write_layout
from tests.operations.servers import channel, webhook
from tests.shop import MAGENTA, wait_for


def stored_bytes(shop):
    return shop.column("SELECT sha256 FROM files WHERE sheet_id ORDER BY sheet_id")


def digests(datas):
    return [sha256(data).digest() for data in datas]


def after_a_later_file(shop):
    """Waits until a file that is exported now has been stored, and with it whatever was ready before."""
    name = shop.export().name
    wait_for(lambda: shop.column("SELECT id FROM files WHERE name = ?", name))


def doubts(shop, condition="coated"):
    return {doubt["kind"]: doubt["text"] for doubt in shop.json("status")["conditions"][condition]["doubts"]}


@pytest.mark.parametrize("stays_open", [True, False] if sys.platform != "darwin" else [False])
def test_a_table_whose_writer_pauses_is_archived_whole(shop, running, monkeypatch, stays_open):
    monkeypatch.setattr(intake, "QUIET_SECONDS", 0)
    shop.configure(source='archive = "done"')
    lines = table(shop.reading()).splitlines(keepends=True)
    path = shop.exports / "strip.csv"
    with running(shop):
        with path.open("wb", buffering=0) as file:
            file.write(b"".join(lines[:21]))
            if not stays_open:
                file.close()
                shop.wait_for_sheets(1)
            after_a_later_file(shop)
            assert path.exists()
            if stays_open:
                assert shop.column("SELECT id FROM files WHERE name = 'strip.csv'") == []
                wait_for(lambda: "strip.csv" in doubts(shop).get("waiting", ""))
            monkeypatch.setattr(intake, "GROWING_SECONDS", 0)
            monkeypatch.setattr(intake, "UNSEEN_GROWING_SECONDS", 0)
            with file if stays_open else path.open("ab") as writer:
                writer.write(b"".join(lines[21:]))
        wait_for(lambda: shop.column("SELECT patches FROM drift WHERE file_name = 'strip.csv'") == [72])
    assert b"".join(lines) in [each.read_bytes() for each in (path, shop.folder / "done" / path.name) if each.exists()]


def test_one_name_saved_five_times_while_the_database_is_locked_outlives_a_kill(shop):
    saves = [formats.write_cgats(shop.reading()) for _ in range(5)]
    spool = shop.state / "spool" / "isis"
    with shop.daemon() as process, closing(sqlite3.connect(shop.state / "qcd.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        for data in saves:
            (shop.exports / "latest.txt").write_bytes(data)
            wait_for(lambda data=data: is_spooled(spool, data), 20)
        process.kill()
    with shop.daemon():
        shop.wait_for_sheets(5)
        wait_for(lambda: not list(spool.glob("*.save")))
    assert stored_bytes(shop) == digests(saves)


def test_an_export_rewritten_in_place_makes_no_sheet_of_mixed_rows(shop, running):
    old = formats.write_cgats(shop.reading())
    new = formats.write_cgats(shop.reading(MAGENTA))
    path = shop.exports / "latest.txt"
    with running(shop):
        path.write_bytes(old)
        shop.wait_for_sheets(1)
        with path.open("r+b", buffering=0) as file:
            for at in range(0, len(new), 4096):
                file.write(new[at : at + 4096])
                after_a_later_file(shop)
            file.truncate()
        wait_for(lambda: digests([new])[0] in stored_bytes(shop))
    assert shop.column("SELECT sha256 FROM files WHERE name = 'latest.txt' ORDER BY id") == digests([old, new])


def test_the_tail_of_a_strip_after_a_pause_is_held(shop, running):
    reading = shop.reading()
    rows = [
        "\t".join([label, *(f"{value:.4f}" for value in (*tones, *spectrum))]).encode() + b"\r\n"
        for label, tones, spectrum in zip(reading.ids, reading.tones, reading.spectra, strict=True)
    ]
    with LinesInstrument() as instrument:
        keys = f'port = "{instrument.port}"\nprotocol = "lines"\ncondition = "coated"\npause_seconds = 0.5'
        shop.configure(f'[sources.bench]\ndriver = "serial"\n{keys}')
        with running(shop):
            instrument.measure(shop.reading())
            for count, part in enumerate((rows[:30], rows[30:]), 1):
                shop.wait_for_sheets(count)
                instrument.terminal.send(b"".join(part))
            assert [sheet["verdict"] for sheet in shop.wait_for_sheets(3)] == ["pass", "held", "held"]


def test_a_spectrolino_behind_a_bridge_waits_for_qcd_calibrate(empty_shop, running):
    shop = empty_shop
    write_layout(shop.folder / "strip.txt")
    with Spectrolino(0, baud=19200) as instrument:
        keys = f'port = "{instrument.port}"\nprotocol = "spectrolino"\ncondition = "coated"\nlayout = "strip.txt"'
        shop.configure(f'[sources.bench]\ndriver = "serial"\n{keys}')
        with pytest.raises(InputError, match="start the daemon"):
            shop.invoke("calibrate")
        with running(shop):
            assert "qcd calibrate" in wait_for(lambda: shop.events("instrument"))[0]["message"]
            assert not instrument.calibrated
            wait_for(shop.listening)
            shop.invoke("calibrate")
            wait_for(lambda: shop.events("instrument")[-1]["event"] == "resolved")
    assert instrument.calibrated


def test_live_sheets_go_ahead_of_a_backlog_and_status_says_so(shop, running, monkeypatch):
    monkeypatch.setattr("qcd.daemon.waiting.LONG_QUEUE", 10)
    monkeypatch.setattr(intake, "_TURN_SECONDS", 0)
    for _ in range(30):
        os.utime(shop.export(), (shop.clock.timestamp(),) * 2)
    parse, let_through = intake.parse, []

    def slowly(origin, name, *rest):
        """The backlog gets on only as the test lets it."""
        if name != "latest.txt":
            wait_for(lambda: let_through and (let_through[0] is all or let_through.pop()))
        return parse(origin, name, *rest)

    monkeypatch.setattr(intake, "parse", slowly)
    saves = [formats.write_cgats(shop.reading(MAGENTA, measured_at=None)) for _ in range(2)]
    with running(shop):
        try:
            wait_for(lambda: "catching up" in shop.invoke("status").output, 20)
            assert shop.invoke("status").exit_code == 1 and "catching up" in doubts(shop)
            for data in saves:
                (shop.exports / "latest.txt").write_bytes(data)
                wait_for(lambda data=data: is_spooled(shop.state / "spool" / "isis", data))
            let_through.append(True)
            wait_for(lambda: len(shop.events("tolerance")))
            assert stored_bytes(shop) == digests(saves)
        finally:
            let_through.insert(0, all)
        shop.wait_for_sheets(32)
        wait_for(lambda: not doubts(shop))
    assert "resolved" not in [event["event"] for event in shop.events("tolerance")]


def test_the_files_of_a_changed_path_are_a_backlog(shop, running):
    with running(shop):
        shop.export()
        shop.wait_for_sheets(1)
        wait_for(lambda: shop.column("SELECT name FROM sources"))
    shop.write(shop.reading(MAGENTA), "pull-0001.txt", shop.folder / "older")
    shop.config_path.write_text(shop.config_path.read_text().replace('"exports"', '"older"'))
    with running(shop):
        shop.wait_for_sheets(2)
    assert shop.column("SELECT backlog FROM sheets ORDER BY id") == [0, 1]


@pytest.mark.parametrize("deleted", [False, True])
def test_an_emptied_database_stops_qcd_until_it_is_restored(shop, running, deleted):
    shop.ingest(None)
    copy = shop.json("backup")["path"]
    (shop.state / "qcd.db").unlink() if deleted else (shop.state / "qcd.db").write_bytes(b"")
    for command in (["status"], ["backup"], ["ingest", shop.export()]):
        with pytest.raises(StoreUnavailable, match="qcd restore"):
            shop.invoke(*command)
    with pytest.raises(StoreUnavailable, match="qcd restore"), running(shop):
        pass
    shop.invoke("restore", copy)
    assert shop.column("SELECT count(*) FROM drift") == [1]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows deletes no file that is open")
def test_a_database_deleted_under_the_daemon_is_saved_and_nothing_more_is_archived(shop):
    with webhook() as hook:
        shop.configure(channel("hook", f"json://{hook.address}"), source='archive = "done"')
        with shop.daemon() as process:
            first = shop.export()
            wait_for(lambda: not first.exists())
            for path in shop.state.glob("qcd.db*"):
                path.unlink()
            second = shop.export()
            assert process.wait(30) == 2
    assert second.exists() and "qcd restore" in hook.accepted[-1]["message"]
    shop.invoke("restore", re.search(r"saved as (.*\.db)", shop.log)[1])
    assert shop.column("SELECT file_name FROM drift") == [first.name]


def test_a_fresh_start_rotates_away_no_backup_of_the_database_before_it(shop, running):
    shop.configure('[backup]\nfolder = "backups"\nkeep = 1')
    shop.ingest(None)
    old = Path(shop.json("backup")["path"]).rename(shop.folder / "backups" / "qcd-20200101-000000Z.db")
    shutil.rmtree(shop.state)
    with running(shop):
        wait_for(lambda: shop.column("SELECT name FROM chores"))
    assert old.exists() and len(list(old.parent.iterdir())) == 2


def test_each_condition_says_why_its_last_verdict_may_be_stale(shop, running, monkeypatch):
    monkeypatch.setattr(intake, "QUIET_SECONDS", 0)
    monkeypatch.setattr(intake, "INCOMPLETE_SECONDS", 0)
    route = 'routes = [{ subfolder = "matt", condition = "matt" }]\nscan_seconds = 0.1'
    shop.configure("[conditions.matt]", source=route)
    assert list(doubts(shop)) == ["stopped"]
    with running(shop):
        (shop.exports / "broken.tmp").write_bytes(formats.write_cgats(shop.reading())[:3000])
        (shop.exports / "broken.tmp").rename(shop.exports / "broken.txt")
        assert "broken.txt" in wait_for(lambda: doubts(shop).get("unreadable"))
        shop.export(name="matt/good.txt")
        shop.wait_for_sheets(1)
        assert "unreadable" in doubts(shop) and "unreadable" not in doubts(shop, "matt")
        after_a_later_file(shop)
        wait_for(lambda: not doubts(shop))
        shop.exports.rename(shop.folder / "away")
        assert "is gone" in wait_for(lambda: doubts(shop, "matt").get("source down"))


def test_no_write_of_ours_can_overlap_the_checkpoint_of_another(shop, monkeypatch):
    """SQLite frees its own lock before the checkpoint that a commit may run."""
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    with closing(open_database(shop.state)) as first, closing(open_database(shop.state)) as second:
        commit, refusals = first.writer.dialect.do_commit, []

        def commit_and_linger(connection):
            commit(connection)
            with pytest.raises(StoreUnavailable, match="locked") as refusal, second.writing():
                pass
            refusals.append(refusal)

        monkeypatch.setattr(first.writer.dialect, "do_commit", commit_and_linger)
        with first.writing():
            pass
    assert len(refusals) == 1


@pytest.mark.parametrize("archive", ["done", "exports/done"])
def test_after_a_restore_the_archive_gives_the_same_sheets_again(shop, archive):
    route = '[[sources.isis.routes]]\ncondition = "coated"\nsubfolder = "kept"\nname = "ref*"\nreference = true'
    shop.configure(route, source=f"archive = '{archive}'\njob_pattern = '^([0-9]+)_'")
    shop.invoke("backup", copy := shop.folder / "copy.db")
    with shop.daemon():
        for name in ("4711_a.txt", "kept/ref.txt") * 2:
            export = shop.export(name=name)
            wait_for(lambda export=export: not export.exists())
    sql = "SELECT source, job, role, measured_at FROM drift ORDER BY measured_at"
    before = shop.query(sql)
    assert [(row["job"], row["role"]) for row in before] == [("4711", "production"), (None, "reference")] * 2
    shop.invoke("restore", copy)
    shop.invoke("ingest", shop.folder / archive)
    assert shop.query(sql) == before


def test_faults_that_are_read_again_after_a_restore_are_not_announced_again(shop, running):
    shop.configure('[channels.hook]\nurl = "json://127.0.0.1:1/"')
    with running(shop) as daemon:
        wait_for(lambda: not daemon.sources.intakes["isis"].has_backlog)
    shop.invoke("backup", shop.folder / "copy.db")
    for fault in (MAGENTA, None, None, None):
        shop.export(fault)
    shop.invoke("restore", shop.folder / "copy.db")
    with running(shop):
        assert [row["verdict"] for row in shop.wait_for_sheets(4)] == ["fail", "pass", "pass", "pass"]
    assert shop.column("SELECT title FROM outbox WHERE title LIKE '%tolerance%'") == []


def test_a_live_sheet_goes_ahead_of_a_bulk_copy_with_fresh_times(shop, running, monkeypatch):
    monkeypatch.setattr("qcd.daemon.waiting.LONG_QUEUE", 10)
    monkeypatch.setattr("qcd.daemon.waiting._FRESH_SECONDS", 600)
    with running(shop) as daemon:
        wait_for(lambda: not daemon.sources.intakes["isis"].has_backlog)
        driver = daemon.sources.intakes["isis"]._driver
        poll, held, polled = driver.poll, {}, []

        def all_at_once(timeout):
            polled.append(True)
            held.update({each.name: each for each in poll(timeout) if driver.read(each).endswith(b"END_DATA\n")})
            return [held.pop(name) for name in list(held)] if len(held) == 31 else []

        monkeypatch.setattr(driver, "poll", all_at_once)
        wait_for(lambda: polled)
        for number in range(31):
            reading = shop.reading(measured_at=datetime.now(UTC)) if number == 25 else shop.reading()
            shop.write(reading, "draft.tmp").rename(shop.exports / f"{number}.txt")
        shop.wait_for_sheets(31)
    assert shop.column("SELECT name FROM files WHERE sheet_id ORDER BY sheet_id")[0] == "25.txt"
