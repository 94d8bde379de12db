"""Fits the change in each ink, each ink key, the paper and the surface to all patches, by Bayesian least squares.

Differences of logs are scaled so that a small one is in units of Lab. The whole sheet has an amount of every
response, and each zone has amounts of its own for the few that an ink key can move.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from qcd.colorimetry.cie import FROM_LAB, TO_LAB, lengths
from qcd.layout import Floats, Mask, Positions
from qcd.models.physics import Part
from qcd.quality.diagnosis.gauges import Gauges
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
# Priors are kept between these, so that the equations can always be solved.
_NARROWEST, _BROADEST = 1e-5, 1e3


@dataclass(frozen=True, eq=False)
class Solution:
    # (responses,), and (zones, responses that are by zone).
    amounts: Floats
    keys: Floats
    # The lower Cholesky factor of the normal equations of `amounts`, and the variance of the noise that they assume.
    factor: Floats
    variance: float
    # For each zone, the covariance of its `keys` if `amounts` were known.
    key_covariance: Floats
    # (patches,): the distance in Lab that the fit leaves.
    leftover: Floats

    def spread(self, slopes: Floats) -> Floats:
        """The standard deviations of figures that have these slopes (figures, responses)."""
        whitened = dtrtrs(self.factor, slopes.T, lower=1)[0]
        return np.asarray(np.sqrt(self.variance * np.square(whitened).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class _Equations:
    """Of the patches that count: `weights` is 0 for the others."""

    weights: Floats
    # The squared weights, (patches, channels), and the degrees of freedom that a fit leaves.
    squares: Floats
    freedom: float
    # (responses, responses), and each zone's rows of that for its own responses.
    information: Floats
    by_zone: Floats


@dataclass(frozen=True, eq=False)
class _Round:
    """The equations made ready to solve, for faults of certain sizes and noise of a certain variance."""

    sizes: Floats
    key_sizes: Floats
    variance: float
    factor: Floats
    # Each zone's own equations inverted, and how its amounts follow the whole sheet's.
    inverses: Floats
    coupling: Floats


class Fitter:
    """All that can be worked out once for a layout and its reference.

    `effects` is (responses, patches, channels) and `logs` the reference's (patches, channels), with three channels
    where there are no spectra to compare. `in_zone` is (zones, patches).
    """

    def __init__(self, gauges: Gauges, effects: Floats, logs: Floats, weights: Floats, in_zone: Mask) -> None:
        self._responses, self._logs, self.in_zone = gauges.responses, logs, in_zone
        self._zone_weights = in_zone.astype(float)
        self._thirds = np.exp(logs / 3) / 3
        self._scale = block_diag(TO_LAB, 116 * _FILTER_WEIGHT * np.eye(logs.shape[1] - 3))
        self._design = (effects * self._thirds) @ self._scale
        self._flat = self._design.reshape(len(effects), -1)
        self._local = self._responses.by_zone
        self._local_mains = np.searchsorted(self._local, self._responses.mains[self._local])
        # (patches, responses that are by zone, channels)
        self._key_design = self._design[self._local].swapaxes(0, 1).copy() if len(in_zone) else np.empty(0)
        parts = self._responses.parts
        self._wander, self._key_wander = _WANDER[parts], _WANDER_KEY[parts[self._local]]
        is_main = self._responses.shares == 0
        # A response's prior is its share of a power of its main response's size, but no less than its floor.
        self._priors = np.array(
            [
                np.where(is_main, 1, self._responses.shares),
                self._responses.powers,
                (is_main * _WIDEST[parts]).clip(_NARROWEST),
            ]
        )
        self._all = self._equations(weights)
        # No sheet bears on the first round's equations.
        self._first = self._first_round(self._all)

    def observe(self, logs: Floats) -> Floats:
        """(patches, channels), of which the first three are nearly ΔL*, Δa* and Δb*."""
        return np.asarray(((logs - self._logs) * self._thirds) @ self._scale)

    def effect(self, amounts: Floats, keys: Floats | None = None) -> Floats:
        """What `observe` would give for these amounts."""
        whole = (amounts @ self._flat).reshape(self._logs.shape)
        if keys is not None and len(keys):
            whole += ((self._zone_weights.T @ keys)[:, None] @ self._key_design)[:, 0]
        return np.asarray(whole)

    def to_logs(self, effect: Floats) -> Floats:
        """The first three channels of effects (..., patches, channels), as differences of logs."""
        return np.asarray(effect[..., :3] @ FROM_LAB / self._thirds[:, :3])

    def _equations(self, weights: Floats) -> _Equations:
        weighted = self._design * weights[:, None]
        flat = weighted.reshape(len(weighted), -1)
        by_zone = np.empty((len(self.in_zone), len(self._local), len(flat)))
        for zone, rows in enumerate(self.in_zone):
            own = weighted[:, rows].reshape(len(flat), -1)
            by_zone[zone] = own[self._local] @ own.T
        squares = np.repeat(weights[:, None] ** 2, self._logs.shape[1], axis=1)
        freedom = max(np.count_nonzero(squares) - _SETTLED - len(self.in_zone) * len(self._local) / 4, 3)
        return _Equations(weights, squares, float(freedom), flat @ flat.T, by_zone)

    def solve(self, observed: Floats, kept: Mask | None = None) -> Solution:
        equations = self._all if kept is None else self._equations(self._all.weights * kept)
        round_ = self._first if kept is None else self._first_round(equations)
        pull, zones = observed * equations.squares, len(self.in_zone)
        evidence = self._flat @ pull.ravel()
        keys = key_sizes = key_evidence = np.empty((0, len(self._local)))
        if zones:
            key_evidence = self._zone_weights @ (self._key_design @ pull[..., None])[..., 0]
        # Each round sets how far the variants may go from the sizes of fault that the last one found.
        for number in range(1, _MOST_ROUNDS + 1):
            wanted = evidence - key_evidence.ravel() @ round_.coupling if zones else evidence
            amounts = dpotrs(round_.factor, wanted, lower=1)[0]
            if zones:
                alone = (round_.inverses @ key_evidence[..., None])[..., 0]
                keys = alone - (round_.coupling @ amounts).reshape(zones, -1)
                key_sizes = np.hypot(keys[:, self._local_mains], self._key_wander)
            left = observed - self.effect(amounts, keys)
            variance = max(float(np.vdot(left * equations.squares, left)) / equations.freedom, PATCH_NOISE**2)
            sizes = np.hypot(amounts[self._responses.mains], self._wander)
            if number == _MOST_ROUNDS or (number > 1 and _has_settled(round_, sizes, key_sizes, variance)):
                break
            round_ = self._round(equations, sizes, key_sizes, variance)
        covariance = round_.inverses * round_.variance
        return Solution(amounts, keys, round_.factor, round_.variance, covariance, lengths(left[:, :3]))

    def _first_round(self, equations: _Equations) -> _Round:
        parts = self._responses.parts
        key_sizes = np.tile(_COMMON_KEY[parts[self._local]], (len(self.in_zone), 1))
        return self._round(equations, _COMMON[parts], key_sizes, PATCH_NOISE**2)

    def _round(self, equations: _Equations, sizes: Floats, key_sizes: Floats, variance: float) -> _Round:
        """Each size is that of the response's main response."""
        shares, powers, floors = self._priors
        matrix = equations.information.copy()
        matrix.ravel()[:: len(matrix) + 1] += variance * _stiffness(shares * sizes**powers, floors)
        inverses = coupling = equations.by_zone
        if len(self.in_zone):
            # A zone's amounts meet no other zone's, so they are solved apart and taken out of the whole sheet's.
            local = self._local
            stiffness = variance * _stiffness(shares[local] * key_sizes ** powers[local], _NARROWEST)
            own = equations.by_zone[..., local] + stiffness[..., None] * np.eye(len(local))
            inverses = np.asarray(np.linalg.inv(own), float)
            coupling = (inverses @ equations.by_zone).reshape(-1, len(matrix))
            matrix -= equations.by_zone.reshape(coupling.shape).T @ coupling
        factor = dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)[0]
        return _Round(sizes, key_sizes, variance, factor, inverses, coupling)

    def doubt(self, solution: Solution, positions: Positions) -> Floats:
        """How far, in Lab, the whole sheet's uncertainty could move these patches."""
        rows = self._design[:, positions, :3].reshape(len(self._design), -1)
        return np.asarray(np.linalg.norm(solution.spread(rows.T).reshape(-1, 3), axis=1))

    def key_evidence(self) -> Floats:
        """(patches, inks): how much each patch tells of each ink's density, as an inverse variance."""
        films = self._design[(self._responses.parts == Part.FILM) & (self._responses.shares == 0)]
        return np.asarray(np.square(films * self._all.weights[:, None] / PATCH_NOISE).sum(axis=2).T)


def _stiffness(deviations: Floats, floors: Floats | float) -> Floats:
    """The inverse variances of priors."""
    return np.asarray(1.0 / np.square(np.minimum(np.maximum(deviations, floors), _BROADEST)))


def _has_settled(round_: _Round, sizes: Floats, key_sizes: Floats, variance: float) -> bool:
    """Whether no fault has turned out much larger than the round allowed for."""
    if not 0.5 < variance / round_.variance < 2 or np.count_nonzero(sizes >= 1.5 * round_.sizes):
        return False
    return not len(key_sizes) or not np.count_nonzero(key_sizes >= 2 * round_.key_sizes)
