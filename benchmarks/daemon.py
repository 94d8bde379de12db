"""The daemon: from a closed file or the last serial byte to the committed verdict, and from start to ready.

python -m benchmarks.daemon
"""

import os
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import repeat, takewhile

import numpy as np
import psutil

from benchmarks import bench, big_store
from qcd import formats
from qcd.drivers.exports import stamp_of
from qcd.host import presence
from qcd.layout import Floats, Layout
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from qcd.simulator.terminal import Terminal
from tests.shop import Shop, wait_for

STORED = (1_000, 100_000)
# Patches, and how many such sheets are timed.
SAMPLES = {10: 100, 72: 200, 1_617: 40, 16_000: 10}
SERIAL = '[sources.bench]\ndriver = "serial"\nport = "{port}"\nprotocol = "cgats"\ncondition = "coated"'


def latencies(shop: Shop, send: Callable[[bytes], object], sheets: Iterable[Floats | Layout]) -> list[float]:
    """In ms, as another connection sees the commit. The first sheet, whose layout may be new, is left out."""
    times = []
    with closing(sqlite3.connect(shop.state / "qcd.db")) as connection:

        def newest() -> object:
            return connection.execute("SELECT max(id) FROM judgements").fetchone()

        for cmyk in sheets:
            data, before = formats.write_cgats(shop.reading(cmyk=cmyk)), newest()
            time.sleep(0.023)
            send(data)
            start = time.perf_counter()
            while newest() == before:
                time.sleep(0.0005)
            times.append((time.perf_counter() - start) * 1e3)
    return times[1:]


def figures(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} / {statistics.quantiles(times, n=20, method='inclusive')[-1]:.0f} ms"


def add_old_files(shop: Shop, count: int) -> None:
    """Files that the database knows as handed over. Reading one would show as a rejected file."""
    known = []
    for number in range(count):
        path = shop.exports / f"old-{number}.txt"
        path.write_bytes(b"old")
        known.append(("isis", path.name, stamp_of(path, path.stat())))
    with closing(sqlite3.connect(shop.state / "qcd.db")) as connection, connection:
        connection.executemany("INSERT INTO arrivals VALUES (?, ?, ?)", known)
    os.sync()


def is_ready(shop: Shop) -> bool:
    daemon = presence.look(shop.state)
    return bool(daemon and daemon.sources and all(source.state == "up" for source in daemon.sources.values()))


def measure(shop: Shop) -> Iterator[tuple[str, str]]:
    def export(data: bytes) -> None:
        (shop.exports / f"{time.monotonic_ns()}.txt").write_bytes(data)

    with closing(Terminal(lambda _: None)) as terminal:
        shop.configure(SERIAL.format(port=terminal.port), web='listen = "127.0.0.1:0"')
        start = time.perf_counter()
        with shop.daemon(wait=False) as daemon:
            wait_for(lambda: is_ready(shop))
            yield "Start to ready", f"{time.perf_counter() - start:.1f} s"
            for name, send in (("Folder", export), ("Serial", terminal.send)):
                for patches, count in SAMPLES.items():
                    times = latencies(shop, send, repeat(bench.layout(patches), count + 1))
                    yield f"{name}, {patches:,} patches", figures(times)
            yield "Folder, a bar of 32 zones", figures(latencies(shop, export, repeat(layouts.bar(32), 101)))
            new = (np.vstack([bench.layout(40), layouts.chart(1_617, seed)[:32]]) for seed in range(31))
            yield "Folder, 72 patches, each of a new layout", figures(latencies(shop, export, new))
            shop.export(Fault(tvi={"M": 9}), cmyk=bench.layout(1_617))
            (trainer,) = wait_for(psutil.Process(daemon.pid).children)
            times = latencies(shop, export, takewhile(lambda _: trainer.is_running(), repeat(bench.layout(72))))
            yield "Folder, 72 patches, during a full retrain", figures(times)
    assert shop.column("SELECT count(*) FROM rejected_files WHERE file_name LIKE 'old-%'") == [0]


def main() -> None:
    columns = []
    with bench.trained_shop() as trained:
        for count in STORED:
            shop = Shop(trained.folder / str(count)).copy_state(trained)
            shop.press = trained.press
            big_store.fill(shop, count)
            add_old_files(shop, count)
            columns.append(dict(measure(shop)))
    header = ("Median / 95th percentile", *(f"{count:,} sheets and old files" for count in STORED))
    bench.table(header, ([name, *(column[name] for column in columns)] for name in columns[0]))


if __name__ == "__main__":
    main()
