"""The measurements that a profile was built from, in its `CxF ` or `targ` tag."""

import struct
import zlib

from qcd.formats.errors import FormatError, Incomplete
from qcd.formats.limits import MAX_UNPACKED_BYTES, enforce
from qcd.formats.patches import Context
from qcd.formats.text import decode, read_text
from qcd.sheet import Reading

_TAG_TABLE = 132
_TAG = struct.Struct(">4sII")
_MOST_TAGS = 1_000
_COMPRESSED_FROM = {b"ZXML": 12, b"zut8": 8, b"zxml": 8}


def read_icc(data: bytes, context: Context) -> list[Reading]:
    size = max(int.from_bytes(data[:4]), _TAG_TABLE)
    if len(data) < size:
        raise Incomplete(f"cut short (truncated): the ICC profile has {len(data):,} of its {size:,} bytes")
    tags = _tags(data)
    layout: list[Reading] = []
    fault = None
    for name in ("CxF ", "targ"):
        if name not in tags:
            continue
        offset, length = tags[name]
        try:
            readings = read_text(decode(_content(data[offset : offset + length])), context)
        except FormatError as error:
            fault = FormatError(f"the ICC profile's {name.strip()} tag: {error}", error.readings)
            continue
        if readings[0].spectra is not None or readings[0].lab is not None:
            return readings
        layout = readings
    if layout and not fault:
        return layout
    raise fault or FormatError("no measurements: the ICC profile has no CxF or targ tag")


def _tags(data: bytes) -> dict[str, tuple[int, int]]:
    count = int.from_bytes(data[_TAG_TABLE - 4 : _TAG_TABLE])
    end = _TAG_TABLE + count * _TAG.size
    if count > _MOST_TAGS or end > len(data):
        raise FormatError("the ICC profile's table of tags is damaged")
    entries = _TAG.iter_unpack(data[_TAG_TABLE:end])
    return {name.decode("latin-1"): (offset, length) for name, offset, length in entries}


def _content(tag: bytes) -> bytes:
    """A tag's text, after its type and reserved bytes. Three types hold it as a zlib stream."""
    if (start := _COMPRESSED_FROM.get(tag[:4])) is None:
        return tag[8:]
    try:
        text = zlib.decompressobj().decompress(tag[start:], MAX_UNPACKED_BYTES + 1)
    except zlib.error:
        raise FormatError("its compressed data is damaged") from None
    enforce(len(text), MAX_UNPACKED_BYTES, "bytes unpacked")
    return text
