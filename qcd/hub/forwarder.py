"""The daemon's part: a thread that keeps the hub up to date, and that nothing else ever waits for."""

import logging
import threading
import time
from contextlib import suppress

import msgspec

from qcd.config import Config
from qcd.errors import StoreUnavailable
from qcd.host import access
from qcd.hub import changes
from qcd.hub.changes import Mark
from qcd.hub.connection import Hub
from qcd.hub.sending import Sender
from qcd.store.database import Database

log = logging.getLogger(__name__)

LOOK_SECONDS = 2.0
RETRY_SECONDS = 10.0
# The station calls this often even with nothing to send, so that the hub can tell a quiet station from a silent one.
CALL_SECONDS = 60.0
OVERDUE_SECONDS = 3600.0
# The pause between the batches of a backlog, which leaves the processor to the sheets that arrive meanwhile.
_BREATH_SECONDS = 0.1
_OUTAGE_NAME = "hub-outage.json"


class HubState(msgspec.Struct, frozen=True):
    problem: str | None = None
    # Counted while the daemon runs, so that neither a weekend switched off nor a wrong clock adds to it.
    failing_seconds: float = 0.0

    @property
    def overdue(self) -> bool:
        return self.failing_seconds >= OVERDUE_SECONDS


class Forwarder:
    """It does nothing where the configuration has no hub. A mistake there raises InputError."""

    def __init__(self, config: Config, database: Database) -> None:
        station = config.hub.station
        self._sender = Sender(Hub.of(config.hub), station, database) if station else None
        self._database, self._outage = database, config.state_dir / _OUTAGE_NAME
        self._state = HubState()
        self._stopping = threading.Event()
        if station:
            # A restart neither hides an outage nor ends its alert.
            with suppress(OSError, msgspec.DecodeError):
                self._state = msgspec.json.decode(self._outage.read_bytes(), type=HubState)

    def start(self) -> None:
        """It may be called again after `stop`, as when a reload fails."""
        self.stop()
        if self._sender is not None:
            self._stopping = threading.Event()
            threading.Thread(target=self._run, args=(self._sender, self._stopping), name="hub", daemon=True).start()

    def stop(self) -> None:
        """Returns at once. A batch under way arrives whole or not at all."""
        self._stopping.set()

    def state(self) -> HubState:
        return self._state

    def _run(self, sender: Sender, stopping: threading.Event) -> None:
        complete_at: Mark | None = None
        called_at, pause = time.monotonic(), 0.0
        while not stopping.wait(pause):
            problem = None
            try:
                with self._database.reading() as connection:
                    is_current = changes.newest_mark(connection) == complete_at
                if is_current and time.monotonic() - called_at < CALL_SECONDS:
                    continue
                complete_at = sender.send_batch().complete_at
            except StoreUnavailable as error:
                problem = str(error)
            except Exception as error:
                problem = f"qcd failed while forwarding ({type(error).__name__}): please report it"
                if problem != self._state.problem:
                    log.exception(problem)
            if problem:
                complete_at = None
            last, called_at = called_at, time.monotonic()
            if not stopping.is_set():
                self._note(problem, called_at - last)
            pause = RETRY_SECONDS if problem else LOOK_SECONDS if complete_at else _BREATH_SECONDS

    def _note(self, problem: str | None, seconds_since_last: float) -> None:
        before = self._state
        self._state = HubState(
            problem, before.failing_seconds + seconds_since_last if problem and before.problem else 0
        )
        if problem != before.problem:
            log.log(logging.WARNING if problem else logging.INFO, "%s", problem or "the hub answers again")
        # A full disk has an alert of its own.
        with suppress(OSError):
            if problem:
                access.create(self._outage).write_bytes(msgspec.json.encode(self._state))
            else:
                self._outage.unlink(missing_ok=True)
