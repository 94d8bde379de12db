"""What files call their inks, and the one name and order that each gets here."""

import re
import unicodedata
from collections.abc import Sequence

from qcd.formats.header import Header
from qcd.inks import CMYK, RGB, Inks

_PROCESS = {"CYAN": "C", "MAGENTA": "M", "YELLOW": "Y", "BLACK": "K"} | {ink: ink for ink in CMYK}
# The letters of column names such as CMYKOG_O. Argyll has all but V, and writes a light ink in lower case.
LETTERS = {"O": "Orange", "R": "Red", "G": "Green", "B": "Blue", "W": "White", "V": "Violet"}
_WEAKER = {"c": "cyan", "m": "magenta", "y": "yellow", "k": "black"}
_STRENGTHS = {"": "Light", "1": "Light light", "2": "Medium"}

_LOGO_NAME = re.compile(r"""InkName\s*=\s*'(.{0,200}?)'(?=\s+Ink\w+\s*=|[\s"]*$)""", re.IGNORECASE)
_ISO_NAME = re.compile(r"\d{1,2}[\s,;]+(\d{1,2})[\s,;]+(\S.*)")


def ink_name(written: str) -> str:
    """C, M, Y or K for a process ink, however it is spelt, and otherwise the file's own name."""
    name = " ".join(unicodedata.normalize("NFC", written).split())
    return (
        name.title() if name.title() in LETTERS.values() else _PROCESS.get(name.upper().removeprefix("PROCESS "), name)
    )


def lettered_ink(letter: str, has_light_inks: bool = False) -> str:
    if has_light_inks and letter[-1] in _WEAKER and letter[:-1] in _STRENGTHS:
        return f"{_STRENGTHS[letter[:-1]]} {_WEAKER[letter[-1]]}"
    return LETTERS.get(letter.upper()) or ink_name(letter)


def numbered_inks(count: int) -> Inks:
    """For channels that have only numbers, as in 7CLR_1. Every vendor puts the process inks first."""
    process = CMYK if count >= len(CMYK) else ()
    return (*process, *(f"Ink {number}" for number in range(len(process) + 1, count + 1)))


def as_header_names(inks: Inks, header: Header) -> Inks:
    """With the names that MeasureTool, ISO 28178 or i1Profiler give each channel in the header."""
    iso = {int(found[1]): found[2] for found in map(_ISO_NAME.match, header.values("PROCESSCOLOR_ID")) if found}

    def stated(number: int) -> str:
        logo = _LOGO_NAME.search(header.written.get(f"LGOMCCHANNEL{number:02}", [""])[0])
        plus = header.get(f"PLUS_{number - len(CMYK)}_COLOR") or ""
        return logo[1].replace('""', '"') if logo else iso.get(number) or plus.partition("|")[0]

    return named_inks([ink_name(stated(number)) or ink for number, ink in enumerate(inks, 1)])


def named_inks(names: Sequence[str]) -> Inks:
    """Three real inks called R, G and B are spelt out, so that they are not taken for an RGB printer's channels."""
    return tuple(LETTERS[name] for name in names) if sorted(names) == sorted(RGB) else tuple(names)


def process_first(inks: Inks) -> list[int]:
    """The positions in the order C, M, Y, K, then the others as they stand."""
    return sorted(range(len(inks)), key=lambda at: CMYK.index(inks[at]) if inks[at] in CMYK else len(CMYK))
