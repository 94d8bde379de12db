"""From the outbox to the channels: a thread for each, in order, at least once."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime

from qcd.alerts.channels import Message, Sender
from qcd.errors import StoreUnavailable
from qcd.station import Station
from qcd.store.alerts import next_message
from qcd.store.database import update
from qcd.store.records import QueuedMessage
from qcd.store.schema import outbox

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 120.0
# After so many failures, the message itself is suspected.
SUSPECT_ATTEMPTS = 12
_FAREWELL_SECONDS = 5.0


class _Courier(threading.Thread):
    def __init__(self, channel: str, sender: Sender, station: Station) -> None:
        super().__init__(name=f"channel {channel}", daemon=True)
        self.channel, self.sender, self._station = channel, sender, station
        self.failure: str | None = None
        self.unrecorded: deque[Message] = deque(maxlen=10)
        self.stopping = False
        self.woken = threading.Event()
        # Sent, but not yet marked so: a full disk must not have a message sent over and over.
        self._unmarked: dict[int, datetime] = {}

    def run(self) -> None:
        delay = 0.0
        while not self.stopping:
            try:
                busy = self._deliver_one()
            except StoreUnavailable:
                busy = False
            except Exception as error:
                busy = self._note(f"qcd failed with {type(error).__name__}")
            delay = min(max(2 * delay, FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS) if self.failure else 0.0
            self.woken.wait(delay or (0 if busy else _POLL_SECONDS))
            self.woken.clear()

    def _deliver_one(self) -> bool:
        """Whether one went out."""
        if self.unrecorded:
            if sent := self._send(self.unrecorded[0]):
                self.unrecorded.popleft()
            return sent
        with self._station.reading() as connection:
            row = next_message(connection, self.channel, max(self._unmarked, default=0))
        if row is None:
            self.failure = None
        elif self._send_row(row):
            self._unmarked[row.id] = datetime.now(UTC)
        if row or self._unmarked:
            self._mark(row)
        return row is not None and not self.failure

    def _send_row(self, row: QueuedMessage) -> bool:
        message = Message(row.severity, row.title, row.body)
        if self._send(message):
            return True
        # Apprise cannot tell a dead channel from one that refuses this text, which would block all behind it.
        stand_in = Message(row.severity, f"qcd: alert {row.alert_id}", "See qcd alerts for the message.")
        if row.attempts < SUSPECT_ATTEMPTS or not self._send(stand_in):
            return False
        # Once more, in case the channel came back in between.
        self.sender.send(message)
        return True

    def _send(self, message: Message) -> bool:
        return self._note(self.sender.send(message))

    def _note(self, failure: str | None) -> bool:
        if failure and failure != self.failure:
            log.warning("channel %s: %s; its messages wait", self.channel, failure)
        elif self.failure and not failure:
            log.info("channel %s works again", self.channel)
        self.failure = failure
        return failure is None

    def _mark(self, tried: QueuedMessage | None) -> None:
        with self._station.transaction() as tx:
            if tried is not None:
                update(tx.connection, outbox, tried.id, attempts=tried.attempts + 1)
            for message_id, sent_at in self._unmarked.items():
                update(tx.connection, outbox, message_id, sent_at=sent_at)
        self._unmarked.clear()


class Delivery:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._couriers: dict[str, _Courier] = {}

    def use(self, senders: Mapping[str, Sender]) -> None:
        """A channel keeps its thread, so that nothing is sent twice, and tries again at once."""
        couriers = {name: self._couriers.get(name) or _Courier(name, s, self._station) for name, s in senders.items()}
        for name, courier in (self._couriers | couriers).items():
            courier.sender, courier.stopping = senders.get(name, courier.sender), name not in senders
            courier.woken.set()
            if name not in self._couriers:
                courier.start()
        self._couriers = couriers

    def tell(self, message: Message) -> None:
        """To every channel and past the outbox, for when the database itself is the trouble."""
        for courier in self._couriers.values():
            courier.unrecorded.append(message)

    def failures(self) -> dict[str, str]:
        return {name: failure for name, courier in self._couriers.items() if (failure := courier.failure)}

    def stop(self) -> None:
        """Gives a message that is on its way the time to be marked as sent."""
        couriers, deadline = self._couriers, time.monotonic() + _FAREWELL_SECONDS
        self.use({})
        for courier in couriers.values():
            courier.join(max(deadline - time.monotonic(), 0))
