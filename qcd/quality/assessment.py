"""A sheet's checks: the tolerances against its reference, and the limit set against its aim."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs

from qcd.colorimetry.aim_curves import on_other_paper
from qcd.colorimetry.cie import delta_e00, rmse
from qcd.colorimetry.variation import Variation, variation
from qcd.inks import Inks
from qcd.layout import Floats
from qcd.quality import wording
from qcd.quality.checks import colour_checks, informative, tolerance, verdict_of
from qcd.quality.figures import Readout
from qcd.quality.limit_checks import Yardstick, telling
from qcd.quality.limits import Limit
from qcd.quality.records import Check, CheckKind, Substrate
from qcd.quality.reference import Expected, Reference
from qcd.quality.standard import Standard

# Sound presses differ from an aim in their overprints, but not by this many times the tolerance for one patch.
_RUINED = 2.0


@dataclass(frozen=True, eq=False)
class Assessment:
    checks: list[Check]
    # The mean ΔE00 that counted against the tolerance.
    mean_de00: float
    from_aim: Variation | None
    substrate: Substrate | None


@dataclass(frozen=True, eq=False)
class Errors:
    """How far a sheet's patches lie from a plain prediction or from an OK sheet."""

    de00: Floats
    rmse: Floats | None
    spread: Variation
    mean_rmse: float | None

    @classmethod
    def of(cls, de00: Floats, measured: Floats | None = None, spectra: Floats | None = None) -> "Errors":
        """The RMSE needs both the measured spectra and those to compare them with."""
        if measured is None or spectra is None:
            return cls(de00, None, variation(de00), None)
        errors = rmse(measured, spectra)
        return cls(de00, errors, variation(de00), float(errors.sum()) / len(errors))


@dataclass(frozen=True, eq=False)
class Case:
    """One side of a sheet against its reference and its aim, with its misread patches left out."""

    standard: Standard
    expected: Expected
    reference: Reference
    aim: Yardstick
    readout: Readout
    # Those that the job prints.
    inks: Inks
    ink_checks: list[Check]
    # See `Diagnosis`.
    overprints_de00: float | None
    errors: Errors
    # Each patch's, and NaN for a colour that the aim does not give.
    de00_from_aim: Floats

    @property
    def by_ok_sheet(self) -> bool:
        return self.reference is not self.expected.baseline

    def assess(self, paper: Floats | None) -> Assessment:
        """With the Lab of the sheet's `paper`, it is substrate-corrected too."""
        standard, aim_lab = self.standard, self.aim.lab
        colours, (limits, from_aim) = self._colour_checks(self.errors), self._limit_checks(aim_lab, self.de00_from_aim)
        checks, substrate = self._binding(colours, [check for _, check in limits]), None
        moved_aim = aim_lab if standard.aimed is None or paper is None else standard.aimed.on_paper(aim_lab, paper)
        if paper is not None and moved_aim is not None:
            lab = on_other_paper(self.reference.lab, self.paper, paper, standard.physics.darkest_lab)
            de00, de00_from_aim = delta_e00(self.readout.lab, np.array([lab, moved_aim]))
            new_colours = self._colour_checks(Errors.of(de00))
            new_limits, new_from_aim = self._limit_checks(moved_aim, de00_from_aim)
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
        """The Lab of the reference's paper."""
        bare = self.expected.kinds.paper
        return np.asarray(self.reference.lab[bare].mean(axis=0) if bare.any() else self.standard.physics.paper_lab)

    def _binding(self, colours: list[Check], limits: list[Check]) -> list[Check]:
        """All the checks, with those that do not decide marked as informative.

        A job's OK sheet was accepted as it stood, so the aim no longer decides. With no baseline, the limit set does.
        """
        tolerances, limits = colours + self.ink_checks, telling(limits)
        if self.by_ok_sheet:
            return tolerances + informative(limits)
        results = {check.result for check in limits if check.binding}
        # A set that cannot be evaluated whole must not let through what the tolerances would stop.
        if self.standard.baseline_is_aim and results and "not evaluated" not in results:
            return informative(tolerances) + limits + self._trapping_checks()
        return tolerances + limits

    def _trapping_checks(self) -> list[Check]:
        """A limit set may look only at single inks, as ISO 12647-2 does, and must not pass ruined overprints."""
        if self.overprints_de00 is None:
            return []
        limit = _RUINED * self.standard.condition.tolerances.max_de00
        return [tolerance(CheckKind.MAX_DE00, self.overprints_de00, limit, name=wording.OVERPRINTS_CHECK)]

    def _limit_checks(self, lab: Floats, de00: Floats) -> tuple[list[tuple[Limit, Check]], Variation | None]:
        """Every ink's checks, and the sheet's distance from the aim."""
        if self.standard.aim is None and not self.aim.limits:
            return [], None
        shared = ~np.isnan(de00)
        de00_shared = de00[shared if self.readout.kept is None else shared & self.readout.kept]
        checks = self.aim.checks(self.readout, self.inks, lab, de00)
        return checks, rounded(variation(de00_shared)) if len(de00_shared) else None

    def _colour_checks(self, errors: Errors) -> list[Check]:
        tolerances, de00 = self.standard.condition.tolerances, errors.de00
        kept = slice(None) if self.readout.kept is None else self.readout.kept
        spread, mean_rmse = errors.spread, errors.mean_rmse
        if self.readout.kept is not None or self.reference.unknown_rows:
            known = np.arange(len(de00))[kept][~self.reference.unknown[kept]]
            # An unknown colour counts as the known ones do, as far as its doubt allows. Were it to count for
            # nothing, it would thin out a fault that they show.
            de00 = np.clip(de00[known].sum() / max(len(known), 1), de00 - self.reference.doubt, de00)
            spread = variation(de00[kept])
            mean_rmse = None if errors.rmse is None or not len(known) else float(errors.rmse[known].sum()) / len(known)
        checks = colour_checks(spread, mean_rmse, tolerances)
        if zones := self.expected.zones:
            zone_of = self.expected.zone_of[kept]
            sums, counts = (np.bincount(zone_of, w, len(zones) + 1)[:-1] for w in (de00[kept], None))
            means = sums / np.maximum(counts, 1)
            worst = int(means.argmax())
            checks.append(tolerance(CheckKind.MEAN_DE00, float(means[worst]), tolerances.mean_de00, zone=zones[worst]))
        return checks


def _paired(absolute: Check, corrected: Check) -> Check:
    return corrected if corrected.value == absolute.value else structs.replace(corrected, absolute=absolute.value)


def rounded(de00: Variation, decimals: int = 2) -> Variation:
    return Variation(*(round(value, decimals) for value in structs.astuple(de00)))
