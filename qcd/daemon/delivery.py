"""From the outbox to the channels: a thread for each, and to each recipient in order, at least once."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from qcd.alerts.channels import Message, Sender
from qcd.errors import StoreUnavailable
from qcd.station import Station
from qcd.store.alerts import unsent_messages
from qcd.store.records import QueuedMessage
from qcd.store.schema import outbox
from qcd.store.statements import update

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 120.0
# After so many failures, the message itself is suspected.
SUSPECT_ATTEMPTS = 12
_FAREWELL_SECONDS = 5.0


@dataclass
class _Progress:
    """Of one message."""

    delivered_to: frozenset[str] = frozenset()
    attempts: int = 0
    sent_at: datetime | None = None


class _Courier(threading.Thread):
    """A recipient that fails is left out until its next try, so that the others get every message at once."""

    def __init__(self, channel: str, sender: Sender, station: Station) -> None:
        super().__init__(name=f"channel {channel}", daemon=True)
        self.channel, self.sender, self._station = channel, sender, station
        self.failure: str | None = None
        self.unrecorded: deque[tuple[Message, _Progress]] = deque(maxlen=10)
        self.stopping = False
        self.woken = threading.Event()
        self.retry_at = self._delay = 0.0
        self._recipients: frozenset[str] = frozenset()
        self._left_out: frozenset[str] = frozenset()
        # Whether the channel failed before it came to any recipient.
        self._is_down = False
        # Not yet in the database: a full disk must not have a message sent over and over.
        self._unmarked: dict[int, _Progress] = {}

    def run(self) -> None:
        busy = False
        while not self.stopping:
            self.woken.clear()
            # Only once the others have theirs, or one that fails slowly would keep them waiting for ever.
            if not busy and time.monotonic() >= self.retry_at:
                self._left_out, self._is_down = frozenset(), False
            try:
                busy = not self._is_down and self._deliver_one()
                self._mark()
            except StoreUnavailable:
                busy = False
            except Exception as error:
                busy, self._is_down = False, True
                self._note_failure(f"qcd failed with {type(error).__name__}")
            self.woken.wait(0 if busy else _POLL_SECONDS)
        # The reason for stopping may be among them.
        while self.unrecorded and not self._is_down and self._deliver_unrecorded():
            pass

    def _deliver_one(self) -> bool:
        """Whether one was tried."""
        if self._deliver_unrecorded():
            return True
        with self._station.reading() as connection:
            rows = unsent_messages(connection, self.channel)
        for row in rows:
            progress = self._unmarked.get(row.id) or _Progress(frozenset(row.delivered_to), row.attempts)
            if self._is_due(progress):
                self._unmarked[row.id] = progress
                self._send_row(row, progress)
                return True
        if not (rows or self.unrecorded):
            self._note_success()
        return False

    def _deliver_unrecorded(self) -> bool:
        for entry in self.unrecorded.copy():
            if self._is_due(entry[1]):
                self._send(*entry)
                if entry[1].sent_at and entry in self.unrecorded:
                    self.unrecorded.remove(entry)
                return True
        return False

    def _is_due(self, progress: _Progress) -> bool:
        is_for_no_one = self._left_out and self._recipients <= progress.delivered_to | self._left_out
        return not (progress.sent_at or is_for_no_one)

    def _send_row(self, row: QueuedMessage, progress: _Progress) -> None:
        message = Message(row.severity, row.title, row.body, f"alert {row.alert_id}")
        # Apprise cannot tell a dead channel from one that refuses this text, which would block all behind it.
        if progress.attempts >= SUSPECT_ATTEMPTS and progress.attempts % 2:
            stand_in = replace(message, title=f"qcd: alert {row.alert_id}", body="See qcd alerts for the message.")
            before = progress.delivered_to | self._left_out
            if self._send(stand_in, progress):
                # Once more, in case the channel came back in between.
                self.sender.send_except(message, before)
        else:
            self._send(message, progress)

    def _send(self, message: Message, progress: _Progress) -> bool:
        """Whether all who were tried have it."""
        sent = self.sender.send_except(message, progress.delivered_to | self._left_out)
        progress.delivered_to, progress.attempts = progress.delivered_to | sent.reached, progress.attempts + 1
        self._recipients = sent.reached | sent.missed | sent.skipped
        if sent.failure:
            self._left_out, self._is_down = self._left_out | sent.missed, not sent.missed
            count = f" for {len(self._left_out)} of its {len(self._recipients)} recipients"
            self._note_failure(sent.failure + (count if sent.missed and len(self._recipients) > 1 else ""))
        elif sent.skipped <= progress.delivered_to:
            progress.sent_at = datetime.now(UTC)
            if not self._left_out:
                self._note_success()
        return not sent.failure

    def _note_failure(self, failure: str) -> None:
        if failure != self.failure:
            log.warning("channel %s: %s; its messages wait", self.channel, failure)
        self._delay = min(max(2 * self._delay, FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
        self.failure, self.retry_at = failure, time.monotonic() + self._delay

    def _note_success(self) -> None:
        if self.failure:
            log.info("channel %s works again", self.channel)
        self.failure, self._delay = None, 0.0

    def _mark(self) -> None:
        if self._unmarked:
            with self._station.transaction() as tx:
                for message_id, each in self._unmarked.items():
                    values = {"attempts": each.attempts, "sent_at": each.sent_at}
                    update(tx.connection, outbox, message_id, delivered_to=sorted(each.delivered_to), **values)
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
            courier.retry_at = 0.0
            courier.woken.set()
            if name not in self._couriers:
                courier.start()
        self._couriers = couriers

    def tell(self, message: Message) -> None:
        """To every channel and past the outbox, for when the database itself is the trouble."""
        for courier in self._couriers.values():
            courier.unrecorded.append((replace(message, incident="database"), _Progress()))
        self.wake()

    def wake(self) -> None:
        """Something may have been queued."""
        for courier in self._couriers.values():
            courier.woken.set()

    def failures(self) -> dict[str, str]:
        return {name: failure for name, courier in self._couriers.items() if (failure := courier.failure)}

    def stop(self) -> None:
        """Gives a message that is on its way the time to be marked as sent."""
        couriers, deadline = self._couriers, time.monotonic() + _FAREWELL_SECONDS
        self.use({})
        for courier in couriers.values():
            courier.join(max(deadline - time.monotonic(), 0))
