"""What a condition's sheets are judged by, with a memory of the work done for its recent layouts."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from qcd.config import Condition, Spots
from qcd.formats import NamedColour
from qcd.layout import Floats, Layout
from qcd.models.base import PressModel
from qcd.models.physics import InkPhysics
from qcd.quality.aims import Aim
from qcd.quality.diagnosis.gauges import gauges_of
from qcd.quality.figures import Readout
from qcd.quality.limit_checks import Yardstick
from qcd.quality.limits import LimitSet, applying
from qcd.quality.patches import PatchKinds
from qcd.quality.reference import Expected, Reference
from qcd.quality.sorting import plain_name
from qcd.sheet import Sheet

_Made = TypeVar("_Made")

# A remembered layout costs about 4 kB a patch.
_MOST_LAYOUTS = 32
_MOST_PATCHES = 10_000


class _Recent(Generic[_Made]):
    """Forgets what was used longest ago."""

    def __init__(self) -> None:
        self._made: OrderedDict[Hashable, tuple[_Made, int]] = OrderedDict()

    def get(self, key: Hashable, patches: int, make: Callable[[], _Made]) -> _Made:
        if key not in self._made:
            made = make()
            while self._made and self._is_full(patches):
                self._made.popitem(last=False)
            self._made[key] = made, patches
        self._made.move_to_end(key)
        return self._made[key][0]

    def _is_full(self, more_patches: int) -> bool:
        patches = more_patches + sum(patches for _, patches in self._made.values())
        return len(self._made) >= _MOST_LAYOUTS or patches > _MOST_PATCHES


@dataclass(eq=False)
class Standard:
    condition: Condition
    # With none, only spots and a limit set that needs no aim can judge a sheet.
    baseline: PressModel | None = None
    # What the baseline was trained on.
    chart: Sheet | None = None
    active: PressModel | None = None
    aim: Sheet | None = None
    limits: LimitSet | None = None
    _: KW_ONLY
    # Nothing has been trained, and `baseline` is a model of the aim.
    baseline_is_aim: bool = False
    spots: Sequence[NamedColour] = ()
    spot_de00: float = Spots().de00

    def __post_init__(self) -> None:
        self._layouts: _Recent[Expected] = _Recent()
        self._ok_sheets: _Recent[tuple[Reference, Yardstick]] = _Recent()
        self._aims: _Recent[Yardstick] = _Recent()

    @cached_property
    def physics(self) -> InkPhysics:
        assert self.baseline is not None
        return InkPhysics(self.baseline, self.condition.density_status, self.baseline.inks)

    @property
    def paper(self) -> Floats | None:
        """The Lab of this condition's paper, where it is known."""
        return None if self.baseline is None else self.physics.paper_lab

    @cached_property
    def library(self) -> dict[str, NamedColour]:
        """By plain name. An entry in the condition's mode goes before one with none, and other modes are no guide."""
        usable = [colour for mode in (None, self.condition.mode) for colour in self.spots if colour.mode == mode]
        return {plain_name(colour.name): colour for colour in usable}

    @cached_property
    def aimed(self) -> Aim | None:
        return None if self.aim is None else Aim.of(self.aim, self.condition.density_status)

    def for_layout(self, layout: Layout) -> Expected:
        def make() -> Expected:
            assert self.baseline is not None
            return Expected(layout, self.baseline, self.physics, self.chart, self.active)

        return self._layouts.get(layout.key, len(layout), make)

    def like(self, ok_sheet: Sheet, layout: Layout) -> tuple[Reference, Yardstick]:
        """The layout as on a job's OK sheet, and the limits for a run around that."""

        def make() -> tuple[Reference, Yardstick]:
            expected = self.for_layout(layout)
            signed = expected.like(self.for_layout(ok_sheet.layout).baseline.diagnoser.fit(ok_sheet))
            as_signed = Sheet(layout, signed.lab, signed.spectra)
            curves = Readout(as_signed, expected.kinds, None, self.condition.density_status)
            limits = applying(self.limits.run_limits if self.limits else (), layout)
            lab = np.where(signed.unknown[:, None], np.nan, signed.lab)
            return signed, Yardstick(expected.kinds, limits, lab, curves)

        return self._ok_sheets.get((layout.key, ok_sheet.layout.key, ok_sheet.lab.tobytes()), len(layout), make)

    def aim_for(self, layout: Layout) -> Yardstick:
        """The limit set around the aim. It is empty where the condition has neither."""

        def make() -> Yardstick:
            aim, limit_set = self.aimed, self.limits
            lab = np.full((len(layout), 3), np.nan) if aim is None else aim.lab_of(layout)
            if self.baseline_is_aim:
                modelled = self.for_layout(layout).baseline
                lab = np.where(np.isnan(lab) & ~modelled.unknown[:, None], modelled.lab, lab)
            kinds = PatchKinds(layout.tones, layout.inks) if self.baseline is None else self.for_layout(layout).kinds
            if limit_set is None:
                return Yardstick(kinds, (), lab, "A")
            curves = limit_set.tvi_curve or (aim.readout if aim and aim.readout.ramps.is_tint.any() else "A")
            return Yardstick(kinds, applying(limit_set.limits, layout), lab, curves, limit_set.title)

        return self._aims.get(layout.key, len(layout), make)

    def warm(self) -> None:
        """Does what no layout bears on, so that the first sheet need not wait for it."""
        if self.baseline is not None:
            gauges_of(self.physics)
        _ = self.aimed, self.library


@dataclass(frozen=True, eq=False)
class OtherCondition:
    """One under which a failing sheet may belong. Its standard is asked for only if its paper fits the sheet's."""

    name: str
    # Lab.
    paper: Floats
    # None where its model is lost.
    standard: Callable[[], Standard | None]
