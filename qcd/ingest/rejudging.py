"""Judges stored sheets again. Each gets a new judgement, and the old ones stay."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from qcd.config import Source
from qcd.errors import InputError, StoreUnavailable
from qcd.ingest import alerting, matching
from qcd.ingest.documents import own_fault
from qcd.ingest.jobs import restage
from qcd.ingest.judging import Judged, judge_readings, read_basis
from qcd.ingest.preparing import held
from qcd.ingest.recording import Receipt, record_and_alert
from qcd.ingest.recounting import recount
from qcd.ingest.routing import Destination, destination
from qcd.ingest.standards import Standards
from qcd.ingest.tolerance_replay import recount_tolerance
from qcd.sheet import Reading
from qcd.station import Transaction
from qcd.store import jobs, layouts, sheets, versions
from qcd.store.follow_ups import FollowUp, note_follow_up, unfinished
from qcd.store.records import StoredReading, StoredSheet
from qcd.terms import Correction, Hold, Role
from qcd.text import has_passed

log = logging.getLogger(__name__)

ABANDONED_AFTER = timedelta(minutes=1)
# A sheet that had a verdict meets these only where its condition or model has changed since.
_NOT_THE_SHEETS_FAULT = (Hold.ROUTE, Hold.MODE, Hold.MODEL)


class CannotFollow(Exception):
    """A hold must not take the place of a sheet's verdict, merely because its job was corrected."""


def rejudge(
    standards: Standards,
    sheet_ids: Sequence[int],
    wanted: Callable[[StoredSheet], bool] = lambda _: True,
    condition: str | None = None,
    layout: Path | None = None,
    same_versions: bool = False,
) -> list[Receipt]:
    """`wanted` is asked of each sheet as it stands, since another process may have judged it meanwhile."""
    station, receipts, were_held = standards.station, [], []
    for sheet_id in sheet_ids:
        while True:
            with station.reading() as connection:
                found = sheets.get_sheet(connection, sheet_id)
                if not wanted(found):
                    break
                record = under_condition(found, condition)
                stored, goal = _readings(connection, standards, record, layout)
                pinned = same_versions and _can_keep_versions(connection, record)
            judged = _judge(standards, record, stored, goal, pinned)
            if same_versions and found.is_judged and judged.outcome.hold in _NOT_THE_SHEETS_FAULT:
                raise CannotFollow(f"sheet {sheet_id} cannot be judged again: {judged.outcome.judgement.reasons[0]}")
            with station.transaction() as tx:
                if sheets.get_sheet(tx.connection, sheet_id) != found or not judged.still_holds(tx.connection, record):
                    continue
                row = stored[judged.outcome.reading]
                receipts.append(
                    record_and_alert(
                        tx, station.config, record, row.id, row.file_name, judged, ends_holds=found.is_judged
                    )
                )
                changed = found.is_judged and found.verdict != receipts[-1].result and not same_versions
                if changed and (job := jobs.find_job(tx.connection, record.condition, record.job)):
                    restage(tx, job)
                if changed and record.condition:
                    # With no follow-up, since judging again may end an alert, but opens none.
                    recount_tolerance(tx, record.condition, "Its sheets were judged again")
                follow_ups = [] if record is found else note_move(tx, found, record)
            for follow_up in follow_ups:
                follow(standards, follow_up)
            if not found.is_judged and found.role != Role.VOID:
                were_held.append(sheet_id)
            break
    if were_held:
        with station.transaction() as tx:
            alerting.end_holds(tx, station.config, were_held)
    return receipts


def follow(standards: Standards, follow_up: FollowUp) -> int | None:
    """Gives how many sheets were judged again, or None where it must wait."""
    try:
        count = sum(_follow_job(standards, follow_up.condition, name) for name in follow_up.jobs)
    except CannotFollow as error:
        log.warning("the verdicts cannot yet follow the correction of sheet %d, since %s", follow_up.sheet_id, error)
        return None
    recount(standards.station, follow_up)
    return count


def follow_abandoned(standards: Standards, waiting: set[int]) -> None:
    """Finishes what a stop, a crash or Ctrl-C broke off. One that is only slow comes to no harm from the help.

    `waiting` gathers the ids of those that cannot be finished under this configuration, which are not tried again.
    """
    with standards.station.reading() as connection:
        noted = [each for each in unfinished(connection) if each.id not in waiting]
    for follow_up in (each for each in noted if has_passed(ABANDONED_AFTER, each.noted_at, datetime.now(UTC))):
        with standards.station.reading() as connection:
            # A job that was deleted since must not come back.
            names = tuple(name for name in follow_up.jobs if jobs.conditions_of(connection, name, follow_up.condition))
        if follow(standards, follow_up.with_changes(jobs=names)) is None:
            waiting.add(follow_up.id)


def _follow_job(standards: Standards, condition: str, name: str) -> int:
    """Judges again each of the job's sheets whose OK sheet or inks have changed. Gives how many."""
    with standards.station.reading() as connection:
        job, sheet_ids = (
            jobs.find_job(connection, condition, name),
            list(jobs.sheet_ids_of(connection, name, condition)),
        )

    def is_outdated(record: StoredSheet) -> bool:
        with standards.station.reading() as connection:
            ok_sheet = sheets.reference_sheet(connection, record, record.side, following=True)
        reference = ok_sheet.id if ok_sheet else None
        other_inks = job is not None and job.inks is not None and job.inks != (record.job_inks or ())
        can_be_judged = record.role != Role.VOID and record.verdict is not None and record.hold != Hold.MODEL
        return can_be_judged and (other_inks or reference != record.ok_sheet_id)

    return len(rejudge(standards, sheet_ids, is_outdated, same_versions=True))


def under_condition(record: StoredSheet, condition: str | None) -> StoredSheet:
    """The sheet under another condition, which mends a lack of one."""
    if condition in (None, record.condition):
        return record
    return record.with_changes(condition=condition, defect=record.defect if record.condition else None)


def note_move(tx: Transaction, was: StoredSheet, now: StoredSheet) -> list[FollowUp]:
    """Those that take a sheet out of its old condition's job, trends and alerts, and place it in the new one's."""
    if not was.is_judged:
        return []
    why = "A sheet was moved to another condition"
    if was.ok_marked_at and was.condition and was.job:
        sheets.save_sheet(tx.connection, was.id, ok_marked_at=None, ok_marked_by=None)
        message = f"Sheet {was.id} is no longer the OK sheet of {was.job}."
        about = {"condition": was.condition, "job": was.job, "sheet_id": was.id, "message": message, "note": why}
        jobs.add_correction(tx.connection, time=tx.now, who="qcd", action=Correction.OK_CLEARED, **about)
    conditions = filter(None, (was.condition, now.condition))
    return [note_follow_up(tx.connection, tx.now, condition, [was.job], was.id, why) for condition in conditions]


def _readings(
    connection: Connection, standards: Standards, record: StoredSheet, layout: Path | None
) -> tuple[dict[Reading, StoredReading], Destination]:
    rows = sheets.readings_of(connection, record.id)
    stored = {matching.stored_reading(connection, row): row for row in rows}
    source = standards.config.sources.get(record.source) or Source(driver="folder")
    goal = destination(source, rows[0].file_name, next(iter(stored)).header)
    if layout is not None:
        return stored, replace(goal, layout=layout)
    # A sheet keeps the layout that it was given, unless it was held for that.
    if record.layout_id is None or (record.hold not in (None, Hold.MODEL) and goal.layout):
        return stored, goal
    kept = layouts.get_layout(connection, record.layout_id)

    def laid_out(reading: Reading) -> Reading:
        fits = reading.tones is None or (record.is_judged and kept.zones is not None and reading.inks == kept.inks)
        return reading.laid_out(kept) if fits and len(reading.ids) == len(kept) else reading

    readings = {laid_out(reading): row for reading, row in stored.items()}
    # Kept zones were turned round when the sheet first came.
    turned = any(reading.zones is not None for reading in readings.keys() - stored.keys())
    return readings, replace(goal, layout=None, reverse_zones=goal.reverse_zones and not turned)


def _can_keep_versions(connection: Connection, record: StoredSheet) -> bool:
    numbers = filter(None, (record.baseline_version, record.active_version))
    used = [versions.get_version(connection, record.condition or "", number) for number in numbers]
    return record.is_judged and not any(versions.is_pruned(connection, version) for version in used)


def _judge(
    standards: Standards, record: StoredSheet, stored: dict[Reading, StoredReading], goal: Destination, pinned: bool
) -> Judged:
    try:
        return judge_readings(standards, record, list(stored), goal, pinned)
    except (InputError, StoreUnavailable, DatabaseError):
        raise
    except Exception as error:
        # Or it would be first in the queue for ever.
        reading, row = next(iter(stored.items()))
        outcome = held(reading, Hold.SCREENING, own_fault(row.file_name, error))
        with standards.station.reading() as connection:
            return Judged(outcome, read_basis(connection, record, goal, outcome.sheet), goal)
