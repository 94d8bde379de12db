"""Rows of the tables, as records. `schema` says what each column means. No numpy: the quick commands import this."""

from datetime import datetime
from typing import Literal, Self

from msgspec import Struct, structs

from qcd.config import Severity
from qcd.inks import CMYK, Inks
from qcd.terms import AlertEvent, AlertKind, Hold, JobStage, ModelEvent, Role, Verdict


class Record(Struct, frozen=True, kw_only=True):
    def with_changes(self, **changes: object) -> Self:
        return structs.replace(self, **changes)


class StoredFile(Record, frozen=True):
    id: int
    source: str
    name: str
    sheet_id: int | None
    rejection: str | None


class StoredReading(Record, frozen=True):
    id: int
    sheet_id: int
    file_id: int
    file_name: str
    position: int
    mode: str | None
    patches: int
    has_spectra: bool
    instrument: str | None
    serial_number: str | None
    backing: str | None


class Drift(Record, frozen=True, kw_only=True):
    """A sheet's figures against the baseline and the active model."""

    mean_de00: float | None = None
    p95_de00: float | None = None
    max_de00: float | None = None
    mean_rmse: float | None = None
    active_mean_de00: float | None = None
    active_mean_rmse: float | None = None


class StoredSheet(Drift, frozen=True, kw_only=True):
    """With its latest judgement, whose fields are None while it has none. Its id is 0 until it is stored."""

    id: int = 0
    condition: str | None
    source: str
    scan: str
    measured_at: datetime
    received_at: datetime
    job: str | None
    role: Role
    backlog: bool
    defect: str | None
    side: str | None = None
    late: bool = False
    excluded: str | None = None
    ok_marked_at: datetime | None = None
    ok_marked_by: str | None = None
    judgement_id: int | None = None
    reading_id: int | None = None
    layout_id: int | None = None
    verdict: Verdict | None = None
    hold: Hold | None = None
    gross: bool | None = None
    baseline_version: int | None = None
    active_version: int | None = None
    ok_mean_de00: float | None = None
    ok_max_de00: float | None = None
    ok_sheet_id: int | None = None
    job_inks: Inks | None = None

    def comes_after(self, other: "StoredSheet") -> bool:
        """By arrival, unless one of them came out of its turn."""
        if (self.late or other.late) and self.id != other.id:
            return self.measured_at > other.measured_at
        return not self.id or self.id > other.id

    @property
    def is_judged(self) -> bool:
        return self.verdict not in (None, Verdict.HELD)


class PastJudgement(Record, frozen=True):
    judged_at: datetime
    condition: str | None
    verdict: Verdict
    reason: str | None
    baseline_version: int | None


class StoredJob(Record, frozen=True):
    id: int
    condition: str
    name: str
    stage: JobStage
    inks: Inks | None = None


class ConditionState(Record, frozen=True):
    baseline_version: int | None = None
    active_version: int | None = None
    trends: str | None = None
    noise_learned: bool | None = None
    instruments: tuple[str, ...] | None = None
    retrained_at: datetime | None = None
    retrained_through: int | None = None


class ModelVersion(Record, frozen=True, kw_only=True):
    """Its id and number are 0 until it is stored."""

    id: int = 0
    version: int = 0
    condition: str
    created_at: datetime
    origin: Literal["train", "retrain", "update"]
    kind: str
    mode: str
    base_version: int | None = None
    trained_on: str
    patches: int
    measured_at: datetime | None
    first_nm: float
    last_nm: float
    holdout_mean_de00: float | None
    holdout_mean_rmse: float | None = None
    de00_from_baseline: float | None
    inks: Inks = CMYK
    paper: tuple[float, float, float] | None = None


class PackedModel(Record, frozen=True):
    model: bytes
    training: bytes
    witness: bytes


class VersionChange(Record, frozen=True):
    event: ModelEvent
    version: int | None
    replaced_version: int | None


class Alert(Record, frozen=True, kw_only=True):
    id: int
    condition: str | None
    kind: AlertKind
    subject: str
    severity: Severity
    ink: str | None
    job: str | None
    message: str
    opened_at: datetime
    resolved_at: datetime | None = None
    acknowledged_at: datetime | None = None
    silenced_until: datetime | None = None
    announced_at: datetime | None = None
    reopenings: int = 0
    current: bool = True
    run: str | None = None


class LoggedEvent(Record, frozen=True):
    id: int
    alert_id: int
    condition: str | None
    kind: AlertKind
    time: datetime
    event: AlertEvent
    severity: Severity
    ink: str | None
    message: str


class QueuedMessage(Record, frozen=True):
    id: int
    alert_id: int | None
    severity: Severity | Literal["resolved"]
    title: str
    body: str
    attempts: int
    delivered_to: tuple[str, ...]
