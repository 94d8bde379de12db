"""What can go wrong on the simulated press, and in the instrument that measures it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Fault:
    """A change from normal printing, in M1. Faults add up with `+`.

    C, M, Y and K are read in status T and Murray-Davies; any other ink at its peak absorption, and in SCTV.
    An RGB printer's faults are those of the C, M, Y and K inside it.
    """

    # Ink to change in its solid's density, with its TVI at 50 % held.
    density: Mapping[str, float] = field(default_factory=dict)
    # Ink to change in points of tone value at 50 %, with its solid held.
    tvi: Mapping[str, float] = field(default_factory=dict)
    # Change in the paper's b*; below zero is bluer.
    paper_b: float = 0.0
    # Inks that do not print at all.
    missing: tuple[str, ...] = ()
    # Ink to change in points at 10 %, and at 80 %. Both leave 50 % and the solid alone.
    highlights: Mapping[str, float] = field(default_factory=dict)
    shadows: Mapping[str, float] = field(default_factory=dict)
    # Light added at the surface, on 0-1: about 0.01 for a matt laminate, and -0.003 for gloss.
    surface: float = 0.0
    # Ink to zone to change in density there, on top of `density`.
    keys: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    # The one side of the sheet that has the fault, or None for both.
    side: str | None = None

    @property
    def inks(self) -> set[str]:
        return {*self.density, *self.tvi, *self.missing, *self.highlights, *self.shadows, *self.keys}

    def on(self, side: str | None) -> "Fault":
        """As much of it as that side has."""
        return replace(self, side=None) if self.side in (None, side) else Fault()

    def __add__(self, other: "Fault") -> "Fault":
        if self.side != other.side:
            raise ValueError("faults of different sides do not add up")
        return Fault(
            _added(self.density, other.density),
            _added(self.tvi, other.tvi),
            self.paper_b + other.paper_b,
            (*self.missing, *other.missing),
            _added(self.highlights, other.highlights),
            _added(self.shadows, other.shadows),
            self.surface + other.surface,
            {ink: _added(self.keys.get(ink, {}), other.keys.get(ink, {})) for ink in (*self.keys, *other.keys)},
            self.side,
        )


def _added(one: Mapping[_Key, float], other: Mapping[_Key, float]) -> dict[_Key, float]:
    return {key: one.get(key, 0.0) + other.get(key, 0.0) for key in (*one, *other)}


def tilt(zones: int, change: float) -> dict[int, float]:
    """For `Fault.keys`: from -change in zone 1 to +change in the last."""
    return dict(enumerate(np.linspace(-change, change, zones).tolist(), 1))


@dataclass(frozen=True)
class Spectro:
    """An instrument, and how it differs from a perfect one. Spectro("B", 0.01, 0.002, 1) is about 0.5 ΔE00 off."""

    serial_number: str | None = None
    # The share by which it reads white too high, and the reflectance that it gives to black.
    white: float = 0.0
    black: float = 0.0
    shift_nm: float = 0.0

    def read(self, spectra: Floats) -> Floats:
        if self.shift_nm:
            spectra = spectra + self.shift_nm * np.gradient(spectra, WAVELENGTHS, axis=1)
        return spectra * (1 + self.white) + self.black
