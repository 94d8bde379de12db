"""A pressroom in a temporary folder: a configuration, a simulated press, and qcd as users run it."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from qcd import formats
from qcd.cli import qcd
from qcd.config.loading import load_config
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press

QCD = [sys.executable, "-m", "qcd"]
CHART_TIME = datetime(2024, 3, 1, 8, tzinfo=UTC)
# Above the TVI tolerance, and far from gross.
MAGENTA = Fault(tvi={"M": 8})


def wait_for(condition, seconds=60):
    """The limit only ends a test that would hang: it measures no speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.exports, self.state, self.config_path = folder / "exports", folder / "state", folder / "qcd.toml"
        self.exports.mkdir(parents=True)
        # Quieter than a real press, so that a test's verdicts follow from its faults alone.
        self.press = Press(seed=1, density_noise=0.003, tvi_noise=0.1, patch_noise=0.1)
        self.clock = CHART_TIME
        self.count = 0
        self.configure()

    def configure(self, more="", condition="", source="", web="enabled = false"):
        """TOML for the condition `coated`, the source `isis`, the dashboard, and further tables."""
        self.config_path.write_text(
            f"[conditions.coated]\n{condition}\n[web]\n{web}\n"
            f'[sources.isis]\ndriver = "folder"\npath = "exports"\ncondition = "coated"\n{source}\n{more}\n',
            encoding="utf-8",
        )

    @property
    def config(self):
        return load_config(self.config_path)

    def copy_state(self, other):
        shutil.copytree(other.state, self.state)
        return self

    def reading(self, fault=None, cmyk=None, **changes):
        """The next pull, a minute after the last."""
        self.clock += timedelta(minutes=1)
        reading = self.press.pull(layouts.strip() if cmyk is None else cmyk, fault, self.clock)
        return replace(reading, **changes)

    def write(self, reading, name=None, folder=None):
        self.count += 1
        path = (folder or self.exports) / (name or f"pull-{self.count:04}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(formats.write_cgats(reading))
        return path

    def export(self, fault=None, name=None, **changes):
        return self.write(self.reading(fault, **changes), name)

    def chart(self, fault=None, patches=300, name="chart.txt"):
        reading = self.press.chart(layouts.chart(patches), fault)
        return self.write(replace(reading, measured_at=self.clock), name, self.folder)

    def invoke(self, *arguments):
        """In this process, for speed: bad input raises InputError here, where `run` gives exit code 2."""
        arguments = ["--config", self.config_path, *arguments]
        return CliRunner().invoke(qcd, list(map(str, arguments)), catch_exceptions=False)

    def json(self, *arguments):
        return json.loads(self.invoke(*arguments, "--json").stdout)

    def ingest(self, *faults):
        """Exports and ingests one sheet for each fault, None being a good sheet. Gives their results."""
        return [receipt["result"] for receipt in self.json("ingest", *map(self.export, faults))]

    def run(self, *arguments, **options):
        command = [*QCD, "--config", self.config_path, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)

    @contextmanager
    def daemon(self, wait=True, **options):
        """`qcd run` as a process, once its sources are listening. Its log is `self.log`."""
        with (self.folder / "daemon.log").open("ab") as log:
            process = subprocess.Popen([*QCD, "--config", self.config_path, "run"], stderr=log, **options)
        try:
            if wait:
                wait_for(lambda: process.poll() is not None or self.listening())
                assert process.poll() is None, self.log
            yield process
        finally:
            process.terminate()
            process.wait(60)

    def listening(self):
        return all(source["state"] == "up" for source in self.json("status")["sources"].values())

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text(encoding="utf-8")

    def query(self, sql, *parameters):
        with closing(sqlite3.connect(self.state / "qcd.db", timeout=30, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql, parameters)]

    def column(self, sql, *parameters):
        return [next(iter(row.values())) for row in self.query(sql, *parameters)]

    def wait_for_sheets(self, count):
        wait_for(lambda: self.column("SELECT count(*) FROM drift")[0] >= count)
        return self.query("SELECT * FROM drift ORDER BY sheet_id")

    def events(self, kind=None):
        text = (self.state / "alerts.jsonl").read_text(encoding="utf-8")
        events = [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]
        return [event for event in events if kind in (None, event["kind"])]

    def name_jobs(self, **more):
        """From then on, a file's name up to its first underscore is its job."""
        self.configure(source="job_pattern = '^([^_]+)_'", **more)
        return self

    def pull(self, job, *faults, **changes):
        """Exports and ingests one sheet of the job for each fault. Gives their results."""
        paths = [self.export(fault, f"{job}_{self.count:04}.txt", **changes) for fault in faults]
        return [receipt["result"] for receipt in self.json("ingest", *paths)]

    def open_alerts(self):
        return [(alert["kind"], alert["subject"]) for alert in self.json("alerts", "list", "--open")]
