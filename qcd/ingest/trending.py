"""Hands each sheet to its condition's trends, keeps their state, and keeps their alerts true."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection

from qcd.alerts.current import Evidence, Fault
from qcd.quality import trends
from qcd.quality.records import Judgement
from qcd.sheet import Reading
from qcd.station import Transaction
from qcd.store import judgements, sheets, versions
from qcd.store.alerts import closed_since
from qcd.store.records import Alert, StoredSheet
from qcd.store.sheets import MeasuredSheet
from qcd.terms import AlertKind, Role
from qcd.text import instrument_text

# The state is also set aside this often, so that a correction of the record replays only the sheets since then.
_CHECKPOINT_SHEETS = 100
# A sheet further back than this has faded from the trends.
_MOST_REPLAYED = 2000


class _Announced(msgspec.Struct, frozen=True):
    """What people were last told of a trend."""

    direction: int = 0
    zones: tuple[int, ...] = ()
    message: str | None = None


@dataclass(frozen=True)
class Replay:
    condition: str
    # The stored state that it replaces, and the sheet after which it began.
    replaces: str | None
    after_sheet: int
    state: trends.TrendState
    # When its last sheet arrived.
    last_arrival: datetime


def watch_trends(tx: Transaction, record: StoredSheet, judgement: Judgement, reading: Reading) -> None:
    condition = record.condition
    assert condition is not None
    before = trends.read_state(versions.condition_state(tx.connection, condition).trends)
    step = trends.advance(before, judgement, _pull(record, reading, len(reading.ids)))
    packed = _save(tx, condition, step.state)
    if step.state.sheets // _CHECKPOINT_SHEETS > before.sheets // _CHECKPOINT_SHEETS:
        versions.add_checkpoint(tx.connection, condition, record.id, packed)
    endings = {ended.subject: ended.message for ended in step.ended}
    _announce(tx, condition, step.signals, endings, trends.STARTED_AFRESH, record)


def replay(connection: Connection, condition: str, changed_sheet: int) -> Replay | None:
    """The trends as they would stand, had the record always been as it is now. None where the change has faded."""
    stored = versions.condition_state(connection, condition)
    after_sheet, packed = versions.checkpoint_before(connection, condition, changed_sheet)
    later = sheets.trended_after(connection, condition, after_sheet, stored.baseline_version, _MOST_REPLAYED + 1)
    if len(later) > _MOST_REPLAYED:
        return None
    state = trends.read_state(packed)
    for sheet in later:
        judgement = judgements.stored_judgement(connection, sheet)
        pull = _pull(sheet, sheet, sheet.patches)
        if sheet.role == Role.PRODUCTION:
            state = trends.advance(state, judgement, pull).state
        if sheets.is_signed(sheet):
            state = trends.mark_ok(state, judgement, pull).state
    last_arrival = later[-1].received_at if later else datetime.min.replace(tzinfo=UTC)
    return Replay(condition, stored.trends, after_sheet, state, last_arrival)


def adopt(tx: Transaction, replayed: Replay, why: str) -> bool:
    """False where a sheet has come meanwhile, so that it must be replayed again."""
    condition = replayed.condition
    if versions.condition_state(tx.connection, condition).trends != replayed.replaces:
        return False
    _save(tx, condition, replayed.state)
    versions.drop_checkpoints(tx.connection, condition, replayed.after_sheet)
    signals = [signal for signal in trends.signals(replayed.state) if not _stays_closed(tx, replayed, signal.subject)]
    _announce(tx, condition, signals, {}, why, None)
    return True


def _stays_closed(tx: Transaction, replayed: Replay, subject: str) -> bool:
    """It takes a new sheet to bring back a trend that a person has closed."""
    about = replayed.condition, AlertKind.TREND, subject
    return not tx.alerts.of(*about) and bool(closed_since(tx.connection, *about, replayed.last_arrival))


def _pull(record: StoredSheet, reading: Reading | MeasuredSheet, patches: int) -> trends.Pull:
    instrument = instrument_text(reading.instrument, reading.serial_number, reading.backing)
    return trends.Pull(record.measured_at, record.job, instrument or None, str(patches))


def _save(tx: Transaction, condition: str, state: trends.TrendState) -> str:
    packed = trends.write_state(state)
    versions.save_condition(tx.connection, condition, trends=packed, noise_learned=trends.learned(state))
    return packed


def _announce(
    tx: Transaction,
    condition: str,
    signals: Iterable[trends.Signal],
    endings: dict[str, str],
    other_ending: str,
    record: StoredSheet | None,
) -> None:
    standing = {signal.subject: signal for signal in signals}
    known = {alert.subject: alert for alert in tx.alerts.of(condition, AlertKind.TREND)}
    for subject in sorted(known.keys() - standing.keys()):
        alert = known[subject]
        # For the all-clear and the history, which should say what went wrong, and not that it has mended.
        if (told := _told(alert)) and told.message:
            alert = tx.alerts.change(alert, message=told.message)
        tx.alerts.resolve(alert, endings.get(subject, other_ending), evidence=_evidence(record, alert.job))
    for subject, signal in standing.items():
        stored, now = _told(known.get(subject)), _Announced(signal.direction, signal.zones, signal.message)
        told = stored or now
        news = told.direction != now.direction or (bool(told.zones) and not set(told.zones) & set(now.zones))
        fault = Fault(condition, AlertKind.TREND, subject, signal.message, ink=signal.ink)
        alert = tx.alerts.report(fault, _evidence(record, signal.job or (record.job if record else None)), news)
        if news or not stored:
            tx.alerts.change(alert, run=msgspec.json.encode(now).decode())


def _told(alert: Alert | None) -> _Announced | None:
    return msgspec.json.decode(alert.run, type=_Announced) if alert and alert.run else None


def _evidence(record: StoredSheet | None, job: str | None) -> Evidence:
    """A sheet of another job had no part in it."""
    return Evidence(record.id, job) if record and record.job == job else Evidence()
