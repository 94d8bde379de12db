import shutil
import sqlite3
from contextlib import closing

import pytest

from qcd.hub import sending
from qcd.hub.connection import HubUnavailable
from tests.hub.server import query
from tests.hub.stations import Station
from tests.shop import MAGENTA


def prune(station, condition):
    """As retention does it, whose own tests say when."""
    with closing(sqlite3.connect(station.state / "qcd.db")) as connection:
        connection.executescript(f"PRAGMA foreign_keys = ON; DELETE FROM sheets WHERE {condition}")


def back_up(station):
    return shutil.copytree(station.state, station.folder / f"backup-{station.count}") / "qcd.db"


def test_the_hub_follows_every_correction(leeds):
    leeds.pull("4711", MAGENTA, None, None, MAGENTA, MAGENTA)
    leeds.pull("Bob's 100% :job", None, None)
    assert leeds.sync()["sheets"] == 7
    assert all(leeds.rows_at_hub().values()) and leeds.rows_at_hub() == leeds.own_rows()
    assert leeds.sync()["sheets"] == 0
    for command in (
        ("alerts", "acknowledge", 1),
        ("sheets", "ok", 3),
        ("sheets", "ok", 3, "--clear"),
        ("sheets", "void", 5, "--note", "creased"),
        ("sheets", "move", 6, "--job", "4711"),
        ("jobs", "delete", "4711", "--yes"),
        ("conditions", "rename", "coated", "gloss"),
    ):
        before = leeds.own_rows()
        assert leeds.invoke(*command).exit_code == 0 and leeds.own_rows() != before, command
        leeds.sync_and_compare()


def test_the_hub_follows_judging_again(leeds):
    leeds.pull("4711", None, None)
    leeds.sync()
    leeds.configure(condition="tolerances = { mean_de00 = 0.01 }")
    leeds.json("sheets", "rejudge", 2)
    leeds.sync_and_compare()
    assert [sheet["verdict"] for sheet in leeds.rows_at_hub()["drift"]] == ["pass", "fail"]


@pytest.mark.parametrize("later_sheets", [0, 1, 6])
def test_the_hub_follows_a_restore_though_ids_are_used_again(leeds, later_sheets, monkeypatch):
    monkeypatch.setattr(sending, "BATCH_CHANGES", 5)
    leeds.pull("kept", None, None)
    backup = back_up(leeds)
    leeds.json("sheets", "void", 1, "--note", "by mistake")
    leeds.pull("lost", None, MAGENTA, MAGENTA)
    leeds.sync()
    leeds.json("restore", backup)
    if later_sheets:
        leeds.pull("later", *[None] * later_sheets)
    leeds.sync_and_compare()
    assert len(leeds.rows_at_hub()["drift"]) == 2 + later_sheets


def test_retention_deletes_nothing_at_the_hub_but_deleting_a_job_does(leeds):
    leeds.pull("old", MAGENTA, None)
    leeds.pull("long", None, None)
    leeds.sync()
    whole = leeds.rows_at_hub()
    prune(leeds, "id <= 3")
    backup = back_up(leeds)
    leeds.pull("lost", None)
    leeds.sync()
    leeds.json("restore", backup)
    leeds.sync()
    assert leeds.rows_at_hub() == whole

    leeds.json("jobs", "delete", "long", "--yes")
    leeds.sync()
    assert [sheet["job"] for sheet in leeds.rows_at_hub()["drift"]] == ["old", "old"]
    leeds.json("jobs", "delete", "old", "--yes")
    leeds.sync()
    assert leeds.rows_at_hub()["drift"] == []


def test_deleting_a_job_under_one_condition_reaches_what_retention_left_at_the_hub(leeds):
    leeds.configure("[conditions.board]")
    leeds.json("train", leeds.export(), "--condition", "board")
    for condition in ("coated", "board"):
        leeds.json("ingest", leeds.export(name=f"4711_{condition}.txt"), "--condition", condition)
    leeds.sync()
    prune(leeds, "job = '4711'")
    leeds.json("jobs", "delete", "4711", "--condition", "coated", "--yes")
    leeds.sync()
    assert [(job["job"], job["condition"]) for job in leeds.rows_at_hub()["job_history"]] == [("4711", "board")]


def test_a_second_station_of_one_name_is_refused(leeds, new_station):
    leeds.pull("4711", None, None)
    leeds.sync()
    other = new_station("york")
    other.pull("4712", None)
    other.name, other.url = leeds.name, leeds.url
    other.configure()
    with pytest.raises(HubUnavailable, match="another station named leeds"):
        other.sync()
    assert leeds.rows_at_hub() == leeds.own_rows()

    other.sync_and_compare("--take-over")
    with pytest.raises(HubUnavailable, match="another station named leeds"):
        leeds.sync()


def test_a_station_may_move_but_its_clone_is_refused(leeds, tmp_path):
    leeds.pull("4711", None)
    leeds.sync()
    clone = Station(tmp_path / "clone", leeds.name, leeds.url).copy_state(leeds)
    clone.pull("4712", MAGENTA)
    clone.sync_and_compare()
    leeds.pull("4713", None)
    with pytest.raises(HubUnavailable, match=r"another station named leeds .*clone"):
        leeds.sync()


def test_the_owners_url_needs_no_set_up(shop, hub_url, tmp_path):
    station = Station(tmp_path / "station", "leeds", hub_url).copy_state(shop)
    station.pull("4711", None)
    station.sync_and_compare()


def test_no_text_or_number_holds_up_the_other_rows(leeds):
    leeds.pull("4711", None)
    long_name = leeds.column("SELECT hex(randomblob(20000))")[0]
    leeds.json("sheets", "move", 1, "--job", "4712")
    leeds.query("UPDATE jobs SET name = ? WHERE name = '4712'", long_name)
    leeds.query("UPDATE sheets SET job = ?, excluded = ?", long_name, "a\0b 🙂")
    leeds.query("UPDATE judgements SET max_de00 = 9e999")
    leeds.sync()
    assert query(leeds.url, "SELECT job, excluded, max_de00 FROM drift") == [
        {"job": long_name, "excluded": "a\ufffdb 🙂", "max_de00": None}
    ]
