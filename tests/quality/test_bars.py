from dataclasses import replace

import msgspec
import numpy as np
import pytest

from qcd.cli.verdict import print_verdict
from qcd.quality.judge import judge
from qcd.quality.records import CheckKind, Findings
from qcd.quality.reference import JobSetup
from qcd.simulator import layouts
from qcd.simulator.faults import tilt
from qcd.simulator.press import Fault
from qcd.views.sheet import SheetView
from tests.quality.support import printed, remeasured

BAR = layouts.bar(16)
BOTH_SIDES = layouts.bar(8, sides=("front", "back"))
TILT = Fault(keys={"M": tilt(16, 0.22)})


@pytest.mark.parametrize(("change", "verdict"), [(0.05, "pass"), (0.128, "warn"), (0.2, "fail"), (-0.6, "fail")])
def test_the_worst_zone_decides(standard, change, verdict):
    found = judge(printed(Fault(keys={"C": {11: change}}), BAR, noise=0.1), standard)
    (check,) = (check for check in found.findings.checks if check.kind is CheckKind.DENSITY)
    assert (found.verdict, check.ink, check.zone, found.findings.misread) == (verdict, "C", 11, ())
    assert [zone.zone for zone in found.findings.zones] == list(range(1, 17))


def test_a_tilt_fails_although_its_mean_is_right(standard):
    found = judge(printed(TILT, BAR), standard)
    assert found.verdict == "fail" and abs(found.inks["M"].density_change) < 0.03


@pytest.mark.parametrize("inks", [("C", "M", "Y", "K"), ("K",)])
@pytest.mark.parametrize("fault", [None, Fault(keys={"K": tilt(16, 0.3)})])
def test_a_bar_measured_backwards_is_held(standard, inks, fault):
    bar = printed(fault, layouts.bar(16, inks))
    found = judge(remeasured(bar, bar.spectra[::-1]), standard, job=JobSetup(inks=inks))
    assert (found.verdict, found.findings.zones) == ("held", ())
    assert "reversed" in found.reasons[0]


def test_a_bar_that_stops_within_a_zone_is_held_unless_that_is_its_layout(standard):
    cut = printed(TILT, BAR).select(np.arange(100))
    assert "cut short" in judge(cut, standard).reasons[0]
    assert judge(cut, standard, job=JobSetup(bar_is_stated=True)).verdict == "fail"
    assert judge(cut, standard, job=JobSetup(cut)).verdict == "pass"


def test_a_bar_with_fewer_zones_than_its_ok_sheet_or_its_baseline_is_held(exact):
    whole = printed(cmyk=BAR)
    cut = whole.select(np.arange(96))
    assert "12 of its 16 zones" in judge(cut, exact, job=JobSetup(whole)).reasons[0]
    assert judge(cut, replace(exact, chart=whole)).verdict == "held"
    assert judge(cut, replace(exact, chart=whole), job=JobSetup(cut)).verdict == "pass"
    assert judge(whole, exact, job=JobSetup(cut)).verdict == "pass"


def test_the_keys_that_were_signed_are_the_reference(standard):
    job = JobSetup(printed(TILT, BAR, seed=3))
    found = judge(printed(TILT, BAR), standard, job=job)
    assert found.verdict == "pass" and found.findings.zones[0].inks["M"].density_change < -0.15
    assert judge(printed(cmyk=BAR), standard, job=job).verdict == "fail"


def test_each_side_keeps_its_figures_and_the_worse_one_decides(standard):
    found = judge(printed(Fault(density={"K": -0.25}, side="back"), BOTH_SIDES), standard)
    front, back = msgspec.json.decode(msgspec.json.encode(found.findings), type=Findings).sides
    assert (found.verdict, front.verdict, back.verdict, back.findings.side) == ("fail", "pass", "fail", "back")
    assert [side.findings.inks["K"].density_change for side in (front, back)] == pytest.approx([0, -0.25], abs=0.03)
    assert all(reason.startswith("Back: ") for reason in found.reasons)
    assert {step.side for step in found.findings.advice} == {"back"} and len(found.findings.zones) == 16
    assert found.mean_de00 == pytest.approx((front.mean_de00 + back.mean_de00) / 2)


def test_a_scratch_on_the_back_is_placed_on_the_whole_sheet(standard):
    sheet = printed(cmyk=BOTH_SIDES)
    spectra = sheet.spectra.copy()
    spectra[67] += 0.33 * (spectra.max(axis=0) - spectra[67])
    found = judge(remeasured(sheet, spectra), standard)
    assert (found.verdict, found.findings.misread) == ("warn", (67,))


def test_a_signed_front_is_no_reference_for_the_back(standard):
    heavy = Fault(density={"C": 0.2})
    job = JobSetup(printed(heavy, layouts.bar(8, sides=("front",))))
    front, back = judge(printed(heavy, BOTH_SIDES), standard, job=job).findings.sides
    assert [(side.verdict, side.findings.reference) for side in (front, back)] == [
        ("pass", "ok sheet"),
        ("fail", "baseline"),
    ]


def test_the_terminal_draws_each_inks_keys(exact, capsys):
    sheet = printed(Fault(keys={"C": dict.fromkeys(range(9, 17), 0.2), "Y": {2: -0.3}}), BAR, noise=0)
    print_verdict(SheetView("coated", len(sheet), judge(sheet, exact), sheet, None))
    lines = {line.split()[0]: line.split(maxsplit=1)[1] for line in capsys.readouterr().out.splitlines() if "▄" in line}
    assert lines["Cyan"].startswith("▄" * 16 + "█" * 16) and lines["Cyan"].endswith("heavy in zones 9-16")
    assert lines["Yellow"].startswith("▄▄▁▁▄▄") and lines["Black"].startswith("▄" * 32)
