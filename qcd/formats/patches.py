"""From the numbers and keywords of any format to a Reading: scale, mode, time, and fitness to be judged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import chain

import numpy as np

from qcd.formats.errors import excerpt
from qcd.formats.header import Header
from qcd.formats.inks import process_first
from qcd.formats.loose_inks import LEAST_TOP_TONE
from qcd.formats.names import mode_suffix
from qcd.formats.places import read_sides, read_zones
from qcd.formats.times import read_time
from qcd.inks import CMYK, MOST_INKS, RGB, Inks
from qcd.layout import Floats
from qcd.sheet import Reading
from qcd.text import printable

# The bounds of the CxF3 schema, which allow for noise and fluorescence.
_REFLECTANCE = (-0.1, 3.0)
_WIDEST_GAP_NM = 40


class CountedIds(tuple[str, ...]):
    """The ids 1 to N, given to patches that had none, which a layout must therefore match by position."""

    @classmethod
    def of(cls, count: int) -> "CountedIds":
        return cls(map(str, range(1, count + 1)))


@dataclass(frozen=True)
class Context:
    """What is known about a file from outside it."""

    name: str
    zone: tzinfo | None = None
    # "dmy" or "mdy", for dates such as 03/04/2026.
    date_order: str | None = None
    # In a library a tint's tone is added to its name, as "Gold 50%".
    is_library: bool = False


@dataclass
class Patches:
    """One mode's values, as the file has them."""

    count: int
    # Where the patch at an index stands, for messages: "line 12".
    place: Callable[[int], str]
    ids: Sequence[str] = ()
    names: Sequence[str] = ()
    sides: Sequence[str] = ()
    zones: Sequence[str] = ()
    grid: tuple[tuple[int, int], ...] | None = None
    inks: Inks = ()
    # (patches, inks) on 0 to `full_tone`, and NaN throughout the row of a patch that states none.
    tones: Floats | None = None
    full_tone: float = 100
    # "spectra", "Lab" or "XYZ".
    measure: str | None = None
    colour: Floats | None = None
    wavelengths: Floats | None = None
    says_percent: bool = False
    unfit: str | None = None
    notices: tuple[str, ...] = ()


def to_reading(patches: Patches, header: Header, context: Context) -> Reading:
    inks, tones = _tones(patches)
    colour = patches.colour
    if colour is not None and patches.measure != "Lab" and _is_percent(colour, tones, patches):
        colour = colour / 100
    other = header.other_colorimetry() if patches.measure in ("Lab", "XYZ") else None
    unfit = (
        _not_a_print(header)
        or patches.unfit
        or next(chain(_tone_faults(patches), _colour_faults(patches, colour)), None)
    )
    if other and not unfit:
        unfit = f"there are no spectra, and the {patches.measure} is for {other}: export spectra, or D50/2° Lab"
    mode, mode_notices = _mode(header, context.name)
    time = read_time(header.time(), context.zone, header.date_order() or context.date_order)
    instrument, serial_number = header.instrument()
    names = tuple(patches.names) if any(patches.names) else None
    (sides, side_notices), (zones, zone_notices) = read_sides(patches.sides), read_zones(patches.zones)
    return Reading(
        ids=_ids(patches),
        names=names,
        inks=inks,
        tones=tones,
        sides=sides,
        zones=zones,
        grid=patches.grid,
        wavelengths=patches.wavelengths,
        spectra=colour if patches.measure == "spectra" else None,
        lab=None if other else _lab(patches.measure, colour),
        mode=mode,
        instrument=instrument,
        serial_number=serial_number,
        backing=header.backing(),
        measured_at=time.certain,
        possible_times=time.possible,
        date_only=time.date_only,
        header=header.text,
        notices=patches.notices + side_notices + zone_notices + mode_notices + time.notices,
        unfit=unfit,
    )


def _tones(patches: Patches) -> tuple[Inks, Floats | None]:
    """In percent, with the process inks first."""
    if patches.tones is None or np.isnan(patches.tones).all():
        return CMYK, None
    inks, tones = patches.inks, patches.tones
    if inks != CMYK:
        order = process_first(inks)
        inks, tones = tuple(inks[at] for at in order), np.ascontiguousarray(tones[:, order])
    if patches.full_tone == 100:
        return inks, tones
    with np.errstate(all="ignore"):
        return inks, (tones / patches.full_tone * 100).round(6)


def _ids(patches: Patches) -> tuple[str, ...]:
    for labels in (patches.ids, patches.names):
        if labels and all(labels):
            return tuple(labels)
        if any(labels):
            return tuple(label or str(number) for number, label in enumerate(labels, 1))
    return CountedIds.of(patches.count)


def _mode(header: Header, file_name: str) -> tuple[str | None, tuple[str, ...]]:
    stated, named = header.stated_mode(), mode_suffix(file_name)
    if stated and named and stated != named:
        return stated, (f"the file's name says {named} but its header says {stated}, which is used",)
    return stated or named or header.implied_mode(), ()


def _lab(measure: str | None, colour: Floats | None) -> Floats | None:
    if measure != "XYZ" or colour is None:
        return colour if measure == "Lab" else None
    from qcd.colorimetry.cie import xyz_to_lab

    with np.errstate(all="ignore"):
        return xyz_to_lab(colour)


def _is_percent(colour: Floats, tones: Floats | None, patches: Patches) -> bool:
    """One decision for the whole file, which neither a few wild values nor dark patches can sway."""
    if tones is not None:
        light = (tones >= 50 if patches.inks == RGB else tones <= 50).all(axis=1)
        if light.any():
            return _mostly_above_one(colour[light])
    return patches.says_percent or _mostly_above_one(colour)


def _mostly_above_one(values: Floats) -> bool:
    return bool(np.count_nonzero(values > 1.5) > values.size / 4)


def _not_a_print(header: Header) -> str | None:
    device = (header.get("DEVICE_CLASS") or "").upper()
    if device in ("DISPLAY", "EMISINPUT"):
        return "a display measurement: only prints can be judged"
    return None


def _tone_faults(patches: Patches) -> Iterator[str]:
    inks, tones, full = patches.inks, patches.tones, patches.full_tone
    if tones is None:
        return
    if len(inks) > MOST_INKS:
        yield f"printed with {len(inks)} inks: the limit is {MOST_INKS}"
    folded = [ink.casefold() for ink in inks]
    yield from (f"two inks are called {excerpt(ink)}" for at, ink in enumerate(inks) if folded[at] in folded[:at])
    if (unread := np.isnan(tones)).any():
        tones = np.where(unread.all(axis=1, keepdims=True), 0, tones)
    kind = "channel" if inks == RGB else "ink"
    yield from _outside(tones, -0.005, full + 0.005, patches, lambda at: f"{kind} {printable(inks[at][:40])}")
    if 0 < (top := tones.max()) <= LEAST_TOP_TONE < full:
        scale = "on 0-255" if inks == RGB else "in percent, 0-100"
        yield f"the tones reach only {top:g}, like fractions or densities: give them {scale}"


def _colour_faults(patches: Patches, colour: Floats | None) -> Iterator[str]:
    if colour is None:
        return
    if (bands := patches.wavelengths) is not None:
        yield from _grid_faults(bands)
        yield from _outside(colour, *_REFLECTANCE, patches, lambda at: f"the reflectance at {bands[at]:g} nm")
    elif patches.measure == "XYZ":
        yield from _outside(colour, *_REFLECTANCE, patches, lambda at: f"{'XYZ'[at]} (white is 1)")
    else:
        yield from _outside(colour[:, :1], 0, 120, patches, lambda _: "L*")
        yield from _outside(colour[:, 1:], -200, 200, patches, lambda at: f"{'ab'[at]}*")


def _outside(values: Floats, low: float, high: float, patches: Patches, label: Callable[[int], str]) -> Iterator[str]:
    if values.min() >= low and values.max() <= high:
        return
    row, column = (int(at) for at in np.argwhere(~((values >= low) & (values <= high)))[0])
    value = values[row, column]
    fault = "not a number (NaN)" if np.isnan(value) else f"{value:g}, outside {round(low, 1) + 0:g} to {high:.0f}"
    yield f"{patches.place(row)}: {label(column)} is {fault}"


def _grid_faults(bands: Floats) -> Iterator[str]:
    if bands[0] > 400 or bands[-1] < 700:
        yield f"the spectra run from {bands[0]:g} to {bands[-1]:g} nm, and must cover 400 to 700 nm"
    gaps = (bands[1:] - bands[:-1] > _WIDEST_GAP_NM) & (bands[1:] > 400) & (bands[:-1] < 700)
    for at in np.flatnonzero(gaps):
        yield f"the spectra have no band between {bands[at]:g} and {bands[at + 1]:g} nm"
