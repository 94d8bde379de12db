"""The hub: how fast a station forwards, how fast the group's page is, and whether a verdict ever waits for it.

python -m benchmarks.hub
"""

import re
import sqlite3
import statistics
import time
from contextlib import AbstractContextManager, closing, nullcontext, suppress

import psutil
import requests

from benchmarks import bench, big_store, daemon
from tests.hub import server as postgresql
from tests.hub.server import query
from tests.hub.stations import Station
from tests.shop import wait_for

SHEETS = 100_000
STATIONS, SHEETS_EACH, CONDITIONS_EACH = 50, 20_000, 4
# The hub's states take turns, so that a busy moment of the machine falls on all of them.
ROUNDS, TIMED_SHEETS = 3, 100
PAGE_LOADS = 9
WEB = 'listen = "127.0.0.1:0"'


def cpu_seconds() -> float:
    """Of all that this process has started, PostgreSQL included. Unlike wall time, a busy machine hardly moves it."""
    own = psutil.Process()
    total = sum(own.cpu_times()[2:4])
    for process in own.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def forwarding(station: Station) -> tuple[str, str]:
    big_store.fill(station, SHEETS)
    with closing(sqlite3.connect(station.state / "qcd.db")) as connection, connection:
        # The copied rows get their changes, as an upgrade gives them to a year's history.
        connection.execute("INSERT INTO changes (kind, row_id) SELECT 'sheet', id FROM sheets")
        connection.execute("INSERT INTO changes (kind, row_id) SELECT 'alert', id FROM alerts")
    before = cpu_seconds()
    seconds, megabytes = bench.run(bench.qcd(station, "hub", "sync"))
    cost = f"{cpu_seconds() - before:.0f} s of CPU, {megabytes:.0f} MB"
    assert query(station.url, "SELECT count(*) FROM drift") == [{"count": SHEETS}]
    assert query(station.url, "SELECT count(*) FROM ink_drift")[0]["count"] > 3 * SHEETS
    return f"`qcd hub sync` of {SHEETS:,} sheets", f"{SHEETS / seconds:,.0f} a second ({cost})"


def grow(url: str) -> None:
    """Copies the one station's newest sheets to the others, each time spread over a year and several conditions."""
    query(
        url, "INSERT INTO stations (name, seen_at) SELECT 'plant-' || n, now() FROM generate_series(2, %s) n", STATIONS
    )
    query(url, "DELETE FROM sheets WHERE sheet_id <= %s", SHEETS - SHEETS_EACH)
    changed = {
        "station": "name",
        "condition": f"condition || sheet_id / {big_store.JOB_SHEETS} % {CONDITIONS_EACH}",
        "measured_at": f"now() - (now() - measured_at) * {SHEETS // SHEETS_EACH}",
    }
    columns = query(url, "SELECT * FROM sheets LIMIT 1")[0]
    values = ", ".join(changed.get(name, f"sheets.{name}") for name in columns)
    # In order of time, so that the stations' rows lie mixed, as they would.
    query(url, f"INSERT INTO sheets SELECT {values} FROM sheets, stations WHERE name != station ORDER BY sheet_id")
    query(url, "VACUUM ANALYZE")
    assert query(url, "SELECT count(*) FROM drift") == [{"count": STATIONS * SHEETS_EACH}]


def page_times(station: Station) -> list[tuple[str, str]]:
    station.configure(web=WEB)
    rows = []
    with station.daemon():
        address = wait_for(lambda: station.json("status")["daemon"]["dashboard"])
        for period, since in (("a week", "7d"), ("all of them", "400d")):
            times, before = [], cpu_seconds()
            for _ in range(PAGE_LOADS):
                start = time.perf_counter()
                page = requests.get(f"{address}group", params={"since": since}, timeout=60)
                times.append((time.perf_counter() - start) * 1e3)
                assert len(set(re.findall(r"plant-\d+", page.text))) == STATIONS
            work = f"The group's page over {period}, with {STATIONS} stations and {STATIONS * SHEETS_EACH:,} sheets"
            cpu = (cpu_seconds() - before) * 1e3 / PAGE_LOADS
            rows.append((work, f"{statistics.median(times):.0f} ms ({cpu:.0f} ms of CPU)"))
    return rows


def verdict_times(station: Station, server: postgresql.Server) -> list[tuple[str, str]]:
    def export(data: bytes) -> None:
        (station.exports / f"{time.monotonic_ns()}.txt").write_bytes(data)

    def timed(state: AbstractContextManager[None], has_hub: bool = True) -> list[float]:
        station.configure(web=WEB)
        if not has_hub:
            station.config_path.write_text(station.config_path.read_text("utf-8").partition("[hub]")[0], "utf-8")
        with state:
            station.run("reload", check=True)
            return daemon.latencies(station, export, [bench.layout(72)] * (TIMED_SHEETS + 1))

    times: dict[str, list[float]] = {"no hub": [], "the hub up": [], "the hub down": [], "the hub hanging": []}
    with station.daemon():
        for _ in range(ROUNDS):
            times["no hub"] += timed(nullcontext(), has_hub=False)
            times["the hub up"] += timed(nullcontext())
            times["the hub down"] += timed(server.down())
            times["the hub hanging"] += timed(server.hanging())
        query(station.owner_url, "UPDATE stations SET sent_through = 0 WHERE name = %s", station.name)
        times[f"a backlog of {SHEETS:,} being sent"] = timed(nullcontext())
    return [(f"File to verdict with {state}, median / 95th", daemon.figures(taken)) for state, taken in times.items()]


def main() -> None:
    with bench.trained_shop() as trained, postgresql.running() as server:
        station = Station(trained.folder / "station", "plant-1", server.empty_database()).copy_state(trained).enrol()
        station.press = trained.press

        def rows():
            yield forwarding(station)
            grow(station.owner_url)
            yield from page_times(station)
            yield from verdict_times(station, server)

        bench.table(("Work", "Result"), rows())


if __name__ == "__main__":
    main()
