import msgspec
import numpy as np
import pytest

from qcd.quality.judge import judge
from qcd.quality.limits import load_limits
from qcd.quality.records import Findings
from qcd.quality.reference import JobSetup
from qcd.quality.run_rule import run_rule
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.quality.support import STRIP, exact_standard, lab_only, position, printed, remeasured

SIGNED = Fault(density={"M": 0.18}, tvi={"C": 3})
LAYOUTS = {
    "same": STRIP,
    "reordered": STRIP[::-1],
    "solids and mid-tones": np.vstack([np.zeros(4), 100 * np.eye(4), 50 * np.eye(4)]),
    "bar": layouts.bar(8),
}


def signed(fault=SIGNED, layout=STRIP):
    return JobSetup(printed(fault, layout, seed=7))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_pull_like_its_ok_sheet_passes_with_no_advice(standard, layout):
    pull = printed(SIGNED)
    found = judge(pull, standard, job=signed(layout=layout))
    assert judge(pull, standard).verdict == "fail"
    assert (found.verdict, found.reference, found.findings.advice) == ("pass", "ok sheet", ())
    assert found.findings.from_ok_sheet.inks["M"].density_change == pytest.approx(0, abs=0.03)


def test_an_ok_sheet_leaves_the_drift_from_the_baseline_as_it_is(standard):
    pull = printed(SIGNED)
    plain, steered = judge(pull, standard), judge(pull, standard, job=signed())
    for figure in ("mean_de00", "p95_de00", "max_de00", "mean_rmse", "active_mean_de00", "inks"):
        assert getattr(steered, figure) == getattr(plain, figure)
    assert np.array_equal(steered.de00, plain.de00)
    assert steered.findings.from_ok_sheet.de00.mean_de00 < 0.6 < plain.mean_de00


def test_a_pull_on_the_baseline_is_sent_back_to_its_ok_sheet(standard):
    job = signed()
    found = judge(printed(), standard, job=job)
    step = next(step for step in found.findings.advice if step.ink == "M")
    assert (found.verdict, step.cause, step.change) == ("fail", "density", pytest.approx(-0.18, abs=0.03))
    on_ok_sheet = judge(job.ok_sheet, standard).findings.figures.solids["M"]
    assert found.findings.from_ok_sheet.inks["M"].reference_density == pytest.approx(on_ok_sheet, abs=0.01)


def test_an_ok_sheet_in_lab_alone_steers_too(standard):
    found = judge(printed(SIGNED), standard, job=JobSetup(lab_only(signed().ok_sheet)))
    assert found.verdict == "pass" and found.mean_rmse is not None


def test_a_scratch_on_the_ok_sheet_is_not_copied_by_the_pulls(standard):
    ok_sheet = signed().ok_sheet
    spectra = ok_sheet.spectra.copy()
    spectra[position(0, 0, 0, 100)] += 0.15
    assert judge(printed(SIGNED), standard, job=JobSetup(remeasured(ok_sheet, spectra))).verdict == "pass"


def test_a_reversed_pull_is_held_under_an_ok_sheet(standard):
    pull = printed(SIGNED)
    assert judge(remeasured(pull, pull.spectra[::-1]), standard, job=signed()).verdict == "held"


@pytest.fixture(scope="module")
def iso():
    return exact_standard(aim=printed(noise=0), limits=load_limits("iso12647-2"))


def test_what_was_signed_is_not_failed_again_by_the_aim(iso):
    heavy = Fault(tvi={"M": 6})
    found = judge(printed(heavy), iso, job=signed(heavy))
    assert found.verdict == "pass"
    assert any(check.result == "fail" and check.ink == "M" and not check.binding for check in found.findings.checks)


def pulls(iso, faults, layout=STRIP):
    """As they come back from the database."""
    job = JobSetup(printed(SIGNED, noise=0))
    judged = [judge(printed(SIGNED + fault, layout, noise=0), iso, job=job).findings for fault in faults]
    return msgspec.json.decode(msgspec.json.encode(judged), type=list[Findings])


@pytest.mark.parametrize(
    ("good", "yellow", "black", "by_sheet", "by_criterion"),
    [(17, 8, 0, True, True), (16, 9, 0, False, False), (15, 5, 5, False, True)],
)
def test_68_percent_of_a_run_must_lie_near_its_ok_sheet(iso, good, yellow, black, by_sheet, by_criterion):
    kinds = pulls(iso, [Fault(), Fault(highlights={"Y": 3.8}), Fault(tvi={"K": 4.6})])
    rule = run_rule([kinds[0]] * good + [kinds[1]] * yellow + [kinds[2]] * black)
    assert (rule.sheets, rule.sheets_within, rule.met_by_sheet, rule.met_by_criterion) == (
        25,
        good,
        by_sheet,
        by_criterion,
    )
    within = {criterion.name: criterion.within for criterion in rule.criteria}
    assert (within["Highlight TVI of yellow"], within["Mid-tone TVI of black"]) == (25 - yellow, 25 - black)
    assert {c.ink: c.limit for c in rule.criteria if "ΔE*ab" in c.name} == {"C": 4, "M": 4, "Y": 5, "K": 4}


def test_a_run_whose_strip_lacks_the_patches_does_not_meet_the_rule(iso):
    rule = run_rule(pulls(iso, [Fault()], STRIP[STRIP[:, 3] == 0]))
    assert (rule.complete, rule.met_by_sheet, rule.met_by_criterion) == (False, False, False)


def test_the_rule_needs_an_ok_sheet_and_run_limits(iso, exact):
    assert run_rule([judge(printed(), iso).findings, judge(printed(), exact, job=signed()).findings]) is None
