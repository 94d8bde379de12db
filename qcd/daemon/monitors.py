"""Silence is an alarm: the faults of sources, workers and the disk, each standing for as long as its cause."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import get_args

from qcd.alerts.current import Fault
from qcd.config import Config, Weekday, WorkingHours
from qcd.daemon.intake import Intake
from qcd.store.records import Alert
from qcd.terms import AlertKind
from qcd.text import local_time

_KINDS = (AlertKind.SOURCE, AlertKind.INSTRUMENT, AlertKind.OVERDUE, AlertKind.WORKER, AlertKind.DISK, AlertKind.HUB)


def is_over(alert: Alert, standing: Sequence[Fault], source_states: Mapping[str, str]) -> bool:
    """Whether it is one of this module's, which belong to no condition, and its cause is known to have ended."""
    if alert.condition is not None or alert.kind not in _KINDS or any(fault.is_of(alert) for fault in standing):
        return False
    # A source that is starting has yet to show its faults, and one that is down brings no overdue sheet.
    state = source_states.get(alert.subject)
    return state != "starting" and not (state == "down" and alert.kind == AlertKind.OVERDUE)


def source_faults(intake: Intake, hours: WorkingHours, now: datetime) -> Iterator[Fault]:
    name, health, limit = intake.origin.name, intake.health(), intake.origin.source.overdue_minutes
    if not (intake.is_alive() or intake.stopping) or intake.is_stuck():
        what = "is stuck" if intake.is_alive() else "died and is being restarted"
        yield Fault(None, AlertKind.WORKER, name, f"The worker of {name} {what}: see the service's log", "critical")
    elif health.fault:
        yield Fault(None, AlertKind.SOURCE, name, f"{name}: {health.fault}", "critical")
    # A source that is down is overdue too, which needs no second alert.
    elif limit and working_time(hours, intake.last_sheet_at, now) > timedelta(minutes=limit):
        message = f"No sheet from {name} since {local_time(intake.last_sheet_at)}: check the instrument and its export"
        yield Fault(None, AlertKind.OVERDUE, name, message)
    if health.instrument_fault:
        yield Fault(None, AlertKind.INSTRUMENT, name, f"{name}: {health.instrument_fault}")


def disk_faults(config: Config, already_low: bool) -> Iterator[Fault]:
    free_mb = shutil.disk_usage(config.state_dir).free / 1e6
    if free_mb < config.alerts.low_disk_mb * (1.1 if already_low else 1):
        yield Fault(None, AlertKind.DISK, "state", f"Only {free_mb:.0f} MB are free for {config.state_dir}: make room")


def working_time(hours: WorkingHours, start: datetime, end: datetime) -> timedelta:
    """In the machine's zone. A shift that ends before it starts runs past midnight, and belongs to its first day."""
    total = timedelta()
    last_day = end.astimezone().date()
    for age in range(min((last_day - start.astimezone().date()).days, 366) + 2):
        day = last_day - timedelta(days=age)
        if get_args(Weekday)[day.weekday()] in hours.days:
            opens = _at(day, hours.start)
            closes = _at(day + timedelta(days=hours.end <= hours.start), hours.end)
            total += max(min(closes, end) - max(opens, start), timedelta())
    return total


def _at(day: date, clock: str) -> datetime:
    midnight = datetime.combine(day, datetime.min.time())
    return (midnight + timedelta(hours=int(clock[:2]), minutes=int(clock[3:]))).astimezone()
