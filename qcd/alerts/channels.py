"""One channel, through Apprise. A channel's URL is a secret, so nothing that Apprise says is passed on."""

import hashlib
import logging
import re
import socket
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from qcd.alerts.deadline import within
from qcd.config import Channel
from qcd.errors import InputError

_TYPES = {"info": "info", "warning": "warning", "critical": "failure", "resolved": "success"}
# For a whole message, and further for each of its recipients.
DEADLINE_SECONDS, _RECIPIENT_SECONDS = 20.0, 5.0
# What chat services take for a call to everyone, even in plain text, as it might stand in a file's name.
_MENTION = re.compile(r"@(?=(?:everyone|here|channel|all|room)\b)|<(?=[@!#])", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    # An alert's severity, or "resolved".
    severity: str
    title: str
    body: str
    # The same for all messages about one fault, so that a pager's incident is opened once and then closed.
    incident: str = ""


@dataclass(frozen=True)
class Sent:
    """Recipients go by a hash, since some are secrets. A service that has only one may name none."""

    failure: str | None
    reached: frozenset[str] = frozenset()
    missed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()


def hush(*libraries: str) -> None:
    """Their log messages can quote a URL."""
    for library in libraries:
        logger = logging.getLogger(library)
        logger.propagate = False
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())


class Sender:
    def __init__(self, name: str, channel: Channel) -> None:
        hush("apprise", "urllib3")
        try:
            self._url = channel.url.reveal()
        except InputError as error:
            raise InputError(f"channels.{name}.url: {error}") from None
        try:
            self._apprise = _open(self._url)
        except Exception:
            raise InputError(
                f"channels.{name}.url is not one URL that Apprise accepts, such as "
                "mailtos://user:password@example.com or json://example.com/hook"
            ) from None
        self._names_incidents = self._apprise[0].service_name == "Pager Duty" and not self._apprise[0].dedup

    def send(self, message: Message) -> str | None:
        """To every recipient. Why it failed, or None."""
        return self.send_except(message, frozenset()).failure

    def send_except(self, message: Message, skip: Set[str]) -> Sent:
        apprise, tally = self._apprise, _Tally(skip)
        service = apprise[0]
        # Apprise's services ask and tell these of each recipient, for retries of their own.
        service.is_delivered, service.mark_delivered = tally.is_delivered, tally.mark_delivered
        if self._names_incidents:
            service.dedup = f"qcd {socket.gethostname()} {message.incident or message.title}"

        def notify() -> str | None:
            body = _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", message.body)
            with apprise.notify(body, message.title, _TYPES[message.severity], body_format="text") as result:
                return None if result else _cause(" ".join(entry.message for entry in result.logs()))

        try:
            failure = within(DEADLINE_SECONDS + _RECIPIENT_SECONDS * (len(service) - 1), notify)
        except TimeoutError:
            # The old one is still busy.
            self._apprise, failure = _open(self._url), "the server did not finish its answer in time"
        except Exception as error:
            failure = f"Apprise failed with {type(error).__name__}"
        missed = frozenset(tally.asked - tally.marked if failure else ())
        return Sent(failure, frozenset(tally.asked) - missed, missed, frozenset(tally.skipped))


class _Tally:
    """Counts, since a long message may go to each recipient in pieces."""

    def __init__(self, skip: Set[str]) -> None:
        self._skip = skip
        self.asked, self.marked, self.skipped = Counter[str](), Counter[str](), set[str]()

    def is_delivered(self, key: object, per_message: bool = False) -> bool:
        # Apprise asks about the message as a whole too, with a bare object for its key.
        if type(key) is object:
            return False
        if (recipient := _hashed(key)) in self._skip:
            self.skipped.add(recipient)
            return True
        if per_message and self.marked[recipient]:
            return True
        self.asked[recipient] += 1
        return False

    def mark_delivered(self, key: object, per_message: bool = False) -> None:
        self.marked[_hashed(key)] += 1


def _hashed(recipient: object) -> str:
    return hashlib.sha256(repr(recipient).encode()).hexdigest()[:16]


def _open(url: str) -> Any:
    import apprise  # a second of start-up, which only those with a channel pay

    # With a time limit of its own, Apprise would send from a pool that all channels share.
    opened: Any = apprise.Apprise(asset=apprise.AppriseAsset(service_timeout=0, async_mode=False))
    if not opened.add(url) or len(opened) != 1:
        raise ValueError
    service = opened[0]
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    if service.service_name == "Pager Duty" and service.action == "trigger":
        service.action = "map"
    if service.service_name == "E-Mail":
        # One refused copy would fail the whole mail, and have it sent again to all who got it.
        addressed = {address for _, address in service.targets}
        service.targets += [(False, address) for address in sorted({*service.cc, *service.bcc} - addressed)]
        service.cc, service.bcc = set(), set()
    return opened


def _cause(complaints: str) -> str:
    if status := re.search(r"error=([1-5]\d\d)\b", complaints):
        return f"the server answered with HTTP status {status[1]}"
    if "connection" in complaints.lower():
        return "could not connect or log in"
    return "the service refused the message"
