import time
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest

from qcd.colorimetry.cie import to_sheet
from qcd.inks import CMYK
from qcd.quality.judge import judge
from qcd.quality.records import InkChange, Judgement
from qcd.quality.trends import TrendState, advance, control_limits, learned
from qcd.simulator.press import Fault, Press
from tests.quality.support import STRIP, printed

START = datetime(2027, 1, 5, 6, tzinfo=UTC)


def at(sheet):
    return START + timedelta(minutes=10 * sheet)


def run(judgements, state=None):
    """The last state, and the signals after each sheet."""
    state, history = state or TrendState(), []
    for judgement in judgements:
        state, signals = advance(state, judgement, at(state.sheets))
        history.append(signals)
    return state, history


def figures(magenta_tvi, noise=0.0, correlation=0.0, seed=0):
    random = np.random.default_rng(seed)
    wander = random.standard_normal((2, 4))
    for shift in magenta_tvi:
        wander = correlation * wander + np.sqrt(1 - correlation**2) * random.standard_normal((2, 4))
        density, tvi = (noise * wander * [[0.02], [0.8]] + [[0] * 4, [0, shift, 0, 0]]).tolist()
        yield Judgement("pass", inks={ink: InkChange(d, t) for ink, d, t in zip(CMYK, density, tvi, strict=True)})


def named(signals):
    return {(signal.ink, signal.cause) for signal in signals}


def alerts(history):
    """Each signal that opens, and the sheet on which it does."""
    pairs = enumerate(zip([(), *history], history, strict=False))
    return [(sheet, *new) for sheet, (before, now) in pairs for new in named(now) - named(before)]


@pytest.mark.parametrize("correlation", [0, 0.5])
@pytest.mark.parametrize("noise", [1, 2])
def test_good_sheets_raise_under_one_alert_in_a_thousand(correlation, noise):
    assert len(alerts(run(figures([0] * 8000, noise, correlation))[1])) <= 8


def test_a_step_is_named_with_its_size_start_and_remedy(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        history = run(figures([0] * 16 + [3.1] * 6, 0.01))[1]
    time.tzset()
    (signal,) = history[-1]
    assert (signal.ink, signal.cause, signal.since) == ("M", "tvi", at(16))
    assert signal.message == (
        "Magenta dot gain +3.1 at 50 %, rising since 09:40, solid steady: check water, temperature, blanket"
    )


@pytest.mark.parametrize("noise", [0, 0.01, 1])
@pytest.mark.parametrize(
    ("shifts", "by"),
    [([0] * 60 + [-3] * 400, 64), ([3] * 400, 10), (np.linspace(0, 4, 400), 170)],
    ids=["step", "from the first sheet", "slow ramp"],
)
def test_a_lasting_fault_is_one_alert_and_is_never_learned_as_normal(noise, shifts, by):
    history = run(figures(shifts, noise))[1]
    ((sheet, *cause),) = [alert for alert in alerts(history) if alert[1:] == ("M", "tvi")]
    assert cause == ["M", "tvi"] and sheet <= by
    assert [s.size for s in history[-1] if s.ink == "M"] == [pytest.approx(shifts[-1], abs=1)]


@pytest.mark.parametrize("shifts", [[0] * 50 + [0.9] * 500, [0] * 50 + [40] + [0] * 20], ids=["small", "wild"])
def test_a_small_shift_or_one_wild_sheet_raises_nothing(shifts):
    assert not any(run(figures(shifts, 0.01))[1])


def test_a_signal_clears_after_three_good_sheets_and_not_on_a_lull():
    history = run(figures([0] * 40 + [3] * 10 + [0] + [3] * 5 + [0] * 3, 0.01))[1]
    assert all(history[43:-1]) and not history[-1]


def test_limits_start_wide_and_keep_tightening():
    states = [run(figures([0] * sheets, 1))[0] for sheets in (0, 30, 500)]
    first, early, late = (np.mean([control_limits(state)[ink, "tvi"] for ink in CMYK]) for state in states)
    assert first > early > late > 1
    assert [learned(state) for state in states] == [False, True, True]


def test_state_survives_json_and_a_late_sheet():
    state, history = run(figures([0] * 30 + [3] * 8, 1))
    restored = msgspec.json.decode(msgspec.json.encode(state), type=TrendState)
    (late,) = figures([-9])
    assert history[-1] and advance(restored, late, at(3)) == (state, history[-1])


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (Fault(density={"C": -0.08}), {("C", "density")}),
        (Fault(density={"K": 0.1}, tvi={"Y": -3}), {("K", "density"), ("Y", "tvi")}),
        (Fault(missing=("M",)), {("M", "density")}),
        (Fault(paper_b=-3), {(None, "paper")}),
        (Fault(tvi=dict.fromkeys(CMYK, 7)), {(None, "sheet")}),
    ],
)
def test_simulated_faults_give_their_own_signals_and_no_others(standard, fault, expected):
    press = Press()
    pulls = (press.pull(STRIP, fault if sheet >= 40 else None) for sheet in range(70))
    history = run(judge(to_sheet(pull), standard) for pull in pulls)[1]
    assert {alert[1:] for alert in alerts(history)} == named(history[-1]) == expected


def test_a_new_fault_is_found_on_top_of_a_change_across_the_sheet(standard):
    gain = dict.fromkeys(CMYK, 7)
    faults = [None] * 30 + [Fault(tvi=gain)] * 20 + [Fault({"C": -0.1}, gain)] * 6
    history = run(judge(printed(fault), standard) for fault in faults)[1]
    assert named(history[-1]) == {(None, "sheet"), ("C", "density")}


def test_a_third_ink_is_named_although_two_have_long_been_off(standard):
    two = {"C": 4, "M": 4}
    faults = [None] * 30 + [Fault(tvi=two)] * 20 + [Fault(tvi={**two, "K": 4})] * 6
    history = run(judge(printed(fault), standard) for fault in faults)[1]
    assert named(history[-1]) == {("C", "tvi"), ("M", "tvi"), ("K", "tvi")}
