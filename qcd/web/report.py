"""Reports on a sheet, a job or a period: each one HTML file that needs nothing else, and prints."""

import base64
import hashlib
import itertools
import os
import shutil
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import IO

from qcd.config import Config
from qcd.store import pages, selection
from qcd.store.database import Database
from qcd.store.selection import Selection
from qcd.views.job import unknown_job
from qcd.web.rendering import STATIC, plotly_script, render
from qcd.web.report_data import MOST_LISTED, job_report, period_report, reported_sheet
from qcd.web.site import Site

# Some file systems allow a name only 255 bytes.
_NAME_BYTES = 200


@dataclass(frozen=True)
class Report:
    subject: str
    page: str
    # Copied from their files as the report is written, so that plotly.js never lies in the daemon's memory.
    scripts: tuple[Path, ...]

    @property
    def name(self) -> str:
        # Letters, digits and the marks that belong to them, in any script.
        kept = (char if unicodedata.category(char)[0] in "LMN" else " " for char in self.subject)
        words = "-".join("".join(kept).split())
        return "qcd-" + words.encode()[:_NAME_BYTES].decode(errors="ignore")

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
    page = reported_sheet(site, sheet_id)
    with site.database.reading() as connection:
        alerts = pages.raised_by_sheet(connection, sheet_id, page.job)
    return _report(f"sheet {sheet_id}", "report_sheet.html", page.patch is not None, page=page, alerts=alerts)


def run_report(site: Site, chosen: Selection) -> Report:
    """On a whole job, or on a period. Either has a part for each condition."""
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, chosen.condition)
        if chosen.job and not pages.has_job(connection, chosen.job):
            raise unknown_job(chosen.job)
    if chosen.job and not (chosen.since or chosen.until or chosen.verdict):
        job = job_report(site, chosen.job, chosen.condition)
        return _report(f"job {chosen.job}", "report_job.html", any(p.trends.sheets for p in job.parts), report=job)
    period = period_report(site, chosen)
    ends = [f"{time.astimezone():%Y-%m-%d %H%M}" for time in (chosen.since, period.until) if time]
    subject = f"{f'job {chosen.job}' if chosen.job else 'report'} {chosen.condition or ''} {' to '.join(ends)}"
    return _report(subject, "report_period.html", any(part.trends.sheets for part in period.parts), report=period)


def _report(subject: str, template: str, has_plots: bool, /, **values: object) -> Report:
    scripts = (plotly_script(), STATIC / "plots.js") if has_plots else ()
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


@cache
def _allowing(script: Path) -> str:
    """How a Content-Security-Policy names this script, and no other."""
    with script.open("rb") as file:
        return f"'sha256-{base64.b64encode(hashlib.file_digest(file, 'sha256').digest()).decode()}'"
