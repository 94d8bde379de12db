"""Make-ready, jobs that never come in, and the OK sheet."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from qcd.errors import InputError
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.shop import MAGENTA, wait_for

SIGNED = Fault(density={"M": 0.2})


@pytest.fixture
def shop(shop):
    """Its sheets are measured now, so that no job looks as if it had gone quiet."""
    shop.clock = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=25)
    return shop.name_jobs()


def roles(shop):
    return shop.column("SELECT role FROM drift ORDER BY sheet_id")


def verdicts(shop):
    return shop.column("SELECT verdict FROM drift ORDER BY sheet_id")


def outcomes(shop):
    return {job["job"]: job["outcome"] for job in shop.json("jobs", "list")}


@pytest.mark.parametrize(("comes_in", "verdict"), [(None, "pass"), (Fault(tvi={"K": 4.5}), "warn")])
def test_make_ready_raises_nothing_and_ends_at_the_first_pass_or_warn(shop, comes_in, verdict):
    shop.pull("4711", MAGENTA, MAGENTA)
    assert outcomes(shop) == {"4711": "make-ready"}
    assert shop.pull("4711", comes_in) == [verdict]
    assert shop.events() == []
    shop.pull("4711", MAGENTA)
    assert roles(shop) == ["make-ready"] * 2 + ["production"] * 2
    assert shop.open_alerts() == [("tolerance", "")]
    (job,) = shop.query("SELECT sheets, make_ready, within_tolerance, outcome FROM job_history")
    assert list(job.values()) == [2, 2, 0.5, "partly within tolerance"]


@pytest.mark.parametrize(("minutes", "make_ready"), [(0, 10), (11, 3)])
def test_failures_are_excused_for_ten_sheets_or_thirty_minutes(shop, minutes, make_ready):
    shop.clock -= timedelta(days=1)
    for number in range(12):
        shop.export(MAGENTA, f"7_{number}.txt")
        shop.clock += timedelta(minutes=minutes)
    shop.json("ingest", shop.exports)
    assert roles(shop).count("make-ready") == make_ready
    assert shop.events("tolerance")[0]["event"] == "opened"


def test_each_one_pull_job_that_fails_is_reported_and_counts_as_failed(shop):
    shop.clock -= timedelta(days=1)
    for job in range(6):
        shop.export(MAGENTA if job % 2 else None, f"{job}_1.txt")
    shop.json("ingest", shop.exports)
    assert [event["message"][:5] for event in shop.events("job")] == ["Job 1", "Job 3", "Job 5"]
    assert outcomes(shop) == {str(job): "failed" if job % 2 else "within tolerance" for job in range(6)}
    (total,) = shop.json("drift", "--by", "condition")
    assert (total["fail"], total["within_tolerance"]) == (3, 0.5)
    shop.pull("6", None)
    assert sorted(shop.open_alerts()) == [("job", "3"), ("job", "5")]
    shop.pull("5", None)
    assert ("job", "5") not in shop.open_alerts()


def test_the_daemon_reports_a_job_that_goes_quiet(shop):
    with shop.daemon():
        shop.export(MAGENTA, "4711_1.txt")
        assert shop.wait_for_sheets(1)[0]["role"] == "make-ready"
        shop.query("UPDATE sheets SET received_at = datetime('now', '-31 minutes') || '.000+00:00'")
        wait_for(lambda: shop.events("job"))
    assert outcomes(shop) == {"4711": "failed"}


def test_the_ok_sheet_steers_from_its_mark_on_and_hides_no_drift(shop):
    shop.pull("4711", None, SIGNED, SIGNED, SIGNED, SIGNED)
    drift = shop.query("SELECT mean_de00, mean_rmse FROM drift") + shop.query("SELECT * FROM ink_drift")
    assert ("tolerance", "") in shop.open_alerts()
    message = shop.json("sheets", "ok", 2, "--who", "the customer")["message"]
    assert "magenta density +0.2" in message and "3 sheets were judged again" in message
    assert verdicts(shop) == ["pass", "fail", "pass", "pass", "pass"]
    assert drift == shop.query("SELECT mean_de00, mean_rmse FROM drift") + shop.query("SELECT * FROM ink_drift")
    assert shop.column("SELECT verdict FROM judgement_history WHERE sheet_id = 3") == ["fail", "pass"]
    assert shop.query("SELECT who, action FROM correction_history") == [{"who": "the customer", "action": "ok marked"}]
    assert shop.pull("4711", *[SIGNED] * 6) == ["pass"] * 6
    assert shop.open_alerts() == []

    back_at_baseline = shop.json("check", shop.export(None, "4711_x.txt"))
    assert (back_at_baseline["verdict"], back_at_baseline["reference"]) == ("fail", "ok sheet")
    first = back_at_baseline["advice"][0]
    assert (first["ink"], first["cause"], first["change"]) == ("M", "density", pytest.approx(-0.2, abs=0.03))
    assert shop.json("check", shop.export(None, "4712_x.txt"))["reference"] == "baseline"

    shop.json("sheets", "ok", 2, "--clear")
    assert verdicts(shop) == ["pass"] + ["fail"] * 10
    assert ("tolerance", "") in shop.open_alerts()


def test_the_mark_ends_make_ready_and_can_move(shop):
    shop.pull("4711", MAGENTA, SIGNED)
    shop.pull("4712", None)
    assert outcomes(shop)["4711"] == "failed"
    shop.json("sheets", "ok", 2)
    assert (outcomes(shop)["4711"], shop.open_alerts()) == ("signed off", [])
    assert shop.pull("4711", SIGNED, MAGENTA) == ["pass", "fail"]
    assert "in place of sheet 2" in shop.json("sheets", "ok", 1)["message"]
    assert verdicts(shop) == ["fail", "fail", "pass", "fail", "pass"]
    assert shop.column("SELECT ok_sheet_id FROM job_history WHERE job = '4711'") == [1]


def test_a_mark_keeps_the_figures_of_the_baseline_that_judged_the_job(shop):
    shop.pull("4711", SIGNED, SIGNED)
    before = shop.column("SELECT mean_de00 FROM drift")
    shop.json("train", shop.chart(SIGNED, patches=120), "--baseline")
    shop.json("sheets", "ok", 1)
    assert shop.column("SELECT mean_de00 FROM drift") == before


def test_a_black_only_job_passes_once_it_is_declared(shop):
    black_only = Fault(missing=("C", "M", "Y"))
    assert shop.pull("4711", black_only) == ["fail"]
    shop.json("jobs", "inks", "4711", "black")
    assert verdicts(shop) == ["pass"]
    assert shop.pull("4711", black_only, black_only + Fault(density={"K": -0.3})) == ["pass", "fail"]
    assert shop.pull("4712", black_only) == ["fail"]
    shop.name_jobs(more='[[sources.isis.routes]]\ncondition = "coated"\nname = "mono*"\ninks = ["K"]')
    assert shop.pull("mono", black_only) == ["pass"]
    with pytest.raises(InputError, match="at least one"):
        shop.invoke("jobs", "inks", "4711", "blak")


@pytest.mark.parametrize(
    ("typed", "read"), [(["kcm"], "black, cyan, magenta"), (["cm"], "CM"), (["K", "KK"], "black, KK")]
)
def test_a_run_of_process_letters_is_split_unless_it_may_be_a_name(shop, typed, read):
    assert f"prints only {read}." in shop.invoke("jobs", "inks", "4711", *typed).stdout


def test_a_conditions_own_ink_keeps_a_name_of_process_letters(empty_shop):
    shop, inks = empty_shop, ("C", "M", "Y", "MK")
    shop.name_jobs(more='[[sources.isis.routes]]\ncondition = "coated"\nname = "routed*"\ninks = ["mk"]')

    def export(name, tones, fault=None):
        reading = shop.reading(fault, tones)
        return shop.write(replace(reading, inks=inks), name)

    shop.json("train", export("chart.txt", layouts.chart(120)))
    assert "prints only MK." in shop.invoke("jobs", "inks", "typed", "mk").stdout
    matte_only = Fault(missing=("C", "M", "Y"))
    pulls = [export(f"{job}_1.txt", layouts.strip(), matte_only) for job in ("typed", "routed")]
    assert [receipt["result"] for receipt in shop.json("ingest", *pulls)] == ["pass", "pass"]


def test_the_sheet_shows_whether_two_letters_are_a_spot_or_two_inks(shop):
    shop.json("jobs", "inks", "duotone", "mk")
    assert shop.pull("duotone", Fault(missing=("C", "Y")), Fault(missing=("C", "M", "Y"))) == ["pass", "fail"]

    def with_spot(fault):
        """Its magenta is a fifth channel, which prints only alone."""
        reading = shop.reading(Fault(missing=("C", "Y")) + fault)
        alone = (reading.tones[:, [0, 2, 3]] == 0).all(axis=1)
        tones = np.c_[reading.tones, reading.tones[:, 1] * alone]
        tones[alone, 1] = 0
        return shop.write(replace(reading, inks=(*"CMYK", "MK"), tones=tones), f"spot_{shop.count}.txt")

    shop.json("jobs", "inks", "spot", "K", "MK")
    shop.json("sheets", "ok", shop.json("ingest", with_spot(Fault()))[0]["sheet_id"])
    shop.json("ingest", with_spot(Fault()), with_spot(Fault(density={"M": -0.4})))
    assert shop.column("SELECT verdict FROM spot_drift WHERE name = 'MK' ORDER BY sheet_id")[-2:] == ["pass", "fail"]


@pytest.mark.parametrize(("ink", "verdict", "kind"), [("CM", "fail", "tolerance"), ("blak", "held", "held")])
def test_a_routes_inks_cannot_turn_the_judging_off(shop, ink, verdict, kind):
    shop.name_jobs(more=f'[[sources.isis.routes]]\ncondition = "coated"\nname = "*"\ninks = ["{ink}"]')
    assert shop.pull("4711", None, MAGENTA, MAGENTA, MAGENTA)[1:] == [verdict] * 3
    assert kind in dict(shop.open_alerts())


def test_the_paper_lot_recipe_works_with_jobs_on(shop):
    new_lot = Fault(paper_b=-6)
    shop.pull("4710", MAGENTA, None, None, None)
    assert shop.pull("4711", new_lot, new_lot) == ["fail"] * 2
    decision = shop.json("retrain")
    assert decision["event"] == "promoted"
    assert "sheets 2, 3, 4 (from before the present make-ready)" in decision["message"]
    shop.json("models", "approve", decision["version"], "--why", "new lot")
    assert shop.pull("4711", new_lot) == ["pass"]


def test_a_retrain_says_what_it_passed_over(shop):
    shop.pull("4711", MAGENTA, None, None)
    shop.json("sheets", "exclude", 3, "--note", "wet")
    assert "Passed over: sheet 3 (excluded or void); sheet 1 (make-ready)" in shop.json("retrain")["message"]


def test_a_bars_zones_are_stored_and_keep_their_order_when_judged_again(shop):
    shop.configure(source="reverse_zones = true")
    bar = shop.export(Fault(keys={"C": {3: 0.25}}), cmyk=layouts.bar(zones=16), zones=None)
    assert shop.json("ingest", bar)[0]["result"] == "fail"
    for _ in range(2):
        high = shop.query("SELECT zone, ink FROM zone_drift WHERE density_change > 0.15")
        assert high == [{"zone": 14, "ink": "C"}]
        shop.json("sheets", "rejudge", 1)


@pytest.mark.parametrize(("pause", "first_role"), [(1, "make-ready"), (600, "production")])
def test_a_job_that_only_seemed_over_gets_its_make_ready_back_but_a_rerun_does_not(shop, pause, first_role):
    shop.clock -= timedelta(days=1)
    shop.pull("4711", MAGENTA)
    shop.clock += timedelta(minutes=pause)
    shop.pull("4711", None)
    assert (roles(shop), shop.open_alerts()) == ([first_role, "production"], [])


def test_a_reprint_has_a_make_ready_of_its_own(shop):
    shop.clock -= timedelta(days=30)
    shop.pull("4711", None, None)
    shop.clock += timedelta(days=30)
    shop.pull("4711", MAGENTA, MAGENTA, MAGENTA, None)
    assert (shop.events(), outcomes(shop)) == ([], {"4711": "within tolerance"})


def test_a_job_declared_long_ago_is_reported_like_any_other(shop):
    assert "only cyan, magenta, yellow, black" in shop.invoke("jobs", "inks", "early", "cmyk").stdout
    for job in "ABC":
        shop.pull(job, None)
    shop.pull("early", MAGENTA)
    shop.pull("D", None)
    assert shop.open_alerts() == [("job", "early")]


def test_old_files_neither_end_a_jobs_alert_nor_turn_make_ready_into_failures(shop):
    early = shop.export(MAGENTA, "A_first.txt")
    shop.pull("A", None)
    shop.json("ingest", early)
    assert (roles(shop), shop.events()) == (["production", "make-ready"], [])
    shop.pull("B", MAGENTA)
    shop.pull("C", None)
    shop.clock -= timedelta(days=100)
    for job in "XYZ":
        shop.pull(job, None)
    assert shop.open_alerts() == [("job", "B")]


def test_an_ok_sheet_accepts_only_the_inks_that_it_shows(shop):
    shop.pull("A", None, MAGENTA)
    shop.json("jobs", "inks", "B", "K")
    shop.pull("B", Fault(missing=("C", "M", "Y")))
    shop.json("sheets", "ok", 3)
    assert shop.open_alerts() == [("tolerance", "")]


def test_each_side_has_its_own_make_ready_and_ok_sheet(shop):
    def pull(side, fault):
        return shop.json("ingest", shop.export(fault, f"4711_{shop.count}_{side}.txt"))[0]["result"]

    assert [pull("front", None), pull("back", SIGNED), pull("back", SIGNED)] == ["pass", "fail", "fail"]
    assert (roles(shop), shop.events()) == (["production", "make-ready", "make-ready"], [])
    for sheet_id in (1, 3):
        shop.json("sheets", "ok", sheet_id, "--who", {1: "night shift", 3: "day shift"}[sheet_id])
    assert shop.query("SELECT ok_sheet_id, ok_marked_by FROM job_history") == [
        {"ok_sheet_id": 3, "ok_marked_by": "day shift"}
    ]
    assert [pull("front", None), pull("back", SIGNED), pull("front", SIGNED)] == ["pass", "pass", "fail"]
    shop.json("sheets", "ok", 5)
    assert shop.open_alerts() == [("tolerance", "front")]
