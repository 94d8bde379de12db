"""A spot on a colour bar: the advice for its keys, their trends, and a spot that did not print."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from qcd.colorimetry.cie import to_sheet
from qcd.formats import NamedColour
from qcd.layout import Layout
from qcd.quality import trends
from qcd.quality.judge import judge
from qcd.simulator.press import Fault, Press
from tests.quality.support import exact_standard, lab_only, printed, remeasured

LEAF, ZONES = "Leaf Green", range(1, 17)
# In each zone: paper, a black solid and tint, and the spot's solid.
_TONES = np.tile([[0, 0], [100, 0], [50, 0], [0, 100]], (len(ZONES), 1))
BAR = replace(Layout.of(_TONES, ("K", LEAF)), zones=tuple(zone for zone in ZONES for _ in range(4)))
RIGHT = printed(cmyk=BAR, noise=0)
STANDARD = replace(exact_standard(inks=("K",)), spots=[NamedColour(LEAF, RIGHT.lab[3], RIGHT.spectra[3])])


def pulled(whole=0.0, keys=None):
    return printed(Fault({LEAF: whole}, keys={LEAF: keys or {}}), BAR, noise=0.05)


def steps(judgement):
    return [(step.zones, step.change) for step in judgement.findings.advice if step.ink == LEAF]


def test_a_light_key_of_a_heavy_spot_is_opened_and_the_others_are_closed():
    found = judge(pulled(0.1, {12: -0.3}), STANDARD)
    others = tuple(zone for zone in ZONES if zone != 12)
    assert steps(found) == [((12,), pytest.approx(-0.2, abs=0.02)), (others, pytest.approx(0.1, abs=0.02))]
    assert found.findings.correction.startswith(f"{LEAF}, zone 12: ") and "open the key" in found.findings.correction
    assert "run it at" not in found.findings.correction


@pytest.mark.parametrize(
    ("whole", "zones"), [(-0.25, ()), (0.25, ()), (0, (3,)), (0, (1, 2, 3)), (0, tuple(range(9, 17)))]
)
def test_the_advice_names_just_the_zones_that_moved(whole, zones):
    found = judge(pulled(whole, dict.fromkeys(zones, -0.25)), STANDARD)
    assert steps(found) == [(zones, pytest.approx(whole or -0.25, abs=0.025))]
    assert ("run it at" in found.findings.correction) == (not zones)


def test_a_key_is_named_under_a_tolerance_that_a_small_change_breaks():
    found = judge(pulled(keys={5: -0.04}), replace(STANDARD, spot_de00=0.5))
    assert found.verdict == "fail" and steps(found)[0] == ((5,), pytest.approx(-0.04, abs=0.015))


def test_a_dirty_patch_moves_no_key():
    spectra = RIGHT.spectra.copy()
    spectra[4 * 7 - 1] *= np.linspace(0.4, 1.2, spectra.shape[1])
    found = judge(remeasured(RIGHT, spectra), STANDARD)
    assert (found.verdict, steps(found)) == ("fail", []) and f"{LEAF}, zone 7: no density" in found.findings.correction


@pytest.mark.parametrize("measured", [lambda sheet: sheet, lab_only])
def test_a_spot_that_did_not_print_is_said_to_be_missing_before_any_other_fault(measured):
    found = judge(measured(printed(Fault({"K": -0.4}, missing=(LEAF,)), BAR)), STANDARD)
    assert found.summary.startswith(f"{LEAF} is missing. Black") and found.summary.count("is missing") == 1
    assert [step.ink for step in found.findings.advice[:2]] == [LEAF, "K"]
    assert found.findings.correction.startswith(f"Check that the {LEAF} unit is printing")


def test_a_spot_that_is_bare_in_most_zones_is_not_missing():
    spectra = RIGHT.spectra.copy()
    spectra[3:44:4] = spectra[0]
    found = judge(remeasured(RIGHT, spectra), STANDARD)
    assert "missing" not in found.summary and [zones for zones, _ in steps(found)] == [tuple(range(1, 12))]


def test_a_pale_spot_that_printed_is_not_missing():
    spectra = RIGHT.spectra.copy()
    spectra[3::4] = 0.85 * spectra[0]
    sheet = remeasured(RIGHT, spectra)
    found = judge(sheet, replace(STANDARD, spots=[NamedColour(LEAF, sheet.lab[3] - (5, 0, 0), None)]))
    assert found.verdict == "fail" and "missing" not in found.summary


def signals_after(pulls):
    """The signals after each (job, fault). Every job has its keys set anew."""
    press, state, last = Press(density_noise=0.007, tvi_noise=0.2, patch_noise=0.1), None, None
    for number, (job, fault) in enumerate(pulls):
        if job != last:
            press.set_up(0.01, 0.3)
        pull = trends.Pull(datetime(2027, 1, 5, tzinfo=UTC) + timedelta(minutes=6 * number), job)
        step = trends.advance(trends.read_state(state), judge(to_sheet(press.pull(BAR, fault)), STANDARD), pull)
        state, last = trends.write_state(step.state), job
        yield step.signals


@pytest.mark.parametrize(("zones", "change"), [((12,), -0.07), ((1, 2, 3, 4, 5, 6), -0.4)])
def test_a_spots_keys_raise_one_trend_which_ends_when_they_are_put_right(zones, change):
    fault = Fault(keys={LEAF: dict.fromkeys(zones, change)})
    seen = list(signals_after([("A", each) for each in [None] * 12 + [fault] * 6 + [None] * 10]))
    (signal,) = seen[17]
    assert (signal.ink, signal.zones, signal.size) == (LEAF, zones, pytest.approx(change, abs=0.03))
    assert not any(seen[:12]) and not seen[-1]


def test_a_spots_keys_that_are_set_anew_for_each_job_raise_no_trend():
    assert not any(signals_after([(job, None) for job in "ABCDEFGH" for _ in range(15)]))
