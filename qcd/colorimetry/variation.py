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
    last = len(ordered) - 1
    # The same as numpy's percentile, which alone would take a tenth of a strip's time.
    below, share = divmod(0.95 * last, 1)
    low, high = ordered.item(int(below)), ordered.item(min(int(below) + 1, last))
    return Variation(float(ordered.sum()) / len(ordered), ordered.item(last), low + share * (high - low), len(ordered))


def median(values: Floats) -> Floats:
    """Along the first axis, of values with no NaN. numpy's own takes ten times as long on a bar's few zones."""
    ordered = np.sort(values, axis=0)
    return np.asarray(0.5 * (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]))
