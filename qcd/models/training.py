"""From any start (charts, strips, bars or an aim) to a model and its held-out error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from qcd.colorimetry.cie import delta_e00, rmse, spectra_to_lab
from qcd.colorimetry.variation import variation
from qcd.errors import InputError
from qcd.inks import Inks
from qcd.layout import Floats
from qcd.models import charts, fitness
from qcd.models.base import PressModel, Progress
from qcd.models.gp.process import QUICK
from qcd.models.lab_only import with_spectra
from qcd.models.layer import AS_MEASURED_COLOURS, FULL_STACK_COLOURS, Layer
from qcd.models.misreads import false_papers, find_misreads
from qcd.models.plausibility import spread
from qcd.models.stack import Stack
from qcd.models.uncertainty import UNKNOWN_DE00
from qcd.sheet import Sheet

# Past this share of misread patches, the chart as a whole is in doubt.
_MAX_MISREAD_SHARE = 0.1
# A held-out error above this, several times what any real chart gives, means a wrong layout.
_MAX_HOLDOUT_DE00 = 8.0
# An aim is smooth, so this many of its colours give the rest.
_AIM_COLOURS = 300


@dataclass(frozen=True, eq=False)
class Trained:
    model: PressModel
    # What it was trained on: misread patches left out, and repeats in one place averaged. Lab only, if they were.
    chart: Sheet
    # The errors of predicting each colour's readings from the other colours. They are None for strips, which have
    # too few colours to promise anything, and RMSE is None for Lab only.
    holdout_mean_de00: float | None
    holdout_p95_de00: float | None
    holdout_mean_rmse: float | None
    misread: tuple[str, ...]
    # The share of all mixtures of its inks that are unlike any it saw. The held-out error says nothing of those.
    unknown_share: float
    # Inks of the sheets that the model leaves out.
    spots: Inks


def train(sheets: Sequence[Sheet], kind: str = "sesp", seed: int = 0, progress: Progress | None = None) -> Trained:
    report = progress or (lambda _: None)
    if kind not in ("sesp", "sesp-paper"):
        raise InputError(f"there is no model {kind!r}: choose sesp or sesp-paper")
    _keep_freed_memory()
    with threadpool_limits(1):
        report("looking for misread patches")
        readings, misread = screened(sheets, seed)
        chart, from_lab = with_spectra(charts.condense(readings)), readings.spectra is None
        report(f"training on {len(chart)} distinct colours")
        model, held_out = _fit(chart, kind, seed, report)
        if len(chart) <= AS_MEASURED_COLOURS:
            model = model.anchored(charts.coverage_of(chart), charts.spectra_of(chart))
        model = msgspec.structs.replace(model, from_lab=from_lab)
        unknown = float(np.mean(model.remoteness_de00(spread(model.inks)) > UNKNOWN_DE00))
    figures = _held_out_errors(readings, chart, held_out)
    inked = (np.array(sheet.layout.inks)[(sheet.tones > 0).any(axis=0)].tolist() for sheet in sheets)
    spots = tuple(dict.fromkeys(ink for inks in inked for ink in inks if ink not in model.inks))
    return Trained(model, charts.condense_by_place(readings), *figures, misread, unknown, spots)


def _keep_freed_memory() -> None:
    """Saves 7 % of a fit's time on Linux, which would go on fetching fresh pages for each temporary matrix.

    Once glibc has freed a block of up to 32 MiB, it keeps smaller ones for reuse: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(32_000_000, np.uint8)


def _held_out_errors(
    readings: Sheet, chart: Sheet, held_out: Floats
) -> tuple[float | None, float | None, float | None]:
    """Mean and 95th percentile ΔE00, and mean RMSE. `held_out` has a spectrum for each of `chart`'s colours."""
    rows = charts.rows_in(chart.tones, readings.tones)
    tested = (rows >= 0) & ~charts.is_corner(charts.coverage_of(readings))
    predicted = held_out[rows[tested]]
    de00 = variation(delta_e00(readings.lab[tested], spectra_to_lab(predicted)))
    if de00.mean_de00 > _MAX_HOLDOUT_DE00:
        raise InputError(
            f"the measurements do not follow the tones (held-out patches are {de00.mean_de00:.0f} ΔE00 out "
            "on average): check the layout and the order of the patches"
        )
    if len(chart) < FULL_STACK_COLOURS:
        return None, None, None
    mean_rmse = None if readings.spectra is None else float(rmse(readings.spectra[tested], predicted).mean())
    return de00.mean_de00, de00.p95_de00, mean_rmse


def _fit(chart: Sheet, kind: str, seed: int, progress: Progress) -> tuple[Stack, Floats]:
    """The model, and each colour's spectrum as predicted without it."""
    if len(chart) < FULL_STACK_COLOURS:
        layer = Layer.of_process(chart, seed)
        return layer.stack(), layer.held_out()
    # Imported late, so that strips are trained, and a chart refused, without waiting for scikit-learn and XGBoost.
    from qcd.models.sesp import Sesp, SespPaper

    estimator = (Sesp if kind == "sesp" else SespPaper)(random_state=seed, inks=chart.layout.inks)
    estimator.fit(chart.tones, charts.spectra_of(chart), progress)
    return estimator.stack_, estimator.held_out_


def model_of_aim(aim: Sheet) -> PressModel:
    """A model that gives the aim's own patches exactly, and any other tones too. It takes a fraction of a second."""
    if not len(stated := fitness.modelled(charts.joined([aim]))):
        raise InputError("the aim gives no patch its tones")
    with threadpool_limits(1):
        try:
            chart = with_spectra(charts.averaged(stated, *charts.distinct(stated.tones)))
            coverage = charts.coverage_of(chart)
            model = Layer.of_process(chart.select(charts.spread_out(100 * coverage, _AIM_COLOURS)), 0, QUICK).stack()
        except np.linalg.LinAlgError:
            raise InputError("the aim's colours are not those of any print") from None
        model = model.anchored(coverage, charts.spectra_of(chart))
    return msgspec.structs.replace(model, coverage=coverage, from_lab=aim.spectra is None)


def trainable(sheets: Sequence[Sheet]) -> Sheet:
    """The sheets as one, less their spots. Raises an InputError if no model could be trained on them."""
    chart = fitness.modelled(charts.joined(sheets))
    fitness.require_fit(chart)
    return chart.select(~false_papers(chart))


def screened(sheets: Sequence[Sheet], seed: int = 0) -> tuple[Sheet, tuple[str, ...]]:
    """The sheets as one, less their spots and misread patches, and a description of each misread."""
    numbered = [_numbered(sheet, number) for number, sheet in enumerate(sheets, 1)] if len(sheets) > 1 else sheets
    chart = trainable(numbered)
    found = find_misreads(chart, seed)
    if len(found) > _MAX_MISREAD_SHARE * len(chart):
        raise InputError(
            f"{len(found)} of {len(chart)} patches disagree with the rest: "
            "check the layout, and that all were printed alike, or measure again"
        )
    descriptions = tuple(
        f"patch {chart.ids[row]} ({charts.tones_text(chart.tones[row], chart.layout.inks)}) "
        f"is {de00:.1f} ΔE00 from what the other patches predict"
        for row, de00 in found.items()
    )
    chart = chart.select(~np.isin(np.arange(len(chart)), list(found)))
    fitness.require_true_solids(chart)
    return chart, descriptions


def _numbered(sheet: Sheet, number: int) -> Sheet:
    return replace(sheet, layout=replace(sheet.layout, ids=tuple(f"{patch} of chart {number}" for patch in sheet.ids)))
