"""A new model version from the charts that a person gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qcd.errors import InputError
from qcd.ingest.documents import Document, stated_time
from qcd.ingest.judging import Outcome
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.stored_models import pack_model
from qcd.learning.versions import approve, make_active
from qcd.models.plausibility import distance
from qcd.models.training import train
from qcd.quality.aims import distance_from_aim
from qcd.sheet import WAVELENGTHS, Reading, Sheet
from qcd.store import versions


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
    settings, aim = pipeline.config.conditions[condition], pipeline.judge.aims.get(condition)
    readings, charts = zip(*(_chart(pipeline, condition, document) for document in documents), strict=True)
    trained = train(charts, settings.model, progress=progress)
    try:
        moved = distance(trained.model, pipeline.judge.shelf.current(condition, "baseline").loaded).mean_de00
    except InputError:
        moved = None
    names = ", ".join(document.name for document in documents)
    packed = pack_model(trained.model, [trained.chart])
    with pipeline.ledger.entry() as book:
        state = versions.condition_states(book.connection)[condition]
        number = versions.add_version(
            book.connection,
            condition,
            packed,
            created_at=book.now,
            origin="train",
            kind=settings.model,
            mode=settings.mode,
            trained_on=names,
            patches=len(trained.chart),
            measured_at=min(filter(None, (stated_time(reading, book.now) for reading in readings)), default=None),
            first_nm=max(WAVELENGTHS[0], min(reading.wavelengths[0] for reading in readings)),
            last_nm=min(WAVELENGTHS[-1], max(reading.wavelengths[-1] for reading in readings)),
            holdout_mean_de00=trained.holdout_mean_de00,
            holdout_mean_rmse=trained.holdout_mean_rmse,
            de00_from_baseline=moved,
        )
        message = f"Version {number} was trained on {names}: held-out mean ΔE00 {trained.holdout_mean_de00:.2f}"
        details = {
            "version": number,
            "replaced_version": state["active_version"],
            "who": who,
            "message": message,
        }
        versions.add_event(book.connection, condition, book.now, "trained", **details)
        make_active(book, condition, number)
        as_baseline = as_baseline or state["baseline_version"] is None
        if as_baseline:
            approve(book, condition, number, who, f"trained on {names}")
        elif versions.get_version(book.connection, condition, state["baseline_version"])["mode"] != settings.mode:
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
    prepared = pipeline.judge.prepare(list(document.readings.values()), condition, document.origin.source.layout)
    if isinstance(prepared, Outcome):
        raise InputError(f"{document.name}: {prepared.judgement.reasons[0]}")
    return prepared
