"""A new model version from the charts or strips that a person gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from qcd.colorimetry.cie import spectra_to_lab
from qcd.errors import InputError
from qcd.ingest.documents import Document
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.preparing import Outcome, prepare
from qcd.ingest.stored_models import pack_model
from qcd.ingest.timing import stated_time
from qcd.inks import RGB, Inks
from qcd.learning import registry
from qcd.models.agreement import require_agreement
from qcd.models.base import PressModel, Progress
from qcd.models.plausibility import distance
from qcd.models.training import Trained, train
from qcd.quality.aims import distance_from_aim
from qcd.sheet import WAVELENGTHS, Reading, Sheet
from qcd.store import versions
from qcd.store.records import ModelVersion
from qcd.terms import ModelEvent


@dataclass(frozen=True, eq=False)
class Specimen:
    """A chart or strip to train on."""

    name: str
    sheet: Sheet
    measured_at: datetime | None
    # The first and last band that were measured, in nm.
    bands: tuple[float, float]

    @classmethod
    def of(cls, name: str, reading: Reading, sheet: Sheet) -> "Specimen":
        measured = WAVELENGTHS if reading.wavelengths is None else reading.wavelengths.clip(*WAVELENGTHS[[0, -1]])
        return cls(name, sheet, stated_time(reading, datetime.now(UTC)), (float(measured[0]), float(measured[-1])))


@dataclass(frozen=True)
class Training:
    condition: str
    version: int
    is_baseline: bool
    trained_on: str
    inks: Inks
    patches: int
    # None for strips, which have too few colours to promise anything.
    holdout_mean_de00: float | None
    holdout_p95_de00: float | None
    holdout_mean_rmse: float | None
    # The share of its inks' mixtures that it does not know. The held-out error says nothing about those.
    unknown_share: float
    spots: Inks
    misread: tuple[str, ...]
    de00_from_baseline: float | None
    de00_from_aim: float | None
    # Sheets that were held for want of a model, and are judged now.
    sheets_judged: int


def specimen_of(pipeline: Pipeline, condition: str, document: Document) -> Specimen:
    prepared = prepare(pipeline.standards, list(document.readings.values()), condition, document.destination)
    if isinstance(prepared, Outcome):
        raise InputError(f"{document.name}: {prepared.judgement.reasons[0]}")
    return Specimen.of(document.name, prepared.reading, prepared.sheet)


def train_version(
    pipeline: Pipeline,
    condition: str,
    specimens: Sequence[Specimen],
    as_baseline: bool,
    who: str,
    progress: Progress | None = None,
) -> Training:
    settings, sheets = pipeline.config.conditions[condition], [specimen.sheet for specimen in specimens]
    require_agreement(sheets, [specimen.name for specimen in specimens], settings.tolerances)
    return keep(pipeline, condition, specimens, train(sheets, settings.model, progress=progress), who, as_baseline)


def keep(
    pipeline: Pipeline,
    condition: str,
    specimens: Sequence[Specimen],
    trained: Trained,
    who: str,
    as_baseline: bool,
    extends: bool = False,
) -> Training:
    """Stores it as the active version. One that only `extends` the baseline leaves its trends and alerts standing."""
    aim, model = pipeline.standards.aims.get(condition), trained.model
    moved, packed = _from_baseline(pipeline, condition, model), pack_model(model, [trained.chart])
    version = _version(pipeline, condition, specimens, trained, moved)
    with pipeline.station.transaction() as tx:
        state = versions.condition_state(tx.connection, condition)
        as_baseline = as_baseline or state.baseline_version is None
        if not as_baseline and (difference := registry.unlike_baseline(tx.connection, version)):
            raise InputError(f"the baseline of {condition} {difference}: give --baseline to replace it")
        number = versions.add_version(tx.connection, version.with_changes(created_at=tx.now), packed)
        message = f"Version {number} was trained on {version.trained_on}"
        if trained.holdout_mean_de00 is not None:
            message += f": held-out mean ΔE00 {trained.holdout_mean_de00:.2f}"
        details = {"version": number, "replaced_version": state.active_version, "who": who, "message": message}
        versions.add_event(tx.connection, condition, tx.now, ModelEvent.TRAINED, **details)
        registry.make_active(tx, condition, number)
        if as_baseline:
            registry.approve(tx, condition, number, who, f"trained on {version.trained_on}", afresh=not extends)
    return Training(
        condition,
        number,
        as_baseline,
        version.trained_on,
        model.inks,
        version.patches,
        trained.holdout_mean_de00,
        trained.holdout_p95_de00,
        trained.holdout_mean_rmse,
        trained.unknown_share,
        trained.spots,
        trained.misread,
        moved,
        distance_from_aim(model, aim).mean_de00 if aim is not None and aim.layout.inks == model.inks else None,
        len(pipeline.judge_waiting_for_model()),
    )


def _from_baseline(pipeline: Pipeline, condition: str, model: PressModel) -> float | None:
    try:
        return distance(model, pipeline.standards.models.current(condition, "baseline").loaded).mean_de00
    except InputError:
        return None


def _version(
    pipeline: Pipeline, condition: str, specimens: Sequence[Specimen], trained: Trained, moved: float | None
) -> ModelVersion:
    settings, inks = pipeline.config.conditions[condition], trained.model.inks
    bare = np.full((1, len(inks)), 100.0 if inks == RGB else 0.0)
    return ModelVersion(
        condition=condition,
        created_at=datetime.now(UTC),
        origin="train",
        kind=settings.model,
        mode=settings.mode,
        trained_on=", ".join(specimen.name for specimen in specimens),
        patches=trained.chart.layout.colours,
        measured_at=min(filter(None, (specimen.measured_at for specimen in specimens)), default=None),
        first_nm=min(specimen.bands[0] for specimen in specimens),
        last_nm=max(specimen.bands[1] for specimen in specimens),
        holdout_mean_de00=trained.holdout_mean_de00,
        holdout_mean_rmse=trained.holdout_mean_rmse,
        de00_from_baseline=moved,
        inks=inks,
        paper=tuple(spectra_to_lab(trained.model.predict(bare))[0].tolist()),
    )
