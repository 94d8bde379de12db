"""One condition's figures over a period or a job, with their limits and what happened meanwhile."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from msgspec import Struct, structs
from sqlalchemy import Connection

from qcd.config import Spots, Tolerances
from qcd.quality import trends
from qcd.quality.diagnosis.records import Cause
from qcd.quality.records import CheckKind
from qcd.store import pages, selection, versions, views
from qcd.store.selection import VERDICTS, Selection
from qcd.store.series import SheetSeries, read_series
from qcd.terms import AlertKind, Verdict
from qcd.web.listings import with_job_found
from qcd.web.series import Detail, Measure, Series, ZoneMap, all_series, read_details, sheets_in_detail, zone_maps
from qcd.web.site import Site

DEFAULT_PERIOD = timedelta(days=7)

# The causes that each plot shows. A trend alert's subject calls dot gain `tvi`.
_CAUSES: dict[Measure | None, tuple[str, ...]] = {
    "density": (Cause.DENSITY,),
    "tvi": ("tvi", Cause.DOT_GAIN, Cause.HIGHLIGHTS, Cause.SHADOWS),
    None: (),
}


class Marker(Struct, frozen=True):
    time: datetime
    # "alert", or what happened to a model.
    event: str
    message: str
    ink: str | None = None
    # The figures that an alert is about.
    faults: Sequence[pages.InkFault] = ()

    def belongs_on(self, series: Series) -> bool:
        """Of an ink's or a spot's plot. A cause that the inks share belongs on all of theirs."""
        faults = [fault for fault in self.faults if fault.side in (None, series.side)]
        if series.measure == "spot":
            return any(fault.ink == series.ink for fault in faults)
        return any(fault.ink in (None, series.ink) and fault.cause in _CAUSES[series.measure] for fault in faults)


class Trends(Struct, frozen=True):
    """Of the judged production sheets."""

    sheets: int
    verdicts: dict[Verdict, int]
    series: dict[str, Series]
    zones: list[ZoneMap]
    sheets_in_detail: int | None
    markers: list[Marker]
    only_latest_markers: bool

    @property
    def worst_inks(self) -> list[Series]:
        inks = [series for series in self.series.values() if series.ink and series.count]
        return sorted(inks, key=lambda series: -abs(series.worst or 0) / series.tolerance)


class TrendsPage(Trends, frozen=True, kw_only=True):
    condition: str | None
    job: str | None
    verdict: str | None
    since: datetime | None
    until: datetime | None
    # The page chose `since`, so the form must not send it back as if a person had.
    is_default_period: bool
    conditions: list[str]
    jobs: list[str]
    last_sheet_at: datetime | None


def trends_page(site: Site, chosen: Selection, everything: bool) -> TrendsPage:
    """With no period or job chosen, the week up to the condition's last sheet."""
    with site.database.reading() as connection:
        selection.check_condition(connection, site.config, chosen.condition)
        chosen, offered = with_job_found(connection, chosen)
        chosen = replace(chosen, condition=_condition(site, connection, chosen))
        last = views.last_sheet(connection, chosen.condition or "")
        is_default = not (everything or chosen.job or chosen.since or chosen.until)
        if last and is_default:
            chosen = replace(chosen, since=(last.measured_at - DEFAULT_PERIOD).replace(second=0, microsecond=0))
        found = present_trends(site, connection, chosen)
    return TrendsPage(
        **structs.asdict(found),
        **vars(chosen),
        is_default_period=is_default,
        conditions=list(dict.fromkeys([*site.config.conditions, *filter(None, [chosen.condition])])),
        jobs=offered,
        last_sheet_at=last.measured_at if last else None,
    )


def _condition(site: Site, connection: Connection, chosen: Selection) -> str | None:
    """The chosen one, unless the job was printed only under another."""
    if chosen.condition and (
        not chosen.job or selection.drift_rows(connection, replace(chosen, since=None, until=None), 1)
    ):
        return chosen.condition
    newest = selection.drift_rows(connection, Selection(job=chosen.job), 1)
    return (newest[0].condition if newest else None) or chosen.condition or next(iter(site.config.conditions), None)


def present_trends(site: Site, connection: Connection, chosen: Selection) -> Trends:
    """With today's tolerances and control limits, and the changes to the models."""
    table = read_series(connection, chosen)
    details = read_details(connection, chosen, table)
    found = _trends(connection, chosen, table, details, site.tolerances(chosen.condition), site.config.spots.de00)
    control = trends.control_limits(trends.read_state(versions.condition_state(connection, chosen.condition).trends))
    series = {
        name: structs.replace(line, control_limit=control.get((line.ink or "", line.measure or "")))
        for name, line in found.series.items()
    }
    changes = _model_changes(connection, chosen, table)
    return structs.replace(
        found,
        series=series,
        markers=sorted([*found.markers, *changes], key=lambda marker: marker.time),
        only_latest_markers=found.only_latest_markers or len(changes) == pages.MOST_MARKERS,
    )


def job_trends(connection: Connection, chosen: Selection) -> Trends:
    """From the job's own record alone, with the limits that judged its last sheet: nothing later changes them."""
    table = read_series(connection, chosen)
    details = read_details(connection, chosen, table)
    limits = {check.kind: check.limit for detail in details for check in detail.findings.checks}
    tolerances = Tolerances(**{kind: limit for kind, limit in limits.items() if kind in Tolerances.__struct_fields__})
    return _trends(connection, chosen, table, details, tolerances, limits.get(CheckKind.SPOT, Spots().de00))


def _trends(
    connection: Connection,
    chosen: Selection,
    table: SheetSeries,
    details: Sequence[Detail],
    tolerances: Tolerances,
    spot_de00: float,
) -> Trends:
    raisings = pages.raisings(connection, chosen) if len(table.times) else []
    # A held file may be years older than the sheets that are drawn, and would squeeze them into a line.
    alerts = _alerts(
        connection, [r for r in raisings if r.kind != AlertKind.HELD or r.time.timestamp() >= table.times[0]]
    )
    return Trends(
        len(table.times),
        {name: int((table.verdicts == place).sum()) for place, name in enumerate(VERDICTS) if name != Verdict.HELD},
        all_series(table, details, tolerances, spot_de00),
        zone_maps(table, details, tolerances.density_change),
        sheets_in_detail(table, details),
        sorted(alerts, key=lambda marker: marker.time),
        len(raisings) == pages.MOST_MARKERS,
    )


def _alerts(connection: Connection, raisings: Sequence[pages.Raising]) -> list[Marker]:
    failed = [raising.sheet_id for raising in raisings if raising.kind == AlertKind.TOLERANCE and raising.sheet_id]
    advice = pages.advised_faults(connection, failed)
    markers = []
    for raising in raisings:
        faults = []
        if raising.kind == AlertKind.TREND:
            # Its subject is the ink, the cause and the side, of which only the cause is always there.
            cause, _, side = raising.subject.removeprefix(raising.ink or "").strip().partition(" ")
            faults = [pages.InkFault(raising.ink, cause, side or None)]
        elif raising.kind == AlertKind.TOLERANCE and raising.sheet_id:
            # Its subject is the side.
            faults = [fault for fault in advice.get(raising.sheet_id, ()) if raising.subject in ("", fault.side)]
        markers.append(Marker(raising.time, "alert", raising.message, raising.ink, faults))
    return markers


def _model_changes(connection: Connection, chosen: Selection, table: SheetSeries) -> list[Marker]:
    if not len(table.times):
        return []
    first, last = (datetime.fromtimestamp(time, UTC) for time in (table.times[0], table.times[-1]))
    period = (first, last) if chosen.job else (chosen.since or first, chosen.until or datetime.now(UTC))
    changes = pages.model_changes(connection, chosen.condition, *period)
    return [Marker(change.time, change.event, change.message) for change in changes]
