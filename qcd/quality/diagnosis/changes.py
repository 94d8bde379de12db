"""A fit as the figures that a densitometer would read: for each ink, each zone, the paper and the surface."""

from dataclasses import astuple, dataclass, replace
from itertools import accumulate, pairwise
from math import copysign, inf, isnan, nan

import numpy as np

from qcd.colorimetry.density import FAINTEST_SOLID
from qcd.layout import Floats, Mask
from qcd.models.physics import Part
from qcd.quality.diagnosis.fit import Solution
from qcd.quality.diagnosis.gauges import READ_AT, Gauges, densities_of, lab_of
from qcd.quality.diagnosis.own_patches import OwnPatches, Shown
from qcd.quality.diagnosis.records import InkChange, Lab
from qcd.quality.diagnosis.target import FitTarget
from qcd.quality.diagnosis.zones import stale_levels
from qcd.quality.patches import SAME_TONE

# A figure less certain than this is given only when it plainly differs from nothing.
_VAGUE_DENSITY, _VAGUE_TONE, _VAGUE_PAPER = 0.05, 1.5, 0.7
PLAINLY = 3.0
# The fit expects the highlights to follow the mid-tones, and so is surer of them than their faint tints allow.
_LEAST_DOUBTS = np.array([0, 0.3, 0, 0])
# Without spectra, a solid's colour tells its density only within this, and this share of its change.
_COLOUR_LEEWAY, _COLOUR_SHARE = 0.02, 0.4
# Density that wanders less than this is given no share in the dot gain.
_STEADY_DENSITY = 0.02
# A film is given the benefit of this many standard deviations before the rest is called dot gain.
_FILM_DOUBTS = 1.5
# A change in the mid-tones brings between these shares of itself to the highlights and the shadows.
_BROUGHT_TO_ENDS = (0.2, 0.9)
# A layout shows the highlights or the shadows only with a tone this near to where they are read.
_NEAR_ENDS = 16.0
# Likewise a zone, its mid-tones.
_NEAR_MID_TONE = 25.0
# How far a zone's figure may lie from its own solid's, and how far a key usually stands from the next.
_ZONE_LEEWAY, _KEY_TO_KEY = 0.01, 0.03


@dataclass(frozen=True, eq=False)
class Profile:
    """Each (zones, inks): densities across the sheet."""

    density: Floats
    reference: Floats
    change: Floats
    uncertainty: Floats
    # What to add to `change` to see its shape: see `stale_levels`.
    stale: Floats
    # The change in tone value at 50 %, and its uncertainty. NaN where the zone has no mid-tone of the ink.
    tone: Floats
    tone_uncertainty: Floats


@dataclass(frozen=True, eq=False)
class Changes:
    inks: list[InkChange]
    # (inks, 4): the ink figures as all the patches show them, without what the surface did.
    fitted: Floats
    # (inks,): what the films alone do to the mid-tones.
    from_film: Floats
    # (responses,): with the zones' mean included.
    amounts: Floats
    paper: Lab | None
    # In percent reflectance, with its uncertainty.
    surface: tuple[float, float]
    grey: Lab
    grey_uncertainty: float
    profile: Profile | None
    # (inks,): how many points the furthest of each ink's mid-tone tints lies from its figure.
    unevenness: list[float]
    # (inks, 3): the way in Lab that a faint tint of each ink lies from the paper, as unit vectors. Zero for an ink
    # that is not on the sheet, which is never named.
    tint_ways: Floats

    def with_missing_of(self, other: "Changes") -> "Changes":
        """With the other's figures for the inks that it found missing."""
        inks = [theirs if theirs.missing else mine for mine, theirs in zip(self.inks, other.inks, strict=True)]
        profile = self.profile
        if profile is not None and other.profile is not None:
            pairs = zip(astuple(other.profile), astuple(profile), strict=True)
            profile = Profile(*(np.where([ink.missing for ink in inks], *pair) for pair in pairs))
        return replace(self, inks=inks, profile=profile)


@dataclass(frozen=True, eq=False)
class _Readings:
    # (inks, 4): the changes in the ink figures, and their uncertainties.
    figures: Floats
    doubts: Floats
    # The rest are (inks,).
    has_solid: Mask
    # The reference's absolute density, and what the paper's change adds to that.
    reference: Floats
    by_paper: Floats
    unevenness: Floats
    # The absolute density of each solid that was measured, or NaN.
    solids: Floats


class ChangeReader:
    """For one layout and its reference. Tones are (patches, inks) of ink, and `in_zone` is (zones, patches)."""

    def __init__(self, gauges: Gauges, reference: FitTarget, tones: Floats, in_zone: Mask, zones: Floats) -> None:
        self._gauges, self._reference, self._tones, self._in_zone = gauges, reference, tones, in_zone
        self._zones, self._logs = zones, gauges.logs(reference.spectra)
        self._own = OwnPatches(gauges, tones, np.ones(len(tones), bool), reference.weights)
        self._before = self._own.read(self._logs, reference.gauges)
        self._start = gauges.ink_figures(reference.gauges)
        self._paper_and_grey = lab_of(reference.gauges[[0, -1]])
        ways = lab_of(reference.gauges[1 + tones.shape[1] : -1 : len(READ_AT)]) - lab_of(reference.gauges[0])
        self._tint_ways = ways / np.linalg.norm(ways, axis=1, keepdims=True).clip(1e-9)
        self.prints: list[bool] = [bool(ink.max() > SAME_TONE) for ink in tones.T]
        self._tint_ways *= np.c_[self.prints]
        tinted = (tones > SAME_TONE) & (tones < 100 - SAME_TONE)
        near = tinted[..., None] & (np.abs(tones[..., None] - READ_AT) <= _NEAR_ENDS)
        # For each ink, whether the layout has a tint near each of READ_AT.
        self._shows: list[list[bool]] = np.asarray(near.any(axis=0)).tolist()
        self._has_mid_tone = in_zone @ (np.abs(tones - READ_AT[1]) <= _NEAR_MID_TONE)

        parts = gauges.responses.parts
        # A fit is read in five views, each with some of its responses: all of them; all but the paper's, so that new
        # paper is not blamed on the inks; those and the paper's hue, which a brightener changes more on bare paper
        # than under ink; the inks' alone; and their films' alone.
        but_paper, hue = parts != Part.PAPER, gauges.responses.owners > 0
        views = [parts >= 0, but_paper, but_paper | hue, parts < Part.PAPER, parts == Part.FILM]
        self._views = np.array(views, float)
        each = np.eye(len(parts))
        nudged = (lab_of(gauges.moved(reference.gauges, 1e-3 * each)) - lab_of(reference.gauges)) / 1e-3
        grey, paper = nudged[:, -1].T * self._views[1], nudged[:, 0].T
        from_film = gauges.slopes[:, Part.MID_TONES] * self._views[-1]
        self._gloss = int(np.argmax(parts == Part.GLOSS))
        slopes = [np.vstack(list(gauges.slopes)), from_film, grey, paper, each[[self._gloss]]]
        self._slopes = np.vstack(slopes)
        self._slope_rows = [slice(*ends) for ends in pairwise(accumulate(map(len, slopes), initial=0))]

    def read(self, solution: Solution, logs: Floats | None, kept: Mask | None, colours: Floats | None) -> Changes:
        """`logs` are the sheet's, where it has spectra. `kept` is None for all patches.

        `colours` are the (patches, 3) differences of logs from the reference, where there are no spectra to compare.
        """
        gauges, start = self._gauges, self._reference.gauges
        amounts = solution.amounts.copy()
        if len(solution.keys):
            amounts[gauges.responses.by_zone] += solution.keys.mean(axis=0)
        moved = gauges.moved(start, amounts * self._views)
        viewed = gauges.ink_figures(moved) - self._start
        figures, with_hue, fitted, from_film = viewed[1], viewed[2], viewed[3], viewed[4, :, Part.MID_TONES]
        spread = solution.spread(self._slopes)
        doubts, film_doubts, grey_doubts, paper_doubts, gloss_doubt = (spread[rows] for rows in self._slope_rows)

        own, before = self._own, self._before
        if kept is not None:
            own = OwnPatches(gauges, self._tones, kept, self._reference.weights)
            before = own.read(self._logs, start)
        by_hue, doubts = with_hue - figures, doubts.reshape(figures.shape)
        if colours is not None:
            shown = own.density_by_colour(colours)
            leeway = np.where(own.has_solid, _COLOUR_LEEWAY + _COLOUR_SHARE * np.abs(shown), np.inf)
            figures[:, Part.FILM] = figures[:, Part.FILM].clip(shown - leeway, shown + leeway)
            doubts[:, Part.FILM] = np.minimum(doubts[:, Part.FILM], leeway / 2)
        if logs is not None and self._reference.has_spectra:
            inks = _beside_own_patches(figures, doubts, own, before, own.read(logs, moved[0]), by_hue)
        else:
            by_paper = densities_of(moved[0, 0] - start[0]) + by_hue[:, Part.FILM]
            solids = np.where(own.has_solid, nan if logs is None else own.read(logs, moved[0]).solids, nan)
            # The reference's densities are invented, and those of a sheet with spectra are not.
            aims = np.where(np.isnan(solids), before.solids, solids - figures[:, Part.FILM] - by_paper)
            inks = _Readings(figures, doubts, own.has_solid, aims, by_paper, 0 * by_paper, solids)
        profile = None
        if len(solution.keys):
            profile = self._profile(solution, own, logs, inks)
            inks.doubts[:, Part.FILM] = np.minimum(inks.doubts[:, Part.FILM], profile.uncertainty.mean(axis=0))

        # How far the films could have moved the mid-tones.
        reach = np.abs(from_film) + _FILM_DOUBTS * film_doubts
        paper, grey = (lab_of(np.array([moved[0, 0], moved[1, -1]])) - self._paper_and_grey).round(2).tolist()
        return Changes(
            [self._ink_change(at, inks, reach.item(at)) if on else InkChange() for at, on in enumerate(self.prints)],
            fitted,
            from_film,
            amounts,
            tuple(paper) if max(paper_doubts.tolist()) < _VAGUE_PAPER else None,
            (amounts.item(self._gloss) / 10, gloss_doubt.item() / 10),
            tuple(grey),
            max(grey_doubts.tolist()),
            profile,
            inks.unevenness.tolist(),
            self._tint_ways,
        )

    def _ink_change(self, ink: int, inks: _Readings, film_reach: float) -> InkChange:
        film, highlight, mid_tone, shadow = zip(inks.figures[ink].tolist(), inks.doubts[ink].tolist(), strict=True)
        reference, absolute = inks.reference.item(ink), inks.solids.item(ink)
        if isnan(absolute):
            absolute = reference + film[0] + inks.by_paper.item(ink)
        density, density_doubt = _given(*film, inf if inks.has_solid[ink] else _VAGUE_DENSITY, 4)
        solid = self._start.item(ink, 0)
        missing = density is not None and solid + density < min(max(FAINTEST_SOLID, solid / 5), solid / 2)
        tvi, tvi_doubt = _given(*mid_tone)
        if missing or (density is None and mid_tone[1] >= _VAGUE_TONE):
            tvi = tvi_doubt = None
        brought = 0.0
        if density and tvi and density * tvi > 0:
            most = film_reach * max(1 - _STEADY_DENSITY / abs(density), 0)
            brought = round(copysign(min(most, abs(tvi)), tvi), 2)
        is_read, (shows_highlights, _, shows_shadows) = density is not None and tvi is not None, self._shows[ink]
        highlights, highlights_doubt = _given(*highlight) if is_read and shows_highlights else (None, None)
        shadows, shadows_doubt = _given(*shadow) if is_read and shows_shadows else (None, None)
        return InkChange(
            density,
            tvi,
            density_doubt,
            tvi_doubt,
            brought,
            None if density is None else round(absolute, 3),
            None if density is None else round(reference, 3),
            highlights,
            shadows,
            highlights_doubt,
            shadows_doubt,
            round(excess(highlights, tvi or 0.0), 2) if highlights else 0.0,
            round(excess(shadows, tvi or 0.0), 2) if shadows else 0.0,
            missing,
        )

    def _profile(self, solution: Solution, own: OwnPatches, logs: Floats | None, inks: _Readings) -> Profile:
        reference, offset = inks.reference, inks.by_paper
        slopes = self._gauges.slopes[:, Part.FILM]
        local = slopes[:, self._gauges.responses.by_zone]
        change = slopes @ solution.amounts + solution.keys @ local.T
        variance = np.einsum("ik,zki->zi", local, solution.key_covariance @ local.T)
        counts = self._in_zone @ own.solids.T.astype(float)
        has_solid = counts > 0

        def of_solids(logs: Floats) -> Floats:
            return np.asarray(self._in_zone @ (own.solids.T * densities_of(logs)) / np.maximum(counts, 1))

        references = np.broadcast_to(reference, change.shape)
        if self._reference.has_spectra:
            references = np.where(has_solid, of_solids(self._logs), reference)
            if logs is not None:
                shown = of_solids(logs) - references - offset
                change = np.where(has_solid, change.clip(shown - _ZONE_LEEWAY, shown + _ZONE_LEEWAY), change)
        for ink in np.flatnonzero(has_solid.any(axis=0) & ~has_solid.all(axis=0)):
            # A zone with no solid of the ink borrows from the nearest that have, as far as its tints leave room.
            known, lacking = has_solid[:, ink], ~has_solid[:, ink]
            borrowed = np.interp(self._zones[lacking], self._zones[known], change[known, ink])
            trust = (variance[lacking, ink] / _KEY_TO_KEY**2).clip(0, 1) ** 2
            change[lacking, ink] += trust * (borrowed - change[lacking, ink])
        density = references + change + offset
        if logs is not None:
            density = np.where(has_solid, of_solids(logs), density)
        stale = 0 * change if self._reference.is_ok_sheet else stale_levels(change, references)
        return Profile(density, references, change, np.sqrt(np.abs(variance)), stale, *self._zone_tones(solution))

    def _zone_tones(self, solution: Solution) -> tuple[Floats, Floats]:
        gauges, by_zone = self._gauges, self._gauges.responses.by_zone
        amounts = np.tile(solution.amounts * self._views[1], (len(solution.keys), 1))
        amounts[:, by_zone] += solution.keys
        tones = (gauges.ink_figures(gauges.moved(self._reference.gauges, amounts)) - self._start)[..., Part.MID_TONES]
        local = gauges.slopes[:, Part.MID_TONES, by_zone]
        variance = np.einsum("ik,zki->zi", local, solution.key_covariance @ local.T)
        return np.where(self._has_mid_tone, tones, np.nan), np.sqrt(np.abs(variance))


def _beside_own_patches(
    fitted: Floats, doubts: Floats, own: OwnPatches, before: Shown, now: Shown, by_hue: Floats
) -> _Readings:
    """The fitted figures, held within the noise of what each ink's own solid and ramp show, as a handheld would."""
    # The paper can account for no more than it has itself moved, whatever the fit would put down to it.
    paper = now.paper - before.paper
    by_hue = by_hue * np.minimum(np.abs(paper) / np.maximum(np.abs(by_hue[:, Part.FILM]), 1e-9), 1.0)[:, None]
    shown = now.figures - before.figures - by_hue
    figures = np.minimum(np.maximum(fitted, shown - own.leeway), shown + own.leeway)
    apart = np.abs(now.tints - before.tints - figures[:, Part.MID_TONES, None]) * own.mid_tones
    # Where the two disagree, the figure rests on a few readings.
    doubts = np.maximum(np.minimum(np.hypot(doubts, figures - fitted), own.leeway), _LEAST_DOUBTS)
    by_paper, solids = paper + by_hue[:, Part.FILM], np.where(own.has_solid, now.solids, nan)
    return _Readings(figures, doubts, own.has_solid, before.solids, by_paper, apart.max(axis=1, initial=0), solids)


def _given(
    change: float, doubt: float, vague: float = _VAGUE_TONE, digits: int = 2
) -> tuple[float | None, float | None]:
    if doubt < vague or abs(change) > PLAINLY * doubt:
        return round(change, digits), round(doubt, digits)
    return None, None


def excess(end: float, mid_tone: float) -> float:
    """How much of a change in the highlights or the shadows the mid-tone's change does not account for."""
    one, other = _BROUGHT_TO_ENDS[0] * mid_tone, _BROUGHT_TO_ENDS[1] * mid_tone
    return end - sorted((one, end, other))[1]
