"""The dashboard, the documented queries and the listing commands with 100,000 sheets stored.

The pages come over HTTP from a real daemon, on the state folder that benchmarks.big_store makes.

python -m benchmarks.pages [SHEETS]
"""

import multiprocessing
import sqlite3
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from multiprocessing.synchronize import Event
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import psutil
from sqlalchemy import func

from benchmarks import bench, big_store
from qcd.api import Store
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from qcd.store.opening import open_database
from qcd.store.schema import judgements, sheets
from qcd.store.selection import INK_FIGURES, IS_PRODUCTION, Selection
from qcd.store.series import read_series
from tests.queries.documented import examples
from tests.shop import Shop, wait_for

CLIENTS = 10
# As the Press page does.
POLL_SECONDS = 0.5
PAGE_COLUMNS = "Page", "Data, first CPU ms", "Data, CPU ms", "HTML, CPU ms"
ROUNDS, FILES_A_ROUND = 4, 25


def milliseconds(job: Callable[[], object], runs: int) -> list[float]:
    def once() -> float:
        start = time.perf_counter()
        job()
        return (time.perf_counter() - start) * 1e3

    return [once() for _ in range(runs)]


def fetch(url: str) -> bytes:
    with urlopen(url) as answer:
        return bytes(answer.read())


def page_rows(shop: Shop, url: str, daemon: psutil.Process) -> Iterator[tuple[str, ...]]:
    sizes = shop.query("SELECT patches, max(sheet_id) AS sheet_id FROM readings GROUP BY patches")
    (job,) = shop.column("SELECT job FROM drift WHERE sheet_id = 60")
    pages = {
        "Press": "press",
        "Trends, a job": f"trends?job={job}",
        "Trends, 7 days": "trends?since=7d",
        "Trends, 30 days": "trends?since=30d",
        "Trends, every sheet": "trends?all=1",
        "Sheets": "sheets",
        "Sheets, the held ones": "sheets?verdict=held",
        **{f"A sheet of {size['patches']:,} patches": f"sheets/{size['sheet_id']}" for size in sizes},
        "A patch": "sheets/60/patches/9",
        "Jobs": "jobs",
        "Jobs, by a part of the name": "jobs?search=B1-2",
        "A job": f"job?job={job}",
        "Alerts": "alerts",
        "Held and rejected": "files",
        "Models": "models",
        "Two models compared": "models/compare",
    }
    for name, path in pages.items():
        first, data, whole = (
            cpu_ms(daemon, url + part + path, runs) for part, runs in (("api/", 1), ("api/", 5), ("", 5))
        )
        yield name, *(f"{value:.0f}" for value in (first, data, whole))


def cpu_ms(server: psutil.Process, url: str, runs: int) -> float:
    busy = sum(server.cpu_times()[:2])
    for _ in range(runs):
        fetch(url)
    return (sum(server.cpu_times()[:2]) - busy) * 1e3 / runs


def series_rows(shop: Shop) -> Iterator[tuple[str, ...]]:
    """What `store/series.py` gains by packing the figures into characters."""
    chosen, figures = Selection("coated"), judgements.c[("mean_de00", "max_de00", "mean_rmse", *INK_FIGURES)]
    columns = sheets.c.id, func.julianday(sheets.c.measured_at), judgements.c.verdict == "fail", *figures
    query = chosen.of(*columns).where(IS_PRODUCTION, judgements.c.verdict != "held")
    with closing(open_database(shop.state)) as database, database.reading() as connection:
        for name, read in {
            "As plain rows": lambda: np.array(connection.execute(query).cursor.fetchall(), float),
            "Packed": lambda: read_series(connection, chosen),
        }.items():
            yield name, f"{min(timeit.repeat(read, timer=time.process_time, number=1)) * 1e3:.0f}"


def query_rows(shop: Shop) -> Iterator[tuple[object, ...]]:
    with Store(shop.config_path) as store:
        for number, sql in enumerate(examples("sql"), 1):
            yield number, f"{statistics.median(milliseconds(partial(store.query, sql), 7)):.0f}"


def command_rows(shop: Shop) -> Iterator[tuple[str, ...]]:
    floor = bench.median_seconds([sys.executable, "-c", "import numpy, sqlalchemy"])
    yield '`python -c "import numpy, sqlalchemy"`', f"{floor:.2f}", "1.00"
    (job,) = shop.column("SELECT job FROM drift WHERE sheet_id = 60")
    report = ("--output", shop.folder / "report.html")
    for name, arguments in {
        "drift": ["drift"],
        "drift --since 7d --json": ["drift", "--since", "7d", "--json"],
        "drift --by day": ["drift", "--by", "day"],
        "drift --since 7d --csv": ["drift", "--since", "7d", "--csv"],
        "query SQL": ["query", examples("sql")[1]],
        "report --job": ["report", "--job", job, *report],
        "report --since 400d": ["report", "--since", "400d", *report],
    }.items():
        seconds = bench.median_seconds(bench.qcd(shop, *arguments), 5)
        yield f"`qcd {name}`", f"{seconds:.2f}", f"{seconds / floor:.2f}"


def poll(url: str, pause: float, started: Event, stop: Event) -> None:
    """In a process of its own, so that the stopwatch does not wait for the clients."""

    def client(number: int) -> None:
        time.sleep(pause * number / CLIENTS)
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            while not stop.is_set():
                connection.request("GET", "/press/live")
                answer = connection.getresponse()
                assert answer.status == 200 and answer.read()
                started.set()
                time.sleep(pause)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))


@contextmanager
def polling(url: str, pause: float | None) -> Iterator[None]:
    if pause is None:
        yield
        return
    started, stop = multiprocessing.Event(), multiprocessing.Event()
    process = multiprocessing.Process(target=poll, args=(url, pause, started, stop))
    process.start()
    try:
        assert started.wait(60)
        yield
    finally:
        stop.set()
        process.join()
    assert process.exitcode == 0


def file_to_verdict(shop: Shop, connection: sqlite3.Connection) -> float:
    def newest() -> int:
        return int(connection.execute("SELECT max(id) FROM judgements").fetchone()[0])

    before = newest()
    time.sleep(0.137)  # out of step with the clients
    shop.export()
    start = time.perf_counter()
    while newest() == before:
        time.sleep(0.001)
    return (time.perf_counter() - start) * 1e3


def polling_rows(shop: Shop, url: str) -> Iterator[tuple[str, ...]]:
    loads = {"None": None, "Ten, as the page polls": POLL_SECONDS, "Ten, ten times as often": POLL_SECONDS / 10}
    times: dict[str, list[float]] = {name: [] for name in loads}
    with closing(sqlite3.connect(shop.state / "qcd.db")) as connection:
        # In turns, so that a change in the machine's load falls on all alike.
        for _ in range(ROUNDS):
            for name, pause in loads.items():
                with polling(url, pause):
                    times[name] += [file_to_verdict(shop, connection) for _ in range(FILES_A_ROUND)]
    for name, taken in times.items():
        yield name, f"{statistics.median(taken):.1f}", f"{statistics.quantiles(taken, n=20)[-1]:.1f}"


def with_strips(count: int) -> None:
    with bench.trained_shop() as shop:
        big_store.fill(shop, count)
        shop.run("ingest", shop.export(), shop.export(cmyk=bench.layout(1_617)), check=True)
        shop.run("train", shop.chart(Fault(tvi={"M": 2}), 1_617), check=True)
        bench.table(("Documented query", "ms"), query_rows(shop))
        bench.table(("Every sheet's figures", "CPU ms"), series_rows(shop))
        bench.table(("Command", "Seconds", "Ratio"), command_rows(shop))
        with shop.daemon() as daemon:
            url = wait_for(lambda: shop.json("status")["daemon"]["dashboard"])
            process = psutil.Process(daemon.pid)
            bench.table(("Clients", "File to verdict, median ms", "95th percentile"), polling_rows(shop, url))
            memory = [("After the polling", f"{process.memory_info().rss / 1e6:.0f}")]
            bench.table(PAGE_COLUMNS, page_rows(shop, url, process))
            for path in ("plotly.min.js", "report?since=30d") * 8:
                fetch(url + path)
            memory.append(("After every page and report", f"{process.memory_info().rss / 1e6:.0f}"))
            bench.table(("The daemon's memory", "MB"), memory)


def with_bars(count: int) -> None:
    """Seven inks in 32 zones: the most that a page must read for each sheet."""
    with bench.trained_shop() as shop:
        chart = shop.press.chart(layouts.chart_of(layouts.SEVEN_INKS, 300), measured_at=shop.clock)
        shop.run("train", shop.write(chart, "seven.txt", shop.folder), "--baseline", check=True)
        big_store.fill(shop, count, layouts.bar(32, layouts.SEVEN_INKS), 100)
        with shop.daemon() as daemon:
            url = wait_for(lambda: shop.json("status")["daemon"]["dashboard"])
            bench.table(PAGE_COLUMNS, page_rows(shop, url, psutil.Process(daemon.pid)))


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with_strips(count)
    # Each takes about ten times the room of a strip.
    with_bars(count // 10)


if __name__ == "__main__":
    main()
