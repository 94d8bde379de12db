"""The configuration: its keys and defaults here, its reading in `loading`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, field, structs

from qcd.errors import InputError
from qcd.text import read_text

DATABASE_NAME = "qcd.db"

Mode = Literal["M0", "M1", "M2", "M3"]
Severity = Literal["info", "warning", "critical"]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
# A tolerance above these could never be breached, so it is a slip, such as 15 for 0.15.
De00 = Annotated[float, Meta(gt=0, le=100)]
Rmse = Annotated[float, Meta(gt=0, le=1)]
Density = Annotated[float, Meta(gt=0, le=2)]
Points = Annotated[float, Meta(gt=0, le=50)]
Side = Literal["front", "back"]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]
ClockTime = Annotated[str, Meta(pattern=r"^(([01]\d|2[0-3]):[0-5]\d|24:00)$")]


class Table(Struct, frozen=True, kw_only=True):
    """One table of the configuration file."""

    def with_changes(self, **changes: object) -> Self:
        return structs.replace(self, **changes)


class Secret(Table, frozen=True):
    """Text given in place, or as `{ env = "NAME" }` or `{ file = "path" }`. Read only when it is needed."""

    value: str | None = None
    env: str | None = None
    file: Path | None = None

    def reveal(self) -> str:
        if self.env is not None:
            if not os.environ.get(self.env):
                raise InputError(f"the environment variable {self.env} is not set")
            return os.environ[self.env]
        if self.file is not None:
            return read_text(self.file, "the secret in").strip()
        return self.value or ""

    def __repr__(self) -> str:
        return "Secret(...)"


class Tolerances(Table, frozen=True):
    mean_de00: De00 = 2.0
    p95_de00: De00 = 4.0
    max_de00: De00 = 5.0
    mean_rmse: Rmse = 0.02
    density_change: Density = 0.15
    tvi_change: Points = 5.0
    highlights_change: Points = 4.0
    shadows_change: Points = 4.0


class Retraining(Table, frozen=True):
    mode: Literal["auto", "propose", "off"] = "auto"
    mean_de00: Positive = 1.5
    mean_rmse: Positive = 0.015
    sheets: Annotated[int, Meta(ge=3, le=100)] = 5
    cooldown_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 30.0
    every_hours: Positive | None = None
    max_de00_from_baseline: Positive = 5.0
    time_limit_seconds: Positive = 600.0


class Condition(Table, frozen=True):
    mode: Mode = "M1"
    model: Literal["sesp", "sesp-paper"] = "sesp"
    density_status: Literal["T", "E"] = "T"
    aim: Path | None = None
    # The name of a limit set that qcd ships, or the path of a .toml file.
    limits: str | None = None
    substrate_correction: bool = False
    retired: bool = False
    tolerances: Tolerances = Tolerances()
    retraining: Retraining = Retraining()


class Route(Table, frozen=True):
    """Files that match every pattern given here belong to the condition."""

    condition: str
    subfolder: str | None = None
    name: str | None = None
    header: str | None = None
    layout: Path | None = None
    reference: bool = False
    side: Side | None = None
    # The only inks that these jobs print.
    inks: tuple[str, ...] = ()


class Source(Table, frozen=True):
    driver: str
    condition: str | None = None
    routes: tuple[Route, ...] = ()
    layout: Path | None = None
    timezone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    # The press's number of ink keys, and whether it numbers them against the order of the patches.
    keys: Annotated[int, Meta(ge=1, le=200)] | None = None
    reverse_zones: bool = False
    job_pattern: str | None = None
    overdue_minutes: Positive | None = None
    # The folder driver.
    path: Path | None = None
    archive: Path | None = None
    scan_seconds: Positive = 2.0
    # The serial driver.
    port: str | None = None
    protocol: Literal["cgats", "lines", "dtp41", "spectrolino"] = "cgats"
    baud: Count = 9600
    columns: tuple[str, ...] = ()
    pause_seconds: Positive | None = None
    patch_length_mm: Positive = 7.37
    gap_mm: Annotated[float, Meta(ge=0, lt=100)] = 2.03
    # Passed to the driver as they are.
    options: dict[str, Any] = field(default_factory=dict)


class WorkingHours(Table, frozen=True):
    days: tuple[Weekday, ...] = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
    start: ClockTime = "00:00"
    end: ClockTime = "24:00"


class Channel(Table, frozen=True):
    url: Secret
    min_severity: Severity = "warning"
    conditions: tuple[str, ...] = ()


class Alerts(Table, frozen=True):
    remind_hours: Positive = 4.0
    low_disk_mb: Count = 500


class Heartbeat(Table, frozen=True):
    url: Secret | None = None
    every_minutes: Positive = 5.0


class Backup(Table, frozen=True):
    folder: Path | None = None
    every_hours: Positive = 24.0
    keep: Count = 7


class Reports(Table, frozen=True):
    folder: Path | None = None
    every_hours: Positive = 24.0
    keep: Count = 90


class Spots(Table, frozen=True):
    libraries: tuple[Path, ...] = ()
    de00: De00 = 2.5


class Hub(Table, frozen=True):
    url: Secret | None = None
    station: str | None = None


class Retention(Table, frozen=True):
    days: Count | None = None


class Web(Table, frozen=True):
    enabled: bool = True
    listen: str = "127.0.0.1:8765"
    password: Secret | None = None
    hosts: tuple[str, ...] = ()


class Config(Table, frozen=True):
    state_dir: Path = Path("state")
    conditions: dict[str, Condition] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    channels: dict[str, Channel] = field(default_factory=dict)
    working_hours: WorkingHours = WorkingHours()
    alerts: Alerts = Alerts()
    heartbeat: Heartbeat = Heartbeat()
    backup: Backup = Backup()
    reports: Reports = Reports()
    retention: Retention = Retention()
    web: Web = Web()
    spots: Spots = Spots()
    hub: Hub = Hub()

    def condition_named(self, name: str | None) -> str:
        """The condition that a command means: the named one, or the only one in use."""
        in_use = [key for key, condition in self.conditions.items() if not condition.retired]
        if name is None and len(in_use) == 1:
            return in_use[0]
        if name is None or name not in self.conditions:
            problem = "say which condition with --condition" if name is None else f"no condition {name!r}"
            raise InputError(f"{problem}; the configuration has: {', '.join(self.conditions) or 'none'}")
        return name
