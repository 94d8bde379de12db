"""Reports on a sheet, a job or a period: each one HTML file that needs nothing else, and prints."""

import base64
import hashlib
import itertools
import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO

import msgspec
from sqlalchemy import Connection

from qcd.config import Config
from qcd.errors import InputError
from qcd.quality.records import Check
from qcd.quality.wording import check_name
from qcd.store import pages, selection, views
from qcd.store.database import Database
from qcd.store.selection import INK_FIGURES, Selection
from qcd.text import instrument_text
from qcd.web.pages import sheet_page
from qcd.web.rendering import STATIC, plotly_script, render
from qcd.web.site import Page, Site
from qcd.web.trends import trend_data

# Of a period's failed sheets, and of its alerts. A job's report lists every pull.
MOST_LISTED = 50


@dataclass(frozen=True)
class Report:
    subject: str
    page: str
    # Copied from their files as the report is written, so that plotly.js never lies in the daemon's memory.
    scripts: tuple[Path, ...]

    @property
    def name(self) -> str:
        return "qcd-" + re.sub(r"[^A-Za-z0-9]+", "-", self.subject).strip("-")[:100]

    def write(self, file: IO[bytes]) -> None:
        body, end, rest = self.page.encode().rpartition(b"</body>")
        file.write(body)
        for path in self.scripts:
            file.write(b"<script>")
            with path.open("rb") as script:
                shutil.copyfileobj(script, file)
            file.write(b"</script>")
        file.write(end + rest)

    def save(self, path: Path) -> Path:
        with path.open("wb") as file:
            self.write(file)
        return path

    def save_in(self, folder: Path) -> Path:
        """Under a name that no earlier report has, and whole or not at all."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = (folder / f"{self.name}{f'-{n}' if n > 1 else ''}.html" for n in itertools.count(1))
        unfinished = folder / f".{self.name}.{os.getpid()}"
        try:
            return self.save(unfinished).replace(next(path for path in paths if not path.exists()))
        finally:
            unfinished.unlink(missing_ok=True)


def write_period_report(config: Config, database: Database, since: datetime, until: datetime, folder: Path) -> Path:
    """For the schedule. A period with no sheets gets a report that says so."""
    return run_report(Site(config, database), Selection(since=since, until=until)).save_in(folder)


def sheet_report(site: Site, sheet_id: int) -> Report:
    sheet = sheet_page(site, sheet_id)
    with site.database.reading() as connection:
        alerts = pages.alerts_during(connection, sheet["condition"], sheet["received_at"], sheet["received_at"])
    return _report(f"sheet {sheet_id}", "report_sheet.html", True, sheet=sheet, alerts=alerts)


def run_report(site: Site, chosen: Selection) -> Report:
    """On a job or a period, with a part for each condition."""
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, chosen.condition)
        totals = selection.summary_rows(connection, chosen, "condition")
        if chosen.job and not totals:
            raise InputError(f"no sheets of the job {chosen.job!r} were found: `qcd drift --by job` lists the jobs")
        parts = [_part(site, connection, chosen, total) for total in totals if total.condition]
        now = datetime.now(UTC)
        # Those about qcd itself, such as a source that was down, belong to no condition.
        general = [] if chosen.job else pages.alerts_during(connection, None, chosen.since, chosen.until or now)
        period = (chosen.since, chosen.until or now, 0 if chosen.job else MOST_LISTED)
        changes = views.during(
            connection, views.HistoryRow, views.model_history.c.time, *period, condition=chosen.condition
        )
        rejected = views.during(connection, views.RejectedRow, views.rejected_files.c.received_at, *period)
    ends = [f"{time.astimezone():%Y-%m-%d %H%M}" for time in (chosen.since, chosen.until or now) if time]
    subject = f"job {chosen.job}" if chosen.job else f"report {chosen.condition or ''} {' to '.join(ends)}"
    return _report(
        subject,
        "report_run.html",
        any(part["trends"]["sheets"] for part in parts),
        **vars(chosen),
        parts=parts,
        unrouted=sum(total.held for total in totals if not total.condition),
        alerts=general,
        changes=changes,
        rejected=rejected,
    )


def _part(site: Site, connection: Connection, chosen: Selection, total: selection.Summary) -> Page:
    chosen = replace(chosen, condition=total.condition)
    trends, ok_id = trend_data(site, connection, chosen), chosen.job and pages.ok_sheet_id(connection, chosen)
    first, last = pages.received_between(connection, chosen)
    if not chosen.job:
        first, last = chosen.since or first, max(chosen.until or datetime.now(UTC), last)
    inks = [(name, series) for name in INK_FIGURES if (series := trends["series"][name])["count"]]
    setups = pages.setups_used(connection, chosen)
    listed = (chosen, None) if chosen.job else (replace(chosen, verdict="fail"), MOST_LISTED)
    return {
        "total": total,
        "trends": trends,
        "worst_inks": sorted(inks, key=lambda ink: -abs(ink[1]["worst"]) / ink[1]["tolerance"]),
        "days": [] if chosen.job else selection.summary_rows(connection, chosen, "day"),
        "jobs": [] if chosen.job else [row for row in selection.summary_rows(connection, chosen, "job") if row.job],
        "ok_sheet": sheet_page(site, ok_id) if ok_id else None,
        "sheets": selection.drift_rows(connection, *listed)[::-1],
        "alerts": pages.alerts_during(connection, chosen.condition, first, last),
        "setups": setups,
        "instruments": sorted(set(map(_instrument, setups))),
        **_limits_used(connection, chosen),
    }


def _instrument(setup: pages.Setup) -> str:
    return instrument_text(setup.instrument, setup.serial_number, setup.backing) or "not stated in the files"


class _Status(msgspec.Struct, frozen=True):
    density_status: str | None = None


class _Limits(msgspec.Struct):
    """The little of a sheet's findings that says how it was judged."""

    checks: tuple[Check, ...] = ()
    against: str = "baseline"
    limit_set: str | None = None
    figures: _Status = _Status()


def _limits_used(connection: Connection, chosen: Selection) -> Page:
    """As the sheets were judged, whatever the configuration says today."""
    used: Counter[tuple[str, float, bool]] = Counter()
    failed: Counter[tuple[str, float, bool]] = Counter()
    methods: set[tuple[str | None, ...]] = set()
    for found in map(msgspec.json.Decoder(_Limits).decode, pages.findings_used(connection, chosen)):
        methods.add((found.against, found.limit_set, found.figures.density_status))
        checks = [((_limit_name(check), check.limit, check.binding), check.result) for check in found.checks]
        used.update({limit: None for limit, result in checks if result != "not evaluated"}.keys())
        failed.update({limit for limit, result in checks if result == "fail"})
    against, limit_sets, statuses = (sorted(filter(None, {method[n] for method in methods})) for n in range(3))
    limits = [(*limit, count, failed[limit]) for limit, count in used.items()]
    return {"limits": limits, "against": against, "limit_sets": limit_sets, "density_statuses": statuses}


def _limit_name(check: Check) -> str:
    """A sheet records only the ink nearest to each ink tolerance, so those go by one name."""
    return check.name if check.ink is None else f"Any ink's {check_name(check.kind)}"


def _report(subject: str, template: str, has_charts: bool, /, **values: object) -> Report:
    scripts = (plotly_script(), STATIC / "charts.js") if has_charts else ()
    page = render(
        template,
        **values,
        allowed_scripts=" ".join(map(_allowing, scripts)) or "'none'",
        styles=[(STATIC / name).read_text("utf-8") for name in ("base.css", "report.css")],
        made_at=datetime.now(UTC).astimezone(),
        qcd_version=version("press-qcd"),
        most_listed=MOST_LISTED,
    )
    return Report(subject, page, scripts)


def _allowing(script: Path) -> str:
    """How a Content-Security-Policy names this script, and no other."""
    with script.open("rb") as file:
        return f"'sha256-{base64.b64encode(hashlib.file_digest(file, 'sha256').digest()).decode()}'"
