import msgspec
import numpy as np
import pytest

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.config import Condition, Tolerances
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.quality.kept_strip import judge_kept_strip
from qcd.quality.records import CheckKind, Findings
from qcd.quality.standard import Standard
from qcd.simulator.press import Fault, Press
from qcd.terms import Hold
from tests.quality.support import STRIP, ExactModel, check_named, exact_standard, lab_only, printed, sheet_of


def test_a_good_sheet_passes_with_figures_against_the_plain_prediction(standard):
    sheet, predicted = printed(), standard.baseline.predict(STRIP)
    found, de00 = judge(sheet, standard), delta_e00(sheet.lab, spectra_to_lab(predicted))
    assert (found.verdict, found.reasons, found.ink, found.findings.diagnosis) == ("pass", (), None, None)
    assert (found.mean_de00, found.p95_de00, found.max_de00) == pytest.approx(
        (de00.mean(), np.percentile(de00, 95), de00.max())
    )
    assert found.mean_rmse == pytest.approx(np.sqrt(((sheet.spectra - predicted)[:, 2:33] ** 2).mean(1)).mean())


@pytest.mark.parametrize(
    ("share", "verdict", "gross"),
    [(0.79, "pass", False), (0.81, "warn", False), (0.99, "warn", False), (1.01, "fail", False), (3.01, "fail", True)],
)
def test_the_share_of_a_tolerance_decides(exact, share, verdict, gross):
    limit = judge(printed(), exact).mean_de00 / share
    found = judge(printed(), exact_standard(tolerances=Tolerances(mean_de00=limit)))
    assert (found.verdict, found.gross) == (verdict, gross)
    assert (verdict == "pass") != any(reason.startswith("Mean ΔE00") for reason in found.reasons)


def test_weak_black_fails_on_its_own_tolerance_while_every_colour_limit_passes(standard):
    found = judge(printed(Fault(density={"K": -0.2})), standard)
    assert (found.verdict, found.ink) == ("fail", "K")
    assert [c.name for c in found.findings.checks if c.result == "fail"] == ["Black density change"]
    assert "is over its limit of ±0.15" in found.reasons[1]


def test_retraining_changes_only_the_active_figures(standard):
    fault = Fault(tvi={"M": 8})
    followed = Standard(Condition(), standard.baseline, standard.chart, ExactModel(fault))
    before, after = judge(printed(fault), standard), judge(printed(fault), followed)
    assert (after.verdict, after.reasons, after.inks) == ("fail", before.reasons, before.inks)
    assert after.active_mean_de00 < 0.5 < before.active_mean_de00
    assert after.active_mean_rmse < before.active_mean_rmse


def test_with_neither_model_nor_aim_a_sheet_is_held():
    found = judge(printed(), Standard(Condition()))
    assert (found.verdict, found.hold) == ("held", Hold.MODEL)


def test_a_lab_only_sheet_is_judged_and_diagnosed(standard):
    found = judge(lab_only(printed(Fault(tvi={"C": 7}))), standard)
    assert (found.verdict, found.ink, found.mean_rmse, found.rmse) == ("fail", "C", None, None)
    assert found.inks["C"].tvi_change == pytest.approx(7, abs=0.5)
    assert check_named(found, "Mean RMSE").result == "not evaluated"
    assert not found.findings.figures.solids and found.findings.figures.sctv


@pytest.mark.parametrize("patches", range(1, 11))
def test_the_smallest_sheets_are_judged(standard, patches):
    cmyk = STRIP[STRIP[:, 0] > 30][:patches]
    assert judge(printed(cmyk=cmyk), standard).verdict == "pass"
    assert judge(printed(Fault(missing=("C",)), cmyk), standard).verdict == "fail"


def test_the_operators_figures_are_the_simulators_own(standard):
    normal = judge(printed(noise=0), standard).findings.figures
    figures = judge(printed(Fault({"C": 0.1}, {"M": 3}), noise=0), standard).findings.figures
    assert figures.solids["C"] - normal.solids["C"] == pytest.approx(0.1, abs=0.002)
    assert [figures.tvi[ink]["50"] for ink in "CMYK"] == pytest.approx([16, 19, 16, 16], abs=0.1)
    assert figures.mid_tone_spread == pytest.approx(3, abs=0.1)
    assert figures.grey_balance.da > 1 and normal.grey_balance.max_dch < 0.4


def test_a_figure_without_its_patches_is_not_evaluated(standard):
    findings = judge(printed(cmyk=STRIP[(STRIP[:, 3] == 0) & STRIP.any(axis=1)]), standard).findings
    assert "K" not in findings.figures.solids and not findings.figures.tvi and findings.figures.paper is None
    assert "solid density of K" in findings.notices[0] and "paper white" in findings.notices[0]
    assert {c.name for c in findings.checks if c.result == "not evaluated"} == {
        "Black density change",
        "Black dot gain change",
    }


def test_findings_are_small_and_survive_json(standard):
    findings = judge(printed(Fault(tvi={"M": 4})), standard).findings
    stored = msgspec.json.encode(findings)
    assert msgspec.json.decode(stored, type=Findings) == findings and len(stored) < 4000


def test_findings_of_the_first_release_decode_with_their_kinds():
    stored = """{"checks": [
        {"name": "Maximum ΔE00", "value": 1.2, "limit": 5.0, "binding": true, "result": "pass"},
        {"name": "Yellow dot gain change", "value": -6.0, "limit": 5.0, "binding": true, "result": "fail"},
        {"name": "House: Paper", "value": null, "limit": 1.0, "binding": false, "result": "not evaluated"}
    ], "against": "aim"}"""
    findings = msgspec.json.decode(stored, type=Findings)
    kinds = [(check.kind, check.ink) for check in findings.checks]
    assert kinds == [(CheckKind.MAX_DE00, None), (CheckKind.TVI, "Y"), (CheckKind.LIMIT, None)]
    assert findings.reference == "aim"


@pytest.mark.parametrize(
    ("fault", "kind"),
    [(Fault(highlights={"K": -5.5}), CheckKind.HIGHLIGHTS), (Fault(shadows={"K": 5.5}), CheckKind.SHADOWS)],
)
def test_each_end_of_the_tone_curve_has_a_limit(standard, fault, kind):
    found = judge(printed(fault), standard)
    failed = {(check.kind, check.ink) for check in found.findings.checks if check.result == "fail" and check.ink}
    assert (found.verdict, failed) == ("fail", {(kind, "K")})


def test_a_reference_strip_is_compared_only_with_its_first_readings():
    press, worn = Press(), Fault(tvi={"M": 12})
    first, second, later = (sheet_of(STRIP, press.chart(STRIP, worn).spectra) for _ in range(3))
    assert judge_kept_strip(first, []).verdict == "pass"
    assert judge_kept_strip(later, [first]).verdict == "pass"
    dimmed = judge_kept_strip(sheet_of(STRIP, 0.96 * later.spectra), [first, second])
    assert dimmed.verdict == "fail" and "calibrate" in dimmed.reasons[-1] and not dimmed.inks
    assert judge_kept_strip(sheet_of(STRIP, later.spectra[::-1]), [first]).verdict == "held"
    assert judge_kept_strip(printed(cmyk=STRIP * 0.9), [first]).verdict == "held"


def test_a_standard_remembers_recent_layouts_and_forgets_old_ones():
    standard = exact_standard()
    first = standard.for_layout(Layout.of(STRIP))
    assert standard.for_layout(Layout.of(STRIP.copy())) is first
    for tone in range(40):
        standard.for_layout(Layout.of(np.full((1, 4), float(tone))))
    assert standard.for_layout(Layout.of(STRIP)) is not first
