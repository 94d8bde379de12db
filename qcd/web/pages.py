"""The data of the sheet page, and of the listings: sheets, alerts, held and rejected files, and models."""

from collections.abc import Sequence

from qcd.config import Condition
from qcd.errors import InputError
from qcd.quality.records import CheckKind
from qcd.store import pages, selection, versions, views
from qcd.store.selection import Selection
from qcd.views import plain
from qcd.views.comparing import compare_versions
from qcd.views.sheet import stored_view
from qcd.web.press import ink_bars, limit_used
from qcd.web.site import Page, Site

ROWS = 50
# Of a larger chart, the worst are shown. Any patch can still be asked for by its position.
MOST_PATCHES = 2000
EVENTS_OF_AN_ALERT = 6


def sheet_page(site: Site, sheet_id: int, position: int | None = None) -> Page:
    with site.models() as models:
        view = stored_view(models, sheet_id)
    tolerances = site.config.conditions.get(view.condition or "", Condition()).tolerances
    checks, patch = view.judgement.findings.checks, view.patch_in_full(position)
    return view.as_json(MOST_PATCHES) | {
        "ink_bars": ink_bars(view.judgement.inks, checks, tolerances),
        "patch_tolerance": limit_used(CheckKind.MAX_DE00, checks, tolerances),
        "patch": patch and plain(patch),
    }


def patch_page(site: Site, sheet_id: int, position: int) -> Page:
    with site.models() as models:
        patch = stored_view(models, sheet_id).patch_in_full(position)
    if patch is None:
        raise InputError(f"sheet {sheet_id} has no patches with nominal CMYK")
    return {"sheet_id": sheet_id, "patch": plain(patch)}


def sheets_page(site: Site, chosen: Selection, page: int) -> Page:
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, chosen.condition)
        found = selection.drift_rows(connection, chosen, ROWS + 1, _before(page))
        jobs = pages.latest_jobs(connection)
    return {**vars(chosen), "conditions": list(site.config.conditions), "jobs": jobs, **_paged(page, sheets=found)}


def alerts_page(site: Site, page: int) -> Page:
    with site.database.reading() as connection:
        found = views.latest_alerts(connection, ROWS + 1, only_open=False, skip=_before(page))
        events = {
            alert.alert_id: pages.latest_events(connection, alert.alert_id, EVENTS_OF_AN_ALERT) for alert in found
        }
    return _paged(page, alerts=[plain(alert) | {"events": events[alert.alert_id]} for alert in found])


def files_page(site: Site, page: int) -> Page:
    with site.database.reading() as connection:
        held = pages.held_sheets(connection, ROWS + 1, _before(page))
        return _paged(page, held=held, rejected=views.latest_rejections(connection, ROWS + 1, _before(page)))


def models_page(site: Site, condition: str | None, page: int) -> Page:
    names = list(site.config.conditions)
    condition = site.config.condition_named(condition) if condition else next(iter(names), "")
    with site.database.reading() as connection:
        state = versions.condition_states(connection)[condition]
        every = views.versions_of(connection, condition=condition)[::-1]
        history = views.history_of(connection, condition=condition)[::-1]
    return {
        "condition": condition,
        "conditions": names,
        **{name: getattr(state, name) for name in ("baseline_version", "active_version")},
        "usable": [version.version for version in every if not version.is_pruned],
        **_paged(page, versions=every[_before(page) :], history=history[_before(page) :]),
    }


def comparison_page(site: Site, condition: str | None, old: int | None, new: int | None) -> Page:
    condition = site.config.condition_named(condition or None)
    with site.models() as models:
        found = compare_versions(models, condition, old, new)
    return plain(found) | {"ink_bars": ink_bars(found.inks, [], site.config.conditions[condition].tolerances)}


def _before(page: int) -> int:
    return (page - 1) * ROWS


def _paged(page: int, **listings: Sequence[object]) -> Page:
    """Each listing starts at this page, and runs past it if there is another."""
    more = any(len(found) > ROWS for found in listings.values())
    return {"page": page, "more": more, **{name: found[:ROWS] for name, found in listings.items()}}
