"""From measured charts to a model and its held-out error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.cie import rmse
from qcd.errors import InputError
from qcd.inks import ink_title
from qcd.models.base import PressModel, Progress
from qcd.models.charts import (
    MAX_REFLECTANCE,
    condense,
    distinct,
    folds,
    joined,
    select,
    spectra_of,
    tones_text,
    too_bright,
)
from qcd.models.misreads import find_misreads
from qcd.models.uncertainty import spectral_de00
from qcd.sheet import Sheet

MIN_PATCHES = 100
# Past this share of misread patches, the chart as a whole is in doubt.
_MAX_MISREAD_SHARE = 0.1
# Several times what any real chart gives.
_MAX_HOLDOUT_DE00 = 8.0


@dataclass(frozen=True, eq=False)
class Trained:
    model: PressModel
    # What the model was trained on: misread patches left out and repeats averaged.
    chart: Sheet
    # Of a model trained the same way on four fifths of the colours, on each reading of the other fifth.
    holdout_mean_de00: float
    holdout_p95_de00: float
    holdout_mean_rmse: float
    misread: tuple[str, ...]


def train(charts: Sequence[Sheet], kind: str = "sesp", seed: int = 0, progress: Progress | None = None) -> Trained:
    report = progress or (lambda _: None)
    if kind not in ("sesp", "sesp-paper"):
        raise InputError(f"there is no model {kind!r}: choose sesp or sesp-paper")
    report("looking for misread patches")
    readings, misread = screened(charts, seed)
    chart = condense(readings)

    # Imported late, so that a chart is refused without waiting for scikit-learn and XGBoost.
    from qcd.models.sesp import Sesp, SespPaper

    estimator = (Sesp if kind == "sesp" else SespPaper)(random_state=seed)
    test = folds(readings.tones, seed)[0]
    report(f"measuring the error on {test.sum()} held-out patches")
    estimator.fit(readings.tones[~test], spectra_of(readings)[~test])
    predicted, measured = estimator.predict(readings.tones[test]), spectra_of(readings)[test]
    de00 = spectral_de00(measured, predicted)
    if de00.mean() > _MAX_HOLDOUT_DE00:
        raise InputError(
            f"the measurements do not follow the CMYK values (held-out patches are {de00.mean():.0f} ΔE00 out "
            "on average): check the layout and the order of the patches"
        )
    report(f"training on all {len(chart)} distinct patches")
    estimator.fit(chart.tones, spectra_of(chart), report)
    figures = float(de00.mean()), float(np.percentile(de00, 95)), float(rmse(measured, predicted).mean())
    return Trained(estimator.stack_, chart, *figures, misread)


def screened(charts: Sequence[Sheet], seed: int = 0) -> tuple[Sheet, tuple[str, ...]]:
    """The charts as one, less their misread patches, and a description of each of those."""
    chart = joined(charts)
    require_enough(chart)
    found = find_misreads(chart, seed)
    if len(found) > _MAX_MISREAD_SHARE * len(chart):
        raise InputError(
            f"{len(found)} of {len(chart)} patches disagree with the rest: "
            "check the layout, and that all were printed alike, or measure again"
        )
    sources = np.repeat(np.arange(len(charts)), [len(one) for one in charts])
    descriptions = tuple(
        f"patch {chart.ids[row]}{f' of chart {sources[row] + 1}' if len(charts) > 1 else ''} "
        f"({tones_text(chart.tones[row])}) is {de00:.1f} ΔE00 from what the other patches predict"
        for row, de00 in found.items()
    )
    return select(chart, ~np.isin(np.arange(len(chart)), list(found))), descriptions


def require_enough(chart: Sheet) -> None:
    tones = chart.tones[distinct(chart.tones)[0]]
    if len(tones) < MIN_PATCHES:
        raise InputError(
            f"too few patches to train on: {len(tones)} distinct CMYK values, and at least {MIN_PATCHES} "
            "are needed; measure a full chart"
        )
    for ink, tone in zip(chart.layout.inks, tones.T, strict=True):
        needs = {"without": tone <= 10, "with a tint of": (tone > 10) & (tone < 90), "with solid": tone >= 90}
        for what, found in needs.items():
            if not found.any():
                raise InputError(f"the chart has no patch {what} {ink_title(ink).lower()}: training needs one")
    if too_bright(spectra_of(chart)).mean() > 0.5:
        raise InputError(f"most patches reflect more than {MAX_REFLECTANCE}: these are not spectra of a print")
    if np.ptp(chart.lab[:, 0]) < 10:
        raise InputError("every patch is about as light as every other: the chart is blank, or was not read")
