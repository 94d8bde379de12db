"""Retraining follows the press and hides nothing."""

from datetime import UTC, datetime, timedelta

import numpy as np
import psutil
import pytest

from qcd.errors import InputError
from qcd.ingest.pipeline import Pipeline
from qcd.learning.candidates import build
from qcd.learning.retrain import Retrainer
from qcd.learning.worker import Trainer
from qcd.simulator.press import Fault
from qcd.station import Station
from qcd.store import versions
from tests.shop import MAGENTA, Shop, wait_for

NO_COOLDOWN = "retraining = { cooldown_minutes = 0 }"


class TrainerInProcess(Trainer):
    """Spares a new Python's imports, where the process is not what is tested."""

    def _train(self, attempt, time_limit):
        return build(attempt.order)


def run_due(shop, trainer=TrainerInProcess):
    trainer(Pipeline(Station.open(shop.config))).run_due()
    return shop.column("SELECT event FROM model_history WHERE who = 'qcd'")


def numbers(shop):
    state = shop.json("status")["conditions"]["coated"]
    return state["baseline_version"], state["active_version"]


def open_alerts(shop, kind):
    return shop.query("SELECT * FROM alert_history WHERE kind = ? AND resolved_at IS NULL", kind)


def predicted(shop, *arguments):
    patches = shop.json("predict", "0,50,0,0", "30,60,10,5", *arguments)["readings"][0]["patches"]
    return np.array([patch["lab"] for patch in patches])


def test_a_settled_shift_moves_the_active_model_and_nothing_else(shop):
    shop.ingest(*[MAGENTA] * 4)
    assert run_due(shop) == []
    shop.ingest(MAGENTA)
    before = shop.query("SELECT * FROM drift")
    assert run_due(shop, Trainer) == ["promoted"]
    assert numbers(shop) == (1, 2)
    assert shop.query("SELECT * FROM drift") == before
    assert shop.ingest(MAGENTA) == ["fail"]
    last = shop.query("SELECT * FROM drift")[-1]
    assert last["active_mean_de00"] < 0.5 and last["mean_de00"] > 1.5
    assert len(open_alerts(shop, "tolerance")) == 1
    shop.ingest(*[Fault(tvi={"M": 8}, density={"C": -0.1})] * 6)
    assert {alert["ink"] for alert in open_alerts(shop, "trend")} == {"M", "C"}


def test_the_cool_down_outlasts_a_restart_but_not_a_clock_put_back(shop):
    shop.ingest(*[MAGENTA] * 5)
    run_due(shop)
    shop.ingest(*[Fault(tvi={"C": 9})] * 5)
    assert run_due(shop) == ["promoted"]
    shop.query("UPDATE conditions SET retrained_at = '2099-01-01 00:00:00.000+00:00'")
    assert run_due(shop) == ["promoted"] * 2


def test_a_press_that_is_still_moving_does_not_retrain(shop):
    shop.ingest(*(Fault(tvi={"M": gain}) for gain in (7, 9, 12, 15, 18)))
    assert run_due(shop) == []


def test_a_slow_ramp_alarms_on_the_same_sheet_with_retraining_on(shop, tmp_path):
    manual = Shop(tmp_path / "manual").copy_state(shop)
    manual.configure(condition='retraining = { mode = "off" }')
    shop.configure(condition="retraining = { cooldown_minutes = 0, mean_de00 = 0.7 }")
    for step in range(10):
        faults = [Fault(tvi={"M": step + pull / 6}) for pull in range(6)]
        assert shop.ingest(*faults) == manual.ingest(*faults)
        run_due(shop), run_due(manual)
    assert numbers(shop)[1] >= 3 and numbers(manual) == (1, 1)
    told = [[(event["event"], event["message"]) for event in each.events("tolerance")] for each in (shop, manual)]
    assert told[0] == told[1] and len(open_alerts(shop, "tolerance")) == 1


def test_one_wild_sheet_changes_nothing(shop):
    shop.ingest(None, None, None, None, Fault(tvi={"M": 12}, density={"C": -0.2}))
    before = predicted(shop)
    assert run_due(shop) == []
    shop.invoke("retrain")
    assert np.abs(predicted(shop) - before).max() < 0.3


def test_gross_and_excluded_sheets_never_train(shop):
    shop.ingest(*[Fault(missing=("M",))] * 5, MAGENTA)
    shop.invoke("sheets", "exclude", 6, "--note", "wet")
    assert run_due(shop) == []
    assert shop.invoke("retrain").exit_code == 1
    assert "grossly faulty" in shop.json("retrain", "--from", shop.export(Fault(missing=("M",))))["message"]
    assert shop.column("SELECT event FROM model_history")[-2:] == ["refused"] * 2


def test_too_far_from_the_baseline_asks_for_a_chart_which_then_retrains(shop):
    shop.configure(condition="retraining = { cooldown_minutes = 0, max_de00_from_baseline = 1.0 }")
    shop.ingest(*[MAGENTA] * 5)
    assert run_due(shop) == run_due(shop) == ["refused"]
    assert "measure a full chart" in open_alerts(shop, "retrain")[0]["message"]
    shop.json("ingest", shop.chart(MAGENTA))
    assert run_due(shop) == ["refused", "promoted"]
    assert shop.column("SELECT origin FROM model_versions ORDER BY version") == ["train", "retrain"]
    assert numbers(shop) == (1, 2) and open_alerts(shop, "retrain") == []


def test_a_schedule_retrains_within_the_tolerance(shop):
    shop.configure(condition="retraining = { every_hours = 1e-6 }")
    shop.ingest(*[Fault(tvi={"M": 3})] * 3)
    assert run_due(shop) == ["promoted"]


def test_propose_promote_roll_back_and_approve(shop):
    shop.configure(condition='retraining = { mode = "propose" }')
    shop.ingest(*[MAGENTA] * 5)
    original = predicted(shop)
    assert run_due(shop) == ["proposed"] and numbers(shop) == (1, 1)
    assert shop.json("models", "compare", 1, 2)["inks"]["M"]["tvi_change"] == pytest.approx(8, abs=1.2)
    shop.invoke("models", "promote", 2)
    assert numbers(shop) == (1, 2) and open_alerts(shop, "retrain") == []
    shop.invoke("models", "rollback")
    assert (predicted(shop) == original).all()
    with pytest.raises(InputError, match="no earlier version"):
        shop.invoke("models", "rollback")
    shop.invoke("models", "approve", 2, "--who", "quality", "--why", "new blankets")
    assert numbers(shop) == (2, 2)
    assert open_alerts(shop, "tolerance") == open_alerts(shop, "trend") == []
    assert "by quality: new blankets" in shop.json("models", "show", 2)["history"][-1]["message"]
    assert shop.ingest(MAGENTA, None) == ["pass", "fail"]
    assert shop.column("SELECT verdict FROM drift WHERE sheet_id <= 5") == ["fail"] * 5


def test_a_second_training_leaves_the_baseline_unless_asked(shop):
    assert not shop.json("train", shop.chart(MAGENTA, 150))["is_baseline"]
    assert numbers(shop) == (1, 2) and shop.ingest(MAGENTA) == ["fail"]
    shop.json("train", shop.chart(MAGENTA, 150), "--baseline")
    assert numbers(shop) == (3, 3) and shop.ingest(MAGENTA) == ["pass"]


def test_training_past_its_time_limit_keeps_the_old_model_and_alerts(shop):
    shop.configure(condition="retraining = { time_limit_seconds = 0.01 }")
    shop.ingest(*[MAGENTA] * 5)
    assert run_due(shop, Trainer) == ["failed"] and numbers(shop) == (1, 1)
    assert "time limit" in open_alerts(shop, "retrain")[0]["message"]


def test_a_lost_model_fails_its_own_retrain_and_holds_up_no_other(shop):
    shop.configure("[conditions.board]")
    shop.invoke("train", shop.export(), "--condition", "board")
    for condition, fault in (("coated", MAGENTA), ("board", Fault(tvi={"C": 9}))):
        shop.json("ingest", *(shop.export(fault) for _ in range(5)), "--condition", condition)
    shop.query("UPDATE models SET model = x'00', training = x'00' WHERE version_id = 1")
    assert sorted(run_due(shop)) == ["failed", "promoted"]
    assert "could not be loaded" in open_alerts(shop, "retrain")[0]["message"]


def test_pruning_keeps_every_sheets_record(shop, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_AUTOMATIC_VERSIONS", 1)
    for gain in (3, 6, 9):
        shop.ingest(Fault(tvi={"M": gain}))
        assert shop.invoke("retrain", "--from", shop.export(Fault(tvi={"M": gain}))).exit_code == 0
    assert shop.column("SELECT is_pruned FROM model_versions ORDER BY version") == [0, 1, 1, 0]
    assert shop.json("sheets", "show", 2)["active_version"] == 2
    with pytest.raises(InputError, match="pruned"):
        shop.invoke("models", "promote", 2)


def test_a_model_that_no_longer_loads_is_rebuilt(shop):
    shop.invoke("retrain", "--from", shop.export(MAGENTA))
    before = predicted(shop)
    shop.query("UPDATE models SET model = x'00'")
    shop.query("DELETE FROM predictions")
    assert shop.ingest(None) == ["pass"]
    assert shop.column("SELECT version FROM model_history WHERE event = 'rebuilt'") == [1, 2]
    assert "rebuilt from its training data" in shop.events("model")[0]["message"]
    assert np.abs(predicted(shop) - before).max() < 0.2


def test_a_model_that_cannot_be_rebuilt_holds_sheets(shop):
    shop.query("UPDATE models SET model = x'00', witness = x'00'")
    (receipt,) = shop.json("ingest", shop.export())
    assert receipt["result"] == "held" and "qcd train" in receipt["reason"]


def test_the_daemon_retrains_survives_a_killed_trainer_and_follows_commands(shop):
    shop.configure(condition=NO_COOLDOWN)
    shop.json("ingest", shop.chart(Fault(tvi={"M": 9}), 170))
    with shop.daemon(wait=False) as daemon:
        (trainer,) = wait_for(psutil.Process(daemon.pid).children)
        wait_for(lambda: trainer.nice() == 19)
        trainer.kill()
        wait_for(lambda: open_alerts(shop, "retrain"))
        assert numbers(shop) == (1, 1)
    with shop.daemon():
        # At the lowest priority, it gets next to no time while other tests keep the cores busy.
        wait_for(lambda: numbers(shop) == (1, 2), seconds=400)
        assert open_alerts(shop, "retrain") == []
        shop.invoke("models", "rollback")
        shop.export()
        assert shop.wait_for_sheets(2)[-1]["active_version"] == 1


def test_curves_remove_most_of_a_dot_gain_fault(shop):
    fault = Fault(tvi={"M": 6, "K": -4})
    shop.ingest(*[fault] * 5)
    shop.invoke("retrain")
    shop.invoke("curves", "--output", shop.folder / "curves.csv")
    shop.invoke("curves", "--output", shop.folder / "curves.txt")
    table = np.loadtxt(shop.folder / "curves.csv", delimiter=",", skiprows=1)
    assert f"{table[10, 2]:g}" in (shop.folder / "curves.txt").read_text()
    reading = shop.reading()
    plates = np.column_stack([np.interp(reading.cmyk[:, ink], table[:, 0], table[:, ink + 1]) for ink in range(4)])
    inks = shop.json("check", shop.export(spectra=shop.press.spectra(plates, fault)))["inks"]
    assert abs(inks["M"]["tvi_change"]) < 1.2 and abs(inks["K"]["tvi_change"]) < 0.8


def test_sheets_from_before_a_new_chart_cannot_undo_it(shop):
    shop.ingest(*[MAGENTA] * 5)
    shop.clock += timedelta(days=30)
    shop.json("train", shop.chart(patches=150))
    assert "no sheet that may train" in shop.json("retrain")["message"]


def test_a_file_dated_in_the_future_turns_no_sheet_into_history(shop):
    shop.invoke("retrain", "--from", shop.export(MAGENTA, measured_at=datetime(2099, 1, 1, tzinfo=UTC)))
    shop.invoke("models", "approve", 2, "--why", "accepted")
    shop.ingest(None)
    assert len(open_alerts(shop, "tolerance")) == 1


def test_what_happens_during_a_retrain_is_not_missed(shop):
    shop.ingest(*[MAGENTA] * 6)
    retrainer = Retrainer(Pipeline(Station.open(shop.config)), "coated")
    attempt = retrainer.if_due(scheduled=False)
    shop.invoke("sheets", "exclude", 6, "--note", "wet")
    assert "excluded meanwhile" in retrainer.decide(attempt, build(attempt.order), True, "qcd").message
    attempt = retrainer.from_newest()
    shop.json("ingest", shop.chart(Fault(tvi={"K": 9, "Y": 9})))
    assert retrainer.decide(attempt, build(attempt.order), True, "qcd").event == "promoted"
    assert "on a full chart" in retrainer.if_due(scheduled=False).reason


def test_another_conditions_lost_model_hides_no_failure(shop):
    shop.configure("[conditions.board]")
    shop.invoke("train", shop.chart(patches=150), "--condition", "board")
    shop.query("UPDATE models SET model = x'00', training = x'00' WHERE version_id = 2")
    assert shop.ingest(None, MAGENTA) == ["pass", "fail"]
