"""Transactions at the hub, each with a deadline. The URL is a secret, so no error quotes it."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any, Self

from sqlalchemy import URL, Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.pool import NullPool

from qcd import config
from qcd.errors import InputError, StoreUnavailable

_CONNECT_SECONDS = 5
_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")
# The server then frees the locks of a station that vanished. Compiling a query would cost more than running it.
_LIMITS = text(
    "SELECT set_config('statement_timeout', :ms, true), set_config('idle_in_transaction_session_timeout', :ms, true),"
    " set_config('jit', 'off', true), set_config('TimeZone', 'UTC', true)"
)


class HubUnavailable(StoreUnavailable):
    """It is down, hangs, or turns this station away."""


class Hub:
    def __init__(self, url: str) -> None:
        if not find_spec("psycopg"):
            raise InputError("the hub needs psycopg: install qcd again with its extra, as in pip install '.[hub]'")
        self.url = _parsed(url)
        # No pool: a connection kept for later is one that a firewall or a restart may have cut meanwhile.
        try:
            self._engine = create_engine(self.url, poolclass=NullPool)
        except ArgumentError:
            raise InputError("the hub's URL has a host or port after its ? that cannot be read") from None
        self._thread = threading.local()
        # First, since SQLAlchemy's own first queries may hang too.
        event.listen(self._engine, "connect", lambda raw, _: self._thread.deadline.watch(raw), insert=True)

    @classmethod
    def of(cls, settings: config.Hub) -> Self:
        if settings.url is None:
            raise InputError("the configuration has no [hub]: see docs/hub.md")
        try:
            return cls(settings.url.reveal())
        except InputError as error:
            raise InputError(f"hub.url: {error}") from None

    @contextmanager
    def transaction(self, seconds: float) -> Iterator[Connection]:
        """Commits at the end, or raises HubUnavailable within that time of connecting."""
        deadline = self._thread.deadline = _Deadline(seconds)
        try:
            with deadline, self._engine.begin() as connection:
                connection.execute(_LIMITS, {"ms": f"{seconds * 1000:.0f}"})
                yield connection
        except DBAPIError as error:
            # Further lines are hints for programmers, and may quote a row.
            cause = f"no answer within {seconds:g} s" if deadline.passed else str(error.orig).partition("\n")[0]
            raise HubUnavailable(f"cannot use the hub: {' '.join(cause.split())}") from None


class _Deadline(ExitStack):
    """Cuts a connection off. The driver has no limit of its own for a server that is frozen but still connected."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds, self.passed = seconds, False

    def watch(self, driver_connection: Any) -> None:
        # A copy of the descriptor: the driver's own may have been closed and reused by the time the timer fires.
        line = self.enter_context(socket.fromfd(driver_connection.fileno(), socket.AF_INET, socket.SOCK_STREAM))
        timer = threading.Timer(self._seconds, self._cut, [line])
        timer.daemon = True
        timer.start()
        self.callback(timer.cancel)

    def _cut(self, line: socket.socket) -> None:
        self.passed = True
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)


def _parsed(written: str) -> URL:
    try:
        url = make_url(written)
    except (ArgumentError, ValueError):
        url = None
    # With an @ left in the host, a part of the password would be looked up, and quoted in the error.
    if url is None or url.drivername not in _SCHEMES or "@" in f"{url.host}{url.database}":
        raise InputError("write the hub as postgresql://user:password@host/database, with %40 for an @ in the password")
    defaults = {"connect_timeout": str(_CONNECT_SECONDS), "application_name": "qcd"}
    return url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query) | {"client_encoding": "utf8"})
