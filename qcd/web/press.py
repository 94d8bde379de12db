"""The press view: a card for each condition, with its last sheet and its alerts, and the sources."""

from functools import lru_cache

from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from qcd.config import Tolerances
from qcd.ingest.pipeline import Pipeline
from qcd.learning import start
from qcd.quality.diagnosis.records import Advice
from qcd.quality.records import ReferenceKind
from qcd.store import judgements, pages, sheets, views
from qcd.store.views import DriftRow, ListedAlert
from qcd.terms import Verdict
from qcd.views.doubts import DoubtKind
from qcd.views.status import ConditionStatus, Status, read_status
from qcd.web.gauges import InkGauges, Panel, ink_gauges, panels
from qcd.web.listings import worst_first
from qcd.web.site import Site

RECENT_SHEETS = 16


class LastSheet(DriftRow, frozen=True):
    # Against the baseline, whatever the reference.
    inks: dict[str, InkGauges]
    reference: ReferenceKind
    panels: list[Panel]
    diagnosis: str | None
    correction: str | None
    advice: tuple[Advice, ...]


class Card(ConditionStatus, frozen=True, kw_only=True):
    last_sheet: LastSheet | None
    recent: list[pages.RecentVerdict]
    # For a baseline, where the condition has none.
    waiting: list[start.WaitingSheet]
    # The other side's last pull, where that failed and the last sheet did not. The card then leads with it.
    failed_side: LastSheet | None = None

    @property
    def other_side(self) -> pages.RecentVerdict | None:
        """Where front and back come as separate files: the job's last pull of the side that was not measured last."""
        if not self.recent or (last := self.recent[-1]).side is None:
            return None
        others = (past for past in reversed(self.recent) if past.job == last.job and past.side not in (None, last.side))
        return next(others, None)

    @property
    def is_watched(self) -> bool:
        """Whether the last verdict can be taken for how the press prints now."""
        return all(doubt.kind == DoubtKind.WAITING for doubt in self.doubts)


class PressPage(Status, frozen=True, kw_only=True):
    conditions: dict[str, Card]  # type: ignore[assignment]  # it is never changed, so the narrower values are safe
    unplaced_file: pages.NewestFile | None

    @property
    def general_alerts(self) -> list[ListedAlert]:
        """Those that belong on no card."""
        return [alert for alert in self.open_alerts if alert.condition not in self.conditions]

    def is_on_a_card(self, file: pages.NewestFile) -> bool:
        doubts = (doubt for card in self.conditions.values() for doubt in card.doubts)
        return any((doubt.kind, doubt.since) == (DoubtKind.UNREADABLE, file.received_at) for doubt in doubts)


def press_page(site: Site) -> PressPage:
    status = read_status(site.config, site.database)
    with site.database.reading() as connection:
        cards = {name: _card(site, connection, name, state) for name, state in status.conditions.items()}
        newest = pages.newest_file(connection)
    # Otherwise the operator would take the last sheet's verdict for that of the one just measured.
    unplaced = newest if newest is not None and newest.condition not in cards else None
    status = replace(status, conditions=cards, open_alerts=worst_first(status.open_alerts))
    return PressPage(**asdict(status), unplaced_file=unplaced)


def _card(site: Site, connection: Connection, name: str, state: ConditionStatus) -> Card:
    last = state.last_sheet and _last_sheet(connection, state.last_sheet, site.tolerances(name))
    recent = pages.recent_verdicts(connection, name, RECENT_SHEETS)
    ids = () if state.baseline_version else tuple(start.waiting_ids(connection, name))
    waiting = _waiting(site, name, ids) if ids else []
    card = Card(**asdict(replace(state, last_sheet=last)), recent=recent, waiting=waiting)
    other = card.other_side
    if last and last.verdict in (Verdict.PASS, Verdict.WARN) and other and other.verdict == Verdict.FAIL:
        (row,) = views.latest_sheets(connection, 1, sheet_id=other.sheet_id)
        return replace(card, failed_side=_last_sheet(connection, row, site.tolerances(name)))
    return card


@lru_cache(maxsize=16)
def _waiting(site: Site, condition: str, ids: tuple[int, ...]) -> list[start.WaitingSheet]:
    """Their files are read again only when the ids change, and not at each poll."""
    return start.waiting_sheets(Pipeline(site.station), condition)


def _last_sheet(connection: Connection, row: DriftRow, tolerances: Tolerances) -> LastSheet:
    judgement = judgements.stored_judgement(connection, sheets.get_sheet(connection, row.sheet_id))
    findings = judgement.findings
    return LastSheet(
        **asdict(row),
        inks=ink_gauges(judgement.inks, findings.checks, tolerances),
        reference=findings.reference,
        panels=panels(judgement, tolerances),
        diagnosis=findings.diagnosis,
        correction=findings.correction,
        advice=findings.advice,
    )
