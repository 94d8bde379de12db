"""What goes on around a daemon in the kill benchmark: careless writers, a locked database and a wandering clock."""

import hashlib
import math
import os
import random
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import time_machine

from qcd import formats
from qcd.sheet import WAVELENGTHS, Reading
from qcd.simulator.press import Fault
from tests.shop import Shop

# The press moves between these, which opens and resolves alerts and makes retraining due.
_STATES = (None, Fault(tvi={"M": 8}), None, Fault(tvi={"C": -8}))
_SHEETS_IN_A_STATE = 25
_HOUR, _YEAR = 3600, 365 * 86400


@dataclass
class Export:
    sha256: bytes
    # By the monotonic clock: while it stood complete in the folder.
    start: float
    end: float = math.inf


def table(reading: Reading) -> bytes:
    """As CSV, which has no end mark."""
    assert reading.tones is not None and reading.spectra is not None
    rows = [["Patch", *reading.inks, *(f"{nm:.0f}" for nm in WAVELENGTHS)]]
    for label, tones, spectrum in zip(reading.ids, reading.tones, reading.spectra, strict=True):
        rows.append([label, *(f"{value:.4f}" for value in (*tones, *spectrum))])
    return "".join(",".join(row) + "\r\n" for row in rows).encode()


def follow_clock(folder: Path) -> None:
    """In the daemon's process: its wall clock, and no other, is off by what the file `clock` says."""

    def offset() -> float:
        return float((folder / "clock").read_text()) if (folder / "clock").exists() else 0.0

    def follow(applied: float) -> None:
        while True:
            if (wanted := offset()) != applied:
                traveller.shift(wanted - applied)
                applied = wanted
            time.sleep(0.05)

    traveller = time_machine.travel(time.time() + (first := offset())).start()
    threading.Thread(target=follow, args=(first,), daemon=True).start()


class Mischief:
    """None of it knows whether a daemon is running."""

    def __init__(self, shop: Shop, chance: random.Random) -> None:
        self._shop, self._chance = shop, chance
        self.exports: list[Export] = []
        self.seen: Counter[str] = Counter()
        self._numbers, self._printing, self._ending = count(), threading.Lock(), threading.Event()
        self._latest: Export | None = None

    @contextmanager
    def going_on(self) -> Iterator[None]:
        doings = (self._export, self._stall, self._reuse, self._lock, self._step_clock)
        with ThreadPoolExecutor(len(doings)) as pool:
            done = [pool.submit(self._repeat, doing, random.Random(self._chance.random())) for doing in doings]
            try:
                yield
            finally:
                self._ending.set()
        for each in done:
            each.result()
        self._set_clock(0)

    def _repeat(self, doing: Callable[[random.Random], float], chance: random.Random) -> None:
        """Each doing gives the seconds until its next."""
        while not self._ending.wait(doing(chance)):
            pass

    def _pull(self, suffix: str = ".txt") -> tuple[Path, bytes]:
        with self._printing:
            number = next(self._numbers)
            state = _STATES[number // _SHEETS_IN_A_STATE % len(_STATES)]
            # Beside the tables, which have no date, sheets from years ago would be history: no alert, and no retrain.
            reading = self._shop.reading(state, measured_at=datetime.now(UTC))
        data = table(reading) if suffix == ".csv" else formats.write_cgats(reading)
        return self._shop.exports / f"pull-{number:05}{suffix}", data

    def _note(self, data: bytes) -> Export:
        self.exports.append(export := Export(hashlib.sha256(data).digest(), time.monotonic()))
        return export

    def _export(self, chance: random.Random) -> float:
        path, data = self._pull()
        with path.open("wb", buffering=0) as file:
            file.write(data[: len(data) // 2])
            time.sleep(chance.choice((0, 0, 0.02)))
            file.write(data[len(data) // 2 :])
        self._note(data)
        return chance.uniform(0, 0.4)

    def _stall(self, chance: random.Random) -> float:
        """After a whole line, with the file open or closed, for longer than a table is given to settle."""
        path, data = self._pull(chance.choice((".txt", ".csv", ".csv")))
        cut, closes = data.index(b"\n", len(data) // 3) + 1, chance.random() < 0.5
        with path.open("wb", buffering=0) as file:
            file.write(data[:cut])
            if closes:
                file.close()
            self._ending.wait(chance.uniform(1, 7))
            with path.open("ab") if closes else file as writer:
                writer.write(data[cut:])
        self._note(data)
        self.seen["Writers that stalled"] += 1
        return 0.0

    def _reuse(self, chance: random.Random) -> float:
        path, data = self._shop.exports / "latest.txt", self._pull()[1]
        if self._latest:
            self._latest.end = time.monotonic()
        way = chance.choice(("emptied", "renamed", "in place"))
        if way == "renamed":
            path.with_suffix(".tmp").write_bytes(data)
            path.with_suffix(".tmp").replace(path)
        else:
            flags = os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if way == "emptied" else 0)
            with os.fdopen(os.open(path, flags, 0o644), "wb", buffering=0) as file:
                for at in range(0, len(data), 4096):
                    time.sleep(chance.choice((0, 0.01, 0.1)))
                    file.write(data[at : at + 4096])
                file.truncate()
        self._latest = self._note(data)
        self.seen["Saves under one name"] += 1
        return chance.uniform(1.0, 1.3)

    def _lock(self, chance: random.Random) -> float:
        with closing(sqlite3.connect(self._shop.state / "qcd.db")) as other, suppress(sqlite3.OperationalError):
            other.execute("BEGIN IMMEDIATE")
            self.seen["Times that the database was locked"] += 1
            self._ending.wait(chance.choice((0.2, 0.5, 1, 2, 4, 12)))
        return chance.uniform(2, 12)

    def _step_clock(self, chance: random.Random) -> float:
        # Not before there is some history for a wrong clock to delete.
        if len(self.exports) > 50:
            self._set_clock(chance.choice((0, 0, _HOUR, -_HOUR, _YEAR, -_YEAR)))
            self.seen["Times that the clock was set"] += 1
        return chance.uniform(0.5, 6)

    def _set_clock(self, offset: float) -> None:
        (draft := self._shop.folder / "clock.tmp").write_text(str(offset))
        draft.replace(draft.with_suffix(""))
