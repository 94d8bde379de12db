"""An open serial port, or one of pyserial's URLs."""

import queue
import re
import select
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import serial
from serial import rfc2217

from qcd.drivers.spool import Recorder

_TICK_SECONDS = 0.2
# For ports that cannot be waited on: those of Windows, and rfc2217://.
_POLL_SECONDS = 0.02
_LARGEST_CHUNK = 65_536
_LONGEST_MATCH = 1024


class Stopped(Exception):
    """The driver is closing."""


class NoAnswer(Exception):
    """The instrument is silent or talks nonsense. The message says what to check."""


def unopened_port(url: str, baud: int) -> serial.Serial:
    """Raises ValueError for a bad URL or rate."""
    return serial.serial_for_url(url, baud, timeout=0, exclusive=True, do_not_open=True)


class Link:
    def __init__(self, url: str, baud: int, recorder: Recorder, stopping: threading.Event) -> None:
        self.baud, self.recorder = baud, recorder
        self._stopping = stopping
        self._unread = bytearray()
        # Until the instrument is set up, what it sends is of no interest.
        self.listening = False
        self.instrument_fault: str | None = None
        self._port = unopened_port(url, baud)
        # A plain bridge keeps its own rate, whatever qcd or the instrument is told.
        self.has_fixed_rate = url.lower().startswith("socket://")
        is_remote = self.has_fixed_rate or isinstance(self._port, rfc2217.Serial)
        if is_remote:
            # Opening would discard what a device server sends as soon as it is connected.
            self._port.reset_input_buffer = lambda: None  # type: ignore[method-assign]
        self._port.open()
        try:
            self._descriptor: int | None = self._port.fileno()
        except (OSError, AttributeError):
            self._descriptor = None
        if is_remote:
            _keep_alive(self._port._socket)  # type: ignore[attr-defined]

    def close(self) -> None:
        with suppress(Exception):  # A port that has hung up can raise anything.
            self._port.close()

    def rates(self, others: Iterable[int]) -> Iterator[int]:
        """Puts the port at the configured rate, and then at each of the others."""
        for rate in dict.fromkeys([self.baud, *(() if self.has_fixed_rate else others)]):
            self.set_rate(rate)
            yield rate

    def no_answer(self, instrument: str) -> NoAnswer:
        """For when `rates` has run out."""
        if self.has_fixed_rate:
            return NoAnswer(f"no {instrument} answers: check its power and cable, and that the bridge has its rate")
        return NoAnswer(f"no {instrument} answers at any rate: check its power and cable")

    def set_rate(self, rate: int) -> None:
        if rate != self._port.baudrate:
            self._port.baudrate = rate
        self.discard()

    def discard(self) -> None:
        self.read(0)
        self._unread.clear()

    def send(self, data: bytes) -> None:
        self._port.write(data)

    def rest(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Stopped

    def read(self, timeout: float = _TICK_SECONDS) -> bytes:
        """What has arrived, or else what arrives first within the timeout."""
        if self._stopping.is_set():
            raise Stopped
        if self.recorder.is_overfull():
            self.rest(_TICK_SECONDS)
        elif data := self.drain() or self._wait(timeout):
            return data
        self.recorder.note_silence()
        return b""

    def drain(self) -> bytes:
        data = bytearray()
        try:
            while len(data) < _LARGEST_CHUNK and (more := self._read_waiting()):
                data += more
        except OSError:
            if not data:  # Otherwise these are kept first, and the next read fails again.
                raise
        return bytes(data)

    def reply(self, pattern: re.Pattern[bytes], timeout: float, is_reading: bool = False) -> bytes | None:
        """The first match of the pattern, or None after the timeout. What comes before it is recorded as noise.

        A reading is recorded whole, each byte as it arrives.
        """
        deadline, recorded = time.monotonic() + timeout, 0
        while True:
            found = pattern.search(self._unread)
            matched = bytes(found[0]) if found else None
            end = found.end() if found else len(self._unread)
            keep = end if is_reading else found.start() if found else max(0, end - _LARGEST_CHUNK)
            if self.listening and keep > recorded and (is_reading or self._unread[:keep].strip()):
                # The line end keeps noise off the front of the next reading.
                self.recorder.record(bytes(self._unread[recorded:keep]) + (b"" if is_reading else b"\n"))
            left = deadline - time.monotonic()
            if found or left <= 0:
                del self._unread[: end if found else keep]
                return matched
            # The end of a reading stays, as the pattern may begin there.
            recorded = min(keep, _LONGEST_MATCH) if is_reading else 0
            del self._unread[: keep - recorded]
            self._unread += self.read(min(left, _TICK_SECONDS))

    def _read_waiting(self) -> bytes:
        if not isinstance(self._port, rfc2217.Serial):
            return self._port.read(_LARGEST_CHUNK)
        # Its own `read` gives one byte a call, and forgets the rest of its queue once the server has closed.
        received: queue.Queue[bytes | None] = self._port._read_buffer  # type: ignore[attr-defined]
        is_connected = self._port._thread.is_alive()  # type: ignore[attr-defined]
        data = b"".join(received.get() or b"" for _ in range(received.qsize()))
        if not (data or is_connected):
            raise serial.SerialException("the server closed the connection")
        return data

    def _wait(self, timeout: float) -> bytes:
        if self._descriptor is None:
            time.sleep(min(timeout, _POLL_SECONDS))
        else:
            select.select([self._descriptor], [], [], timeout)
        return self.drain()


def _keep_alive(connection: socket.socket) -> None:
    """Without this, a device server that lost its power would look idle for ever."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3)):
            if hasattr(socket, option):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
