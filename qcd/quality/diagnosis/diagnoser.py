"""The way into the diagnosis: what moved on one side of a sheet, and what to do about it."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np
from msgspec.structs import replace

from qcd.colorimetry.cie import delta_e00, delta_eab, spectra_to_lab
from qcd.config import Tolerances
from qcd.inks import RGB
from qcd.layout import Floats, Layout, Mask, Positions
from qcd.models.base import Prediction
from qcd.models.physics import InkPhysics, Part
from qcd.quality.diagnosis import wording
from qcd.quality.diagnosis.advice import Teller, forecast
from qcd.quality.diagnosis.changes import PLAINLY, ChangeReader, Changes
from qcd.quality.diagnosis.faults import NOTABLE, FaultFinder
from qcd.quality.diagnosis.fit import Fitter, Solution
from qcd.quality.diagnosis.gauges import gauges_of
from qcd.quality.diagnosis.misreads import Misreads
from qcd.quality.diagnosis.records import Cause, Diagnosis, InkChange, Zone, ZoneInk
from qcd.quality.diagnosis.target import FitTarget
from qcd.quality.patches import SAME_TONE
from qcd.sheet import Sheet

# A mean colour difference that noise and a good run's wander do not leave, and the share of a sheet's difference
# that its faults must account for before they are believed.
_UNEXPLAINED, _EXPLAINED_SHARE = 1.4, 0.4

# Where the fit leaves more than this in Lab, as with swapped plates, its figures are no ground for advice.
_RESEMBLES = 5.0
# A mid-tone tint this many points from its ink's figure is remarked on, if the fit leaves more in Lab than noise does.
_UNEVEN_RAMP, _NOISE_LEFT = 1.4, 0.65
# The overprints alone have moved if two of them are this far off in Lab, and this many times as far as any single
# ink. Only patches with more than this weight are known well enough to say so.
_OVERPRINT_MOVE, _OVERPRINTS_APART, _WELL_KNOWN = 5.0, 2.5, 0.3
# In a strong colour, one ΔE00 is about this far in Lab.
_LAB_A_DE00 = 2.0


@dataclass(frozen=True, eq=False)
class Fit:
    sheet: Sheet
    # (patches,): the distance in Lab from the reference, and the distance that the fit leaves.
    moved: Floats
    leftover: Floats
    # The patches that look scratched or dirty, and were left out.
    misread: Positions
    solution: Solution
    changes: Changes
    # (patches, channels), as they were fitted; and (patches,), which of them counted.
    logs: Floats
    kept: Mask
    # The sheet's zones, in order.
    zones: list[int]


class Diagnoser:
    """All that can be worked out once for one side of a layout, against the baseline or an OK sheet.

    `prediction` is the baseline's for the layout's patches, and `chart` what the baseline was trained on.
    """

    def __init__(self, physics: InkPhysics, layout: Layout, prediction: Prediction, chart: Sheet | None = None) -> None:
        self._physics, self._layout, self._gauges = physics, layout, gauges_of(physics)
        self._tones = physics.inked(layout.tones_of(physics.inks))
        self._side = next(filter(None, layout.sides or ()), None)
        self._zones = sorted({zone for zone in layout.zones or () if zone is not None and physics.inks != RGB})
        places = np.array([np.nan if zone is None else zone for zone in layout.zones or [None] * len(layout)])
        self._in_zone = np.c_[self._zones] == places if self._zones else np.empty((0, len(layout)), bool)
        self._baseline = FitTarget.of_baseline(physics.inks, layout, prediction, chart, self._gauges.baseline)
        self._refer_to(self._baseline)

    def _refer_to(self, reference: FitTarget) -> None:
        self._reference = reference
        # What each patch should measure, and within what ΔE00 that is known.
        self.spectra, self.lab, self.de00_95 = reference.spectra, reference.lab, reference.de00_95
        self.has_spectra = reference.has_spectra
        self._comparisons: dict[bool, tuple[Fitter, Misreads]] = {}
        self.__dict__.pop("_reader", None)

    @cached_property
    def _reader(self) -> ChangeReader:
        return ChangeReader(self._gauges, self._reference, self._tones, self._in_zone, np.array(self._zones, float))

    def _comparison(self, by_spectra: bool) -> tuple[Fitter, Misreads]:
        if by_spectra not in self._comparisons:
            gauges, reference = self._gauges, self._reference
            logs = gauges.logs(reference.spectra) if by_spectra else gauges.logs_of_lab(reference.lab)
            effects = gauges.effects(self._physics.responses(self._tones), reference.spectra)[..., : logs.shape[1]]
            fitter = Fitter(gauges, effects, logs, reference.weights, self._in_zone)
            self._comparisons[by_spectra] = fitter, Misreads(fitter, gauges, reference, logs, effects, self._tones)
        return self._comparisons[by_spectra]

    def against(self, ok: Fit) -> "Diagnoser":
        """With an OK sheet as the reference. It may have any layout, and `ok` is its fit against the baseline."""
        gauges, baseline = self._gauges, self._baseline
        amounts = np.tile(ok.changes.amounts, (len(self._tones), 1))
        for zone, rows in zip(self._zones, self._in_zone, strict=True):
            if zone in ok.zones:
                keys = ok.solution.keys[ok.zones.index(zone)] - ok.solution.keys.mean(axis=0)
                amounts[np.ix_(rows, gauges.responses.by_zone)] += keys
        change = np.zeros(baseline.spectra.shape)
        for response, amount in zip(self._physics.responses(self._tones), amounts.T, strict=True):
            if not response.share:
                main = response.change
            change += amount[:, None] * (response.change if response.reach is None else response.change - main)
        spectra = (baseline.spectra * np.exp(change.clip(-9, 9))).clip(1e-4, 2)
        lab = baseline.lab + spectra_to_lab(spectra) - spectra_to_lab(baseline.spectra)
        moved = gauges.moved(gauges.baseline, ok.changes.amounts)
        likely = FitTarget(
            spectra, lab, baseline.de00_95, baseline.doubt, baseline.has_spectra, moved, is_ok_sheet=True
        )
        sound = ok.sheet.select(np.setdiff1d(np.arange(len(ok.sheet)), ok.misread))
        other = copy(self)
        other._refer_to(likely.as_read_on(sound, self._layout, self._physics.inks))
        return other

    def fit(self, sheet: Sheet) -> Fit:
        """The sheet has this layout's patches, in its order."""
        measured = None if sheet.spectra is None else self._gauges.logs(sheet.spectra)
        logs = measured if measured is not None and self.has_spectra else self._gauges.logs_of_lab(sheet.lab)
        fitter, misreads = self._comparison(logs is measured)
        observed, kept = fitter.observe(logs), np.ones(len(sheet), bool)
        solution = fitter.solve(observed)
        leftover, colours = solution.leftover, None if logs is measured else fitter.to_logs(observed)
        moved = delta_eab(sheet.lab, self.lab)
        misread = misreads.find(sheet.lab, moved, logs, observed, solution)
        if len(misread):
            kept[misread] = False
            solution = fitter.solve(observed, kept)
        changes = self._reader.read(solution, measured, kept if len(misread) else None, colours)
        missing = [at for at, ink in enumerate(changes.inks) if ink.missing]
        if missing and (others := kept & (self._tones[:, missing] <= SAME_TONE).all(axis=1)).any():
            # A whole ink is too large a change to fit well, so the rest are read from the patches without it.
            kept, solution = others, fitter.solve(observed, others)
            changes = self._reader.read(solution, measured, kept, colours).with_missing_of(changes)
        return Fit(sheet, moved, leftover, misread, solution, changes, logs, kept, self._zones)

    def diagnose(self, fit: Fit, tolerances: Tolerances) -> Diagnosis:
        overprints_de00 = self._overprints_de00(fit)
        told = self._tell(fit, tolerances, overprints_de00 is not None)
        if overprints_de00 is None or overprints_de00 <= tolerances.max_de00:
            return told
        if told.correction != wording.TRAPPING_STEP:
            # A few overprints count for little in the mean, so a slight fault of an ink may seem to explain the sheet.
            text = ". ".join(filter(None, (wording.OVERPRINTS_TOO, told.text)))
            correction = ". ".join([wording.TRAPPING_STEP, *(step.text for step in told.advice[:1])])
            told = replace(told, cause="sheet", ink=None, text=text, correction=correction, de00_after_correction=None)
        return replace(told, overprints_de00=overprints_de00)

    def _tell(self, fit: Fit, tolerances: Tolerances, overprints_moved: bool) -> Diagnosis:
        figures, counted = self.figures(fit), self._reference.weights * fit.kept
        weights = counted * counted
        faults = FaultFinder(self._physics.inks, self._gauges, fit.changes, tolerances).find()
        teller = Teller(self._physics.inks, fit.changes, self._side, self._zones)
        left = float(fit.solution.leftover @ weights)
        explained = left <= _UNEXPLAINED * float(counted.sum())
        told = figures
        if faults:
            fitter = self._comparison(fit.logs.shape[1] > 3)[0]
            ahead = forecast(faults, fit.sheet.lab, fit.logs, fit.solution.keys, weights, fitter, self._reference)
            explained |= ahead.unexplained <= max(_UNEXPLAINED, (1 - _EXPLAINED_SHARE) * ahead.now)
            told = teller.tell(figures, faults, ahead)
        if any(ink.missing for ink in fit.changes.inks):
            return teller.with_missing(told, self._reader.prints)
        # Other inks or another press leave much unexplained, yet an ink beyond its limit is still the thing to correct.
        if not explained and left <= _RESEMBLES * weights.sum() and any(fault.near_limit for fault in faults):
            return replace(told, notices=(*told.notices, wording.PARTLY_EXPLAINED))
        if (not explained or not faults) and overprints_moved:
            return replace(figures, cause="sheet", text=wording.OVERPRINTS, correction=wording.TRAPPING_STEP)
        if not explained:
            return replace(figures, cause="sheet", text=wording.UNEXPLAINED, correction=wording.SHEET_STEP)
        if not any(fault.inks for fault in faults) and (unseparated := self._unseparated(fit)):
            ink, heavier = unseparated
            text = ". ".join(filter(None, (wording.describe_unseparated(ink, heavier), told.text)))
            return replace(told, cause="ink", ink=ink, text=text, correction=wording.unseparated_step(ink))
        return told

    def figures(self, fit: Fit) -> Diagnosis:
        """The changes alone, with no cause and no advice."""
        changes = fit.changes
        surface, doubt = changes.surface
        figures = Diagnosis(
            {}, changes.paper, surface_change=round(surface, 2) if doubt < NOTABLE[Cause.SURFACE] else None
        )
        if self._physics.inks == RGB:
            return replace(figures, grey_change=changes.grey)
        inks, notices = dict(zip(self._physics.inks, changes.inks, strict=True)), []
        for (name, ink), prints in zip(inks.items(), self._reader.prints, strict=True):
            if prints and ink.density_change is None:
                notices.append(wording.cannot_separate(name))
            elif prints and ink.tvi_change is None and not ink.missing:
                notices.append(wording.cannot_show_dot_gain(name))
        if fit.solution.leftover.dot(fit.kept) > _NOISE_LEFT * np.count_nonzero(fit.kept):
            uneven = zip(inks, changes.unevenness, strict=True)
            notices += [wording.uneven_ramp(name, points) for name, points in uneven if points > _UNEVEN_RAMP]
        if changes.paper is None:
            notices.append(wording.cannot_separate(None))
        zones: tuple[Zone, ...] = ()
        if (profile := changes.profile) is not None:
            columns = profile.density, profile.change, profile.uncertainty, profile.reference
            table = np.stack([*columns, profile.tone, profile.tone_uncertainty], axis=-1)
            shown = [(at, name) for at, (name, ink) in enumerate(inks.items()) if ink.density_change is not None]
            zones = tuple(
                Zone(self._side, zone, {name: _zone_ink(row[at], inks[name]) for at, name in shown})
                for zone, row in zip(self._zones, table.round(4).tolist(), strict=True)
            )
        return replace(figures, inks=inks, notices=tuple(notices), zones=zones)

    def _overprints_de00(self, fit: Fit) -> float | None:
        """Where overprints have moved far more than any single ink: the second worst, as one may be scratched."""
        if np.count_nonzero(fit.moved > _OVERPRINT_MOVE) < 2 or self._physics.inks == RGB:
            return None
        inks = np.count_nonzero(self._tones > SAME_TONE, axis=1) * fit.kept
        known = self._reference.weights > _WELL_KNOWN
        if np.count_nonzero(known & (inks == 1)) < len(self._physics.inks):
            return None
        # A tint that the chart lacked counts too, beyond its doubt: only the tints show a change of dot gain.
        single = (fit.moved - ~known * _LAB_A_DE00 * self._reference.doubt)[inks == 1].max()
        apart = known & (inks > 1) & (fit.moved > max(_OVERPRINT_MOVE, _OVERPRINTS_APART * single))
        if np.count_nonzero(apart) < 2:
            return None
        return float(np.sort(delta_e00(fit.sheet.lab[apart], self.lab[apart]))[-2])

    def _unseparated(self, fit: Fit) -> tuple[str, bool] | None:
        """An ink that plainly prints heavier (True) or lighter, although the layout cannot say by which cause."""
        found = []
        for at, (name, ink) in enumerate(zip(self._physics.inks, fit.changes.inks, strict=True)):
            if self._reader.prints[at] and None in (ink.density_change, ink.tvi_change) and self._physics.inks != RGB:
                slopes = self._gauges.tint_slopes[at]
                points = slopes / slopes[self._gauges.responses.of_ink(at, Part.MID_TONES)[0]]
                weight, doubt = float(points @ fit.changes.amounts), float(fit.solution.spread(points[None])[0])
                if abs(weight) >= max(NOTABLE[Cause.DOT_GAIN], PLAINLY * doubt):
                    found.append((abs(weight), name, weight > 0))
        return max(found)[1:] if found else None


def _zone_ink(figures: list[float], whole: InkChange) -> ZoneInk:
    density, change, uncertainty, reference, tone, tone_uncertainty = figures
    if whole.tvi_change is None or isnan(tone):
        return ZoneInk(density, change, uncertainty, reference)
    return ZoneInk(density, change, uncertainty, reference, round(tone, 2), round(tone_uncertainty, 2))
