"""What was meant to be printed: the inks, and each patch's tones, id, name and place. No measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from qcd.inks import CMYK, RGB, Inks

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

_Label = TypeVar("_Label")


@dataclass(frozen=True, eq=False)
class Layout:
    inks: Inks
    # (patches, inks), in percent.
    tones: Floats
    ids: tuple[str, ...]
    names: tuple[str, ...] | None = None
    # Each patch's place: its side of the sheet, and its zone (ink key). None where that is not known.
    sides: tuple[str | None, ...] | None = None
    zones: tuple[int | None, ...] | None = None

    @classmethod
    def of(cls, tones: Floats, inks: Inks = CMYK) -> Self:
        """With the patches numbered from 1."""
        return cls(inks, np.asarray(tones, float), tuple(map(str, range(1, len(tones) + 1))))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_rgb(self) -> bool:
        return self.inks == RGB

    @cached_property
    def key(self) -> bytes:
        """Equal for layouts that are judged alike, so without the ids."""
        return repr((self.inks, self.names, self.sides, self.zones)).encode() + self.tones.tobytes()

    @property
    def colours(self) -> int:
        """How many distinct ones it has: a bar's many patches are few colours."""
        return len(np.unique(self.tones.round(2), axis=0))

    def select(self, rows: Mask | Positions) -> "Layout":
        chosen = np.arange(len(self))[rows].tolist()

        def pick(labels: Sequence[_Label]) -> tuple[_Label, ...]:
            return tuple(labels[row] for row in chosen)

        return Layout(
            self.inks,
            self.tones[rows],
            pick(self.ids),
            self.names and pick(self.names),
            self.sides and pick(self.sides),
            self.zones and pick(self.zones),
        )

    def tones_of(self, inks: Inks) -> Floats:
        """(patches, len(inks)), with 0 for an ink that the layout lacks."""
        if inks == self.inks:
            return self.tones
        absent = np.zeros(len(self))
        return np.column_stack([self.tones[:, self.inks.index(ink)] if ink in self.inks else absent for ink in inks])
