"""Holding a sheet against the limits of a limit set."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qcd.colorimetry.aim_curves import GreyScale, g7_aim, g7_errors, iso_tvi
from qcd.colorimetry.cie import delta_e00, delta_eab
from qcd.colorimetry.variation import variation
from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Mask
from qcd.quality.figures import Readout
from qcd.quality.limits import COLOUR_FIGURES, Limit
from qcd.quality.patches import SAME_TONE, rows_by
from qcd.quality.records import Check, Result

# Fewer tints than this are no grey scale.
_FEWEST_GREYS = 3
# An aim's tone curve is read between two of its tints only if one lies within this many points.
_NEAREST_TINT = 10.0
_CMY = CMYK[:3]
_SOLIDS = {"cmy_solids": _CMY, "black_solid": ("K",)}
_OVERPRINTS = (("M", "Y"), ("C", "Y"), ("C", "M"))
# Stands among a limit's values for one that it needs and the sheet cannot give.
_LACKING = np.array([np.nan])

# A limit's values: by ink where it is held ink by ink, and else under None. Empty where it does not apply.
_Values = dict[str | None, Floats]


@dataclass(frozen=True, eq=False)
class Comparison:
    """A sheet beside an aim or an OK sheet."""

    readout: Readout
    # The inks that the job prints. A limit on any other does not apply.
    inks: Inks
    # (patches, 3), and NaN where there is no colour to compare with.
    lab: Floats
    # The tone curves: those of a sheet, or the letter of an ISO 12647-2:2013 curve.
    curves: Readout | str

    @cached_property
    def de00(self) -> Floats:
        return delta_e00(self.readout.lab, self.lab)

    def checks(self, limit: Limit, name: str) -> Iterator[Check]:
        values = self._values(limit)
        if limit.statistic != "max" and len(values) > 1:
            values = {None: np.concatenate(list(values.values()))}
        return (_check(name, limit, ink, own) for ink, own in values.items())

    def _values(self, limit: Limit) -> _Values:
        if limit.figure in COLOUR_FIGURES:
            return self._of_patches(self._differences(limit.figure), limit)
        if limit.figure == "tvi":
            return {ink: self._tvi_of(ink, limit.tones) for ink in self._printing(limit.inks)}
        if not set("K" if limit.figure == "g7_dl_k" else _CMY) <= set(self.inks):
            return {}
        if limit.figure == "mid_tone_spread":
            return {None: np.array([self.readout.mid_tone_spread(self._tvi_deviations)], float)}
        return {None: self._g7_errors("K" if limit.figure == "g7_dl_k" else "CMY")[int(limit.figure == "g7_dch")]}

    def _printing(self, inks: Inks) -> list[str]:
        return [ink for ink in self.inks if ink in inks or not inks]

    def _differences(self, figure: str) -> Floats:
        lab = self.readout.lab
        if figure == "de00":
            return self.de00
        if figure == "deab":
            return delta_eab(lab, self.lab)
        dch = np.hypot(*(lab - self.lab)[:, 1:].T)
        if figure == "dch":
            return np.asarray(dch)
        dc = np.hypot(*lab[:, 1:].T) - np.hypot(*self.lab[:, 1:].T)
        return np.asarray(np.sqrt(np.maximum(dch**2 - dc**2, 0)))

    def _of_patches(self, values: Floats, limit: Limit) -> _Values:
        kinds, read = self.readout.kinds, ~np.isnan(self.readout.lab[:, 0])

        def required(patches: Mask) -> Floats:
            return values[patches & read] if (patches & read).any() else _LACKING

        if limit.patches == "all":
            return {None: values[read]}
        if limit.patches == "paper":
            return {None: required(kinds.paper)}
        if limit.patches == "greys":
            return {None: required(kinds.greys)} if kinds.is_rgb or set(_CMY) <= set(self.inks) else {}
        if limit.patches == "overprints":
            groups = [required(kinds.solid(*pair)) for pair in _OVERPRINTS if set(pair) <= set(self.inks)]
            return {None: np.concatenate(groups)} if groups else {}
        return {ink: required(kinds.solid(ink)) for ink in self._printing(_SOLIDS.get(limit.patches, limit.inks))}

    @cached_property
    def _tvi_deviations(self) -> Floats:
        """For each step of the sheet's ramps. Both sides of the comparison are read in the same way."""
        own, other, tones = self.readout, self.curves, self.readout.ramps.tones
        spectral = own.has_spectra and (isinstance(other, str) or other.has_spectra)
        tvi = own.tvi if spectral else own.colorimetric_tvi
        if isinstance(other, str):
            return np.asarray(tvi - iso_tvi(other, tones) * [ink in CMYK for ink in own.step_inks])
        wanted, theirs = np.full(len(tones), np.nan), other.tvi if spectral else other.colorimetric_tvi
        their_steps = rows_by(other.step_inks)
        for ink, steps in rows_by(own.step_inks).items():
            if known := [step for step in their_steps.get(ink, ()) if not np.isnan(theirs[step])]:
                at = other.ramps.tones[known]
                near = np.abs(tones[steps, None] - at).min(axis=1) <= _NEAREST_TINT
                wanted[steps] = np.where(near, np.interp(tones[steps], [0, *at, 100], [0, *theirs[known], 0]), np.nan)
        return np.asarray(tvi - wanted)

    def _tvi_of(self, ink: str, band: tuple[float, float]) -> Floats:
        ramps, readout = self.readout.ramps, self.readout
        within = readout.is_tint & (ramps.inks == readout.kinds.inks.index(ink))
        within &= (ramps.tones >= band[0]) & (ramps.tones <= band[1])
        return np.abs(self._tvi_deviations[within]) if within.any() else _LACKING

    def _g7_errors(self, scale: GreyScale) -> Floats:
        """wΔL* and wΔCh of the scale's tints: (2, tints). The cast needs no solid."""
        kinds, lab, paper = self.readout.kinds, self.readout.lab, self.readout.paper
        patches = (kinds.only(("K",)) if scale == "K" else kinds.g7_greys) & ~np.isnan(lab[:, 0])
        tones = kinds.cmyk[:, CMYK.index(scale[0])]
        tints, solids = patches & (tones < 100 - SAME_TONE), patches & (tones >= 100 - SAME_TONE)
        if paper is None or len(set(tones[tints])) < _FEWEST_GREYS:
            return np.array([_LACKING, _LACKING])
        solid = lab[solids].sum(axis=0) / (solids.sum() or np.nan)
        return g7_errors(tones[tints], lab[tints], g7_aim(scale, tones[tints], paper, solid))


def _check(name: str, limit: Limit, ink: str | None, values: Floats) -> Check:
    """The patches that are there can fail a limit, but only all of them can pass it."""
    present = values[~np.isnan(values)]
    if len(present):
        if limit.statistic == "max":
            value = float(present.max())
        else:
            value = variation(present).mean_de00 if limit.statistic == "mean" else variation(present).p95_de00
        if value > limit.limit or len(present) == len(values):
            result: Result = "fail" if value > limit.limit else "pass"
            return Check(name, round(value, 3), limit.limit, limit.binding, result, ink=ink)
    return Check(name, None, limit.limit, limit.binding, "not evaluated", ink=ink)


def telling(checks: Iterable[Check]) -> list[Check]:
    """Of each limit's checks, those of the inks that fail it. Failing that, one that lacks patches, or the nearest."""
    by_limit: dict[tuple[str, float], list[Check]] = {}
    for check in checks:
        by_limit.setdefault((check.name, check.limit), []).append(check)
    return [
        check
        for inks in by_limit.values()
        for check in [check for check in inks if check.result == "fail"]
        or [max(inks, key=lambda check: np.inf if check.value is None else check.value)]
    ]
