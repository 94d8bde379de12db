"""The Gaussian process's covariance between halftones, and its tuning by marginal likelihood.

The covariance is a sum of terms, each a product of one-ink covariances, as Demichel's areas are
products. A one-ink covariance is a small table over tone steps, so that a whole matrix is a few
interpolations, and its gradient needs only the table's.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from qcd.layout import Floats

Reals = NDArray[np.floating[Any]]
AtSteps = tuple[Reals, Reals]

_STEPS: Floats = np.linspace(0, 1, 41)

# Each ink's settings, as (the usual value, how far presses differ). Sizes and lengths are logarithms.
_INK_SETTINGS = {
    "main": (-0.4, 0.7),
    "linear": (-1.3, 1.5),
    "solid": (0.0, 1.0),
    "smooth": (-0.7, 1.5),
    "smooth_length": (-0.7, 1.0),
    "kinks": (-5.5, 2.0),
    "kink_length": (-1.0, 1.5),
    "mixed": (-0.3, 0.7),
    "mixed_length": (-0.6, 1.0),
    "local": (-1.2, 0.7),
    "local_length": (-1.3, 1.0),
    "warp": (0.0, 0.7),
    "tilt": (0.0, 0.7),
    "midtones": (-0.2, 0.5),
}
_TERM_SIZES = ("main", "mixed", "local")
# The log of the noise, and the powers of lightness by which noise and signal grow.
_OVERALL_SETTINGS = {"noise": (-3.0, 3.0), "noise_power": (-0.7, 1.0), "signal_power": (0.0, 0.7)}
# How far one ink's setting strays from the others', as a share of how far presses differ.
_INK_SHARE = 0.5
# Keeps the covariance positive definite on data with no noise, as a share of each patch's variance.
_JITTER = 1e-4
# The step by which the tables' slopes are found.
_NUDGE = 1e-3
# Tuning works on this many rows of the covariance at a time, which stay in the processor's cache.
_BLOCK_ROWS = 48


def tone_weights(tones: Floats, steps: Floats) -> Floats:
    """The weights that interpolate linearly between evenly spaced steps, on a new last axis."""
    return np.asarray((1 - np.abs(tones[..., None] - steps) * (len(steps) - 1)).clip(0))


class Sites:
    """Patches as the covariance sees them."""

    def __init__(self, coverage: Floats, lightness: Floats) -> None:
        # Single precision halves the time, and its rounding is far below the jitter.
        self.tones = tone_weights(coverage.T, _STEPS).astype(np.float32)
        self.lightness = lightness
        place = coverage.T * (len(_STEPS) - 1)
        self.step = np.minimum(place.astype(np.intp), len(_STEPS) - 2)
        self.past_step = (place - self.step).astype(np.float32)


class Kernel(msgspec.Struct, frozen=True, eq=False):
    # (term, ink, step, step)
    tables: Floats
    log_noise: float
    noise_power: float
    signal_power: float

    def at_steps(self, sites: Sites) -> AtSteps:
        """Each one-ink covariance with the sites, and its rise to the next step: (ink, step, term, site)."""
        tables = np.ascontiguousarray(self.tables.transpose(1, 2, 0, 3), np.float32)
        at_step = tables.reshape(len(tables), -1, len(_STEPS)) @ sites.tones.swapaxes(1, 2)
        at_step = at_step.reshape(*tables.shape[:3], -1)
        return at_step, np.diff(at_step, axis=1)

    def between(self, a: Sites, b: Sites, b_at_steps: AtSteps | None = None, *, upper: bool = False) -> Reals:
        """The covariance (a, b) without noise. With `upper`, only the upper triangle is sure to be filled in.

        Each row is interpolated by itself, so that a patch's result never depends on which others are asked for.
        """
        at_step, rise = b_at_steps or self.at_steps(b)
        total = np.zeros((len(a.lightness), len(b.lightness)), np.float32)
        amplitude_a, amplitude_b = (self.amplitude(sites).astype(np.float32) for sites in (a, b))
        # In blocks that stay in the processor's cache.
        for start in range(0, len(total), 16):
            rows, columns = slice(start, start + 16), slice(start if upper else 0, None)
            terms = amplitude_a[rows, None, None]
            for ink, steps in enumerate(a.step[:, rows]):
                factor = rise[ink, steps, :, columns]
                factor *= a.past_step[ink, rows, None, None]
                factor += at_step[ink, steps, :, columns]
                factor *= terms
                terms = factor
            total[rows, columns] = terms.sum(axis=1) * amplitude_b[columns]
        return total

    def amplitude(self, sites: Sites) -> Reals:
        return np.exp(self.signal_power * sites.lightness)

    def noise(self, sites: Sites) -> Reals:
        return np.exp(self.log_noise + self.noise_power * sites.lightness)

    def variance(self, sites: Sites) -> Reals:
        """The variance of one measurement, before any other is known."""
        inks, step, past = np.arange(len(sites.step))[:, None], sites.step, sites.past_step.astype(float)
        low, both, high = (self.tables[:, inks, step + row, step + column] for row, column in ((0, 0), (0, 1), (1, 1)))
        signal = ((1 - past) ** 2 * low + 2 * past * (1 - past) * both + past**2 * high).prod(axis=1).sum(axis=0)
        return np.asarray(signal * self.amplitude(sites) ** 2 * (1 + _JITTER) + self.noise(sites))

    def covariance(self, sites: Sites, at_steps: AtSteps | None = None) -> Reals:
        """Among measurements, noise included. Only its upper triangle holds, which is all that a solver reads."""
        covariance = self.between(sites, sites, at_steps, upper=True)
        np.fill_diagonal(covariance, self.variance(sites))
        return covariance


def invert(covariance: Reals) -> tuple[Floats, float]:
    """The whole inverse and the log determinant, from the upper triangle."""
    factor, failed = lapack.dpotrf(covariance.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse, log_determinant


def matern(distance: Floats) -> Floats:
    """Matérn 5/2, of a distance in lengths."""
    scaled = distance * 5**0.5
    return np.asarray((1 + scaled + scaled * scaled / 3) * np.exp(-scaled))


def _tables(settings: Floats) -> Floats:
    """From (trial, setting, ink) to (trial, term, ink, step, step)."""
    plain = dict(zip(_INK_SETTINGS, settings.swapaxes(0, 1)[..., None, None], strict=True))
    size = {name: np.exp(value) for name, value in plain.items()}

    def outer(column: Floats) -> Floats:
        return column * column.swapaxes(-1, -2)

    tone = _STEPS[:, None].astype(settings.dtype)
    warped = tone + tone * (1 - tone) * plain["warp"]
    apart = np.abs(warped - warped.swapaxes(-1, -2))
    # The product of the inks' linear parts is a covariance on Demichel's areas.
    linear = size["linear"] * (outer(1 - warped) + size["solid"] * outer(warped))
    curve = size["smooth"] * matern(apart / size["smooth_length"])
    curve += size["kinks"] * np.exp(-np.abs(tone - tone.T) / size["kink_length"])
    near = apart * 3**0.5 / size["local_length"]
    terms = [
        size["main"] * (1 + linear + curve * outer((4 * tone * (1 - tone) + 0.15) ** plain["midtones"])),
        size["mixed"] * matern(apart / size["mixed_length"]),
        size["local"] * (1 + near) * np.exp(-near),
    ]
    # The floor keeps products of four clear of underflow in single precision.
    return np.asarray(np.stack(terms, axis=1) * outer(np.exp(plain["tilt"] * (tone - 0.5)))[:, None] + 1e-7)


def usual_kernel(inks: int, warp: float) -> Kernel:
    """The kernel before any measurement. A positive `warp` expects colour to change faster in the highlights."""
    settings = np.array([[warp if name == "warp" else usual] * inks for name, (usual, _) in _INK_SETTINGS.items()])
    return Kernel(_tables(_per_ink(inks) * settings[None])[0], *(usual for usual, _ in _OVERALL_SETTINGS.values()))


def _per_ink(inks: int) -> Floats:
    """A factor for each setting. A term's size is a product over the inks, and the usual values are for four."""
    return np.array([[4 / inks if name in _TERM_SIZES else 1.0] for name in _INK_SETTINGS])


class Tuner:
    """Searches for a kernel's settings. A point gives their departures, in units of how far presses differ."""

    _usual, _spread = np.array(list(_INK_SETTINGS.values())).T[..., None]
    _usual_overall, _spread_overall = np.array(list(_OVERALL_SETTINGS.values())).T

    def __init__(self, coverage: Floats, lightness: Floats) -> None:
        self.sites = Sites(coverage, lightness)
        inks = coverage.shape[1]
        # A setting is a part common to the inks plus a part of each ink's own.
        self._to_inks = np.vstack([np.ones(inks), _INK_SHARE * np.eye(inks)])
        self._per_ink = _per_ink(inks)
        self.size = len(_OVERALL_SETTINGS) + (1 + inks) * len(_INK_SETTINGS)

    def search(self, targets: Floats, trials: int, start: Floats | None = None) -> Floats:
        from scipy.optimize import minimize

        if start is None:
            start = np.zeros(self.size)
        options = {"maxfun": trials, "maxiter": trials}
        return np.asarray(minimize(self.cost, start, (targets,), "L-BFGS-B", jac=True, options=options).x)

    def kernel(self, point: Floats) -> Kernel:
        overall = self._usual_overall + self._spread_overall * point[:3].clip(-4, 4)
        return Kernel(_tables(self._settings(point)[None])[0], *overall.tolist())

    def _settings(self, point: Floats) -> Floats:
        strays = (point[3:].reshape(len(_INK_SETTINGS), -1) @ self._to_inks).clip(-4, 4)
        return np.asarray(self._per_ink * (self._usual + self._spread * strays))

    def cost(self, point: Floats, targets: Floats) -> tuple[float, Floats]:
        """Minus the log posterior, with each column of targets at its own best scale, and its gradient.

        `targets` is (patch, column, part), and a column's parts add in squares.
        """
        kernel, sites = self.kernel(point), self.sites
        blocks = list(self._upper_blocks(kernel))
        covariance = np.zeros((len(targets), len(targets)))
        for start, _, terms in blocks:
            covariance[start : start + _BLOCK_ROWS, start:] = terms.sum(axis=0)
        np.fill_diagonal(covariance, covariance.diagonal() * (1 + _JITTER) + kernel.noise(sites))
        inverse, log_determinant = invert(covariance)
        weights = np.tensordot(inverse, targets, 1)
        scales = (weights * targets).sum(axis=2).mean(axis=0) + 1e-12
        cost = (len(targets) * np.log(scales).mean() + log_determinant) / 2

        # Each `by_` is the cost's slope by something. An entry above the diagonal stands for its mirror image too.
        pulls = (weights / np.sqrt(scales * len(scales))[:, None]).reshape(len(targets), -1)
        inverse -= pulls @ pulls.T
        by_covariance = np.triu(inverse.astype(np.float32))
        by_noise = by_covariance.diagonal() / 2 * kernel.noise(sites)
        np.fill_diagonal(by_covariance, by_covariance.diagonal() / 2 * (1 + _JITTER))
        by_table, by_signal_power = np.zeros(kernel.tables.shape, np.float32), 0.0
        for start, factors, terms in blocks:
            rows, columns = slice(start, start + _BLOCK_ROWS), slice(start, None)
            terms *= by_covariance[rows, columns]
            by_signal_power += (terms.sum(axis=0) * (sites.lightness[rows, None] + sites.lightness[columns])).sum()
            by_factor = np.divide(terms[:, None], factors, out=factors)
            by_table += sites.tones[:, rows].swapaxes(1, 2) @ (by_factor @ sites.tones[:, columns])
        by_overall = np.array([by_noise.sum(), by_noise @ sites.lightness, by_signal_power])
        # The tables' own slopes by differences, for which single precision is enough and much quicker.
        nudges = _NUDGE * np.eye(len(_INK_SETTINGS) + 1, len(_INK_SETTINGS))[..., None]
        nudged = _tables((self._settings(point) + nudges).astype(np.float32))
        by_setting = np.einsum("stiab,tiab->si", nudged[:-1] - nudged[-1], by_table) / _NUDGE
        gradient = np.append(
            by_overall * self._spread_overall, by_setting * self._spread * self._per_ink @ self._to_inks.T
        )
        return float(cost + point @ point / 2), gradient + point

    def _upper_blocks(self, kernel: Kernel) -> Iterator[tuple[int, Reals, Reals]]:
        """The covariance from its diagonal on, some rows at a time.

        Gives the first row, the one-ink covariances (term, ink, row, column) and the terms (term, row, column).
        """
        tones, amplitude = self.sites.tones, kernel.amplitude(self.sites).astype(np.float32)
        with_steps = tones @ kernel.tables.astype(np.float32)
        for start in range(0, len(amplitude), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            factors = with_steps[:, :, rows] @ tones[:, start:].swapaxes(1, 2)
            yield start, factors, factors.prod(axis=1) * (amplitude[rows, None] * amplitude[start:])
