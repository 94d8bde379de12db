"""Holding a sheet against the limits of a limit set."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from math import inf, isnan, nan

import numpy as np

from qcd.colorimetry.aim_curves import GreyScale, g7_aim, g7_errors, iso_tvi
from qcd.colorimetry.cie import delta_eab
from qcd.colorimetry.variation import variation
from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Mask
from qcd.quality.figures import Readout
from qcd.quality.limits import COLOUR_FIGURES, Limit
from qcd.quality.patches import SAME_TONE, PatchKinds, rows_by
from qcd.quality.records import Check, Result

# Fewer tints than this are no grey scale.
_FEWEST_GREYS = 3
# An aim's tone curve is read between two of its tints only if one lies within this many points.
_NEAREST_TINT = 10.0
_CMY = CMYK[:3]
_SOLIDS = {"cmy_solids": _CMY, "black_solid": ("K",)}
_OVERPRINTS = (("M", "Y"), ("C", "Y"), ("C", "M"))


@dataclass(frozen=True, eq=False)
class _Rule:
    """A limit as it applies to one layout, and to one ink if it is held ink by ink."""

    limit: Limit
    name: str
    ink: str | None
    # The patches, or for `tvi` the steps of the ramps. It needs one of each group. None for all of the figure's values.
    groups: list[list[int]] | None


class Yardstick:
    """Some limits around an aim or an OK sheet, with all that can be worked out once for a layout.

    `lab` is (patches, 3), with NaN where there is no colour to compare with. `curves` are the tone curves: those of a
    sheet, or the letter of an ISO 12647-2:2013 curve. The `title` goes before each limit's name.
    """

    def __init__(
        self, kinds: PatchKinds, limits: Sequence[Limit], lab: Floats, curves: Readout | str, title: str | None = None
    ) -> None:
        self.kinds, self.limits, self.lab, self._curves, self._title = kinds, limits, lab, curves, title
        self._rules: dict[Inks, list[_Rule]] = {}
        self._wanted_tvi: dict[bool, Floats] = {}

    def checks(self, readout: Readout, inks: Inks, lab: Floats, de00: Floats) -> list[tuple[Limit, Check]]:
        """For the inks that the job prints. `lab` is this one's own or substrate-corrected, and `de00` is from that."""
        if inks not in self._rules:
            self._rules[inks] = [rule for limit in self.limits for rule in self._rules_of(limit, inks)]
        figures, checks = {"de00": de00}, []
        for rule in self._rules[inks]:
            figure = rule.limit.figure
            if figure not in figures:
                figures[figure] = self._figure(figure, readout, lab)
            kept = readout.kept if figure in COLOUR_FIGURES else None
            checks.append((rule.limit, _check(rule, _values(figures[figure], rule.groups, kept))))
        return checks

    def _rules_of(self, limit: Limit, inks: Inks) -> Iterator[_Rule]:
        name = f"{self._title}: {limit.name}" if self._title else limit.name
        by_ink = self._groups(limit, inks)
        if limit.statistic != "max" and len(by_ink) > 1:
            by_ink = {None: [group for groups in by_ink.values() for group in groups or ()]}
        for ink, groups in by_ink.items():
            yield _Rule(limit, name, ink, None if groups is None else [np.flatnonzero(g).tolist() for g in groups])

    def _groups(self, limit: Limit, inks: Inks) -> dict[str | None, list[Mask] | None]:
        """By ink where the limit is held ink by ink, and else under None. Empty where it does not apply."""
        kinds, ramps = self.kinds, self.kinds.ramps
        covered = _SOLIDS.get(limit.patches, limit.inks)
        own = [ink for ink in inks if ink in covered or not covered]
        if limit.figure == "tvi":
            within = ramps.is_tint & (ramps.tones >= limit.tones[0]) & (ramps.tones <= limit.tones[1])
            return {ink: [within & (ramps.inks == kinds.inks.index(ink))] for ink in own}
        if limit.figure not in COLOUR_FIGURES:
            return {None: None} if set("K" if limit.figure == "g7_dl_k" else _CMY) <= set(inks) else {}
        if limit.patches == "all":
            return {None: None}
        if limit.patches == "paper":
            return {None: [kinds.paper]}
        if limit.patches == "greys":
            return {None: [kinds.greys]} if kinds.is_rgb or set(_CMY) <= set(inks) else {}
        if limit.patches == "overprints":
            overprints = [kinds.solid(*pair) for pair in _OVERPRINTS if set(pair) <= set(inks)]
            return {None: overprints} if overprints else {}
        return {ink: [kinds.solid(ink)] for ink in own}

    def _figure(self, figure: str, readout: Readout, lab: Floats) -> Floats:
        """For each patch, each step of the ramps or each grey, or just one value."""
        if figure == "deab":
            return delta_eab(readout.lab, lab)
        if figure == "tvi":
            return np.abs(self._tvi_deviations(readout))
        if figure == "mid_tone_spread":
            return np.array([readout.mid_tone_spread(self._tvi_deviations(readout))], float)
        if figure not in COLOUR_FIGURES:
            return np.asarray(_g7_errors(readout, "K" if figure == "g7_dl_k" else "CMY")[int(figure == "g7_dch")])
        dch = np.hypot(*(readout.lab - lab)[:, 1:].T)
        if figure == "dch":
            return np.asarray(dch)
        dc = np.hypot(*readout.lab[:, 1:].T) - np.hypot(*lab[:, 1:].T)
        return np.asarray(np.sqrt(np.maximum(dch**2 - dc**2, 0)))

    def _tvi_deviations(self, readout: Readout) -> Floats:
        """For each step of the sheet's ramps. Both sides of the comparison are read in the same way."""
        spectral = readout.has_spectra and (isinstance(self._curves, str) or self._curves.has_spectra)
        if spectral not in self._wanted_tvi:
            self._wanted_tvi[spectral] = self._tvi_on_curves(spectral)
        return np.asarray((readout.tvi if spectral else readout.colorimetric_tvi) - self._wanted_tvi[spectral])

    def _tvi_on_curves(self, spectral: bool) -> Floats:
        other, tones = self._curves, self.kinds.ramps.tones
        inks = [ink for ink, _ in self.kinds.ramps.labels]
        if isinstance(other, str):
            return np.asarray(iso_tvi(other, tones) * [ink in CMYK for ink in inks])
        wanted, theirs = np.full(len(tones), nan), other.tvi if spectral else other.colorimetric_tvi
        their_steps = rows_by([ink for ink, _ in other.ramps.labels])
        for ink, steps in rows_by(inks).items():
            if known := [step for step in their_steps.get(ink, ()) if not isnan(theirs[step])]:
                at = other.ramps.tones[known]
                near = np.abs(tones[steps, None] - at).min(axis=1) <= _NEAREST_TINT
                wanted[steps] = np.where(near, np.interp(tones[steps], [0, *at, 100], [0, *theirs[known], 0]), nan)
        return wanted


def _g7_errors(readout: Readout, scale: GreyScale) -> Floats:
    """wΔL* and wΔCh of the scale's tints: (2, tints). The cast needs no solid."""
    kinds, lab, paper = readout.kinds, readout.lab, readout.paper
    patches = (kinds.only(("K",)) if scale == "K" else kinds.g7_greys) & ~np.isnan(lab[:, 0])
    tones = kinds.cmyk[:, CMYK.index(scale[0])]
    tints, solids = patches & (tones < 100 - SAME_TONE), patches & (tones >= 100 - SAME_TONE)
    if paper is None or len(set(tones[tints])) < _FEWEST_GREYS:
        return np.full((2, 1), nan)
    solid = lab[solids].sum(axis=0) / (solids.sum() or nan)
    return g7_errors(tones[tints], lab[tints], g7_aim(scale, tones[tints], paper, solid))


def _values(figure: Floats, groups: list[list[int]] | None, kept: Mask | None) -> list[float]:
    """NaN stands for a value that the limit needs and the sheet cannot give."""
    values: list[float] = []
    if groups is None:
        values += (figure if kept is None else figure[kept]).tolist()
    for group in groups or ():
        rows = group if kept is None else [row for row in group if kept[row]]
        values += map(figure.item, rows) if rows else [nan]
    return values


def _check(rule: _Rule, values: list[float]) -> Check:
    """The patches that are there can fail a limit, but only all of them can pass it."""
    limit, present = rule.limit, list(filterfalse(isnan, values))
    if present:
        if limit.statistic == "max":
            value = max(present)
        else:
            spread = variation(np.array(present))
            value = spread.mean_de00 if limit.statistic == "mean" else spread.p95_de00
        if value > limit.limit or len(present) == len(values):
            result: Result = "fail" if value > limit.limit else "pass"
            return Check(rule.name, round(value, 3), limit.limit, limit.binding, result, ink=rule.ink)
    return Check(rule.name, None, limit.limit, limit.binding, "not evaluated", ink=rule.ink)


def telling(checks: Iterable[Check]) -> list[Check]:
    """For each limit, the checks of the inks that fail it. If none does, one that lacks patches, or the nearest."""
    by_limit: dict[tuple[str, float], list[Check]] = {}
    for check in checks:
        by_limit.setdefault((check.name, check.limit), []).append(check)
    told = []
    for inks in by_limit.values():
        failing = [check for check in inks if check.result == "fail"] if len(inks) > 1 else inks
        told += failing or [max(inks, key=lambda check: inf if check.value is None else check.value)]
    return told
