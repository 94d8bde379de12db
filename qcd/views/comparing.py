"""How two model versions differ, in colour and in what an operator would read from them."""

from typing import Any

import numpy as np

from qcd.colorimetry.density import densities, murray_davies
from qcd.ingest.stored_models import ModelShelf
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.models.plausibility import distance

# Paper, then each ink at 50 %, then each solid.
_PATCHES = np.vstack([np.zeros(4), 50 * np.eye(4), 100 * np.eye(4)])


def compare_versions(shelf: ModelShelf, condition: str, old: int | None, new: int | None) -> dict[str, Any]:
    """None stands for the baseline as `old`, and for the active version as `new`."""
    before = shelf.version(condition, old) if old else shelf.current(condition, "baseline")
    after = shelf.version(condition, new) if new else shelf.current(condition, "active")
    apart = distance(before.loaded, after.loaded)
    status = shelf.config.conditions[condition].density_status
    change = _readings(after.loaded, status) - _readings(before.loaded, status)
    return {
        "condition": condition,
        "old": before.version["version"],
        "new": after.version["version"],
        **{name: getattr(apart, name) for name in ("mean_de00", "p95_de00", "max_de00")},
        "inks": {
            ink: {"density_change": density, "tvi_change": tvi}
            for ink, (density, tvi) in zip(CMYK, change.T.tolist(), strict=True)
        },
    }


def _readings(model: PressModel, status: Any) -> Floats:
    read = densities(model.predict(_PATCHES), status)
    paper, tints, solids = read[0], read[1:5].diagonal(), read[5:].diagonal()
    return np.array([solids, murray_davies(tints, paper, solids)])
