"""A state folder with a year of sheets in it, made in seconds.

A few hundred simulated 72-patch sheets, with jobs, make-ready, faults and holds, are really ingested. SQL then
copies their rows (files, readings, judgements, findings, every patch, and resolved alerts) across the year up to
now, under new ids, times and job names. Copies share the originals' raw bytes, so the database is smaller than
a real one and says nothing of disk use.

python -m benchmarks.big_store
"""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from benchmarks import bench
from qcd.layout import Layout
from qcd.simulator.press import Fault
from tests.shop import Shop

INGESTED = 400
JOB_SHEETS = 50
YEAR = timedelta(days=365)

# Each table, and the columns of it that hold an id of which table.
_IDS = {
    "sheets": {"id": "sheets", "judgement_id": "judgements"},
    "files": {"id": "files", "sheet_id": "sheets"},
    "readings": {"id": "readings", "sheet_id": "sheets", "file_id": "files"},
    "judgements": {"id": "judgements", "sheet_id": "sheets", "reading_id": "readings", "ok_sheet_id": "sheets"},
    "findings": {"judgement_id": "judgements"},
    "ink_figures": {"judgement_id": "judgements"},
    "patches": {"judgement_id": "judgements"},
    "jobs": {"id": "jobs"},
    "alerts": {"id": "alerts"},
    "alert_events": {"id": "alert_events", "alert_id": "alerts", "sheet_id": "sheets"},
}
_OTHERWISE = {
    "job": "job || '-' || :copy",
    "scan": "scan || :copy",
    "current": "0",
    "probe_4": "probe_4 + :copy * 1e-4",
}


def fill(shop: Shop, sheets: int, layout: Layout | None = None, most_ingested: int = INGESTED) -> None:
    """Gives a trained shop with no sheets this many of the condition `coated`, the newest measured about now.

    They are 72-patch strips, unless another layout is given.
    """
    ingested = max(count for count in range(1, most_ingested + 1) if sheets % count == 0)
    span = YEAR * ingested / sheets
    start = datetime.now(UTC).replace(microsecond=0) - YEAR
    _ingest(shop, ingested, start, span / ingested, layout)
    with closing(sqlite3.connect(shop.state / "qcd.db", isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-200000; BEGIN")
        _backdate(connection)
        statements = [_copying(connection, table) for table in _IDS]
        for copy in range(1, sheets // ingested):
            for statement in statements:
                connection.execute(statement, {"copy": copy, "shift": f"+{(copy * span).total_seconds():.0f} seconds"})
        connection.commit()
        connection.execute("PRAGMA journal_mode=WAL")
    shop.clock = datetime.now(UTC)
    assert shop.column("SELECT count(*) FROM drift") == [sheets]


def _ingest(shop: Shop, count: int, start: datetime, step: timedelta, layout: Layout | None) -> None:
    settings = shop.config_path.read_bytes()
    shop.configure(source="job_pattern = '^(job\\d+)'")
    for number in range(count):
        job, pull = divmod(number, JOB_SHEETS)
        ink, fault = "CMYK"[job % 4], None
        if pull < 2:
            fault = Fault(density={ink: -0.25})
        elif job % 2 and 20 <= pull < 30:
            fault = Fault(tvi={ink: 0.8 * (pull - 19)})
        mode = "M0" if number % 100 == 40 else "M1"
        shop.export(fault, f"job{job}_{pull}.txt", cmyk=layout, measured_at=start + number * step, mode=mode)
    (shop.exports / "empty.txt").touch()
    shop.run("ingest", shop.exports, check=True)
    for export in shop.exports.iterdir():
        export.unlink()
    shop.config_path.write_bytes(settings)


def _backdate(connection: sqlite3.Connection) -> None:
    """As if each sheet had arrived when it was measured, and the alerts had been spread among them."""

    def spread(number: str) -> str:
        place = f"max(1, ({number}) * (SELECT max(id) FROM sheets) / (SELECT max(id) + 1 FROM alerts))"
        return f"(SELECT measured_at FROM sheets WHERE sheets.id = {place})"

    for change in (
        "sheets SET received_at = measured_at",
        "files SET received_at = (SELECT measured_at FROM sheets WHERE id = coalesce(sheet_id, 1))",
        "judgements SET judged_at = (SELECT measured_at FROM sheets WHERE id = sheet_id)",
        f"alerts SET opened_at = {spread('alerts.id')}, resolved_at = {spread('alerts.id + 1')}, current = 0",
        f"alert_events SET time = {spread('alert_id')}",
    ):
        connection.execute(f"UPDATE {change}")


def _copying(connection: sqlite3.Connection, table: str) -> str:
    """The statement that copies the table's present rows."""
    ids = {
        column: connection.execute(f"SELECT coalesce(max(id), 0) FROM {owner}").fetchone()[0]
        for column, owner in _IDS[table].items()
    }

    def value(column: str) -> str:
        if column in ids:
            return f"{column} + :copy * {ids[column]}"
        if column.endswith("_at") or column == "time":
            return f"strftime('%Y-%m-%d %H:%M:%f+00:00', {column}, :shift)"
        return "name || '-' || :copy" if (table, column) == ("jobs", "name") else _OTHERWISE.get(column, column)

    columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
    key, last = next(iter(ids.items()))
    return f"INSERT INTO {table} SELECT {', '.join(map(value, columns))} FROM {table} WHERE {key} <= {last}"


def main() -> None:
    with bench.trained_shop() as shop:
        start = time.perf_counter()
        fill(shop, 100_000)
        made = f"{time.perf_counter() - start:.0f}", f"{(shop.state / 'qcd.db').stat().st_size / 1e6:.0f}"
        bench.table(("Sheets", "Seconds to make", "MB"), [("100,000", *made)])


if __name__ == "__main__":
    main()
