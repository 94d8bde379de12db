"""The last step: what a judged sheet means for its condition's alerts."""

from collections.abc import Iterable

from sqlalchemy import Connection

from qcd.alerts.current import Evidence, Fault
from qcd.config import Config
from qcd.ingest.preparing import Outcome
from qcd.ingest.tolerance import watch_tolerance
from qcd.ingest.trending import watch_trends
from qcd.quality.records import Judgement
from qcd.station import Transaction
from qcd.store import files, sheets
from qcd.store.records import StoredSheet
from qcd.terms import AlertKind, Hold, Role, Verdict

# One bad read is measured again at the press. This many in a row mean that nothing is being checked.
REPEATS_TO_ALERT = 3
# Fewer will do where they are all that a job has, since it may end with them.
_HELD_OF_A_JOB = 2


def watch_sheet(
    tx: Transaction, config: Config, record: StoredSheet, name: str, outcome: Outcome, ends_holds: bool
) -> None:
    """Without `ends_holds`, a verdict leaves the `held` alerts to `end_holds`."""
    judgement = outcome.judgement
    if judgement.hold is None and ends_holds:
        _end_holds(tx, config, record)
    elif judgement.hold is not None and record.role != Role.HISTORY:
        _watch_hold(tx, config, record, name, judgement)
    if judgement.hold is None and record.role == Role.REFERENCE:
        _watch_instrument(tx, record, judgement)
    elif judgement.hold is None and record.role == Role.PRODUCTION:
        watch_tolerance(tx, record, name, judgement)
        if not record.late:
            watch_trends(tx, record, judgement, outcome.reading)


def end_holds(tx: Transaction, config: Config, sheet_ids: Iterable[int]) -> None:
    """Once these held sheets have all been judged again, so that the all-clear names none that awaited its turn."""
    mended: dict[tuple[str | None, str], StoredSheet] = {}
    for record in (sheets.get_sheet(tx.connection, sheet_id) for sheet_id in sheet_ids):
        if record.is_judged and not record.late:
            mended[record.condition, record.source] = record
        elif record.hold and _goes_unchecked(tx.connection, record, record.hold):
            mended.pop((record.condition, record.source), None)
    for record in mended.values():
        _end_holds(tx, config, record)


def watch_rejections(tx: Transaction, source: str, name: str, problem: str | None) -> None:
    if problem is None:
        tx.alerts.resolve_all(None, AlertKind.REJECTED, f"{name} was read", source)
        return
    latest = files.latest_rejections(tx.connection, source, REPEATS_TO_ALERT)
    if len(latest) == REPEATS_TO_ALERT and all(latest):
        message = f"The last {REPEATS_TO_ALERT} files from {source} could not be read. {name}: {problem}"
        tx.alerts.report(Fault(None, AlertKind.REJECTED, source, message))


def _watch_hold(tx: Transaction, config: Config, record: StoredSheet, name: str, judgement: Judgement) -> None:
    if _goes_unchecked(tx.connection, record, judgement.hold):
        message = f"Sheets from {record.source} are being held, not judged. {name}: {judgement.reasons[0]}"
        tx.alerts.report(
            Fault(record.condition, AlertKind.HELD, record.source, message), Evidence(record.id, record.job)
        )
    # A sheet in the wrong mode waits for its twin, and later ones may have been judged meanwhile.
    if not sheets.unjudged(tx.connection) and sheets.judged_since(tx.connection, record):
        _end_holds(tx, config, record)


def _goes_unchecked(connection: Connection, record: StoredSheet, hold: Hold | None) -> bool:
    # A wrong export setting or route will hold every sheet until someone changes it, so it is said at once.
    if hold in (Hold.MODE, Hold.ROUTE) or sheets.holds_in_a_row(connection, record, REPEATS_TO_ALERT):
        return True
    of_job = sheets.of_job(connection, record.condition, record.job) if record.job else []
    return not any(sheet.is_judged for sheet in of_job) and sum(bool(sheet.hold) for sheet in of_job) >= _HELD_OF_A_JOB


def _end_holds(tx: Transaction, config: Config, record: StoredSheet) -> None:
    condition, source = record.condition, record.source
    for alert in () if record.late else (*tx.alerts.of(None, AlertKind.HELD), *tx.alerts.of(condition, AlertKind.HELD)):
        # A source that is not configured, such as `ingest`, may never send another sheet.
        if alert.subject == source or alert.subject not in config.sources:
            tx.alerts.resolve(alert, _all_clear(tx))


def _all_clear(tx: Transaction) -> str:
    if held := sheets.still_held(tx.connection, 1):
        still = f"sheet {held[0].sheet_id} is still held: `qcd sheets list --verdict held` lists all that are"
        return f"New sheets are being judged again, but {still}"
    return "Sheets are being judged again"


def _watch_instrument(tx: Transaction, record: StoredSheet, judgement: Judgement) -> None:
    condition, subject = record.condition, f"reference strip on {record.source}"
    if judgement.verdict == Verdict.FAIL:
        message = f"The {subject}: {'; '.join(judgement.reasons)}"
        tx.alerts.report(Fault(condition, AlertKind.INSTRUMENT, subject, message), Evidence(record.id))
    elif judgement.verdict == Verdict.PASS and not record.late:
        tx.alerts.resolve_all(condition, AlertKind.INSTRUMENT, f"The {subject} reads as it first did", subject)
