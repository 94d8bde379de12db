"""The channels in which colours are compared, and what a densitometer would read of a fitted change.

A colour is held as `logs`: the natural logarithms of X, Y and Z relative to white, and then of each ink's filter
reading. Inks add up in these even when a fault is large.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from qcd.colorimetry.cie import L_OFFSET, TO_LAB, lab_to_xyz, spectra_to_xyz
from qcd.colorimetry.density import sctv
from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Positions
from qcd.models.physics import InkPhysics, Part, Response
from qcd.sheet import WAVELENGTHS

# The nominal tones at which the highlights, the mid-tones and the shadows are read.
READ_AT = (10.0, 50.0, 80.0)
# Noise can put a dark patch at or below zero reflectance.
_DARKEST = 1.25e-4
_LN10 = np.log(10)
# Relative to the paper, a solid is taken to have a density of at least 0.05 and a tint at least -1. That keeps the tone
# values of an ink that is not printing finite. They are not reported.
_LIGHTEST_SOLID, _LIGHTEST_TINT = -0.05 * _LN10, _LN10


def lab_of(logs: Floats) -> Floats:
    """Without CIELAB's straight part below L* 8, so for differences and for paper."""
    return np.asarray(np.exp(logs[..., :3] / 3.0) @ TO_LAB - L_OFFSET)


def densities_of(logs: Floats) -> Floats:
    """(..., inks), absolute."""
    return np.asarray(logs[..., 3:] / -_LN10)


@dataclass(frozen=True, eq=False)
class Responses:
    """The fields of the physics's responses, each as an array over them."""

    parts: Positions
    owners: Positions
    shares: Floats
    # A variant is expected in proportion to its main response's amount, raised to this power.
    powers: Floats
    # Where each one's main response is.
    mains: Positions
    by_zone: Positions

    @classmethod
    def of(cls, responses: list[Response]) -> "Responses":
        shares = np.array([response.share for response in responses])
        return cls(
            np.array([response.part for response in responses], np.intp),
            np.array([response.owner for response in responses], np.intp),
            shares,
            np.array([1.0 if response.reach is None else 2.0 for response in responses]),
            np.maximum.accumulate(np.where(shares == 0, np.arange(len(shares)), 0)),
            np.flatnonzero([response.by_zone for response in responses]),
        )

    def __len__(self) -> int:
        return len(self.parts)

    def of_ink(self, ink: int, part: Part) -> Positions:
        """The main response comes first."""
        return np.flatnonzero((self.parts == part) & (self.owners == ink))


class ToneReader:
    """Reads logs (..., rows, channels) whose rows are paper, each ink's solid, and then tints of `tint_inks`."""

    def __init__(self, inks: Inks, tint_inks: Positions) -> None:
        self._count, self._tint_inks = len(inks), tint_inks
        # For each solid and then each tint: its ink's channel, on the paper and in its own row.
        channels = 3 + np.concatenate([np.arange(len(inks)), tint_inks])
        self._places = np.array([channels, channels + (3 + len(inks)) * np.arange(1, len(channels) + 1)])
        self._lightest = np.repeat([_LIGHTEST_SOLID, _LIGHTEST_TINT], [len(inks), len(tint_inks)])
        self._by_sctv = None if set(inks) <= set(CMYK) else np.array([ink not in CMYK for ink in inks])[tint_inks]

    def read(self, logs: Floats) -> tuple[Floats, Floats]:
        """The solids' paper-relative densities (..., inks), and the tone values (..., tints)."""
        count, inks = self._count, self._tint_inks
        read = logs.reshape(*logs.shape[:-2], -1).take(self._places, axis=-1)
        relative = read[..., 1, :] - read[..., 0, :]
        # Murray-Davies: the light that a tint takes, as a share of what its solid takes.
        taken = np.expm1(np.minimum(relative, self._lightest))
        values = 100.0 * taken[..., count:] / taken.take(inks, axis=-1)
        if self._by_sctv is not None:
            lab = lab_of(logs)
            tints = lab[..., 1 + count : 1 + count + len(inks), :]
            values = np.where(self._by_sctv, sctv(tints, lab[..., :1, :], lab[..., 1 + inks, :] + 1e-6), values)
        return relative[..., :count] / -_LN10, values


class Gauges:
    """Imagined patches that a fit is read on: paper, each ink's solid, its tints at READ_AT, and a mid grey.

    Amounts are (..., responses). Ink figures are (..., inks, 4): the solid's paper-relative density, then the tone
    values at READ_AT in percent, which is the order of `Part`.
    """

    def __init__(self, physics: InkPhysics) -> None:
        count = len(physics.inks)
        xyz = spectra_to_xyz(np.eye(len(WAVELENGTHS)))
        self._white = xyz.sum(axis=0)
        self._weights = np.hstack([xyz / self._white, physics.filters])
        self.inks, inks, each = physics.inks, np.arange(count), np.eye(count)
        self._tints = ToneReader(self.inks, np.repeat(inks, len(READ_AT)))
        tones = np.vstack([np.zeros(count), 100 * each, np.kron(each, np.c_[[*READ_AT]]), np.full(count, 50.0)])
        spectra, responses = physics.predict(tones), list(physics.responses(tones))
        self.responses = Responses.of(responses)
        self.baseline = self.logs(spectra)
        self._effects = self.effects(responses, spectra).reshape(len(responses), -1)
        # (inks, 4, responses): how the ink figures move with small amounts.
        nudged = self.ink_figures(self.moved(self.baseline, 1e-4 * np.eye(len(responses))))
        self.slopes: Floats = np.moveaxis(nudged - self.ink_figures(self.baseline), 0, -1) / 1e-4
        self.slopes[..., self.responses.parts == Part.PAPER] = 0
        # (inks, responses): what each adds to the density of each ink's 50 % tint.
        effects = self._effects.reshape(len(responses), *self.baseline.shape)
        self.tint_slopes = densities_of(effects)[:, 2 + count + len(READ_AT) * inks, inks].T

    def logs(self, spectra: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(spectra @ self._weights, _DARKEST)))

    def logs_of_lab(self, lab: Floats) -> Floats:
        """Only the first three channels."""
        return np.asarray(np.log(np.maximum(lab_to_xyz(lab) / self._white, _DARKEST)))

    def effects(self, responses: Iterable[Response], spectra: Floats) -> Floats:
        """(responses, patches, channels): what one unit of each response does to the logs of these spectra."""
        plain, rows = spectra @ self._weights, []
        for response in responses:
            if response.reach is None:
                rows.append((spectra * response.change) @ self._weights / plain)
                if not response.share:
                    main = rows[-1]
            else:
                reached = (spectra * np.exp(response.reach * response.change)) @ self._weights
                rows.append(np.log(reached / plain) / response.reach - main)
        return np.array(rows)

    def moved(self, logs: Floats, amounts: Floats) -> Floats:
        """The gauges' logs (..., gauges, channels) after these amounts."""
        return np.asarray(logs + (amounts @ self._effects).reshape(*amounts.shape[:-1], *logs.shape))

    def ink_figures(self, logs: Floats) -> Floats:
        solids, tones = self._tints.read(logs)
        return np.concatenate([solids[..., None], tones.reshape(*solids.shape, -1)], axis=-1)


# Weak, so that a model that is no longer in use can be freed.
_GAUGES: WeakKeyDictionary[InkPhysics, Gauges] = WeakKeyDictionary()


def gauges_of(physics: InkPhysics) -> Gauges:
    if physics not in _GAUGES:
        _GAUGES[physics] = Gauges(physics)
    return _GAUGES[physics]
