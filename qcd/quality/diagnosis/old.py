# ruff: noqa
# mypy: ignore-errors
"""How a film, a dot, the paper and the surface move a spectrum: for updates and for the diagnosis.

A Yule-Nielsen Neugebauer press, set up from the baseline's own predictions, gives the main response to each
cause. No real press follows it exactly, so each main response comes with variants: other ways in which the
same fault may show. The fit lets a variant in only in proportion to its fault.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import Status, densities, murray_davies
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.models.neugebauer import CORNERS, Prior, demichel
from qcd.sheet import WAVELENGTHS

# The causes, in the order of every array over them.
DENSITY, TVI, PAPER, GLOSS = slice(0, 4), slice(4, 8), slice(8, 11), 11
CAUSES = 12
# A reading of the gauges has the first three of those, and then this.
TVI_FROM_DENSITY = slice(11, 15)

_TONES = np.arange(0.0, 101.0, 5.0)
_RAMPS = (np.eye(4)[:, None, :] * _TONES[:, None]).reshape(-1, 4)
# Paper, the four solids and the four mid-tones: a fit is reported as what these would read.
_GAUGE_CMYK = np.vstack([np.zeros(4), 100 * np.eye(4), 50 * np.eye(4)])
_EACH_INK = np.arange(4)
_DARKEST = 1e-3
# Lighter, redder, yellower: each moves a white paper by about one unit of Lab.
_PAPER_TINTS = np.array(
    [
        np.full(len(WAVELENGTHS), 0.027),
        -0.014 * np.exp(-(((WAVELENGTHS - 530) / 40) ** 2)),
        -0.02 / (1 + np.exp((WAVELENGTHS - 480) / 15)),
    ]
)


@dataclass(frozen=True, eq=False)
class Response:
    cause: int
    # The change in log reflectance of each patch and band, for one unit of the cause.
    change: Floats
    # For a variant, how much of it to expect for each unit of its cause. 0 marks the main response.
    share: float = 0.0
    # Where set, `change` is the mean slope out to a fault of this size. The variant is then how that bends
    # away from the main response, which grows with the square of the fault.
    reach: float | None = None


def effects(responses: Iterable[Response], spectra: Floats, read: Callable[[Floats], Floats]) -> Iterator[Floats]:
    """How much each response changes whatever `read` takes from these spectra."""
    plain = main = read(spectra)
    for response in responses:
        step = response.reach or 1e-3
        effect = (read(spectra * np.exp(step * response.change)) - plain) / step
        if not response.share:
            main = effect
        yield effect if response.reach is None else effect - main


def _slope(ramp: Floats) -> Floats:
    """Per point of tone, smoothed: the kinks from one step to the next are mostly the chart's noise."""
    nearness = np.exp(-0.5 * ((_TONES[:, None] - _TONES) / 7.5) ** 2)
    return np.asarray(nearness / nearness.sum(axis=1, keepdims=True) @ np.gradient(ramp, _TONES, axis=0))


class InkPhysics:
    """A simple press that prints like the baseline, and whose inks can be turned up and down."""

    def __init__(self, baseline: PressModel, status: Status) -> None:
        self.status = status
        spectra = baseline.predict(np.vstack([100 * CORNERS, _RAMPS])).clip(_DARKEST)
        self._overprints = spectra[:16]
        self._ramps = spectra[16:].reshape(4, len(_TONES), -1)
        self.paper = spectra[0]
        self.paper_lab = spectra_to_lab(self.paper)
        self.darkest_lab = spectra_to_lab(self._overprints.min(axis=0))
        self._gauges = np.vstack([self.paper, self._ramps[:, -1], self._ramps[:, len(_TONES) // 2]])
        self._gauge_densities = densities(self._gauges, status)
        self._solid = self._own_densities(self._gauges)[0].clip(0.1)
        # What each solid would gain in density from a film twice as thick, if the slope held.
        thicker = self._own_densities(self._gauges * (self._gauges / self.paper) ** 0.01)[0]
        self._film_density = (100 * (thicker - self._own_densities(self._gauges)[0])).clip(0.01)
        inked = np.sqrt(self.paper) - np.sqrt(self._ramps)
        solid = inked[:, -1:]
        self._coverages = ((inked * solid).sum(axis=2) / ((solid**2).sum(axis=2) + 1e-9)).clip(0, 1)

    def _own_densities(self, gauges: Floats) -> Floats:
        """The paper-relative densities of the solids, then of the mid-tones, each through its own filter."""
        read = densities(gauges, self.status)
        return np.asarray((read[1:] - read[0]).reshape(2, 4, 4).diagonal(axis1=1, axis2=2))

    def coverage(self, cmyk: Floats) -> Floats:
        return np.column_stack([np.interp(cmyk[:, i], _TONES, self._coverages[i]) for i in range(4)])

    def responses(self, cmyk: Floats) -> Iterator[Response]:
        """One at a time, so that a large chart never holds them all in 36 bands."""
        coverage = self.coverage(cmyk)
        plain = self._print(coverage)
        for ink in range(4):
            on_others = 1 - np.delete(1 - coverage, ink, axis=1).prod(axis=1, keepdims=True)
            yield from self._density_responses(ink, coverage, plain, on_others)
            yield from self._tvi_responses(ink, cmyk[:, ink], coverage, plain, on_others)
        inked = 1 - (1 - coverage).prod(axis=1, keepdims=True)
        for cause, tint in enumerate(_PAPER_TINTS, PAPER.start):
            yield Response(cause, np.broadcast_to(tint, plain.shape))
            # Ink keeps ultraviolet from a brightener, so a paper's change may fade under it.
            yield Response(cause, -inked * tint, 0.6)
        yield Response(GLOSS, 1e-3 / np.exp(plain))

    def _print(self, coverage: Floats, overprints: Floats | None = None) -> Floats:
        roots = np.sqrt(self._overprints if overprints is None else overprints)
        return np.asarray(2 * np.log(demichel(coverage) @ roots))

    def _density_responses(self, ink: int, coverage: Floats, plain: Floats, on_others: Floats) -> Iterator[Response]:
        # An overprint's position has one bit for each ink.
        solid_at = 8 >> ink
        bare = self._overprints[np.arange(16) & ~solid_at]

        def per_density(overprints: Floats) -> Floats:
            gained = densities(overprints[solid_at], self.status) - self._gauge_densities[1 + ink]
            return np.asarray((self._print(coverage, overprints) - plain) / max(gained[ink], 1e-4))

        def thicker(surface: Floats) -> Floats:
            """Where this much light turns back before it meets the ink."""
            film = np.minimum((self._overprints[solid_at] - surface) / (self.paper - surface), 1) ** 0.01
            return per_density((self._overprints - surface) * film ** CORNERS[:, ink, None] + surface)

        darkest = self._overprints.min(axis=0)
        clear, veiled = thicker(0 * darkest), thicker(0.8 * darkest)
        # Or the film absorbs on each overprint as it does there now, trapping included.
        trapped = per_density(self._overprints * (self._overprints / bare) ** 0.01)
        main = (clear + veiled + trapped) / 3
        absorbed = plain - self._print(coverage * (ink != _EACH_INK))
        density = float(self._solid[ink])
        yield Response(ink, main)
        yield Response(ink, veiled - clear, 0.7)
        yield Response(ink, trapped - clear, 0.7)
        yield Response(ink, main * on_others, 0.25)
        # The tints darken as if the ink were spread evenly over them.
        yield Response(ink, absorbed / self._film_density[ink] - trapped, 0.6)
        yield Response(ink, absorbed / density, 1 / density, reach=-density)

    def _tvi_responses(
        self, ink: int, tones: Floats, coverage: Floats, plain: Floats, on_others: Floats
    ) -> Iterator[Response]:
        x = tones[:, None] / 100
        bulge = 4 * x * (1 - x)

        def spread(points: float) -> Floats:
            wider = (coverage + points / 100 * bulge * (ink == _EACH_INK)).clip(0, 1)
            return (self._print(wider) - plain) / points

        # A plate curve moves a tone along the ink's own ramp.
        slopes = _slope(np.log(self._ramps[ink]))
        along_ramp = bulge * np.column_stack([np.interp(tones, _TONES, band) for band in slopes.T])
        steepness = np.interp(100 * x, _TONES, 100 * _slope(self._coverages[ink]))
        main = spread(-0.1)
        cause = TVI.start + ink
        yield Response(cause, main)
        yield Response(cause, main * (2 * x - 1), 0.5)
        yield Response(cause, main * (2 * x - 1) ** 2, 0.6)
        yield Response(cause, main * on_others, 0.15)
        yield Response(cause, main * (steepness - 1), 0.8)
        yield Response(cause, along_ramp - main * steepness, 0.6)
        yield Response(cause, spread(15), 1 / 15, reach=15)

    @cached_property
    def gauges(self) -> "Gauges":
        responses = list(self.responses(_GAUGE_CMYK))
        moved = np.array(list(effects(responses, self._gauges, self._own_densities)))
        causes = np.array([response.cause for response in responses])
        # An ink is read relative to the paper, so that a new paper is not blamed on it.
        moved[(causes >= PAPER.start) & (causes < PAPER.stop)] = 0
        tint = self._own_densities(self._gauges)[1]
        return Gauges(
            causes=causes,
            shares=np.array([response.share for response in responses]),
            powers=np.array([1 if response.reach is None else 2 for response in responses]),
            solid=self._solid,
            tint=tint,
            solid_change=moved[:, 0].T,
            tint_change=moved[:, 1].T,
            paper_change=np.array(list(effects(responses, self._gauges, spectra_to_lab)))[:, 0].T,
        )


@dataclass(frozen=True, eq=False)
class Gauges:
    """Turns the amounts of the responses into what a densitometer would read on solids and 50 % tints."""

    # For each response. A main response has a share of 0.
    causes: NDArray[np.intp]
    shares: Floats
    powers: Floats
    # Each ink's paper-relative densities on the baseline, and their change for a unit of each response.
    solid: Floats
    tint: Floats
    solid_change: Floats
    tint_change: Floats
    paper_change: Floats

    def read(self, amounts: Floats) -> Floats:
        """The changes in four solid densities, four mid-tone values, and the paper's L*, a* and b*.

        Last come the parts of the mid-tone changes that are due to density: a thicker film darkens the dots as
        well, which Murray-Davies reads as gain.
        """
        density, tone = self._inks(amounts)
        from_density = self._inks(amounts * (self.causes < DENSITY.stop))[1]
        return np.concatenate([density, tone, self.paper_change @ amounts, from_density])

    def _inks(self, amounts: Floats) -> tuple[Floats, Floats]:
        density = self.solid_change @ amounts
        tint = (self.tint + self.tint_change @ amounts).clip(-1, 4)
        tone = murray_davies(tint, 0.0, (self.solid + density).clip(0.05, 4))
        return density, tone - self._tone

    @cached_property
    def _tone(self) -> Floats:
        return murray_davies(self.tint, 0.0, self.solid)

    @cached_property
    def slopes(self) -> Floats:
        """`read` for small amounts, as a matrix."""
        return np.column_stack([self.read(nudge) / 1e-4 for nudge in 1e-4 * np.eye(len(self.causes))])


"""Fits the change in each ink and in the paper to all of a sheet's patches, by Bayesian least squares.

The fit is made on the logarithms of the colour channels, in which inks add up even when a fault is large,
scaled so that a small difference is in units of Lab.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import filters
from qcd.layout import Floats, Positions
from qcd.sheet import Sheet

# What one reading of one patch is good to, in each of L*, a* and b*.
PATCH_NOISE = 0.25

# For each cause: the most that is believed without evidence, a common fault, and a good run's wander.
_WIDEST = np.repeat([0.5, 15.0, 1.5, 0.0], [4, 4, 3, 1])
_COMMON = np.repeat([0.1, 3.0, 1.0, 1.0], [4, 4, 3, 1])
_WANDER = np.repeat([0.02, 0.8, 0.2, 0.1], [4, 4, 3, 1])

# From CIELAB's cube roots of X, Y and Z to L* + 16, a* and b*.
_TO_LAB = np.array([[0.0, 500, 0], [116, -500, 200], [0, 0, -200]])
_FROM_LAB = np.linalg.inv(_TO_LAB)
_OFFSET = np.array([16.0, 0, 0])
# The red, green and blue filters tie the fit to status density. They count for less than Lab, whose noise
# they partly repeat.
_FILTER_WEIGHT = 0.4
_SCALE = np.block([[_TO_LAB, np.zeros((3, 3))], [np.zeros((3, 3)), 116 * _FILTER_WEIGHT * np.eye(3)]])


@dataclass(frozen=True, eq=False)
class Fit:
    # As `Gauges.read` gives them, and their standard deviations.
    changes: Floats
    uncertainties: Floats
    # Of each response.
    amounts: Floats
    precision: Floats
    # For each patch, the distance in Lab that the fit leaves.
    leftover: Floats


class InkFitter:
    """All that can be worked out once for a layout."""

    def __init__(self, physics: InkPhysics, cmyk: Floats, expected: Floats, spectral: bool) -> None:
        physics = physics.__dict__.setdefault(
            "old", physics.__dict__.get("old") or InkPhysics(physics._baseline, physics.status)
        )
        self.gauges = physics.gauges
        self.prints: list[bool] = (cmyk.max(axis=0) > 0).tolist()
        self._filters = filters(physics.status)[:, :3] if spectral else None
        self.lab = spectra_to_lab(expected)
        self._roots = self._channels(self.lab, expected)
        channels = self._roots.shape[1]
        self._scale = _SCALE[:channels, :channels]
        self._design = np.empty((len(self.gauges.causes), *self._roots.shape))
        rows = effects(physics.responses(cmyk), expected, lambda s: self._difference(spectra_to_lab(s), s))
        for index, row in enumerate(rows):
            self._design[index] = row
        self._flat = self._design.reshape(len(self._design), -1)
        self._information = self._flat @ self._flat.T
        mains = self.gauges.shares == 0
        self._mains = np.array([np.argmax(mains & (self.gauges.causes == c)) for c in range(CAUSES)])

    def _channels(self, lab: Floats, spectra: Floats | None) -> Floats:
        roots = (lab + _OFFSET) @ _FROM_LAB
        if self._filters is not None and spectra is not None:
            roots = np.hstack([roots, np.cbrt(spectra @ self._filters)])
        return np.asarray(np.maximum(roots, 0.05))

    def _difference(self, lab: Floats, spectra: Floats | None) -> Floats:
        return np.asarray((self._roots * np.log(self._channels(lab, spectra) / self._roots)) @ self._scale)

    def fit(self, sheet: Sheet, without: Positions | None = None) -> Fit:
        observed = self._difference(sheet.lab, sheet.spectra)
        used, information, patches = observed, self._information, len(sheet)
        if without is not None:
            used = observed.copy()
            used[without] = 0
            dropped = self._design[:, without].reshape(len(information), -1)
            information, patches = information - dropped @ dropped.T, patches - len(without)
        evidence, total = self._flat @ used.ravel(), float(np.vdot(used, used))
        sides = np.column_stack([evidence, self.gauges.slopes.T])

        # Each round sets how far the variants may go from the sizes of fault that the last one found.
        sizes, variance = _COMMON, PATCH_NOISE**2
        for _ in range(5):
            precision = information + np.diag(variance / self._prior(sizes) ** 2)
            solved = dposv(precision, sides)[1]
            amounts, precision, solved_variance = solved[:, 0], precision / variance, variance
            misfit = total - amounts @ (2 * evidence - information @ amounts)
            variance = max(misfit / max(used.shape[1] * patches - 8, 3), PATCH_NOISE**2)
            assumed, sizes = sizes, np.hypot(amounts[self._mains], _WANDER)
            if assumed is not _COMMON and (sizes < 1.5 * assumed).all() and variance < 2 * solved_variance:
                break
        spread = np.einsum("fr,rf->f", self.gauges.slopes, solved[:, 1:]) * solved_variance
        left = observed[:, :3] - (amounts @ self._flat).reshape(observed.shape)[:, :3]
        leftover = np.sqrt(np.einsum("pc,pc->p", left, left))
        return Fit(self.gauges.read(amounts), np.sqrt(np.abs(spread)), amounts, precision, leftover)

    def _prior(self, sizes: Floats) -> Floats:
        prior = self.gauges.shares * sizes[self.gauges.causes] ** self.gauges.powers
        prior[self._mains] = np.maximum(_WIDEST, sizes)
        return np.asarray(prior.clip(1e-6, 1e3))

    def doubt(self, fit: Fit, positions: Positions) -> Floats:
        """How far, in Lab, the fit's own uncertainty could move these patches."""
        rows = self._design[:, positions, :3].reshape(len(fit.amounts), -1)
        variances = (rows * np.linalg.solve(fit.precision, rows)).sum(axis=0)
        return np.asarray(np.sqrt(np.abs(variances).reshape(-1, 3).sum(axis=1)))

    def mid_tone_weight(self, fit: Fit, ink: int) -> tuple[float, float]:
        """How much darker the ink's 50 % tint is by any cause, as points of dot gain, and its uncertainty."""
        tint = self.gauges.tint_change[ink]
        points = tint / tint[self._mains[TVI][ink]]
        return float(points @ fit.amounts), float(abs(points @ np.linalg.solve(fit.precision, points)) ** 0.5)

    def undo(self, sheet: Sheet, fit: Fit, inks: list[int | None]) -> Floats:
        """The Lab that the sheet would have, were these inks put back to the baseline. None is the paper."""
        causes = np.zeros(CAUSES, bool)
        for ink in inks:
            causes[PAPER if ink is None else [ink, TVI.start + ink]] = True
        amounts = fit.amounts * causes[self.gauges.causes]
        effect = (amounts @ self._flat).reshape(self._roots.shape)[:, :3] @ _FROM_LAB / self._roots[:, :3]
        return np.asarray((self._channels(sheet.lab, None) * np.exp(-effect.clip(-3, 3))) @ _TO_LAB - _OFFSET)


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
