"""SIGKILLs at random moments while files arrive: is each file stored once, and each alert event logged once?

python -m benchmarks.kills
"""

import multiprocessing
import os
import random
import re
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from benchmarks import bench
from qcd import cli, formats
from qcd.simulator.press import Fault
from tests.shop import Shop, wait_for

KILLS, FILES = 210, 2_000
# The press moves between these, which opens and resolves alerts and makes retraining due.
_STATES = (None, Fault(tvi={"M": 8}), None, Fault(tvi={"C": -8}))
_SHEETS_IN_A_STATE = 25

# Each daemon is forked with its imports done, so that the kills land in its work and not in its imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.shop", "qcd.daemon.process", "qcd.migrations", "qcd.drivers.folder"])


def _qcd_run(config: Path) -> None:
    with config.with_name("daemon.log").open("ab") as log:
        os.dup2(log.fileno(), 2)
    sys.argv = ["qcd", "--config", str(config), "run"]
    cli.main()


def start(shop: Shop) -> BaseProcess:
    daemon = _PROCESSES.Process(target=_qcd_run, args=(shop.config_path,), daemon=True)
    daemon.start()
    return daemon


def trainers(daemon: BaseProcess) -> list[psutil.Process]:
    return psutil.Process(daemon.pid).children()


def kill(daemon: BaseProcess) -> bool:
    """With its training process, as a power cut would. Whether there was one."""
    assert daemon.is_alive(), f"the daemon ended by itself, with exit code {daemon.exitcode}"
    children = trainers(daemon)
    daemon.kill()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    daemon.join()
    return bool(children)


def await_training(daemon: BaseProcess, to_its_end: bool, chance: random.Random) -> None:
    """Gives a retrain the time to start, or to come to the storing of its decision."""
    deadline = time.monotonic() + 2.5
    wait_for(lambda: trainers(daemon) or time.monotonic() > deadline)
    if to_its_end:
        wait_for(lambda: not trainers(daemon), 300)
    time.sleep(chance.uniform(0, 0.02 if to_its_end else 1))


def kill_first_starts(folder: Path, kills: int, chance: random.Random) -> int:
    """Each just after its migration has begun. Gives how many of them it had not finished."""
    unfinished, shop = 0, Shop(folder / "0")
    for number in range(1, kills + 1):
        lock = shop.state / "migration.lock"
        lock.unlink(missing_ok=True)
        daemon = start(shop)
        while not lock.exists():
            assert daemon.is_alive(), shop.log
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.04))
        kill(daemon)
        with closing(sqlite3.connect(shop.state / "qcd.db")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            tables = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        unfinished += not tables
        if tables or number == kills:
            assert shop.ingest(None) == ["held"]
            shop = Shop(folder / str(number))
    return unfinished


def export(shop: Shop, count: int, chance: random.Random) -> None:
    """Some files are written in two halves, as a slow share shows them."""
    for _ in range(count):
        data = formats.write_cgats(shop.reading(_STATES[shop.count // _SHEETS_IN_A_STATE % len(_STATES)]))
        shop.count += 1
        with (shop.exports / f"pull-{shop.count:04}.txt").open("wb", buffering=0) as file:
            file.write(data[: len(data) // 2])
            time.sleep(chance.choice((0, 0, 0.02)))
            file.write(data[len(data) // 2 :])
        time.sleep(chance.uniform(0, 0.05))


def kill_at_work(shop: Shop, kills: int, files: int, chance: random.Random) -> Counter[str]:
    """The shop has a model."""
    shop.configure(
        '[backup]\nfolder = "backups"\nevery_hours = 0.002\nkeep = 2',
        condition="retraining = { cooldown_minutes = 0, mean_de00 = 1.0 }",
    )
    seen: Counter[str] = Counter()
    for number in range(kills):
        count = files * (number + 1) // kills - files * number // kills
        writer = threading.Thread(target=export, args=(shop, count, random.Random(chance.random())))
        stored, daemon = shop.column("SELECT count(*) FROM sheets"), start(shop)
        writer.start()
        time.sleep(chance.uniform(0, 0.8))
        if number % 5 == 4:
            await_training(daemon, to_its_end=number % 15 == 14, chance=chance)
        seen["during training"] += kill(daemon)
        seen["after storing new sheets"] += shop.column("SELECT count(*) FROM sheets") > stored
        writer.join()
    daemon = start(shop)
    wait_for(shop.listening)
    shop.wait_for_sheets(files)
    daemon.terminate()
    daemon.join()
    assert daemon.exitcode == 0
    return seen


def verify(shop: Shop) -> None:
    exported = sorted(path.name for path in shop.exports.iterdir())
    assert shop.column("SELECT file_name FROM drift WHERE verdict != 'held' ORDER BY 1") == exported
    for table in ("files", "sheets", "judgements"):
        assert shop.column(f"SELECT count(*) FROM {table}") == [len(exported)], table
    events = shop.column("SELECT id FROM alert_events ORDER BY id")
    text = (shop.state / "alerts.log").read_text(encoding="utf-8")
    assert events and [event["event_id"] for event in shop.events()] == events
    assert [int(number) for number in re.findall(r"event (\d+)\]$", text, re.MULTILINE)] == events
    assert shop.column("PRAGMA integrity_check") == ["ok"] and not shop.query("PRAGMA foreign_key_check")
    assert "Traceback" not in shop.log, shop.log


def main() -> None:
    chance, migrating = random.Random(0), 20
    with tempfile.TemporaryDirectory() as folder:
        unfinished = kill_first_starts(Path(folder), migrating, chance)
        shop = Shop(Path(folder) / "shop")
        shop.run("train", shop.chart(), check=True)
        shop.count = 0
        seen = kill_at_work(shop, KILLS, FILES, chance)
        verify(shop)
        bench.table(
            ("What", "Count"),
            [
                ("Kills at a first start", migrating),
                ("of them in the midst of the migration", unfinished),
                ("Kills while files arrive", KILLS),
                *((f"of them {when}", count) for when, count in seen.items()),
                ("Files, each stored and judged once", FILES),
                ("Retrains that finished", len(shop.query("SELECT 1 FROM model_history WHERE who = 'qcd'"))),
                ("Alert events, each once in both logs", len(shop.events())),
            ],
        )


if __name__ == "__main__":
    main()
