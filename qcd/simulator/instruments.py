"""Simulated serial instruments. They share no code with the drivers, which they are there to test.

The DTP41 and the Spectrolino follow published accounts of their protocols, not recordings of real ones.
"""

import re
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Protocol, Self

import numpy as np

from qcd import formats
from qcd.colorimetry.cie import spectra_to_xyz
from qcd.errors import InputError
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS, Reading
from qcd.simulator.bridge import Bridge

# A name for a pseudo-terminal, None for one with no name, or the TCP port of a bridge (0 for any).
Where = Path | int | None


class Cable(Protocol):
    port: str

    def is_open(self) -> bool: ...

    def is_at(self, baud: int) -> bool: ...

    def send(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def _cable(receive: Callable[[bytes], None], where: Where, baud: int) -> Cable:
    if isinstance(where, int):
        return Bridge(receive, where, baud)
    try:
        from qcd.simulator.terminal import Terminal
    except ModuleNotFoundError:
        if where is not None:
            raise InputError("Windows has no pseudo-terminals to name: use --socket") from None
        return Bridge(receive, 0, baud)
    return Terminal(receive, where)


class Instrument:
    # The mode that its lamp gives, where it has only one.
    mode: ClassVar[str | None] = None
    waits_for: ClassVar[str] = "qcd to open the port"

    def __init__(self, where: Where = None, baud: int = 9600) -> None:
        self.baud, self._heard = baud, b""
        self.terminal = _cable(self._receive, where, baud)
        self.port = self.terminal.port

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.terminal.close()

    def is_ready(self) -> bool:
        """Whether a computer has opened the port, and has set the instrument up if it needs that."""
        return self.terminal.is_open()

    def measure(self, reading: Reading) -> None:
        """What an operator does with one sheet. Its spectra are on WAVELENGTHS."""
        raise NotImplementedError

    def _receive(self, data: bytes) -> None:
        *commands, self._heard = (self._heard[-256:] + data).split(b"\r")
        for command in commands:
            self._obey(command.decode("latin-1").strip().upper())

    def _obey(self, command: str) -> None:
        """One that only talks ignores what it is sent."""


def _spectra(reading: Reading) -> Floats:
    assert reading.spectra is not None
    return reading.spectra


class CgatsInstrument(Instrument):
    def measure(self, reading: Reading) -> None:
        self.terminal.send(formats.write_cgats(reading).replace(b"\n", b"\r\n"))


class LinesInstrument(Instrument):
    """Sends each patch's id, its tones if known, and 36 bands; then a blank line. Other inks get a header."""

    def measure(self, reading: Reading) -> None:
        numbers = _spectra(reading) if reading.tones is None else np.hstack([reading.tones, _spectra(reading)])
        lines = [
            "\t".join([label, *(f"{number:.5f}" for number in row)])
            for label, row in zip(reading.ids, numbers, strict=True)
        ]
        if reading.tones is not None and reading.inks != CMYK:
            lines.insert(0, "\t".join(["SAMPLE_ID", *reading.inks, *(f"{nm:.0f}" for nm in WAVELENGTHS)]))
        self.terminal.send("\r\n".join([*lines, "", ""]).encode())


class Dtp41(Instrument):
    """Starts with the factory's settings, so it gives no spectra until it has been told to."""

    mode = "M0"

    def __init__(self, where: Where = None, baud: int = 9600) -> None:
        self._switches = {"07": "01", "08": "01", "17": "00"}
        self._patches = 0
        self._strip: Floats | None = None
        self._error = 0
        self._waiting = threading.Event()
        super().__init__(where, baud)

    def is_ready(self) -> bool:
        return super().is_ready() and self._waiting.is_set()

    def measure(self, reading: Reading) -> None:
        self._waiting.wait(10)
        if len(reading.ids) == self._patches:
            self._strip = _spectra(reading)
        self.report(0x00 if len(reading.ids) == self._patches else 0x26)

    def report(self, code: int) -> None:
        """Send a status unprompted, such as 0x28 for a due calibration and 0x02 when that is done."""
        self._waiting.wait(10)
        self._waiting.clear()
        self._error = code if code > 4 else 0
        self.terminal.send(b"<%02X>\r\n" % code)

    def _obey(self, command: str) -> None:
        if self.terminal.is_at(self.baud):
            text, code = self._answer(command[-2:], command[:-2])
            self.terminal.send(f"{text}<{code:02X}>".encode())
            if command.endswith("DS") and not code:
                self._waiting.set()

    def _answer(self, verb: str, given: str) -> tuple[str, int]:
        if verb == "CE":
            self._error = 0
        elif self._error:
            return "", self._error
        elif verb == "SV":
            return "X-Rite DTP41 Ver 8212\r", 0
        elif verb == "TS":
            return self._transmit(given)
        elif verb == "CF" and re.fullmatch("[0-9A-F]{4}", given):
            self._switches[given[2:]] = given[:2]
        elif verb == "BR" and given.isdecimal():
            self.baud = int(given)
        elif verb == "DS" and re.fullmatch("[0-9]{11}08", given):
            self._patches = int(given[:3])
        elif verb not in ("", "PB"):
            return "", 0x12 if verb in ("CF", "BR", "DS") else 0x11
        return "", 0

    def _transmit(self, given: str) -> tuple[str, int]:
        if self._strip is None or given not in ("0403", "0405"):
            return "", 0x13
        if given == "0405":
            rows = 100 * spectra_to_xyz(self._strip)
        elif self._switches["17"] == "04":
            rows = 100 * self._strip[:, 2:33]
        else:
            rows = -np.log10(self._strip[:, [22, 15, 8]].clip(1e-4))
        between = {"00": " ", "02": "\t"}.get(self._switches["07"], ",")
        end = {"00": "\r", "02": "\n"}.get(self._switches["08"], "\r\n")
        return "".join(between.join(f"{value:7.2f}" for value in row) + end for row in rows), 0


class Spectrolino(Instrument):
    mode = "M0"
    waits_for = "qcd to open the port, and then for `qcd calibrate`"
    _RATES: ClassVar = {"24": 1200, "25": 2400, "26": 4800, "27": 9600, "28": 19200, "99": 57600}

    def __init__(self, where: Where = None, baud: int = 9600) -> None:
        self.filter = 1
        # Whether it stands on its white tile, without which a calibration ends in a warning.
        self.on_tile = True
        self.calibrated = False
        # Every request that it has been sent, but for the polls.
        self.requests: list[str] = []
        # How many of the next spectrum replies lose a digit on their way.
        self.damage = 0
        self._presses: deque[Floats] = deque()
        self._spectrum: Floats = np.zeros(36)
        self._idle_polls = 0
        super().__init__(where, baud)

    def is_ready(self) -> bool:
        return super().is_ready() and self._idle_polls > 1 and self.calibrated

    def measure(self, reading: Reading) -> None:
        self.press(*_spectra(reading))

    def press(self, *spectra: Floats) -> None:
        """The button, once for each spectrum, as fast as the computer takes them."""
        self._presses.extend(spectra)
        while self._presses and self.terminal.is_open():
            time.sleep(0.01)

    def _obey(self, command: str) -> None:
        if self.terminal.is_at(self.baud):
            is_request = re.fullmatch(";(?:[0-9A-F]{2})+", command)
            reply = (self._answer(command[1:]) if is_request else b"\x26\x02").hex().upper()
            if self.damage and reply.startswith("B9"):
                self.damage, reply = self.damage - 1, reply[:-1]
            self.terminal.send(f":{reply}\r\n".encode())

    def _answer(self, request: str) -> bytes:
        if request != "07":
            self.requests.append(request)
        if request == "00":
            self._idle_polls = 0
            return bytes([0x0B, 1, 1, 3, 0, self.filter])
        if request == "2B":
            return struct.pack("<B18s7HB3H", 0x31, b"Spectrolino", 4711, 107, 2003, 5, 6, 7, 8, 2, 380, 36, 10)
        if request == "220907":
            self.calibrated = self.on_tile
            return b"\x25\x13" if self.on_tile else b"\x25\x32"
        if request == "07":
            return bytes([0x12, self._take_press(), 9])
        if request == "B80900":
            state = (self.calibrated, self.filter, 1, 2, 0 if self.calibrated else 0x8000)
            return struct.pack("<3B36f4BH", 0xB9, 9, 0, *self._spectrum, *state)
        if request == "5A010405":
            self.calibrated = False
        elif request[:2] == "4D":
            self.baud = self._RATES.get(request[2:], self.baud)
        elif request[:2] not in ("16", "33", "4A"):
            return b"\x26\x04"
        return b"\x1f\0\0"

    def _take_press(self) -> bool:
        if self._presses:
            self._spectrum = self._presses.popleft()
            return True
        self._idle_polls += 1
        return False


INSTRUMENTS: dict[str, type[Instrument]] = {
    "cgats": CgatsInstrument,
    "lines": LinesInstrument,
    "dtp41": Dtp41,
    "spectrolino": Spectrolino,
}
