"""Regression on physical effects that act on every band at once, beside a Gaussian process for each band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from qcd.layout import Floats, Positions

_WEIGHING_ROUNDS = 6
# The usual size of a kind of effect counts for this many well-measured effects.
_USUAL_WEIGHT = 1.5
# No real chart has needed more than this many times the usual size.
_WIDEST = 6.0
# A handful of patches can be fitted exactly, but no instrument reads root reflectance closer than 0.0001.
_LEAST_SCALE = 1e-8
# Random draws that stand for the doubt about the effects' sizes.
_DRAWS = 6


@dataclass(frozen=True, eq=False)
class EffectFit:
    sizes: Floats
    # (patch, column): each target less its prediction from the other patches, in closed form.
    left_out: Floats


def fit_effects(effects: Floats, targets: Floats, inverses: Sequence[Floats], scales: Floats) -> EffectFit:
    """Generalised least squares, with a standard normal prior on each effect's size.

    `effects` is (patch, column, effect). Column j of `targets` has covariance `scales[j] * inv(inverses[j])`.
    """
    count = effects.shape[2]
    pairs = list(enumerate(zip(inverses, scales, strict=True)))
    weighted = np.stack([inverse @ effects[:, j] / scale for j, (inverse, scale) in pairs], axis=1)
    precision = weighted.reshape(-1, count).T @ effects.reshape(-1, count) + np.eye(count)
    pull = np.tensordot(targets, weighted)
    spread = np.linalg.inv(precision)
    sizes = spread @ pull
    rest = targets - effects @ sizes
    weights = np.stack([inverse @ rest[:, j] / scale for j, (inverse, scale) in pairs], axis=1)
    # Each patch's block of the joint precision, so that leaving it out refits the effects too.
    own = np.stack([inverse.diagonal() / scale for _, (inverse, scale) in pairs], axis=1)
    shared = (weighted.reshape(-1, count) @ spread).reshape(weighted.shape) @ weighted.swapaxes(1, 2)
    left_out = np.linalg.solve(own[..., None] * np.eye(len(scales)) - shared, weights[..., None])[..., 0]
    return EffectFit(sizes, left_out)


@dataclass(frozen=True, eq=False)
class Weighing:
    # The standard deviation of each kind of effect's sizes, and the scale of each column's covariance.
    spreads: Floats
    scales: Floats
    # (patch, column, part): what the effects leave, then parts whose squares add up to the doubt about that.
    rest: Floats


def weigh_effects(
    effects: Floats, kinds: Positions, targets: Floats, inverses: Sequence[Floats], last: Weighing | None
) -> Weighing:
    """How much of the targets is due to each kind of effect, by MacKay's fixed point for the marginal likelihood."""
    both = np.ascontiguousarray(np.concatenate([effects, targets[..., None]], axis=2).swapaxes(0, 1))
    products = np.array([column.T @ (inverse @ column) for column, inverse in zip(both, inverses, strict=True)])
    grams, pulls, squares = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1]
    spreads = last.spreads if last else np.ones(kinds.max() + 1)
    scales = squares / len(targets) / 4 + _LEAST_SCALE
    for _ in range(_WEIGHING_ROUNDS):
        precision = np.tensordot(1 / scales, grams, 1) + np.diag(spreads[kinds] ** -2.0)
        half = solve_triangular(np.linalg.cholesky(precision), np.eye(len(kinds)), lower=True).T
        doubt = half @ half.T
        sizes = doubt @ (1 / scales @ pulls)
        determined = np.bincount(kinds, 1 - doubt.diagonal() / spreads[kinds] ** 2)
        spreads = np.sqrt((np.bincount(kinds, sizes**2) + _USUAL_WEIGHT) / (determined + _USUAL_WEIGHT))
        spreads = spreads.clip(max=_WIDEST)
        left = squares - 2 * pulls @ sizes + grams @ sizes @ sizes
        scales = left.clip(0) / (len(targets) - np.tensordot(grams, doubt) / scales).clip(1) + _LEAST_SCALE
    draws = half @ np.random.default_rng(0).standard_normal((len(sizes), _DRAWS))
    rest = np.concatenate([(targets - effects @ sizes)[..., None], effects @ draws / _DRAWS**0.5], axis=2)
    return Weighing(spreads, scales, rest)
