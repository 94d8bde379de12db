"""The verdict on the patches that the model judges: screen, compare, diagnose, decide."""

from math import isnan

import numpy as np
from msgspec import structs

from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.variation import variation
from qcd.inks import Inks
from qcd.quality import screening, wording
from qcd.quality.assessment import Assessment, Case, Errors, rounded
from qcd.quality.checks import colour_checks, ink_checks, verdict_of
from qcd.quality.diagnosis.best_match import best_match
from qcd.quality.diagnosis.records import Diagnosis
from qcd.quality.figures import Readout
from qcd.quality.limit_checks import Yardstick, telling
from qcd.quality.patches import SAME_TONE
from qcd.quality.records import BadMeasurement, Check, CheckKind, Findings, FromOkSheet, Judgement, Solid, Unsound
from qcd.quality.sorting import Sorted
from qcd.quality.standard import Standard
from qcd.quality.swaps import swapped_plates
from qcd.sheet import Sheet
from qcd.terms import Verdict

# A sheet whose mean ΔE00 is this many times its tolerance is too faulty to train on.
_GROSS = 3.0
# A solid this far from its aim, in ΔE00, is worth the search for a better density.
_WORTH_MATCHING = 2.0
# A tone this near to 50 % is a mid-tone.
_NEAR_MID_TONE = 25.0


def judge_process(patches: Sorted, standard: Standard, ok_sheet: Sheet | None) -> Judgement | BadMeasurement:
    """The judgement's arrays cover only the process patches, but the positions that it names are the whole sheet's."""
    sheet, tolerances = patches.process, standard.condition.tolerances
    expected, aim = standard.for_layout(sheet.layout), standard.aim_for(sheet.layout)
    baseline = expected.baseline
    reference, run_limits = (baseline, None) if ok_sheet is None else standard.like(ok_sheet, sheet.layout)
    # In one call, which on a strip costs little more than each of them alone.
    colours = {"reference": reference.lab}
    if run_limits is not None:
        colours["baseline"] = baseline.lab
    if expected.active is not None:
        colours["active"] = expected.active[0]
    if standard.aim is not None:
        colours["aim"] = aim.lab
    de00 = dict(zip(colours, delta_e00(sheet.lab, np.array(list(colours.values()))), strict=True))
    errors = Errors.of(de00["reference"], sheet.spectra, reference.spectra)
    fit = reference.diagnoser.fit(sheet)
    strays = screening.find_strays(patches, reference.lab, errors.de00, reference.unknown)
    if strays and (slip := screening.slip(strays)):
        return slip
    assert standard.baseline is not None
    swap = swapped_plates(sheet, standard.baseline, reference.lab, errors.de00)
    if strays and not swap and (fault := screening.disorder(strays, fit.leftover)):
        return fault

    diagnosis, kept = swap or reference.diagnoser.diagnose(fit, tolerances), None
    # A colour that the model does not know is never called a scratch.
    if misread := [row for row in fit.misread.tolist() if not (swap or reference.unknown[row])]:
        kept = np.ones(len(sheet), bool)
        kept[misread] = False
    readout = Readout(sheet, expected.kinds, kept, standard.condition.density_status)
    inks, checks = patches.inks if expected.kinds.inks else (), ink_checks(diagnosis, patches.inks, tolerances)
    from_aim = de00["aim"] if "aim" in de00 else np.full(len(sheet), np.nan)
    case = Case(standard, expected, reference, aim, readout, inks, checks, diagnosis.overprints_de00, errors, from_aim)
    judgement = _decide(patches, case, diagnosis, sorted(misread))
    active = None if expected.active is None else Errors.of(de00["active"], sheet.spectra, expected.active[1])
    if run_limits is None:
        return _with_drift(judgement, errors, active, diagnosis, None)
    drift = swap or baseline.diagnoser.figures(baseline.diagnoser.fit(sheet))
    from_baseline = Errors.of(de00["baseline"], sheet.spectra, baseline.spectra)
    return _with_drift(judgement, from_baseline, active, drift, _from_ok_sheet(case, diagnosis, run_limits))


def _from_ok_sheet(case: Case, diagnosis: Diagnosis, run_limits: Yardstick) -> FromOkSheet:
    de00 = np.where(case.reference.unknown, np.nan, case.errors.de00)
    checks = tuple(check for _, check in run_limits.checks(case.readout, case.inks, run_limits.lab, de00))
    return FromOkSheet(
        rounded(case.errors.spread, 4),
        *(diagnosis.inks, diagnosis.zones, diagnosis.paper_change, diagnosis.surface_change, diagnosis.grey_change),
        checks,
        case.standard.limits.run_share if case.standard.limits and checks else None,
    )


def _decide(patches: Sorted, case: Case, diagnosis: Diagnosis, misread_rows: list[int]) -> Judgement:
    standard, readout, unknown_rows = case.standard, case.readout, case.reference.unknown_rows
    wants_paper = standard.condition.substrate_correction or diagnosis.cause == "paper"
    paper = readout.paper
    if paper is None and diagnosis.paper_change is not None:
        paper = case.paper + diagnosis.paper_change
    assessment = case.assess(paper if wants_paper else None)

    verdict = verdict_of(assessment.checks)
    misread, unknown = ([patches.process.ids[row] for row in rows] for rows in (misread_rows, unknown_rows))
    missing = [ink for ink, change in diagnosis.inks.items() if change.missing]
    printed = tuple(ink for ink in case.inks if ink not in missing)
    doubts = _doubts(case, assessment, printed, misread, unknown)
    reasons = wording.breaches(assessment.checks, verdict) + doubts
    verdict = Verdict.WARN if verdict == Verdict.PASS and doubts else verdict
    if verdict != Verdict.PASS and diagnosis.text:
        reasons.insert(0, diagnosis.text)
    if standard.baseline_is_aim and not case.by_ok_sheet:
        reasons.append(wording.AGAINST_AIM)

    figures = readout.figures(case.reference.lab)
    solids = _solids(case, diagnosis)
    notices = [
        unknown and wording.unknown(unknown, len(readout.lab)),
        misread and wording.misread(misread),
        wording.lacking(figures, printed, readout.has_spectra, wants_paper and assessment.substrate is None),
        *diagnosis.notices,
        *wording.best_matches(solids, assessment.checks, standard.condition.tolerances.max_de00),
    ]
    findings = Findings(
        checks=tuple(assessment.checks),
        diagnosis=diagnosis.text,
        correction=diagnosis.correction,
        de00_after_correction=diagnosis.de00_after_correction,
        misread=tuple(map(patches.rows.item, misread_rows)),
        unknown=tuple(map(patches.rows.item, unknown_rows)),
        notices=tuple(notice for notice in notices if notice and not any(doubt.startswith(notice) for doubt in doubts)),
        against="aim" if standard.baseline_is_aim else "baseline",
        cause=diagnosis.cause,
        figures=figures,
        limit_set=standard.limits.title if standard.limits else None,
        from_aim=assessment.from_aim,
        substrate=assessment.substrate,
        advice=diagnosis.advice,
        aim=standard.condition.aim.name if standard.condition.aim else None,
        solids=solids,
    )
    gross = verdict == Verdict.FAIL and assessment.mean_de00 > _GROSS * standard.condition.tolerances.mean_de00
    return Judgement(verdict, tuple(reasons), gross, diagnosis.ink, findings=findings)


def _doubts(case: Case, assessment: Assessment, printed: Inks, misread: list[str], unknown: list[str]) -> list[str]:
    """Why a sheet that is within its limits has not been shown to be good."""
    doubts = _open_limits(assessment.checks)
    if case.ink_checks and all(check.value is None for check in case.ink_checks):
        doubts.append(wording.NO_INK)
    elif inks := [ink for ink in _unevaluated_inks(case, assessment.checks) if ink in printed]:
        doubts.append(wording.unevaluated_inks(inks))
    if not misread and not unknown:
        return doubts
    tolerances, errors, readout = case.standard.condition.tolerances, case.errors, case.readout
    if misread:
        whole = colour_checks(errors.spread, errors.mean_rmse, tolerances)
        if verdict_of(whole) != Verdict.PASS or case.aim.limits:
            doubts.append(wording.misread_mattered(misread))
    if unknown and assessment.checks[0].binding:
        spread = errors.spread if readout.kept is None else variation(errors.de00[readout.kept])
        plain = colour_checks(spread, None, tolerances)
        if verdict_of(plain) != Verdict.PASS or len(unknown) == len(readout.lab):
            doubts.append(wording.unknown(unknown, len(readout.lab)))
    return doubts


def _unevaluated_inks(case: Case, checks: list[Check]) -> list[str]:
    """The inks that the sheet prints but gives no density for, or has mid-tones of but gives no dot gain for."""
    lacking = []
    for check in checks:
        if check.binding and check.value is None and check.ink and check.kind in (CheckKind.DENSITY, CheckKind.TVI):
            tones = case.expected.layout.tones_of((check.ink,))
            shows = tones > SAME_TONE if check.kind is CheckKind.DENSITY else np.abs(tones - 50) <= _NEAR_MID_TONE
            lacking += [check.ink] * bool(shows.any())
    return list(dict.fromkeys(lacking))


def _open_limits(checks: list[Check]) -> list[str]:
    lacking = [check for check in checks if check.kind is CheckKind.LIMIT and check.binding and check.value is None]
    return [wording.open_limits(lacking)] if lacking else []


def _solids(case: Case, diagnosis: Diagnosis) -> dict[str, Solid]:
    """Beside the aim's solids if the condition has an aim, and else the baseline's."""
    readout, has_aim = case.readout, case.standard.aim is not None
    steps, ramps = readout.solid_steps, readout.ramps
    if not steps:
        return {}
    rows, wanted = np.array(list(steps.values())), case.aim.lab if has_aim else case.expected.baseline.lab
    lab, aims = readout.step_lab.take(rows, axis=0), ramps.mean(wanted, readout.kept).take(rows, axis=0)
    if ramps.has_repeats or (case.by_ok_sheet and not has_aim):
        differences = delta_e00(lab, aims)
    else:
        # Already worked out, for the verdict.
        differences = ramps.mean(case.de00_from_aim if has_aim else case.errors.de00, None)[rows]
    figures, solids = (lab.round(2).tolist(), aims.round(2).tolist(), differences.tolist()), {}
    for ink, own, aim, de00 in zip(steps, *figures, strict=True):
        match = None
        if (
            de00 > _WORTH_MATCHING
            and ink in diagnosis.inks
            and not diagnosis.inks[ink].missing
            and (spectra := readout.solid(ink))
        ):
            match = best_match(*spectra, np.array(aim), ink, readout.status)
        solids[ink] = Solid(tuple(own)) if isnan(de00) else Solid(tuple(own), tuple(aim), round(de00, 2), match)
    return solids


def _with_drift(
    judgement: Judgement, errors: Errors, active: Errors | None, drift: Diagnosis, from_ok_sheet: FromOkSheet | None
) -> Judgement:
    """With the figures that are stored: of every patch, against the models' plain predictions."""
    spread, active = errors.spread, active or errors
    findings = structs.replace(
        judgement.findings,
        inks=drift.inks,
        zones=drift.zones,
        paper_change=drift.paper_change,
        surface_change=drift.surface_change,
        grey_change=drift.grey_change,
        from_ok_sheet=from_ok_sheet,
    )
    return Judgement(
        *(judgement.verdict, judgement.reasons, judgement.gross, judgement.ink),
        de00=errors.de00,
        rmse=errors.rmse,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        mean_rmse=errors.mean_rmse,
        active_mean_de00=active.spread.mean_de00,
        active_mean_rmse=active.mean_rmse,
        findings=findings,
    )


def judge_by_limits(patches: Sorted, standard: Standard) -> Judgement | BadMeasurement:
    """With no model and no aim, by a limit set that brings its own aims, as G7's grey scales do."""
    sheet = patches.process
    if screening.follows_no_inks(sheet):
        return Unsound.OTHER_LAYOUT
    aim = standard.aim_for(sheet.layout)
    readout = Readout(sheet, aim.kinds, None, standard.condition.density_status)
    nothing = np.full(sheet.lab.shape, np.nan)
    limits = aim.checks(readout, patches.inks if aim.kinds.inks else (), nothing, nothing[:, 0])
    checks = telling(check for _, check in limits)
    verdict = verdict_of(checks)
    doubts = _open_limits(checks) if any(check.binding for check in checks) else [wording.NO_LIMIT_APPLIES]
    reasons = (*wording.breaches(checks, verdict), *doubts, wording.BY_LIMITS_ALONE)
    findings = Findings(
        tuple(checks),
        against="aim",
        figures=readout.figures(nothing),
        limit_set=standard.limits.title if standard.limits else None,
    )
    return Judgement(Verdict.WARN if verdict == Verdict.PASS and doubts else verdict, reasons, findings=findings)
