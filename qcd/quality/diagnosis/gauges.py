"""The channels in which colours are compared, and what a densitometer would read of a fitted change.

A colour is held as `logs`: the natural logarithms of X, Y and Z relative to white, and then of each ink's filter
reading. Inks add up in these even when a fault is large.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.cie import lab_to_xyz, spectra_to_xyz
from qcd.colorimetry.density import murray_davies, sctv
from qcd.inks import CMYK
from qcd.layout import Floats, Positions
from qcd.models.physics import InkPhysics, Part, Response
from qcd.sheet import WAVELENGTHS

# The nominal tones at which the highlights, the mid-tones and the shadows are read.
READ_AT = (10.0, 50.0, 80.0)
# From the cube roots of X, Y and Z to L* + 16, a* and b*.
TO_LAB: Floats = np.array([[0.0, 500, 0], [116, -500, 200], [0, 0, -200]])
# Noise can put a dark patch at or below zero reflectance.
_DARKEST = 1.25e-4
_LN10 = np.log(10)


def lab_of(logs: Floats) -> Floats:
    """Without CIELAB's straight part below L* 8, so for differences and for paper."""
    return np.asarray(np.exp(logs[..., :3] / 3) @ TO_LAB - (16, 0, 0))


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
        self._by_sctv = np.array([ink not in CMYK for ink in physics.inks])
        self._each, self._tint_inks = np.arange(count), np.repeat(np.arange(count), len(READ_AT))
        each = np.eye(count)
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
        self.tint_slopes = densities_of(effects)[:, 2 + count + len(READ_AT) * self._each, self._each].T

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
        count = len(self._each)
        read = densities_of(logs)
        solids = read[..., 1 + self._each, self._each] - read[..., 0, :]
        tones = self.tone_values(logs[..., :-1, :], self._tint_inks)
        return np.concatenate([solids[..., None], tones.reshape(*solids.shape[:-1], count, -1)], axis=-1)

    def tone_values(self, logs: Floats, inks: Positions) -> Floats:
        """Of logs (..., rows, channels) whose rows are paper, each ink's solid, and then tints of `inks`."""
        tints = np.arange(len(inks)) + 1 + len(self._each)
        read = densities_of(logs)
        paper = read[..., 0, inks]
        # The floors keep the figures of an ink that is not printing finite. They are not reported.
        solid = np.maximum(read[..., 1 + inks, inks], paper + 0.05)
        values = murray_davies(np.maximum(read[..., tints, inks], paper - 1), paper, solid)
        if self._by_sctv.any():
            lab = lab_of(logs)
            spot = sctv(lab[..., tints, :], lab[..., :1, :], lab[..., 1 + inks, :] + 1e-6)
            values = np.where(self._by_sctv[inks], spot, values)
        return values
