"""Retraining: gathers vetted sheets, and stores the gate's decision. It moves only the active version."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from qcd.alerts.book import AlertBook, Fault
from qcd.ingest import scans, verdicts
from qcd.ingest.documents import Document, stated_time
from qcd.ingest.judging import Outcome
from qcd.ingest.pipeline import Pipeline
from qcd.learning.candidates import Candidate, Order
from qcd.learning.versions import make_active
from qcd.models import stored
from qcd.quality import retraining
from qcd.sheet import Sheet
from qcd.store import judgements, sheets, versions
from qcd.store.database import Row

log = logging.getLogger(__name__)

# Far enough back to find a chart that came during the cool-down.
_RECENT_SHEETS = 100


@dataclass(frozen=True, eq=False)
class Attempt:
    """A retrain between its start and its decision."""

    condition: str
    reason: str
    active: Row
    trained_on: str
    measured_at: datetime | None
    # None where there is nothing to learn from.
    order: Order | None
    sheet_ids: tuple[int, ...] = ()
    # The newest judgement when it began: later sheets count towards the next one. None for given files.
    through: int | None = None


@dataclass(frozen=True)
class Decision:
    # promoted, proposed, refused or failed
    event: str
    message: str
    version: int | None = None
    active_mean_de00: float | None = None
    candidate_mean_de00: float | None = None
    de00_from_baseline: float | None = None


class Retrainer:
    def __init__(self, pipeline: Pipeline, condition: str) -> None:
        self.ledger, self.judge, self.condition = pipeline.ledger, pipeline.judge, condition
        self.settings = pipeline.config.conditions[condition].retraining

    def if_due(self, scheduled: bool) -> Attempt | None:
        with self.ledger.database.reading() as connection:
            due = retraining.due(self._vetted(connection), self.settings, self._trained["patches"], scheduled)
            return None if due is None else self._from_stored(connection, due)

    def from_newest(self) -> Attempt:
        with self.ledger.database.reading() as connection:
            chosen = retraining.newest(self._vetted(connection), self.settings, self._trained["patches"])
            return self._from_stored(connection, retraining.Due("asked for", chosen))

    def from_documents(self, documents: Sequence[Document]) -> Attempt:
        """The files are screened like any sheet, but not stored as sheets."""
        usable, left_out = {}, []
        for document in documents:
            _, outcome = verdicts.check(self.judge, document)
            if (why := _unfit(outcome)) or outcome.sheet is None:
                left_out.append(f"; {document.name} cannot train: {why}")
            else:
                usable[document] = _without(outcome.sheet, outcome.judgement.findings.misread)
        times = [time for document in usable if (time := stated_time(document.first, datetime.now(UTC)))]
        names = ", ".join(document.name for document in usable)
        return self._attempt(
            "asked for" + "".join(left_out), list(usable.values())[::-1], names, max(times, default=None)
        )

    def decide(self, attempt: Attempt, candidate: Candidate | None, promote: bool, who: str) -> Decision:
        """`candidate` is None for an attempt with no order."""
        candidate = candidate or Candidate(refusal="there is no sheet that may train")
        with self.ledger.entry() as book:
            connection, refusal = book.connection, candidate.refusal
            if versions.condition_states(connection)[self.condition]["active_version"] != attempt.active["version"]:
                refusal = "another version became active meanwhile"
            if any(sheets.get_sheet(connection, sheet_id)["excluded"] for sheet_id in attempt.sheet_ids):
                refusal = "one of its sheets was excluded meanwhile"
            version = None if refusal else self._store(book, attempt, candidate)
            event = "refused" if refusal else "promoted" if promote else "proposed"
            outcome = f"Candidate refused: {refusal}" if refusal else f"Version {version} {event}"
            message = f"{outcome}{_figures(candidate)}. Trigger: {attempt.reason}"
            decision = Decision(
                event,
                message,
                version,
                candidate.active_mean_de00,
                candidate.holdout_mean_de00,
                candidate.de00_from_baseline,
            )
            self._record(book, attempt, decision, who)
            if version and promote:
                make_active(book, self.condition, version)
            if attempt.through is not None:
                versions.save_condition(connection, self.condition, retrained_through=attempt.through)
            versions.prune(connection, self.condition)
            book.reconcile([], "Training ran to its end", "retrain", condition=self.condition, subject="failed")
            if candidate.needs_chart:
                book.report(Fault(self.condition, "retrain", "chart", message))
            if event == "proposed":
                advice = f"{message}. `qcd models promote {version}` makes it active"
                book.report(Fault(self.condition, "retrain", "proposal", advice, "info"), news=True)
        return decision

    def fail(self, attempt: Attempt, problem: str) -> Decision:
        """The sheets stay fresh, so that it is tried again after the cool-down."""
        decision = Decision("failed", f"Retraining failed: {problem}. Version {attempt.active['version']} stays active")
        with self.ledger.entry() as book:
            self._record(book, attempt, decision, "qcd")
            book.report(Fault(self.condition, "retrain", "failed", decision.message))
        return decision

    def _vetted(self, connection: Connection) -> list[retraining.Vetted]:
        state = versions.condition_states(connection)[self.condition]
        return [
            retraining.Vetted(
                row["id"],
                row["patches"],
                row["active_mean_de00"],
                row["active_mean_rmse"],
                row["judgement_id"] > (state["retrained_through"] or 0),
                row["active_version"] == state["active_version"],
            )
            for row in sheets.vetted(connection, self._trained, _RECENT_SHEETS)
        ]

    @cached_property
    def _trained(self) -> Row:
        """The fully trained version that the active one is, or corrects."""
        active = self.judge.shelf.current(self.condition).version
        return self.judge.shelf.version(self.condition, active["base_version"] or active["version"]).version

    def _from_stored(self, connection: Connection, due: retraining.Due) -> Attempt:
        records = [sheets.get_sheet(connection, sheet_id) for sheet_id in due.sheet_ids]
        usable = [
            _without(sheet, judgements.findings_of(connection, record).misread)
            for record in records
            if (sheet := scans.stored_sheet(connection, record))
        ]
        names = f"sheets {', '.join(map(str, sorted(due.sheet_ids)))}"
        attempt = self._attempt(due.reason, usable, names, records[0]["measured_at"] if records else None)
        return replace(attempt, sheet_ids=due.sheet_ids, through=versions.newest_judgement(connection))

    def _attempt(self, reason: str, usable: list[Sheet], trained_on: str, measured_at: datetime | None) -> Attempt:
        active, baseline = (self.judge.shelf.current(self.condition, role) for role in ("active", "baseline"))
        charts = [sheet for sheet in usable if retraining.is_full_chart(len(sheet), self._trained["patches"])]
        order = Order(
            kind=self.ledger.config.conditions[self.condition].model,
            full_chart=bool(charts),
            sheets=[stored.dump_chart(sheet) for sheet in charts or usable],
            active=active.parts(),
            baseline=baseline.parts(),
            max_de00_from_baseline=self.settings.max_de00_from_baseline,
        )
        return Attempt(
            self.condition,
            reason,
            active.version,
            trained_on,
            measured_at,
            order if usable else None,
        )

    def _store(self, book: AlertBook, attempt: Attempt, candidate: Candidate) -> int:
        assert attempt.order is not None
        active, full = attempt.active, attempt.order.full_chart
        return versions.add_version(
            book.connection,
            self.condition,
            candidate.packed,
            created_at=book.now,
            origin="retrain" if full else "update",
            kind=attempt.order.kind if full else active["kind"],
            base_version=None if full else active["base_version"] or active["version"],
            trained_on=attempt.trained_on,
            patches=candidate.patches,
            measured_at=attempt.measured_at,
            holdout_mean_de00=candidate.holdout_mean_de00,
            de00_from_baseline=candidate.de00_from_baseline,
            **{name: active[name] for name in ("mode", "first_nm", "last_nm")},
        )

    def _record(self, book: AlertBook, attempt: Attempt, decision: Decision, who: str) -> None:
        log.info("%s: %s", self.condition, decision.message)
        versions.save_condition(book.connection, self.condition, retrained_at=book.now)
        versions.add_event(
            book.connection,
            self.condition,
            book.now,
            decision.event,
            version=decision.version,
            replaced_version=attempt.active["version"] if decision.event == "promoted" else None,
            who=who,
            message=decision.message,
            active_mean_de00=decision.active_mean_de00,
            candidate_mean_de00=decision.candidate_mean_de00,
        )


def _unfit(outcome: Outcome) -> str | None:
    judgement = outcome.judgement
    if outcome.hold:
        return judgement.reasons[0]
    if judgement.findings.against == "first readings":
        return "a reference strip"
    return "grossly faulty" if judgement.gross else "no spectra" if outcome.reading.spectra is None else None


def _without(sheet: Sheet, positions: Sequence[int]) -> Sheet:
    return sheet.select(np.delete(np.arange(len(sheet)), list(positions)))


def _figures(candidate: Candidate) -> str:
    if candidate.holdout_mean_de00 is None:
        return ""
    return (
        f" (held-out mean ΔE00 {candidate.holdout_mean_de00:.2f} against the active model's "
        f"{candidate.active_mean_de00:.2f}; {candidate.de00_from_baseline:.2f} from the baseline)"
    )
