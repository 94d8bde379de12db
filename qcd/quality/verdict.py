"""The rules that turn a measured and diagnosed sheet into pass, warn or fail."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qcd.colorimetry.aim_curves import on_other_paper
from qcd.colorimetry.cie import delta_e00
from qcd.layout import Floats
from qcd.quality.checks import breaches, colour_checks, ink_checks, variation, verdict_of
from qcd.quality.diagnosis import Diagnosis
from qcd.quality.figures import Readout, not_evaluated
from qcd.quality.limit_checks import AimComparison
from qcd.quality.patches import Mask
from qcd.quality.records import Check, Findings, Judgement, Substrate, Variation
from qcd.quality.standard import Expected, Standard
from qcd.sheet import Sheet
from qcd.terms import Verdict

_GROSS = 3.0


@dataclass(frozen=True)
class _Assessment:
    de00: Variation
    tolerances: list[Check]
    limits: list[Check]
    from_aim: Variation | None

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.tolerances + self.limits)


@dataclass(frozen=True)
class _Case:
    """One sheet under one standard, with its misread patches left out."""

    standard: Standard
    expected: Expected
    readout: Readout
    kept: Mask
    inks: list[Check]

    def assess(self, de00: Floats, errors: Floats | None, aim_lab: Floats | None) -> _Assessment:
        spread = variation(de00[self.kept & self.expected.known])
        mean_rmse = None if errors is None else float(errors[self.kept].mean())
        tolerances = colour_checks(spread, mean_rmse, self.standard.condition.tolerances) + self.inks
        if aim_lab is None and self.standard.limits is None:
            return _Assessment(spread, tolerances, [], None)
        beside = AimComparison(self.readout, self.readout.lab * np.nan if aim_lab is None else aim_lab)
        limits = [] if self.standard.limits is None else beside.checks(self.standard.limits)
        shared = beside.de00[~np.isnan(beside.de00)]
        from_aim = [round(value, 2) for value in structs.astuple(variation(shared))] if len(shared) else None
        return _Assessment(spread, tolerances, limits, None if from_aim is None else Variation(*from_aim))

    def on_own_paper(self, diagnosis: Diagnosis) -> _Assessment | None:
        """As if the baseline and the aim had been printed on this sheet's paper."""
        physics, aim = self.standard.physics, self.expected.aim
        paper = self.readout.paper
        if paper is None and physics is not None and diagnosis.paper_change is not None:
            paper = physics.paper_lab + diagnosis.paper_change
        aim_lab = None if aim is None else aim.on_paper(paper)
        lab = aim_lab
        if physics is not None and paper is not None:
            lab = on_other_paper(self.expected.lab, physics.paper_lab, paper, physics.darkest_lab)
        if lab is None or (aim is not None and aim_lab is None):
            return None
        return self.assess(delta_e00(self.readout.lab, lab), None, aim_lab)


def decide(sheet: Sheet, standard: Standard, measured: Judgement, kept: Mask, diagnosis: Diagnosis) -> Judgement:
    """Completes `measured`, which holds the figures of all patches."""
    assert measured.de00 is not None
    condition, expected = standard.condition, standard.expected(sheet.cmyk)
    readout = Readout(sheet, expected.kinds, kept, condition.density_status)
    inks = [] if standard.baseline is None else ink_checks(diagnosis.inks, condition.tolerances)
    case = _Case(standard, expected, readout, kept, inks)
    binding = case.assess(measured.de00, measured.rmse, None if expected.aim is None else expected.aim.lab)
    substrate = None
    wanted = condition.substrate_correction or diagnosis.cause == "paper"
    if wanted and (corrected := case.on_own_paper(diagnosis)):
        substrate = Substrate(binding.verdict, corrected.verdict, round(corrected.de00.mean_de00, 2))
        if condition.substrate_correction:
            binding = _substrate_corrected(binding, corrected, case)

    misread = np.flatnonzero(~kept).tolist()
    verdict, reasons = _verdict(binding, case, measured, [sheet.ids[position] for position in misread])
    if verdict != "pass" and diagnosis.text:
        reasons.insert(0, diagnosis.text)
    if standard.baseline is None:
        reasons.append("Judged against the aim, as there is no model")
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


def _substrate_corrected(absolute: _Assessment, corrected: _Assessment, case: _Case) -> _Assessment:
    """The correction moves the aim. Drift from a baseline stays absolute, or it would hide a change of paper."""

    def paired(plain: list[Check], moved: list[Check]) -> list[Check]:
        return [
            new if new.value == old.value else structs.replace(new, absolute=old.value)
            for old, new in zip(plain, moved, strict=True)
        ]

    # The corrected aim has the sheet's own paper, so a limit on the paper could only pass.
    standard = case.standard
    rules = [] if standard.limits is None else standard.limits.applying(len(case.kept))
    limits = [
        structs.replace(old, binding=False) if rule.patches == "paper" else new
        for rule, old, new in zip(rules, absolute.limits, paired(absolute.limits, corrected.limits), strict=True)
    ]
    if standard.baseline is not None:
        return replace(absolute, limits=limits, from_aim=corrected.from_aim)
    return replace(corrected, tolerances=paired(absolute.tolerances, corrected.tolerances), limits=limits)


def _verdict(
    assessment: _Assessment, case: _Case, measured: Judgement, misread_ids: list[str]
) -> tuple[Verdict, list[str]]:
    verdict = assessment.verdict
    reasons = breaches(assessment.tolerances + assessment.limits, verdict)
    doubts = []
    if open_limits := [c.name for c in assessment.limits if c.binding and c.result == "not evaluated"]:
        others = f" and {len(open_limits) - 1} more" if len(open_limits) > 1 else ""
        doubts.append(f"{open_limits[0]}{others} not evaluated, for lack of patches, spectra or an aim")
    if case.inks and all(check.result == "not evaluated" for check in case.inks):
        doubts.append("No ink was evaluated: the sheet has too few patches")
    if lacking := int((~case.expected.known).sum()):
        doubts.append(f"The aim lacks {lacking} of the {len(case.kept)} patches, which were not evaluated")
    if misread_ids and measured.de00 is not None:
        whole = colour_checks(variation(measured.de00), measured.mean_rmse, case.standard.condition.tolerances)
        if verdict_of(whole) != "pass" or assessment.limits:
            doubts.append(f"{_misread(misread_ids)}: check it for a scratch or dirt, and measure again")
    if verdict == "pass" and doubts:
        verdict = Verdict.WARN
    return verdict, reasons + doubts


def _misread(ids: list[str]) -> str:
    if len(ids) == 1:
        return f"Patch {ids[0]} looks misread and was left out"
    return f"Patches {', '.join(ids[:10])}{' and others' * (len(ids) > 10)} look misread and were left out"


def _notices(sheet: Sheet, expected: Expected, misread: list[int], absent: list[str]) -> list[str]:
    notices = []
    if expected.baseline is None:
        notices.append("Ink changes and trends are not evaluated: they need a model")
    elif outside := int(expected.baseline.outside.sum()):
        notices.append(f"Outside the CMYK that the baseline was trained on: {outside} of {len(sheet)} patches")
    if misread:
        notices.append(_misread([sheet.ids[position] for position in misread]))
    if absent:
        lack = "patches" if sheet.spectra is not None else "spectra or patches"
        notices.append(f"Not evaluated for lack of {lack}: {', '.join(absent)}")
    return notices
