import numpy as np
import pytest

from qcd.config import Condition
from qcd.inks import CMYK
from qcd.quality.judge import judge
from qcd.quality.standard import Standard
from qcd.simulator.press import Fault, Press
from tests.quality.support import STRIP, ExactModel, printed, sheet_of


@pytest.mark.parametrize("ink", CMYK)
@pytest.mark.parametrize(("density", "tvi"), [(0.1, 0), (-0.2, 0), (0, 3), (0, -6), (-0.1, 4)])
def test_a_fault_is_measured_and_the_other_inks_are_left_alone(standard, ink, density, tvi):
    found = judge(printed(Fault({ink: density}, {ink: tvi})), standard)
    assert (found.ink, found.findings.misread) == (ink, ())
    for name, change in found.inks.items():
        assert change.density_change == pytest.approx(density * (name == ink), abs=0.02, rel=0.15)
        assert change.tvi_change == pytest.approx(tvi * (name == ink), abs=0.6, rel=0.15)
    assert found.findings.de00_after_correction < 0.5


def test_the_words_say_what_moved_and_what_to_do(standard):
    findings = judge(printed(Fault(tvi={"M": 3.1}), noise=0), standard).findings
    assert findings.diagnosis == "Magenta dot gain +3.1 at 50 %, solid steady"
    assert findings.correction.startswith("Lower magenta dot gain by 3.1")


def test_two_faults_are_both_named_and_neither_takes_the_blame(standard):
    found = judge(printed(Fault({"C": -0.1}, {"Y": 4})), standard)
    assert found.ink is None
    assert "Cyan density -0.1" in found.findings.diagnosis and "Yellow dot gain +" in found.findings.diagnosis


@pytest.mark.parametrize("ink", CMYK)
def test_large_faults_fail_and_name_the_ink(standard, ink):
    for fault in (Fault(tvi={ink: 15}), Fault(tvi={ink: -15}), Fault({ink: -0.5}), Fault(missing=(ink,))):
        found = judge(printed(fault), standard)
        assert (found.verdict, found.ink) == ("fail", ink)
    assert "missing" in found.findings.diagnosis and found.inks[ink].tvi_change is None


def test_a_bluer_paper_is_not_blamed_on_the_inks(standard):
    found = judge(printed(Fault(paper_b=-7)), standard)
    assert (found.verdict, found.ink, found.findings.cause) == ("fail", None, "paper")
    assert found.findings.paper_change[2] == pytest.approx(-7, abs=0.5)
    assert found.findings.diagnosis.endswith("inks steady")
    assert (found.findings.substrate.absolute, found.findings.substrate.corrected) == ("fail", "pass")


def test_a_paper_without_brightener_is_a_change_of_paper_and_no_misread_patch(standard):
    found = judge(sheet_of(STRIP, Press().chart(STRIP, mode="M2").spectra), standard)
    assert (found.findings.cause, found.findings.misread) == ("paper", ())


def test_gain_in_every_ink_is_a_change_across_the_sheet(standard):
    found = judge(printed(Fault(tvi=dict.fromkeys(CMYK, 6))), standard)
    assert (found.verdict, found.ink, found.findings.cause) == ("fail", None, "sheet")


def test_overprints_alone_show_the_ink_and_the_cause(standard):
    overprints = STRIP[(STRIP > 0).sum(axis=1) > 1]
    gain, weak = (judge(printed(f, overprints), standard) for f in (Fault(tvi={"M": 4}), Fault({"C": -0.12})))
    assert gain.findings.diagnosis.startswith("Magenta dot gain")
    assert weak.findings.diagnosis.startswith("Cyan density")


def test_one_tint_cannot_separate_the_causes_and_says_so(standard):
    found = judge(printed(Fault(tvi={"C": 5}), np.array([[50.0, 0, 0, 0]])), standard)
    assert (found.inks["C"].density_change, found.inks["C"].tvi_change) == (None, None)
    assert found.findings.diagnosis == "Cyan prints heavier, by density or by dot gain"
    assert any("cannot separate cyan's density" in notice for notice in found.findings.notices)


def test_the_models_own_steady_error_is_no_inks_fault():
    chart, wrong = printed(), ExactModel(Fault(tvi={"C": 2.5}))
    found = judge(chart, Standard(Condition(), wrong, chart, wrong))
    assert found.mean_de00 > 0.5
    assert [change.tvi_change for change in found.inks.values()] == pytest.approx([0] * 4, abs=0.01)
