"""Model versions from the database: loaded only when a new layout needs them, and rebuilt if they must be."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import msgspec
from sqlalchemy import Connection

from qcd.alerts.current import Fault
from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.errors import InputError
from qcd.inks import Inks
from qcd.layout import Floats, Layout
from qcd.models import stored
from qcd.models.base import Prediction, PressModel
from qcd.models.update import Corrected, Correction, fit_correction
from qcd.sheet import Sheet
from qcd.station import Station
from qcd.store import files, versions
from qcd.store.records import ModelVersion, PackedModel
from qcd.terms import AlertKind, ModelEvent

log = logging.getLogger(__name__)

# Well inside the smallest tolerance that a pressroom would set.
REBUILD_MEAN_DE00 = 0.25
_WITNESS_PATCHES = 200
# Loaded at one time. The largest takes some tens of megabytes.
KEPT_MODELS = 4


class ModelLost(InputError):
    """A stored model neither loads nor rebuilds."""


def pack_model(model: PressModel, training: Sequence[Sheet]) -> PackedModel:
    """With all that a rebuild needs."""
    tones = training[0].layout.tones_of(model.inks)[:: len(training[0]) // _WITNESS_PATCHES + 1]
    spectra = model.predict(tones)
    return PackedModel(
        _dump(model),
        msgspec.msgpack.encode([stored.dump_chart(sheet) for sheet in training]),
        stored.dump_chart(Sheet(Layout.of(tones, model.inks), spectra_to_lab(spectra), spectra)),
    )


def unpack_model(model: bytes, base: PressModel | None) -> PressModel:
    return stored.load(model) if base is None else Corrected(base, Correction.load(model))


def _dump(model: PressModel) -> bytes:
    return model.correction.dump() if isinstance(model, Corrected) else stored.dump(model)


def training_sheets(connection: Connection, version: ModelVersion) -> list[Sheet]:
    packed = versions.model_of(connection, version).training
    return [stored.load_chart(sheet) for sheet in msgspec.msgpack.decode(packed, type=list[bytes])]


class StoredModels:
    def __init__(self, station: Station) -> None:
        self.station = station
        self.load = lru_cache(maxsize=KEPT_MODELS)(self._load)
        # A rebuild takes seconds, so one that failed is not tried again for each sheet.
        self._lost: dict[int, ModelLost] = {}

    def version(self, condition: str, number: int) -> "StoredModel":
        with self.station.reading() as connection:
            return StoredModel(self, versions.get_version(connection, condition, number))

    def current(self, condition: str, role: Literal["active", "baseline"] = "active") -> "StoredModel":
        """The condition's `active` or `baseline` version."""
        with self.station.reading() as connection:
            state = versions.condition_state(connection, condition)
        number = state.active_version if role == "active" else state.baseline_version
        if number is None:
            raise InputError(f"{condition} has no model yet: run `qcd train CHART`")
        return self.version(condition, number)

    def _load(self, condition: str, number: int) -> PressModel:
        with self.station.reading() as connection:
            version = versions.get_version(connection, condition, number)
            packed = versions.model_of(connection, version)
        if version.id in self._lost:
            raise self._lost[version.id]
        base = None if version.base_version is None else self.load(condition, version.base_version)
        try:
            return unpack_model(packed.model, base)
        except stored.UnreadableModel as error:
            problem = f"version {number} of {condition} could not be loaded ({error})"
        try:
            return self._rebuild(version, packed, base, problem)
        except (InputError, stored.UnreadableModel, msgspec.DecodeError) as error:
            lost = ModelLost(f"{problem}, or rebuilt ({error}): run `qcd train CHART --baseline`")
            raise self._lost.setdefault(version.id, lost) from None

    def _rebuild(self, version: ModelVersion, packed: PackedModel, base: PressModel | None, problem: str) -> PressModel:
        from qcd.models.training import train  # scikit-learn and XGBoost are too heavy to import for judging

        with self.station.reading() as connection:
            sheets = training_sheets(connection, version)
        model = train(sheets, version.kind).model if base is None else Corrected(base, fit_correction(base, sheets))
        witness = stored.load_chart(packed.witness)
        error = delta_e00(witness.lab, spectra_to_lab(model.predict(witness.tones))).mean()
        if not error <= REBUILD_MEAN_DE00:
            raise InputError(f"the new one is a mean {error:.2f} ΔE00 from the stored predictions")
        message = f"{problem}; rebuilt from its training data, a mean {error:.3f} ΔE00 from its stored predictions"
        log.warning("%s", message)
        if self.station.database.writable:
            with self.station.transaction() as tx:
                versions.replace_model(tx.connection, version, _dump(model))
                details = {"version": version.version, "message": message}
                versions.add_event(tx.connection, version.condition, tx.now, ModelEvent.REBUILT, **details)
                alert = tx.alerts.report(Fault(version.condition, AlertKind.MODEL, "rebuilt", message, "info"))
                tx.alerts.resolve(alert, "Nothing to do")
        return model


class StoredModel:
    """A PressModel whose predictions are kept in the database, by layout."""

    def __init__(self, models: StoredModels, version: ModelVersion) -> None:
        self._models, self.version = models, version

    @property
    def inks(self) -> Inks:
        return self.version.inks

    @property
    def loaded(self) -> PressModel:
        return self._models.load(self.version.condition, self.version.version)

    def predict(self, tones: Floats) -> Floats:
        return self.predict_patches(tones).spectra

    def predict_patches(self, tones: Floats) -> Prediction:
        station, key = self._models.station, files.digest(tones.tobytes())
        with station.reading() as connection:
            cached = versions.cached_prediction(connection, self.version.id, key)
        # One that is damaged, or in another format, is simply made again.
        with suppress(stored.UnreadableModel):
            if cached is not None:
                return stored.load_prediction(cached)
        prediction = self.loaded.predict_patches(tones)
        if station.database.writable:
            with station.transaction() as tx:
                versions.cache_prediction(tx.connection, self.version.id, key, stored.dump_prediction(prediction))
        return prediction

    def parts(self) -> list[bytes]:
        """For another process: the fully trained base, then the correction if there is one."""
        model = self.loaded
        return [_dump(model.base), _dump(model)] if isinstance(model, Corrected) else [_dump(model)]
