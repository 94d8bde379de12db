"""Charts as training data: one row for each distinct CMYK value, and fair splits of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qcd.colorimetry.cie import spectra_to_lab
from qcd.errors import InputError
from qcd.inks import CMYK
from qcd.layout import Floats, Layout
from qcd.sheet import WAVELENGTHS, Sheet

Mask = NDArray[np.bool_]

# A Gaussian process takes cubic time, and gains little from more.
MAX_PATCHES = 2500
# Thirty charts of the largest standard size.
MAX_READINGS = 50_000
FOLDS = 5
# Brightened paper reflects up to about 1.3 in the blue.
MAX_REFLECTANCE = 1.6


def tones_text(tones: Floats) -> str:
    return " ".join(f"{ink}{value:.4g}" for ink, value in zip(CMYK, tones, strict=True))


def too_bright(spectra: Floats) -> Mask:
    """Below 400 nm is not looked at: some instruments read only noise there."""
    return np.asarray(spectra[:, WAVELENGTHS >= 400].max(axis=1) > MAX_REFLECTANCE)


def to_coverage(tones: Floats) -> Floats:
    return np.asarray(np.clip(tones, 0, 100) / 100, float)


def blocks(rows: Floats, size: int = 512) -> list[Floats]:
    """Some patches at a time, which bounds memory for any number of them."""
    return np.split(rows, range(size, len(rows), size))


def distinct(tones: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first patch with each distinct CMYK value, and for each patch the number of its value."""
    _, first, group = np.unique(tones.round(2), axis=0, return_index=True, return_inverse=True)
    return first, group


def is_corner(coverage: Floats) -> Mask:
    return np.asarray(((coverage == 0) | (coverage == 1)).all(axis=1))


def spectra_of(chart: Sheet) -> Floats:
    assert chart.spectra is not None
    return chart.spectra


def select(chart: Sheet, rows: Mask | NDArray[np.intp]) -> Sheet:
    return chart.select(rows)


def joined(charts: Sequence[Sheet]) -> Sheet:
    if not charts:
        raise InputError("there is no chart to train on")
    if any(chart.spectra is None for chart in charts):
        raise InputError("the chart has Lab only, and a model needs spectra: export it with spectral data")
    if (count := sum(map(len, charts))) > MAX_READINGS:
        raise InputError(f"{count} patches are too many to train on: the limit is {MAX_READINGS}")
    tones, spectra = np.vstack([c.tones for c in charts]), np.vstack([spectra_of(c) for c in charts])
    ids = tuple(patch for chart in charts for patch in chart.ids)
    sound = np.isfinite(spectra).all(axis=1) & ((tones >= 0) & (tones <= 100)).all(axis=1)
    if not sound.all():
        raise InputError(f"patch {ids[sound.argmin()]} has a value that is not a number, or CMYK outside 0-100")
    return Sheet(Layout(charts[0].layout.inks, tones, ids), np.vstack([chart.lab for chart in charts]), spectra)


def condense(chart: Sheet) -> Sheet:
    """Repeats averaged, and at most MAX_PATCHES values."""
    first, group = distinct(chart.tones)
    sums = np.zeros((len(first), spectra_of(chart).shape[1]))
    np.add.at(sums, group, spectra_of(chart))
    spectra = sums / np.bincount(group)[:, None]
    merged = Sheet(chart.layout.select(first), spectra_to_lab(spectra), spectra)
    return select(merged, spread_out(merged.tones, MAX_PATCHES))


def spread_out(tones: Floats, count: int) -> Mask:
    """Up to `count` distinct patches: single inks and corners first, then each the farthest from the rest."""
    if len(tones) <= count:
        return np.ones(len(tones), bool)
    # Tone ramps are close-packed, yet every strip has them.
    favour = np.where((np.count_nonzero(tones, axis=1) <= 1) | is_corner(tones / 100), 100.0, 1.0)
    chosen, gaps = np.zeros(len(tones), bool), np.full(len(tones), 1e6)
    inks = np.ascontiguousarray(tones.T)
    for _ in range(count):
        pick = int((gaps * favour).argmax())
        chosen[pick] = True
        gaps = np.minimum(gaps, np.square(inks - inks[:, pick, None]).sum(axis=0))
    return chosen


def corners_first(coverage: Floats, seed: int) -> NDArray[np.intp]:
    """A random order of the patches, with the corners in front."""
    return np.lexsort((np.random.default_rng(seed).random(len(coverage)), ~is_corner(coverage)))


def folds(tones: Floats, seed: int) -> list[Mask]:
    """Five test sets. Repeats of a CMYK value stay together, and no corner is ever held out."""
    first, group = distinct(tones)
    fold = np.argsort(corners_first(tones[first] / 100, seed)) % FOLDS
    fold[is_corner(tones[first] / 100)] = -1
    return [fold[group] == number for number in range(FOLDS)]
