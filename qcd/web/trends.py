"""One condition's figures over a period or a job, with their limits and what happened meanwhile."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import Connection

from qcd.config import Condition, Tolerances
from qcd.layout import Floats
from qcd.quality import trends
from qcd.store import pages, selection, versions, views
from qcd.store.selection import INK_FIGURES, VERDICTS, Selection
from qcd.store.series import FIGURES, read_series
from qcd.views import plain
from qcd.web.site import Page, Site
from qcd.web.thinning import thin

DEFAULT_PERIOD = timedelta(days=7)

# An alert opens when its sheet arrives, a little after it was measured.
_AFTER_JOB = timedelta(minutes=15)


def trends_page(site: Site, chosen: Selection, everything: bool) -> Page:
    """With no period or job chosen, the week up to the condition's last sheet."""
    names = list(site.config.conditions)
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, chosen.condition)
        if chosen.condition is None:
            newest = selection.drift_rows(connection, Selection(job=chosen.job), 1)
            chosen = replace(chosen, condition=(newest[0].condition if newest else None) or next(iter(names), None))
        last = views.last_sheet(connection, chosen.condition or "")
        if last and not (everything or chosen.job or chosen.since or chosen.until):
            chosen = replace(chosen, since=(last.measured_at - DEFAULT_PERIOD).replace(second=0, microsecond=0))
        return {
            **vars(chosen),
            "conditions": list(dict.fromkeys([*names, *filter(None, [chosen.condition])])),
            "jobs": pages.latest_jobs(connection),
            "last_sheet_at": last and last.measured_at,
            **trend_data(site, connection, chosen),
        }


def trend_data(site: Site, connection: Connection, chosen: Selection) -> Page:
    """Of the judged production sheets. The limits are those in force now."""
    table = read_series(connection, chosen)
    condition, times = chosen.condition or "", table["time"]
    tolerances = site.config.conditions.get(condition, Condition()).tolerances
    control = trends.control_limits(trends.read_state(versions.condition_state(connection, condition).trends))
    by_figure = {f"{ink.lower()}_{cause}": limit for (ink, cause), limit in control.items()}
    series = {name: _series(table, name, _tolerance(tolerances, name), by_figure.get(name)) for name in FIGURES}
    return {
        "sheets": len(times),
        "verdicts": {name: int((table["verdict"] == VERDICTS.index(name)).sum()) for name in VERDICTS[:3]},
        "series": series,
        **_markers(connection, chosen, times),
    }


def _tolerance(tolerances: Tolerances, figure: str) -> float:
    return float(getattr(tolerances, f"{figure[2:]}_change" if figure in INK_FIGURES else figure))


def _series(table: dict[str, Floats], name: str, limit: float, control_limit: float | None) -> Page:
    values = table[name]
    kept, known = thin(table["time"], values, limit), values[~np.isnan(values)]
    return {
        "tolerance": limit,
        "control_limit": control_limit,
        # Of every sheet, and not only of those drawn.
        "count": len(known),
        "mean": float(known.mean()) if len(known) else None,
        "worst": float(known[np.abs(known).argmax()]) if len(known) else None,
        "beyond_tolerance": int((np.abs(known) > limit).sum()),
        "sheet_ids": table["sheet_id"][kept].astype(int).tolist(),
        "times": [datetime.fromtimestamp(time, UTC) for time in table["time"][kept].tolist()],
        "values": values[kept].tolist(),
        "verdicts": [VERDICTS[int(number)] for number in table["verdict"][kept].tolist()],
    }


def _markers(connection: Connection, chosen: Selection, times: Floats) -> Page:
    if not len(times):
        return {"markers": [], "only_latest_markers": False}
    start, end = (datetime.fromtimestamp(time, UTC) for time in (times[0], times[-1]))
    since = start if chosen.job else chosen.since or start
    until = end + _AFTER_JOB if chosen.job else chosen.until or datetime.now(UTC)
    period = chosen.condition or "", since, until
    alerts = [opening.with_changes(event="alert") for opening in pages.alert_openings(connection, *period)]
    changes = pages.model_changes(connection, *period)
    markers = sorted([*alerts, *changes], key=lambda marker: marker.time)
    return {
        "markers": [plain(marker) for marker in markers],
        "only_latest_markers": pages.MOST_MARKERS in (len(alerts), len(changes)),
    }
