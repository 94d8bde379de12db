"""The X-Rite DTP41 strip reader. Written from ArgyllCMS's account of it, and never tried on hardware."""

import re
from typing import NoReturn

import numpy as np

from qcd import formats
from qcd.drivers.gathering import PatchGatherer, is_blank
from qcd.drivers.line_columns import NUMBER
from qcd.drivers.link import Link, NoAnswer
from qcd.errors import InputError
from qcd.sheet import Reading

RATES = (9600, 19200, 38400, 57600, 4800, 2400, 1200, 600, 300)

# ArgyllCMS lays out no longer strip for it.
_MOST_PATCHES = 100
_WAVELENGTHS = np.arange(400.0, 701.0, 10.0)
_STATUS = re.compile(rb"<([0-9A-Fa-f]{2})>")
_WHOLE_REPLY = re.compile(rb"\A.*?" + _STATUS.pattern, re.DOTALL)
_SETTINGS = (
    "0010CF",  # behave as a DTP41
    "0009CF",  # no echo
    "0008CF",  # lines end in CR
    "0000CF",  # English
    "0201CF",  # medium beeper
    "0005CF",  # send only when asked
    "0106CF",  # decimal point
    "0207CF",  # tabs between values
    "020ACF",  # two decimals
    "000CCF",  # no minimum and maximum
    "000DCF",  # errors do not persist
    "000FCF",  # no labels
    "0011CF",  # no motor calibration at power-up
    "181ECF",  # a calibration lasts 24 hours
    "021FCF",  # trailer timeout 2 s
    "01PB",  # button on
    "0113CF",  # strips
    "0019CF",  # reflection
    "0318CF",  # reflectance
    "0417CF",  # spectral
    "0416CF",  # D50, 2°
)
_OK, _MEASURED, _CALIBRATED, _KEY_PRESSED, _DEFAULTS_LOADED, _BUSY, _CALIBRATION_DUE = 0, 1, 2, 3, 4, 0x14, 0x28
_AGAIN = "feed the strip again"
_TROUBLE = {
    0x20: f"could not measure: {_AGAIN}",
    0x21: f"timed out: {_AGAIN}",
    0x22: f"did not recognise the strip: check the layout, patch_length_mm and gap_mm, and {_AGAIN}",
    0x23: f"found a wrong colour: {_AGAIN}",
    0x24: f"found a bad step: {_AGAIN}",
    0x25: f"had a bad pass: {_AGAIN}",
    0x26: f"counted the wrong number of patches: check the layout, and {_AGAIN}",
    0x27: f"had a bad reading: {_AGAIN}",
    _CALIBRATION_DUE: "needs calibration: feed its calibration strip",
    0x29: "failed its calibration: clean the calibration strip and feed it again",
    0x31: "has a lamp fault: have it serviced",
    0x34: "has a drive motor fault: look for a jam",
    0x3C: "has a power fault: check its mains adapter",
    0x3D: "is too hot or too cold",
}
_COMMAND_SECONDS = 1.5
# A reader that is switched off is as silent as an idle one, so it is asked now and then.
_IDLE_SECONDS = 60.0
_STRIP_SECONDS = 30.0


class Dtp41Gatherer(PatchGatherer):
    """The reply to a request for spectra: a line of 31 percentages for each patch, then a status."""

    line_ends = b"\r\n>"

    def __init__(self, pause: float | None, expected: int, mode: str) -> None:
        super().__init__(pause or 10.0, expected)
        self._mode = mode
        self._rows: list[list[float]] = []

    def _take(self, line: bytes) -> None:
        status = _STATUS.search(line)
        values = line[: status.start()] if status else line
        fields = values.translate(None, b"\x00\x11\x13").decode("latin-1").split()
        is_patch = len(fields) == len(_WAVELENGTHS) and all(map(NUMBER.fullmatch, fields))
        if is_patch:
            self._rows.append([float(field.replace(",", ".")) / 100 for field in fields])
        self._note(line, is_noise=not is_patch and not is_blank(values))
        if status:
            code = _code(status[0])
            self._finish(f"the DTP41 sent error {code:02X}" if code > _MEASURED else None)

    def _count(self) -> int:
        return len(self._rows)

    def _build(self) -> Reading:
        rows, self._rows = self._rows, []
        return Reading(
            ids=formats.CountedIds.of(len(rows)),
            wavelengths=_WAVELENGTHS,
            spectra=np.array(rows),
            mode=self._mode,
            instrument="X-Rite DTP41",
        )


def strip_definition(patches: int, length_mm: float, gap_mm: float, key: str) -> str:
    length, gap = round(length_mm * 100), round(gap_mm * 100)
    if patches > _MOST_PATCHES:
        raise InputError(f"{key}.layout has {patches} patches, but a DTP41 reads one strip of at most {_MOST_PATCHES}")
    if not (0 < length <= 9999 and gap <= 9999):
        raise InputError(f"{key}.patch_length_mm and gap_mm must be under 100 for a DTP41")
    return f"{patches:03}{length:04}{gap:04}08DS"


def run(link: Link, strip: str, patches: int) -> NoReturn:
    """Set the reader up, then fetch each strip that the operator feeds it."""
    _connect(link)
    for command in (*_SETTINGS, strip):
        _require(link, command)
    link.listening = True
    while True:
        status = link.reply(_STATUS, _IDLE_SECONDS)
        code = _code(status) if status else _ask(link, "", _STRIP_SECONDS)
        if status and code in (_OK, _MEASURED):
            code = _fetch(link, patches)
        elif code in (_OK, _KEY_PRESSED, _BUSY):
            continue
        if code == _DEFAULTS_LOADED:
            raise NoAnswer("the DTP41 was reset: qcd is setting it up again")
        link.instrument_fault = _trouble(code)
        if code != _OK:
            _ask(link, "CE")
        _require(link, strip)


def _connect(link: Link) -> None:
    for _ in link.rates(RATES):
        link.send(b"\r")
        if link.reply(_STATUS, 0.5):
            break
    else:
        raise link.no_answer("DTP41")
    _ask(link, "CE")
    _require(link, "0012CF")
    # No handshake, as a thread does nothing but read. Either change may garble its own reply.
    for command in ("0004CF", "") if link.has_fixed_rate else ("0004CF", f"{link.baud}BR", ""):
        link.send(command.encode() + b"\r")
        link.reply(_STATUS, _COMMAND_SECONDS)
        if command.endswith("BR"):
            link.set_rate(link.baud)
    _require(link, "")
    link.send(b"SV\r")
    identity = link.reply(_WHOLE_REPLY, _COMMAND_SECONDS) or b""
    if not re.search(rb"DTP4[12]", identity):
        raise NoAnswer("the instrument is not a DTP41: check the source's protocol")


def _fetch(link: Link, patches: int) -> int:
    # A patch's spectrum is about 250 characters of 10 bits; allow twice that.
    seconds = 5 + patches * 5000 / link.baud
    # Nobody knows whether the reader gives spectra without first giving XYZ, which qcd does not need.
    link.send(b"0405TS\r")
    link.reply(_WHOLE_REPLY, seconds)
    return _ask(link, "0403TS", seconds, is_reading=True)


def _ask(link: Link, command: str, timeout: float = _COMMAND_SECONDS, is_reading: bool = False) -> int:
    link.send(command.encode() + b"\r")
    status = link.reply(_STATUS, timeout, is_reading)
    if status is None:
        raise NoAnswer("the DTP41 stopped answering: check its power and cable")
    return _code(status)


def _require(link: Link, command: str) -> None:
    code = _ask(link, command)
    if code > _DEFAULTS_LOADED:
        _ask(link, "CE")
        if code < 0x20:
            hint = "check the layout, patch_length_mm and gap_mm" if command.endswith("DS") else "restart it"
            raise NoAnswer(f"the DTP41 refused the command {command!r} with error {code:02X}: {hint}")
        link.instrument_fault = _trouble(code)


def _code(status: bytes) -> int:
    return int(status[1:3], 16) & 0x7F


def _trouble(code: int) -> str | None:
    if code in (_OK, _MEASURED, _CALIBRATED):
        return None
    return f"the DTP41 {_TROUBLE.get(code, 'reports a fault: switch it off and on')} (error {code:02X})"
