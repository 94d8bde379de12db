"""Which of a sheet's changes are worth naming, and which of them have one cause."""

from dataclasses import dataclass, replace
from math import hypot
from statistics import median

import numpy as np

from qcd.config import Tolerances
from qcd.inks import RGB, Inks
from qcd.layout import Floats
from qcd.models.physics import Part
from qcd.quality.diagnosis.changes import Changes, excess
from qcd.quality.diagnosis.gauges import Gauges
from qcd.quality.diagnosis.records import WARN_SHARE, Cause, InkChange, Pattern
from qcd.quality.diagnosis.zones import key_groups

# On a single sheet, a smaller change than this is a good run's own wander. An RGB printer is the steadier.
NOTABLE = {
    Cause.DENSITY: 0.05,
    Cause.HIGHLIGHTS: 2.0,
    Cause.DOT_GAIN: 2.0,
    Cause.SHADOWS: 2.0,
    Cause.PAPER: 1.0,
    Cause.SURFACE: 0.4,
    Cause.LIGHTNESS: 0.3,
    Cause.CAST: 0.3,
}
# In the order of `Part`.
_INK_CAUSES = (Cause.DENSITY, Cause.HIGHLIGHTS, Cause.DOT_GAIN, Cause.SHADOWS)
# Each may account for a part of those after it.
_IN_TURN = (Part.FILM, Part.MID_TONES, Part.HIGHLIGHTS, Part.SHADOWS)
# Three or more inks that moved the same way share a cause. Where all did, each needs this share of a notable change.
_SHARING = 0.6
# An ink that moved more than this many times as far as the middle one of them has a fault of its own.
_ON_ITS_OWN = 2.0
# What a point of dot gain usually brings at each of READ_AT, and the least change at the ends that is no noise.
_USUAL_CURVE, _MOVED = np.array([0.5, 1.0, 0.6]), 0.8
# Zones whose mid-tones lie within this many points of one another print alike.
_UNEVEN_TONES = 4.0
# Beside an ink's fault this many times as large, a change within its tolerance is more likely an echo.
_ECHO = 4.0
# A laminate or a varnish traps light. That darkens bare paper by at least this many L* for each point that the
# mid-tones gain, and the highlights by at least this share of those points. A plate curve does neither.
_FILM_PAPER, _FILM_HIGHLIGHTS = 0.08, 0.6


@dataclass(frozen=True, eq=False)
class Fault:
    cause: Cause
    # One ink, several that share the cause, or none.
    inks: Inks
    change: float
    # In multiples of the least that is worth naming.
    size: float
    # The amounts that would go if it were put right: the whole sheet's, and which of the zones' own.
    amounts: Floats
    keys: Floats | None = None
    # Positions among the sheet's zones. Empty for the whole sheet.
    zones: tuple[int, ...] = ()
    pattern: Pattern = Pattern.WHOLE_SHEET
    # The share of its tolerance that it uses, where it has one.
    of_limit: float = 0.0
    # Whether every ink on the sheet has moved this way.
    all_inks: bool = False
    # What would go instead if the tints followed the film, as they do on some presses and not on others.
    with_tints: Floats | None = None

    @property
    def near_limit(self) -> bool:
        return self.of_limit >= WARN_SHARE

    @property
    def ink(self) -> str | None:
        return self.inks[0] if len(self.inks) == 1 else None


class FaultFinder:
    def __init__(self, inks: Inks, gauges: Gauges, changes: Changes, tolerances: Tolerances) -> None:
        self._inks, self._gauges, self._changes = inks, gauges, changes
        self._limits = (
            tolerances.density_change,
            tolerances.highlights_change,
            tolerances.tvi_change,
            tolerances.shadows_change,
        )
        self._warn_at = [WARN_SHARE * limit for limit in self._limits]
        self._notable = [min(NOTABLE[cause], warn) for cause, warn in zip(_INK_CAUSES, self._warn_at, strict=True)]
        # By ink and by `Part`, with 0 for a figure that is not given.
        self._given = [
            (c.density_change or 0.0, c.highlights_change or 0.0, c.tvi_change or 0.0, c.shadows_change or 0.0)
            for c in changes.inks
        ]

    def find(self) -> list[Fault]:
        """The largest first."""
        changes, parts = self._changes, self._gauges.responses.parts
        faults = self._of_rgb() if self._inks == RGB else self._of_inks()
        gloss, doubt = changes.surface
        glossiness = abs(gloss) / NOTABLE[Cause.SURFACE]
        if film := self._film(faults):
            # What the inks share, and the paper's change, are the film's doing.
            own = [fault for fault in faults if fault.zones or fault.size > _ON_ITS_OWN * film.size]
            rest = changes.amounts - sum(fault.amounts for fault in own if not fault.zones)
            faults = [Fault(Cause.SURFACE, (), gloss, film.size, rest), *own]
        else:
            if glossiness >= 1 and abs(gloss) > 2 * doubt:
                faults.append(Fault(Cause.SURFACE, (), gloss, glossiness, changes.amounts * (parts == Part.GLOSS)))
            if changes.paper is not None and (size := hypot(*changes.paper) / NOTABLE[Cause.PAPER]) >= 1:
                change = float(np.copysign(hypot(*changes.paper), max(changes.paper, key=abs)))
                faults.append(Fault(Cause.PAPER, (), change, size, changes.amounts * (parts == Part.PAPER)))
        loudest = max((f.size for f in faults if f.cause is not Cause.PAPER and not f.zones), default=0.0)
        heard = [fault for fault in faults if fault.near_limit or fault.size >= loudest / _ECHO]
        return sorted(heard, key=lambda fault: -fault.size)

    def _film(self, faults: list[Fault]) -> Fault | None:
        """The dot gain that a laminate or a varnish has brought, or taken with it."""
        paper, inks = self._changes.paper, self._changes.inks
        for fault in faults:
            if fault.cause is Cause.DOT_GAIN and fault.all_inks and paper is not None:
                highlights = [ink.highlights_change / fault.change for ink in inks if ink.highlights_change]
                darkened = -paper[0] / fault.change > _FILM_PAPER and abs(paper[0]) > WARN_SHARE * NOTABLE[Cause.PAPER]
                if darkened and median(highlights or [1.0]) > _FILM_HIGHLIGHTS:
                    return fault
        return None

    def _of_rgb(self) -> list[Fault]:
        lightness, *cast = self._changes.grey
        parts, moved = self._gauges.responses.parts, hypot(lightness, *cast) ** 2
        return [
            Fault(cause, (), change, size, self._changes.amounts * (parts < Part.PAPER) * change**2 / moved)
            for cause, change in ((Cause.LIGHTNESS, lightness), (Cause.CAST, hypot(*cast)))
            if (size := abs(change) / NOTABLE[cause]) >= 1 and abs(change) > 2 * self._changes.grey_uncertainty
        ]

    def _of_inks(self) -> list[Fault]:
        printing = [i for i, ink in enumerate(self._changes.inks) if ink != InkChange() and not ink.missing]
        faults: list[Fault] = []
        has_zones = self._changes.profile is not None
        for part in _IN_TURN:
            if has_zones and part is Part.MID_TONES:
                by_zone = {ink: found for ink in printing if (found := self._of_zone_tones(ink))}
                faults += [fault for found in by_zone.values() for fault in found]
                printing = [ink for ink in printing if ink not in by_zone]
            by_keys = has_zones and part is Part.FILM
            if not by_keys and max([abs(self._given[ink][part]) for ink in printing], default=0) < self._notable[part]:
                continue
            evidence = {ink: self._evidence(ink, part) for ink in printing}
            if by_keys:
                named = [fault for ink in printing for fault in self._of_keys(ink, evidence[ink])]
            else:
                named = [
                    self._fault(ink, part, shown) for ink, shown in evidence.items() if self._named(ink, part, shown)
                ]
            if not any(fault.zones for fault in named):
                named = self._sharing(part, evidence, named)
            if part is Part.MID_TONES:
                named = [self._beyond_film(fault, faults) for fault in named]
            else:
                named = [fault for fault in named if not _goes_with(fault, faults)]
            faults += named
        return faults

    def _beyond_film(self, dots: Fault, films: list[Fault]) -> Fault:
        """Without the dot gain that will go when the same ink's density is put right."""
        if dots.ink is None or not any(dots.ink in film.inks and not film.zones for film in films):
            return dots
        change = dots.change - self._changes.inks[self._inks.index(dots.ink)].tvi_from_density
        return replace(dots, change=change, of_limit=abs(change) / self._limits[Part.MID_TONES])

    def _evidence(self, ink: int, part: Part) -> float:
        """What speaks for this cause: the lesser of what the ink's own patches and all the patches show."""
        change, fitted = self._changes.inks[ink], self._changes.fitted[ink].tolist()
        given, overall = self._given[ink][part], fitted[part]
        if part is Part.MID_TONES:
            given -= change.tvi_from_density
        elif part is not Part.FILM:
            given, overall = (
                excess(given, change.tvi_change or 0.0) * bool(given),
                excess(overall, fitted[Part.MID_TONES]),
            )
        return float(min(given, overall, key=abs)) if given * overall > 0 else 0.0

    def _whole_curve(self, ink: int) -> float:
        """The dot gain that highlights, mid-tones and shadows show together, where all moved one way.

        One tint can be two points out by its place on the sheet, so this tells better what the inks share.
        """
        curve = self._changes.fitted[ink, Part.HIGHLIGHTS :]
        if self._changes.inks[ink].tvi_change is None or (curve[::2] * np.sign(curve[1])).min() < _MOVED:
            return 0.0
        return float(curve @ _USUAL_CURVE / (_USUAL_CURVE @ _USUAL_CURVE)) - self._changes.inks[ink].tvi_from_density

    def _least(self, ink: int, part: Part) -> float:
        c = self._changes.inks[ink]
        doubt = (c.density_uncertainty, c.highlights_uncertainty, c.tvi_uncertainty, c.shadows_uncertainty)[part]
        return max(self._notable[part], 2 * (doubt or 0.0))

    def _named(self, ink: int, part: Part, shown: float) -> bool:
        if not shown:
            return False
        change = self._given[ink][part]
        least = self._least(ink, part)
        return shown * change > 0 and abs(shown) >= (least / 2 if abs(change) >= self._warn_at[part] else least)

    def _fault(self, ink: int, part: Part, shown: float) -> Fault:
        changes, responses, slopes = self._changes, self._gauges.responses, self._gauges.slopes[ink, Part.MID_TONES]
        amounts = np.zeros(len(responses))
        own, dots = responses.of_ink(ink, part), responses.of_ink(ink, Part.MID_TONES)
        amounts[own] = changes.amounts[own]
        with_tints = amounts.copy() if part is Part.FILM else None
        if part in (Part.FILM, Part.MID_TONES):
            # Whatever tone the fit gave the film beyond `tvi_from_density` stays when the density is put right.
            stays = (changes.from_film[ink] - changes.inks[ink].tvi_from_density) / slopes[dots[0]]
            amounts[dots[0]] += stays if part is Part.MID_TONES else -stays
        cause, change = _INK_CAUSES[part], self._given[ink][part]
        of_limit = abs(change) / self._limits[part]
        size = abs(shown) / NOTABLE[cause]
        return Fault(cause, (self._inks[ink],), change, size, amounts, of_limit=of_limit, with_tints=with_tints)

    def _of_keys(self, ink: int, shown: float) -> list[Fault]:
        profile, responses = self._changes.profile, self._gauges.responses
        assert profile is not None
        if self._changes.inks[ink].density_change is None:
            return []
        faults = []
        surface = (self._changes.inks[ink].density_change or 0.0) - shown
        surface *= abs(self._changes.surface[0]) >= NOTABLE[Cause.SURFACE]
        for group in key_groups(profile.change[:, ink] - surface, profile.stale[:, ink], self._least(ink, Part.FILM)):
            whole = self._fault(ink, Part.FILM, group.change)
            if group.pattern is not Pattern.WHOLE_SHEET:
                own = (responses.parts == Part.FILM) & (responses.owners == ink)
                whole = replace(
                    whole,
                    change=group.change,
                    amounts=self._changes.amounts * own,
                    keys=own[responses.by_zone].astype(float),
                    zones=tuple(group.zones.tolist()),
                    pattern=group.pattern,
                    with_tints=None,
                    of_limit=float(np.abs(profile.change[group.zones, ink]).max()) / self._limits[Part.FILM],
                )
            faults.append(whole)
        return faults

    def _of_zone_tones(self, ink: int) -> list[Fault]:
        """Dot gain in part of the sheet, as from a low blanket. Zones whose density is off are left to their keys."""
        profile, responses = self._changes.profile, self._gauges.responses
        assert profile is not None
        tones, densities = profile.tone[:, ink], profile.change[:, ink]
        zones = np.flatnonzero(~np.isnan(tones) & (np.abs(densities) < self._warn_at[Part.FILM]))
        if self._changes.inks[ink].tvi_change is None or len(zones) < 2 or np.ptp(tones[zones]) < _UNEVEN_TONES:
            return []
        # In units of density, as the groups are found in those.
        per_point = NOTABLE[Cause.DENSITY] / NOTABLE[Cause.DOT_GAIN]
        own, faults = (responses.parts == Part.MID_TONES) & (responses.owners == ink), []
        for group in key_groups(tones[zones] * per_point, np.zeros(len(zones)), NOTABLE[Cause.DENSITY]):
            change, chosen = group.change / per_point, zones[group.zones]
            if group.pattern is not Pattern.WHOLE_SHEET and abs(change) > self._least(ink, Part.MID_TONES):
                whole = self._fault(ink, Part.MID_TONES, change)
                of_limit = float(np.abs(tones[chosen]).max()) / self._limits[Part.MID_TONES]
                keys = own[responses.by_zone].astype(float)
                faults.append(
                    replace(
                        whole,
                        change=change,
                        keys=keys,
                        zones=tuple(chosen.tolist()),
                        pattern=Pattern.KEYS,
                        of_limit=of_limit,
                    )
                )
        return faults

    def _sharing(self, part: Part, evidence: dict[int, float], named: list[Fault]) -> list[Fault]:
        """The named faults, with those that the inks share as one."""
        if len(evidence) < 3 or not named:
            return named
        if part is Part.MID_TONES:
            evidence = {ink: max(shown, self._whole_curve(ink), key=abs) for ink, shown in evidence.items()}
        notable, way = NOTABLE[_INK_CAUSES[part]], np.sign(median(evidence.values()) or named[0].change)
        moved = {ink: way * shown for ink, shown in evidence.items() if way * shown >= _SHARING * notable}
        if len(moved) < len(evidence):
            moved = {ink: size for ink, size in moved.items() if size >= notable}
        if len(moved) < 3 or (usual := median(moved.values())) < notable:
            return named
        sharing = [self._fault(ink, part, size) for ink, size in moved.items() if size <= _ON_ITS_OWN * usual]
        inks = tuple(fault.inks[0] for fault in sharing)
        shared = Fault(
            _INK_CAUSES[part],
            inks,
            float(np.mean([fault.change for fault in sharing])),
            max(fault.size for fault in sharing),
            np.sum([fault.amounts for fault in sharing], axis=0),
            of_limit=max(fault.of_limit for fault in sharing),
            all_inks=len(moved) == len(evidence),
        )
        return [shared, *(fault for fault in named if fault.ink not in inks)]


def _goes_with(end: Fault, faults: list[Fault]) -> bool:
    """Whether a fault of the highlights or shadows is part of a change in the whole curve that is named already."""
    return any(
        curve.cause is Cause.DOT_GAIN and set(end.inks) <= set(curve.inks) and 0 < end.change / curve.change < 2.5
        for curve in faults
    )
