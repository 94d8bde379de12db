"""Looks over an installation without disturbing it: no message is sent, and no port is opened."""

import os
import shlex
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal

from qcd.alerts.channels import Sender
from qcd.config import DATABASE_NAME, Config, Secret, Source
from qcd.config.loading import load_config
from qcd.daemon import monitors
from qcd.daemon.chores import last_done
from qcd.daemon.heartbeat import Pulse
from qcd.drivers.protocols import protocol_of
from qcd.errors import InputError, StoreUnavailable
from qcd.host import access, console, presence
from qcd.hub.connection import Hub
from qcd.ingest.standards import Standards
from qcd.station import Station
from qcd.store import versions
from qcd.store.alerts import unsent_counts
from qcd.store.database import Database
from qcd.store.follow_ups import unfinished
from qcd.store.opening import open_database
from qcd.text import local_time

_RESTORE = "stop the daemon, and run `qcd restore FILE` with the newest backup"
_SEE_LOG = "see the daemon's log; after changing the configuration, run `qcd reload`"


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "advice", "problem"]
    message: str
    fix: str | None = None


Findings = Iterator[Finding]


def examine(find_config: Callable[[], Path], check_address: Callable[[Config], None]) -> Findings:
    try:
        config = load_config(path := find_config())
    except InputError as error:
        yield Finding("configuration", "problem", str(error), "correct it; config.example.toml shows every key")
        return
    yield Finding("configuration", "ok", str(path))
    fix = "check the state folder's permissions"
    yield from _tried("state folder", fix, partial(_state_folder, config))
    yield from _tried("daemon", fix, partial(_daemon, config))
    for name, source in config.sources.items():
        yield from _tried(f"source {name}", f"correct [sources.{name}]", partial(_source, name, source))
    if not config.sources:
        yield Finding("sources", "advice", "none is configured", "add a [sources.NAME] table")
    yield from _tried("database", "do as it says, or check the file's permissions", partial(_stored, config))
    yield from _ways_out(config)
    if config.web.enabled:
        yield _setting(config, "dashboard", config.web.password, partial(check_address, config), config.web.listen)


def _tried(check: str, fix: str, examination: Callable[[], Findings]) -> Findings:
    try:
        yield from examination()
    except (InputError, StoreUnavailable, OSError) as error:
        yield Finding(check, "problem", str(error), fix)


def _can_write(folder: Path) -> bool:
    """True also for a missing folder that could be made."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _writable(check: str, folder: Path) -> Findings:
    if not _can_write(folder):
        yield Finding(check, "problem", f"cannot write to {folder}", "create it, and let the daemon's user write there")


def _state_folder(config: Config) -> Findings:
    check, folder = "state folder", config.state_dir
    findings = list(_writable(check, folder))
    if folder.is_dir():
        findings += _ownership(folder)
        for fault in monitors.disk_faults(config, already_low=False):
            findings.append(Finding(check, "problem", fault.message, "free some space, or set retention.days"))
    yield from findings or [Finding(check, "ok", str(folder))]


def _ownership(folder: Path) -> Findings:
    """Whatever another user made there, the folder's owner must be able to write."""
    owner, quoted = folder.stat(), shlex.quote(str(folder))
    if access.is_shared(folder) and not owner.st_mode & stat.S_ISGID:
        message = "its group may write there, but a member's files would get another group"
        yield Finding("state folder", "advice", message, f"chmod g+s {quoted}")
    for path in (*access.own_files(folder), *folder.glob("spool"), *folder.glob("spool/*")):
        status = path.stat()
        by_group = status.st_gid == owner.st_gid and status.st_mode & stat.S_IWGRP
        if owner.st_uid not in (0, status.st_uid) and not by_group:
            message = f"{path.name} belongs to another user, so the daemon cannot write it"
            yield Finding("state folder", "problem", message, f"chown -R {owner.st_uid}:{owner.st_gid} {quoted}")


def _daemon(config: Config) -> Findings:
    if (daemon := presence.look(config.state_dir)) is None:
        yield Finding(
            "daemon", "advice", "it is not running", "start it with `qcd run`, or make it a service with `qcd systemd`"
        )
        return
    yield Finding("daemon", "ok", "it is running")
    down = {f"source {name}": source.detail for name, source in daemon.sources.items() if source.state == "down"}
    for part, problem in (down | daemon.problems).items():
        fix = "check its URL and its server, then run `qcd alerts test`" if part.startswith("channel ") else _SEE_LOG
        yield Finding(part, "problem", f"the daemon reports: {problem}", fix)


def _source(name: str, source: Source) -> Findings:
    check = f"source {name}"
    findings = []
    if source.driver == "folder" and source.path:
        if not source.path.is_dir():
            findings.append(Finding(check, "problem", f"{source.path} is not there", "create it, or mount its share"))
        elif not os.access(source.path, os.R_OK | os.X_OK):
            findings.append(Finding(check, "problem", f"cannot read {source.path}", "let the daemon's user read it"))
        elif source.archive:
            findings += (*_writable(check, source.path), *_writable(check, source.archive))
    elif source.driver == "serial":
        protocol_of(source, f"sources.{name}")
        if source.port and source.port.startswith("/"):
            findings += _port(check, Path(source.port))
    yield from findings or [Finding(check, "ok", str(source.path or source.port or source.driver))]
    if source.overdue_minutes is None:
        yield Finding(check, "advice", "if its sheets stop coming, nobody is told", "set its overdue_minutes")


def _port(check: str, port: Path) -> Findings:
    if not port.exists():
        yield Finding(check, "problem", f"{port} is not there", "plug it in, or choose a port in /dev/serial/by-id")
    elif not os.access(port, os.R_OK | os.W_OK):
        yield Finding(check, "problem", f"may not open {port}", f"add the daemon's user to the group {port.group()}")
    elif port.name.startswith(("ttyUSB", "ttyACM")):
        yield Finding(check, "advice", f"{port} can change when it is plugged in again", "use /dev/serial/by-id/...")


def _stored(config: Config) -> Findings:
    with closing(open_database(config.state_dir, writable=False)) as database:
        with database.reading() as connection:
            result = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
            unsent, done = unsent_counts(connection), last_done(connection)
            follow_ups = unfinished(connection)
        if result != "ok":
            yield Finding("database", "problem", f"it is damaged: {result}", _RESTORE)
            return
        yield Finding("database", "ok", str(config.state_dir / DATABASE_NAME) if database.path else "there is none yet")
        yield from _tried(
            "conditions", "correct that file, or its setting in the configuration", partial(_models, config, database)
        )
    for name, count in unsent.items():
        fix = (
            "check that the daemon runs, then `qcd alerts test`"
            if name in config.channels
            else "put this channel back in the configuration"
        )
        yield Finding(f"channel {name}", "advice", f"messages are waiting to be sent ({count})", fix)
    for each in follow_ups:
        said = f"the verdicts and alerts of {each.condition} do not yet follow the correction of sheet {each.sheet_id}"
        yield Finding("corrections", "advice", said, "run the daemon, which finishes it or logs why it cannot")
    yield from _backups(config, done.get("backup"))


def _models(config: Config, database: Database) -> Findings:
    standards = Standards(Station(config, database))
    with database.reading() as connection:
        states = versions.condition_states(connection)
    for name, condition in config.conditions.items():
        check = f"condition {name}"
        train = console.command_line(["qcd", "train", "CHART", "--baseline", "--condition", name])
        if condition.retired:
            continue
        if states[name].baseline_version is None:
            yield Finding(check, "advice" if condition.aim else "problem", "it has no model", train)
        else:
            yield from _tried(check, train, partial(_model, standards, name, train))


def _model(standards: Standards, name: str, train: str) -> Findings:
    check, mode = f"condition {name}", standards.config.conditions[name].mode
    baseline, active = standards.models.current(name, "baseline").version, standards.models.current(name).version
    for version in (baseline, active):
        standards.models.load(name, version.version)
    if baseline.mode != mode:
        yield Finding(check, "problem", f"its baseline is in {baseline.mode}, and it is judged in {mode}", train)
    else:
        yield Finding(check, "ok", f"baseline version {baseline.version} and active version {active.version} both load")


def _backups(config: Config, last: datetime | None) -> Findings:
    if config.reports.folder:
        yield from _writable("reports", config.reports.folder)
    if (folder := config.backup.folder) is None:
        yield Finding("backup", "advice", "none is scheduled", "set backup.folder to a folder on another disk")
        return
    yield from _writable("backup", folder)
    if last is None:
        yield Finding("backup", "advice", "none has been made on schedule yet", "start the daemon, which makes one")
    elif datetime.now(UTC) - last > timedelta(hours=2 * config.backup.every_hours):
        yield Finding("backup", "problem", f"the last was made at {local_time(last)}", "check that the daemon runs")
    else:
        yield Finding("backup", "ok", f"the last was made at {local_time(last)}")


def _ways_out(config: Config) -> Findings:
    for name, channel in config.channels.items():
        yield _setting(config, f"channel {name}", channel.url, partial(Sender, name, channel), "its URL is valid")
    if not config.channels:
        yield Finding(
            "channels", "advice", "none is configured, so alerts reach only the logs", "add a [channels.NAME] table"
        )
    if config.heartbeat.url is None:
        yield Finding(
            "heartbeat", "advice", "none is configured, so nobody is told if this computer stops", "set heartbeat.url"
        )
    else:
        yield _setting(config, "heartbeat", config.heartbeat.url, partial(Pulse, config.heartbeat), "its URL is valid")
    if config.hub.url is not None:
        well = "its URL is valid; `qcd hub status` tries it"
        yield _setting(config, "hub", config.hub.url, partial(Hub.of, config.hub), well)


def _setting(config: Config, check: str, secret: Secret | None, validate: Callable[[], object], well: str) -> Finding:
    try:
        validate()
    except InputError as error:
        if secret and secret.env and not os.environ.get(secret.env):
            fix = "set it; a service has it from qcd.env, which a shell reads with `set -a; . qcd.env`"
            # A daemon that runs has it, or it would not have started.
            running = os.access(config.state_dir, os.X_OK) and presence.look(config.state_dir)
            return Finding(check, "advice" if running else "problem", str(error), fix)
        return Finding(check, "problem", str(error), "correct it in the configuration")
    return Finding(check, "ok", well)
