"""Retraining: gathers vetted sheets, and stores the gate's decision. It moves only the active version."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from sqlalchemy import Connection

from qcd.alerts.current import Fault
from qcd.ingest import matching
from qcd.ingest.documents import Document
from qcd.ingest.pipeline import Pipeline, judge_document
from qcd.ingest.preparing import Outcome
from qcd.ingest.timing import stated_time
from qcd.learning.candidates import Candidate, Order
from qcd.learning.registry import make_active
from qcd.learning.vetting import Recent, Unfit, sound_part
from qcd.models import stored
from qcd.quality import retraining
from qcd.sheet import Sheet
from qcd.station import Transaction
from qcd.store import judgements, sheets, versions
from qcd.store.records import ModelVersion
from qcd.terms import AlertKind, ModelEvent

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Attempt:
    """A retrain between its start and its decision."""

    reason: str
    active: ModelVersion
    trained_on: str
    measured_at: datetime | None
    # None where there is nothing to learn from.
    order: Order | None
    sheet_ids: tuple[int, ...] = ()
    # The newest judgement when it began: later sheets count towards the next one. None for given files.
    through: int | None = None


@dataclass(frozen=True)
class Decision:
    event: ModelEvent
    message: str
    version: int | None = None
    active_mean_de00: float | None = None
    candidate_mean_de00: float | None = None
    de00_from_baseline: float | None = None


class Retrainer:
    def __init__(self, pipeline: Pipeline, condition: str) -> None:
        self.station, self.standards, self.condition = pipeline.station, pipeline.standards, condition
        self.settings = pipeline.config.conditions[condition].retraining

    def if_due(self, scheduled: bool) -> Attempt | None:
        with self.station.reading() as connection:
            vetted = Recent(connection, self._trained, asked=False).vetted()
            due = retraining.due(vetted, self.settings, self._trained.patches, scheduled)
            return None if due is None else self._from_stored(connection, due)

    def from_newest(self) -> Attempt:
        with self.station.reading() as connection:
            recent = Recent(connection, self._trained, asked=True)
            chosen = retraining.newest(recent.vetted(), self.settings, self._trained.patches)
            reason = "asked for" + recent.passed_over(chosen, self.settings.sheets)
            return self._from_stored(connection, retraining.Due(reason, chosen))

    def from_documents(self, documents: Sequence[Document]) -> Attempt:
        """The files are screened like any sheet, but not stored as sheets."""
        usable, left_out = {}, []
        for document in documents:
            outcome = judge_document(self.standards, document).outcome
            if (why := _unfit(outcome, self._trained.patches)) or outcome.sheet is None:
                left_out.append(f"; {document.name} cannot train: {why}")
            else:
                usable[document] = sound_part(outcome.sheet, outcome.judgement.findings)
        times = [time for document in usable if (time := stated_time(document.first, datetime.now(UTC)))]
        names = ", ".join(document.name for document in usable)
        return self._attempt(
            "asked for" + "".join(left_out), list(usable.values())[::-1], names, max(times, default=None)
        )

    def decide(self, attempt: Attempt, candidate: Candidate | None, promote: bool, who: str) -> Decision:
        """Stores the gate's decision, and the candidate if it passed. There is none for an attempt with no order."""
        candidate = candidate or Candidate(refusal="there is no sheet that may train")
        with self.station.transaction() as tx:
            connection, refusal = tx.connection, candidate.refusal
            if versions.condition_state(connection, self.condition).active_version != attempt.active.version:
                refusal = "another version became active meanwhile"
            if any(sheets.get_sheet(connection, sheet_id).excluded for sheet_id in attempt.sheet_ids):
                refusal = "one of its sheets was excluded meanwhile"
            version = None if refusal else self._store(tx, attempt, candidate)
            event = ModelEvent.REFUSED if refusal else ModelEvent.PROMOTED if promote else ModelEvent.PROPOSED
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
            self._record(tx, decision, who, attempt.active.version if event == ModelEvent.PROMOTED else None)
            if version and promote:
                make_active(tx, self.condition, version)
            if attempt.through is not None:
                versions.save_condition(connection, self.condition, retrained_through=attempt.through)
            versions.prune(connection, self.condition)
            tx.alerts.resolve_all(self.condition, AlertKind.RETRAIN, "Training ran to its end", "failed")
            if candidate.needs_chart:
                tx.alerts.report(Fault(self.condition, AlertKind.RETRAIN, "chart", message))
            if event == ModelEvent.PROPOSED:
                advice = f"{message}. `qcd models promote {version}` makes it active"
                tx.alerts.report(Fault(self.condition, AlertKind.RETRAIN, "proposal", advice, "info"), news=True)
        return decision

    def fail(self, problem: str) -> None:
        """Opens an alert. The sheets still count as new, so that it is tried again after the cool-down."""
        with self.station.transaction() as tx:
            active = versions.condition_state(tx.connection, self.condition).active_version
            decision = Decision(ModelEvent.FAILED, f"Retraining failed: {problem}. Version {active} stays active")
            self._record(tx, decision, "qcd")
            tx.alerts.report(Fault(self.condition, AlertKind.RETRAIN, "failed", decision.message))

    @cached_property
    def _trained(self) -> ModelVersion:
        """The fully trained version that the active one is, or corrects."""
        active = self.standards.models.current(self.condition).version
        return self.standards.models.version(self.condition, active.base_version or active.version).version

    def _from_stored(self, connection: Connection, due: retraining.Due) -> Attempt:
        records = [sheets.get_sheet(connection, sheet_id) for sheet_id in due.sheet_ids]
        usable = [
            sound_part(sheet, judgements.stored_judgement(connection, record).findings)
            for record in records
            if (sheet := matching.stored_sheet(connection, record))
        ]
        names = f"sheets {', '.join(map(str, sorted(due.sheet_ids)))}"
        attempt = self._attempt(due.reason, usable, names, records[0].measured_at if records else None)
        return replace(attempt, sheet_ids=due.sheet_ids, through=versions.newest_judgement(connection))

    def _attempt(self, reason: str, usable: list[Sheet], trained_on: str, measured_at: datetime | None) -> Attempt:
        active = self.standards.models.current(self.condition)
        baseline = self.standards.models.current(self.condition, "baseline")
        charts = [sheet for sheet in usable if retraining.is_full_chart(sheet.layout.colours, self._trained.patches)]
        order = Order(
            kind=self.station.config.conditions[self.condition].model,
            full_chart=bool(charts),
            sheets=[stored.dump_chart(sheet) for sheet in charts or usable],
            active=active.parts(),
            baseline=baseline.parts(),
            max_de00_from_baseline=self.settings.max_de00_from_baseline,
        )
        return Attempt(reason, active.version, trained_on, measured_at, order if usable else None)

    def _store(self, tx: Transaction, attempt: Attempt, candidate: Candidate) -> int:
        assert attempt.order is not None and candidate.packed is not None
        active, full = attempt.active, attempt.order.full_chart
        version = active.with_changes(
            created_at=tx.now,
            origin="retrain" if full else "update",
            kind=attempt.order.kind if full else active.kind,
            base_version=None if full else active.base_version or active.version,
            trained_on=attempt.trained_on,
            patches=candidate.patches,
            measured_at=attempt.measured_at,
            holdout_mean_de00=candidate.holdout_mean_de00,
            holdout_mean_rmse=None,
            de00_from_baseline=candidate.de00_from_baseline,
        )
        return versions.add_version(tx.connection, version, candidate.packed)

    def _record(self, tx: Transaction, decision: Decision, who: str, replaced_version: int | None = None) -> None:
        log.info("%s: %s", self.condition, decision.message)
        versions.save_condition(tx.connection, self.condition, retrained_at=tx.now)
        versions.add_event(
            tx.connection,
            self.condition,
            tx.now,
            decision.event,
            version=decision.version,
            replaced_version=replaced_version,
            who=who,
            message=decision.message,
            active_mean_de00=decision.active_mean_de00,
            candidate_mean_de00=decision.candidate_mean_de00,
        )


def _unfit(outcome: Outcome, trained_patches: int) -> str | None:
    judgement = outcome.judgement
    if outcome.hold:
        return judgement.reasons[0]
    if judgement.findings.against == "first readings":
        return Unfit.REFERENCE
    if judgement.gross:
        return Unfit.GROSS
    # An update corrects spectra, but a full chart trains on Lab alone.
    is_chart = outcome.sheet is not None and retraining.is_full_chart(outcome.sheet.layout.colours, trained_patches)
    return Unfit.NO_SPECTRA if outcome.reading.spectra is None and not is_chart else None


def _figures(candidate: Candidate) -> str:
    if candidate.holdout_mean_de00 is None:
        return ""
    return (
        f" (held-out mean ΔE00 {candidate.holdout_mean_de00:.2f} against the active model's "
        f"{candidate.active_mean_de00:.2f}; {candidate.de00_from_baseline:.2f} from the baseline)"
    )
