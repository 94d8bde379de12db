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
from qcd.quality.limits import LimitSet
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
        self._ok_sheets: _Recent[Reference] = _Recent()
        self._aims: _Recent[Floats] = _Recent()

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

    def like(self, ok_sheet: Sheet, layout: Layout) -> Reference:
        def make() -> Reference:
            return self.for_layout(layout).like(self.for_layout(ok_sheet.layout).baseline.diagnoser.fit(ok_sheet))

        return self._ok_sheets.get((layout.key, ok_sheet.layout.key, ok_sheet.lab.tobytes()), len(layout), make)

    def aim_lab(self, layout: Layout) -> Floats:
        """(patches, 3), and NaN for a colour that the aim does not give."""

        def make() -> Floats:
            lab = np.full((len(layout), 3), np.nan) if self.aimed is None else self.aimed.lab_of(layout)
            if self.baseline_is_aim:
                modelled = self.for_layout(layout).baseline
                return np.where(np.isnan(lab) & ~modelled.unknown[:, None], modelled.lab, lab)
            return lab

        return self._aims.get(layout.key, len(layout), make)


@dataclass(frozen=True, eq=False)
class OtherCondition:
    """One under which a failing sheet may belong. Its standard is asked for only if its paper fits the sheet's."""

    name: str
    # Lab.
    paper: Floats
    # None where its model is lost.
    standard: Callable[[], Standard | None]
