"""XML from outside: no entities, and bounded size and depth."""

import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers import expat

from qcd.formats.errors import FormatError, Incomplete
from qcd.formats.limits import MAX_XML_DEPTH, MAX_XML_TAGS, enforce

_CHUNK = 2**16
_LONG_NAMESPACE = re.compile(r"""xmlns[^=]{0,200}=\s*(?:"[^"]{1001}|'[^']{1001})""")
_CUT_SHORT = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


@lru_cache(maxsize=256)
def local_name(tag: str) -> str:
    return tag.rpartition("}")[2].replace("Colour", "Color")


def require_safe(text: str) -> None:
    """To be called before any of the text is parsed."""
    # Entities can only be declared in a DOCTYPE. Refusing that is safe, and faster than defusedxml.
    if "<!DOCTYPE" in text:
        raise FormatError("XML with a DOCTYPE or entities is not read")
    if _LONG_NAMESPACE.search(text):  # it is copied into every tag's name
        raise FormatError("too large: the limit is 1,000 characters in an XML namespace")
    if len(text) > MAX_XML_TAGS:
        enforce(text.count("<"), MAX_XML_TAGS, "XML tags")


def closed_elements(text: str, root: str, wanted: set[str], held: int) -> Iterator[Element]:
    """Each wanted element as it closes, with plain tag names. It is emptied once the caller has seen it.

    At most `held` other elements may pile up in memory.
    """
    open_at: list[int] = []
    alive = 0
    for event, element in _events(text):
        if event == "start":
            element.tag = local_name(element.tag)
            if not open_at and element.tag != root:
                raise FormatError(f"not a measurement: XML, but not {root}")
            open_at.append(alive)
            alive += 1
            if len(open_at) > MAX_XML_DEPTH or alive > held:
                enforce(len(open_at), MAX_XML_DEPTH, "levels of XML nesting")
                enforce(alive, held, "XML elements besides the patches' own")
        else:
            before = open_at.pop()
            if element.tag in wanted:
                yield element
                element.clear()
                alive = before + 1


def _events(text: str) -> Iterator[tuple[str, Element]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    try:
        untagged = 0
        for start in range(0, len(text), _CHUNK):
            parser.feed(text[start : start + _CHUNK])
            untagged += _CHUNK
            if events := list(parser.read_events()):
                untagged = 0
            # The parser starts an unfinished tag afresh with each chunk, which takes quadratic time.
            enforce(untagged, 64 * _CHUNK, "characters in one XML element")
            yield from events  # type: ignore[misc]
        parser.close()
        yield from parser.read_events()  # type: ignore[misc]
    except ParseError as error:
        line = error.position[0]
        if error.code in _CUT_SHORT:
            raise Incomplete(f"cut short (truncated) at line {line}: the XML is not closed") from None
        raise FormatError(f"line {line}: broken XML: {expat.errors.messages[error.code]}") from None
