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


# Smooth bumps along the spectrum, and along the scale of root reflectance.
_BANDS: Floats = np.exp(-0.5 * ((WAVELENGTHS[:, None] - np.arange(380, 741, 40)) / 35) ** 2)
_LEVELS: Floats = np.linspace(0, 1, 11)


def shifts(coverage: Floats, root: Floats, prior: Prior) -> Floats:
    """(patch, band, way), each at a size that would be no surprise. `root` is the old model's prediction."""
    level = root[..., None]
    return np.concatenate(
        [
            # Deep shadows are mostly light from the surface, which no ink alters.
            _ink_shifts(coverage, prior) * level / (level + 0.1),
            # Another paper, or less brightener.
            0.01 * level * _BANDS,
            # Gloss or a laminate changes the light from the surface, and how dark each tone looks.
            0.002 / (level + 0.03),
            0.02 * level,
            0.02 * level**2,
            0.005 * np.exp(-50 * (level - _LEVELS) ** 2),
            # The old model's fine detail may have been peculiar to its chart.
            0.2 * (root - prior.root(coverage))[..., None],
        ],
        axis=2,
    )


def _ink_shifts(coverage: Floats, prior: Prior) -> Floats:
    tone = coverage.T[..., None, None]
    gain_curves = 4 * tone * (1 - tone) * (1 - 2 * tone) ** np.arange(3) * (0.03, 0.02, 0.01)
    dot_gain = prior.slopes(coverage)[..., None] * gain_curves
    # A thicker film absorbs more in every band, and another batch of ink in some.
    film = prior.thickenings(coverage)[..., None] * np.c_[np.full(len(_BANDS), 0.05), 0.01 * _BANDS]
    return np.concatenate([*dot_gain, *film], axis=2)
