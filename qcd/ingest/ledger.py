"""The one way to change what is stored: a transaction, after which the alert logs catch up."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from qcd.alerts.book import AlertBook
from qcd.alerts.logs import AlertLogs
from qcd.config import Config
from qcd.errors import StoreUnavailable
from qcd.store.database import Database
from qcd.store.opening import open_database

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, config: Config, database: Database | None = None) -> None:
        self.config = config
        self.database = database or open_database(config.state_dir)
        self._logs = AlertLogs(config.state_dir, self.database)
        self.write_logs()

    @contextmanager
    def entry(self, quiet: bool = False) -> Iterator[AlertBook]:
        """The book carries the transaction's connection and its time."""
        with self.database.writing() as connection:
            yield AlertBook(connection, self.config, datetime.now(UTC), quiet)
        self.write_logs()

    def write_logs(self) -> None:
        try:
            self._logs.catch_up()
        except (OSError, StoreUnavailable) as error:
            # The events are committed, and the next call writes them.
            log.warning("the alert logs are behind the database: %s", error)
