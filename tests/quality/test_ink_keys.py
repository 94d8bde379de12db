from dataclasses import replace

import numpy as np
import pytest

from qcd.colorimetry.cie import to_sheet
from qcd.colorimetry.density import densities
from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.quality.diagnosis.wording import zone_list
from qcd.quality.diagnosis.zones import key_groups
from qcd.quality.judge import judge
from qcd.quality.reference import JobSetup
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press, tilt
from tests.quality.support import printed, remeasured, trained_standard

BAR = layouts.bar(24)


def solid(ink, zone):
    return int(
        np.flatnonzero((np.array(BAR.zones) == zone) & (100 * np.eye(4)[CMYK.index(ink)] == BAR.tones).all(1))[0]
    )


def groups(judgement):
    return [(step.ink, step.pattern, step.zones) for step in judgement.findings.advice]


def test_half_the_keys_are_one_step_with_their_density_and_aim(exact):
    aim = densities(Press().spectra(BAR))[solid("C", 1), 0]
    found = judge(printed(Fault(keys={"C": dict.fromkeys(range(13, 25), 0.2)}), BAR, noise=0), exact)
    assert (found.verdict, groups(found)) == ("fail", [("C", "keys", tuple(range(13, 25)))])
    assert found.findings.correction == f"Cyan, zones 13-24: {aim + 0.2:.2f}, aim {aim:.2f} (close the keys by 0.20)"


def test_a_tilt_is_opened_at_one_end_and_closed_at_the_other(trained):
    found = judge(printed(Fault(keys={"M": tilt(24, 0.2)}), BAR), trained)
    low, high = sorted(found.findings.advice, key=lambda step: step.change)
    assert (low.pattern, low.zones[0], high.pattern, high.zones[-1]) == ("tilt", 1, "tilt", 24)
    assert low.change < -0.1 < 0.1 < high.change
    assert found.findings.diagnosis.startswith("Magenta runs from")


def test_a_change_in_every_key_is_the_whole_sheets(trained):
    found = judge(to_sheet(Press(1).pull(BAR, Fault({"Y": 0.2}))), trained)
    assert groups(found)[0] == ("Y", "whole sheet", ())


def test_one_key_is_placed_among_uneven_ones(trained):
    press, placed = Press(4), []
    for zone in range(1, 25):
        for way in (1, -1):
            ink = CMYK[zone % 4]
            found = judge(to_sheet(press.pull(BAR, Fault(keys={ink: {zone: 0.15 * way}}))), trained)
            placed.append((ink, "keys", (zone,)) in groups(found))
    assert np.mean(placed) >= 0.95


def test_no_step_makes_a_zone_worse():
    random = np.random.default_rng(0)
    for _ in range(200):
        profile = random.normal(0, 0.025, 32) + random.normal(0, 0.1) + np.linspace(-1, 1, 32) * random.normal(0, 0.1)
        profile[random.integers(32) :][: random.integers(1, 9)] += random.normal(0, 0.2)
        for group in key_groups(profile, 0 * profile, 0.05):
            assert (np.abs(profile[group.zones] - group.change) <= np.abs(profile[group.zones]) + 0.011).all()


@pytest.mark.parametrize("ink", CMYK)
@pytest.mark.parametrize("zone", [6, 7, 8])
def test_a_starved_zone_is_no_scratch_and_a_scratch_moves_no_key(trained, ink, zone):
    starved = judge(printed(Fault(keys={ink: {zone: -0.6}}), BAR), trained)
    assert (starved.verdict, starved.findings.misread, groups(starved)[0]) == ("fail", (), (ink, "keys", (zone,)))

    good, patch = printed(cmyk=BAR), solid(ink, zone)
    spectra = good.spectra.copy()
    spectra[patch] += (Press().spectra(np.zeros((1, 4)))[0] - spectra[patch]) / 3
    scratched = judge(remeasured(good, spectra), trained).findings
    assert (scratched.misread, scratched.advice) == ((patch,), ())
    assert abs(scratched.zones[zone - 1].inks[ink].density_change) < 0.06


def test_a_zone_without_an_ink_borrows_from_its_neighbours(trained):
    lacking = BAR.select((np.array(BAR.zones) != 20) | (BAR.tones[:, 0] == 0))
    found = judge(printed(Fault(keys={"C": dict.fromkeys(range(13, 25), 0.2)}), lacking), trained)
    assert found.findings.zones[19].inks["C"].density_change == pytest.approx(0.2, abs=0.03)
    assert groups(found) == [("C", "keys", tuple(range(13, 25)))]


def test_a_zones_steady_level_in_the_baseline_is_no_fault():
    steady = Fault(keys={"C": {5: 0.1, 11: -0.1}})
    standard = trained_standard(*(printed(steady, BAR, seed=seed) for seed in (1, 2, 3)))
    findings = judge(printed(steady, BAR), standard).findings
    assert findings.advice == ()
    assert max(abs(zone.inks["C"].density_change) for zone in findings.zones) < 0.03
    assert findings.zones[4].inks["C"].density - findings.zones[10].inks["C"].density == pytest.approx(0.2, abs=0.03)


def test_keys_go_back_to_where_the_ok_sheet_had_them(trained):
    job = JobSetup(printed(Fault(keys={"M": dict.fromkeys(range(1, 7), 0.2)}), BAR, seed=1))
    found = judge(printed(cmyk=BAR), trained, job=job)
    assert groups(found) == [("M", "keys", tuple(range(1, 7)))]
    assert found.findings.advice[0].change == pytest.approx(-0.2, abs=0.02)


def test_advice_names_the_side_that_moved(trained):
    both = layouts.bar(12, sides=("front", "back"))
    found = judge(printed(replace(Fault(keys={"K": {3: -0.25}}), side="back"), both), trained)
    assert [(step.ink, step.side, step.zones) for step in found.findings.advice] == [("K", "back", (3,))]


def test_zones_are_listed_as_spans():
    assert [zone_list(zones) for zones in ([5], [1, 2, 3, 9, 17, 18])] == ["zone 5", "zones 1-3, 9 and 17-18"]


def test_dot_gain_in_part_of_the_sheet_is_not_averaged_away(trained):
    layout = Layout.of(np.tile(np.vstack([100 * np.eye(4), 50 * np.eye(4), np.zeros(4)]), (16, 1)))
    layout = replace(layout, zones=tuple(np.repeat(range(1, 17), 9).tolist()))
    good, gained = printed(cmyk=layout), printed(Fault(tvi={"C": 8}), layout)
    found = judge(remeasured(good, np.where(np.c_[list(layout.zones)] > 12, gained.spectra, good.spectra)), trained)
    assert [(step.ink, step.cause, step.zones) for step in found.findings.advice] == [
        ("C", "dot_gain", (13, 14, 15, 16))
    ]
    assert found.findings.zones[13].inks["C"].tvi_change == pytest.approx(8, abs=1.5)
    assert found.verdict == "fail"
