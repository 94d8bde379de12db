"""How a film, a dot, the paper and the surface move a spectrum: for updates and for the diagnosis.

Both take the press as Yule-Nielsen Neugebauer, in which overprints mix linearly as the roots of their spectra.
Coverage is (patches, inks) on 0-1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import Status, density_through, ink_filter
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.models.neugebauer import Prior, corners, demichel
from qcd.sheet import WAVELENGTHS

# Smooth bumps along the spectrum, and along the scale of root reflectance.
_BANDS: Floats = np.exp(-0.5 * ((WAVELENGTHS[:, None] - np.arange(380, 741, 40)) / 35) ** 2)
_LEVELS: Floats = np.linspace(0, 1, 11)
# The steps of the ramps that the physics is set up from, in percent.
_TONES: Floats = np.arange(0.0, 101.0, 5.0)
# A model may predict no light at all, which has no logarithm.
_DARKEST = 1e-3
# Lighter, redder, yellower: each moves a white paper by about one unit of Lab.
_PAPER_TINTS: Floats = np.array(
    [
        np.full(len(WAVELENGTHS), 0.027),
        -0.014 * np.exp(-(((WAVELENGTHS - 530) / 40) ** 2)),
        -0.02 / (1 + np.exp((WAVELENGTHS - 480) / 15)),
    ]
)


def _bulge(coverage: Floats) -> Floats:
    """The share of a mid-tone's gain that each dot gets."""
    return 4 * coverage * (1 - coverage)


def shifts(coverage: Floats, root: Floats, prior: Prior) -> Floats:
    """The ways in which an update may move the root spectra (patches, bands) that a model predicts.

    They are (patches, bands, ways), each at a size that would be no surprise. A strip has too few patches to show a
    shift colour by colour, but it shows how much of each of these there is. Stored updates hold one size for each
    way, so none may be changed or moved.
    """
    tone, level = coverage.T[..., None, None], root[..., None]
    gain_curves = _bulge(tone) * (1 - 2 * tone) ** np.arange(3) * (0.03, 0.02, 0.01)
    dot_gain = prior.slopes(coverage)[..., None] * gain_curves
    # A thicker film absorbs more in every band, and another batch of ink in some.
    film = prior.thickenings(coverage)[..., None] * np.c_[np.full(len(_BANDS), 0.05), 0.01 * _BANDS]
    return np.concatenate(
        [
            # Deep shadows are mostly light from the surface, which no ink alters.
            np.concatenate([*dot_gain, *film], axis=2) * level / (level + 0.1),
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


class Part(IntEnum):
    """What moves. The units are density, points of dot area, Lab, and thousandths of reflectance."""

    FILM = 0
    HIGHLIGHTS = 1
    MID_TONES = 2
    SHADOWS = 3
    PAPER = 4
    GLOSS = 5


@dataclass(frozen=True, eq=False)
class Response:
    """No real press follows the physics exactly, so after each main response come its variants: other ways in which
    the same fault may show. A fit lets a variant in only in proportion to its fault.
    """

    part: Part
    # The ink's position, or the paper's axis of Lab.
    owner: int
    # (patches, bands): the change in log reflectance for one unit.
    change: Floats
    # For a variant, how much of it to expect for each unit of its main response. 0 marks the main response.
    share: float = 0.0
    # Where set, `change` is the mean slope out to a fault of this size. The variant is then how that bends
    # away from the main response, which grows with the square of the fault.
    reach: float | None = None
    # Whether one ink key can bring it about in its own zone.
    by_zone: bool = False


def _slope(ramp: Floats) -> Floats:
    """Per point of tone, smoothed: the kinks from one step to the next are mostly the chart's noise."""
    nearness = np.exp(-0.5 * ((_TONES[:, None] - _TONES) / 7.5) ** 2)
    return np.asarray(nearness / nearness.sum(axis=1, keepdims=True) @ np.gradient(ramp, _TONES, axis=0))


def _bump(tones: Floats, start: float, peak: float, end: float) -> Floats:
    return np.asarray(np.sin(np.interp(tones, (start, peak, end), (0, np.pi / 2, np.pi))))[:, None]


class InkPhysics:
    """A simple press that prints like the baseline, and whose inks can be turned up and down.

    Tones are (patches, inks) in percent of ink. An RGB printer is taken as a press with the three opposite inks.
    """

    def __init__(self, baseline: PressModel, status: Status, inks: Inks = CMYK) -> None:
        self.inks, self._baseline = inks, baseline
        solids = 100 * corners(len(inks))
        spectra = self.predict(np.vstack([solids, np.kron(np.eye(len(inks)), _TONES[:, None])]))
        self._overprints = spectra[: len(solids)]
        self._ramps = spectra[len(solids) :].reshape(len(inks), len(_TONES), -1)
        self._press = Prior(np.zeros((2, len(inks))), np.sqrt(self._overprints))
        self.paper, self._solids = spectra[0], self._ramps[:, -1]
        # No chart has more than four solids on one another, so such overprints are a model's guesses.
        self._darkest = self._overprints[np.count_nonzero(solids, axis=1) <= 4].min(axis=0)
        self.paper_lab, self.darkest_lab = spectra_to_lab(np.array([self.paper, self._darkest]))
        # (bands, inks)
        self.filters: Floats = np.column_stack(
            [ink_filter(ink, self.paper, solid, status) for ink, solid in zip(inks, self._solids, strict=True)]
        )
        inked = np.sqrt(self.paper) - np.sqrt(self._ramps)
        solid = inked[:, -1:]
        self._coverages = ((inked * solid).sum(axis=2) / ((solid**2).sum(axis=2) + 1e-9)).clip(0, 1)
        self._ramp_slopes = [_slope(np.log(ramp)) for ramp in self._ramps]
        self._coverage_slopes = [100 * _slope(coverage) for coverage in self._coverages]
        self._films = [self._film_models(*pair) for pair in enumerate(self._press.thickenings(solids / 100))]

    def inked(self, tones: Floats) -> Floats:
        """A file's tones as percent of ink, and the other way round."""
        return 100 - tones if self.inks == RGB else tones

    def predict(self, tones: Floats) -> Floats:
        return self._baseline.predict(self.inked(tones)).clip(_DARKEST)

    def _density(self, ink: int, spectrum: Floats) -> float:
        return float(density_through(spectrum, self.filters[:, ink]))

    def _film_models(self, ink: int, trapped: Floats) -> Floats:
        """(3, overprints, bands): how the overprints' roots move with the solid's density, on three views of a film.

        It is clear; or most of the darkest colour's light turns back before it meets the ink; or it absorbs
        on each overprint as it does there now, which `trapped` gives.
        """
        roots, solid = self._press.primaries, self._solids[ink]
        has_ink = (np.arange(len(roots)) & len(roots) >> ink + 1 > 0)[:, None]

        def under(surface: Floats) -> Floats:
            absorbed = np.log(((solid - surface) / (self.paper - surface)).clip(_DARKEST, 1))
            return np.asarray(has_ink * (self._overprints - surface).clip(0) * absorbed / (2 * roots))

        models = np.array([under(0 * self._darkest), under(0.8 * self._darkest), trapped])
        alone, weights = len(roots) >> ink + 1, self.filters[:, ink]
        gained = -(2 * roots[alone] * models[:, alone]) @ weights / (solid @ weights) / np.log(10)
        return np.asarray(models / gained.clip(0.01)[:, None, None])

    def responses(self, tones: Floats) -> Iterator[Response]:
        """One at a time, so that a large chart never holds them all in every band."""
        coverage = np.column_stack([np.interp(t, _TONES, c) for t, c in zip(tones.T, self._coverages, strict=True)])
        areas = demichel(coverage)
        root = areas @ self._press.primaries
        for ink, slope in enumerate(self._press.slopes(coverage) / root):
            own = coverage[:, ink, None]
            on_others = 1 - np.delete(1 - coverage, ink, axis=1).prod(axis=1, keepdims=True)
            absorbed = -2 * np.log(1 - own * slope)
            yield from self._film_responses(ink, 2 * (areas @ self._films[ink]) / root, absorbed, on_others)
            yield from self._dot_responses(ink, tones[:, ink], own, slope, on_others)
        inked = 1 - (1 - coverage).prod(axis=1, keepdims=True)
        for axis, tint in enumerate(_PAPER_TINTS):
            yield Response(Part.PAPER, axis, np.broadcast_to(tint, root.shape))
            # Ink keeps ultraviolet from a brightener, so a paper's change may fade under it.
            yield Response(Part.PAPER, axis, -inked * tint, 0.6)
        yield Response(Part.GLOSS, 0, 1e-3 / root**2)
        yield Response(Part.GLOSS, 0, np.log(1 + 0.02 / root**2) / 20, 1 / 20, reach=20)

    def _film_responses(self, ink: int, films: Floats, absorbed: Floats, on_others: Floats) -> Iterator[Response]:
        clear, veiled, trapped = films
        main, solid = films.mean(axis=0), self._solids[ink]
        bare, full = self._density(ink, self.paper), self._density(ink, solid)
        density = max(full - bare, 0.1)
        # What the solid would gain in density from a film twice as thick, if the slope held.
        doubled = max(100 * (self._density(ink, solid * (solid / self.paper) ** 0.01) - full), 0.01)
        yield Response(Part.FILM, ink, main, by_zone=True)
        yield Response(Part.FILM, ink, veiled - clear, 0.7)
        yield Response(Part.FILM, ink, trapped - clear, 0.7)
        yield Response(Part.FILM, ink, main * on_others, 0.25)
        # The tints darken as if the ink were spread evenly over them.
        yield Response(Part.FILM, ink, absorbed / doubled - trapped, 0.6, by_zone=True)
        yield Response(Part.FILM, ink, absorbed / density, 1 / density, reach=-density, by_zone=True)

    def _dot_responses(
        self, ink: int, tones: Floats, coverage: Floats, slope: Floats, on_others: Floats
    ) -> Iterator[Response]:
        """`slope` is how the root spectrum moves with the ink's coverage, relative to itself."""

        def wider(shape: Floats, points: float) -> Floats:
            return np.asarray(
                2 * np.log(1 + slope * ((coverage + shape * points / 100).clip(0, 1) - coverage)) / points
            )

        x, per_point = tones[:, None] / 100, 2 * slope / 100
        main = per_point * _bulge(x)
        # A plate curve moves a tone along the ink's own ramp.
        steps = self._ramp_slopes[ink]
        below = np.minimum(tones // 5, len(steps) - 2).astype(int)
        along_ramp = _bulge(x) * (steps[below] + (20 * x - below[:, None]) * (steps[below + 1] - steps[below]))
        steepness = np.interp(100 * x, _TONES, self._coverage_slopes[ink])
        yield Response(Part.MID_TONES, ink, main, by_zone=True)
        yield Response(Part.MID_TONES, ink, main * (2 * x - 1), 0.5)
        yield Response(Part.MID_TONES, ink, main * (2 * x - 1) ** 2, 0.6)
        yield Response(Part.MID_TONES, ink, main * on_others, 0.15)
        yield Response(Part.MID_TONES, ink, main * (steepness - 1), 0.8)
        yield Response(Part.MID_TONES, ink, along_ramp - main * steepness, 0.6)
        yield Response(Part.MID_TONES, ink, wider(_bulge(x), 15), 1 / 15, reach=15)

        yield Response(Part.HIGHLIGHTS, ink, per_point * _bump(tones, 0, 10, 35))
        yield Response(Part.HIGHLIGHTS, ink, per_point * _bump(tones, 10, 25, 45), 0.4)
        yield Response(Part.SHADOWS, ink, per_point * _bump(tones, 55, 80, 100))
        yield Response(Part.SHADOWS, ink, per_point * _bump(tones, 50, 62, 80), 0.3)
        yield Response(Part.SHADOWS, ink, per_point * _bump(tones, 80, 90, 100), 0.3)
        yield Response(Part.SHADOWS, ink, wider(_bump(tones, 55, 80, 100), 10), 1 / 10, reach=10)
