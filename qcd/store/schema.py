"""The tables as the newest migration leaves them. Users query the views, which the migrations define.

A sheet's way through them: files (with their contents), readings (one for each mode), sheets, judgements.
"""

from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import (
    Boolean,
    Column,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

REVISION = "0002"


def utc_text(time: datetime) -> str:
    """With a space, not a T, so that it compares rightly with SQLite's own `datetime('now')`."""
    return time.astimezone(UTC).isoformat(" ", "milliseconds")


class UtcTime(TypeDecorator[datetime]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> str | None:
        return None if value is None else utc_text(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)


class Json(TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: object, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else msgspec.json.decode(value)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _needed(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False)


def _added(name: str, kind: Any, default: str) -> Column[Any]:
    """By a later revision, so that older rows have the default."""
    return Column(name, kind, nullable=False, server_default=text(default))


def _part_of(name: str, owner: str) -> Column[int]:
    return Column(name, Integer, ForeignKey(owner, ondelete="CASCADE"), primary_key=True)


def _floats(*names: str) -> list[Column[float]]:
    return [Column(name, Float) for name in names]


_CMYK = """'["C","M","Y","K"]'"""

# Named constraints, because SQLite's batch migrations drop the others.
metadata = MetaData(naming_convention={"fk": "fk_%(table_name)s_%(column_0_name)s", "pk": "pk_%(table_name)s"})

sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),
    # When all that the source held at its first start had been stored.
    _needed("caught_up_at", UtcTime),
    # The folder that it had then. Another one has a backlog of its own.
    Column("path", Text),
)

# What each source has already handed over, so that nothing is read twice.
arrivals = Table(
    "arrivals",
    metadata,
    Column("source", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _needed("stamp", Text),
    sqlite_with_rowid=False,
)

files = Table(
    "files",
    metadata,
    _id(),
    _needed("source", Text),
    _needed("name", Text),
    _needed("received_at", UtcTime),
    _needed("sha256", LargeBinary),
    Column("sheet_id", Integer, ForeignKey("sheets.id", ondelete="CASCADE")),
    Column("rejection", Text),
    Column("dismissed_at", UtcTime),
    Index("files_by_name", "name", "source"),
    Index("files_by_content", "sha256"),
    Index("files_by_sheet", "sheet_id"),
)

# The bytes as they arrived, in zlib. Spectra are read from here again when needed, and stored nowhere else.
contents = Table("contents", metadata, _part_of("file_id", "files.id"), _needed("zlib", LargeBinary))

sheets = Table(
    "sheets",
    metadata,
    _id(),
    Column("condition", Text),
    _needed("source", Text),
    # The folder and the name without its mode suffix, which the files of one scan share.
    _needed("scan", Text),
    _needed("measured_at", UtcTime),
    _needed("received_at", UtcTime),
    Column("job", Text),
    _needed("role", Text),
    # Found at the source's first start, or given to `ingest`.
    _needed("backlog", Boolean),
    # Why it cannot be judged as it came: part of a sheet, or no single route.
    Column("defect", Text),
    Column("excluded", Text),
    Column("ok_marked_at", UtcTime),
    # The latest judgement. Null while the file in the condition's mode may still arrive.
    Column("judgement_id", Integer),
    Column("ok_marked_by", Text),
    # Where all its patches lie on one known side.
    Column("side", Text),
    # Older than sheets that came before it, so that it says nothing of how the press prints now.
    _added("late", Boolean, "0"),
    Index("sheets_in_turn", "condition", "late", "id"),
    Index("sheets_by_condition", "condition", "measured_at"),
    Index("sheets_by_role", "condition", "role", "measured_at"),
    Index("sheets_by_time", "measured_at"),
    Index("sheets_by_scan", "scan", "measured_at"),
    Index("sheets_by_job", "job", "condition", "measured_at"),
    Index("sheets_by_judgement", "judgement_id"),
    sqlite_autoincrement=True,
)
Index("ok_sheets", sheets.c.job, sheets.c.ok_marked_at, sqlite_where=sheets.c.ok_marked_at.is_not(None))

readings = Table(
    "readings",
    metadata,
    _id(),
    _needed("sheet_id", Integer, ForeignKey("sheets.id", ondelete="CASCADE")),
    _needed("file_id", Integer, ForeignKey("files.id", ondelete="CASCADE")),
    # Its place, from 0, among the readings of its file.
    _needed("position", Integer),
    Column("mode", Text),
    _needed("patches", Integer),
    _needed("has_spectra", Boolean),
    Column("instrument", Text),
    Column("serial_number", Text),
    Column("backing", Text),
    # A few of its values, by which the same readings are found again in another format.
    *_floats("probe_1", "probe_2", "probe_3", "probe_4"),
    Index("readings_by_probe", "probe_1", "probe_2", "probe_3", "probe_4"),
    Index("readings_by_sheet", "sheet_id"),
    Index("readings_by_file", "file_id"),
)

layouts = Table(
    "layouts",
    metadata,
    _id(),
    _needed("sha256", LargeBinary),
    _needed("tones_sha256", LargeBinary),
    _added("inks", Json, _CMYK),
    Index("layouts_by_content", "sha256", unique=True),
)

layout_patches = Table(
    "layout_patches",
    metadata,
    _part_of("layout_id", "layouts.id"),
    Column("position", Integer, primary_key=True),
    _needed("patch_id", Text),
    *_floats("c", "m", "y", "k"),
    # By ink.
    Column("other_tones", Json),
    Column("name", Text),
    Column("side", Text),
    Column("zone", Integer),
    sqlite_with_rowid=False,
)

judgements = Table(
    "judgements",
    metadata,
    _id(),
    _needed("sheet_id", Integer, ForeignKey("sheets.id", ondelete="CASCADE")),
    _needed("reading_id", Integer),
    Column("layout_id", Integer, ForeignKey("layouts.id")),
    Column("condition", Text),
    _needed("judged_at", UtcTime),
    _needed("verdict", Text),
    Column("reason", Text),
    Column("hold", Text),
    _needed("gross", Boolean),
    Column("baseline_version", Integer),
    Column("active_version", Integer),
    *_floats("mean_de00", "p95_de00", "max_de00", "mean_rmse", "active_mean_de00", "active_mean_rmse"),
    *_floats("ok_mean_de00", "ok_max_de00"),
    # The process inks again, beside `ink_figures`: a year of them is plotted from here in one pass.
    *_floats(*(f"{ink}_{cause}" for ink in "cmyk" for cause in ("density", "tvi"))),
    # What its job had added to the standard.
    Column("ok_sheet_id", Integer),
    Column("job_inks", Json),
    Index("judgements_by_sheet", "sheet_id"),
    sqlite_autoincrement=True,
)
Index("holds", judgements.c.hold, judgements.c.condition, sqlite_where=judgements.c.hold.is_not(None))

# Apart from `judgements`, whose narrow rows keep long trends quick to read.
findings = Table(
    "findings",
    metadata,
    _part_of("judgement_id", "judgements.id"),
    _needed("json", Text),
    _added("reasons", Json, "'[]'"),
)

ink_figures = Table(
    "ink_figures",
    metadata,
    _part_of("judgement_id", "judgements.id"),
    Column("position", Integer, primary_key=True),
    _needed("ink", Text),
    *_floats("density", "density_change", "tvi_change"),
    sqlite_with_rowid=False,
)

patches = Table(
    "patches",
    metadata,
    _part_of("judgement_id", "judgements.id"),
    Column("position", Integer, primary_key=True),
    # Whole numbers take half the room. The name gives the scale: lab_l_e4 is L* times 10,000.
    *(Column(name, Integer) for name in ("lab_l_e4", "lab_a_e4", "lab_b_e4", "de00_e5", "rmse_e7")),
    sqlite_with_rowid=False,
)

# A job's sheets name it, and one of them may bear its OK mark.
jobs = Table(
    "jobs",
    metadata,
    _id(),
    _needed("condition", Text),
    _needed("name", Text),
    _needed("stage", Text),
    # The only inks that it prints, where someone has said so.
    Column("inks", Json),
    Index("jobs_by_name", "name", "condition", unique=True),
    Index("jobs_by_stage", "stage", "condition"),
)

# What people did to the record. It outlives the sheets that it names.
corrections = Table(
    "corrections",
    metadata,
    _id(),
    _needed("time", UtcTime),
    _needed("who", Text),
    _needed("action", Text),
    Column("condition", Text),
    Column("job", Text),
    Column("sheet_id", Integer),
    Column("file_id", Integer),
    _needed("message", Text),
    Column("note", Text),
    # For a deleted job: when its last sheet was measured.
    Column("deleted_through", UtcTime),
    Index("corrections_by_job", "job"),
)

# Changes of the record whose jobs, trends and alerts have not yet been brought into line.
follow_ups = Table(
    "follow_ups",
    metadata,
    _id(),
    _needed("noted_at", UtcTime),
    _needed("condition", Text),
    _needed("jobs", Json),
    _needed("sheet_id", Integer),
    _needed("why", Text),
    _needed("after_judgement", Integer),
    sqlite_autoincrement=True,
)

conditions = Table(
    "conditions",
    metadata,
    Column("condition", Text, primary_key=True),
    Column("baseline_version", Integer),
    Column("active_version", Integer),
    # The trends' state, as JSON.
    Column("trends", Text),
    Column("noise_learned", Boolean),
    # Those that have measured its sheets.
    Column("instruments", Json),
    # When retraining was last decided, and the newest judgement that the decision took in.
    Column("retrained_at", UtcTime),
    Column("retrained_through", Integer),
)

# The trends' state as it stood after a sheet, from which they are replayed when the record is corrected.
trend_checkpoints = Table(
    "trend_checkpoints",
    metadata,
    Column("condition", Text, primary_key=True),
    Column("sheet_id", Integer, primary_key=True),
    _needed("trends", Text),
)

versions = Table(
    "versions",
    metadata,
    _id(),
    _needed("condition", Text),
    _needed("version", Integer),
    _needed("created_at", UtcTime),
    # train (by a person), retrain (from a full chart) or update (from strips)
    _needed("origin", Text),
    _needed("kind", Text),
    _needed("mode", Text),
    # The fully trained version that an update corrects.
    Column("base_version", Integer),
    _needed("trained_on", Text),
    _needed("patches", Integer),
    Column("measured_at", UtcTime),
    _needed("first_nm", Float),
    _needed("last_nm", Float),
    *_floats("holdout_mean_de00", "holdout_mean_rmse", "de00_from_baseline"),
    _added("inks", Json, _CMYK),
    # Its Lab, by which a condition is ruled out with no model loaded.
    Column("paper", Json),
    Index("versions_by_number", "condition", "version", unique=True),
)

# Pruning a version removes only its row here.
models = Table(
    "models",
    metadata,
    _part_of("version_id", "versions.id"),
    _needed("model", LargeBinary),
    _needed("training", LargeBinary),
    # Predictions made when it was trained, which a rebuilt model must reproduce.
    _needed("witness", LargeBinary),
)

# A cache, so that a layout already seen needs no model.
predictions = Table(
    "predictions",
    metadata,
    _id(),
    _needed("version_id", Integer, ForeignKey("models.version_id", ondelete="CASCADE")),
    _needed("sha256", LargeBinary),
    _needed("prediction", LargeBinary),
    Index("predictions_by_layout", "version_id", "sha256", unique=True),
)

model_events = Table(
    "model_events",
    metadata,
    _id(),
    _needed("condition", Text),
    _needed("time", UtcTime),
    _needed("event", Text),
    Column("version", Integer),
    # The version that was active, or the baseline, until this event.
    Column("replaced_version", Integer),
    Column("who", Text),
    _needed("message", Text),
    *_floats("active_mean_de00", "candidate_mean_de00"),
)

alerts = Table(
    "alerts",
    metadata,
    _id(),
    # Condition, kind and subject say which fault this is. They never hold a measured value.
    Column("condition", Text),
    _needed("kind", Text),
    _needed("subject", Text),
    _needed("severity", Text),
    Column("ink", Text),
    _needed("message", Text),
    _needed("opened_at", UtcTime),
    Column("resolved_at", UtcTime),
    Column("acknowledged_at", UtcTime),
    Column("silenced_until", UtcTime),
    # When the channels last heard that it is open. Null while they believe that all is well.
    Column("announced_at", UtcTime),
    _needed("reopenings", Integer),
    # False once it is over for good, so that the same fault would be a new alert.
    _needed("current", Boolean),
    # The run of sheets that escalates, resolves or reopens it, as JSON.
    Column("run", Text),
    # Of the last sheet that raised it.
    Column("job", Text),
    Index("current_alerts", "current", "condition"),
    sqlite_autoincrement=True,
)

alert_events = Table(
    "alert_events",
    metadata,
    _id(),
    _needed("alert_id", Integer, ForeignKey("alerts.id")),
    _needed("time", UtcTime),
    _needed("event", Text),
    _needed("severity", Text),
    Column("ink", Text),
    _needed("message", Text),
    # The sheet that brought it about, or the person.
    Column("sheet_id", Integer),
    Column("job", Text),
    Column("who", Text),
    Index("events_by_alert", "alert_id"),
    sqlite_autoincrement=True,
)
Index("events_by_job", alert_events.c.job, sqlite_where=alert_events.c.job.is_not(None))

outbox = Table(
    "outbox",
    metadata,
    _id(),
    _needed("channel", Text),
    Column("alert_id", Integer, ForeignKey("alerts.id")),
    _needed("queued_at", UtcTime),
    # The alert's severity, or "resolved".
    _needed("severity", Text),
    _needed("title", Text),
    _needed("body", Text),
    _needed("attempts", Integer),
    Column("sent_at", UtcTime),
    _added("is_reminder", Boolean, "0"),
    # The recipients that have it, while others have not.
    _added("delivered_to", Json, "'[]'"),
    Index("unsent", "sent_at", "channel"),
    sqlite_autoincrement=True,
)

# The files of the sheets that retention or a person has deleted, which must not come back as new.
deleted_files = Table(
    "deleted_files",
    metadata,
    Column("sha256", LargeBinary, primary_key=True),
    _added("by_person", Boolean, "0"),
    sqlite_with_rowid=False,
)

# When each scheduled chore last succeeded, so that a restart forgets nothing.
chores = Table("chores", metadata, Column("name", Text, primary_key=True), _needed("done_at", UtcTime))

# One row, by which a hub tells two stations of one name apart.
station = Table("station", metadata, _needed("identity", Text))

# What a hub must fetch again: a sheet or an alert by its id, or a job by its name. Triggers add to it.
changes = Table(
    "changes",
    metadata,
    _id(),
    _needed("kind", Text),
    Column("row_id", Integer),
    Column("job", Text),
    _added("deleted", Boolean, "0"),
    # After a restore from a backup the ids come again, but not these.
    _added("token", Integer, "(random())"),
)
