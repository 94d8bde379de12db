"""What the pages of one dashboard, or the parts of one report, share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from qcd.config import Condition, Config, Tolerances
from qcd.hub.connection import Hub
from qcd.ingest.stored_models import StoredModels
from qcd.station import Station
from qcd.store.database import Database


@dataclass(frozen=True, eq=False)
class Site:
    config: Config
    database: Database

    @cached_property
    def station(self) -> Station:
        return Station(self.config, self.database)

    @cached_property
    def hub(self) -> Hub:
        return Hub.of(self.config.hub)

    def tolerances(self, condition: str | None) -> Tolerances:
        """Today's, or the defaults for a condition that is no longer configured."""
        return self.config.conditions.get(condition or "", Condition()).tolerances

    @contextmanager
    def models(self) -> Iterator[StoredModels]:
        """Emptied afterwards, so that a model loaded for a page does not stay in the daemon's memory."""
        models = StoredModels(self.station)
        try:
            yield models
        finally:
            models.load.cache_clear()
