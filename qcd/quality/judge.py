"""A sheet's verdict: screen, compare, diagnose, decide."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from qcd.colorimetry.cie import delta_e00, delta_eab, rmse
from qcd.colorimetry.variation import Variation, variation
from qcd.layout import Floats, Mask
from qcd.quality import screening, wording
from qcd.quality.assessment import Assessment, Case, substrate_corrected
from qcd.quality.checks import colour_checks, ink_checks, tolerance, verdict_of
from qcd.quality.diagnosis import Diagnosis, diagnose
from qcd.quality.figures import Readout, not_evaluated
from qcd.quality.patches import lookup
from qcd.quality.records import CheckKind, Findings, InkChange, Judgement, Substrate
from qcd.quality.reference import JobSetup
from qcd.quality.standard import Expected, OtherCondition, Standard
from qcd.sheet import Sheet
from qcd.terms import Hold, Verdict

# A sheet whose mean ΔE00 is this many times its tolerance is no print to learn from.
_GROSS = 3.0
# Two conditions whose papers are this far apart, in ΔE*ab, print on different stock.
_OTHER_PAPER = 1.0
# For a kept strip read again: mean and maximum ΔE00, and the shift in Lab that all its patches share.
_REFERENCE_MEAN, _REFERENCE_MAX, _REFERENCE_SHIFT = 1.0, 3.0, 0.6
_NO_JOB = JobSetup()


def judge(
    sheet: Sheet,
    standard: Standard,
    others: Iterable[OtherCondition] | Mapping[str, Standard] = (),
    job: JobSetup = _NO_JOB,
) -> Judgement:
    """`others` are the other conditions, which are consulted only when the sheet fails."""
    if standard.baseline is None and standard.aim is None:
        return _held(wording.NO_MODEL, Hold.MODEL)
    if fault := screening.unreadable(sheet):
        return _held(wording.screened(fault))
    expected = standard.for_layout(sheet.layout)
    if not expected.known.any():
        return _held(wording.NOT_IN_AIM, Hold.MODEL)
    judgement = _judge(sheet, standard, expected)
    if judgement.verdict == "fail" and not isinstance(others, Mapping):
        others = {other.name: made for other in others if (made := other.standard())}
    if judgement.verdict == "fail" and (name := _other_condition(sheet, standard, others)):
        return _held(wording.other_condition(name))
    return judgement


def _held(reason: str, hold: Hold = Hold.SCREENING) -> Judgement:
    return Judgement(Verdict.HELD, (reason,), hold=hold)


def _judge(sheet: Sheet, standard: Standard, expected: Expected) -> Judgement:
    de00 = delta_e00(sheet.lab, expected.lab)
    suspect = de00 > screening.SUSPECT_DE00
    fitter = expected.fitter(sheet)
    fit = None if fitter is None else fitter.fit(sheet)
    if suspect.any() and (fault := screening.disorder(sheet, expected.lab, fit)):
        return _held(wording.screened(fault))

    kept = np.ones(len(sheet), bool)
    diagnosis = Diagnosis({ink: InkChange() for ink in sheet.layout.inks})
    if fitter is not None and fit is not None and expected.baseline is not None:
        suspect &= de00 > expected.baseline.de00_95
        if suspect.any() and len(misread := screening.misread(sheet, fitter, fit, suspect)):
            kept[misread] = False
            fit = fitter.fit(sheet, without=misread)
        diagnosis = diagnose(sheet, fitter, fit, kept, expected.lab, standard.condition.tolerances)
    return _decide(sheet, standard, expected, _measure(sheet, expected, de00), kept, diagnosis)


def _measure(sheet: Sheet, expected: Expected, de00: Floats) -> Judgement:
    """The figures that are stored: of every patch, against the plain predictions. The verdict comes later."""
    spread = variation(de00[expected.known])
    errors = mean_rmse = None
    if sheet.spectra is not None and expected.baseline is not None:
        errors = rmse(sheet.spectra, expected.baseline.spectra)
        mean_rmse = float(errors.mean())
    active_de00 = active_rmse = None
    if expected.active is not None and expected.active is expected.baseline:
        active_de00, active_rmse = spread.mean_de00, mean_rmse
    elif expected.active is not None:
        active_de00 = float(delta_e00(sheet.lab, expected.active_lab).mean())
        if sheet.spectra is not None:
            active_rmse = float(rmse(sheet.spectra, expected.active.spectra).mean())
    return Judgement(
        Verdict.HELD,
        de00=de00,
        rmse=errors,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        mean_rmse=mean_rmse,
        active_mean_de00=active_de00,
        active_mean_rmse=active_rmse,
    )


def _decide(
    sheet: Sheet, standard: Standard, expected: Expected, measured: Judgement, kept: Mask, diagnosis: Diagnosis
) -> Judgement:
    """Completes `measured`, which holds the figures of all patches."""
    assert measured.de00 is not None
    condition = standard.condition
    readout = Readout(sheet, expected.kinds, kept, condition.density_status)
    inks = [] if standard.baseline is None else ink_checks(diagnosis.inks, condition.tolerances)
    case = Case(standard, expected, readout, kept, inks)
    binding = case.assess(measured.de00, measured.rmse, None if expected.aim is None else expected.aim.lab)
    substrate = None
    wanted = condition.substrate_correction or diagnosis.cause == "paper"
    if wanted and (corrected := case.on_own_paper(diagnosis)):
        substrate = Substrate(binding.verdict, corrected.verdict, round(corrected.de00.mean_de00, 2))
        if condition.substrate_correction:
            binding = substrate_corrected(binding, corrected, case)

    misread = np.flatnonzero(~kept).tolist()
    verdict, reasons = _verdict(binding, case, measured, [sheet.ids[position] for position in misread])
    if verdict != "pass" and diagnosis.text:
        reasons.insert(0, diagnosis.text)
    if standard.baseline is None:
        reasons.append(wording.AGAINST_AIM)
    figures = readout.figures(expected.lab)
    absent = not_evaluated(figures) + ["substrate correction"] * (wanted and substrate is None)
    findings = Findings(
        checks=(*binding.tolerances, *binding.limits),
        diagnosis=diagnosis.text,
        correction=diagnosis.correction,
        de00_after_correction=diagnosis.de00_after_correction,
        misread=tuple(misread),
        notices=(*_notices(sheet, expected, misread, absent), *diagnosis.notices),
        against="aim" if standard.baseline is None else "baseline",
        cause=diagnosis.cause,
        figures=figures,
        paper_change=diagnosis.paper_change,
        limit_set=None if standard.limits is None else standard.limits.title,
        from_aim=binding.from_aim,
        substrate=substrate,
        inks=diagnosis.inks,
    )
    return replace(
        measured,
        verdict=verdict,
        reasons=tuple(reasons),
        gross=binding.de00.mean_de00 > _GROSS * condition.tolerances.mean_de00,
        ink=diagnosis.ink,
        inks=diagnosis.inks,
        findings=findings,
    )


def _verdict(
    assessment: Assessment, case: Case, measured: Judgement, misread_ids: list[str]
) -> tuple[Verdict, list[str]]:
    verdict = assessment.verdict
    reasons = wording.breaches(assessment.tolerances + assessment.limits, verdict)
    doubts = []
    if open_limits := [c for c in assessment.limits if c.binding and c.result == "not evaluated"]:
        doubts.append(wording.open_limits(open_limits))
    if case.inks and all(check.result == "not evaluated" for check in case.inks):
        doubts.append(wording.NO_INK)
    if lacking := int((~case.expected.known).sum()):
        doubts.append(f"The aim lacks {lacking} of the {len(case.kept)} patches, which were not evaluated")
    if misread_ids and measured.de00 is not None:
        whole = colour_checks(variation(measured.de00), measured.mean_rmse, case.standard.condition.tolerances)
        if verdict_of(whole) != "pass" or assessment.limits:
            doubts.append(f"{wording.misread(misread_ids)}: check it for a scratch or dirt, and measure again")
    if verdict == "pass" and doubts:
        verdict = Verdict.WARN
    return verdict, reasons + doubts


def _notices(sheet: Sheet, expected: Expected, misread: list[int], absent: list[str]) -> list[str]:
    notices = []
    if expected.baseline is None:
        notices.append(wording.NEEDS_MODEL)
    elif outside := int(expected.baseline.outside.sum()):
        notices.append(f"Outside the CMYK that the baseline was trained on: {outside} of {len(sheet)} patches")
    if misread:
        notices.append(wording.misread([sheet.ids[position] for position in misread]))
    if absent:
        lack = "patches" if sheet.spectra is not None else "spectra or patches"
        notices.append(f"Not evaluated for lack of {lack}: {', '.join(absent)}")
    return notices


def _other_condition(sheet: Sheet, standard: Standard, others: Mapping[str, Standard]) -> str | None:
    """The condition with other paper that the sheet fits best, among those under which it would not fail."""
    fitting = []
    for name, other in others.items():
        if other.paper is None or standard.paper is None or other.condition.retired:
            continue
        expected = other.for_layout(sheet.layout)
        if delta_eab(other.paper, standard.paper) < _OTHER_PAPER or not expected.known.all():
            continue
        # A fault in the inks can look like another condition, but it leaves the bare paper alone.
        bare = sheet.lab[expected.kinds.paper]
        if delta_eab(bare, other.paper).sum() > delta_eab(bare, standard.paper).sum():
            continue
        there = _judge(sheet, other, expected)
        if there.verdict in ("pass", "warn"):
            fitting.append((there.mean_de00, name))
    return min(fitting)[1] if fitting else None


def compare_sheets(sheet: Sheet, other: Sheet) -> Variation | None:
    """A sheet's variation from another, such as its job's OK sheet. None if they share no patch."""
    de00 = delta_e00(sheet.lab, _same_patches(sheet, other))
    shared = de00[~np.isnan(de00)]
    return variation(shared) if len(shared) else None


def _same_patches(sheet: Sheet, other: Sheet) -> Floats:
    return other.lab if np.array_equal(sheet.cmyk, other.cmyk) else lookup(sheet.cmyk, other.cmyk, other.lab)


def judge_reference(sheet: Sheet, first_readings: Sequence[Sheet]) -> Judgement:
    """A kept strip against the mean of its own first readings, which checks the instrument and not the press."""
    if fault := screening.unreadable(sheet):
        return _held(wording.screened(fault))
    if not first_readings:
        return Judgement(Verdict.PASS, findings=Findings(notices=(wording.FIRST_READING,), against="first readings"))
    first = np.mean([_same_patches(sheet, reading) for reading in first_readings], axis=0)
    if not np.isfinite(first).all():
        return _held(wording.NOT_THE_KEPT_STRIP)
    if fault := screening.disorder(sheet, first, None):
        return _held(wording.screened(fault))
    de00 = delta_e00(sheet.lab, first)
    spread = variation(de00)
    shift = float(np.linalg.norm((sheet.lab - first).mean(axis=0)))
    checks = (
        tolerance(CheckKind.LIMIT, spread.mean_de00, _REFERENCE_MEAN, name="Reference strip mean ΔE00"),
        tolerance(CheckKind.LIMIT, spread.max_de00, _REFERENCE_MAX, name="Reference strip maximum ΔE00"),
        tolerance(CheckKind.LIMIT, shift, _REFERENCE_SHIFT, name="Reference strip common shift in Lab"),
    )
    verdict = verdict_of(checks)
    advice = (wording.CLEAN_INSTRUMENT,) if verdict == "fail" else ()
    return Judgement(
        verdict,
        (*wording.breaches(checks, verdict), *advice),
        de00=de00,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        findings=Findings(checks, against="first readings"),
    )
