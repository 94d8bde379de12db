"""The figures that operators steer by, read from a sheet's own patches with no model."""

from functools import cached_property

import numpy as np

from qcd.colorimetry.density import Status, densities, murray_davies, sctv
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.quality.patches import Mask, PatchKinds
from qcd.quality.records import Figures, GreyBalance
from qcd.sheet import Sheet

_MID_TONES = (50.0, 40.0, 45.0, 55.0, 60.0)
# Below this paper-relative density an ink is not printing, and its tone values would be noise.
FAINTEST_SOLID = 0.15


class Readout:
    """A sheet's paper, solids and tints, each the mean of its repeats. Misread patches count as absent."""

    def __init__(self, sheet: Sheet, kinds: PatchKinds, kept: Mask, status: Status) -> None:
        self.status = status
        self.kinds = kinds
        self.lab = np.where(kept[:, None], sheet.lab, np.nan)
        unknown = np.full((len(sheet), 4), np.nan)
        readings = np.hstack([self.lab, unknown if sheet.spectra is None else densities(sheet.spectra, status)])
        readings[~kept] = np.nan
        papers = readings[kinds.paper & kept]
        self._paper = papers.sum(axis=0) / len(papers) if len(papers) else np.full(7, np.nan)
        self.paper = self._paper[:3] if len(papers) else None
        self.ramps = kinds.ramps
        self._tones = self.ramps.mean(readings)
        self._densities = self._tones[np.arange(len(self._tones)), 3 + self.ramps.inks]
        self._is_solid = self.ramps.solids == np.arange(len(self._tones))
        self.is_tint = (self.ramps.solids >= 0) & ~self._is_solid

    @cached_property
    def tvi(self) -> Floats:
        """For each tone of the ramps; NaN where it cannot be read."""
        paper, solid = self._paper[3 + self.ramps.inks], self._densities[self.ramps.solids]
        solid = np.where(self.is_tint & (solid - paper > FAINTEST_SOLID), solid, np.nan)
        return murray_davies(self._densities, paper, solid) - self.ramps.tones

    @cached_property
    def mid_tone_spread(self) -> float | None:
        for tone in _MID_TONES:
            gains = self.tvi[(np.abs(self.ramps.tones - tone) < 0.5) & (self.ramps.inks < 3)].tolist()
            if len(gains) == 3 and not np.isnan(sum(gains)):
                return round(float(max(gains) - min(gains)), 2)
        return None

    def figures(self, expected_lab: Floats) -> Figures:
        solid = self._tones[self.ramps.solids, :3]
        printing = self.is_tint & (np.abs(solid - self._paper[:3]).sum(axis=1) > 10)
        spot = sctv(self._tones[:, :3], self._paper[:3], np.where(printing[:, None], solid, np.nan))
        solids = zip(self.ramps.inks[self._is_solid], self._densities[self._is_solid].tolist(), strict=True)
        return Figures(
            density_status=self.status,
            solids={CMYK[ink]: round(density, 3) for ink, density in solids if density == density},
            tvi=self._by_ink(self.tvi),
            sctv=self._by_ink(spot),
            mid_tone_spread=self.mid_tone_spread,
            grey_balance=self._grey_balance(expected_lab),
            paper=None if self.paper is None else tuple(self.paper.round(2).tolist()),
        )

    def _by_ink(self, values: Floats) -> dict[str, dict[str, float]]:
        table: dict[str, dict[str, float]] = {}
        rows = zip(self.ramps.inks.tolist(), self.ramps.tones.tolist(), values.round(1).tolist(), strict=True)
        for ink, tone, value in rows:
            if value == value:
                table.setdefault(CMYK[ink], {})[f"{tone:g}"] = value
        return table

    def _grey_balance(self, expected_lab: Floats) -> GreyBalance | None:
        casts = (self.lab - expected_lab)[self.kinds.greys, 1:]
        casts = casts[~np.isnan(casts[:, 0])]
        if not len(casts):
            return None
        dch = np.hypot(casts[:, 0], casts[:, 1])
        values = (dch.sum() / len(dch), dch.max(), *(casts.sum(axis=0) / len(dch)))
        return GreyBalance(*(round(float(value), 2) for value in values))


def not_evaluated(figures: Figures) -> list[str]:
    """The figures for which the sheet lacks the patches, or the spectra."""
    absent = []
    for name, by_ink in (("solid density", figures.solids), ("TVI", figures.tvi)):
        if lacking := [ink for ink in CMYK if ink not in by_ink]:
            absent.append(f"{name} of {''.join(lacking)}")
    singles = {
        "mid-tone spread": figures.mid_tone_spread,
        "grey balance": figures.grey_balance,
        "paper white": figures.paper,
    }
    return absent + [name for name, value in singles.items() if value is None]
