"""Correcting the record, and exporting a job."""

import csv
import io
import shutil
from dataclasses import replace

import pytest

from qcd import formats
from qcd.errors import InputError
from qcd.simulator.press import Fault
from qcd.store import sheets
from qcd.store.opening import open_database
from tests.shop import MAGENTA


@pytest.fixture
def shop(shop):
    return shop.name_jobs()


def test_a_void_sheet_stays_on_record_and_out_of_every_score_trend_and_training(shop):
    shop.pull("4711", *[None] * 12, *[MAGENTA] * 5)
    assert {kind for kind, _ in shop.open_alerts()} == {"tolerance", "trend"}
    for sheet_id in range(13, 18):
        assert shop.open_alerts()
        shop.json("sheets", "void", sheet_id, "--note", "waste sheets", "--who", "manager")
    assert shop.open_alerts() == []
    assert shop.column("SELECT verdict FROM drift WHERE role = 'void'") == ["fail"] * 5
    assert shop.json("drift", "--by", "job")[0]["within_tolerance"] == 1
    assert shop.column("SELECT within_tolerance FROM job_history") == [1]
    assert shop.json("status")["conditions"]["coated"]["last_sheet"]["sheet_id"] == 12
    assert "13, 14, 15, 16, 17 (excluded or void)" in shop.json("retrain")["message"]
    assert shop.query("SELECT DISTINCT who, action, note FROM correction_history") == [
        {"who": "manager", "action": "voided", "note": "waste sheets"}
    ]
    shop.json("sheets", "rejudge", 13)
    assert shop.column("SELECT role FROM drift WHERE sheet_id = 13") == ["void"]
    with pytest.raises(InputError, match="void"):
        shop.invoke("sheets", "ok", 13)


def test_a_moved_sheet_takes_its_new_jobs_ok_sheet(shop):
    shop.pull("4711", MAGENTA)
    shop.json("sheets", "ok", 1)
    assert shop.pull("4717", MAGENTA) == ["fail"]
    shop.json("sheets", "move", 2, "--job", "4711", "--note", "a typing slip")
    assert shop.query("SELECT job, outcome FROM job_history") == [{"job": "4711", "outcome": "within tolerance"}]
    assert shop.open_alerts() == []
    assert "4717" not in str(shop.json("jobs", "show", "4711")["corrections"])


def test_a_strip_moved_to_the_right_folder_is_judged_there(shop):
    shop.configure('[conditions.silk]\n[[sources.isis.routes]]\ncondition = "silk"\nsubfolder = "silk"')
    shop.json("train", shop.chart(MAGENTA, patches=120), "--condition", "silk")
    path = shop.export(MAGENTA)
    assert shop.json("ingest", path)[0]["result"] == "fail"
    (shop.exports / "silk").mkdir()
    assert shop.json("ingest", shutil.copy(path, shop.exports / "silk"))[0]["result"] == "pass"
    assert shop.json("ingest", path)[0]["result"] == "duplicate"
    assert shop.query("SELECT condition, verdict FROM drift") == [{"condition": "silk", "verdict": "pass"}]
    assert shop.open_alerts() == []
    (shop.exports / "silk" / path.name).unlink()
    assert shop.json("ingest", path)[0]["result"] == "fail"


def test_a_deleted_job_leaves_no_sheet_or_file_and_is_not_read_again(shop):
    shop.pull("4711", None, MAGENTA)
    shop.pull("4712", None)
    (shop.exports / "4711_broken.txt").write_text("nothing")
    shop.json("ingest", shop.exports)
    assert shop.run("jobs", "delete", "4711", input="n\n").returncode != 0
    assert len(shop.query("SELECT * FROM drift")) == 3
    shop.json("jobs", "delete", "4711", "--yes", "--who", "manager", "--note", "the customer asked")
    again = shop.exports / "4711_0000.txt"
    again.write_bytes(again.read_bytes().replace(b"\n", b"\r\n"))
    results = sorted(receipt["result"] for receipt in shop.json("ingest", shop.exports))
    assert results == ["deleted"] * 3 + ["duplicate"]
    assert shop.column("SELECT substr(name, 1, 4) FROM files") == shop.column("SELECT job FROM job_history") == ["4712"]
    assert shop.column("SELECT count(*) FROM contents") == [1]
    assert "4711_" not in str(shop.query("SELECT * FROM alerts") + shop.query("SELECT * FROM alert_events"))
    assert shop.query("SELECT who, job, note FROM correction_history") == [
        {"who": "manager", "job": "4711", "note": "the customer asked"}
    ]


def test_what_was_mended_or_dismissed_leaves_the_lists(shop):
    def held():
        with open_database(shop.state).reading() as connection:
            return [row.sheet_id for row in sheets.still_held(connection, 10)]

    reading = shop.reading()
    shop.write(replace(reading, spectra=reading.spectra[::-1]), "4711_1.txt")
    shop.export(name="4711_2.txt", mode="M0")
    for name in ("4711_3.txt", "notes.txt"):
        (shop.exports / name).write_text(f"not {name}")
    shop.json("ingest", shop.exports)
    assert held() == [2, 1] and len(shop.json("sheets", "rejected")) == 2
    shop.json("ingest", shop.export(name="4711_3.txt"))
    (left,) = shop.json("sheets", "rejected")
    assert held() == [2]
    shop.json("sheets", "dismiss", 2)
    shop.json("sheets", "dismiss", left["file_id"], "--file")
    assert held() == shop.json("sheets", "rejected") == []


def test_a_job_is_found_by_a_part_in_any_case(shop):
    shop.pull("Café MÜLLER", None)
    shop.pull("100%", None)
    assert [job["job"] for job in shop.json("jobs", "--search", "müll")] == ["Café MÜLLER"]
    assert [job["job"] for job in shop.json("jobs", "--search", "%")] == ["100%"]


def test_an_export_has_every_pull_of_the_job_and_no_other(shop):
    shop.pull("4711", None, Fault(density={"C": 0.1}), None)
    shop.pull("4712", None)
    shop.json("sheets", "void", 3, "--note", "waste")
    text = shop.invoke("jobs", "export", "4711").stdout
    rows = list(csv.DictReader(io.StringIO(text.lstrip("\ufeff"))))
    assert len(rows) == 2 * 72 and "4712" not in text
    solids = [float(r["D_RED"]) for r in rows if [float(r[ink]) for ink in "CMYK"] == [100, 0, 0, 0]]
    assert solids[1] - solids[0] == pytest.approx(0.1, abs=0.02)
    original = formats.read_file(shop.exports / "4711_0000.txt")[0]
    for suffix in (".txt", ".cxf"):
        path = shop.folder / f"export{suffix}"
        assert shop.json("jobs", "export", "4711", "--output", path)["pulls"] == 2
        assert formats.read_file(path)[0].spectra[:72] == pytest.approx(original.spectra, abs=1e-4)


def test_an_alert_speaks_only_of_the_sheets_that_count(shop):
    def message():
        (alert,) = shop.query("SELECT * FROM alert_history WHERE kind = 'tolerance' AND resolved_at IS NULL")
        return alert["message"]

    shop.pull("4711", None, MAGENTA, Fault(tvi={"K": 9}))
    shop.json("sheets", "void", 3, "--note", "the wrong sheet")
    assert "Sheet 2 " in message() and "magenta" in message() and "black" not in message()
    shop.pull("4711", None, None, None)
    shop.json("sheets", "void", 5, "--note", "measured twice")
    assert "after 1 more pass" in message()


def test_a_closed_alert_stays_closed_when_an_earlier_job_is_corrected(shop):
    shop.pull("4711", None, None)
    shop.pull("4712", None, MAGENTA)
    shop.json("alerts", "close", 1, "--note", "the job is over")
    shop.json("sheets", "ok", 1)
    assert shop.open_alerts() == []


def test_a_job_follows_when_its_ok_sheet_leaves_or_its_limits_change(shop):
    shop.name_jobs(more="[conditions.silk]")
    shop.pull("4711", None, MAGENTA, None, None)
    shop.json("sheets", "ok", 2)
    assert "Raise magenta" in shop.json("alerts", "list", "--open")[-1]["message"]
    shop.json("sheets", "rejudge", 2, "--condition", "silk")
    assert shop.column("SELECT verdict FROM drift WHERE condition = 'coated'") == ["pass"] * 3
    assert shop.column("SELECT action FROM correction_history") == ["ok marked", "ok cleared"]

    shop.pull("4712", Fault(tvi={"K": 6}))
    shop.name_jobs(condition="tolerances = { tvi_change = 9, shadows_change = 9 }")
    shop.json("sheets", "rejudge", 5)
    assert shop.column("SELECT outcome FROM job_history WHERE job = '4712'") == ["within tolerance"]
    assert shop.open_alerts() == []


def test_a_corrected_alert_does_not_fall_back_on_a_job_that_never_came_in(shop):
    shop.pull("A", MAGENTA)
    shop.pull("B", None, MAGENTA)
    shop.json("sheets", "void", 3, "--note", "a waste sheet")
    assert shop.open_alerts() == [("job", "A")]


def close_all(shop):
    for alert in shop.json("alerts", "list", "--open"):
        shop.json("alerts", "close", alert["alert_id"], "--note", "the job is over")


def test_closed_alerts_come_back_with_a_new_sheet_and_not_with_a_void(shop):
    shop.pull("4711", *[None] * 12, *[MAGENTA] * 6)
    close_all(shop)
    for sheet_id in (18, 3):
        shop.json("sheets", "void", sheet_id, "--note", "a waste sheet")
        assert shop.open_alerts() == []
    shop.pull("4711", MAGENTA)
    assert {kind for kind, _ in shop.open_alerts()} == {"tolerance", "trend"}


def test_closing_an_alert_does_not_cover_a_failure_that_is_moved_in_later(shop):
    shop.pull("4711", None, MAGENTA)
    shop.pull("4717", MAGENTA)
    close_all(shop)
    shop.json("sheets", "move", 3, "--job", "4711")
    assert shop.open_alerts() == [("tolerance", "")]
