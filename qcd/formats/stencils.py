"""Programs write every patch's XML alike. One is parsed, and the rest are read by the pattern that it gives.

That takes a third of the time of parsing each. Anything out of the ordinary is left to the parser.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from xml.etree.ElementTree import Element, ParseError, fromstring

from qcd.formats.markup import local_name

# The texts that are wanted of one element, in groups of two or more.
Texts = Sequence[tuple[str, ...]]
# It may choose by tags and by the Name of a Tag, but by no other value, and must give each text as it stands.
Picker = Callable[[Element], Texts]

# Enough for targets and four modes. Making a stencil costs as much as parsing a hundred elements.
_MOST_STENCILS = 8
_LONGEST = 16_384
# An attribute's value, but for the name of a tag, and the text of an element that has no children.
_VALUE = re.compile(r'(?<!Tag Name=")(?<==")[^"<>]*(?=")|(?<=>)\s*[^<>"\s][^<>"]*(?=</)')
_UNUSUAL = re.compile(r"<[!?]|xmlns|'")


@dataclass(frozen=True)
class _Stencil:
    pattern: re.Pattern[str]
    # The picked texts that are the same in every match, such as the names of tags.
    fixed: tuple[str, ...]
    # Each takes one group of texts from the pattern's groups followed by `fixed`.
    getters: list[Callable[[tuple[str, ...]], tuple[str, ...]]]


def take_leading_run(text: str, tag: str, pick: Picker, take: Callable[[Texts], None]) -> str:
    """Has `take` called for each of the first run of `tag` elements, and returns the XML without them."""
    opening = re.compile(rf"<((?:\w{{1,40}}:)?{tag})\s")
    first = opening.search(text)
    if first is None or "<!" in text[: first.start()]:
        return text
    start = at = first.start()
    # References, such as &amp;, are the parser's work.
    end = reference if (reference := text.find("&", start)) >= 0 else len(text)
    stencils: list[_Stencil] = []
    while True:
        for stencil in stencils:
            if found := stencil.pattern.match(text, at, end):
                texts = found.groups() + stencil.fixed
                take([getter(texts) for getter in stencil.getters])
                at = found.end()
                break
        else:
            begun = opening.match(text, at) if len(stencils) < _MOST_STENCILS else None
            sample, closing, _ = text[at : min(at + _LONGEST, end)].partition(f"</{begun and begun[1]}>")
            if not (begun and closing and (made := _stencil(sample + closing, pick))):
                # The lines keep their numbers, for messages.
                return text[:start] + "\n" * text.count("\n", start, at) + text[at:]
            stencils.insert(0, made)


def _stencil(sample: str, pick: Picker) -> _Stencil | None:
    """Each value of the sample gives way to a numbered mark. The marks that are picked show which are wanted."""
    if _UNUSUAL.search(sample):
        return None
    *parts, ending = _VALUE.split(sample)
    marks = [f"'{number}" for number in range(len(parts))]
    marked = "".join(part + mark for part, mark in zip(parts, marks, strict=True)) + ending
    try:
        root = fromstring(re.sub(r"(</?)\w+:", r"\1", marked))
    except ParseError:
        return None
    groups: dict[str, str] = {}
    for element in root.iter():
        element.tag = local_name(element.tag)
        groups |= dict.fromkeys(element.attrib.values(), '([^"]*)') | {element.text or "": "([^<]*)"}
    if not groups.keys() >= set(marks) or any(tag.get("Name") in marks for tag in root.iter("Tag")):
        return None
    pattern = "".join(re.escape(part) + groups[mark] for part, mark in zip(parts, marks, strict=True))
    picked = pick(root)
    texts = list(dict.fromkeys([*marks, *(text for group in picked for text in group)]))
    getters = [itemgetter(*map(texts.index, group)) for group in picked]
    return _Stencil(re.compile(pattern + re.escape(ending) + r"\s*"), tuple(texts[len(marks) :]), list(getters))
