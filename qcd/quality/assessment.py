"""A sheet's checks against its tolerances and its limit set, on the baseline's paper or on its own."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qcd.colorimetry.aim_curves import on_other_paper
from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.variation import Variation, variation
from qcd.layout import Floats, Mask
from qcd.quality.checks import colour_checks, verdict_of
from qcd.quality.diagnosis import Diagnosis
from qcd.quality.figures import Readout
from qcd.quality.limits import AimComparison
from qcd.quality.records import Check
from qcd.quality.standard import Expected, Standard
from qcd.terms import Verdict


@dataclass(frozen=True)
class Assessment:
    de00: Variation
    tolerances: list[Check]
    limits: list[Check]
    from_aim: Variation | None

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.tolerances + self.limits)


@dataclass(frozen=True)
class Case:
    """One sheet under one standard, with its misread patches left out."""

    standard: Standard
    expected: Expected
    readout: Readout
    kept: Mask
    inks: list[Check]

    def assess(self, de00: Floats, errors: Floats | None, aim_lab: Floats | None) -> Assessment:
        spread = variation(de00[self.kept & self.expected.known])
        mean_rmse = None if errors is None else float(errors[self.kept].mean())
        tolerances = colour_checks(spread, mean_rmse, self.standard.condition.tolerances) + self.inks
        if aim_lab is None and self.standard.limits is None:
            return Assessment(spread, tolerances, [], None)
        beside = AimComparison(self.readout, self.readout.lab * np.nan if aim_lab is None else aim_lab)
        limits = [] if self.standard.limits is None else beside.checks(self.standard.limits)
        shared = beside.de00[~np.isnan(beside.de00)]
        from_aim = [round(value, 2) for value in structs.astuple(variation(shared))] if len(shared) else None
        return Assessment(spread, tolerances, limits, None if from_aim is None else Variation(*from_aim))

    def on_own_paper(self, diagnosis: Diagnosis) -> Assessment | None:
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


def substrate_corrected(absolute: Assessment, corrected: Assessment, case: Case) -> Assessment:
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
