"""Faults that are neither a film nor a dot, and inks that a strip hardly shows."""

import re

import numpy as np
import pytest

from qcd.colorimetry.cie import to_sheet
from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press
from tests.quality.support import STRIP, aim_standard, lab_only, printed, remeasured, trained_standard

PAPER, *SOLIDS = Press().spectra(np.vstack([np.zeros(4), 100 * np.eye(4)]))
ZONE = np.vstack([100 * np.eye(4), 40 * np.eye(4), np.zeros(4)])
BAR = Layout(
    CMYK, np.tile(ZONE, (16, 1)), tuple(map(str, range(144))), zones=tuple(np.repeat(range(1, 17), 9).tolist())
)


@pytest.fixture(scope="module")
def aim():
    return aim_standard(lab_only(printed(noise=0)))


def with_magenta(sheet, films):
    """With so many films of magenta more on each patch."""
    return remeasured(sheet, sheet.spectra * (SOLIDS[1] / PAPER) ** films[:, None])


def poorly_trapped(loss, fault=None):
    return with_magenta(printed(fault), -loss * STRIP[:, 0] * STRIP[:, 1] / 1e4)


@pytest.mark.parametrize("tone", [5, 50])
def test_a_printed_ink_without_figures_does_not_pass(exact, tone):
    strip = np.vstack([STRIP[STRIP[:, 3] == 0], [0, 0, 0, tone]])
    found = judge(printed(Fault({"K": 0.2}), strip), exact)
    assert (found.verdict, found.findings.inks["K"].density_change) == ("warn", None)
    assert any("of black cannot be told" in reason for reason in found.reasons)


def test_an_ink_that_is_not_printed_and_tints_that_are_not_there_leave_no_doubt(exact):
    for strip in (STRIP[STRIP[:, 3] == 0], STRIP[(STRIP % 100 == 0).all(axis=1)]):
        assert judge(printed(cmyk=strip), exact).verdict == "pass"


def test_a_solid_gives_its_density_however_ill_the_rest_fits(aim):
    inks = judge(poorly_trapped(0.7, Fault({"K": -0.3})), aim).findings.inks
    assert None not in [ink.density_change for ink in inks.values()]
    assert inks["K"].density_change < -0.15


@pytest.mark.parametrize(("ink", "bare"), [("C", 0.02), ("M", 0.02), ("Y", 0.06), ("K", 0.055)])
def test_a_small_hickey_moves_no_key(exact, ink, bare):
    good, patch = printed(cmyk=BAR), 6 * len(ZONE) + CMYK.index(ink)
    spectra = good.spectra.copy()
    spectra[patch] += bare * (PAPER - spectra[patch])
    found = judge(remeasured(good, spectra), exact)
    assert (found.findings.misread, found.findings.advice) == ((patch,), ())
    assert found.verdict != "fail"


@pytest.mark.parametrize("bar", [BAR, layouts.bar(16)])
@pytest.mark.parametrize("ink", CMYK)
def test_a_starved_zone_is_never_a_hickey(trained, bar, ink):
    for zone, loss in enumerate([0.2, 0.25, 0.3, 0.35, 0.4, 0.5], 3):
        found = judge(printed(Fault(keys={ink: {zone: -loss}}), bar, seed=zone), trained)
        assert (found.verdict, found.findings.misread, found.findings.advice[0].zones) == ("fail", (), (zone,))


def test_noise_does_not_turn_a_starved_black_into_a_hickey(trained):
    press = Press(3)
    for loss in np.linspace(0.3, 0.8, 80).tolist():
        press.set_up()
        assert judge(to_sheet(press.pull(BAR, Fault(keys={"K": {7: -loss}}))), trained).findings.misread == ()


@pytest.mark.parametrize("loss", [0.15, 0.3, 0.5])
def test_poor_trapping_is_no_scratch_and_no_inks_density(standard, aim, loss):
    for reference in (standard, aim):
        findings = judge(poorly_trapped(loss), reference).findings
        assert (findings.misread, findings.advice) == ((), ())
        assert abs(findings.inks["M"].density_change) < 0.04
        assert "trapping" in findings.correction


@pytest.mark.parametrize("fault", [None, Fault({"K": 0.08})])
def test_ruined_overprints_fail_under_a_limit_set_that_looks_only_at_single_inks(aim, fault):
    iso = aim_standard(aim.aim, "iso12647-2")
    assert judge(poorly_trapped(0.05, fault), iso).verdict == "pass"
    found = judge(poorly_trapped(0.3, fault), iso)
    assert found.verdict == "fail" and found.reasons[1].startswith("Overprint ΔE00")
    assert found.findings.correction.startswith("Check the trapping")


@pytest.mark.parametrize("ink", "CMY")
def test_much_dot_gain_is_no_poor_trapping_where_the_chart_lacks_the_strips_tints(ink):
    overprints = STRIP[(np.count_nonzero(STRIP, axis=1) != 1) | (STRIP.max(axis=1) == 100)]
    others = layouts.chart(300)
    chart = np.vstack([overprints, others[np.count_nonzero(others, axis=1) > 1]])
    found = judge(printed(Fault(tvi={ink: 15})), trained_standard(printed(cmyk=chart, seed=1, noise=0.5)))
    assert found.ink == ink and "trapping" not in found.findings.correction


def test_a_slight_fault_of_an_ink_does_not_hide_poor_trapping(exact):
    findings = judge(poorly_trapped(0.15, Fault({"K": 0.08})), exact).findings
    assert re.fullmatch("Check the trapping.*Lower black density.*", findings.correction)


def test_magenta_in_the_yellow_is_no_scratch_and_leaves_magenta_alone(standard):
    findings = judge(with_magenta(printed(), 0.06 * STRIP[:, 2] / 100), standard).findings
    assert findings.misread == () and abs(findings.inks["M"].density_change) < 0.03


def test_paper_with_an_inks_hue_may_be_scumming(exact):
    good = printed()
    scummed = good.spectra * (1 - 0.05 * (1 - SOLIDS[0] / PAPER)) ** (1 - STRIP[:, :1] / 100)
    assert judge(remeasured(good, scummed), exact).findings.correction.endswith("cyan is not scumming")
    assert "scumming" not in judge(printed(Fault(paper_b=-4)), exact).findings.correction


def test_a_good_bar_has_every_inks_dot_gain_evaluated(exact):
    found = judge(printed(cmyk=layouts.bar(16)), exact)
    assert None not in [check.value for check in found.findings.checks]


def test_a_density_and_its_aim_agree_with_the_step_on_darker_paper(aim):
    sheet = printed(Fault({"K": -0.2}), noise=0)
    findings = judge(remeasured(sheet, 0.85 * sheet.spectra), aim).findings
    (step,) = (step for step in findings.advice if step.ink == "K")
    amount, now, wanted = map(float, re.findall(r"\d\.\d\d", step.text))
    assert step.text.startswith("Raise") and amount == pytest.approx(wanted - now) == pytest.approx(0.2, abs=0.04)


def test_what_moved_and_the_step_give_one_amount(exact):
    for seed in range(10):
        findings = judge(printed(Fault({"C": -0.2}), seed=seed), exact).findings
        assert re.findall(r"\d\.\d\d", findings.diagnosis)[0] == re.findall(r"\d\.\d\d", findings.correction)[0]


def test_missing_inks_are_not_put_down_to_a_lack_of_patches(exact):
    found = judge(printed(Fault(missing=("C", "M", "Y"))), exact)
    assert found.verdict == "fail"
    assert [said for said in (*found.reasons, *found.findings.notices) if "patches" in said] == []


def test_a_misread_patch_is_named_once(exact):
    good = printed()
    spectra = good.spectra.copy()
    spectra[40] += 0.3 * (PAPER - spectra[40])
    found = judge(remeasured(good, spectra), exact)
    assert sum("Patch 41 looks misread" in said for said in (*found.reasons, *found.findings.notices)) == 1
