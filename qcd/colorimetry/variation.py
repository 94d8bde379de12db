"""The summary of many colour differences."""

import numpy as np
from msgspec import Struct

from qcd.layout import Floats


class Variation(Struct, frozen=True):
    """How far two sets of colours lie apart, over the patches that both have."""

    mean_de00: float
    max_de00: float
    p95_de00: float
    patches: int


def variation(de00: Floats) -> Variation:
    ordered = np.sort(de00)
    # The same as numpy's percentile, which alone would take a tenth of a strip's time.
    p95 = np.interp(0.95 * (len(ordered) - 1), np.arange(len(ordered)), ordered)
    return Variation(float(ordered.sum()) / len(ordered), float(ordered[-1]), float(p95), len(ordered))
