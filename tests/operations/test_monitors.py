"""Silence is an alarm, and trouble is waited out."""

import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from qcd.config import WorkingHours
from qcd.daemon import intake, monitors, sources, watch
from qcd.ingest import documents
from qcd.store import database
from tests.operations.servers import webhook
from tests.shop import MAGENTA, wait_for

QUICK = "scan_seconds = 0.1"


def told(shop, kind):
    return [event["event"] for event in shop.events(kind)]


def test_a_folder_that_is_replaced_or_goes_away(shop, running, monkeypatch):
    shop.configure(source=QUICK)
    with running(shop):
        shop.export()
        shop.wait_for_sheets(1)
        # Replaced with a copy, as by a remount.
        shutil.copytree(shop.exports, shop.folder / "copy")
        shop.exports.rename(shop.folder / "old")
        (shop.folder / "copy").rename(shop.exports)
        shop.export()
        shop.wait_for_sheets(2)
    earlier = len(told(shop, "source"))
    with running(shop) as daemon:
        for count in (1, 3, 5):
            shop.exports.rename(shop.folder / "away")
            wait_for(lambda count=count: len(told(shop, "source")) == earlier + count)
            assert shop.json("status")["health"] == "critical"
            shop.write(shop.reading(), folder=shop.folder / "away")
            (shop.folder / "away").rename(shop.exports)
            shop.wait_for_sheets(shop.count)
            if count < 5:
                wait_for(lambda: told(shop, "source")[-1] == "resolved")
        # By the third time it is taken to be coming and going, and gets no all-clear yet.
        looks = daemon._watch.look = Mock(wraps=daemon._watch.look)
        wait_for(lambda: shop.listening() and looks.call_count > 2)
        assert told(shop, "source")[earlier:] == ["opened", "resolved", "opened", "resolved", "opened"]
        monkeypatch.setattr(watch, "CALM_SECONDS", 0)
        wait_for(lambda: told(shop, "source")[-1] == "resolved")
    assert shop.column("SELECT count(*) FROM files") == [5]


def test_overdue_and_low_disk_end_with_their_causes_but_silence_ends_no_quality_alert(shop, running):
    shop.configure("[alerts]\nlow_disk_mb = 10_000_000", source=f"{QUICK}\noverdue_minutes = 0.01")
    with running(shop) as daemon:
        shop.export(MAGENTA)
        wait_for(lambda: told(shop, "tolerance") and told(shop, "disk"))
        isis = daemon.sources.intakes["isis"]
        wait_for(lambda: datetime.now(UTC) - isis.last_sheet_at > timedelta(seconds=1) and not isis.busy)
        wait_for(lambda: told(shop, "overdue")[-1:] == ["opened"])
        before = told(shop, "overdue")
        shop.exports.rename(shop.folder / "away")
        wait_for(lambda: told(shop, "source"))
        assert told(shop, "overdue") == before
        (shop.folder / "away").rename(shop.exports)
        shop.export()
        wait_for(lambda: "resolved" in told(shop, "overdue")[len(before) :])
        assert told(shop, "tolerance") == ["opened"]
        shop.configure("[alerts]\nlow_disk_mb = 1", condition="retired = true")
        daemon.reload_asked = True
        wait_for(lambda: told(shop, "disk") == told(shop, "tolerance") == ["opened", "resolved"])
    assert shop.events("tolerance")[-1]["message"] == "The condition was retired"


def test_a_worker_that_dies_is_restarted_and_one_that_hangs_starves_the_watchdog(shop, running, systemd, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", systemd.address)
    monkeypatch.setenv("WATCHDOG_USEC", "1000")
    monkeypatch.setattr(sources, "RESTART_SECONDS", 1000)
    released = threading.Event()
    with running(shop) as daemon:
        with monkeypatch.context() as broken:
            broken.setattr(intake, "parse", lambda *_: 1 / 0)
            shop.export()
            wait_for(lambda: told(shop, "worker") == ["opened"])
        monkeypatch.setattr(sources, "RESTART_SECONDS", 0)
        shop.wait_for_sheets(1)
        wait_for(lambda: told(shop, "worker") == ["opened", "resolved"])
        with monkeypatch.context() as hung:
            parse = intake.parse
            hung.setattr(intake, "parse", lambda *arguments: released.wait(60) and parse(*arguments))
            hung.setattr(intake, "STUCK_SECONDS", 1)
            shop.export()
            wait_for(lambda: len(told(shop, "worker")) == 3)
            ticks = daemon._check_database = Mock(wraps=daemon._check_database)
            wait_for(lambda: ticks.call_count > 2)
            fed, ticked = systemd.heard.count("WATCHDOG=1"), ticks.call_count
            wait_for(lambda: ticks.call_count > ticked + 2)
            assert systemd.heard.count("WATCHDOG=1") == fed
        released.set()
        wait_for(lambda: systemd.heard.count("WATCHDOG=1") > fed and len(told(shop, "worker")) == 4)
        shop.wait_for_sheets(2)


def test_a_locked_database_is_waited_out_and_a_long_reader_is_no_obstacle(shop, running, systemd, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", systemd.address)
    monkeypatch.setenv("WATCHDOG_USEC", "1000")
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.2)
    monkeypatch.setattr(watch, "UNSTORED_SECONDS", 0.3)
    other = sqlite3.connect(shop.state / "qcd.db", isolation_level=None, check_same_thread=False, timeout=30)
    other.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")

    def let_go():
        wait_for(lambda: any("Waiting" in line and "locked" in line for line in systemd.heard))
        other.close()

    threading.Thread(target=let_go).start()
    with webhook() as hook:
        shop.configure(f'[channels.hook]\nurl = "json://{hook.address}"')
        with running(shop), closing(sqlite3.connect(shop.state / "qcd.db", isolation_level=None, timeout=30)) as other:
            other.execute("BEGIN")
            other.execute("SELECT count(*) FROM drift").fetchall()
            shop.export()
            shop.wait_for_sheets(1)
            other.execute("COMMIT")
            other.execute("BEGIN IMMEDIATE")
            shop.export()
            wait_for(lambda: hook.accepted)
            assert "locked" in shop.json("status")["sources"]["isis"]["detail"]
            fed = systemd.heard.count("WATCHDOG=1")
            wait_for(lambda: systemd.heard.count("WATCHDOG=1") > fed)
            other.execute("COMMIT")
            shop.wait_for_sheets(2)
            wait_for(lambda: len(hook.accepted) == 2)
    assert [message["type"] for message in hook.accepted] == ["failure", "success"]
    assert shop.query("SELECT * FROM rejected_files") == []


def test_a_file_that_makes_qcd_fail_is_set_aside_and_an_unreadable_one_is_not_archived(shop, running, monkeypatch):
    route = documents.destination
    monkeypatch.setattr(documents, "destination", lambda s, name, h: 1 / 0 if name == "b.txt" else route(s, name, h))
    monkeypatch.setattr(intake, "INCOMPLETE_SECONDS", 0)
    monkeypatch.setattr(intake, "QUIET_SECONDS", 0)
    shop.configure(source='archive = "done"')
    for name in "abc":
        shop.export(name=f"{name}.txt")
    (shop.exports / "notes.txt").write_bytes(b"\x00\x01 no measurement")
    with running(shop):
        shop.wait_for_sheets(2)
        wait_for(lambda: len(shop.query("SELECT * FROM rejected_files")) == 2)
    assert shop.column("SELECT file_name FROM drift") == ["a.txt", "c.txt"]
    assert "ZeroDivisionError" in shop.column("SELECT reason FROM rejected_files WHERE file_name = 'b.txt'")[0]
    assert sorted(path.name for path in shop.exports.iterdir()) == ["notes.txt"]
    assert sorted(path.name for path in (shop.folder / "done").iterdir()) == ["a.txt", "b.txt", "c.txt"]


def test_stored_files_are_not_read_again_at_the_next_start(shop, running, monkeypatch):
    for _ in range(5):
        shop.export()
    with running(shop):
        shop.wait_for_sheets(5)
    read, parse = [], intake.parse
    monkeypatch.setattr(intake, "parse", lambda origin, name, *rest: read.append(name) or parse(origin, name, *rest))
    shop.export(name="while-down.txt")
    with running(shop):
        shop.wait_for_sheets(6)
    assert read == ["while-down.txt"]


@pytest.mark.parametrize(
    ("hours", "start", "end", "expected"),
    [
        # 1 March 2024 was a Friday.
        (WorkingHours(), "03-01T10:00", "03-03T12:00", 50),
        (WorkingHours(("mon", "fri"), "06:00", "14:00"), "03-01T13:00", "03-04T07:30", 2.5),
        (WorkingHours(("fri",), "22:00", "06:00"), "03-02T01:00", "03-03T03:00", 5),
        (WorkingHours(), "03-03T12:00", "03-01T10:00", 0),
    ],
)
def test_working_time(hours, start, end, expected):
    start, end = (datetime.fromisoformat(f"2024-{text}").astimezone(UTC) for text in (start, end))
    assert monitors.working_time(hours, start, end) == timedelta(hours=expected)
