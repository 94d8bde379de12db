"""Trains a candidate and puts it through the gate. No database: the daemon runs this as a process of its own."""

import sys
from statistics import fmean, median
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.errors import InputError
from qcd.ingest.stored_models import pack_model, unpack_model
from qcd.models import stored
from qcd.models.base import PressModel
from qcd.models.plausibility import distance, implausible
from qcd.models.update import Corrected, fit_correction, without_spots
from qcd.sheet import Sheet
from qcd.store.records import PackedModel

# A candidate's error must be below this share of the active model's, or the gain may be chance.
_GAIN = 0.95
# A sheet this many times further off than the others is wild, and is left out.
_WILD = 2.0


class Order(msgspec.Struct, frozen=True):
    """All that the training process needs, packed as it is for the database."""

    kind: str
    full_chart: bool
    # Newest first.
    sheets: list[bytes]
    # Each model is its fully trained base, followed by its correction if it has one.
    active: list[bytes]
    baseline: list[bytes]
    max_de00_from_baseline: float


class Candidate(msgspec.Struct, frozen=True, kw_only=True):
    refusal: str | None = None
    needs_chart: bool = False
    # These two are measured on sheets or patches that the candidate has not seen.
    active_mean_de00: float | None = None
    holdout_mean_de00: float | None = None
    de00_from_baseline: float | None = None
    patches: int = 0
    packed: PackedModel | None = None


class _Fitted(NamedTuple):
    model: PressModel
    sheets: list[Sheet]
    # The mean ΔE00 of the active model and of this one, on what this one has not seen.
    before: float
    after: float


def build(order: Order) -> Candidate:
    sheets = [stored.load_chart(sheet) for sheet in order.sheets]
    active = _load(order.active)
    try:
        model, sheets, before, after = (
            _retrain(order.kind, active, sheets) if order.full_chart else _update(active, sheets)
        )
    except InputError as error:
        return Candidate(refusal=str(error))
    moved = distance(model, _load(order.baseline)).mean_de00
    figures = Candidate(active_mean_de00=before, holdout_mean_de00=after, de00_from_baseline=moved)
    if not after < _GAIN * before:
        return replace(figures, refusal="it does not beat the active model on measurements that it has not seen")
    if problem := implausible(model, model.base if isinstance(model, Corrected) else None):
        return replace(figures, refusal=f"it is implausible: {problem}")
    if not order.full_chart and moved > order.max_de00_from_baseline:
        reason = f"it is more than {order.max_de00_from_baseline:g} ΔE00 from the baseline: measure a full chart"
        return replace(figures, refusal=reason, needs_chart=True)
    return replace(figures, patches=sum(map(len, sheets)), packed=pack_model(model, sheets))


def _load(parts: list[bytes]) -> PressModel:
    base = unpack_model(parts[0], None)
    return unpack_model(parts[1], base) if parts[1:] else base


def _error(model: PressModel, sheet: Sheet) -> float:
    return float(delta_e00(sheet.lab, spectra_to_lab(model.predict(sheet.tones))).mean())


def _retrain(kind: str, active: PressModel, charts: list[Sheet]) -> _Fitted:
    from qcd.models.training import train  # an update needs neither scikit-learn nor XGBoost

    trained = train(charts, kind)
    if trained.holdout_mean_de00 is None or trained.model.inks != active.inks:
        raise InputError("the chart has too few colours, or other inks than the model: use `qcd train`")
    return _Fitted(trained.model, [trained.chart], _error(active, trained.chart), trained.holdout_mean_de00)


def _update(active: PressModel, sheets: list[Sheet]) -> _Fitted:
    # Always from the fully trained model, so that one update's errors never reach the next.
    base = active.base if isinstance(active, Corrected) else active
    sheets = [own for sheet in sheets if len(own := without_spots(sheet, base))]
    errors = {sheet: _error(active, sheet) for sheet in sheets}
    sheets = [sheet for sheet in sheets if errors[sheet] <= _WILD * median(errors.values())]
    correction = fit_correction(base, sheets)
    if len(sheets) == 1:
        return _Fitted(Corrected(base, correction), sheets, errors[sheets[0]], correction.holdout_mean_de00)
    later, earlier = sheets[: len(sheets) // 2], sheets[len(sheets) // 2 :]
    trial = Corrected(base, fit_correction(base, earlier))
    before, after = fmean(errors[sheet] for sheet in later), fmean(_error(trial, sheet) for sheet in later)
    return _Fitted(Corrected(base, correction), sheets, before, after)


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.msgpack.encode(build(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Order))))
