"""How two model versions differ, in colour and in what an operator would read from them."""

import numpy as np
from msgspec import Struct

from qcd.colorimetry.density import Status, read_ramps
from qcd.ingest.stored_models import StoredModel, StoredModels
from qcd.inks import RGB
from qcd.layout import Floats
from qcd.models.plausibility import distance


class InkDifference(Struct, frozen=True):
    density_change: float
    # In points at 50 %.
    tvi_change: float


class Comparison(Struct, frozen=True):
    condition: str
    old: int
    new: int
    mean_de00: float
    p95_de00: float
    max_de00: float
    inks: dict[str, InkDifference]


def compare_versions(models: StoredModels, condition: str, old: int | None, new: int | None) -> Comparison:
    """None stands for the baseline as `old`, and for the active version as `new`."""
    before = models.version(condition, old) if old else models.current(condition, "baseline")
    after = models.version(condition, new) if new else models.current(condition, "active")
    apart = distance(before.loaded, after.loaded)
    was, now = (_inks(model, models.station.config.conditions[condition].density_status) for model in (before, after))
    changes = {ink: InkDifference(*(now[ink] - was[ink]).tolist()) for ink in now if ink in was}
    numbers = before.version.version, after.version.version
    return Comparison(condition, *numbers, apart.mean_de00, apart.p95_de00, apart.max_de00, changes)


def _inks(model: StoredModel, status: Status) -> dict[str, Floats]:
    """Each ink's solid density and its tone value at 50 %. An RGB printer's channels have neither."""
    if (inks := model.version.inks) == RGB:
        return {}
    figures = np.column_stack(read_ramps(model.loaded.predict, inks, np.array([50.0]), status))
    return dict(zip(inks, figures, strict=True))
