"""qcd's database as pandas DataFrames. It only reads, so it is safe beside a running daemon.

from qcd.api import Store

with Store("qcd.toml") as store:
    failed = store.drift(verdict="fail", since="30d")
"""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from sqlalchemy import Select

from qcd.config import DATABASE_NAME, Config
from qcd.config.loading import find_config, load_config
from qcd.errors import InputError
from qcd.store import selection, views
from qcd.store.jobs import job_history
from qcd.store.opening import open_database
from qcd.store.schema import UtcTime, sheets
from qcd.store.selection import Grouping, Selection
from qcd.store.user_sql import Parameters, run_query

__all__ = ["InputError", "Store"]


class Store:
    """Opens a configuration file, a state folder or its qcd.db; by default the configuration that `qcd` would use.

    Times are in UTC. Bad input raises InputError.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        given = find_config(Path(path) if path else None)
        if given.is_dir() or given.name == DATABASE_NAME:
            self._config = Config(state_dir=given if given.is_dir() else given.parent)
            if not (self._config.state_dir / DATABASE_NAME).exists():
                raise InputError(f"there is no {DATABASE_NAME} in {self._config.state_dir}")
        else:
            self._config = load_config(given)
        self._database = open_database(self._config.state_dir, writable=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def drift(self, **filters: Any) -> pd.DataFrame:
        """A row for each sheet, oldest first, with each ink's change.

        The filters are `condition`, `job`, `verdict`, `since` and `until`. A time is a datetime, ISO 8601 text or
        a span such as "7d".
        """
        return self._frame(selection.drift_query(self._choose(filters)).order_by(sheets.c.measured_at, sheets.c.id))

    def summary(self, by: Grouping = "day", **filters: Any) -> pd.DataFrame:
        """By "day", "job" or "condition", with the filters of `drift`."""
        return self._frame(selection.summary_query(self._choose(filters), by))

    def patches(self, sheet_id: int) -> pd.DataFrame:
        return self.query("SELECT * FROM patch_drift WHERE sheet_id = ? ORDER BY position", [int(sheet_id)])

    def zones(self, sheet_id: int) -> pd.DataFrame:
        return self.query("SELECT * FROM zone_drift WHERE sheet_id = ?", [int(sheet_id)])

    def jobs(self, condition: str | None = None) -> pd.DataFrame:
        return self._frame(views.matching(job_history, condition=condition).order_by("first_at"))

    def alerts(self, condition: str | None = None) -> pd.DataFrame:
        return self._frame(views.matching(views.alert_history, condition=condition).order_by("alert_id"))

    def models(self, condition: str | None = None) -> pd.DataFrame:
        return self._frame(views.matching(views.model_versions, condition=condition).order_by("condition", "version"))

    def query(self, sql: str, parameters: Parameters = ()) -> pd.DataFrame:
        """Any read-only SQL, with `?` or `:name` for parameters."""
        names, found = run_query(self._database, sql, parameters)
        return pd.DataFrame(found, columns=names)

    def _choose(self, filters: dict[str, Any]) -> Selection:
        chosen = Selection.parse(**filters)
        with self._database.reading() as connection:
            selection.check_condition(connection, self._config, chosen.condition)
        return chosen

    def _frame(self, query: Select[Any]) -> pd.DataFrame:
        with self._database.reading() as connection:
            frame = pd.read_sql_query(query, connection)
        # Even with no rows, or only nulls.
        times = [column.name for column in query.selected_columns if isinstance(column.type, UtcTime)]
        return frame.assign(**{name: pd.to_datetime(frame[name], utc=True) for name in times})
