"""The data of the pages that list: sheets, jobs, alerts, held and rejected files, and models."""

from collections.abc import Iterable, Sized
from dataclasses import replace
from datetime import datetime
from typing import TypeVar, get_args

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection

from qcd.config import Severity
from qcd.learning import registry
from qcd.quality.diagnosis.records import InkChange
from qcd.quality.records import Findings
from qcd.store import jobs, pages, selection, sheets, versions, views
from qcd.store.selection import Selection
from qcd.store.views import ListedAlert, VersionRow
from qcd.terms import ModelEvent
from qcd.views.comparing import Comparison, compare_versions
from qcd.web.gauges import InkGauges, Panel, ink_gauges, panel
from qcd.web.site import Site

ROWS = 50

_Alert = TypeVar("_Alert", bound=ListedAlert)


class Listing(Struct, frozen=True):
    # From 1.
    page: int
    more: bool


class SheetsPage(Listing, frozen=True, kw_only=True):
    condition: str | None
    job: str | None
    verdict: str | None
    since: datetime | None
    until: datetime | None
    conditions: list[str]
    jobs: list[str]
    sheets: list[selection.DriftWithInks]


class JobsPage(Listing, frozen=True):
    search: str | None
    condition: str | None
    conditions: list[str]
    jobs: list[pages.ListedJob]


class AlertWithEvents(ListedAlert, frozen=True, kw_only=True):
    # Oldest first.
    events: list[pages.AlertStep]


class AlertsPage(Listing, frozen=True):
    alerts: list[AlertWithEvents]


class Rejection(views.RejectedRow, frozen=True):
    # False for a file too large to be copied.
    is_kept: bool


class FilesPage(Listing, frozen=True):
    held: list[views.DriftRow]
    rejected: list[Rejection]


class ModelsPage(Listing, frozen=True):
    condition: str
    conditions: list[str]
    baseline_version: int | None
    active_version: int | None
    rollback_version: int | None
    usable: list[int]
    versions: list[VersionRow]
    history: list[views.HistoryRow]


class ComparisonPage(Comparison, frozen=True, kw_only=True):
    ink_bars: dict[str, InkGauges]
    panel: Panel


def sheets_page(site: Site, chosen: Selection, page: int) -> SheetsPage:
    """A job is named in full, or by a part that only one job has."""
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, chosen.condition)
        chosen, offered = with_job_found(connection, chosen)
        found = selection.drift_rows(connection, chosen, ROWS + 1, _before(page))
    conditions = list(site.config.conditions)
    return SheetsPage(page, _more(found), **vars(chosen), conditions=conditions, jobs=offered, sheets=found[:ROWS])


def with_job_found(connection: Connection, chosen: Selection) -> tuple[Selection, list[str]]:
    """The selection with its job's full name, where only one job fits what was typed; and the jobs to offer."""
    if chosen.job is None or pages.has_job(connection, chosen.job):
        return chosen, list(dict.fromkeys([*filter(None, [chosen.job]), *pages.job_names(connection)]))
    fitting = pages.job_names(connection, chosen.job)
    return (replace(chosen, job=fitting[0]) if len(fitting) == 1 else chosen), fitting


def jobs_page(site: Site, search: str | None, condition: str | None, page: int) -> JobsPage:
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, condition)
        found = jobs.latest_jobs(connection, ROWS + 1, _before(page), search, condition)
        listed = [pages.with_ok_sheets(connection, job) for job in found[:ROWS]]
    return JobsPage(page, _more(found), search, condition, list(site.config.conditions), listed)


def worst_first(alerts: Iterable[_Alert]) -> list[_Alert]:
    return sorted(alerts, key=lambda alert: -get_args(Severity).index(alert.severity))


def alerts_page(site: Site, page: int) -> AlertsPage:
    """The first page has every open alert, worst first. The resolved ones follow, newest first."""
    with site.database.reading() as connection:
        still_open = worst_first(views.latest_alerts(connection, None, only_open=True))
        resolved = views.latest_alerts(connection, ROWS + 1, only_open=False, skip=len(still_open) + _before(page))
        shown = [*(still_open if page == 1 else ()), *resolved[:ROWS]]
        steps = pages.alert_steps(connection, [alert.alert_id for alert in shown])
    alerts = [AlertWithEvents(**asdict(alert), events=steps[alert.alert_id]) for alert in shown]
    return AlertsPage(page, _more(resolved), alerts)


def files_page(site: Site, page: int) -> FilesPage:
    with site.database.reading() as connection:
        held = sheets.still_held(connection, ROWS + 1, _before(page))
        rejected = views.standing_rejections(connection, ROWS + 1, _before(page))
        kept = pages.kept_files(connection, [file.file_id for file in rejected])
    rejections = [Rejection(**asdict(file), is_kept=file.file_id in kept) for file in rejected[:ROWS]]
    return FilesPage(page, _more(held, rejected), held[:ROWS], rejections)


def models_page(site: Site, condition: str | None, page: int) -> ModelsPage:
    names = list(site.config.conditions)
    condition = site.config.condition_named(condition) if condition else next(iter(names), "")
    with site.database.reading() as connection:
        state = versions.condition_state(connection, condition)
        every = views.versions_of(connection, condition=condition)[::-1]
        history = views.history_of(connection, condition=condition)[::-1]
        rollback = registry.rollback_target(connection, condition)
    approved_at = next((event.time for event in history if event.event == ModelEvent.APPROVED), None)
    listed, events = every[_before(page) :], history[_before(page) :]
    return ModelsPage(
        page,
        _more(listed, events),
        condition,
        names,
        state.baseline_version,
        state.active_version,
        rollback,
        [version.version for version in every if not version.is_pruned],
        [_from_present_baseline(version, approved_at) for version in listed[:ROWS]],
        events[:ROWS],
    )


def _from_present_baseline(version: VersionRow, approved_at: datetime | None) -> VersionRow:
    """The stored distance is from the baseline of the day on which the version was made."""
    if version.is_baseline:
        return version.with_changes(de00_from_baseline=0.0)
    is_outdated = approved_at is not None and version.created_at <= approved_at
    return version.with_changes(de00_from_baseline=None) if is_outdated else version


def comparison_page(site: Site, condition: str | None, old: int | None, new: int | None) -> ComparisonPage:
    condition = site.config.condition_named(condition or None)
    with site.models() as models:
        found = compare_versions(models, condition, old, new)
    inks = {ink: InkChange(change.density_change, change.tvi_change) for ink, change in found.inks.items()}
    tolerances = site.tolerances(condition)
    bars = ink_gauges(inks, [], tolerances)
    return ComparisonPage(**asdict(found), ink_bars=bars, panel=panel(Findings(), inks, tolerances))


def _before(page: int) -> int:
    return (page - 1) * ROWS


def _more(*listings: Sized) -> bool:
    """Each listing starts at this page, and runs past it if there is another."""
    return any(len(found) > ROWS for found in listings)
