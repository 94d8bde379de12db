"""Telling a scratch or dirt on one patch from a fault of the press. Distances are in Lab."""

import numpy as np

from qcd.colorimetry.cie import delta_e00, lengths
from qcd.colorimetry.variation import median
from qcd.layout import Floats, Positions
from qcd.models.physics import Part
from qcd.quality.diagnosis.fit import Fitter, Solution
from qcd.quality.diagnosis.gauges import Gauges, lab_of
from qcd.quality.diagnosis.hickeys import has_hue, hickeys
from qcd.quality.diagnosis.target import FitTarget
from qcd.quality.patches import SAME_TONE

# A patch nearer than this ΔE00 to its colour is never left out.
_SUSPECT_DE00 = 2.5
# Nor is one that the fit leaves within this distance or this share of its move.
_FITS, _ILL_FITTED = 1.0, 0.12
# But one that has moved this far may have pulled the fit along. A zone's key follows its solid much sooner.
_PULLS, _PULLS_KEY = 11.0, 4.0
# A sheet may have one misread patch, and one more for each so many.
_PATCHES_A_MISREAD = 200
# The other patches must leave it this far off, this many times as far as is usual, and this share of its move.
_LEAST_LEFT, _TIMES_USUAL, _SHARE_LEFT = 3.0, 6.0, 0.4
# A change is shared if this many of a patch's nearest colours have moved its way by this share of its move; or if
# so many other patches are left that share of its distance off.
_NEAREST, _SHARING, _SHARED = 4, 2, 0.4
# A starved key shows at least this share of its change in its zone's tints, or else in the next zone.
_ECHO = 0.12
# A smaller change in density than this has no such echo that could be told from noise.
_HEARD = 0.4
# An echo counts from this many standard deviations, or in the next zone from this density.
_SURELY, _NEXT_KEY = 3.0, 0.09
# With nothing else to go by, a patch whose share of bare paper lies between these is taken for scratched. Any other
# is put down to its key, since a starved zone must never be excused, and the advice says to look at the patch first.
_SCRATCHED = (0.25, 0.6)


class Misreads:
    """`logs` and `effects` are the fitter's, and `tones` are (patches, inks) of ink."""

    def __init__(
        self, fitter: Fitter, gauges: Gauges, reference: FitTarget, logs: Floats, effects: Floats, tones: Floats
    ) -> None:
        self._fitter, self._gauges, self._reference, self._logs = fitter, gauges, reference, logs
        self._weights = reference.weights
        self._evidence = fitter.key_evidence()
        self._tones, self._most = tones, 1 + len(tones) // _PATCHES_A_MISREAD
        self._films = effects[(gauges.responses.parts == Part.FILM) & (gauges.responses.shares == 0)]
        alone = np.count_nonzero(tones > SAME_TONE, axis=1) == 1
        self._key_solids = (tones >= 100 - SAME_TONE).T & alone & fitter.in_zone.any(axis=0)

    def find(self, lab: Floats, moved: Floats, logs: Floats, observed: Floats, solution: Solution) -> Positions:
        """The lone patches that the changes shown by all the others cannot explain.

        `moved` is each patch's distance from the reference.
        """
        found = self._strays(lab, moved, observed, solution)
        # A colour that the model only guessed at may be far off by itself, and does not use up the allowance.
        if len(found) and np.count_nonzero(self._reference.doubt[found] < _SUSPECT_DE00) > self._most:
            found = found[:0]
        if len(solution.keys) and logs.shape[1] > 3:
            specked = hickeys(logs, self._logs, self._key_solids, self._films, self._reference.gauges[0])
            if len(specked) and len(np.setdiff1d(specked, found)) <= self._most:
                return np.union1d(found, specked)
        return found

    def _strays(self, lab: Floats, moved: Floats, observed: Floats, solution: Solution) -> Positions:
        fitter, reference = self._fitter, self._reference
        if moved.max() < _SUSPECT_DE00:
            return np.empty(0, np.intp)
        # A misread solid pulls the fit towards itself, so the patch that moved most is tried as well.
        apart = lengths((observed - fitter.effect(solution.amounts))[:, :3]) if len(solution.keys) else moved
        worst_left = (-solution.leftover * self._weights).argsort()[: self._most + 1].tolist()
        tried = np.array(sorted({*worst_left, int(apart.argmax())}))
        ill_fitted = solution.leftover[tried] > np.maximum(_FITS, _ILL_FITTED * apart[tried])
        pulls = apart[tried] > (_PULLS_KEY if len(solution.keys) else _PULLS)
        suspect = (apart[tried] > _SUSPECT_DE00) & (ill_fitted | pulls)
        if len(lab) < 3 * len(tried) or not suspect.any():
            return tried[:0]
        suspect &= delta_e00(lab[tried], reference.lab[tried]) > np.maximum(_SUSPECT_DE00, reference.de00_95[tried])
        if not suspect.any():
            return tried[:0]
        kept = np.ones(len(lab), bool)
        kept[tried] = False
        rest = fitter.solve(observed, kept)
        least = max(_LEAST_LEFT, _TIMES_USUAL * float(median(rest.leftover * self._weights)))
        bound = np.max(
            [4 * fitter.doubt(rest, tried), least / self._weights[tried], _SHARE_LEFT * moved[tried]], axis=0
        )
        stray = [
            patch
            for patch in tried[suspect & (rest.leftover[tried] > bound)].tolist()
            if not fitter.in_zone[:, patch].any() or self._is_no_key(patch, observed, solution, rest)
        ]
        if len(stray) == 1 and self._is_shared(stray[0], lab - reference.lab, rest.leftover):
            return tried[:0]
        return np.array(stray, np.intp)

    def _is_shared(self, patch: int, moves: Floats, leftover: Floats) -> bool:
        """The worst patch of a fault that the fit has no name for, such as poor trapping, is no scratch."""
        others = np.flatnonzero((self._reference.doubt < _SUSPECT_DE00) & (np.arange(len(moves)) != patch))
        nearest = others[np.linalg.norm(self._tones[others] - self._tones[patch], axis=1).argsort()[:_NEAREST]]
        along = moves[nearest] @ moves[patch] > _SHARED * moves[patch] @ moves[patch]
        as_far = leftover[others] > _SHARED * leftover[patch]
        return bool(max(along.sum(), as_far.sum()) >= _SHARING)

    def _is_no_key(self, patch: int, observed: Floats, solution: Solution, rest: Solution) -> bool:
        """One patch may be all that shows its zone's ink. But damage has other colours than a thin film has."""
        as_key = float(solution.leftover[patch])
        if as_key > max(_LEAST_LEFT, _SHARE_LEFT * rest.leftover[patch]):
            return True
        fitter = self._fitter
        before, now = (
            self._logs[patch, :3] + fitter.to_logs(np.array([fitter.effect(rest.amounts), observed]))[:, patch]
        )
        as_damage, bare = _as_damage(np.exp(before), np.exp(now), np.exp(self._reference.gauges[0, :3]))
        if has_hue(before) and as_key > max(_FITS, 2 * as_damage):
            return bare < _SCRATCHED[1]
        if as_damage > max(_FITS, 2 * as_key):
            return False

        # Black looks the same either way, so the zone's other patches and its neighbours decide.
        responses = self._gauges.responses
        ink, zone = int(self._evidence[patch].argmax()), int(fitter.in_zone[:, patch].argmax())
        slopes = self._gauges.slopes[ink, Part.FILM, responses.by_zone]
        change = float(solution.keys[zone] @ slopes)
        beside = np.sign(change) * rest.keys[max(zone - 1, 0) : zone + 2] @ slopes
        echo = _ECHO * abs(change)
        if abs(change) < _HEARD or beside.max() > max(echo, _NEXT_KEY):
            return False
        others = fitter.in_zone[zone] & (np.arange(len(observed)) != patch)
        film = fitter.effect(np.eye(len(responses))[responses.of_ink(ink, Part.FILM)[0]])[others]
        unexplained = (observed - fitter.effect(rest.amounts))[others]
        in_zone = np.sign(change) * np.vdot(film, unexplained) / (np.vdot(film, film) + 1e-9)
        noise = _SURELY / np.sqrt(self._evidence[others, ink].sum() + 1e-9)
        if in_zone > max(echo, noise / 2):
            return False
        return bool(noise < 2.5 * echo or _SCRATCHED[0] < bare < _SCRATCHED[1])


def _as_damage(before: Floats, now: Floats, paper: Floats) -> tuple[float, float]:
    """What the best of a scratch, a glint and dirt leaves, and the share of paper that a scratch would have bared.

    The colours are X, Y and Z relative to white.
    """
    ways, scale = np.array([paper - before, np.ones(3), -before]), now ** (-4 / 3)
    shares = (ways @ ((now - before) * scale) / (ways**2 @ scale + 1e-12)).clip(0, 0.999)
    left = lab_of(np.log(before + shares[:, None] * ways)) - lab_of(np.log(now))
    return float(np.linalg.norm(left, axis=1).min()), float(shares[0])
