"""Conditions, their model versions and the history of both."""

from collections import defaultdict
from datetime import datetime

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, func, select

from qcd.errors import InputError
from qcd.store.records import ConditionState, ModelVersion, PackedModel, VersionChange
from qcd.store.schema import (
    conditions,
    judgements,
    metadata,
    model_events,
    models,
    predictions,
    trend_checkpoints,
    versions,
)
from qcd.store.statements import Prepared, first, insert, put, rows, update
from qcd.terms import ModelEvent

KEPT_AUTOMATIC_VERSIONS = 20
KEPT_PREDICTIONS = 500
KEPT_CHECKPOINTS = 25

_CONDITION = Prepared(select(conditions).where(conditions.c.condition == bindparam("name")))
_VERSION = Prepared(
    select(versions).where(versions.c.condition == bindparam("condition"), versions.c.version == bindparam("version"))
)


def condition_states(connection: Connection) -> dict[str, ConditionState]:
    """By name. A condition that nothing was stored for yet has an empty state."""
    stored = connection.execute(select(conditions)).mappings()
    return defaultdict(ConditionState, {row["condition"]: msgspec.convert(row, ConditionState) for row in stored})


def condition_state(connection: Connection, condition: str | None) -> ConditionState:
    return first(connection, ConditionState, _CONDITION, name=condition) or ConditionState()


def save_condition(connection: Connection, condition: str, **changes: object) -> None:
    if not update(connection, conditions, condition, condition=condition, **changes):
        insert(connection, conditions, condition=condition, **changes)


def rename_condition(connection: Connection, old: str, new: str) -> None:
    tables = [table for table in metadata.sorted_tables if "condition" in table.c]

    def stored(name: str) -> bool:
        return any(connection.scalar(select(table.c.condition).where(table.c.condition == name)) for table in tables)

    if not stored(old):
        raise InputError(f"nothing is stored under the condition {old!r}")
    if stored(new):
        raise InputError(f"the condition {new!r} has a history of its own")
    for table in tables:
        connection.execute(table.update().where(table.c.condition == old).values(condition=new))


def get_version(connection: Connection, condition: str, version: int) -> ModelVersion:
    if (found := first(connection, ModelVersion, _VERSION, condition=condition, version=version)) is None:
        raise InputError(f"{condition} has no model version {version}")
    return found


def model_of(connection: Connection, version: ModelVersion) -> PackedModel:
    if (found := first(connection, PackedModel, select(models).where(models.c.version_id == version.id))) is None:
        raise InputError(f"version {version.version} of {version.condition} has been pruned")
    return found


def add_version(connection: Connection, version: ModelVersion, model: PackedModel) -> int:
    """The new version's number."""
    condition = version.condition
    newest = connection.scalar(select(func.max(versions.c.version)).where(versions.c.condition == condition))
    number: int = (newest or 0) + 1
    version_id = insert(connection, versions, **asdict(version) | {"id": None, "version": number})
    insert(connection, models, version_id=version_id, **asdict(model))
    save_condition(connection, condition)
    return number


def replace_model(connection: Connection, version: ModelVersion, model: bytes) -> None:
    update(connection, models, version.id, model=model)


def add_event(connection: Connection, condition: str, time: datetime, event: ModelEvent, **values: object) -> None:
    insert(connection, model_events, condition=condition, time=time, event=event, **values)


def events_of(connection: Connection, condition: str, *events: ModelEvent) -> list[VersionChange]:
    query = select(model_events).where(model_events.c.condition == condition, model_events.c.event.in_(events))
    return rows(connection, VersionChange, query.order_by(model_events.c.id))


def newest_judgement(connection: Connection) -> int:
    return connection.scalar(select(func.max(judgements.c.id))) or 0


def prune(connection: Connection, condition: str) -> None:
    """Drops the models of old automatic versions. Their rows stay, so every sheet's record still reads."""
    history = rows(
        connection, ModelVersion, select(versions).where(versions.c.condition == condition).order_by(versions.c.id)
    )
    automatic = [version.version for version in history if version.origin != "train"]
    old = set(automatic[:-KEPT_AUTOMATIC_VERSIONS])
    old -= {event.version for event in events_of(connection, condition, ModelEvent.APPROVED)}
    old -= {condition_state(connection, condition).active_version}
    old -= {version.base_version for version in history if version.version not in old}
    doomed = select(versions.c.id).where(versions.c.condition == condition, versions.c.version.in_(old))
    connection.execute(models.delete().where(models.c.version_id.in_(doomed)))


def cached_prediction(connection: Connection, version_id: int, sha256: bytes) -> bytes | None:
    query = select(predictions.c.prediction).where(
        predictions.c.version_id == version_id, predictions.c.sha256 == sha256
    )
    return connection.execute(query).scalar()


def cache_prediction(connection: Connection, version_id: int, sha256: bytes, prediction: bytes) -> None:
    newest = put(connection, predictions, version_id=version_id, sha256=sha256, prediction=prediction)
    connection.execute(predictions.delete().where(predictions.c.id <= newest - KEPT_PREDICTIONS))


def baseline_papers(connection: Connection) -> dict[str, list[float] | None]:
    """By condition, the Lab of its baseline's paper. Release 0.1 stored none."""
    is_baseline = (conditions.c.condition == versions.c.condition) & (
        conditions.c.baseline_version == versions.c.version
    )
    return dict(iter(connection.execute(select(versions.c.condition, versions.c.paper).join(conditions, is_baseline))))


def is_pruned(connection: Connection, version: ModelVersion) -> bool:
    return connection.scalar(select(models.c.version_id).where(models.c.version_id == version.id)) is None


def add_checkpoint(connection: Connection, condition: str, sheet_id: int, trends: str) -> None:
    put(connection, trend_checkpoints, condition=condition, sheet_id=sheet_id, trends=trends)
    drop = trend_checkpoints.c.condition == condition, trend_checkpoints.c.sheet_id < sheet_id
    older = select(trend_checkpoints.c.sheet_id).where(*drop).order_by(trend_checkpoints.c.sheet_id.desc())
    connection.execute(
        trend_checkpoints.delete().where(*drop, trend_checkpoints.c.sheet_id.in_(older.offset(KEPT_CHECKPOINTS)))
    )


def checkpoint_before(connection: Connection, condition: str, sheet_id: int) -> tuple[int, str | None]:
    """Its sheet and its state; or 0 and None, to begin at the beginning."""
    at = trend_checkpoints.c
    query = select(at.sheet_id, at.trends).where(at.condition == condition, at.sheet_id < sheet_id)
    found = connection.execute(query.order_by(at.sheet_id.desc()).limit(1)).first()
    return (found.sheet_id, found.trends) if found else (0, None)


def drop_checkpoints(connection: Connection, condition: str, after_sheet: int = -1) -> None:
    at = trend_checkpoints.c
    connection.execute(trend_checkpoints.delete().where(at.condition == condition, at.sheet_id > after_sheet))
