"""A sheet's checks: the tolerances against its reference, and the limit set against its aim."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import structs

from qcd.colorimetry.aim_curves import on_other_paper
from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.variation import Variation, variation
from qcd.inks import Inks
from qcd.layout import Floats, Layout, Mask
from qcd.quality.checks import colour_checks, informative, tolerance, verdict_of
from qcd.quality.figures import Readout
from qcd.quality.limit_checks import Comparison, telling
from qcd.quality.limits import Limit
from qcd.quality.records import Check, CheckKind, Substrate
from qcd.quality.reference import Expected, Reference
from qcd.quality.standard import Standard
from qcd.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Assessment:
    checks: list[Check]
    # The mean ΔE00 that counted against the tolerance.
    mean_de00: float
    from_aim: Variation | None
    substrate: Substrate | None


@dataclass(frozen=True, eq=False)
class AgainstAim:
    """One side of a sheet under its condition's limit set, with its misread patches left out."""

    standard: Standard
    layout: Layout
    readout: Readout
    # Those that the job prints.
    inks: Inks

    @cached_property
    def limits(self) -> list[Limit]:
        limits = () if self.standard.limits is None else self.standard.limits.limits
        return [limit for limit in limits if limit.applies_to(len(self.layout), bool(self.layout.zones))]

    def compared(self, aim_lab: Floats) -> tuple[list[tuple[Limit, Check]], Variation | None]:
        """Every ink's checks, and the sheet's distance from the aim."""
        limit_set, aim = self.standard.limits, self.standard.aimed
        if limit_set is None and aim is None:
            return [], None
        own_curves = aim.readout if aim is not None and aim.readout.is_tint.any() else "A"
        beside = Comparison(self.readout, self.inks, aim_lab, (limit_set and limit_set.tvi_curve) or own_curves)
        title = limit_set and limit_set.title
        checks = [(limit, check) for limit in self.limits for check in beside.checks(limit, f"{title}: {limit.name}")]
        shared = beside.de00[~np.isnan(beside.de00)]
        return checks, rounded(variation(shared)) if len(shared) else None

    def run_checks(self, ok_sheet: Reference) -> list[Check]:
        if self.standard.limits is None or not self.standard.limits.run_limits:
            return []
        signed, everywhere = Sheet(self.layout, ok_sheet.lab, ok_sheet.spectra), np.ones(len(self.layout), bool)
        curves = Readout(signed, self.readout.kinds, everywhere, self.readout.status)
        beside = Comparison(self.readout, self.inks, np.where(ok_sheet.unknown[:, None], np.nan, signed.lab), curves)
        limits = [x for x in self.standard.limits.run_limits if x.applies_to(len(self.layout), bool(self.layout.zones))]
        return [check for limit in limits for check in beside.checks(limit, limit.name)]


@dataclass(frozen=True, eq=False)
class Case:
    """One side of a sheet against its reference."""

    aim: AgainstAim
    expected: Expected
    reference: Reference
    kept: Mask
    ink_checks: list[Check]

    @property
    def by_ok_sheet(self) -> bool:
        return self.reference is not self.expected.baseline

    def assess(self, de00: Floats, rmse: Floats | None, paper: Floats | None) -> Assessment:
        """`de00` and `rmse` are each patch's. With the Lab of the sheet's `paper`, it is substrate-corrected too."""
        standard = self.aim.standard
        aim_lab = standard.aim_lab(self.aim.layout)
        colours, (limits, from_aim) = self._colour_checks(de00, rmse), self.aim.compared(aim_lab)
        checks, substrate = self._binding(colours, [check for _, check in limits]), None
        moved_aim = aim_lab if standard.aimed is None or paper is None else standard.aimed.on_paper(aim_lab, paper)
        if paper is not None and moved_aim is not None:
            lab = on_other_paper(self.reference.lab, self.paper, paper, standard.physics.darkest_lab)
            new_colours = self._colour_checks(delta_e00(self.aim.readout.lab, lab), None)
            new_limits, new_from_aim = self.aim.compared(moved_aim)
            corrected = verdict_of(self._binding(new_colours, [check for _, check in new_limits]))
            substrate = Substrate(verdict_of(checks), corrected, round(new_colours[0].value or 0, 2))
            if standard.condition.substrate_correction:
                # The correction moves the aim. Drift from a baseline stays absolute, or it would hide new paper.
                if standard.baseline_is_aim and not self.by_ok_sheet:
                    colours = list(map(_paired, colours, new_colours))
                # The corrected aim has the sheet's own paper, so a limit on the paper could only pass.
                paired = [
                    structs.replace(old, binding=False) if limit.patches == "paper" else _paired(old, new)
                    for (limit, old), (_, new) in zip(limits, new_limits, strict=True)
                ]
                checks, from_aim = self._binding(colours, paired), new_from_aim
        return Assessment(checks, colours[0].value or 0, from_aim, substrate)

    @property
    def paper(self) -> Floats:
        """The Lab of the reference's."""
        bare = self.expected.kinds.paper
        return np.asarray(self.reference.lab[bare].mean(axis=0) if bare.any() else self.aim.standard.physics.paper_lab)

    def _binding(self, colours: list[Check], limits: list[Check]) -> list[Check]:
        """An OK sheet was accepted as it stood against the aim. With no baseline, a limit set is the chosen measure."""
        tolerances, limits = colours + self.ink_checks, telling(limits)
        if self.by_ok_sheet:
            return tolerances + informative(limits)
        results = {check.result for check in limits if check.binding}
        # A set that cannot be evaluated whole must not let through what the tolerances would stop.
        if self.aim.standard.baseline_is_aim and results and "not evaluated" not in results:
            return informative(tolerances) + limits
        return tolerances + limits

    def _colour_checks(self, de00: Floats, rmse: Floats | None) -> list[Check]:
        tolerances, known = self.aim.standard.condition.tolerances, self.kept & ~self.reference.unknown
        if self.reference.unknown.any():
            # An unknown colour counts as the known ones do, as far as its doubt allows. Were it to count for
            # nothing, it would thin out a fault that they show.
            usual = de00[known].mean() if known.any() else 0.0
            de00 = np.clip(usual, de00 - self.reference.doubt, de00)
        mean_rmse = None if rmse is None or not known.any() else float(rmse[known].sum() / known.sum())
        checks = colour_checks(variation(de00[self.kept]), mean_rmse, tolerances)
        if zones := self.expected.zones:
            zone_of = self.expected.zone_of[self.kept]
            sums, counts = (np.bincount(zone_of, w, len(zones) + 1)[:-1] for w in (de00[self.kept], None))
            means = sums / np.maximum(counts, 1)
            worst = int(means.argmax())
            checks.append(tolerance(CheckKind.MEAN_DE00, float(means[worst]), tolerances.mean_de00, zone=zones[worst]))
        return checks


def _paired(absolute: Check, corrected: Check) -> Check:
    return corrected if corrected.value == absolute.value else structs.replace(corrected, absolute=absolute.value)


def rounded(de00: Variation, decimals: int = 2) -> Variation:
    return Variation(*(round(value, decimals) for value in structs.astuple(de00)))
