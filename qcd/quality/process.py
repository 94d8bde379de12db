"""The verdict on the patches that the model judges: screen, compare, diagnose, decide."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qcd.colorimetry.cie import delta_e00, rmse
from qcd.colorimetry.variation import variation
from qcd.layout import Floats, Mask
from qcd.quality import screening, wording
from qcd.quality.assessment import AgainstAim, Assessment, Case, rounded
from qcd.quality.checks import colour_checks, ink_checks, verdict_of
from qcd.quality.diagnosis.best_match import best_match
from qcd.quality.diagnosis.records import Diagnosis
from qcd.quality.figures import Readout
from qcd.quality.limit_checks import telling
from qcd.quality.patches import SAME_TONE, PatchKinds
from qcd.quality.records import Check, CheckKind, Findings, FromOkSheet, Judgement, Solid
from qcd.quality.reference import Expected
from qcd.quality.screening import Fault
from qcd.quality.sorting import Sorted
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.terms import Verdict

# A sheet whose mean ΔE00 is this many times its tolerance is no print to learn from.
_GROSS = 3.0
# A solid this far from its aim, in ΔE00, is worth the search for a better density.
_WORTH_MATCHING = 2.0
# A tone this near to 50 % is a mid-tone.
_NEAR_MID_TONE = 25.0


@dataclass(frozen=True, eq=False)
class _Errors:
    """Each patch's, from a plain prediction or from an OK sheet."""

    de00: Floats
    rmse: Floats | None

    @classmethod
    def of(cls, sheet: Sheet, lab: Floats, spectra: Floats | None) -> "_Errors":
        errors = None if sheet.spectra is None or spectra is None else rmse(sheet.spectra, spectra)
        return cls(delta_e00(sheet.lab, lab), errors)

    @property
    def mean_rmse(self) -> float | None:
        return None if self.rmse is None else float(self.rmse.sum()) / len(self.rmse)


def judge_process(patches: Sorted, standard: Standard, ok_sheet: Sheet | None) -> Judgement | Fault:
    """Its arrays are of the process patches, but its positions are on the whole sheet."""
    sheet, tolerances = patches.process, standard.condition.tolerances
    expected = standard.for_layout(sheet.layout)
    baseline = expected.baseline
    reference = baseline if ok_sheet is None else standard.like(ok_sheet, sheet.layout)
    errors = _Errors.of(sheet, reference.lab, reference.spectra)
    fit = reference.diagnoser.fit(sheet)
    if fault := screening.disorder(sheet, reference.lab, errors.de00, fit.leftover, reference.unknown):
        return fault

    diagnosis = reference.diagnoser.diagnose(fit, tolerances)
    kept = np.ones(len(sheet), bool)
    # A colour that the model does not know is never called a scratch.
    kept[fit.misread] = reference.unknown[fit.misread]
    readout = Readout(sheet, expected.kinds, kept, standard.condition.density_status)
    aim = AgainstAim(standard, sheet.layout, readout, patches.inks if readout.kinds.inks else ())
    case = Case(aim, expected, reference, kept, ink_checks(diagnosis, patches.inks, tolerances))
    judgement = _decide(patches, case, errors, diagnosis)
    if ok_sheet is None:
        return _with_drift(judgement, sheet, expected, errors, diagnosis)

    run_checks = tuple(aim.run_checks(reference))
    from_ok_sheet = FromOkSheet(
        rounded(variation(errors.de00), 4),
        *(diagnosis.inks, diagnosis.zones, diagnosis.paper_change, diagnosis.surface_change, diagnosis.grey_change),
        run_checks,
        standard.limits.run_share if standard.limits and run_checks else None,
    )
    judgement = replace(judgement, findings=structs.replace(judgement.findings, from_ok_sheet=from_ok_sheet))
    drift = baseline.diagnoser.figures(baseline.diagnoser.fit(sheet))
    return _with_drift(judgement, sheet, expected, _Errors.of(sheet, baseline.lab, baseline.spectra), drift)


def _decide(patches: Sorted, case: Case, errors: _Errors, diagnosis: Diagnosis) -> Judgement:
    standard, readout = case.aim.standard, case.aim.readout
    wants_paper = standard.condition.substrate_correction or diagnosis.cause == "paper"
    paper = readout.paper
    if paper is None and diagnosis.paper_change is not None:
        paper = case.paper + diagnosis.paper_change
    assessment = case.assess(errors.de00, errors.rmse, paper if wants_paper else None)

    verdict = verdict_of(assessment.checks)
    misread, unknown = _ids(patches, ~case.kept), _ids(patches, case.reference.unknown)
    doubts = _doubts(case, assessment, errors, misread, unknown)
    reasons = wording.breaches(assessment.checks, verdict) + doubts
    verdict = Verdict.WARN if verdict == Verdict.PASS and doubts else verdict
    if verdict != Verdict.PASS and diagnosis.text:
        reasons.insert(0, diagnosis.text)
    if standard.baseline_is_aim and not case.by_ok_sheet:
        reasons.append(wording.AGAINST_AIM)

    figures = readout.figures(case.reference.lab)
    solids = _solids(case, errors, diagnosis)
    notices = [
        unknown and wording.unknown(unknown, len(case.kept)),
        misread and wording.misread(misread),
        wording.lacking(figures, case.aim.inks, readout.has_spectra, wants_paper and assessment.substrate is None),
        *diagnosis.notices,
        *wording.best_matches(solids, assessment.checks, standard.condition.tolerances.max_de00),
    ]
    findings = Findings(
        checks=tuple(assessment.checks),
        diagnosis=diagnosis.text,
        correction=diagnosis.correction,
        de00_after_correction=diagnosis.de00_after_correction,
        misread=tuple(patches.rows[~case.kept].tolist()),
        unknown=tuple(patches.rows[case.reference.unknown].tolist()),
        notices=tuple(notice for notice in notices if notice),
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


def _doubts(case: Case, assessment: Assessment, errors: _Errors, misread: list[str], unknown: list[str]) -> list[str]:
    """Why a sheet that is within its limits has not been shown to be good."""
    doubts = _open_limits(assessment.checks)
    if case.ink_checks and all(check.value is None for check in case.ink_checks):
        doubts.append(wording.NO_INK)
    elif inks := _unevaluated_inks(case, assessment.checks):
        doubts.append(wording.unevaluated_inks(inks))
    if not misread and not unknown:
        return doubts
    tolerances = case.aim.standard.condition.tolerances
    if misread:
        whole = colour_checks(variation(errors.de00), errors.mean_rmse, tolerances)
        if verdict_of(whole) != Verdict.PASS or case.aim.limits:
            doubts.append(wording.misread_mattered(misread))
    if unknown and assessment.checks[0].binding:
        plain = colour_checks(variation(errors.de00[case.kept]), None, tolerances)
        if verdict_of(plain) != Verdict.PASS or len(unknown) == len(case.kept):
            doubts.append(wording.unknown(unknown, len(case.kept)))
    return doubts


def _unevaluated_inks(case: Case, checks: list[Check]) -> list[str]:
    """Those that the sheet prints and whose density it cannot give, or whose dot gain although it has mid-tones."""
    lacking = []
    for check in checks:
        if check.binding and check.value is None and check.ink and check.kind in (CheckKind.DENSITY, CheckKind.TVI):
            tones = case.aim.layout.tones_of((check.ink,))
            shows = tones > SAME_TONE if check.kind is CheckKind.DENSITY else np.abs(tones - 50) <= _NEAR_MID_TONE
            lacking += [check.ink] * bool(shows.any())
    return list(dict.fromkeys(lacking))


def _open_limits(checks: list[Check]) -> list[str]:
    lacking = [check for check in checks if check.kind is CheckKind.LIMIT and check.binding and check.value is None]
    return [wording.open_limits(lacking)] if lacking else []


def _ids(patches: Sorted, rows: Mask) -> list[str]:
    return [patches.process.ids[row] for row in np.flatnonzero(rows).tolist()]


def _solids(case: Case, errors: _Errors, diagnosis: Diagnosis) -> dict[str, Solid]:
    """Beside the aim's solids if the condition has an aim, and else the baseline's."""
    readout, standard = case.aim.readout, case.aim.standard
    wanted = case.expected.baseline.lab if standard.aim is None else standard.aim_lab(case.aim.layout)
    steps = readout.solid_steps
    if not steps:
        return {}
    rows = list(steps.values())
    lab, aims = readout.step_lab[rows], readout.ramps.mean(wanted, case.kept)[rows]
    solids = {}
    if wanted is case.reference.lab and not readout.ramps.has_repeats:
        # Already worked out, for the verdict.
        differences = readout.ramps.mean(errors.de00[:, None], case.kept)[rows, 0]
    else:
        differences = delta_e00(lab, aims)
    figures = lab.round(2).tolist(), aims.round(2).tolist(), differences.tolist()
    for ink, own, aim, de00 in zip(steps, *figures, strict=True):
        match = None
        if de00 > _WORTH_MATCHING and not diagnosis.inks[ink].missing and (spectra := readout.solid(ink)):
            match = best_match(*spectra, np.array(aim), ink, readout.status)
        aimed = Solid(tuple(own), tuple(aim), round(de00, 2), match)
        solids[ink] = aimed if de00 == de00 else Solid(tuple(own))
    return solids


def _with_drift(judgement: Judgement, sheet: Sheet, expected: Expected, errors: _Errors, drift: Diagnosis) -> Judgement:
    """With the figures that are stored: of every patch, against the models' plain predictions."""
    spread, active = variation(errors.de00), errors if expected.active is None else _Errors.of(sheet, *expected.active)
    findings = structs.replace(
        judgement.findings,
        inks=drift.inks,
        zones=drift.zones,
        paper_change=drift.paper_change,
        surface_change=drift.surface_change,
        grey_change=drift.grey_change,
    )
    return replace(
        judgement,
        de00=errors.de00,
        rmse=errors.rmse,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        mean_rmse=errors.mean_rmse,
        active_mean_de00=spread.mean_de00 if active is errors else float(active.de00.mean()),
        active_mean_rmse=active.mean_rmse,
        findings=findings,
    )


def judge_by_limits(patches: Sorted, standard: Standard) -> Judgement | Fault:
    """With no model and no aim, by a limit set that brings its own aims, as G7's grey scales do."""
    sheet = patches.process
    if screening.follows_no_inks(sheet):
        return screening.Unsound.OTHER_LAYOUT
    kinds = PatchKinds(sheet.tones, sheet.layout.inks)
    readout = Readout(sheet, kinds, np.ones(len(sheet), bool), standard.condition.density_status)
    nothing = np.full(sheet.lab.shape, np.nan)
    limits = AgainstAim(standard, sheet.layout, readout, patches.inks if kinds.inks else ()).compared(nothing)[0]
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
