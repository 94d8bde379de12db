"""One shift on a simulated press, watched by the real daemon through a real folder."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Self, TypeVar

from sqlalchemy import Connection

from qcd import formats
from qcd.config.loading import load_config
from qcd.errors import InputError
from qcd.host import presence
from qcd.ingest.given import GivenFiles
from qcd.ingest.pipeline import Pipeline
from qcd.layout import Layout
from qcd.learning.train import specimen_of, train_version
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press
from qcd.station import Station
from qcd.store import views
from qcd.store.alerts import events_after

Found = TypeVar("Found")

_CONFIG = """\
# Written by `qcd demo`. Everything in this folder is simulated.
[conditions.coated]
mode = "M1"

[sources.isis]
driver = "folder"
path = "exports"
condition = "coated"
job_pattern = '^(job-\\d+)_'

[web]
listen = "127.0.0.1:0"
"""
_BETWEEN_PULLS = timedelta(minutes=5)
_CHART_PATCHES = 300
_GOOD_SHEETS = 30
# Magenta's added dot gain at 50 %, pull by pull.
_CREEP = (1, 1.5, 2, 2.5, 3, 3, 3.5, 4.5, 6, 7.5)
_SETTLED = 8.0
_KEYS, _BLOCKED_KEY = 23, 9
_PATIENCE_SECONDS = 120
# About as long as the daemon takes over a sheet. The pauses grow during a longer wait.
_POLL_SECONDS = 0.01


class Demo:
    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        self.config_path, self.state_dir = folder / "qcd.toml", folder / "state"
        self.dashboard: str | None = None
        self._folder, self._tell = folder, tell
        self._press = Press(seed=1, density_noise=0.01, tvi_noise=0.4)
        # The shift is played quickly, so it began some hours ago.
        self._clock = datetime.now(UTC).replace(microsecond=0) - 60 * _BETWEEN_PULLS
        self._job, self._sheets, self._events = 4711, 0, 0

    @contextmanager
    def running(self) -> Iterator[Self]:
        self._tell("This is a simulated offset press. None of these data are real measurements.")
        (self._folder / "exports").mkdir(parents=True)
        self.config_path.write_text(_CONFIG, encoding="utf-8")
        self._station = Station.open(load_config(self.config_path))
        with (self._folder / "daemon.log").open("wb") as log:
            command = [sys.executable, "-P", "-m", "qcd", "--config", str(self.config_path), "run"]
            self._daemon = subprocess.Popen(command, stderr=log)
        try:
            # Meanwhile the daemon starts. It reads the condition's versions with each sheet.
            self._train()
            self.dashboard = self._wait(lambda _: self._listening()).dashboard
            self._tell(f"The daemon is watching {self._folder / 'exports'}. Dashboard: {self.dashboard}")
            yield self
        finally:
            self._daemon.terminate()
            self._daemon.wait()
            self._station.database.close()

    def play(self) -> None:
        self._chapter(
            f"qcd learns how much the press varies from {_GOOD_SHEETS} good sheets. These are the last three."
        )
        for left in reversed(range(_GOOD_SHEETS)):
            self._pull(0, shown=left < 3)
        self._chapter("Magenta's dot gain creeps up. qcd names it while the sheets are still good.")
        for gain in _CREEP:
            self._pull(gain)
        self._chapter("The press settles there, so qcd retrains its active model.")
        for _ in range(5):
            self._pull(_SETTLED)
        decision = self._wait(lambda connection: views.history_of(connection, who="qcd"))
        self._tell(f"  {decision[-1].message}")
        self._chapter("Retraining hides nothing: against the baseline the sheets still fail, and the alert stays open.")
        self._pull(_SETTLED)
        self._chapter("The operator washes the blanket.")
        for _ in range(5):
            self._pull(0)
        self._chapter(f"The next job has a colour bar across {_KEYS} ink keys, and cyan's key {_BLOCKED_KEY} blocks.")
        self._job += 1
        for starved in (0, 0, -0.25, 0, 0, 0):
            self._pull_bar(starved)

    def keep_printing(self) -> None:
        for pull in count():
            time.sleep(3)
            self._clock = datetime.now(UTC).replace(microsecond=0) - _BETWEEN_PULLS
            self._pull_bar(-max(0, pull % 30 - 15) / 60)

    def _train(self) -> None:
        chart, config = self._folder / "chart.txt", self._station.config
        reading = replace(self._press.chart(layouts.chart(_CHART_PATCHES)), measured_at=self._clock)
        chart.write_bytes(formats.write_cgats(reading))
        pipeline = Pipeline(self._station)
        trained = train_version(
            pipeline, "coated", [specimen_of(pipeline, "coated", GivenFiles(config).load(chart))], True, "the demo"
        )
        self._tell(
            f"qcd has learned the press from a chart of {trained.patches} colours. "
            f"It predicts other colours to a mean ΔE00 of {trained.holdout_mean_de00:.2f}."
        )

    def _listening(self) -> presence.Presence | None:
        daemon = presence.look(self.state_dir)
        return daemon if daemon and [source.state for source in daemon.sources.values()] == ["up"] else None

    def _chapter(self, text: str) -> None:
        self._tell("")
        self._tell(text)

    def _pull(self, magenta_gain: float, shown: bool = True) -> None:
        self._measure(Layout.of(layouts.strip()), Fault(tvi={"M": magenta_gain}), shown)

    def _pull_bar(self, cyan_density: float) -> None:
        self._measure(layouts.bar(_KEYS), Fault(keys={"C": {_BLOCKED_KEY: cyan_density}}))

    def _measure(self, layout: Layout, fault: Fault, shown: bool = True) -> None:
        self._clock += _BETWEEN_PULLS
        self._sheets += 1
        name = f"job-{self._job}_{self._sheets:03}_M1.txt"
        reading = self._press.pull(layout, fault, self._clock)
        (self._folder / "exports" / name).write_bytes(formats.write_cgats(reading))
        (sheet,) = self._wait(lambda connection: views.latest_sheets(connection, 1, file_name=name))
        if shown:
            self._tell(
                f"  {self._clock.astimezone():%H:%M}  sheet {self._sheets}  {sheet.verdict.upper():4}  mean ΔE00 "
                f"{sheet.mean_de00:.2f} from the baseline, {sheet.active_mean_de00:.2f} from the active model"
            )
        with self._station.reading() as connection:
            events = events_after(connection, self._events)
        for event in events:
            self._tell(f"    ALERT {event.alert_id} ({event.kind}) {event.event}: {event.message}")
            self._events = event.id

    def _wait(self, look: Callable[[Connection], Found | None]) -> Found:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pause = _POLL_SECONDS
        while self._daemon.poll() is None and time.monotonic() < deadline:
            time.sleep(pause := min(1.2 * pause, 10 * _POLL_SECONDS))
            with self._station.reading() as connection:
                if found := look(connection):
                    return found
        raise InputError(f"the demo's daemon stopped answering: see {self._folder / 'daemon.log'}")
