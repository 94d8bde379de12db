"""The serial driver. A thread of its own reads the port, so nothing that delays the intake delays that."""

import logging
import threading
import time
from collections.abc import Container

from filelock import FileLock, Timeout

from qcd.drivers.base import Arrival, Health, Setup
from qcd.drivers.link import Link, NoAnswer, Stopped, unopened_port
from qcd.drivers.protocols import protocol_of
from qcd.drivers.spool import Recorder, Spool, cannot_write
from qcd.errors import InputError
from qcd.host.ports import PORT_ERRORS, port_advice

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 2.0


class SerialDriver:
    def __init__(self, setup: Setup) -> None:
        source, key = setup.source, f"sources.{setup.name}"
        if not source.port:
            raise InputError(f"{key}.port is missing: name the serial port")
        try:
            unopened_port(source.port, source.baud)
        except ValueError as error:
            raise InputError(f"{key}.port: {error}") from None
        except OSError:
            pass  # A URL that searches for its port finds none while it is unplugged.
        self._port, self._baud = source.port, source.baud
        self._protocol = protocol_of(source, key)
        self._spool = Spool(setup.spool)
        self._stored: Container[str] = setup.stored
        self._link: Link | None = None
        self._fault: str | None = None
        self._instrument_fault: str | None = None
        self._started = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"serial {setup.name}", daemon=True)
        self._thread.start()

    def poll(self, timeout: float) -> list[Arrival]:
        self._started.wait()
        return self._spool.take(timeout)

    def read(self, arrival: Arrival) -> bytes:
        return self._spool.read(arrival)

    def release(self, arrival: Arrival) -> None:
        self._spool.drop(arrival)

    def health(self) -> Health:
        link = self._link
        if link is not None and link.listening:
            return Health(True, link.recorder.fault, link.instrument_fault)
        # An instrument's complaint does not end because it was unplugged.
        return Health(False, self._fault, self._instrument_fault)

    def wake(self) -> None:
        self._spool.wake()

    def close(self) -> None:
        self._stopping.set()
        # Opening a network port can block for seconds, and the journal is safe even if the thread is left behind.
        self._thread.join(6)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._spool.folder.mkdir(parents=True, exist_ok=True)
                # Two drivers on one spool, as during a reload, would replay each other's journal.
                with FileLock(self._spool.folder / "lock", timeout=0):
                    recorder = Recorder(self._protocol.new_gatherer(), self._spool)
                    recorder.recover(self._stored)
                    self._stored, self._fault = (), None
                    self._started.set()
                    self._keep_connected(recorder)
            except Timeout:
                self._fault = f"another qcd is reading {self._port}: stop one of them"
            except OSError as error:
                self._fault = cannot_write(self._spool.folder, error)
            except Exception as error:
                fault = f"qcd failed on data from {self._port} ({error!r}): please report it"
                if fault != self._fault:
                    log.exception(fault)
                self._fault = fault
            self._started.set()
            self._stopping.wait(_LONGEST_RETRY_SECONDS / 4)
        self._started.set()

    def _keep_connected(self, recorder: Recorder) -> None:
        delay = _FIRST_RETRY_SECONDS
        while not self._stopping.is_set():
            began = time.monotonic()
            self._converse(recorder)
            recorder.end("qcd was stopped" if self._stopping.is_set() else "the connection was lost")
            was_steady = time.monotonic() - began > 30
            delay = _FIRST_RETRY_SECONDS if was_steady else min(2 * delay, _LONGEST_RETRY_SECONDS)
            self._stopping.wait(delay)

    def _converse(self, recorder: Recorder) -> None:
        """One connection, from opening the port until it fails."""
        link = None
        try:
            link = self._link = Link(self._port, self._baud, recorder, self._stopping)
            self._protocol.run(link)
        except Stopped:
            self._fault = None
        except NoAnswer as error:
            self._fault = f"on {self._port}, {error}"
        except PORT_ERRORS as error:
            if link is not None and isinstance(error, OSError):
                self._fault = f"the port {self._port} was disconnected: check its cable and power"
            else:
                advice = port_advice(error)
                self._fault = f"the port {self._port} {advice or f'cannot be used ({error}): check its settings'}"
        finally:
            if link is not None:
                if link.listening:
                    self._instrument_fault = link.instrument_fault
                self._link = None
                # It is closed at once, or a device that is plugged in again gets another name.
                link.close()
