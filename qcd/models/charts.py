"""Charts as training data: one row for each distinct colour, and fair splits of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qcd.colorimetry.cie import spectra_to_lab
from qcd.errors import InputError
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats, Layout, Mask, Positions
from qcd.sheet import WAVELENGTHS, Sheet

# A Gaussian process takes cubic time, and gains little from more.
MAX_COLOURS = 2500
# Thirty charts of the largest standard size.
MAX_READINGS = 50_000
FOLDS = 5
# Brightened paper reflects up to about 1.3 in the blue.
MAX_REFLECTANCE = 1.6


def tones_text(tones: Floats, inks: Inks) -> str:
    """Such as "C50 M40 Y40 K0 Orange 20"."""
    return " ".join(f"{ink}{' ' * (len(ink) > 1)}{value:.4g}" for ink, value in zip(inks, tones, strict=True))


def too_bright(spectra: Floats) -> Mask:
    """Below 400 nm is not looked at: some instruments read only noise there."""
    return np.asarray(spectra[:, WAVELENGTHS >= 400].max(axis=1) > MAX_REFLECTANCE)


def to_coverage(tones: Floats, inks: Inks = CMYK) -> Floats:
    """From percent to 0-1, where 0 is bare paper on an RGB printer too."""
    share = np.asarray(np.clip(tones, 0, 100) / 100, float)
    return 1 - share if inks == RGB else share


def coverage_of(chart: Sheet) -> Floats:
    return to_coverage(chart.tones, chart.layout.inks)


def blocks(rows: Floats, size: int = 512) -> list[Floats]:
    """Splits the patches into blocks, which bounds the memory needed for any number of them."""
    return np.split(rows, range(size, len(rows), size))


def distinct(tones: Floats) -> tuple[Positions, Positions]:
    """The first patch with each distinct colour, and for each patch the number of its colour."""
    _, first, group = np.unique(tones.round(2), axis=0, return_index=True, return_inverse=True)
    return first, group


def rows_in(known: Floats, tones: Floats) -> Positions:
    """For each of `tones`, the row of `known` that has the same colour, or -1."""
    first, group = distinct(np.vstack([known, tones]))
    rows = first[group[len(known) :]]
    return np.where(rows < len(known), rows, -1)


def is_corner(coverage: Floats) -> Mask:
    return np.asarray(((coverage == 0) | (coverage == 1)).all(axis=1))


def spectra_of(chart: Sheet) -> Floats:
    assert chart.spectra is not None
    return chart.spectra


def joined(charts: Sequence[Sheet]) -> Sheet:
    """One chart with all their inks, without the patches that state no tones. It has spectra only if all have."""
    if not charts:
        raise InputError("there is no chart to train on")
    if (count := sum(map(len, charts))) > MAX_READINGS:
        raise InputError(f"{count} patches are too many to train on: the limit is {MAX_READINGS}")
    layouts = [chart.layout for chart in charts]
    if len({layout.is_rgb for layout in layouts}) > 1:
        raise InputError("some of the sheets are RGB and others are not: train on one printer's sheets at a time")
    inks = tuple(dict.fromkeys(ink for layout in layouts for ink in layout.inks))
    sides = tuple(side for layout in layouts for side in layout.sides or [None] * len(layout))
    zones = tuple(zone for layout in layouts for zone in layout.zones or [None] * len(layout))
    layout = Layout(
        inks,
        np.vstack([layout.tones_of(inks) for layout in layouts]),
        tuple(patch for layout in layouts for patch in layout.ids),
        sides=sides if any(layout.sides for layout in layouts) else None,
        zones=zones if any(layout.zones for layout in layouts) else None,
    )
    spectra = None if any(chart.spectra is None for chart in charts) else np.vstack(list(map(spectra_of, charts)))
    chart = Sheet(layout, np.vstack([chart.lab for chart in charts]), spectra).select(has_tones(layout.tones))
    sound = np.isfinite(chart.lab if chart.spectra is None else chart.spectra).all(axis=1)
    sound &= ((chart.tones >= 0) & (chart.tones <= 100)).all(axis=1)
    if not sound.all():
        raise InputError(f"patch {chart.ids[sound.argmin()]} has a value that is not a number, or a tone outside 0-100")
    return chart


def has_tones(tones: Floats) -> Mask:
    """Which patches state their tones. A spot's patch may not."""
    return np.asarray(~np.isnan(tones).any(axis=1))


def patches_within(layout: Layout, inks: Inks) -> tuple[Layout, Mask]:
    """The patches that these inks alone can print, with a tone for each of the inks, and which patches they are."""
    foreign = [ink not in inks for ink in layout.inks]
    rows = has_tones(layout.tones) & ~(layout.tones[:, foreign] > 0).any(axis=1)
    rows &= not all(foreign) and layout.is_rgb == (inks == RGB)
    kept = layout.select(rows)
    return replace(kept, inks=inks, tones=kept.tones_of(inks)), rows


def within_inks(chart: Sheet, inks: Inks) -> Sheet:
    layout, rows = patches_within(chart.layout, inks)
    return replace(chart.select(rows), layout=layout)


def averaged(chart: Sheet, first: Positions, group: Positions) -> Sheet:
    """One patch for each group, as `distinct` gives them."""
    values = chart.lab if chart.spectra is None else chart.spectra
    means = np.zeros((len(first), values.shape[1]))
    np.add.at(means, group, values)
    means /= np.bincount(group)[:, None]
    layout = chart.layout.select(first)
    return Sheet(layout, means, None) if chart.spectra is None else Sheet(layout, spectra_to_lab(means), means)


def condense(chart: Sheet, most: int = MAX_COLOURS) -> Sheet:
    """Averages the repeats of each colour, and keeps an even spread of at most `most` colours."""
    merged = averaged(chart, *distinct(chart.tones))
    merged = replace(merged, layout=replace(merged.layout, sides=None, zones=None))
    return merged.select(spread_out(100 * coverage_of(merged), most))


def condense_by_place(chart: Sheet) -> Sheet:
    """Averages only the repeats on one side and in one zone, so that a bar keeps each zone's own level."""
    layout = chart.layout
    if not layout.sides and not layout.zones:
        return condense(chart)
    places = [
        np.unique(list(map(repr, labels)), return_inverse=True)[1] for labels in (layout.sides, layout.zones) if labels
    ]
    return averaged(chart, *distinct(np.column_stack([*places, chart.tones])))


def spread_out(tones: Floats, count: int, favour: float = 100) -> Mask:
    """Up to `count` distinct patches: each the farthest from the rest, with single inks and corners favoured."""
    if len(tones) <= count:
        return np.ones(len(tones), bool)
    # Tone ramps are close-packed, yet every strip has them.
    weights = np.where((np.count_nonzero(tones, axis=1) <= 1) | is_corner(tones / 100), favour, 1.0)
    chosen, gaps = np.zeros(len(tones), bool), np.full(len(tones), 1e6)
    inks = np.ascontiguousarray(tones.T)
    for _ in range(count):
        pick = int((gaps * weights).argmax())
        chosen[pick] = True
        gaps = np.minimum(gaps, np.square(inks - inks[:, pick, None]).sum(axis=0))
    return chosen


def corners_first(coverage: Floats, seed: int) -> Positions:
    """A random order of the patches, with the corners in front."""
    return np.lexsort((np.random.default_rng(seed).random(len(coverage)), ~is_corner(coverage)))


def folds(tones: Floats, seed: int, count: int = FOLDS) -> list[Mask]:
    """The test set of each fold. Repeats of a colour stay together, and no corner is ever held out."""
    first, group = distinct(tones)
    fold = np.argsort(corners_first(tones[first] / 100, seed)) % count
    fold[is_corner(tones[first] / 100)] = -1
    return [fold[group] == number for number in range(count)]
