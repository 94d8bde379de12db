"""What a condition's sheets are judged by, and the work that is done once for each layout."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.config import Condition, Spots
from qcd.layout import Floats, Layout
from qcd.models.base import Prediction, PressModel
from qcd.models.physics import InkPhysics
from qcd.quality.aims import AimColours
from qcd.quality.diagnosis.fit import InkFitter
from qcd.quality.limits import LimitSet
from qcd.quality.patches import PatchKinds, lookup
from qcd.sheet import Sheet

# A remembered layout costs about 4 kB a patch.
_MOST_LAYOUTS = 32
_MOST_PATCHES = 10_000
# A chart's patch this far from its own model was misread, and says nothing of the model's steady error.
_MISREAD_DE00 = 5.0


class Standard:
    def __init__(
        self,
        condition: Condition,
        baseline: PressModel | None = None,
        chart: Sheet | None = None,
        active: PressModel | None = None,
        aim: Sheet | None = None,
        limits: LimitSet | None = None,
        *,
        baseline_is_aim: bool = False,
        spots: Mapping[str, Sheet] = MappingProxyType({}),
        spot_de00: float = Spots().de00,
    ) -> None:
        self.baseline_is_aim = baseline_is_aim
        self.spots, self.spot_de00 = spots, spot_de00
        self.condition = condition
        self.baseline = baseline
        self.chart = chart
        self.active = active
        self.aim = aim
        self.limits = limits
        self._layouts: OrderedDict[bytes, Expected] = OrderedDict()

    @cached_property
    def physics(self) -> InkPhysics | None:
        return None if self.baseline is None else InkPhysics(self.baseline, self.condition.density_status)

    @cached_property
    def paper(self) -> Floats | None:
        """The Lab of this condition's paper, where it is known."""
        if self.physics is not None:
            return self.physics.paper_lab
        return None if self.aim is None else AimColours.of(self.aim, np.zeros((1, 4))).paper

    def expected(self, cmyk: Floats) -> "Expected":
        return self.for_layout(Layout.of(cmyk))

    def for_layout(self, layout: Layout) -> "Expected":
        key = layout.key
        expected = self._layouts.pop(key, None)
        if expected is None:
            expected = Expected(self, layout)
            while self._layouts and self._is_full(len(layout)):
                self._layouts.popitem(last=False)
        self._layouts[key] = expected
        return expected

    def _is_full(self, more_patches: int) -> bool:
        patches = more_patches + sum(len(known.kinds.cmyk) for known in self._layouts.values())
        return len(self._layouts) >= _MOST_LAYOUTS or patches > _MOST_PATCHES


@dataclass(frozen=True, eq=False)
class OtherCondition:
    """One under which a failing sheet may belong. Its standard is asked for only if its paper fits the sheet's."""

    name: str
    # Lab.
    paper: Floats
    # None where its model is lost.
    standard: Callable[[], Standard | None]


class Expected:
    """What one layout should measure under one standard."""

    def __init__(self, standard: Standard, layout: Layout) -> None:
        cmyk = layout.tones
        self.kinds = PatchKinds(cmyk)
        self.aim = None if standard.aim is None else AimColours.of(standard.aim, cmyk)
        self.baseline: Prediction | None = None
        self.active: Prediction | None = None
        self._physics, self._chart = standard.physics, standard.chart
        self._fitters: dict[bool, InkFitter] = {}
        if standard.baseline is not None:
            self.baseline = standard.baseline.predict_patches(cmyk)
            self.lab = spectra_to_lab(self.baseline.spectra)
        else:
            self.lab = np.full((len(cmyk), 3), np.nan) if self.aim is None else self.aim.lab
        if standard.active is standard.baseline:
            self.active, self.active_lab = self.baseline, self.lab
        elif standard.active is not None:
            self.active = standard.active.predict_patches(cmyk)
            self.active_lab = spectra_to_lab(self.active.spectra)
        # The patches that have a colour to be compared with.
        self.known = ~np.isnan(self.lab[:, 0])

    def fitter(self, sheet: Sheet) -> InkFitter | None:
        if self._physics is None or self.baseline is None:
            return None
        spectral = sheet.spectra is not None
        if spectral not in self._fitters:
            printed = self._as_printed(self.baseline.spectra)
            self._fitters[spectral] = InkFitter(self._physics, self.kinds.cmyk, printed, spectral)
        return self._fitters[spectral]

    def _as_printed(self, predicted: Floats) -> Floats:
        """The chart's own reading of each patch that it has, so that the model's error is no ink's fault."""
        if self._chart is not None and self._chart.spectra is not None:
            measured = lookup(self.kinds.cmyk, self._chart.cmyk, self._chart.spectra)
            measured = np.where(np.isnan(measured), predicted, measured)
            sound = delta_e00(spectra_to_lab(measured), self.lab) < _MISREAD_DE00
            predicted = np.where(sound[:, None], measured, predicted)
        return predicted.clip(1e-4)
