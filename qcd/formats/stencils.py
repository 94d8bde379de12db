"""Programs write every patch's XML alike. One is parsed, and the rest are read by the pattern that it gives.

That takes under half the time of parsing each. Anything out of the ordinary is left to the parser.
"""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError, fromstring

# Enough for targets and four modes. Making a stencil costs as much as parsing a hundred elements.
_MOST_STENCILS = 8
_LONGEST = 16_384
# An attribute's value, but for the name of a tag, and the text of an element that has no children.
_VALUE = re.compile(r'(?<!Tag Name=")(?<==")[^"<>]*(?=")|(?<=>)\s*[^<>"\s][^<>"]*(?=</)')
_UNUSUAL = re.compile(r"<[!?]|xmlns|'")


@dataclass(frozen=True)
class _Stencil:
    pattern: re.Pattern[str]
    element: Element
    # Where each of the pattern's groups goes: an element, and its attribute or else None for its text.
    slots: list[tuple[Element, str | None]]

    def filled(self, found: re.Match[str]) -> Element:
        for (element, attribute), value in zip(self.slots, found.groups(), strict=True):
            if attribute:
                element.set(attribute, value)
            else:
                element.text = value
        return self.element


def leading_run(text: str, tag: str, rename: Callable[[str], str]) -> Generator[Element, None, str]:
    """Yields the first run of `tag` elements, each valid until the next, and returns the XML without them."""
    opening = re.compile(rf"<((?:\w{{1,40}}:)?{tag})\s")
    first = opening.search(text)
    if first is None or "<!" in text[: first.start()]:
        return text
    start = at = first.start()
    end = text.find("&", start) % (len(text) + 1)  # references are the parser's work
    stencils: list[_Stencil] = []
    while True:
        for stencil in reversed(stencils):
            if found := stencil.pattern.match(text, at, end):
                yield stencil.filled(found)
                at = found.end()
                break
        else:
            begun = opening.match(text, at) if len(stencils) < _MOST_STENCILS else None
            sample, closing, _ = text[at : min(at + _LONGEST, end)].partition(f"</{begun and begun[1]}>")
            if not (begun and closing and (made := _stencil(sample + closing, rename))):
                # The lines keep their numbers, for messages.
                return text[:start] + "\n" * text.count("\n", start, at) + text[at:]
            stencils.append(made)


def _stencil(sample: str, rename: Callable[[str], str]) -> _Stencil | None:
    if _UNUSUAL.search(sample):
        return None
    parts = _VALUE.split(sample)
    marked = "".join(f"{part}'{number}" for number, part in enumerate(parts[:-1])) + parts[-1]
    try:
        root = fromstring(re.sub(r"(</?)\w+:", r"\1", marked))
    except ParseError:
        return None
    slots: dict[str, tuple[Element, str | None]] = {}
    for element in root.iter():
        element.tag = rename(element.tag)
        slots |= {value: (element, name) for name, value in [*element.items(), (None, element.text or "")]}
    marks = [f"'{number}" for number in range(len(parts) - 1)]
    if not slots.keys() >= set(marks):
        return None
    groups = ['([^"]*)' if slots[mark][1] else "([^<]*)" for mark in marks]
    pattern = "".join(re.escape(part) + group for part, group in zip(parts, [*groups, r"\s*"], strict=True))
    return _Stencil(re.compile(pattern), root, [slots[mark] for mark in marks])
