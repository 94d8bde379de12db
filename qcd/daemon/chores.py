"""Scheduled backups, reports and retention. The database says when each last succeeded, so a restart forgets none."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, select

from qcd.alerts.current import Fault
from qcd.config import DATABASE_NAME, Config
from qcd.daemon.schedule import Problems, Schedule
from qcd.drivers.disk import write_whole
from qcd.errors import StoreUnavailable
from qcd.station import Station
from qcd.store import backup, retention
from qcd.store.database import Database
from qcd.store.schema import chores
from qcd.store.statements import put
from qcd.terms import AlertKind
from qcd.text import has_passed

log = logging.getLogger(__name__)

RETRY_SECONDS = 600.0
_RETENTION_HOURS = 6.0
_REPORT_LIST = ".qcd-scheduled"
_NAMES = ("backup", "report", "retention")

WriteReport = Callable[[Config, Database, datetime, datetime, Path], Path]
# It is given the period since it last succeeded.
_Work = Callable[[datetime, datetime], None]


def last_done(connection: Connection) -> dict[str, datetime]:
    return dict(iter(connection.execute(select(chores))))


class Chores:
    """For one configuration. A reload makes another, which tries at once whatever has failed."""

    def __init__(
        self, station: Station, problems: Problems, write_report: WriteReport | None, stopping: threading.Event
    ) -> None:
        self._station, self._config = station, station.config
        self._problems, self._stopping = problems, stopping
        self._planned: dict[str, tuple[float, _Work]] = {}
        if folder := self._config.backup.folder:
            self._planned["backup"] = self._config.backup.every_hours, partial(self._back_up, folder)
        if write_report and (folder := self._config.reports.folder):
            self._planned["report"] = self._config.reports.every_hours, partial(self._report, write_report, folder)
        if days := self._config.retention.days:
            self._planned["retention"] = _RETENTION_HOURS, partial(self._delete_old, days)
        for name in _NAMES:
            problems.note(name, None)

    def plan(self, schedule: Schedule) -> None:
        with self._station.reading() as connection:
            done, now = last_done(connection), datetime.now(UTC)
        for name, (hours, work) in self._planned.items():
            period, last = timedelta(hours=hours), done.get(name)
            first = now if last is None or has_passed(period, last, now) else last + period
            # By name the backup comes first, so that it still holds what retention then deletes.
            schedule.add(name, partial(self._try, name, work, period), first, period, in_turn=True)

    def _try(self, name: str, work: _Work, period: timedelta) -> float | None:
        return None if self._problems.attempt(name, partial(self._do, name, work, period)) else RETRY_SECONDS

    def _do(self, name: str, work: _Work, period: timedelta) -> None:
        with self._station.reading() as connection:
            last, now = last_done(connection).get(name), datetime.now(UTC)
        if not self._stopping.is_set():
            work(last if last and last < now else now - period, now)
        if not self._stopping.is_set():
            with self._station.transaction() as tx:
                put(tx.connection, chores, name=name, done_at=now)
                if name == "backup":
                    tx.alerts.resolve_all(None, AlertKind.BACKUP, "The backup succeeded")

    def _back_up(self, folder: Path, _: datetime, now: datetime) -> None:
        target = backup.dated_name(folder, now)
        try:
            source = self._config.state_dir / DATABASE_NAME
            backup.back_up(source, target, self._config.backup.keep, self._stopping.is_set)
        except (StoreUnavailable, OSError) as error:
            if self._stopping.is_set():
                return
            with self._station.transaction() as tx:
                tx.alerts.report(Fault(None, AlertKind.BACKUP, "", f"The scheduled backup failed: {error}"))
            raise
        log.info("backed up to %s", target)

    def _report(self, write: WriteReport, folder: Path, since: datetime, now: datetime) -> None:
        report = write(self._config, self._station.database, since, now, folder)
        log.info("wrote the report %s", report)
        # People save reports of their own there, so only those on this list are ever deleted.
        listing = folder / _REPORT_LIST
        earlier = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
        names = [*(name for name in earlier if name != report.name), report.name]
        for name in names[: -self._config.reports.keep]:
            (folder / Path(name).name).unlink(missing_ok=True)
        write_whole(listing, "".join(f"{name}\n" for name in names[-self._config.reports.keep :]).encode())

    def _delete_old(self, days: int, _: datetime, now: datetime) -> None:
        with self._station.reading() as connection:
            before = retention.cutoff(connection, days, now)
        total = 0
        # The pause lets other writers in.
        while before and not self._stopping.wait(0.05):
            with self._station.transaction() as tx:
                deleted = retention.delete_some(tx.connection, before, now)
            if not deleted:
                break
            total += deleted
        if total:
            log.info("deleted %d sheets older than %d days", total, days)
