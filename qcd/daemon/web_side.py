"""The web side as the daemon sees it. Imports point down, so the command hands it in."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from qcd.config import Config
from qcd.daemon.chores import WriteReport
from qcd.daemon.schedule import Problems
from qcd.station import Station
from qcd.store.database import Database

RETRY_SECONDS = 15.0


class Server(Protocol):
    def start(self) -> str:
        """Gives its URL."""

    def use(self, config: Config) -> None:
        """At the address that it already has."""

    def stop(self) -> None: ...


@dataclass(frozen=True)
class WebSide:
    dashboard: Callable[[Config, Database], Server]
    write_report: WriteReport


class DashboardKeeper:
    """A dashboard that will not start is a problem to report and try again, and never stops the monitoring."""

    def __init__(self, web: WebSide | None, problems: Problems) -> None:
        self._web, self._problems = web, problems
        self._server: Server | None = None
        self._listen: str | None = None
        self._retry_at = 0.0
        self.url: str | None = None

    def use(self, station: Station) -> None:
        """At the same address it keeps running, so that a reload cuts no download and voids no open form."""
        config, server = station.config, self._server
        stays = config.web.enabled and config.web.listen == self._listen
        if not (server and stays and self._problems.attempt("dashboard", lambda: server.use(config))):
            self.stop()
            self.keep_up(station)

    def keep_up(self, station: Station) -> None:
        web = self._web
        if web is None or not station.config.web.enabled or self.url or time.monotonic() < self._retry_at:
            return

        def start() -> None:
            server = web.dashboard(station.config, station.database)
            self.url, self._server, self._listen = server.start(), server, station.config.web.listen

        if not self._problems.attempt("dashboard", start):
            self._retry_at = time.monotonic() + RETRY_SECONDS

    def stop(self) -> None:
        if self._server is not None:
            self._problems.attempt("dashboard", self._server.stop)
        self._problems.note("dashboard", None)
        self._server, self.url, self._retry_at = None, None, 0.0
