"""Putting a fit into the operator's words: what moved, and what to do about it."""

from dataclasses import dataclass
from math import copysign, hypot

import numpy as np
from msgspec.structs import replace

from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.density import FAINTEST_SOLID
from qcd.config import Tolerances
from qcd.inks import CMYK, ink_title
from qcd.layout import Floats, Mask
from qcd.models.physics import PAPER, TVI, TVI_FROM_DENSITY, Gauges
from qcd.quality.diagnosis.fit import Fit, InkFitter
from qcd.quality.diagnosis.records import Diagnosis, InkChange, Lab
from qcd.quality.diagnosis.wording import PAPER_ADVICE, SHEET_ADVICE, describe_density, describe_tvi, tvi_advice
from qcd.sheet import Sheet

# On a single sheet, a smaller change than this is a good run's own wander.
_NOTABLE_DENSITY, _NOTABLE_TVI, _NOTABLE_PAPER = 0.05, 2.0, 1.0
# Some ink wanders past those on one good sheet in ten, but hardly ever past this many times them.
_BEYOND_WANDER = 1.3
# A figure less certain than this is given only when it plainly differs from nothing.
_VAGUE_DENSITY, _VAGUE_TVI, _VAGUE_PAPER = 0.05, 1.5, 0.7
_PLAINLY = 3.0
# Under a tight tolerance, a change is named from this share of it.
_NEAR_LIMIT = 0.8
# Density that wanders less than this is given no share in the dot gain.
_STEADY_DENSITY = 0.02
# A mean colour difference that noise and a good run's wander do not leave.
_UNEXPLAINED = 1.4


@dataclass(frozen=True)
class _Move:
    # None for the paper.
    ink: int | None
    # In multiples of the least that is worth naming.
    size: float
    text: str
    correction: str


def diagnose(
    sheet: Sheet, fitter: InkFitter, fit: Fit, kept: Mask, expected_lab: Floats, tolerances: Tolerances
) -> Diagnosis:
    inks = _ink_changes(fit, fitter.gauges)
    paper = fit.changes[PAPER]
    paper_change = tuple(paper.round(2).tolist()) if fit.uncertainties[PAPER].max() < _VAGUE_PAPER else None
    figures = Diagnosis(inks, paper_change, notices=_unresolved(inks, paper_change, fitter))
    moves = [
        move
        for index, change in enumerate(inks.values())
        for move in _moves(index, change, fitter.gauges.solid[index], tolerances)
        or _unseparated(index, change, fitter, fit)
    ]
    if paper_change is not None and (size := hypot(*paper_change) / _NOTABLE_PAPER) >= 1:
        text = "Paper ΔL* {:+.1f}, Δa* {:+.1f}, Δb* {:+.1f}".format(*paper_change)
        moves.append(_Move(None, size, text + ("" if moves else ", inks steady"), PAPER_ADVICE.capitalize()))
    whole_sheet = replace(
        figures,
        cause="sheet",
        text="A change across the whole sheet, not one ink",
        correction=SHEET_ADVICE.capitalize(),
    )
    if not moves:
        return whole_sheet if fit.leftover[kept].mean() > _UNEXPLAINED else figures

    # Beside a large fault, a small one is more likely its echo.
    moves.sort(key=lambda move: -move.size)
    moves = [move for move in moves if move.size >= moves[0].size / 4]
    ink_moves = [move for move in moves if move.ink is not None]
    if len({move.ink for move in ink_moves if move.size >= _BEYOND_WANDER}) >= 3:
        return whole_sheet
    corrected = fitter.undo(sheet, fit, [move.ink for move in moves])
    measured, expected = np.stack([corrected, corrected, sheet.lab]), np.stack([expected_lab, *[fitter.lab] * 2])
    after, unexplained, moved = delta_e00(measured, expected)[:, kept].mean(axis=1).tolist()
    if unexplained > max(_UNEXPLAINED, 0.6 * moved) and not figures.notices:
        return whole_sheet
    return replace(
        figures,
        cause="ink" if ink_moves else "paper",
        ink=_one_ink(moves),
        text=" and ".join(move.text for move in moves),
        correction=". ".join(move.correction for move in moves),
        de00_after_correction=round(after, 2),
    )


def _unresolved(inks: dict[str, InkChange], paper_change: Lab | None, fitter: InkFitter) -> tuple[str, ...]:
    notices = []
    for index, (ink, change) in enumerate(inks.items()):
        if not fitter.prints[index] or _is_missing(change.density_change, fitter.gauges.solid[index]):
            continue
        name = ink_title(ink).lower()
        if change.density_change is None:
            notices.append(f"This layout cannot separate {name}'s density from its dot gain or the other inks")
        elif change.tvi_change is None:
            notices.append(f"This layout cannot show {name}'s dot gain")
    if paper_change is None:
        notices.append("This layout cannot separate the paper from the inks")
    return tuple(notices)


def _one_ink(moves: list[_Move]) -> str | None:
    """The ink of the largest move, if no other cause comes near it."""
    largest = moves[0]
    alone = all(move.ink == largest.ink or move.size < largest.size / 2 for move in moves)
    return CMYK[largest.ink] if alone and largest.ink is not None else None


def _ink_changes(fit: Fit, gauges: Gauges) -> dict[str, InkChange]:
    def figure(cause: int, vague: float, digits: int) -> tuple[float | None, float | None]:
        change, uncertainty = changes[cause], uncertainties[cause]
        if uncertainty < vague or abs(change) > _PLAINLY * uncertainty:
            return round(change, digits), round(uncertainty, digits)
        return None, None

    changes, uncertainties = fit.changes.tolist(), fit.uncertainties.tolist()
    inks = {}
    for index, ink in enumerate(CMYK):
        density, density_uncertainty = figure(index, _VAGUE_DENSITY, 4)
        tvi, tvi_uncertainty = figure(TVI.start + index, _VAGUE_TVI, 2)
        confounded = density is None and uncertainties[TVI.start + index] >= _VAGUE_TVI
        if confounded or _is_missing(density, gauges.solid[index]):
            tvi = tvi_uncertainty = None
        brought = 0.0
        if density and tvi and density * tvi > 0:
            part = TVI_FROM_DENSITY.start + index
            most = (abs(changes[part]) + 1.5 * uncertainties[part]) * max(1 - _STEADY_DENSITY / abs(density), 0)
            brought = round(copysign(min(most, abs(tvi)), tvi), 2)
        inks[ink] = InkChange(density, tvi, density_uncertainty, tvi_uncertainty, brought)
    return inks


def _is_missing(density_change: float | None, solid: float) -> bool:
    return density_change is not None and solid + density_change < max(FAINTEST_SOLID, solid / 5)


def _moves(index: int, change: InkChange, solid: float, tolerances: Tolerances) -> list[_Move]:
    ink, name = CMYK[index], ink_title(CMYK[index]).lower()
    density, tvi = change.density_change, change.tvi_change
    moves = []
    if density is not None:
        notable = min(_NOTABLE_DENSITY, _NEAR_LIMIT * tolerances.density_change)
        size = abs(density) / max(notable, 2 * (change.density_uncertainty or 0))
        text = describe_density(ink, density)
        correction = f"{'Lower' if density > 0 else 'Raise'} {name} density by {abs(density):.2f}"
        if _is_missing(density, solid):
            text, correction = f"{text}, all but missing", f"Check that the {name} unit is printing"
        if size >= 1:
            moves.append(_Move(index, abs(density) / _NOTABLE_DENSITY, text, correction))
    if tvi is not None:
        notable = min(_NOTABLE_TVI, _NEAR_LIMIT * tolerances.tvi_change)
        size = abs(tvi - change.tvi_from_density) / max(notable, 2 * (change.tvi_uncertainty or 0))
        text = describe_tvi(ink, tvi) + (", solid steady" if density is not None and not moves else "")
        correction = f"{'Lower' if tvi > 0 else 'Raise'} {name} dot gain by {abs(tvi):.1f}: {tvi_advice(tvi)}"
        if size >= 1:
            moves.append(_Move(index, abs(tvi - change.tvi_from_density) / _NOTABLE_TVI, text, correction))
    return moves


def _unseparated(index: int, change: InkChange, fitter: InkFitter, fit: Fit) -> list[_Move]:
    """An ink that plainly prints heavier or lighter, although the layout cannot say by which cause."""
    if not fitter.prints[index] or None not in (change.density_change, change.tvi_change):
        return []
    weight, uncertainty = fitter.mid_tone_weight(fit, index)
    if abs(weight) < max(_NOTABLE_TVI, _PLAINLY * uncertainty):
        return []
    name = ink_title(CMYK[index])
    text = f"{name} prints {'heavier' if weight > 0 else 'lighter'}, by density or by dot gain"
    return [_Move(index, abs(weight) / _NOTABLE_TVI, text, f"Measure a {name.lower()} solid and tint to tell which")]
