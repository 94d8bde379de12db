"""Regression on physical effects that act on every band at once, beside a Gaussian process for each band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcd.layout import Floats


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
