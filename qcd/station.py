"""One installation's configuration and database, and the one way to change what is stored."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from sqlalchemy import Connection

from qcd.alerts.current import CurrentAlerts
from qcd.alerts.logs import AlertLogs
from qcd.config import Config
from qcd.errors import StoreUnavailable
from qcd.store.database import Database
from qcd.store.opening import open_database

log = logging.getLogger(__name__)


class Transaction:
    """One unit of work, at one time. It holds the write lock, so nothing is judged or trained inside it."""

    def __init__(self, connection: Connection, config: Config, quiet: bool) -> None:
        self.connection, self.now = connection, datetime.now(UTC)
        self._config, self._quiet = config, quiet

    @cached_property
    def alerts(self) -> CurrentAlerts:
        return CurrentAlerts(self.connection, self._config, self.now, self._quiet)


class Station:
    def __init__(self, config: Config, database: Database) -> None:
        self.config, self.database = config, database
        self.reading = database.reading
        self._logs = AlertLogs(config.state_dir, database)

    @classmethod
    def open(cls, config: Config) -> Self:
        station = cls(config, open_database(config.state_dir))
        station.write_logs()
        return station

    @contextmanager
    def transaction(self, quiet: bool = False) -> Iterator[Transaction]:
        """The alert logs catch up once it is committed. With `quiet`, no message is queued yet."""
        with self.database.writing() as connection:
            yield Transaction(connection, self.config, quiet)
        self.write_logs()

    def write_logs(self) -> None:
        try:
            self._logs.catch_up()
        except (OSError, StoreUnavailable) as error:
            # The events are committed, and the next call writes them.
            log.warning("the alert logs are behind the database: %s", error)
