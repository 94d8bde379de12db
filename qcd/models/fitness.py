"""Whether measurements can be trained on at all, and for which inks."""

import re

import numpy as np

from qcd.colorimetry.cie import delta_e00
from qcd.errors import InputError
from qcd.inks import CMYK, MOST_INKS, Inks, ink_word
from qcd.layout import Floats
from qcd.models import charts
from qcd.models.layer import FULL_STACK_COLOURS
from qcd.models.plausibility import MIN_SOLID_DE00
from qcd.sheet import Sheet

# Coverage on 0-1. Up to the first an ink is as good as absent, and from the second as good as solid.
_ABSENT, _SOLID = 0.1, 0.85
# The hue angles of each process ink's solid, in degrees, with room for any real ink set.
_HUES = {"C": (180.0, 290.0), "M": (300.0, 395.0), "Y": (60.0, 120.0)}
# Below this chroma a solid has no hue to speak of, and above it a solid is no black.
_GREY_CHROMA = 20.0
# What the further inks of an extended gamut are called, by presses and by files that do not name them.
_GAMUT_INK = re.compile(r"orange|green|violet|red|blue|[OGVRB]|ink \d", re.IGNORECASE)


def modelled(chart: Sheet) -> Sheet:
    """The chart without its spots and the patches that use them.

    A spot is a further ink that lacks a solid or a tint, or that is never printed over another and has a name of
    its own. A sheet that has only black in its CMYK columns is of a black-only condition.
    """
    if chart.layout.is_rgb:
        return chart
    inks, coverage = chart.layout.inks, charts.coverage_of(chart)
    mixed = coverage[np.count_nonzero(coverage, axis=1) > 1].any(axis=0) | (not set(inks) & set(CMYK))
    kept = np.array(
        [
            ink in CMYK or (not _lacking(tones) and (is_mixed or bool(_GAMUT_INK.fullmatch(ink))))
            for ink, tones, is_mixed in zip(inks, coverage.T, mixed, strict=True)
        ]
    )
    if [ink for ink, used in zip(inks, kept & coverage.any(axis=0), strict=True) if used] == ["K"]:
        kept = np.array(inks) == "K"
    if kept.all() or not kept.any():
        return chart
    return charts.within_inks(chart, tuple(np.array(inks)[kept].tolist()))


def _lacking(coverage: Floats) -> str | None:
    """For one ink's coverage, the kind of patch that is missing, as words for a message."""
    needs = {
        "with solid": coverage >= _SOLID,
        "with a tint of": (coverage > _ABSENT) & (coverage < _SOLID),
        "without": coverage <= _ABSENT,
    }
    return next((what for what, found in needs.items() if not found.any()), None)


def paper_of(chart: Sheet) -> Floats | None:
    """The Lab of the whitest patch that states no ink."""
    lab = chart.lab[~charts.coverage_of(chart).any(axis=1)]
    return lab[(lab[:, 0] - np.hypot(lab[:, 1], lab[:, 2]) / 2).argmax()] if len(lab) else None


def _solids(chart: Sheet) -> dict[str, Floats]:
    """The Lab of each ink's solid, where the chart has it alone."""
    coverage = charts.coverage_of(chart)
    alone = (np.count_nonzero(coverage, axis=1) == 1) & (coverage.T >= _SOLID)
    pairs = zip(chart.layout.inks, alone, strict=True)
    return {ink: np.median(chart.lab[rows], axis=0) for ink, rows in pairs if rows.any()}


def unprinted_inks(chart: Sheet) -> Inks:
    """The inks whose solid looks like the paper."""
    if (paper := paper_of(chart)) is None:
        return ()
    return tuple(ink for ink, lab in _solids(chart).items() if delta_e00(lab, paper) < MIN_SOLID_DE00)


def require_fit(chart: Sheet) -> None:
    """Raises an InputError that says what the chart lacks."""
    inks, coverage = chart.layout.inks, charts.coverage_of(chart)
    if len(inks) > MOST_INKS:
        raise InputError(f"the sheets have {len(inks)} inks, and a model can have at most {MOST_INKS}")
    for ink, tones in zip(inks, coverage.T, strict=True):
        if (what := _lacking(tones)) and chart.layout.is_rgb:
            raise InputError(f"the chart needs patches with {ink} at its least, its most and between the two")
        if what:
            raise InputError(f"the chart has no patch {what} {ink_word(ink)}: training needs one")
    if (colours := len(charts.distinct(chart.tones)[0])) < FULL_STACK_COLOURS and paper_of(chart) is None:
        raise InputError("the strip has no patch of bare paper: training needs one")
    if colours <= 2 * len(inks):
        raise InputError("too few patches to train on: it takes the paper, and a solid and a tint of each ink")
    if chart.spectra is not None and charts.too_bright(chart.spectra).mean() > 0.5:
        raise InputError(f"most patches reflect more than {charts.MAX_REFLECTANCE}: these are not spectra of a print")
    if np.ptp(chart.lab, axis=0).max() < MIN_SOLID_DE00:
        raise InputError("every patch looks like every other: the chart is blank, or was not read")


def require_true_solids(chart: Sheet) -> None:
    """A scrambled layout can be smooth enough to fit, as when two inks' columns are swapped."""
    if unprinted := unprinted_inks(chart):
        raise InputError(
            f"the solid of {ink_word(unprinted[0])} looks like bare paper: check the layout, and that the ink printed"
        )
    names = dict(zip(chart.layout.inks, CMYK if chart.layout.is_rgb else chart.layout.inks, strict=False))
    for ink, (lightness, a, b) in _solids(chart).items():
        grey, hue = np.hypot(a, b) < _GREY_CHROMA, np.degrees(np.arctan2(b, a))
        if names[ink] in _HUES:
            least, most = _HUES[names[ink]]
            wrong = grey or (hue - least) % 360 > most - least
        else:
            wrong = ink == "K" and not grey
        if wrong:
            raise InputError(
                f"the patch that should be solid {ink_word(names[ink])} measures "
                f"L* {lightness:.0f}, a* {a:.0f}, b* {b:.0f}, which is another colour: check the layout"
            )
