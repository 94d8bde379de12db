"""Columns that may or may not be inks, such as "V" or "House Green". Their values decide."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from qcd.formats.inks import ink_name, lettered_ink
from qcd.layout import Floats

# No chart stays below this much ink, while fractions and densities all do.
LEAST_TOP_TONE = 3.0
# An ink is absent from at least this share of any strip's patches. A count or a score is seldom zero.
_LEAST_ABSENT = 0.25

_PERCENT = re.compile(r"[\s_]{0,4}[(\[]?%[)\]]?$")
_INK_WORD = re.compile(
    r"^[CMYKORGBVW]$|(?<![A-Z])(?:CYAN|MAGENTA|YELLOW|BLACK|ORANGE|GREEN|VIOLET|RED|BLUE|PURPLE|PINK|BROWN|GOLD|SILVER"
    r"|WHITE|VARNISH|PANTONE|PMS|HKS|SPOT)(?![A-Z])",
    re.IGNORECASE,
)
_PREVIEW = ("Red", "Green", "Blue")


def names_an_ink(field: str) -> bool:
    return bool(_INK_WORD.search(_title(field)))


def inks_among(fields: Sequence[str], columns: Mapping[int, Floats], beside_inks: bool) -> dict[int, str]:
    """The ink of each column that holds tones. A column is (patches,), with NaN where a cell is no number."""
    inks = {at: _ink(fields[at]) for at, values in columns.items() if _has_tones(values)}
    named = {at for at in inks if names_an_ink(fields[at])}
    preview = {at for at in named if inks[at] in _PREVIEW}
    if len(preview) == len(_PREVIEW) and not _could_be_inks([columns[at] for at in preview]):
        named -= preview
    may_add = beside_inks or bool(named)
    return {at: ink for at, ink in inks.items() if at in named or (may_add and ink and _is_plainly_an_ink(columns[at]))}


def _title(field: str) -> str:
    return _PERCENT.sub("", field[:200].strip())


def _ink(field: str) -> str:
    title = _title(field)
    return lettered_ink(title) if len(title) == 1 else ink_name(title)


def _has_tones(values: Floats) -> bool:
    return bool((values > LEAST_TOP_TONE).any() and np.isnan(values).mean() < 0.5)


def _could_be_inks(columns: Sequence[Floats]) -> bool:
    """Red, green and blue beside other inks are more often the patch's colour on a screen, on 0-255."""
    return bool(np.nanmax(columns) <= 100 and np.nanmin(columns) == 0)


def _is_plainly_an_ink(values: Floats) -> bool:
    return bool(np.nanmin(values) == 0 and np.nanmax(values) == 100 and (values == 0).mean() >= _LEAST_ABSENT)
