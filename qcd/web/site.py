"""What the pages of one dashboard, or the parts of one report, share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qcd.config import Config
from qcd.ingest.stored_models import StoredModels
from qcd.station import Station
from qcd.store.database import Database

# Plain values, which a template shows and the JSON API gives as they are.
Page = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Site:
    config: Config
    database: Database

    @cached_property
    def station(self) -> Station:
        return Station(self.config, self.database)

    @contextmanager
    def models(self) -> Iterator[StoredModels]:
        """Emptied afterwards, so that a model loaded for a page does not stay in the daemon's memory."""
        models = StoredModels(self.station)
        try:
            yield models
        finally:
            models.load.cache_clear()
