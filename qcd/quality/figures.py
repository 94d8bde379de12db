"""The figures that operators steer by, read from a sheet's own patches with no model."""

from functools import cached_property
from math import isnan

import numpy as np

from qcd.colorimetry.cie import lab_to_xyz
from qcd.colorimetry.density import FAINTEST_SOLID, Status, density_through, filters, ink_filter, murray_davies, sctv
from qcd.inks import CMYK
from qcd.layout import Floats, Mask
from qcd.quality.patches import PatchKinds
from qcd.quality.records import Figures, GreyBalance
from qcd.sheet import Sheet

# A solid nearer than this to the paper, summed over L*, a* and b*, is not printing.
_FAINTEST_LAB = 10.0
# What stands in for each process ink's filter where there are no spectra: weights of X, Y and Z, fitted to four
# presses' charts so that tone values agree with status T within half a point.
_XYZ_FILTERS = {"C": (1, -0.41, -0.1), "M": (-0.6, 1, 0.1), "Y": (-0.65, 0.62, 1), "K": (0, 1, 0)}


class Readout:
    """A sheet's paper, solids and tints, each the mean of its repeats. Patches that are not kept count as absent.

    `kept` is None for all. An array with no other shape stated has a value for each step of `ramps`, and NaN
    where that cannot be read.
    """

    def __init__(self, sheet: Sheet, kinds: PatchKinds, kept: Mask | None, status: Status) -> None:
        self.status, self.kinds, self.ramps, self.kept = status, kinds, kinds.ramps, kept
        self.lab = sheet.lab if kept is None else np.where(kept[:, None], sheet.lab, np.nan)
        self.has_spectra = sheet.spectra is not None
        readings = sheet.lab if sheet.spectra is None else np.concatenate([sheet.lab, sheet.spectra], axis=1)
        papers = readings.compress(kinds.paper if kept is None else kinds.paper & kept, axis=0)
        self._paper = papers.sum(axis=0) / (len(papers) or np.nan)
        self.paper = self._paper[:3] if len(papers) else None
        self._steps = self.ramps.mean(readings, kept)
        self.step_lab = self._steps[:, :3]
        # For each ink whose solid was read.
        self.solid_steps = {ink: at for ink, at in self.ramps.solid_steps.items() if not isnan(self._steps[at, 0])}

    def solid(self, ink: str) -> tuple[Floats, Floats] | None:
        """The spectra of the ink's solid and of the paper, if the sheet has both."""
        if ink not in self.solid_steps or not self.has_spectra or self.paper is None:
            return None
        return self._steps[self.solid_steps[ink], 3:], self._paper[3:]

    @cached_property
    def _densities(self) -> tuple[Floats, Floats]:
        """Of each step and of the paper, through the filter of the step's ink."""
        if not self.has_spectra or not len(self._steps):
            return np.full(len(self._steps), np.nan), np.full(len(self._steps), np.nan)
        spectra, paper = self._steps[:, 3:], self._paper[3:]
        if self.kinds.inks == CMYK:
            weights = filters(self.status)
        else:
            white = np.ones(len(paper)) if self.paper is None else paper
            solids = {ink: spectra[step] for ink, step in self.solid_steps.items()}
            each = [ink_filter(ink, white, solids.get(ink, white), self.status) for ink in self.kinds.inks]
            weights = np.column_stack(each)
        read = density_through(np.concatenate([spectra, paper[None]]), weights)
        return read[np.arange(len(spectra)), self.ramps.inks], read[-1][self.ramps.inks]

    @cached_property
    def sctv(self) -> Floats:
        solid, paper = self.step_lab.take(self.ramps.solids, axis=0), self._paper[:3]
        solid[~self.ramps.is_tint | (np.abs(solid - paper).sum(axis=1) <= _FAINTEST_LAB)] = np.nan
        return sctv(self.step_lab, paper, solid)

    @cached_property
    def tvi(self) -> Floats:
        """As a densitometer reads it."""
        own, paper = self._densities
        solid = own[self.ramps.solids]
        solid[~self.ramps.is_tint | (solid - paper <= FAINTEST_SOLID)] = np.nan
        return self._tvi(murray_davies(own, paper, solid))

    @cached_property
    def colorimetric_tvi(self) -> Floats:
        """Murray-Davies on light that is worked out from Lab, for a sheet or an aim that has no spectra."""
        weights = np.array([_XYZ_FILTERS.get(ink, _XYZ_FILTERS["K"]) for ink, _ in self.ramps.labels]).reshape(-1, 3)
        xyz = lab_to_xyz(np.vstack([self._paper[:3], self._steps[:, :3]]))
        absorbed = ((xyz[0] - xyz[1:]) * weights).sum(axis=1)
        return self._tvi(100 * absorbed / np.where(np.isnan(self.sctv), np.nan, absorbed[self.ramps.solids]))

    def _tvi(self, tone_values: Floats) -> Floats:
        """An ink that has no filter goes by its SCTV."""
        if not set(self.kinds.inks) <= set(CMYK):
            tone_values = np.where([ink in CMYK for ink, _ in self.ramps.labels], tone_values, self.sctv)
        return tone_values - self.ramps.tones

    def mid_tone_spread(self, tvi: Floats) -> float | None:
        """The largest less the smallest of cyan's, magenta's and yellow's."""
        for steps in self.ramps.mid_tones:
            gains = {ink: tvi.item(step) for ink, step in steps if not isnan(tvi.item(step))}
            if len(gains) == 3:
                return round(max(gains.values()) - min(gains.values()), 2)
        return None

    def figures(self, reference_lab: Floats) -> Figures:
        densities = self._densities[0].tolist()
        return Figures(
            density_status=self.status,
            solids={ink: round(densities[step], 3) for ink, step in self.solid_steps.items() if self.has_spectra},
            tvi=self._by_ink(self.tvi),
            sctv=self._by_ink(self.sctv),
            mid_tone_spread=self.mid_tone_spread(self.tvi),
            grey_balance=self._grey_balance(reference_lab),
            paper=None if self.paper is None else tuple(self.paper.round(2).tolist()),
        )

    def _by_ink(self, values: Floats) -> dict[str, dict[str, float]]:
        table: dict[str, dict[str, float]] = {}
        for (ink, tone), value in zip(self.ramps.labels, values.round(1).tolist(), strict=True):
            if not isnan(value):
                table.setdefault(ink, {})[tone] = value
        return table

    def _grey_balance(self, reference_lab: Floats) -> GreyBalance | None:
        greys = (self.lab - reference_lab).compress(self.kinds.greys, axis=0).tolist()
        casts = [complex(da, db) for _, da, db in greys if not isnan(da)]
        if not casts:
            return None
        dch, cast = list(map(abs, casts)), sum(casts) / len(casts)
        return GreyBalance(*(round(value, 2) for value in (sum(dch) / len(dch), max(dch), cast.real, cast.imag)))


def read_whole(sheet: Sheet, status: Status) -> Readout:
    return Readout(sheet, PatchKinds(sheet.tones, sheet.layout.inks), None, status)
