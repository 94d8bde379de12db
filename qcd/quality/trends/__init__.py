"""Early warning: a trend of each ink's density and dot gain, and on the paper."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec import Struct

from qcd.inks import CMYK
from qcd.quality import diagnosis
from qcd.quality.records import Judgement
from qcd.quality.trends import cusum
from qcd.quality.trends.cusum import Scale, Trend

LEARNING_SHEETS = 25

_SCALES = {"density": Scale(0.025, 0.025), "tvi": Scale(1.0, 1.0), "paper": Scale(1.0, 0.4)}
_PAPER_AXES = ("L*", "a*", "b*")
# Changes that began within this many sheets of each other began together.
_TOGETHER = 3


@dataclass(frozen=True)
class Signal:
    ink: str | None
    cause: Literal["density", "tvi", "paper", "sheet"]
    # In density, points at 50 %, or units of Lab; for the whole sheet, its mean ΔE00.
    size: float
    since: datetime
    message: str


class TrendState(Struct, frozen=True):
    sheets: int = 0
    newest: datetime | None = None
    # By subject and cause: "M tvi", "b* paper".
    charts: dict[str, Trend] = {}
    # How many sheets running were diagnosed as a change across the whole sheet, and the charts that signal
    # only as part of such a change.
    sheet_wide_run: int = 0
    sheet_wide: tuple[str, ...] = ()
    mean_de00: float = 0.0


def advance(state: TrendState, judgement: Judgement, measured_at: datetime) -> tuple[TrendState, tuple[Signal, ...]]:
    """The state after this sheet, and every signal that now stands. A late, older sheet changes nothing."""
    figures = list(_figures(judgement))
    if not figures or (state.newest is not None and measured_at < state.newest):
        return state, signals(state)
    charts, correlation = dict(state.charts), _correlation(state)
    wide_run = state.sheet_wide_run + 1 if judgement.findings.cause == "sheet" else 0
    sheet_wide = set(state.sheet_wide)
    for key, value, evidence in figures:
        before, scale = charts.get(key) or Trend(), _scale(key)
        chart = charts[key] = cusum.step(before, scale, correlation, value, evidence, measured_at)
        if not chart.signal:
            sheet_wide.discard(key)
        elif not before.signal and _part_of_sheet_wide(chart, scale, wide_run, state):
            sheet_wide.add(key)
    mean_de00 = judgement.mean_de00 or 0.0
    state = TrendState(state.sheets + 1, measured_at, charts, wide_run, tuple(sorted(sheet_wide)), mean_de00)
    return state, signals(state)


def _part_of_sheet_wide(chart: Trend, scale: Scale, wide_run: int, state: TrendState) -> bool:
    """A clear fault that begins later than the change across the sheet is a new one.

    So is one that makes the sheet look so only by adding to faults that were named before.
    """
    named_before = any(
        other.signal and other.run > wide_run + _TOGETHER and key[0] in CMYK and key not in state.sheet_wide
        for key, other in state.charts.items()
    )
    if abs(chart.size) < 2 * scale.floor:
        return wide_run >= 2
    return wide_run >= 2 and chart.run >= wide_run - _TOGETHER and not named_before


def learned(state: TrendState) -> bool:
    """Whether the limits rest mostly on this condition's own noise. They go on tightening afterwards."""
    return state.sheets >= LEARNING_SHEETS


def control_limits(state: TrendState) -> dict[tuple[str, str], float]:
    """By ink and cause, the steady shift either way that signals within four sheets."""
    correlation, limits = _correlation(state), {}
    for ink in CMYK:
        for cause in ("density", "tvi"):
            noise = state.charts.get(f"{ink} {cause}", Trend()).noise
            limits[ink, cause] = cusum.limits(noise, _SCALES[cause], correlation).reach
    return limits


def _scale(key: str) -> Scale:
    return _SCALES[key.partition(" ")[2]]


def _correlation(state: TrendState) -> float:
    return cusum.shared_correlation([c for key, c in state.charts.items() if key[0] in CMYK])


def _figures(judgement: Judgement) -> Iterator[tuple[str, float, float]]:
    """Each chart's key, the sheet's figure, and how much of it counts as evidence."""

    def beyond_doubt(value: float, uncertainty: float | None, cause: str) -> float:
        # What a poor layout or a gross fault leaves uncertain is the same on every sheet, and never averages out.
        uncertainty = uncertainty or 0.0
        return 0.0 if uncertainty > _SCALES[cause].floor and abs(value) < 2 * uncertainty else value

    for ink, change in judgement.inks.items():
        density, tvi = change.density_change, change.tvi_change
        if density is not None:
            yield f"{ink} density", density, beyond_doubt(density, change.density_uncertainty, "density")
        if tvi is not None:
            yield f"{ink} tvi", tvi, beyond_doubt(tvi - change.tvi_from_density, change.tvi_uncertainty, "tvi")
    for axis, value in zip(_PAPER_AXES, judgement.findings.paper_change or (), strict=False):
        yield f"{axis} paper", value, value


def signals(state: TrendState) -> tuple[Signal, ...]:
    standing = {key: chart for key, chart in state.charts.items() if chart.signal}
    found = [
        _ink_signal(state, key, chart)
        for key, chart in standing.items()
        if key[0] in CMYK and key not in state.sheet_wide
    ]
    paper = {key: c for key, c in standing.items() if key[0] not in CMYK and key not in state.sheet_wide}
    if paper:
        since, began = _since(state, list(paper.values()))
        moves = ", ".join(f"Δ{key[:2]} {chart.size:+.1f}" for key, chart in paper.items())
        steady = ", inks steady" if len(paper) == len(standing) else ""
        message = f"Paper {moves} since {began}{steady}: {diagnosis.PAPER_ADVICE}"
        found.append(Signal(None, "paper", max((c.size for c in paper.values()), key=abs), since, message))
    if state.sheet_wide:
        since, began = _since(state, [standing[key] for key in state.sheet_wide])
        message = f"The whole sheet has changed since {began}, mean ΔE00 {state.mean_de00:.1f}, not one ink"
        found.append(Signal(None, "sheet", state.mean_de00, since, f"{message}: {diagnosis.SHEET_ADVICE}"))
    return tuple(found)


def _ink_signal(state: TrendState, key: str, chart: Trend) -> Signal:
    ink, cause = key.split()
    since, began = _since(state, [chart])
    course = f"{'rising' if chart.signal > 0 else 'falling'} since {began}"
    size = chart.size
    if cause == "density":
        message = f"{diagnosis.describe_density(ink, size)}, {course}: {diagnosis.density_advice(size)}"
        return Signal(ink, "density", size, since, message)
    solid = state.charts.get(f"{ink} density")
    if solid is not None:
        moved = solid.signal or abs(solid.size) > 2 * _SCALES["density"].floor
        course += f", solid {solid.size:+.2f}" if moved else ", solid steady"
    return Signal(
        ink, "tvi", size, since, f"{diagnosis.describe_tvi(ink, size)}, {course}: {diagnosis.tvi_advice(size)}"
    )


def _since(state: TrendState, charts: list[Trend]) -> tuple[datetime, str]:
    """When the first of these excursions began, and that time as the machine's clock shows it."""
    assert state.newest is not None
    since = min(chart.excursion.since for chart in charts if chart.excursion is not None)
    local = since.astimezone()
    return since, f"{local:%H:%M}" if local.date() == state.newest.astimezone().date() else f"{local:%d %b %H:%M}"
