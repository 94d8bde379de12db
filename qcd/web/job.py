"""The data of a job's page."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from qcd.store import jobs, judgements, selection, sheets
from qcd.store.selection import Selection
from qcd.terms import Role, Verdict
from qcd.views.job import JobView, job_views
from qcd.web.gauges import Panel, panels
from qcd.web.site import Site


class JobPart(Struct, frozen=True):
    """The job under one condition."""

    view: JobView
    # Oldest first.
    pulls: list[selection.DriftWithInks]
    # The last judged pull, whose inks and keys are drawn.
    last_sheet_id: int | None
    panels: list[Panel]

    @property
    def declared_inks(self) -> list[str]:
        return msgspec.json.decode(self.view.row.inks or "[]", type=list[str])


class JobPage(Struct, frozen=True):
    job: str
    parts: list[JobPart]
    corrections: list[jobs.CorrectionRow]


def job_page(site: Site, job: str, condition: str | None = None) -> JobPage:
    found = job_views(site.station, job, condition)
    with site.database.reading() as connection:
        pulls = [
            row for row in selection.drift_rows(connection, Selection(job=job))[::-1] if row.role != Role.REFERENCE
        ]
        parts = [_part(site, connection, view, pulls) for view in found]
        return JobPage(job, parts, jobs.corrections_of(connection, job=job))


def _part(site: Site, connection: Connection, view: JobView, pulls: list[selection.DriftWithInks]) -> JobPart:
    own = [pull for pull in pulls if pull.condition == view.row.condition]
    judged = [pull.sheet_id for pull in own if pull.verdict != Verdict.HELD and pull.role != Role.VOID]
    if not judged:
        return JobPart(view, own, None, [])
    last = judgements.stored_judgement(connection, sheets.get_sheet(connection, judged[-1]))
    return JobPart(view, own, judged[-1], panels(last, site.tolerances(view.row.condition)))
