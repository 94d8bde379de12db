"""What each patch of a layout should measure, and how well that is known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.inks import Inks
from qcd.layout import Floats, Layout, Mask
from qcd.models.base import Prediction
from qcd.quality.patches import lookup
from qcd.sheet import Sheet

# What one reading of one patch is good to, in each of L*, a* and b*.
PATCH_NOISE = 0.25
# An error of one unit in each axis lies within about this ΔE00 19 times in 20.
_DE00_95 = 2.4
# In a strong colour, the same ΔE00 is a larger distance in Lab: by about this much for each unit of chroma.
_PER_CHROMA = 0.03
# A model errs alike in like colours, so its errors do not average out as noise does. However many patches it has
# guessed at, together they count as no more than this many.
_SEPARATE_GUESSES = 4.0
# A chart's patch this far from its own model was misread, and says nothing of the model's steady error.
_MISREAD_DE00 = 5.0


@dataclass(frozen=True, eq=False)
class FitTarget:
    """A reference as the fit needs it: with spectra even where they are estimated, and a weight for each patch."""

    # (patches, bands). Where `has_spectra` is False these are a model's invention, and only `lab` was measured.
    spectra: Floats
    lab: Floats
    # (patches,): the ΔE00 within which 95 % of good print is expected.
    de00_95: Floats
    # The part of that which is the model's own error: 0 for a patch that was measured.
    doubt: Floats
    has_spectra: bool
    # The logs of the gauges, as the reference would have printed them.
    gauges: Floats
    is_ok_sheet: bool = False

    @classmethod
    def of_baseline(
        cls, inks: Inks, layout: Layout, prediction: Prediction, chart: Sheet | None, gauges: Floats
    ) -> "FitTarget":
        """The chart's own reading of each patch that it has, so that the model's error is no ink's fault."""
        spectra = prediction.spectra.clip(1e-4)
        predicted = cls(
            spectra, spectra_to_lab(spectra), prediction.de00_95, prediction.doubt_de00, not prediction.from_lab, gauges
        )
        if chart is None:
            return predicted
        read = predicted.as_read_on(chart, layout, inks)
        return predicted._taking(read, delta_e00(read.lab, predicted.lab) < _MISREAD_DE00)

    def as_read_on(self, sheet: Sheet, layout: Layout, inks: Inks) -> "FitTarget":
        """With the sheet's reading of each patch that it has: in the same place if it can, or else anywhere."""
        values = sheet.lab if sheet.spectra is None else sheet.spectra
        sides = list(dict.fromkeys([*(layout.sides or ()), *(sheet.layout.sides or ())]))
        wanted, known = (_tones_and_places(each, inks, sides) for each in (layout, sheet.layout))
        found = lookup(wanted[:, :-2], known[:, :-2], values)
        for columns in (len(inks) + 1, len(inks) + 2):
            if wanted[:, columns - 1].any() and known[:, columns - 1].any():
                nearer = lookup(wanted[:, :columns], known[:, :columns], values)
                found = np.where(np.isnan(nearer), found, nearer)
        has = ~np.isnan(found[:, 0])
        read = replace(self, de00_95=np.sqrt((self.de00_95**2 - self.doubt**2).clip(0)), doubt=0 * self.doubt)
        if sheet.spectra is None:
            return self._taking(replace(read, lab=found, has_spectra=False), has)
        spectra = np.where(has[:, None], found, self.spectra).clip(1e-4)
        whole = self.has_spectra or bool(has.all())
        return self._taking(replace(read, spectra=spectra, lab=spectra_to_lab(spectra), has_spectra=whole), has)

    def _taking(self, other: "FitTarget", rows: Mask) -> "FitTarget":
        return FitTarget(
            np.where(rows[:, None], other.spectra, self.spectra),
            np.where(rows[:, None], other.lab, self.lab),
            np.where(rows, other.de00_95, self.de00_95),
            np.where(rows, other.doubt, self.doubt),
            other.has_spectra,
            self.gauges,
            self.is_ok_sheet,
        )

    @cached_property
    def weights(self) -> Floats:
        """(patches,): 1 for a patch that is known as well as it can be measured, and less for a guess."""
        variances = (self.doubt * (1 + _PER_CHROMA * np.hypot(*self.lab[:, 1:].T)) / _DE00_95) ** 2
        guesses = float((variances / (variances + PATCH_NOISE**2)).sum())
        return np.asarray(PATCH_NOISE / np.sqrt(PATCH_NOISE**2 + variances * max(guesses / _SEPARATE_GUESSES, 1)))


def _tones_and_places(layout: Layout, inks: Inks, sides: list[str | None]) -> Floats:
    """(patches, inks + 2): the tones, then a number for the side and one for the zone, which are 0 for none."""
    nowhere = [None] * len(layout)
    side = [0 if name is None else 1 + sides.index(name) for name in layout.sides or nowhere]
    zone = [0 if number is None else number + 0.5 for number in layout.zones or nowhere]
    return np.column_stack([layout.tones_of(inks), side, zone])
