"""The records that every layer shares. Spectra are reflectance on 0-1, tones are percent, Lab is D50/2°."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Layout, Mask, Positions

# Every sheet and model is on this grid, in nm, whatever the instrument measured.
WAVELENGTHS: Floats = np.arange(380.0, 731.0, 10.0)


@dataclass(frozen=True, eq=False)
class Reading:
    """What a file says about one measurement in one mode. Patches keep the file's order."""

    ids: tuple[str, ...]
    names: tuple[str, ...] | None = None
    # (patches, inks)
    tones: Floats | None = None
    wavelengths: Floats | None = None
    spectra: Floats | None = None
    # The file's own colorimetry, kept only where it has no spectra and is D50/2°.
    lab: Floats | None = None
    mode: str | None = None
    instrument: str | None = None
    serial_number: str | None = None
    backing: str | None = None
    measured_at: datetime | None = None
    # True where that is the midnight of a date that came with no time of day.
    date_only: bool = False
    # Header lines as text, for routing and job names.
    header: str = ""
    notices: tuple[str, ...] = ()
    # Why this parses but is no measurement of a print: a display, a NaN, too few bands.
    unfit: str | None = None
    # False where the format has no end mark, so that a half-written file looks whole.
    has_end_mark: bool = True
    inks: Inks = CMYK
    sides: tuple[str | None, ...] | None = None
    zones: tuple[int | None, ...] | None = None
    # Each patch's row and column on the page, where the file gives them.
    grid: tuple[tuple[int, int], ...] | None = None
    # Where the date reads either way, as 05/11/2024 does: the times that it could be. `measured_at` is then None.
    possible_times: tuple[datetime, ...] = ()

    @property
    def layout(self) -> Layout | None:
        """None where the file gives no tones."""
        if self.tones is None:
            return None
        return Layout(self.inks, self.tones, self.ids, self.names, self.sides, self.zones)

    def laid_out(self, layout: Layout) -> "Reading":
        """With the inks, tones and places of a layout whose patches are in the same order."""
        return replace(self, inks=layout.inks, tones=layout.tones, sides=layout.sides, zones=layout.zones)

    @property
    def cmyk(self) -> Floats | None:
        return layout.tones_of(CMYK) if (layout := self.layout) else None


@dataclass(frozen=True, eq=False)
class Sheet:
    """A reading ready to be judged or trained on: its layout, Lab, and spectra on WAVELENGTHS if any."""

    layout: Layout
    # (patches, 3) and (patches, bands)
    lab: Floats
    spectra: Floats | None

    def __len__(self) -> int:
        return len(self.layout)

    @property
    def ids(self) -> tuple[str, ...]:
        return self.layout.ids

    @property
    def tones(self) -> Floats:
        return self.layout.tones

    @property
    def cmyk(self) -> Floats:
        return self.layout.tones_of(CMYK)

    def select(self, rows: Mask | Positions) -> "Sheet":
        return Sheet(self.layout.select(rows), self.lab[rows], None if self.spectra is None else self.spectra[rows])
