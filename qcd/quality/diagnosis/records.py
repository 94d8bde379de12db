"""What a diagnosis gives. It is stored and shown as JSON: a field may be added, but never renamed.

A change is how far the print has moved from its reference, so the cure is its opposite. An uncertainty is one
standard deviation. A figure is None where the layout cannot show it.
"""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Lab = tuple[float, float, float]

# From this share of a tolerance a sheet warns, and the change is named however small it is.
WARN_SHARE = 0.8


class Cause(StrEnum):
    DENSITY = "density"
    DOT_GAIN = "dot_gain"
    HIGHLIGHTS = "highlights"
    SHADOWS = "shadows"
    PAPER = "paper"
    # Gloss, varnish or a laminate.
    SURFACE = "surface"
    # Of a printer that is driven in RGB, whose inks cannot be told apart.
    LIGHTNESS = "lightness"
    CAST = "cast"


class Pattern(StrEnum):
    """How a change lies across the sheet."""

    WHOLE_SHEET = "whole sheet"
    TILT = "tilt"
    KEYS = "keys"


class InkChange(Struct, frozen=True):
    # Of the solid, relative to the paper.
    density_change: float | None = None
    # In points at 50 %: Murray-Davies for a process ink, and SCTV for any other.
    tvi_change: float | None = None
    density_uncertainty: float | None = None
    tvi_uncertainty: float | None = None
    # How much of `tvi_change` the change in density could have brought with it.
    tvi_from_density: float = 0.0
    # Absolute.
    density: float | None = None
    reference_density: float | None = None
    # In points at 10 % and at 80 %.
    highlights_change: float | None = None
    shadows_change: float | None = None
    highlights_uncertainty: float | None = None
    shadows_uncertainty: float | None = None
    # How much of those two the change in the mid-tone does not account for.
    highlights_excess: float = 0.0
    shadows_excess: float = 0.0
    # The layout asks for the ink, and next to none of it printed.
    missing: bool = False

    def change(self, cause: Cause) -> float | None:
        return {
            Cause.DENSITY: self.density_change,
            Cause.HIGHLIGHTS: self.highlights_change,
            Cause.DOT_GAIN: self.tvi_change,
            Cause.SHADOWS: self.shadows_change,
        }.get(cause)


class ZoneInk(Struct, frozen=True):
    density: float
    # With the whole sheet's change included.
    density_change: float
    density_uncertainty: float
    reference_density: float
    # None where the zone has no mid-tone of the ink.
    tvi_change: float | None = None
    tvi_uncertainty: float | None = None


class Zone(Struct, frozen=True):
    side: str | None
    zone: int
    inks: dict[str, ZoneInk]


class Advice(Struct, frozen=True):
    """One step back towards the reference."""

    # None for the paper, the surface, and a cause that the inks share.
    ink: str | None
    cause: Cause
    # In density, points, units of Lab for the paper, lightness and cast, or percent reflectance for the surface.
    change: float
    side: str | None = None
    # Empty for the whole sheet.
    zones: tuple[int, ...] = ()
    text: str = ""
    pattern: Pattern = Pattern.WHOLE_SHEET
    # The mean ΔE00 that the step takes off the patches of its side and zones.
    gain: float = 0.0


class Diagnosis(Struct, frozen=True):
    # Empty for an RGB printer.
    inks: dict[str, InkChange]
    # ΔL*, Δa* and Δb*.
    paper_change: Lab | None = None
    # "sheet" is a change of surface, one that the inks share, or one that nothing explains.
    cause: Literal["ink", "paper", "sheet"] | None = None
    # The ink to blame, where it is one ink.
    ink: str | None = None
    # What moved, and the first two steps of the advice.
    text: str | None = None
    correction: str | None = None
    de00_after_correction: float | None = None
    notices: tuple[str, ...] = ()
    zones: tuple[Zone, ...] = ()
    # The most useful first.
    advice: tuple[Advice, ...] = ()
    # The change in the light that the surface turns back, in percent reflectance. Above zero is more matt.
    surface_change: float | None = None
    # Only for an RGB printer: ΔL*, Δa* and Δb* of a mid grey, apart from the paper's change.
    grey_change: Lab | None = None
    # Where the trapping is poor: how far the overprints have moved.
    overprints_de00: float | None = None


class BestMatch(Struct, frozen=True):
    """A solid as it printed, and at the absolute density that brings it nearest its aim."""

    density: float
    best_density: float
    de00: float
    best_de00: float
