"""What each column of a table holds, whatever the vendor or a person called it."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from qcd.formats.errors import FormatError, excerpt
from qcd.formats.inks import lettered_ink, numbered_inks
from qcd.formats.limits import MAX_FIELDS, enforce
from qcd.inks import CMYK, RGB, Inks

# Spellings are in capitals without punctuation, the most trusted first.
_LABELS = {
    "id": ("SAMPLEID", "PATCHID", "ID", "PATCH", "PATCHNO", "PATCHNUMBER", "SAMPLE", "NO", "NR", "INDEX"),
    "name": (
        "SAMPLENAME",
        "PATCHNAME",
        "NAME",
        "COLORNAME",
        "COLOURNAME",
        "SAMPLELOC",
        "LOCATION",
        "SPOTNAME",
        "INKNAME",
    ),
    "mode": ("MEASUREMENTCONDITION", "MEASUREMENTMODE", "MODE", "MCONDITION", "CONDITION"),
    "date": ("MEASUREDAT", "DATETIME", "TIMESTAMP", "CREATED", "DATE", "DATESAVED"),
    "time": ("TIME",),
    "instrument": ("INSTRUMENT", "INSTRUMENTATION", "NIXDEVICE"),
    "illuminant": ("ILLUMINANT", "ILLOBS", "ILLUMINANTOBSERVER"),
    "observer": ("OBSERVER",),
    "tint": ("TINT", "TINTLEVEL", "TONE", "TONEVALUE", "PERCENT"),
    "zone": ("ZONE", "INKZONE", "INKKEY", "ZONENO", "KEYNO", "KEY"),
    "side": ("SIDE", "SHEETSIDE", "PRINTSIDE"),
}
# Each channel's spellings. A single letter may belong to several spaces.
_SPACES = {
    "CMYK": (
        ("CMYKC", "CYAN", "C"),
        ("CMYKM", "MAGENTA", "M"),
        ("CMYKY", "YELLOW", "Y"),
        ("CMYKK", "BLACK", "K"),
    ),
    "Lab": (
        ("LABL", "CIEL", "CIELABL", "L"),
        ("LABA", "CIEA", "CIELABA", "A"),
        ("LABB", "CIEB", "CIELABB", "B"),
    ),
    "XYZ": (("XYZX", "CIEX", "X"), ("XYZY", "CIEY", "Y"), ("XYZZ", "CIEZ", "Z")),
    "RGB": (("RGBR", "RED", "R"), ("RGBG", "GREEN", "G"), ("RGBB", "BLUE", "B")),
}
_BAND = re.compile(
    r"(?:SPECTRAL|SPECTRUM|SPEC|REFLECTANCE|REFL|WL|R|X|Λ)?(?:NM|PCT|DEC)?((?:[3-9]|10)\d\d(?:\.\d+)?)(?:NM)?"
)
# 7CLR_1 and PC7_1; CMYK_C, Argyll's CMYKOG_O and GRAY_K.
_NUMBERED_INK = re.compile(r"(?:([1-9A-F]|1[0-9])CLR|PC([0-9]{1,2}))_?([0-9]{1,2})", re.IGNORECASE)
_LETTERED_INK = re.compile(r"(?!RGB_)([CMYKORGBWV12]{1,20}|GRAY)_([12]?[A-Z]{1,2})", re.IGNORECASE)
# What instruments and people work out from a measurement. None of it is an ink, whatever colour it names.
_DERIVED = re.compile(
    r"^(?:LAB|LCH|XYZ|XYY|CIE|S?RGB|SPEC|STDEV|MEAN|D[_ ]|DE\b|DE\d|Δ)|DENS|DELTA|TVI|GAIN|DOT|AREA|TONE\b(?<!PANTONE)"
    r"|TINT|TOTAL|COVERAGE|SCTV|WHITENESS",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Columns:
    """Positions in a row. The numbers are read in the order tones, colour, wavelengths of pairs."""

    fields: tuple[str, ...]
    labels: dict[str, int]
    inks: Inks
    tones: tuple[int, ...]
    # Whether the header may give those inks other names.
    inks_are_channels: bool
    # Columns that could be further inks. Only their values can tell.
    loose: tuple[int, ...]
    # "spectra", "Lab" or "XYZ": the best that the table has.
    measure: str | None
    colour: tuple[int, ...]
    wavelengths: tuple[float, ...]
    pair_wavelengths: tuple[int, ...]
    says_percent: bool
    # Why the ink columns cannot be used.
    fault: str | None

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.tones + self.colour + self.pair_wavelengths

    @property
    def texts(self) -> tuple[int, ...]:
        return (*self.labels.values(), *self.loose)


@dataclass(frozen=True)
class _Device:
    inks: Inks = ()
    columns: tuple[int, ...] = ()
    are_channels: bool = False
    fault: str | None = None


def _spelling(field: str) -> str:
    field = unicodedata.normalize("NFKC", field[:80]).upper()
    if re.fullmatch(r"\d[.,]\d+E\+0?2", field):  # a wavelength in a spreadsheet's scientific notation
        return f"{float(field.replace(',', '.')):g}"
    if field.strip() == "C*":
        return "CHROMA"
    if field.strip() == "#":
        return "NO"
    return re.sub(r"[^\w.]|_|\.(?!\d)", "", field.replace(",", "."))


def _space(space: str, spellings: list[str]) -> tuple[int, ...]:
    """The columns of a colour space, or none. Full names win, then letters that stand side by side."""
    channels = _SPACES[space]
    found = [[at for at, name in enumerate(spellings) if name in channel] for channel in channels]
    if not all(found):
        return ()
    found = [[at for at in places if len(spellings[at]) > 1] or places for places in found]
    if all(len(places) == 1 for places in found):
        return tuple(places[0] for places in found)
    runs = [at for at in found[0] if all(at + step in places for step, places in enumerate(found))]
    if len(runs) != 1:
        raise FormatError(f"more than one set of {space} columns: keep only the one to be read")
    return tuple(range(runs[0], runs[0] + len(channels)))


def _bands(fields: tuple[str, ...], spellings: list[str]) -> dict[float, int]:
    bands: dict[float, int] = {}
    for at, name in enumerate(spellings):
        if (band := _BAND.fullmatch(name)) and bands.setdefault(float(band[1]), at) != at:
            raise FormatError(f"the band {excerpt(fields[at])} has more than one column")
    return dict(sorted(bands.items()))


def _incomplete(space: str, missing: list[str]) -> _Device:
    return _Device(fault=f"the {space} columns are incomplete: there is none for {' or '.join(missing)}")


def _numbered(fields: tuple[str, ...]) -> _Device | None:
    found = [(at, match) for at, field in enumerate(fields) if (match := _NUMBERED_INK.fullmatch(field.strip()))]
    if not found:
        return None
    size = found[0][1][1] or found[0][1][2]
    count = int(size) if size.isdigit() else int(size, 16)
    columns = {int(match[3]): at for at, match in found}
    if missing := [f"ink {number}" for number in range(1, count + 1) if number not in columns]:
        return _incomplete("ink", missing[:3])
    if len(found) > count:
        raise FormatError("more than one set of ink columns: keep only the one to be read")
    return _Device(numbered_inks(count), tuple(columns[number] for number in sorted(columns)), are_channels=True)


def _lettered(fields: tuple[str, ...]) -> _Device | None:
    matches = [(at, match) for at, field in enumerate(fields) if (match := _LETTERED_INK.fullmatch(field.strip()))]
    found = [(at, match) for at, match in matches if match[2].upper() in match[1].upper() + "K" or len(match[1]) > 3]
    if not found:
        return None
    space = found[0][1][1]
    inks = tuple(lettered_ink(match[2], not (space.isupper() or space.islower())) for _, match in found)
    # Black alone is a black-only job. Any other part of a set is a lost column.
    missing = [letter for letter in space.upper() if letter.isalpha() and lettered_ink(letter) not in inks]
    if missing and inks != ("K",):
        return _incomplete(space, missing)
    return _Device(inks, tuple(at for at, _ in found), are_channels=space.upper() != "CMYK")


def _device(fields: tuple[str, ...], spellings: list[str]) -> _Device:
    """The columns that are inks or RGB channels by their names alone."""
    cmyk, lettered = _space("CMYK", spellings), _lettered(fields)
    if cmyk and not (lettered and set(cmyk) < set(lettered.columns)):
        return _Device(CMYK, cmyk)
    if device := _numbered(fields) or lettered:
        return device
    has_ink = not {"K", "BLACK", "CYAN", "MAGENTA", "YELLOW"}.isdisjoint(spellings)
    return _Device(RGB, rgb) if not has_ink and (rgb := _space("RGB", spellings)) else _Device()


def _loose(fields: tuple[str, ...], spellings: list[str], taken: set[int]) -> tuple[int, ...]:
    def is_coordinate(at: int) -> bool:
        before, name, after = ["", *spellings, ""][at : at + 3]
        return (before, name) in (("A", "B"), ("X", "Y"), ("Y", "Y")) or (name, after) == ("C", "H")

    known = {"", "L", "A", "H", "X", "Z", "CHROMA", *(name for names in _LABELS.values() for name in names)}
    unknown = (at for at, name in enumerate(spellings) if at not in taken and name not in known)
    return tuple(at for at in unknown if not _DERIVED.search(fields[at][:200]) and not is_coordinate(at))


@lru_cache(maxsize=64)
def map_columns(fields: tuple[str, ...]) -> Columns:
    enforce(len(fields), MAX_FIELDS, "columns")
    spellings = [_spelling(field) for field in fields]
    if "KEY" in spellings and {"CMYKK", "BLACK", "K"}.isdisjoint(spellings) and {"M", "MAGENTA"} & set(spellings):
        spellings[spellings.index("KEY")] = "BLACK"  # with no other black, Key is the K of CMYK
    labels = {
        role: places[0]
        for role, names in _LABELS.items()
        if (places := [spellings.index(name) for name in names if name in spellings])
    }
    pairs = tuple(
        at
        for at, name in enumerate(spellings[:-1])
        if name == "SPECTRALNM" and spellings[at + 1] in ("SPECTRALDEC", "SPECTRALPCT")
    )
    bands = {} if pairs else _bands(fields, spellings)
    measure: str | None
    if colour := tuple(at + 1 for at in pairs) or tuple(bands.values()):
        measure = "spectra"
    elif colour := _space("Lab", spellings):
        measure = "Lab"
    else:
        colour = _space("XYZ", spellings)
        measure = "XYZ" if colour else None
    device = _device(fields, spellings)
    if shared := set(device.columns) & set(colour):
        if measure == "XYZ":
            raise FormatError("the column Y could be yellow or the Y of XYZ: name it CMYK_Y or XYZ_Y")
        raise FormatError(f"the column {excerpt(fields[shared.pop()])} could be blue or b*: name it RGB_B or LAB_B")
    taken = {*device.columns, *colour, *pairs}
    return Columns(
        fields=fields,
        labels=labels,
        inks=device.inks,
        tones=device.columns,
        inks_are_channels=device.are_channels,
        loose=() if device.inks == RGB or device.fault else _loose(fields, spellings, taken),
        measure=measure,
        colour=colour,
        wavelengths=tuple(bands),
        pair_wavelengths=pairs,
        says_percent=bool(colour) and bool(re.search("^SPEC_|PCT|%", fields[colour[0]].upper())),
        fault=device.fault,
    )
