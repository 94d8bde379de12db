"""Readings and other tables as CGATS text."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from qcd.errors import InputError
from qcd.formats.header import INTERPRETED, Header, keyword
from qcd.formats.inks import LETTERS
from qcd.formats.patches import Positions
from qcd.inks import CMYK, RGB, Inks, ink_title
from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS, Reading

Keywords = Mapping[str, object] | Iterable[tuple[str, object]]

_STANDARD_KEYWORDS = {
    "CREATED",
    "DESCRIPTOR",
    "FILTER",
    "INSTRUMENTATION",
    "MEASUREMENT_SOURCE",
    "ORIGINATOR",
    "SAMPLE_BACKING",
    "SERIAL",
    "WEIGHTING_FUNCTION",
}
_REWRITTEN = re.compile(r"CGATS\.17|KEYWORD|NUMBER_OF_\w+|ORIGINATOR|DESCRIPTOR|SPECTRAL_\w+|LGOMC\w+|MAX_DEVICE_VALUE")
_FILTERS = {"M0": "no", "M1": "D50", "M2": "UVcut", "M3": "Polarizer"}
_ARGYLL_FILTERS = {"M2": "UVCUT", "M3": "POLARIZED"}
# In the order in which Argyll spells a set of inks.
_ARGYLL_LETTERS = "CMYKORGBW"
_LAB_FIELDS = ["LAB_L", "LAB_A", "LAB_B"]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Programs that look for the marks anywhere in a line must not find them in someone's text.
_MARK = re.compile(r"(BEGIN|END)_(?=DATA)", re.IGNORECASE)
# Other readers take 1A, 1E5 or 007 for a number unless it is quoted.
_BARE = re.compile(r"(?!KEYWORD$)[A-Za-z][A-Za-z0-9_.-]*|0|[1-9][0-9]{0,8}")


def write_table(fields: Sequence[str], rows: Iterable[Sequence[object]], keywords: Keywords = ()) -> bytes:
    """Any CGATS.17 table. Numbers are written as numbers, and all else as text."""
    return _document("CGATS.17", _keyword_lines(keywords), fields, ["\t".join(map(_cell, row)) for row in rows])


def write_cgats(reading: Reading) -> bytes:
    """An export as i1Profiler writes it, which reads back as the same reading."""
    fields: list[str] = []
    columns: list[list[str]] = []
    ids = None if isinstance(reading.ids, Positions) and reading.tones is None else reading.ids
    labels = {"SAMPLE_ID": ids, "SAMPLE_NAME": reading.names, "SIDE": reading.sides, "ZONE": reading.zones}
    for name, cells in labels.items():
        if cells is not None:
            fields.append(name)
            columns.append([_cell(cell) for cell in cells])
    device: list[str] = []
    if reading.tones is not None:
        fields += tone_fields(reading.inks)
        if reading.inks == RGB:
            device = _keyword_lines({"MAX_DEVICE_VALUE": 255})
        elif reading.inks != CMYK:
            device = _ink_lines(reading.inks)
        columns.append(_decimals(reading.tones * 2.55, 6) if reading.inks == RGB else _decimals(reading.tones, 4))
    if reading.spectra is not None and reading.wavelengths is not None:
        fields += [f"SPECTRAL_NM{band:.8g}" for band in reading.wavelengths]
        columns.append(_decimals(reading.spectra, 6))
    elif reading.lab is not None:
        fields += _LAB_FIELDS
        columns.append(_decimals(reading.lab, 4))
    source = f"MeasurementCondition={reading.mode} Filter={_FILTERS[reading.mode]}" if reading.mode else None
    keywords = {
        **_provenance(reading),
        "INSTRUMENTATION": reading.instrument,
        "MEASUREMENT_SOURCE": source,
        "CREATED": reading.measured_at and reading.measured_at.isoformat(),
    }
    header = _keyword_lines(keywords) + device + _remarks(reading)
    return _document("CGATS.17", header, fields, ["\t".join(row) for row in zip(*columns, strict=True)])


def write_ti3(reading: Reading) -> bytes:
    """An Argyll .ti3 file, from which `colprof` builds a profile."""
    from qcd.colorimetry import cie

    lab = cie.reading_lab(reading)
    if reading.tones is None or lab is None or np.isnan(reading.tones).any():
        raise InputError("a .ti3 file needs tones and a measurement for every patch")
    space, device_fields, device = _argyll_device(reading.inks)
    keywords = {
        **_provenance(reading),
        "CREATED": reading.measured_at and reading.measured_at.isoformat(),
        "DEVICE_CLASS": "OUTPUT",
        "COLOR_REP": f"{space}_LAB",
        "TARGET_INSTRUMENT": reading.instrument,
        "INSTRUMENT_FILTER": _ARGYLL_FILTERS.get(reading.mode or ""),
        "MEASUREMENT_CONDITION": reading.mode,
    }
    fields = ["SAMPLE_ID", *device_fields, *_LAB_FIELDS]
    columns = [[_cell(label) for label in reading.ids], _decimals(reading.tones, 4), _decimals(lab, 4)]
    if reading.spectra is not None and reading.wavelengths is not None:
        keywords["SPECTRAL_BANDS"] = len(WAVELENGTHS)
        keywords["SPECTRAL_START_NM"], keywords["SPECTRAL_END_NM"] = WAVELENGTHS[0], WAVELENGTHS[-1]
        fields += [f"SPEC_{band:.0f}" for band in WAVELENGTHS]
        columns.append(_decimals(cie.resample(reading.spectra, reading.wavelengths) * 100, 4))
    rows = ["\t".join(row) for row in zip(*columns, strict=True)]
    return _document("CTI3", _keyword_lines(keywords) + device, fields, rows)


def tone_fields(inks: Inks) -> list[str]:
    if inks in (CMYK, RGB):
        return [f"{''.join(inks)}_{ink}" for ink in inks]
    return [f"{len(inks)}CLR_{number}" for number in range(1, len(inks) + 1)]


def _ink_lines(inks: Inks) -> list[str]:
    """Each channel's name, as MeasureTool gives it."""
    lines = []
    for number, ink in enumerate(inks, 1):
        key, name = f"LGOMCCHANNEL{number:02}", _plain(ink_title(ink)).replace('"', '""')
        lines += [f'KEYWORD\t"{key}"', f"{key}\t\"InkName = '{name}'\""]
    return lines


def _argyll_device(inks: Inks) -> tuple[str, list[str], list[str]]:
    """Argyll's name for the set, its fields, and header lines. An ink that it has no letter for borrows one."""
    if inks in (CMYK, RGB):
        return "iRGB" if inks == RGB else "CMYK", tone_fields(inks), []
    known = {name: letter for letter in _ARGYLL_LETTERS for name in (letter, LETTERS.get(letter, letter))}
    letters: dict[str, str] = {}
    for ink in sorted(inks, key=lambda ink: ink not in known):
        wishes = known.get(ink, "") + ("K" if len(inks) == 1 else "BRGOWKCMY")
        letters[ink] = next(letter for letter in wishes if letter not in letters.values())
    space = "".join(sorted(letters.values(), key=_ARGYLL_LETTERS.index))
    return space, [f"{'GRAY' if space == 'K' else space}_{letters[ink]}" for ink in inks], _ink_lines(inks)


def _provenance(reading: Reading) -> dict[str, object]:
    header = Header().add(map(keyword, reading.header.splitlines()))
    return {
        "ORIGINATOR": header.get("ORIGINATOR") or "qcd",
        "DESCRIPTOR": header.get("DESCRIPTOR"),
        "SERIAL": reading.serial_number,
        "SAMPLE_BACKING": reading.backing,
    }


def _remarks(reading: Reading) -> list[str]:
    """The rest of the header as comments, so that routes and job names still find it."""
    keyed = ((keyword(line)[0], line) for line in reading.header.splitlines() if line.strip())
    kept = (line for key, line in keyed if key not in INTERPRETED and not _REWRITTEN.fullmatch(key))
    return ["# " + _plain(line.removeprefix("# ")).replace('"', "'") for line in kept]


def _plain(text: object) -> str:
    return _MARK.sub(r"\1 ", _CONTROL.sub(" ", str(text)))


def _name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]", "_", _MARK.sub(r"\1", text))


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.4f}"
    if isinstance(value, int | np.integer):
        return str(value)
    text = "" if value is None else _plain(value)
    return text if _BARE.fullmatch(text) else '"' + text.replace('"', '""') + '"'


def _decimals(values: Floats, places: int) -> list[str]:
    row = "\t".join([f"%.{places}f"] * values.shape[1])
    return [(row % tuple(numbers)).replace("nan", '""') for numbers in values.tolist()]


def _keyword_lines(keywords: Keywords) -> list[str]:
    lines = []
    for key, value in keywords.items() if isinstance(keywords, Mapping) else keywords:
        if value is None:
            continue
        name, text = _name(key), _plain(value).replace('"', "'")
        if name not in _STANDARD_KEYWORDS:
            lines.append(f'KEYWORD\t"{name}"')
        lines.append(f'{name}\t"{text}"')
    return lines


def _document(kind: str, header: list[str], fields: Sequence[str], rows: list[str]) -> bytes:
    lines = [kind, "", *header, "", f"NUMBER_OF_FIELDS\t{len(fields)}"]
    lines += ["BEGIN_DATA_FORMAT", "\t".join(map(_name, fields)), "END_DATA_FORMAT", ""]
    lines += [f"NUMBER_OF_SETS\t{len(rows)}", "BEGIN_DATA", *rows, "END_DATA", ""]
    return "\n".join(lines).encode()
