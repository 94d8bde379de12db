"""After the record has changed: brings a condition's jobs, trends and alerts into line with it."""

from collections.abc import Iterable

from qcd.alerts.lifecycle import PASSES_TO_RESOLVE
from qcd.ingest import alerting, trending
from qcd.ingest.jobs import quiet_jobs, restage
from qcd.quality.records import Judgement
from qcd.station import Station, Transaction
from qcd.store import jobs, judgements, sheets
from qcd.store.records import StoredSheet
from qcd.terms import AlertKind, Role, Verdict

# Far enough back to find each side's last sheets.
_RECENT_SHEETS = 20


def recount(station: Station, condition: str, job_names: Iterable[str | None], changed_sheet: int, why: str) -> None:
    """`changed_sheet` is the earliest that changed. `why` is the message of any alert that this ends."""
    with station.transaction() as tx:
        for name in set(filter(None, job_names)):
            restage(tx, jobs.find_job(tx.connection, condition, name) or jobs.add_job(tx.connection, condition, name))
        for job in quiet_jobs(tx.connection, tx.now):
            restage(tx, job, has_ended=True)
        _recount_tolerance(tx, condition, changed_sheet, why)
    while True:
        with station.reading() as connection:
            replayed = trending.replay(connection, condition, changed_sheet)
        with station.transaction() as tx:
            if replayed is None or trending.adopt(tx, replayed, why):
                return


def _recount_tolerance(tx: Transaction, condition: str, changed_sheet: int, why: str) -> None:
    """By the last sheets of each side, back to an OK sheet: whoever signed that has accepted what went before."""
    recent: dict[str, list[tuple[StoredSheet, Judgement]]] = {}
    for sheet in sheets.latest_in_turn(tx.connection, condition, _RECENT_SHEETS):
        if sheet.ok_marked_at:
            break
        if sheet.is_judged and sheet.role == Role.PRODUCTION:
            for side in alerting.by_side(judgements.stored_judgement(tx.connection, sheet)):
                recent.setdefault(side.findings.side or "", []).append((sheet, side))
    open_alerts = {
        alert.subject: alert for alert in tx.alerts.of(condition, AlertKind.TOLERANCE) if not alert.resolved_at
    }
    for subject in open_alerts.keys() | recent.keys():
        last, alert = recent.get(subject, [])[:PASSES_TO_RESOLVE], open_alerts.get(subject)
        failed = [(sheet, side) for sheet, side in last if side.verdict == Verdict.FAIL]
        if alert and not failed and not sheets.failure_stands(tx.connection, alert):
            tx.alerts.resolve(alert, why)
        elif not alert and failed and (sheet := failed[0][0]) is last[0][0] and sheet.id >= changed_sheet:
            name = sheets.readings_of(tx.connection, sheet.id)[-1].file_name
            alerting.watch_tolerance(tx, sheet, name, failed[0][1])
