"""What the pages of one dashboard, or the parts of one report, share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from qcd.config import Config
from qcd.ingest.stored_models import ModelShelf
from qcd.store.database import Database

# Plain values, which a template shows and the JSON API gives as they are.
Page = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Site:
    config: Config
    database: Database

    @contextmanager
    def shelf(self) -> Iterator[ModelShelf]:
        """Emptied afterwards, so that a model loaded for a page does not stay in the daemon's memory."""
        shelf = ModelShelf(self.config, self.database)
        try:
            yield shelf
        finally:
            shelf.load.cache_clear()
