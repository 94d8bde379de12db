"""Whether two readings are of one scan: the same values in another format, or another mode."""

import numpy as np

from qcd.colorimetry.cie import reading_lab, resample
from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS, Reading

# Half of the fourth decimal: a scan's .mxf has six decimals, and its text files have four.
ROUNDING = 5.1e-5
# A Lab-only export of a scan, against Lab from its spectra.
_LAB_ROUNDING = 0.06
_TONE_ROUNDING = 0.06
_VISIBLE = WAVELENGTHS[2:33]
# Brighteners emit below 520 nm, so that above it the modes of one scan agree, but for M3's loss of gloss.
_PAST_BRIGHTENERS = _VISIBLE >= 520
_MODES_RMSE = 0.004
_LOOSE_MODES_RMSE = 0.03


def probes(reading: Reading) -> list[float]:
    """Four figures that the order of the patches does not change, and that rounding moves no more than a value."""
    values = _values(reading)
    third = values.shape[1] // 3
    return [float(p) for p in (values[:, third].max(), values[:, 0].max(), values[:, -1].min(), values.mean())]


def same_readings(reading: Reading, other: Reading) -> bool:
    values, others = _values(reading), _values(other)
    if values.shape != others.shape:
        return False
    if reading.tones is None or other.tones is None:
        return _close(values, others)
    if reading.inks != other.inks:
        return False
    if not _close(reading.tones, other.tones, _TONE_ROUNDING):
        # Rows sorted another way are the same readings. The same spectra on other patches are not.
        order, other_order = np.lexsort((values[:, 0], *reading.tones.T)), np.lexsort((others[:, 0], *other.tones.T))
        if not _close(reading.tones[order], other.tones[other_order], _TONE_ROUNDING):
            return False
        values, others = values[order], others[other_order]
    return _close(values, others)


def is_lab_export(reading: Reading, other: Reading) -> bool:
    """Whether one of them is the other's Lab, with no spectra."""
    one_lacks_spectra = (reading.spectra is None) != (other.spectra is None)
    return one_lacks_spectra and _close(_lab(reading), _lab(other), _LAB_ROUNDING)


def modes_agree(reading: Reading, other: Reading, loosely: bool) -> bool:
    """`loosely` is for M3, and for files dated so closely that they cannot be two scans."""
    rmse = _LOOSE_MODES_RMSE if loosely else _MODES_RMSE
    if reading.spectra is None or other.spectra is None:
        return _close(_lab(reading)[:, 0], _lab(other)[:, 0], within=100 * rmse)
    difference = (_values(reading) - _values(other))[:, _PAST_BRIGHTENERS]
    return bool(np.sqrt(np.square(difference).mean()) <= rmse)


def _values(reading: Reading) -> Floats:
    if reading.spectra is None or reading.wavelengths is None:
        return _lab(reading)
    return resample(reading.spectra, reading.wavelengths, _VISIBLE)


def _lab(reading: Reading) -> Floats:
    lab = reading_lab(reading)
    assert lab is not None
    return lab


def _close(values: Floats, others: Floats, within: float = ROUNDING) -> bool:
    return bool(np.abs(values - others).max() <= within)
