import json
import lzma
import sqlite3
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import create_engine

from qcd import migrations
from qcd.errors import InputError
from qcd.host import presence
from qcd.simulator.press import Fault
from qcd.store import opening, schema
from qcd.store.opening import open_database
from tests.operations.make_release_database import RELEASES
from tests.shop import MAGENTA, wait_for

VIEWS_OF_0_1 = (
    "drift", "patch_drift", "ink_drift", "judgement_history", "alert_history", "model_versions", "model_history",
    "rejected_files",
)  # fmt: skip


def structure(path):
    """Tables and indexes as SQLite itself describes them."""
    with closing(sqlite3.connect(path)) as connection:
        listed = connection.execute("SELECT name, type, wr FROM pragma_table_list WHERE type = 'table'").fetchall()
        tables = {
            name: (
                without_rowid,
                connection.execute("SELECT * FROM pragma_table_info(?)", [name]).fetchall(),
                sorted(row[2:] for row in connection.execute("SELECT * FROM pragma_foreign_key_list(?)", [name])),
                connection.execute(
                    "SELECT sql LIKE '%AUTOINCREMENT%' FROM sqlite_master WHERE name = ?", [name]
                ).fetchall(),
            )
            for name, _, without_rowid in listed
            if name != "alembic_version"
        }
        return tables, set(connection.execute("SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"))


def test_the_migrations_give_exactly_the_schema(tmp_path):
    open_database(tmp_path).close()
    engine = create_engine(f"sqlite:///{tmp_path / 'declared.db'}")
    schema.metadata.create_all(engine)
    engine.dispose()
    assert structure(tmp_path / "qcd.db") == structure(tmp_path / "declared.db")
    assert migrations.revisions()[0] == schema.REVISION


def test_each_revision_has_its_database():
    assert all((RELEASES / f"{revision}.db.xz").stat().st_size < 500_000 for revision in migrations.revisions())


@pytest.mark.parametrize("release", sorted(RELEASES.glob("????.db.xz")), ids=lambda path: path.name)
def test_the_database_of_each_release_opens_whole_and_judges(empty_shop, release):
    shop, backup = empty_shop, empty_shop.folder / "release.db"
    backup.write_bytes(lzma.decompress(release.read_bytes()))
    shop.json("restore", backup)
    assert shop.json("status")["conditions"]["coated"]["active_version"] == 2
    for name in shop.column("SELECT name FROM sqlite_master WHERE type = 'view'"):
        assert shop.query(f"SELECT * FROM {name}") or name not in VIEWS_OF_0_1, name
    assert set(shop.column("SELECT verdict FROM drift")) == {"pass", "warn", "fail", "held"}
    assert shop.column("SELECT origin FROM model_versions ORDER BY version") == ["train", "update"]
    assert [finding for finding in shop.json("doctor") if finding["state"] == "problem"] == []

    # A layout that it has no cached prediction for, so that the stored models themselves answer.
    cmyk = shop.reading().cmyk[::-1]
    good, bad = (shop.json("check", shop.export(fault, cmyk=cmyk)) for fault in (None, MAGENTA))
    assert (good["verdict"], bad["verdict"]) == ("pass", "fail")
    assert bad["inks"]["M"]["tvi_change"] == pytest.approx(8, abs=1)
    assert bad["active_mean_de00"] < bad["mean_de00"] / 2

    # Its stored files, trends and open alert carry on.
    assert shop.json("sheets", "rejudge", 1)[0]["result"] == "pass"
    shop.clock = shop.clock.replace(day=2)
    assert shop.ingest(None, None, None) == ["pass"] * 3
    assert [event["event"] for event in shop.events("tolerance")][-2:] == ["acknowledged", "resolved"]


def test_the_job_ok_sheet_and_zones_of_0_2_stay(empty_shop):
    shop, backup = empty_shop, empty_shop.folder / "release.db"
    backup.write_bytes(lzma.decompress((RELEASES / "0002.db.xz").read_bytes()))
    shop.json("restore", backup)
    assert shop.column("SELECT role FROM drift WHERE job = '4711' ORDER BY sheet_id") == ["production"] * 3 + ["void"]
    assert shop.json("sheets", "show", 3)["reference"] == "ok sheet"
    assert shop.column("SELECT DISTINCT zone FROM zone_drift WHERE sheet_id = 3 ORDER BY 1") == [1, 2, 3, 4]


@pytest.fixture
def next_release(monkeypatch):
    """A revision after this one, which adds a column and then runs the given SQL."""

    def release(sql):
        def upgrade(connection):
            connection.exec_driver_sql("ALTER TABLE sheets ADD COLUMN shift TEXT")
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'next'")
            connection.exec_driver_sql(sql)

        monkeypatch.setattr(opening, "REVISION", "next")
        monkeypatch.setattr(migrations, "upgrade", upgrade)

    return release


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.iterdump())


def test_a_migration_is_backed_up_first_and_is_all_or_nothing(shop, next_release):
    shop.ingest(None, MAGENTA)
    before = dump(shop.state / "qcd.db")
    next_release("DELETE FROM sheets")
    with pytest.raises(InputError, match="would break its references"):
        open_database(shop.state)
    assert dump(shop.state / "qcd.db") == before
    next_release("UPDATE sheets SET shift = 'early'")
    open_database(shop.state).close()
    assert shop.column("SELECT shift FROM sheets") == ["early"] * 2
    assert dump(shop.state / "qcd-before-next.db") == before


@pytest.mark.parametrize(
    ("sql", "refusal"),
    [("UPDATE alembic_version SET version_num = '9999'", "newer qcd"), ("DROP TABLE alembic_version", "not a qcd")],
)
def test_a_newer_or_foreign_database_is_refused_untouched(shop, running, sql, refusal):
    shop.query(sql)
    before = (shop.state / "qcd.db").read_bytes()
    with pytest.raises(InputError, match=refusal), running(shop):
        pass
    with pytest.raises(InputError, match=refusal):
        shop.invoke("status")
    assert [path.read_bytes() for path in shop.state.glob("qcd*")] == [before]


@pytest.fixture
def shop_of_0_1(empty_shop):
    """Release 0.1 wrote it: a chart model, an update, three jobs, an OK sheet and open alerts, all simulated."""
    empty_shop.state.mkdir()
    (empty_shop.state / "qcd.db").write_bytes(lzma.decompress((RELEASES / "0001-with-jobs.db.xz").read_bytes()))
    empty_shop.configure(source="job_pattern = '^(\\d+)_'")
    return empty_shop


def test_a_state_folder_of_0_1_keeps_every_view_and_its_models_work(shop_of_0_1):
    shop = shop_of_0_1

    def views():
        return {name: sorted(map(repr, shop.query(f"SELECT * FROM {name}"))) for name in VIEWS_OF_0_1}

    before = views()
    assert shop.column("SELECT sheet_id FROM drift WHERE is_ok_sheet") == [2]
    assert {alert["kind"] for alert in shop.json("status")["open_alerts"]} == {"tolerance", "trend"}
    assert shop.column("SELECT version_num FROM alembic_version") == [schema.REVISION]
    assert views() == before
    assert shop.column("SELECT ok_sheet_id FROM job_history ORDER BY job") == [2, None, None]
    assert shop.column("SELECT DISTINCT job FROM alert_events WHERE sheet_id") == ["4713"]
    assert len(shop.json("sheets", "show", 10)["reasons"]) > 1

    predicted = json.loads((RELEASES / "0001-with-jobs.json").read_text(encoding="utf-8"))
    for version, by_colour in predicted.items():
        patches = shop.json("predict", *by_colour, "--version", version)["readings"][0]["patches"]
        assert np.array([patch["lab"] for patch in patches]) == pytest.approx(np.array([*by_colour.values()]), abs=1e-3)

    strips = [shop.export(Fault(tvi={"C": 7})) for _ in range(3)]
    assert shop.json("retrain", "--from", *strips)["version"] == 3
    for active in (2, 1):
        shop.json("models", "rollback")
        assert shop.column("SELECT version FROM model_versions WHERE is_active") == [active]


def test_a_command_never_migrates_under_a_running_daemon(shop_of_0_1):
    with presence.sole_daemon(shop_of_0_1.state), pytest.raises(InputError, match="older qcd daemon"):
        shop_of_0_1.invoke("drift")
    assert shop_of_0_1.column("SELECT version_num FROM alembic_version") == ["0001"]


def test_a_daemon_whose_database_was_migrated_stops_and_leaves_what_waits(shop):
    with shop.daemon() as daemon:
        shop.query("UPDATE alembic_version SET version_num = '9999'")
        shop.export()
        wait_for(lambda: daemon.poll() is not None)
    assert daemon.returncode == 2
    assert "migrated" in shop.log and "Traceback" not in shop.log
    assert shop.query("SELECT * FROM arrivals") == []


def test_a_correction_leaves_an_alert_of_0_1_its_ink(shop_of_0_1):
    shop = shop_of_0_1
    for sheet_id in (3, 11):
        shop.json("sheets", "void", sheet_id, "--note", "a waste sheet")
        assert shop.column("SELECT ink FROM alert_history WHERE kind = 'tolerance' AND resolved_at IS NULL") == ["M"]


@pytest.fixture
def marked_in_0_1(shop_of_0_1):
    """Job 4713 with a mark on sheet 6, which failed just as the five after it did."""
    shop_of_0_1.query("UPDATE sheets SET ok_marked_at = received_at WHERE id = 6")
    return shop_of_0_1


def later_verdicts(shop):
    return shop.column("SELECT verdict FROM drift WHERE sheet_id BETWEEN 7 AND 10 ORDER BY sheet_id")


@pytest.mark.parametrize(
    "correction",
    [
        ("sheets", "void", 11, "--note", "waste"),
        ("sheets", "move", 11, "--job", "9"),
        ("jobs", "inks", "4713", "cmyk"),
    ],
)
def test_a_mark_of_0_1_changes_no_verdict_until_a_person_asks(marked_in_0_1, correction):
    shop = marked_in_0_1
    shop.json(*correction)
    assert later_verdicts(shop) == ["fail"] * 4
    assert {("tolerance", ""), ("trend", "M tvi")} <= {*shop.open_alerts()}
    shop.json("sheets", "rejudge", 7)
    shop.json("sheets", "void", 5, "--note", "waste")
    assert later_verdicts(shop) == ["pass"] + ["fail"] * 3
    shop.json("sheets", "ok", 6)
    assert later_verdicts(shop) == ["pass"] * 4


def test_a_sheet_that_is_moved_to_a_job_of_0_1_takes_its_ok_sheet(marked_in_0_1):
    shop = marked_in_0_1
    shop.clock += timedelta(hours=1)
    assert shop.pull("4731", MAGENTA) == ["fail"]
    shop.json("sheets", "move", 12, "--job", "4713")
    assert shop.json("sheets", "show", 12)["reference"] == "ok sheet"
    assert later_verdicts(shop) == ["fail"] * 4


def test_a_void_does_not_judge_a_sheet_that_0_1_held(marked_in_0_1):
    shop = marked_in_0_1
    shop.query("UPDATE judgements SET verdict = 'held', hold = 'screening' WHERE sheet_id = 10")
    shop.json("sheets", "void", 11, "--note", "waste")
    assert later_verdicts(shop) == ["fail"] * 3 + ["held"]
