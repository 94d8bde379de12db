"""The pieces of CGATS text, in which whatever a person typed stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from qcd.inks import CMYK, RGB, Inks, ink_title
from qcd.layout import Floats

Keywords = Mapping[str, object] | Iterable[tuple[str, object]]

LAB_FIELDS = ["LAB_L", "LAB_A", "LAB_B"]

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
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# Programs that look for the marks anywhere in a line must not find them in someone's text.
_MARK = re.compile(r"(BEGIN|END)_(?=DATA)", re.IGNORECASE)
# Other readers take 1A, 1E5 or 007 for a number unless it is quoted.
_BARE = re.compile(r"(?!KEYWORD$)[A-Za-z][A-Za-z0-9_.-]*|0|[1-9][0-9]{0,8}")


def one_line(text: object) -> str:
    return _CONTROL.sub(" ", str(text))


def plain(text: object) -> str:
    return _MARK.sub(r"\1 ", one_line(text))


def _name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]", "_", _MARK.sub(r"\1", text))


def cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.4f}"
    if isinstance(value, int | np.integer):
        return str(value)
    text = "" if value is None else plain(value)
    return text if _BARE.fullmatch(text) else '"' + text.replace('"', '""') + '"'


def decimals(values: Floats, places: int) -> list[str]:
    """Each row's cells joined by TABs. NaN is an empty cell."""
    row = "\t".join([f"%.{places}f"] * values.shape[1])
    return [(row % tuple(numbers)).replace("nan", '""') for numbers in values.tolist()]


def keyword_lines(keywords: Keywords) -> list[str]:
    lines = []
    for key, value in keywords.items() if isinstance(keywords, Mapping) else keywords:
        if value is None:
            continue
        name, text = _name(key), plain(value).replace('"', "'")
        if name not in _STANDARD_KEYWORDS:
            lines.append(f'KEYWORD\t"{name}"')
        lines.append(f'{name}\t"{text}"')
    return lines


def tone_fields(inks: Inks) -> list[str]:
    if inks in (CMYK, RGB):
        return [f"{''.join(inks)}_{ink}" for ink in inks]
    return [f"{len(inks)}CLR_{number}" for number in range(1, len(inks) + 1)]


def band_fields(wavelengths: Floats) -> list[str]:
    return [f"SPECTRAL_NM{band:.8g}" for band in wavelengths]


def ink_lines(inks: Inks) -> list[str]:
    """Each numbered channel's name, as MeasureTool gives it."""
    lines = []
    for number, ink in enumerate(() if inks in (CMYK, RGB) else inks, 1):
        key, name = f"LGOMCCHANNEL{number:02}", plain(ink_title(ink)).replace('"', '""')
        lines += [f'KEYWORD\t"{key}"', f"{key}\t\"InkName = '{name}'\""]
    return lines


def document(kind: str, header: list[str], fields: Sequence[str], columns: Sequence[Sequence[str]]) -> bytes:
    """One table. A column may hold several fields' cells, joined by TABs."""
    rows = ["\t".join(row) for row in zip(*columns, strict=True)]
    lines = [kind, "", *header, "", f"NUMBER_OF_FIELDS\t{len(fields)}"]
    lines += ["BEGIN_DATA_FORMAT", "\t".join(map(_name, fields)), "END_DATA_FORMAT", ""]
    lines += [f"NUMBER_OF_SETS\t{len(rows)}", "BEGIN_DATA", *rows, "END_DATA", ""]
    return "\n".join(lines).encode()
