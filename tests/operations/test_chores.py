"""Backups, the restore, reports and retention."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from qcd.daemon import chores
from qcd.daemon.web_side import WebSide
from qcd.errors import InputError, StoreUnavailable
from qcd.station import Station
from qcd.store import backup
from tests.shop import MAGENTA, wait_for


def test_a_backup_of_a_running_daemon_is_restored_and_the_later_exports_come_again(shop, running):
    with running(shop):
        shop.export(MAGENTA)
        shop.wait_for_sheets(1)
        copy = Path(shop.json("backup", f"{shop.folder}/stick/")["path"])
        with pytest.raises(InputError, match="exists already"):
            shop.invoke("backup", copy)
        with pytest.raises(InputError, match="stop the daemon"):
            shop.invoke("restore", copy)
        for _ in range(3):
            shop.export()
        expected = [(sheet["file_name"], sheet["verdict"]) for sheet in shop.wait_for_sheets(4)]
        wal = (shop.state / "qcd.db-wal").read_bytes()
    # As after a crash that ruined the database.
    (shop.state / "qcd.db").write_bytes(b"ruined" * 1000)
    (shop.state / "qcd.db-wal").write_bytes(wal)
    assert list(copy.parent.iterdir()) == [copy]
    shop.invoke("restore", copy)
    assert [path.read_bytes()[:6] for path in shop.state.glob("qcd-replaced-*.db")] == [b"ruined"]
    assert shop.column("SELECT count(*) FROM drift") == [1]
    with running(shop):
        assert [(sheet["file_name"], sheet["verdict"]) for sheet in shop.wait_for_sheets(4)] == expected
    assert shop.column("PRAGMA journal_mode") == ["wal"]
    assert [event["event_id"] for event in shop.events()] == shop.column("SELECT id FROM alert_events")


def test_the_alert_logs_start_again_at_the_first_write_after_a_restore(shop):
    shop.json("ingest", shop.export(MAGENTA))
    copy = shop.json("backup", f"{shop.folder}/stick/")["path"]
    shop.json("ingest", *(shop.export() for _ in range(3)))
    assert [event["event"] for event in shop.events()] == ["opened", "resolved"]
    shop.invoke("restore", copy)
    with closing(Station.open(shop.config).database):
        assert [event["event"] for event in shop.events()] == ["opened"]
    assert len((shop.state / "alerts.jsonl.1").read_text(encoding="utf-8").splitlines()) == 2


def test_a_bad_backup_is_neither_made_nor_restored(shop):
    shop.ingest(None)
    good = Path(shop.json("backup")["path"]).read_bytes()
    for data in (b"", b"text" * 100, good[: len(good) // 2]):
        (shop.folder / "bad.db").write_bytes(data)
        with pytest.raises((InputError, StoreUnavailable)):
            shop.invoke("restore", shop.folder / "bad.db")
    assert shop.column("SELECT count(*) FROM drift") == [1]
    (page,) = shop.column("SELECT rootpage FROM sqlite_master WHERE name = 'sheets'")
    with (shop.state / "qcd.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with pytest.raises(StoreUnavailable, match="malformed"):
        shop.invoke("backup", shop.folder / "new" / "copy.db")
    assert list((shop.folder / "new").iterdir()) == []
    assert any("qcd restore" in f"{finding}" for finding in shop.json("doctor") if finding["check"] == "database")


def test_scheduled_chores_rotate_survive_a_restart_and_tell_of_failure(shop, running, monkeypatch):
    folder, periods = shop.folder / "backups", []

    def write_report(config, database, since, until, folder):
        periods.append((since, until))
        (report := folder / f"qcd-report-{len(periods)}.html").touch()
        return report

    web, reports = WebSide(None, write_report), shop.folder / "reports"
    reports.mkdir()
    (reports / "qcd-report-mine.html").touch()
    shop.configure('[backup]\nfolder = "backups"\nkeep = 3\n[reports]\nfolder = "reports"\nevery_hours = 8\nkeep = 1')
    monkeypatch.setattr(chores, "RETRY_SECONDS", 0.1)
    folder.write_text("in the way")
    with running(shop, web):
        wait_for(lambda: shop.events("backup") and periods and "backup" in shop.json("status")["problems"])
        staged = shop.folder / "staged"
        staged.mkdir()
        old = [backup.dated_name(folder, datetime(2020, 1, day, tzinfo=UTC)) for day in range(1, 5)]
        for name in ("qcd-mine.db", *(path.name for path in old)):
            (staged / name).touch()
        folder.unlink()
        staged.rename(folder)
        wait_for(lambda: shop.events("backup")[-1]["event"] == "resolved")
    *kept, newest = backup.dated_backups(folder)
    assert kept == old[2:] and (folder / "qcd-mine.db").exists()
    with closing(sqlite3.connect(newest)) as connection:
        assert connection.execute("SELECT version FROM model_versions").fetchall() == [(1,)]
    assert periods[0][1] - periods[0][0] == timedelta(hours=8)

    shop.query("UPDATE chores SET done_at = '2025-01-01 00:00:00.000+00:00' WHERE name = 'report'")
    with running(shop, web):
        wait_for(lambda: len(periods) == 2)
    assert sorted(path.name for path in reports.glob("*.html")) == ["qcd-report-2.html", "qcd-report-mine.html"]
    assert periods[1][0] == datetime(2025, 1, 1, tzinfo=UTC)
    assert backup.dated_backups(folder) == [*kept, newest]


@pytest.mark.parametrize(
    ("days_ago", "left"), [([365] * 9 + [0], 10), ([365] * 5 + [0] * 60, 65), (range(70, -1, -4), 10)]
)
def test_retention_believes_no_jump_of_the_clock(shop, running, days_ago, left):
    """The last row is a steady history, which does go."""
    shop.ingest(*[None] * len(days_ago))
    for number, days in enumerate(days_ago, 1):
        then = (datetime.now(UTC) - timedelta(days=days)).isoformat(" ", "milliseconds")
        shop.query("UPDATE sheets SET measured_at = ?, received_at = ? WHERE id = ?", then, then, number)
    shutil.rmtree(shop.exports)
    shop.configure("[retention]\ndays = 30")
    with running(shop):
        refusal = wait_for(lambda: shop.column("SELECT name FROM chores") or shop.json("status")["problems"])
    assert shop.column("SELECT count(*) FROM sheets") == [left]
    assert ("check this computer's clock" in str(refusal)) == (days_ago[-4] == 0)


def test_retention_is_off_by_default_and_what_it_deletes_stays_deleted(shop, running):
    shop.ingest(None, None, MAGENTA, None)
    # The third arrived today with an old date in it. The fourth came after it, while this PC's clock was wrong.
    shop.query("UPDATE sheets SET received_at = measured_at WHERE id != 3")
    shop.clock += timedelta(days=100)
    for _ in range(3):
        shop.export()
    with running(shop):
        assert len(shop.wait_for_sheets(7)) == 7
    shop.configure("[retention]\ndays = 30", source="scan_seconds = 0.1")
    with running(shop):
        wait_for(lambda: shop.column("SELECT name FROM chores") == ["retention"])
        assert shop.column("SELECT sheet_id FROM drift ORDER BY 1") == [3, 4, 5, 6, 7]
        shutil.copytree(shop.exports, shop.folder / "copy")
        (shop.folder / "copy").rename(shop.exports / "copied")
        wait_for(lambda: len(shop.column("SELECT name FROM arrivals WHERE name LIKE 'copied/%'")) == 7)
    assert shop.column("SELECT sheet_id FROM drift ORDER BY 1") == [3, 4, 5, 6, 7]
    assert (
        shop.column("SELECT count(DISTINCT judgement_id) FROM patches")
        == shop.column("SELECT count(*) FROM contents")
        == [5]
    )
    assert len(shop.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")) == 1
