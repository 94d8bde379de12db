"""After the record has changed: brings a condition's jobs, trends and alerts into line with it."""

from qcd.ingest import trending
from qcd.ingest.jobs import quiet_jobs, restage
from qcd.ingest.tolerance_replay import recount_tolerance
from qcd.station import Station
from qcd.store import jobs, sheets
from qcd.store.follow_ups import FollowUp, note_finished


def recount(station: Station, follow_up: FollowUp) -> None:
    condition, changed_sheet, why = follow_up.condition, follow_up.sheet_id, follow_up.why
    with station.transaction() as tx:
        on_the_press = sheets.latest_in_turn(tx.connection, condition, 1)
        for name in follow_up.jobs:
            job = jobs.find_job(tx.connection, condition, name) or jobs.add_job(tx.connection, condition, name)
            restage(tx, job, has_ended=any(last.job != name for last in on_the_press))
        for job in quiet_jobs(tx.connection, tx.now):
            restage(tx, job, has_ended=True)
        recount_tolerance(tx, condition, why, follow_up)
    while True:
        with station.reading() as connection:
            replayed = trending.replay(connection, condition, changed_sheet)
        with station.transaction() as tx:
            if replayed is None or trending.adopt(tx, replayed, why):
                note_finished(tx.connection, follow_up)
                return
