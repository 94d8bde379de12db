"""Every command as a whole process, and every call of the Python API, on small and large inputs.

A command's cell gives its wall time, its CPU time and its peak memory. The first rows give the imports that no command
can avoid. Commands that stay running are timed until they are ready. `qcd service` runs only on Windows, and
`qcd calibrate` only waits for an instrument, so neither is timed.

python -m benchmarks.commands [FOLDER]

With a FOLDER, the stores of sheets are made there once, and are copied for each later run.
"""

import resource
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks import bench, big_store
from qcd.api import Store
from qcd.simulator.press import Fault
from tests.hub import server as postgresql
from tests.operations.servers import channel, webhook
from tests.shop import Shop
from tests.test_docs import commands

STORED = (1_000, 100_000)
QUERY = "SELECT verdict, count(*) FROM drift WHERE measured_at > datetime('now', '-7 days') GROUP BY 1"
# Both stores have this job, and its sheets 51 to 100.
JOB = "job1"
UNTIMED = {"qcd service install", "qcd service uninstall", "qcd calibrate"}

Words = Sequence[object]
_timed: list[str] = []


def cost(command: Words) -> str:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, memory = bench.run(command)
    return f"{seconds:.2f} s, {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.2f} CPU, {memory:.0f} MB"


def qcd(shop: Shop, *arguments: object) -> str:
    _timed.append(" ".join(map(str, ("qcd", *arguments))))
    return cost(bench.qcd(shop, *arguments))


def first_line(shop: Shop, *arguments: object) -> str:
    _timed.append(" ".join(map(str, ("qcd", *arguments))))
    start, command = time.perf_counter(), list(map(str, bench.qcd(shop, *arguments)))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout and process.stdout.readline(), command
        process.terminate()
        return f"{time.perf_counter() - start:.2f} s"


def alone(shop: Shop) -> Iterator[tuple[str, str]]:
    for imports in ("click", "sqlalchemy", "colour", "colour, sqlalchemy"):
        yield f"`import {imports}`", cost([sys.executable, "-c", f"import {imports}"])
    folder = shop.folder
    (new := Shop(folder / "new")).config_path.unlink()
    yield "`init`", qcd(new, "init")
    for name, more in {
        "--help": [],
        "systemd": [],
        "demo": ["--folder", folder / "demo"],
        "chart --patches 150": ["--output", folder / "designed.txt"],
        "evaluate": [folder / "chart.txt"],
        "simulate chart": [folder / "simulated.txt"],
        "simulate layout": [folder / "layout.txt"],
        "simulate folder --every 0": [folder / "simulated"],
    }.items():
        yield f"`{name}`", qcd(shop, *name.split(), *more)
    yield "`simulate serial`", first_line(shop, "simulate", "serial", "cgats")


def by_patches(shop: Shop) -> Iterator[list[str]]:
    files = [shop.write(shop.reading(cmyk=bench.layout(patches)), folder=shop.folder) for patches in bench.SIZES]
    yield ["`check`, a new layout", *(qcd(shop, "check", file) for file in files)]
    yield ["`ingest`, a new layout", *(qcd(shop, "ingest", file) for file in files)]
    for name in ("inspect", "check", "predict --json --layout"):
        yield [f"`{name}`", *(qcd(shop, *name.split(), file) for file in files)]
    for name in ("sheets show", f"report -o {shop.folder} --sheet"):
        yield [f"`{name.split(' -')[0]}`", *(qcd(shop, *name.split(), number) for number in range(1, len(files) + 1))]
    yield ["`train`", "", *(qcd(shop, "train", file) for file in files[1:])]


def _with_sheets(shop: Shop) -> Iterator[tuple[str, Words]]:
    """Each command, and what more it needs. They run in this order, so that each finds the state that it needs."""
    listings = "status, drift, drift --by day, drift --csv, sheets list, sheets rejected, sheets show 60, jobs list"
    listings += f", jobs show {JOB}, alerts list, models list, models history, models show 1, conditions list, doctor"
    yield from ((name, []) for name in listings.split(", "))
    yield "query", [QUERY]
    for name in ("report", f"report --job {JOB}", "report --since 400d"):
        yield name, ["--output", shop.folder / "report.html"]
    yield f"jobs export {JOB}", ["--output", shop.folder / "job.csv"]
    yield f"sheets raw --job {JOB}", ["--to", shop.folder / "raw"]
    yield "ingest", [shop.export(Fault(tvi={"M": 8}))]
    (alert,) = shop.column("SELECT max(alert_id) FROM alert_history WHERE resolved_at IS NULL")
    (held,) = shop.column("SELECT max(sheet_id) FROM drift WHERE verdict = 'held'")
    last, before_last, *_, recent = shop.column(
        "SELECT sheet_id FROM drift WHERE verdict = 'pass' ORDER BY 1 DESC LIMIT 9"
    )
    note = ["--note", "a benchmark"]
    yield "alerts acknowledge", [alert]
    yield "alerts silence", [alert, "--until", "1h"]
    yield "alerts unsilence", [alert]
    yield "alerts close", [alert, *note]
    yield "sheets dismiss", [held]
    yield "sheets rejudge", [recent]
    yield "sheets exclude", [recent, *note]
    yield "sheets ok", [recent]
    yield "sheets void", [before_last, *note]
    yield "sheets move", [last, "--job", "other"]
    yield f"jobs inks {JOB} C M Y K", []
    yield f"jobs delete {JOB} --yes", []
    yield "retrain", ["--from", shop.write(shop.reading(Fault(tvi={"M": 5})), folder=shop.folder)]
    models = "curves, models compare, models rollback, models promote 2, models approve 2 --why new, models note new"
    yield from ((name, []) for name in models.split(", "))
    yield "conditions rename coated matt", []
    yield "backup", [shop.folder / "backup.db"]
    yield "restore", [shop.folder / "backup.db"]


def _with_services(shop: Shop) -> Iterator[tuple[str, str]]:
    yield "`dashboard`", first_line(shop, "dashboard")
    yield "`alerts follow`", first_line(shop, "alerts", "follow")
    start = time.perf_counter()
    with shop.daemon():
        _timed.append("qcd run")
        yield "`run`", f"{time.perf_counter() - start:.2f} s"
        yield "`reload`", qcd(shop, "reload")
    settings = shop.config_path.read_bytes()
    with webhook() as server:
        shop.configure(channel("hook", f"json://{server.address}"))
        yield "`alerts test`", qcd(shop, "alerts", "test")
    shop.config_path.write_bytes(settings)


def by_stored(shop: Shop) -> Iterator[tuple[str, str]]:
    yield from _with_services(shop)
    for name, more in _with_sheets(shop):
        yield f"`{name}`", qcd(shop, *name.split(), *more)


def api(shop: Shop) -> Iterator[tuple[str, str]]:
    store = Store(shop.config_path)
    calls: dict[str, Callable[[], object]] = {
        "Store()": lambda: Store(shop.config_path).close(),
        'drift(since="7d")': partial(store.drift, since="7d"),
        "drift()": store.drift,
        'summary("day")': store.summary,
        "patches(60)": partial(store.patches, 60),
        "zones(60)": partial(store.zones, 60),
        "jobs()": store.jobs,
        "alerts()": store.alerts,
        "models()": store.models,
        "query(SQL)": partial(store.query, QUERY),
    }
    with store:
        for name, call in calls.items():
            seconds = min(timeit.repeat(call, timer=time.process_time, number=1, repeat=2))
            yield f"`{name}`", f"{seconds * 1e3:,.0f} CPU ms"


def hub(shop: Shop) -> Iterator[tuple[str, str]]:
    """benchmarks.hub has the large inputs."""
    with postgresql.running("fsync=off") as server:
        owner = "--url", server.empty_database()
        yield "`hub init`", qcd(shop, "hub", "init", *owner)
        yield "`hub add`", qcd(shop, "hub", "add", "york", *owner)
        shop.configure(f'[hub]\nstation = "leeds"\nurl = "{shop.json("hub", "add", "leeds", *owner)["url"]}"')
        yield "`hub sync`", qcd(shop, "hub", "sync")
        yield "`hub status`", qcd(shop, "hub", "status", *owner)
        yield "`hub remove`", qcd(shop, "hub", "remove", "leeds", "--yes", *owner)


def stored_shop(trained: Shop, count: int, kept: Path) -> Shop:
    """A copy of the store with so many sheets, which is made first if `kept` lacks it."""
    shop = Shop(trained.folder / f"{count} sheets")
    shop.press = trained.press
    shutil.copy(trained.config_path, shop.config_path)
    if (state := kept / str(count)).exists():
        shutil.copytree(state, shop.state)
    else:
        big_store.fill(shop.copy_state(trained), count)
        shutil.copytree(shop.state, state)
    shop.clock = datetime.now(UTC)
    return shop


def main() -> None:
    with bench.trained_shop() as trained:
        shops = [stored_shop(trained, count, Path(sys.argv[1]) if sys.argv[1:] else trained.folder) for count in STORED]
        for title, measure in (("`qcd.api.Store`", api), ("Command", by_stored)):
            rows = ((name, small, large) for (name, small), (_, large) in zip(*map(measure, shops), strict=True))
            bench.table((title, *(f"{count:,} sheets" for count in STORED)), rows)
        bench.table(("Command", "Cost"), alone(trained))
        bench.table(("Command", *(f"{patches:,} patches" for patches in bench.SIZES)), by_patches(trained))
        bench.table(("Command", "Cost"), hub(trained))
    missed = [name for name, _ in commands() if not any(f"{line} ".startswith(f"{name} ") for line in _timed)]
    assert set(missed) == UNTIMED, missed


if __name__ == "__main__":
    main()
