"""The press view: each condition's last sheet, the open alerts and the sources."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec
from sqlalchemy import Connection

from qcd.config import Severity, Tolerances
from qcd.inks import CMYK
from qcd.quality.checks import tolerance
from qcd.store import pages
from qcd.views.status import read_status
from qcd.web.site import Page, Site

RECENT_SHEETS = 16

# A cause, how the names of its checks end, and its key among the tolerances.
CAUSES = (("density", "density change", "density_change"), ("tvi", "dot gain change", "tvi_change"))


def press_page(site: Site) -> Page:
    status = read_status(site.config, site.database)
    with site.database.reading() as connection:
        for name, condition in status["conditions"].items():
            if (sheet := condition["last_sheet"]) is not None:
                tolerances = site.config.conditions[name].tolerances
                condition["last_sheet"] = {**sheet, **_diagnosis(connection, sheet["sheet_id"], tolerances)}
            condition["recent"] = pages.recent_verdicts(connection, name, RECENT_SHEETS)
        newest = pages.newest_file(connection)
    # Otherwise the operator would take the last sheet's verdict for that of the one just measured.
    unplaced = newest is not None and newest["condition"] not in status["conditions"]
    alerts = sorted(status["open_alerts"], key=lambda alert: -get_args(Severity).index(alert["severity"]))
    return status | {"open_alerts": alerts, "unplaced_file": newest if unplaced else None}


def ink_bars(inks: Mapping[str, Any], checks: list[Any], tolerances: Tolerances) -> dict[str, Page]:
    """By ink and cause: the change, and how it stands against the limit by which the sheet was judged."""
    bars: dict[str, Page] = {ink: {} for ink in CMYK}
    for cause, ending, key in CAUSES:
        limit = next((c["limit"] for c in checks if c["name"].endswith(ending)), getattr(tolerances, key))
        for ink in CMYK:
            check = tolerance(key, inks[ink][key], limit)
            bars[ink][cause] = {"value": check.value, "limit": limit, "result": check.result}
    return bars


def _diagnosis(connection: Connection, sheet_id: int, tolerances: Tolerances) -> Page:
    stored = pages.inks_and_findings(connection, sheet_id)
    findings = msgspec.json.decode(stored["findings"])
    inks = {ink: {key: stored[f"{ink.lower()}_{cause}"] for cause, _, key in CAUSES} for ink in CMYK}
    return {
        "inks": ink_bars(inks, findings.get("checks", []), tolerances),
        **{name: findings.get(name) for name in ("diagnosis", "correction")},
    }
