"""The GretagMacbeth Spectrolino. Written from ArgyllCMS's account of it, and never tried on hardware.

A request is ";", hex pairs and CR LF; a reply has ":" in front instead. Numbers are little-endian.
"""

import re
import struct
from dataclasses import dataclass
from functools import cache
from typing import NoReturn

import numpy as np

from qcd import formats
from qcd.drivers import calibration
from qcd.drivers.gathering import PatchGatherer, is_blank
from qcd.drivers.link import Link, NoAnswer
from qcd.sheet import WAVELENGTHS, Reading

# Each rate's code, in the order in which they are probed.
RATES = {9600: "27", 19200: "28", 57600: "99", 28800: "98", 4800: "26", 2400: "25", 1200: "24", 600: "23", 300: "22"}

_SPECTRUM = re.compile(rb":B90900([0-9A-F]{300})[\r\n]")
_IDENTITY = re.compile(rb":31[0-9A-F]{36}([0-9A-F]{4})[0-9A-F]{0,64}[\r\n]")
_SPECTRUM_OR_ERROR = re.compile(rb":(?:B9|25|26)[^\r\n]{0,400}\r?\n")
_MODES = {1: "M0", 5: "M2", 2: "M3"}
_OTHER_FILTERS = {3: " (D65 filter)", 6: " (custom filter)"}
_COLORIMETRY = "1601010300"  # status T, absolute, D50, 2°
_SETTINGS = (
    "5A010405",  # reset, keeping the link
    "4A",  # the white tile's values as the factory measured them
    _COLORIMETRY,
    "4D9B",  # reflection
    _COLORIMETRY,
)
_BUTTON_ON = "33000000"
_ACKNOWLEDGED = b"\x1f\0\0"
_WHITE_OK = b"\x25\x13"
_CALIBRATION_DUE = "needs a white calibration: put it on its white tile and run `qcd calibrate`"
_TROUBLE = {
    0x02: "has a power fault: check its mains adapter",
    0x04: "has a lamp fault: have it serviced",
    0x06: "has its filter out of position: seat it, then calibrate on the white tile",
    0x15: "is not ready: measure again",
    0x32: _CALIBRATION_DUE,
    0x37: "has no valid measurement: measure again",
}
_BUTTON_SECONDS = 0.1
_TRIES = 3
# ArgyllCMS's waits: for a reply, for a measurement, and for a reset.
_REPLY_SECONDS, _MEASURING_SECONDS, _RESET_SECONDS = 6.0, 12.0, 18.0


@dataclass(frozen=True)
class _Spot:
    spectrum: tuple[float, ...]
    filter: int
    is_calibrated: bool
    errors: int

    @property
    def is_valid(self) -> bool:
        return self.is_calibrated and not self.errors


def _spot(line: bytes) -> _Spot | None:
    """None for anything but an intact spectrum reply. There is no checksum, so the values must make sense."""
    found = _SPECTRUM.search(line)
    if found is None:
        return None
    *spectrum, reference, filter_, errors = struct.unpack("<36fBB2xH", bytes.fromhex(found[1].decode()))
    spot = _Spot(tuple(spectrum), filter_, reference == 1, errors)
    return None if spot.is_valid and not all(-0.1 < value < 2 for value in spectrum) else spot


class SpectrolinoGatherer(PatchGatherer):
    """Spectrum replies, one for each press of the button, and the identity reply that came before them."""

    def __init__(self, pause: float | None, expected: int) -> None:
        super().__init__(pause or 120.0, expected)
        self._spots: list[_Spot] = []
        self._serial_number: str | None = None

    def _take(self, line: bytes) -> None:
        spot = _spot(line)
        if identity := _IDENTITY.search(line):
            self._finish("the instrument was set up again")
            self._context = identity[0]
            self._serial_number = str(int.from_bytes(bytes.fromhex(identity[1].decode()), "little"))
        elif spot is None or not spot.is_valid:
            self._note(line, is_noise=not is_blank(line))
        else:
            if self._spots and spot.filter != self._spots[0].filter:
                self._finish("the filter was changed")
            self._spots.append(spot)
            self._note(line)
            if len(self._spots) == self._expected:
                self._finish()

    def _count(self) -> int:
        return len(self._spots)

    def _build(self) -> Reading:
        spots, self._spots = self._spots, []
        return Reading(
            ids=formats.CountedIds.of(len(spots)),
            wavelengths=WAVELENGTHS,
            spectra=np.array([spot.spectrum for spot in spots]),
            mode=_MODES.get(spots[0].filter),
            instrument="GretagMacbeth Spectrolino" + _OTHER_FILTERS.get(spots[0].filter, ""),
            serial_number=self._serial_number,
        )


def run(link: Link) -> NoReturn:
    """Set the instrument up, then fetch a spectrum at each press of its button.

    It calibrates only when a person says that it stands on its tile: it would take any white paper for that.
    """
    _connect(link)
    _require(link, _BUTTON_ON)
    _ask(link, "07", "12")  # Forget any press from before.
    folder = link.recorder.folder
    calibration.take(folder)  # An older request is dropped: the instrument may have left its tile since.
    # This fault stands until the next calibration, whatever passing fault is shown meanwhile.
    link.instrument_fault = due = f"the Spectrolino {_CALIBRATION_DUE}"
    standing: str | None = due
    link.listening = True
    while True:
        reply = _ask(link, "07", "12")
        state = reply[1] if reply[0] == 0x12 else None
        if state == 1:
            standing = standing if _fetch(link) else due
            link.instrument_fault = link.instrument_fault or standing
        elif state in (2, 3):
            link.instrument_fault = standing = None
        elif calibration.take(folder):
            link.instrument_fault = standing = _calibrate(link)
            calibration.answer(folder, standing)
        else:
            if reply[0] == 0x25 and reply[1]:
                link.instrument_fault = _trouble(reply)
            link.rest(_BUTTON_SECONDS)
            link.recorder.note_silence()


def _connect(link: Link) -> None:
    for _ in link.rates(RATES):
        link.send(b";00\r\n")
        if link.reply(_replies("0B"), 0.5):
            break
    else:
        raise link.no_answer("Spectrolino")
    _require(link, "4D1F")  # No handshake, as a thread does nothing but read.
    if not link.has_fixed_rate:
        link.send(f";4D{RATES[link.baud]}\r\n".encode())
        link.reply(_replies("1F"), 0.5)  # The change of rate may garble this.
        link.set_rate(link.baud)
    identity = _ask(link, "2B", "31")
    if identity[:1] != b"\x31" or identity[33:34] != b"\x02":
        raise NoAnswer("the instrument is not a Spectrolino: check the source's protocol")
    link.recorder.record(b":" + identity.hex().upper().encode() + b"\n")
    for request in _SETTINGS:
        _require(link, request)


def _calibrate(link: Link) -> str | None:
    """Why it failed, or None."""
    reply = _ask(link, "220907", "25", _MEASURING_SECONDS, tries=1)
    _ask(link, "07", "12")  # The calibration is no patch.
    return None if reply == _WHITE_OK else _trouble(reply)


def _fetch(link: Link) -> bool:
    """Whether the instrument is still calibrated. A damaged reply is asked for again."""
    for _ in range(_TRIES):
        link.send(b";B80900\r\n")
        # At 300 baud the reply alone takes 10 s.
        line = link.reply(_SPECTRUM_OR_ERROR, _REPLY_SECONDS + 3100 / link.baud, is_reading=True)
        if line and (spot := _spot(line)):
            calibrated = spot.is_calibrated and not spot.errors & 0x8000
            trouble = f"refused a reading (errors {spot.errors:04X}): measure that patch again"
            link.instrument_fault = (
                None if spot.is_valid else f"the Spectrolino {trouble if calibrated else _CALIBRATION_DUE}"
            )
            if not calibrated:
                # The operator may not have noticed and gone on, so later patches would be out of place.
                link.recorder.end("the instrument lost its calibration")
            return calibrated
    # The operator heard a good reading and goes on, so later patches would be out of place.
    link.recorder.end("a reading could not be fetched")
    error = re.fullmatch(rb":(2[56][0-9A-F]{2})\s*", line or b"")
    link.instrument_fault = _trouble(bytes.fromhex(error[1].decode()) if error else b"\x26\0")
    return True


@cache
def _replies(kind: str) -> re.Pattern[bytes]:
    """A reply of that kind, or an error in its place."""
    return re.compile(rb":(?:%b|25|26)(?:[0-9A-F]{2}){1,200}\r?\n" % kind.encode())


def _ask(link: Link, request: str, kind: str, timeout: float = _REPLY_SECONDS, tries: int = _TRIES) -> bytes:
    for _ in range(tries):
        link.send(f";{request}\r\n".encode())
        if line := link.reply(_replies(kind), timeout):
            return bytes.fromhex(line[1:].decode())
    raise NoAnswer("the Spectrolino stopped answering: check its power and cable")


def _require(link: Link, request: str) -> None:
    reply = _ask(link, request, "1F", _RESET_SECONDS, tries=1)
    if reply != _ACKNOWLEDGED:
        raise NoAnswer(f"the Spectrolino answered ;{request} with :{reply.hex().upper()}: switch it off and on")


def _trouble(reply: bytes) -> str:
    if reply[0] == 0x26:
        return "the Spectrolino's replies are garbled: check its cable, then measure the sheet again"
    return f"the Spectrolino {_TROUBLE.get(reply[1], 'reports a fault: switch it off and on')} (error {reply[1]:02X})"
