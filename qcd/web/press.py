"""The press view: each condition's last sheet, the open alerts and the sources."""

from collections.abc import Mapping, Sequence
from typing import get_args

from sqlalchemy import Connection

from qcd.config import Severity, Tolerances
from qcd.inks import CMYK
from qcd.quality.checks import result_of
from qcd.quality.records import Check, CheckKind, InkChange
from qcd.store import judgements, pages, sheets
from qcd.views import plain
from qcd.views.comparing import InkDifference
from qcd.views.status import read_status
from qcd.web.site import Page, Site

RECENT_SHEETS = 16


def press_page(site: Site) -> Page:
    status = read_status(site.config, site.database)
    page = plain(status)
    with site.database.reading() as connection:
        for name, condition in status.conditions.items():
            if (sheet := condition.last_sheet) is not None:
                tolerances = site.config.conditions[name].tolerances
                page["conditions"][name]["last_sheet"] |= _diagnosis(connection, sheet.sheet_id, tolerances)
            page["conditions"][name]["recent"] = pages.recent_verdicts(connection, name, RECENT_SHEETS)
        newest = pages.newest_file(connection)
    # Otherwise the operator would take the last sheet's verdict for that of the one just measured.
    unplaced = newest is not None and newest.condition not in status.conditions
    alerts = sorted(status.open_alerts, key=lambda alert: -get_args(Severity).index(alert.severity))
    return page | {"open_alerts": alerts, "unplaced_file": newest if unplaced else None}


def limit_used(kind: CheckKind, checks: Sequence[Check], tolerances: Tolerances) -> float:
    """The one by which the sheet was judged, else today's."""
    return next((check.limit for check in checks if check.kind == kind), float(getattr(tolerances, kind)))


def ink_bars(inks: Mapping[str, InkChange | InkDifference], checks: Sequence[Check], tolerances: Tolerances) -> Page:
    """By ink and cause: the change, and how it stands against its limit."""
    bars: dict[str, Page] = {ink: {} for ink in CMYK}
    for cause, kind in (("density", CheckKind.DENSITY), ("tvi", CheckKind.TVI)):
        limit = limit_used(kind, checks, tolerances)
        for ink in CMYK:
            value = getattr(inks.get(ink), kind, None)
            bars[ink][cause] = {"value": value, "limit": limit, "result": result_of(value, limit)}
    return bars


def _diagnosis(connection: Connection, sheet_id: int, tolerances: Tolerances) -> Page:
    judgement = judgements.stored_judgement(connection, sheets.get_sheet(connection, sheet_id))
    findings = judgement.findings
    return {
        "inks": ink_bars(judgement.inks, findings.checks, tolerances),
        "diagnosis": findings.diagnosis,
        "correction": findings.correction,
    }
