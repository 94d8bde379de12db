"""Byte streams for the parsers, made without the drivers' code."""

import struct

from qcd import formats
from qcd.drivers.cgats_stream import CgatsGatherer
from qcd.drivers.dtp41 import Dtp41Gatherer
from qcd.drivers.lines_stream import LinesGatherer
from qcd.drivers.spectrolino import SpectrolinoGatherer
from tests.drivers.helpers import sheet

NOISE = b"\xfe\x80zz\xff\r\n"


def cgats(number=0, end=b"\r\n", patches=2):
    return formats.write_cgats(sheet(number, patches)).replace(b"\n", end)


def lines(number=0, ids=True, cmyk=True, bands=slice(None), scale=1, between="\t", patches=3):
    reading = sheet(number, patches)
    rows = [
        [label] * ids + [f"{ink:g}" for ink in inks] * cmyk + [f"{value * scale:.5f}" for value in spectrum[bands]]
        for label, inks, spectrum in zip(reading.ids, reading.tones, reading.spectra, strict=True)
    ]
    return [between.join(row).encode() + b"\r\n" for row in rows]


def dtp41(number=0, patches=2):
    rows = lines(number, False, False, slice(2, 33), 100, patches=patches)
    return b"".join(row.replace(b"\r\n", b"\t\r") for row in rows) + b"<00>"


def spot(spectrum, filter_=1, reference=1):
    reply = struct.pack("<3B36f4BH", 0xB9, 9, 0, *spectrum, reference, filter_, 1, 2, 0)
    return b":" + reply.hex().upper().encode() + b"\r\n"


def spots(number=0):
    return b"".join(map(spot, sheet(number, 2).spectra))


IDENTITY = b":31" + b"41" * 18 + b"6712" + b"00" * 19 + b"\r\n"
HEADER = b"SAMPLE_ID C M Y K " + b" ".join(b"%d" % nm for nm in range(380, 731, 10)) + b"\r\n"

# Each parser, and a stream that joins in mid-frame, has noise, two whole sheets, and then breaks off.
CASES = {
    "cgats": (lambda: CgatsGatherer(None), cgats()[-300:] + NOISE + cgats(1) + cgats(2) + cgats(3)[:-100]),
    "lines": (
        lambda: LinesGatherer(None, ("1", "2", "3"), []),
        b"".join([lines()[2][-99:], HEADER, *lines(1), NOISE, b"\r\n", *lines(2), *lines(3)])[:-100],
    ),
    "dtp41": (lambda: Dtp41Gatherer(None, 2, "M0"), dtp41()[-99:] + NOISE + dtp41(1) + dtp41(2) + dtp41(3)[:-99]),
    "spectrolino": (
        lambda: SpectrolinoGatherer(None, 2),
        spots()[-99:] + IDENTITY + NOISE + spots(1) + spots(2) + spots(3)[:-99],
    ),
}


def as_bytes(gathered):
    content = gathered.content
    return content if isinstance(content, bytes) else formats.write_cgats(content)


def gather(gatherer, chunks, interruption=None):
    return [each for chunk in chunks for each in gatherer.feed(chunk)] + gatherer.end(interruption)


def summary(gathered):
    return [(as_bytes(each), each.partial, each.is_noise) for each in gathered]
