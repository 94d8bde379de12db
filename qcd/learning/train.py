"""A new model version from the charts that a person gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qcd.errors import InputError
from qcd.ingest.documents import Document, stated_time
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.preparing import Outcome, prepare
from qcd.ingest.stored_models import pack_model
from qcd.learning.registry import approve, make_active
from qcd.models.plausibility import distance
from qcd.models.training import train
from qcd.quality.aims import distance_from_aim
from qcd.sheet import WAVELENGTHS, Reading, Sheet
from qcd.store import versions
from qcd.store.records import ModelVersion
from qcd.terms import ModelEvent


@dataclass(frozen=True)
class Training:
    condition: str
    version: int
    is_baseline: bool
    patches: int
    holdout_mean_de00: float
    holdout_p95_de00: float
    holdout_mean_rmse: float
    misread: tuple[str, ...]
    de00_from_baseline: float | None
    de00_from_aim: float | None
    # Sheets that were held for want of a model, and are judged now.
    sheets_judged: int


def train_version(
    pipeline: Pipeline,
    condition: str,
    documents: Sequence[Document],
    as_baseline: bool,
    who: str,
    progress: Callable[[str], None] | None = None,
) -> Training:
    settings, aim = pipeline.config.conditions[condition], pipeline.standards.aims.get(condition)
    readings, charts = zip(*(_chart(pipeline, condition, document) for document in documents), strict=True)
    trained = train(charts, settings.model, progress=progress)
    try:
        moved = distance(trained.model, pipeline.standards.models.current(condition, "baseline").loaded).mean_de00
    except InputError:
        moved = None
    names = ", ".join(document.name for document in documents)
    packed = pack_model(trained.model, [trained.chart])
    with pipeline.station.transaction() as tx:
        state = versions.condition_state(tx.connection, condition)
        version = ModelVersion(
            condition=condition,
            created_at=tx.now,
            origin="train",
            kind=settings.model,
            mode=settings.mode,
            trained_on=names,
            patches=len(trained.chart),
            measured_at=min(filter(None, (stated_time(reading, tx.now) for reading in readings)), default=None),
            first_nm=max(WAVELENGTHS[0], min(reading.wavelengths[0] for reading in readings)),
            last_nm=min(WAVELENGTHS[-1], max(reading.wavelengths[-1] for reading in readings)),
            holdout_mean_de00=trained.holdout_mean_de00,
            holdout_mean_rmse=trained.holdout_mean_rmse,
            de00_from_baseline=moved,
        )
        number = versions.add_version(tx.connection, version, packed)
        message = f"Version {number} was trained on {names}: held-out mean ΔE00 {trained.holdout_mean_de00:.2f}"
        details = {"version": number, "replaced_version": state.active_version, "who": who, "message": message}
        versions.add_event(tx.connection, condition, tx.now, ModelEvent.TRAINED, **details)
        make_active(tx, condition, number)
        if as_baseline or state.baseline_version is None:
            as_baseline = True
            approve(tx, condition, number, who, f"trained on {names}")
        elif versions.get_version(tx.connection, condition, state.baseline_version).mode != settings.mode:
            raise InputError(f"the baseline of {condition} is in another mode than {settings.mode}: give --baseline")
    return Training(
        condition,
        number,
        as_baseline,
        len(trained.chart),
        trained.holdout_mean_de00,
        trained.holdout_p95_de00,
        trained.holdout_mean_rmse,
        trained.misread,
        moved,
        None if aim is None else distance_from_aim(trained.model, aim).mean_de00,
        len(pipeline.judge_waiting_for_model()),
    )


def _chart(pipeline: Pipeline, condition: str, document: Document) -> tuple[Reading, Sheet]:
    prepared = prepare(pipeline.standards, list(document.readings.values()), condition, document.origin.source.layout)
    if isinstance(prepared, Outcome):
        raise InputError(f"{document.name}: {prepared.judgement.reasons[0]}")
    return prepared
