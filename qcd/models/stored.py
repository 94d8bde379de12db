"""Models, charts and predictions as bytes for the database."""

import msgspec

from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Layout
from qcd.models.archive import UnreadableModel, pack, unpack
from qcd.models.base import Prediction, PressModel
from qcd.models.stack import Stack
from qcd.sheet import Sheet

__all__ = [
    "UnreadableModel",
    "dump",
    "dump_chart",
    "dump_prediction",
    "load",
    "load_chart",
    "load_prediction",
]

# Each has its own format, because a model that cannot be read is rebuilt from its charts, and a prediction
# that cannot be read is made again. So a chart's old formats must stay readable for ever.
MODEL_FORMAT = 2
_OLDEST_MODEL_FORMAT = 1
CHART_FORMAT = 2
PREDICTION_FORMAT = 2


class _Chart(msgspec.Struct):
    ids: tuple[str, ...]
    # Stored under the name that format 1 gave it.
    tones: Floats = msgspec.field(name="cmyk")
    lab: Floats
    spectra: Floats | None
    inks: Inks = CMYK
    names: tuple[str, ...] | None = None
    sides: tuple[str | None, ...] | None = None
    zones: tuple[int | None, ...] | None = None


def dump(model: PressModel) -> bytes:
    """A fully trained model. An update is stored apart from its base, by Correction.dump."""
    if not isinstance(model, Stack):
        raise TypeError(f"a {type(model).__name__} is not a fully trained model")
    return pack(model, MODEL_FORMAT)


def load(data: bytes) -> PressModel:
    return unpack(data, Stack, MODEL_FORMAT, _OLDEST_MODEL_FORMAT)


def dump_chart(chart: Sheet) -> bytes:
    layout = chart.layout
    labels = layout.inks, layout.names, layout.sides, layout.zones
    return pack(_Chart(layout.ids, layout.tones, chart.lab, chart.spectra, *labels), CHART_FORMAT)


def load_chart(data: bytes) -> Sheet:
    chart = unpack(data, _Chart, CHART_FORMAT, oldest=1)
    return Sheet(
        Layout(chart.inks, chart.tones, chart.ids, chart.names, chart.sides, chart.zones), chart.lab, chart.spectra
    )


def dump_prediction(prediction: Prediction) -> bytes:
    return pack(prediction, PREDICTION_FORMAT, lasting=False)


def load_prediction(data: bytes) -> Prediction:
    return unpack(data, Prediction, PREDICTION_FORMAT)
