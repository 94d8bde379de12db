"""Sheets chosen by condition, job, verdict and time, and their summaries. No numpy: `qcd drift` imports this."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from msgspec import UNSET, UnsetType, field
from sqlalchemy import ColumnElement, Connection, Float, Select, cast, func, select

from qcd.config import Config
from qcd.errors import InputError
from qcd.store.records import Record
from qcd.store.schema import judgements, sheets
from qcd.store.statements import rows
from qcd.store.views import DriftRow, drift
from qcd.terms import Role, Verdict
from qcd.text import parse_time

Grouping = Literal["condition", "day", "job"]

VERDICTS = tuple(Verdict)
INK_FIGURES = tuple(f"{ink}_{cause}" for ink in "cmyk" for cause in ("density", "tvi"))

JUDGED = sheets.join(judgements, judgements.c.id == sheets.c.judgement_id)
# A sheet in the role of history is a production sheet that was printed before the baseline's chart.
# Put as NOT IN, it keeps SQLite off the index by role, through which it would look for a job among all the sheets.
IS_PRODUCTION = sheets.c.role.not_in([role for role in Role if role not in (Role.PRODUCTION, Role.HISTORY)])


class DriftWithInks(DriftRow, frozen=True):
    c_density: float | None
    c_tvi: float | None
    m_density: float | None
    m_tvi: float | None
    y_density: float | None
    y_tvi: float | None
    k_density: float | None
    k_tvi: float | None


class Summary(Record, frozen=True, kw_only=True):
    # Where it is by day, or by job.
    day: str | UnsetType = UNSET
    job: str | UnsetType | None = UNSET
    condition: str | None
    sheets: int
    passed: int = field(name="pass")
    warn: int
    fail: int
    within_tolerance: float | None
    held: int
    make_ready: int
    mean_de00: float | None
    max_de00: float | None
    first_at: datetime
    last_at: datetime


@dataclass(frozen=True)
class Selection:
    """None matches any. A sheet measured at `since` is in, and one measured at `until` is out."""

    condition: str | None = None
    job: str | None = None
    verdict: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if self.verdict not in (None, *VERDICTS):
            raise InputError(f"no verdict {self.verdict!r}; the verdicts are {', '.join(VERDICTS)}")
        if self.since and self.until and self.since >= self.until:
            raise InputError("the period ends before it begins")

    @classmethod
    def parse(
        cls,
        condition: str | None = None,
        job: str | None = None,
        verdict: str | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
    ) -> "Selection":
        """From what a person typed, where a blank matches any."""
        now = datetime.now(UTC)
        start, end = (parse_time(str(time), now) if time else None for time in (since, until))
        return cls(condition or None, job or None, verdict or None, start, end)

    def of(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        """These columns, of the chosen sheets and their latest judgements."""
        return select(*columns).select_from(JUDGED).where(*self.clauses())

    def clauses(self) -> list[ColumnElement[bool]]:
        wanted = {sheets.c.condition: self.condition, sheets.c.job: self.job, judgements.c.verdict: self.verdict}
        clauses = [column == value for column, value in wanted.items() if value is not None]
        if self.since:
            clauses.append(sheets.c.measured_at >= self.since)
        if self.until:
            clauses.append(sheets.c.measured_at < self.until)
        return clauses


def check_condition(connection: Connection, config: Config, name: str | None) -> None:
    """A misspelt name must not read as a press with no failures. A condition no longer configured is still found."""
    if name and not connection.scalar(select(sheets.c.id).where(sheets.c.condition == name).limit(1)):
        config.condition_named(name)


def drift_query(selection: Selection) -> Select[Any]:
    """The `drift` view, with each ink's figures beside it."""
    return selection.of(drift, *judgements.c[INK_FIGURES]).join(drift, drift.c.sheet_id == sheets.c.id)


def drift_rows(
    connection: Connection, selection: Selection, limit: int | None = None, skip: int = 0
) -> list[DriftWithInks]:
    """Newest first."""
    query = drift_query(selection).order_by(sheets.c.measured_at.desc(), sheets.c.id.desc())
    return rows(connection, DriftWithInks, query.limit(limit).offset(skip))


def summary_query(selection: Selection, by: Grouping) -> Select[Any]:
    """One row for each condition, and for each of its days (in the machine's zone) or jobs."""
    if by not in get_args(Grouping):
        raise InputError(f"cannot summarise by {by!r}; choose from {', '.join(get_args(Grouping))}")
    day = func.date(sheets.c.measured_at, "localtime").label("day")
    keys: list[Any] = [*([day] if by == "day" else [sheets.c.job] if by == "job" else []), sheets.c.condition]
    verdict = judgements.c.verdict
    counted = IS_PRODUCTION & (verdict != Verdict.HELD)
    judged, within = func.count().filter(counted), func.count().filter(counted, verdict != Verdict.FAIL)
    start = func.min(sheets.c.measured_at).label("first_at")
    query = selection.of(
        *keys,
        judged.label("sheets"),
        *(func.count().filter(IS_PRODUCTION, verdict == name).label(name) for name in ("pass", "warn", "fail")),
        (cast(within, Float) / func.nullif(judged, 0, type_=Float)).label("within_tolerance"),
        func.count().filter(verdict == Verdict.HELD).label("held"),
        func.count().filter(sheets.c.role == Role.MAKE_READY).label("make_ready"),
        func.avg(judgements.c.mean_de00).filter(counted).label("mean_de00"),
        func.max(judgements.c.max_de00).filter(counted).label("max_de00"),
        start,
        func.max(sheets.c.measured_at).label("last_at"),
    )
    return query.where(sheets.c.role.not_in((Role.REFERENCE, Role.VOID))).group_by(*keys).order_by(start)


def summary_rows(connection: Connection, selection: Selection, by: Grouping) -> list[Summary]:
    """Oldest first."""
    return rows(connection, Summary, summary_query(selection, by))
