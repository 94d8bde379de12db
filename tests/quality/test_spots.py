from dataclasses import replace

import numpy as np
import pytest

from qcd.colorimetry.cie import delta_e00
from qcd.formats import NamedColour
from qcd.formats.spots import Tint
from qcd.inks import CMYK, RGB
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.quality.limits import load_limits
from qcd.quality.reference import JobSetup
from qcd.simulator import layouts
from qcd.simulator.layouts import SEVEN_INKS
from qcd.simulator.press import Fault
from qcd.terms import Hold
from tests.quality.support import STRIP, exact_standard, lab_only, printed, remeasured, trained_standard

GREEN = "House Green"
LAYOUT = layouts.with_spots(Layout.of(STRIP), (GREEN,))
TRUE = printed(cmyk=LAYOUT, noise=0)
SOLID = NamedColour("HOUSE  green", TRUE.lab[72], TRUE.spectra[72])
RAMP = replace(SOLID, tints=(Tint(50, TRUE.lab[73], None),))


def with_green(fault=None, written_as="channel", seed=0):
    """The ways in which a file gives a spot: as an ink, or as patches with no tones or with zeros."""
    sheet = printed(fault, LAYOUT, noise=0.1, seed=seed)
    if written_as == "channel":
        return sheet
    tones = np.vstack([STRIP, np.full((2, 4), np.nan if written_as == "blanks" else 0.0)])
    return replace(sheet, layout=Layout(CMYK, tones, LAYOUT.ids, (*LAYOUT.ids[:72], GREEN, f"{GREEN} 50%")))


@pytest.fixture(params=["channel", "blanks", "zeros"])
def written_as(request):
    return request.param


def test_a_spot_in_the_library_is_judged_and_leaves_the_process_inks_alone(trained, written_as):
    standard = replace(trained, spots=[RAMP])
    good, weak = (with_green(fault, written_as) for fault in (None, Fault(density={GREEN: -0.35})))
    passed, failed = judge(good, standard), judge(weak, standard)
    assert (passed.verdict, failed.verdict, failed.findings.spots[0].verdict) == ("pass", "fail", "fail")
    assert failed.findings.spots[0].de00 == pytest.approx(delta_e00(weak.lab[72], SOLID.lab), abs=0.01)
    alone = judge(printed(noise=0.1), standard)
    assert failed.inks.keys() == set(CMYK) and failed.mean_de00 == pytest.approx(alone.mean_de00, abs=0.01)
    assert np.isnan(failed.de00).tolist() == [False] * 72 + [True] * 2


def test_a_spot_with_no_entry_goes_by_the_ok_sheet_or_else_warns(trained, written_as):
    found = judge(with_green(None, written_as), trained)
    assert (found.verdict, found.findings.diagnosis) == ("warn", None) and GREEN in found.reasons[0]
    assert [(spot.name, spot.de00) for spot in found.findings.spots] == [(GREEN, None)]
    job = JobSetup(with_green(None, written_as, seed=1))
    assert judge(with_green(None, written_as), trained, job=job).verdict == "pass"
    for fault in (Fault(density={GREEN: -0.35}), Fault(tvi={GREEN: 8}), Fault(missing=(GREEN,))):
        assert judge(with_green(fault, written_as), trained, job=job).verdict == "fail"
    lacking = judge(printed(), trained, job=job)
    assert lacking.verdict == "warn" and GREEN in lacking.reasons[0]


def test_a_spots_tint_binds_where_the_library_has_tints(exact):
    sheet = with_green(Fault(tvi={GREEN: 8}))
    found = judge(sheet, replace(exact, spots=[RAMP]))
    assert found.verdict == "fail" and found.findings.checks[-1].value == pytest.approx(8, abs=0.5)
    assert judge(sheet, replace(exact, spots=[SOLID])).verdict == "pass"


def test_a_spot_that_needs_more_ink_is_told_from_a_wrong_ink(exact):
    sheet, right = with_green(Fault(density={GREEN: -0.35})), judge(TRUE, exact).findings.spots[0].density
    weak = judge(sheet, replace(exact, spots=[SOLID])).findings
    assert weak.spots[0].best_match.best_density == pytest.approx(right, abs=0.05)
    assert "run it at" in weak.correction and weak.advice[0].change == pytest.approx(-0.35, abs=0.05)
    wrong = judge(with_green(), replace(exact, spots=[replace(SOLID, lab=SOLID.lab[[0, 2, 1]])])).findings
    assert "check the ink" in wrong.correction and not wrong.advice


def test_a_spot_that_did_not_print_fails(exact):
    found = judge(with_green(Fault(missing=(GREEN,))), replace(exact, spots=[RAMP]))
    assert found.verdict == "fail" and found.findings.spots[0].best_match is None


def test_an_entry_in_another_mode_is_no_reference(exact):
    assert judge(with_green(), replace(exact, spots=[replace(SOLID, mode="M2")])).verdict == "warn"


def test_spots_need_no_model_and_no_spectra(exact):
    no_model = replace(exact, baseline=None, active=None, spots=[RAMP])
    assert judge(lab_only(with_green().select(np.array([0, 72, 73]))), no_model).verdict == "pass"
    assert judge(with_green(), no_model).hold == Hold.MODEL


def test_a_reversed_strip_with_a_spot_is_held(trained, written_as):
    sheet = with_green(None, written_as)
    assert judge(remeasured(sheet, sheet.spectra[::-1]), trained).verdict == "held"


def test_a_black_job_passes_only_once_it_is_declared(standard):
    sheet, job = printed(Fault(missing=("C", "M", "Y"))), JobSetup(inks=("black",))
    assert judge(sheet, standard).verdict == "fail"
    found = judge(sheet, standard, job=job)
    assert (found.verdict, {check.ink for check in found.findings.checks}) == ("pass", {"K", None})
    assert found.findings.set_aside == tuple(np.flatnonzero(STRIP[:, :3].any(axis=1)))
    assert judge(printed(Fault(density={"K": -0.3}, missing=("C", "M", "Y"))), standard, job=job).verdict == "fail"


def test_a_black_job_is_held_only_to_the_limits_on_black():
    standard = exact_standard(aim=printed(noise=0), limits=load_limits("iso12647-2"))
    assert judge(printed(Fault(missing=("C", "M", "Y"))), standard, job=JobSetup(inks=("K",))).verdict == "pass"


def test_a_declaration_hides_no_ink_that_printed_and_no_spot_that_is_lacking(exact):
    found = judge(printed(Fault(missing=("C", "Y"))), exact, job=JobSetup(inks=("K", GREEN)))
    assert found.verdict == "warn" and [reason.split(" ")[0] for reason in found.reasons] == ["House", "Magenta"]


@pytest.mark.parametrize(
    ("sheet", "condition"), [(SEVEN_INKS, CMYK), (CMYK, SEVEN_INKS), (RGB, CMYK), (CMYK, RGB), (CMYK, ("K",))]
)
def test_other_inks_than_the_conditions_are_held_naming_both(sheet, condition):
    found = judge(printed(cmyk=layouts.strip_of(sheet)), exact_standard(inks=condition))
    assert found.hold == Hold.LAYOUT
    assert f"inks {', '.join(sheet)}, but its condition has {', '.join(condition)}:" in found.reasons[0]


@pytest.mark.parametrize(
    ("inks", "fault", "blamed"),
    [
        (SEVEN_INKS, Fault(density={"Orange": -0.25}), "Orange"),
        (("K",), Fault(tvi={"K": 7}), "K"),
        (RGB, Fault(tvi={"M": 10}), None),
    ],
)
def test_any_inks_are_judged_and_screened(inks, fault, blamed):
    standard, strip = trained_standard(printed(cmyk=layouts.chart_of(inks, 250), seed=1)), layouts.strip_of(inks)
    good, bad = judge(printed(cmyk=strip), standard), judge(printed(fault, strip), standard)
    assert (good.verdict, bad.verdict, bad.ink) == ("pass", "fail", blamed)
    assert tuple(good.findings.figures.solids) == tuple(good.findings.figures.tvi) == (() if inks == RGB else inks)
    assert good.findings.figures.paper[0] > 90
    sheet = printed(cmyk=strip)
    assert judge(remeasured(sheet, sheet.spectra[::-1]), standard).verdict == "held"


def test_an_overprint_that_is_named_after_its_inks_is_no_spot(exact):
    names = tuple("".join(ink for ink, tone in zip(CMYK, tones, strict=True) if tone) for tones in STRIP)
    assert "CM" in names

    def verdict(fault):
        sheet = printed(Fault(missing=("Y",)) + fault)
        return judge(replace(sheet, layout=replace(sheet.layout, names=names)), exact, job=JobSetup(inks=("CM", "K")))

    assert [verdict(fault).verdict for fault in (Fault(), Fault(density={"M": -0.4}))] == ["pass", "fail"]
