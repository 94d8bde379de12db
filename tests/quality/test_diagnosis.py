from dataclasses import replace

import numpy as np
import pytest

from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.colorimetry.density import densities, density_through, ink_filter
from qcd.config import Condition
from qcd.inks import CMYK, RGB
from qcd.layout import Layout
from qcd.quality.diagnosis.best_match import best_match
from qcd.quality.judge import judge
from qcd.quality.reference import JobSetup
from qcd.quality.standard import Standard
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press
from tests.quality.support import (
    STRIP,
    ExactModel,
    aim_standard,
    exact_standard,
    lab_only,
    printed,
    sheet_of,
    trained_standard,
)


def steps(judgement):
    return [(step.ink, step.cause) for step in judgement.findings.advice]


def all_inks(change):
    return dict.fromkeys(CMYK, change)


@pytest.mark.parametrize("ink", CMYK)
@pytest.mark.parametrize(("density", "tvi"), [(0.1, 0), (-0.2, 0), (0, 3), (0, -6), (-0.1, 4)])
def test_a_fault_is_measured_and_the_other_inks_are_left_alone(standard, ink, density, tvi):
    found = judge(printed(Fault({ink: density}, {ink: tvi})), standard)
    assert (found.ink, found.findings.misread) == (ink, ())
    for name, change in found.findings.inks.items():
        assert change.density_change == pytest.approx(density * (name == ink), abs=0.025, rel=0.15)
        assert change.tvi_change == pytest.approx(tvi * (name == ink), abs=0.8, rel=0.15)


def test_the_words_say_what_moved_and_what_to_do(exact):
    findings = judge(printed(Fault(tvi={"M": 3.1}), noise=0), exact).findings
    assert findings.diagnosis == "Magenta dot gain +3.1 at 50 %, solid steady"
    assert findings.correction == "Lower magenta dot gain by 3.1: check water, temperature, blanket"


def test_advice_on_density_gives_the_solid_and_its_aim(exact):
    aim = densities(Press().spectra(np.array([[100.0, 0, 0, 0]])))[0, 0]
    findings = judge(printed(Fault({"C": -0.1}), noise=0), exact).findings
    assert findings.correction == f"Raise cyan density by 0.10 (Cyan {aim - 0.1:.2f}, aim {aim:.2f})"
    assert (findings.inks["C"].density, findings.inks["C"].reference_density) == pytest.approx(
        (aim - 0.1, aim), abs=2e-3
    )


def test_advice_comes_by_its_gain_and_two_steps_are_shown(standard):
    found = judge(printed(Fault({"C": -0.1}, {"M": 8}, highlights={"K": -6})), standard)
    assert steps(found)[0] == ("M", "dot_gain")
    assert set(steps(found)[1:]) == {("C", "density"), ("K", "highlights")}
    assert found.findings.correction == ". ".join(step.text for step in found.findings.advice[:2])


@pytest.mark.parametrize(
    ("fault", "step", "change"),
    [
        (Fault(highlights={"C": -5}), ("C", "highlights"), -5),
        (Fault(shadows={"K": 7}), ("K", "shadows"), 7),
        (Fault(highlights=all_inks(-5.5)), (None, "highlights"), -5.5),
        (Fault(tvi={"C": -3, "M": -5, "Y": -3.5, "K": -4.5}), (None, "dot_gain"), -4),
        (Fault(all_inks(-0.15)), (None, "density"), -0.15),
        (Fault(surface=0.01), (None, "surface"), 1),
        (Fault(paper_b=-7), (None, "paper"), -7),
    ],
)
def test_each_cause_is_named_once(standard, fault, step, change):
    found = judge(printed(fault), standard)
    assert steps(found) == [step]
    assert found.findings.advice[0].change == pytest.approx(change, rel=0.25)


def test_a_cause_that_three_inks_share_is_said_once_and_spares_the_fourth(standard):
    findings = judge(printed(Fault(tvi=dict.fromkeys("CMY", 5))), standard).findings
    assert {step.ink for step in findings.advice} == set("CMY")
    assert findings.correction.startswith("Lower cyan, magenta and yellow dot gain by about")
    assert findings.correction.count("Lower") == 1


def test_a_change_of_paper_does_not_hide_a_failing_ink(standard):
    found = judge(printed(Fault({"K": -0.25}, paper_b=-4)), standard)
    assert found.findings.diagnosis.startswith("Black density -0.2")
    assert set(steps(found)) == {("K", "density"), (None, "paper")}


def test_the_first_step_makes_the_sheet_better(trained):
    random, press = np.random.default_rng(0), Press(5)
    good = spectra_to_lab(press.spectra(STRIP))
    for _ in range(60):
        ink, other = random.choice(CMYK, 2).tolist()
        sizes = random.choice([-1, 1], 2) * random.uniform(1, 2.5, 2) * (0.08, 3)
        found = judge(to_sheet(press.pull(STRIP, Fault({ink: sizes[0]}, {other: sizes[1]}))), trained)
        first, fault = found.findings.advice[0], press.last_change
        cure = Fault(**{"density" if first.cause == "density" else "tvi": {first.ink: -first.change}})
        before, after = (delta_e00(spectra_to_lab(press.spectra(STRIP, f)), good).mean() for f in (fault, fault + cure))
        assert after < before


@pytest.mark.parametrize("ink", CMYK)
def test_large_faults_fail_and_name_the_ink(standard, ink):
    for fault in (Fault(tvi={ink: 15}), Fault(tvi={ink: -15}), Fault({ink: -0.5}), Fault(missing=(ink,))):
        found = judge(printed(fault), standard)
        assert (found.verdict, found.ink) == ("fail", ink)
    assert "missing" in found.findings.diagnosis and found.findings.inks[ink].tvi_change is None


def test_three_missing_inks_leave_the_fourth_its_figures(standard):
    found = judge(printed(Fault({"K": -0.1}, missing=("C", "M", "Y"))), standard)
    assert found.verdict == "fail" and found.findings.diagnosis.startswith("Only black printed")
    assert found.findings.inks["K"].density_change == pytest.approx(-0.1, abs=0.03)


def test_an_ink_that_is_not_on_the_strip_is_never_named(standard):
    greys = STRIP[(STRIP[:, 3] == 0) & (STRIP[:, :3] > 0).all(axis=1)]
    found = judge(printed(Fault(all_inks(-0.3), all_inks(-8), surface=0.02), greys), standard)
    assert found.verdict == "fail" and found.findings.inks["K"].density_change is None
    assert "black" not in f"{found.findings.diagnosis} {found.findings.correction}".lower()


def test_a_bluer_paper_is_not_blamed_on_the_inks(standard):
    found = judge(printed(Fault(paper_b=-7)), standard)
    assert (found.verdict, found.ink, found.findings.cause) == ("fail", None, "paper")
    assert found.findings.paper_change[2] == pytest.approx(-7, abs=0.5)
    assert found.findings.diagnosis.endswith("inks steady")
    assert (found.findings.substrate.absolute, found.findings.substrate.corrected) == ("fail", "pass")


def test_a_paper_without_brightener_is_a_change_of_paper_and_no_misread_patch(standard):
    found = judge(sheet_of(STRIP, Press().chart(STRIP, mode="M2").spectra), standard)
    assert (found.findings.cause, found.findings.misread) == ("paper", ())


def test_overprints_alone_show_the_ink_and_the_cause(standard):
    overprints = STRIP[(STRIP > 0).sum(axis=1) > 1]
    gain, weak = (judge(printed(f, overprints), standard) for f in (Fault(tvi={"M": 4}), Fault({"C": -0.12})))
    assert gain.findings.diagnosis.startswith("Magenta dot gain")
    assert weak.findings.diagnosis.startswith("Cyan density")


def test_one_tint_cannot_separate_the_causes_and_says_so(standard):
    findings = judge(printed(Fault(tvi={"C": 5}), np.array([[50.0, 0, 0, 0]])), standard).findings
    assert (findings.inks["C"].density_change, findings.inks["C"].tvi_change) == (None, None)
    assert findings.diagnosis == "Cyan prints heavier, by density or by dot gain"
    assert any("cannot separate cyan's density" in notice for notice in findings.notices)


def test_the_models_own_steady_error_is_no_inks_fault():
    chart, wrong = printed(), ExactModel(Fault(tvi={"C": 2.5}))
    found = judge(chart, Standard(Condition(), wrong, chart, wrong))
    assert found.mean_de00 > 0.5
    assert [change.tvi_change for change in found.findings.inks.values()] == pytest.approx([0] * 4, abs=0.01)


@pytest.mark.parametrize("ok_layout", [STRIP, layouts.bar(6)])
def test_advice_leads_back_to_an_ok_sheet_of_any_layout(trained, ok_layout):
    signed = Fault({"M": 0.15}, {"Y": 4})
    job = JobSetup(printed(signed, ok_layout, seed=2))
    assert steps(judge(printed(signed), trained, job=job)) == []
    found = judge(printed(Fault(tvi={"Y": 4})), trained, job=job)
    assert steps(found) == [("M", "density")]
    assert found.findings.advice[0].change == pytest.approx(-0.15, abs=0.025)
    aim = densities(Press().spectra(np.array([[0, 100.0, 0, 0]]), signed))[0, 1]
    assert found.findings.from_ok_sheet.inks["M"].reference_density == pytest.approx(aim, abs=0.025)


def named_share(standard, layout, inks):
    press, named = Press(3), []
    for ink in inks:
        for way in (1, -1):
            for fault, cause in ((Fault({ink: 0.13 * way}), "density"), (Fault(tvi={ink: 5 * way}), "dot_gain")):
                named.append(steps(judge(to_sheet(press.pull(layout, fault)), standard))[:1] == [(ink, cause)])
    return np.mean(named)


def test_single_faults_are_named_from_three_strips_and_from_an_aim():
    strips = trained_standard(*(printed(seed=seed) for seed in (1, 2, 3)))
    aim = aim_standard(lab_only(printed(cmyk=layouts.chart(200), noise=0)))
    assert named_share(strips, STRIP, CMYK) == named_share(aim, STRIP, CMYK) == 1


def test_single_faults_are_named_among_seven_inks():
    inks = layouts.SEVEN_INKS
    standard = trained_standard(printed(cmyk=layouts.chart_of(inks, 250), seed=1))
    assert named_share(standard, layouts.strip_of(inks), inks) >= 0.95
    orange = judge(printed(Fault({"Orange": 0.2}, {"Orange": -5}), layouts.strip_of(inks)), standard)
    change = orange.findings.inks["Orange"]
    assert (change.density_change, change.tvi_change) == pytest.approx((0.2, -5), rel=0.2)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Fault(tvi=all_inks(4)), "lightness"), (Fault(tvi={"M": 5}), "cast"), (Fault(paper_b=-4), "paper")],
)
def test_an_rgb_printer_has_lightness_cast_and_paper_and_no_inks(fault, cause):
    findings = judge(printed(fault, layouts.strip_of(RGB)), exact_standard(inks=RGB)).findings
    assert (findings.advice[0].ink, findings.advice[0].cause, findings.inks) == (None, cause, {})
    assert "dot gain" not in findings.diagnosis + findings.correction


@pytest.mark.parametrize("ink", ["C", "Y", "House Green", "Warm Red"])
@pytest.mark.parametrize("off", [-0.15, 0.15])
def test_the_best_match_is_what_the_press_then_prints(ink, off):
    def solid(change):
        return Press().spectra(replace(Layout.of(np.array([[0.0], [100.0]])), inks=(ink,)), Fault({ink: change}))

    paper, now = solid(off)
    aim = spectra_to_lab(solid(0)[1]) + np.array([0, 1.5, -1])
    match = best_match(now, paper, aim, ink)
    trials = np.array([solid(change)[1] for change in np.linspace(-0.15, 0.15, 31)])
    de00 = delta_e00(spectra_to_lab(trials), np.tile(aim, (len(trials), 1)))
    assert match.best_density == pytest.approx(
        density_through(trials, ink_filter(ink, paper, now))[de00.argmin()], abs=0.03
    )
    assert match.best_de00 == pytest.approx(de00.min(), abs=0.3)


def test_poor_trapping_is_no_change_of_density_against_an_aim_in_lab():
    good, thin = printed(noise=0), printed(Fault({"M": -0.5}), noise=0)
    on_cyan = (STRIP[:, 0] > 0) & (STRIP[:, 1] > 0)
    sheet = sheet_of(STRIP, np.where(on_cyan[:, None], thin.spectra, good.spectra))
    assert abs(judge(sheet, aim_standard(lab_only(good))).findings.inks["M"].density_change) < 0.05
