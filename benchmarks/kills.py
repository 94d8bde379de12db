"""SIGKILLs at random moments amid other mischief: is each sheet stored once, and each alert event logged once?

python -m benchmarks.kills [KILLS]
"""

import math
import multiprocessing
import os
import random
import re
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from benchmarks import bench
from benchmarks.mischief import Export, Mischief, follow_clock
from qcd import cli
from qcd.host import presence
from tests.shop import Shop, wait_for

# Half of them with `archive`, and half without.
KILLS = 210
_JUDGED_FILES = """SELECT files.sha256 FROM sheets JOIN judgements ON judgements.id = judgement_id
    JOIN readings ON readings.id = reading_id JOIN files ON files.id = readings.file_id"""

# Each daemon is forked with its imports done, so that the kills land in its work and not in its imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["benchmarks.mischief", "qcd.daemon.process", "qcd.migrations", "qcd.drivers.folder"])


def _qcd_run(config: Path) -> None:
    with config.with_name("daemon.log").open("ab") as log:
        os.dup2(log.fileno(), 2)
    follow_clock(config.parent)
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


def is_watching(shop: Shop, daemon: BaseProcess) -> bool:
    assert daemon.is_alive(), shop.log
    said = presence.look(shop.state)
    return bool(said and said.pid == daemon.pid and said.sources["isis"].state != "starting")


def kill_at_work(shop: Shop, kills: int, archive: bool, chance: random.Random) -> Counter[str]:
    """The shop has a model. Gives what happened, once all that was owed is stored."""
    shop.configure(
        '[backup]\nfolder = "backups"\nevery_hours = 0.002\nkeep = 2\n[retention]\ndays = 30',
        condition="retraining = { cooldown_minutes = 0, mean_de00 = 1.0 }",
        source='archive = "done"' if archive else "",
    )
    mischief, watched = Mischief(shop, chance), []
    seen = mischief.seen
    with mischief.going_on():
        for number in range(kills):
            daemon = start(shop)
            if number % 2:
                wait_for(partial(is_watching, shop, daemon))
                began = time.monotonic()
                time.sleep(chance.uniform(1, 4))
                if number % 10 == 9:
                    await_training(daemon, to_its_end=number % 30 == 29, chance=chance)
                watched.append((began, time.monotonic()))
            else:
                time.sleep(chance.uniform(0, 0.8))
            seen["Kills during a retrain"] += kill(daemon)
    owed = [export for export in mischief.exports if is_owed(export, watched)]
    daemon = start(shop)
    wait_for(partial(is_watching, shop, daemon))
    with suppress(AssertionError):  # `verify` says what is missing.
        wait_for(lambda: {export.sha256 for export in owed} <= set(shop.column(_JUDGED_FILES)), 300)
    daemon.terminate()
    daemon.join()
    assert daemon.exitcode == 0
    verify(shop, mischief.exports, owed)
    seen["Sheets owed, each stored once"] = len(owed)
    seen["of them, saved over afterwards"] = sum(export.end < math.inf for export in owed)
    seen["Alert events, each once in both logs"] = len(shop.events())
    return seen


def is_owed(export: Export, watched: list[tuple[float, float]]) -> bool:
    """What is saved over before any daemon has had a second to see it cannot be had."""
    return export.end == math.inf or any(min(end, export.end) - max(start, export.start) >= 1 for start, end in watched)


def verify(shop: Shop, exports: list[Export], owed: list[Export]) -> None:
    stored = Counter(shop.column(_JUDGED_FILES))
    assert not (lost := [export for export in owed if export.sha256 not in stored]), f"{len(lost)} lost: {lost[:3]}"
    strange = stored.keys() - {export.sha256 for export in exports}
    assert not strange, [shop.query("SELECT name, received_at FROM files WHERE sha256 = ?", each) for each in strange]
    assert shop.column("SELECT count(*) FROM sheets") == [len(stored)], "stored twice"
    events = shop.column("SELECT id FROM alert_events ORDER BY id")
    text = (shop.state / "alerts.log").read_text(encoding="utf-8")
    assert events and [event["event_id"] for event in shop.events()] == events
    assert [int(number) for number in re.findall(r"event (\d+)\]$", text, re.MULTILINE)] == events
    assert shop.column("PRAGMA integrity_check") == ["ok"] and not shop.query("PRAGMA foreign_key_check")
    assert "Traceback" not in shop.log, shop.log


def main() -> None:
    kills, migrating = int(sys.argv[1]) if len(sys.argv) > 1 else KILLS, 20
    chance, columns = random.Random(0), []
    with tempfile.TemporaryDirectory() as folder:
        unfinished = kill_first_starts(Path(folder), migrating, chance)
        for archive in (False, True):
            shop = Shop(Path(folder) / f"archive-{archive}")
            shop.run("train", shop.chart(), check=True)
            columns.append({"Kills": kills // 2, **kill_at_work(shop, kills // 2, archive, chance)})
    bench.table(
        ("", "No archive", "Archive"), ([what, *(each.get(what, 0) for each in columns)] for what in columns[0])
    )
    print(f"{migrating} kills at a first start, {unfinished} of them amid the migration, left a database that opens.")


if __name__ == "__main__":
    main()
