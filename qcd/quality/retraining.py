"""Whether a retrain is due, and from which sheets. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from qcd.config import Retraining

# A chart can replace the model if it has this many colours, or half as many as the model was trained on.
FULL_CHART_PATCHES = 400
_LEAST_CHART_PATCHES = 150
# The press has settled when the model's error moves less than this share of itself across the run.
_SETTLED = 0.35


@dataclass(frozen=True)
class Vetted:
    """A sheet that may train: production, with spectra, and neither held, excluded nor grossly faulty."""

    sheet_id: int
    colours: int
    active_mean_de00: float
    active_mean_rmse: float
    # Judged since the last attempt began.
    fresh: bool
    # Judged by the model that is active now.
    by_active: bool


@dataclass(frozen=True)
class Due:
    reason: str
    sheet_ids: tuple[int, ...]


def is_full_chart(colours: int, trained_patches: int) -> bool:
    return colours >= min(FULL_CHART_PATCHES, max(_LEAST_CHART_PATCHES, trained_patches / 2))


def newest(recent: Sequence[Vetted], settings: Retraining, trained_patches: int) -> tuple[int, ...]:
    """What a retrain with no trigger learns from. `recent` is newest first."""
    charts = [sheet for sheet in recent[: settings.sheets] if is_full_chart(sheet.colours, trained_patches)]
    return tuple(sheet.sheet_id for sheet in charts[:1] or recent[: settings.sheets])


def due(recent: Sequence[Vetted], settings: Retraining, trained_patches: int, scheduled: bool) -> Due | None:
    def is_off(sheet: Vetted) -> bool:
        above = sheet.active_mean_de00 > settings.mean_de00 or sheet.active_mean_rmse > settings.mean_rmse
        return sheet.fresh and above

    chart = next((sheet for sheet in recent if is_full_chart(sheet.colours, trained_patches)), None)
    if chart is not None and is_off(chart):
        reason = f"the active model is a mean {chart.active_mean_de00:.2f} ΔE00 off on a full chart"
        return Due(reason, (chart.sheet_id,))
    run = recent[: settings.sheets]
    errors = [sheet.active_mean_de00 for sheet in run]
    if len(run) == settings.sheets and all(is_off(sheet) and sheet.by_active for sheet in run) and _has_settled(errors):
        reason = f"the active model has been a mean {fmean(errors):.2f} ΔE00 off for {len(run)} sheets"
        return Due(reason, newest(recent, settings, trained_patches))
    if scheduled and any(sheet.fresh for sheet in run):
        return Due("scheduled", newest(recent, settings, trained_patches))
    return None


def _has_settled(errors: Sequence[float]) -> bool:
    half = len(errors) // 2
    return abs(fmean(errors[:half]) - fmean(errors[-half:])) <= _SETTLED * fmean(errors)
