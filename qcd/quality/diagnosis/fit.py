"""Fits the change in each ink, each ink key, the paper and the surface to all patches, by Bayesian least squares.

Differences of logs are scaled so that a small one is in units of Lab. The whole sheet has an amount of every
response, and each zone has amounts of its own for the few that an ink key can move.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dposv, dtrtrs

from qcd.layout import Floats, Mask, Positions
from qcd.models.physics import Part
from qcd.quality.diagnosis.gauges import TO_LAB, Gauges
from qcd.quality.diagnosis.target import PATCH_NOISE

# For each `Part`: the most that is believed without evidence, a common fault, and a good run's wander. What has
# no such width is let in only as far as the sheet shows it, so that it does not blur the other figures.
_WIDEST = np.array([0.5, 0.0, 15.0, 0.0, 1.5, 0.0])
_COMMON = np.array([0.1, 3.0, 3.0, 3.0, 1.0, 1.0])
_WANDER = np.array([0.02, 0.3, 0.8, 0.3, 0.2, 0.1])
# The last two, for one zone's difference from the whole sheet.
_COMMON_KEY = np.array([0.2, 0.0, 1.0])
_WANDER_KEY = np.array([0.03, 0.0, 0.4])
# The inks' filters tie the fit to density. They count for less than Lab, whose noise they partly repeat.
_FILTER_WEIGHT = 0.4
# About how many amounts a fit settles, which its misfit has lost as degrees of freedom.
_SETTLED = 8
_MOST_ROUNDS = 6
_FROM_LAB = np.linalg.inv(TO_LAB)


@dataclass(frozen=True, eq=False)
class Solution:
    # (responses,), and (zones, responses that are by zone).
    amounts: Floats
    keys: Floats
    # The upper Cholesky factor of the inverse covariance of `amounts`. What lies below its diagonal means nothing.
    factor: Floats
    # For each zone, the covariance of its `keys` if `amounts` were known.
    key_covariance: Floats
    # (patches,): the distance in Lab that the fit leaves.
    leftover: Floats

    def spread(self, slopes: Floats) -> Floats:
        """The standard deviations of figures that have these slopes (figures, responses)."""
        whitened = dtrtrs(self.factor, slopes.T, trans=1)[0]
        return np.asarray(np.sqrt(np.einsum("rf,rf->f", whitened, whitened)))


@dataclass(frozen=True, eq=False)
class _Equations:
    """Of the patches that count: `weights` is 0 for the others."""

    weights: Floats
    # (responses, responses), and each zone's rows of that for its own responses.
    information: Floats
    by_zone: Floats


class Fitter:
    """All that can be worked out once for a layout and its reference.

    `effects` is (responses, patches, channels) and `logs` the reference's (patches, channels), with three channels
    where there are no spectra to compare. `in_zone` is (zones, patches).
    """

    def __init__(self, gauges: Gauges, effects: Floats, logs: Floats, weights: Floats, in_zone: Mask) -> None:
        self._responses, self._logs, self.in_zone = gauges.responses, logs, in_zone
        self._thirds = np.exp(logs / 3) / 3
        self._scale = block_diag(TO_LAB, 116 * _FILTER_WEIGHT * np.eye(logs.shape[1] - 3))
        self._design = (effects * self._thirds) @ self._scale
        self._flat = self._design.reshape(len(effects), -1)
        self._local = self._responses.by_zone
        self._local_mains = np.searchsorted(self._local, self._responses.mains[self._local])
        # (patches, responses that are by zone, channels)
        self._key_design = self._design[self._local].swapaxes(0, 1).copy() if len(in_zone) else np.empty(0)
        self._all = self._equations(weights)

    def observe(self, logs: Floats) -> Floats:
        """(patches, channels), of which the first three are nearly ΔL*, Δa* and Δb*."""
        return np.asarray(((logs - self._logs) * self._thirds) @ self._scale)

    def effect(self, amounts: Floats, keys: Floats | None = None) -> Floats:
        """What `observe` would give for these amounts."""
        whole = (amounts @ self._flat).reshape(self._logs.shape)
        if keys is not None and len(keys):
            whole += ((self.in_zone.T @ keys)[:, None] @ self._key_design)[:, 0]
        return np.asarray(whole)

    def to_logs(self, effect: Floats) -> Floats:
        """The first three channels of effects (..., patches, channels), as differences of logs."""
        return np.asarray(effect[..., :3] @ _FROM_LAB / self._thirds[:, :3])

    def _equations(self, weights: Floats) -> _Equations:
        weighted = self._design * weights[:, None]
        flat = weighted.reshape(len(weighted), -1)
        by_zone = np.empty((len(self.in_zone), len(self._local), len(flat)))
        for zone, rows in enumerate(self.in_zone):
            own = weighted[:, rows].reshape(len(flat), -1)
            by_zone[zone] = own[self._local] @ own.T
        return _Equations(weights, flat @ flat.T, by_zone)

    def solve(self, observed: Floats, kept: Mask | None = None) -> Solution:
        equations = self._all if kept is None else self._equations(self._all.weights * kept)
        squares = equations.weights[:, None] ** 2
        pull = observed * squares
        evidence = self._flat @ pull.ravel()
        zones, parts = len(self.in_zone), self._responses.parts
        key_evidence = self.in_zone @ (self._key_design @ pull[..., None])[..., 0] if zones else np.empty((0, 0))
        freedom = max(observed.shape[1] * np.count_nonzero(squares) - _SETTLED - zones * len(self._local) / 4, 3)

        # Each round sets how far the variants may go from the sizes of fault that the last one found.
        sizes, variance = _COMMON[parts], PATCH_NOISE**2
        key_sizes = np.tile(_COMMON_KEY[parts[self._local]], (zones, 1))
        keys: Floats = np.empty((0, len(self._local)))
        inverses: Floats = np.empty((0, len(self._local), len(self._local)))
        for round_ in range(_MOST_ROUNDS):
            stiffness = variance / self._prior(slice(None), sizes, _WIDEST[parts]) ** 2
            matrix, wanted = equations.information + np.diag(stiffness), evidence
            if zones:
                # A zone's amounts meet no other zone's, so they are solved apart and taken out of the whole sheet's.
                key_stiffness = variance / self._prior(self._local, key_sizes, 0.0) ** 2
                own = equations.by_zone[..., self._local] + key_stiffness[..., None] * np.eye(len(self._local))
                inverses = np.asarray(np.linalg.inv(own), float)
                coupling = (inverses @ equations.by_zone).reshape(-1, len(parts))
                matrix = matrix - equations.by_zone.reshape(coupling.shape).T @ coupling
                wanted = evidence - key_evidence.ravel() @ coupling
            factor, amounts, _ = dposv(matrix, wanted)
            if zones:
                keys = (inverses @ key_evidence[..., None])[..., 0] - (coupling @ amounts).reshape(zones, -1)
            left = observed - self.effect(amounts, keys)
            assumed, assumed_keys, assumed_variance = sizes, key_sizes, variance
            variance = max(float(np.vdot(left * squares, left)) / freedom, PATCH_NOISE**2)
            sizes = np.hypot(amounts[self._responses.mains], _WANDER[parts])
            if zones:
                key_sizes = np.hypot(keys[:, self._local_mains], _WANDER_KEY[parts[self._local]])
            # Settled, when no fault has turned out much larger than was allowed for.
            steady = round_ and 0.5 < variance / assumed_variance < 2
            if steady and (sizes < 1.5 * assumed).all() and (key_sizes < 2 * assumed_keys).all():
                break
        leftover = np.sqrt(np.einsum("pc,pc->p", left[:, :3], left[:, :3]))
        return Solution(amounts, keys, factor / assumed_variance**0.5, inverses * assumed_variance, leftover)

    def _prior(self, responses: Positions | slice, sizes: Floats, widest: Floats | float) -> Floats:
        """The standard deviations of these responses' amounts, given the size of each one's main response."""
        shares, powers = self._responses.shares[responses], self._responses.powers[responses]
        return np.asarray(np.where(shares > 0, shares * sizes**powers, np.maximum(widest, sizes)).clip(1e-5, 1e3))

    def doubt(self, solution: Solution, positions: Positions) -> Floats:
        """How far, in Lab, the whole sheet's uncertainty could move these patches."""
        rows = self._design[:, positions, :3].reshape(len(self._design), -1)
        return np.asarray(np.linalg.norm(solution.spread(rows.T).reshape(-1, 3), axis=1))

    def key_evidence(self) -> Floats:
        """(patches, inks): how much each patch tells of each ink's density, as an inverse variance."""
        films = self._design[(self._responses.parts == Part.FILM) & (self._responses.shares == 0)]
        return np.asarray(np.square(films * self._all.weights[:, None] / PATCH_NOISE).sum(axis=2).T)
