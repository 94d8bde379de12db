"""What a diagnosis gives."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

Lab = tuple[float, float, float]


class InkChange(Struct, frozen=True):
    """An ink's fitted change from the baseline. None where the layout cannot show it."""

    density_change: float | None = None
    # In points at 50 %.
    tvi_change: float | None = None
    # One standard deviation.
    density_uncertainty: float | None = None
    tvi_uncertainty: float | None = None
    # How much of `tvi_change` the change in density could have brought with it.
    tvi_from_density: float = 0.0


@dataclass(frozen=True)
class Diagnosis:
    inks: dict[str, InkChange]
    paper_change: Lab | None = None
    cause: Literal["ink", "paper", "sheet"] | None = None
    ink: str | None = None
    text: str | None = None
    correction: str | None = None
    de00_after_correction: float | None = None
    notices: tuple[str, ...] = ()
