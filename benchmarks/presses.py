"""The presses of the benchmarks: the simulator, and real charts with the simulator's noise and faults put on them.

None of them shares its physics with the diagnosis, which is Yule-Nielsen with n = 2.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator

from qcd import formats
from qcd.colorimetry.cie import spectra_to_lab, to_sheet
from qcd.colorimetry.density import densities, murray_davies
from qcd.config import Condition
from qcd.inks import CMYK
from qcd.layout import Floats, Layout
from qcd.models.training import train
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

GAUGES = np.vstack([np.zeros(4), 100 * np.eye(4), 50 * np.eye(4)])
_CORNERS = np.array(list(product((0.0, 1.0), repeat=4)))
_EACH = np.arange(4)
# Gives the spectra of CMYK values where one ink's film is scaled, and its dots widened by so many points.
Physics = Callable[[Floats, int, float, float], Floats]
_FILMS = [(film, 0) for film in (0, 0.25, 0.5, 0.65, 0.8, 0.9, 1, 1.1, 1.2, 1.35, 1.5, 1.8)]
_WIDENINGS = [(1, points) for points in (-24, -16, -10, -6, -3, 0, 3, 6, 10, 16, 24)]


@dataclass(frozen=True, eq=False)
class Plant:
    name: str
    # Takes the arguments of Press.
    press: Callable[..., Press]
    strip: Layout
    chart: Layout


def sheet_of(layout: Layout, spectra: Floats) -> Sheet:
    return Sheet(layout, spectra_to_lab(spectra), spectra)


def standard_of(*sheets: Sheet) -> Standard:
    trained = train(sheets)
    return Standard(Condition(), trained.model, trained.chart, trained.model)


def readings(chart: Sheet, cmyk: Floats) -> Floats:
    """The chart's own spectra of these patches, with NaN for one that it lacks."""
    same = (cmyk[:, None] == chart.tones).all(axis=2)
    return same @ chart.spectra / np.where(same.any(axis=1), same.sum(axis=1), np.nan)[:, None]


def read_gauges(spectra: Floats) -> Floats:
    read = densities(spectra)
    solids = read[1 + _EACH, _EACH]
    return np.concatenate([solids, murray_davies(read[5 + _EACH, _EACH], read[0], np.maximum(solids, 0.3))])


def _interpolated(chart: Sheet) -> Callable[[Floats], Floats]:
    distinct = np.unique(chart.tones, axis=0)
    roots = np.cbrt(readings(chart, distinct).clip(1e-3))
    spline = RBFInterpolator(distinct / 100, roots, kernel="cubic", smoothing=1e-3)
    return lambda cmyk: spline(cmyk / 100).clip(0.1) ** 3


def remapped(chart: Sheet) -> Physics:
    """Dot gain looks up other tones in the chart itself; density scales all that the ink absorbs in a patch."""
    printed = _interpolated(chart)

    def spectra(cmyk: Floats, ink: int, film: float, points: float) -> Floats:
        moved = (cmyk + points * np.sin(np.pi * cmyk / 100) * (ink == _EACH)).clip(0, 100)
        without = printed(cmyk * (ink != _EACH))
        return without * (printed(moved) / without) ** film

    return spectra


def yule_nielsen(n: float) -> Callable[[Sheet], Physics]:
    """Round dots that grow by their rim, under ink films that obey Beer's law."""

    def physics(chart: Sheet) -> Physics:
        printed = _interpolated(chart)
        overprints, tones = printed(100 * _CORNERS), np.linspace(0, 100, 11)
        inked = overprints[0] ** (1 / n) - np.array([printed(np.outer(tones, ink)) for ink in np.eye(4)]) ** (1 / n)
        areas = (inked * inked[:, -1:]).sum(axis=2) / (inked[:, -1:] ** 2).sum(axis=2)

        def spectra(cmyk: Floats, ink: int, film: float, points: float) -> Floats:
            area = np.column_stack([np.interp(cmyk[:, i], tones, areas[i]) for i in _EACH]).clip(0, 1)
            area = (area + points / 50 * np.sqrt(area * (1 - area)) * (ink == _EACH)).clip(0, 1)
            shares = np.where(_CORNERS, area[:, None], 1 - area[:, None]).prod(axis=2)
            under = overprints[np.arange(16) & ~(8 >> ink)]
            return (shares @ (under * (overprints / under) ** film) ** (1 / n)) ** n

        return spectra

    return physics


def real(name: str, chart: Sheet, physics: Physics) -> Plant:
    """It prints the chart's own readings, times the ratio by which the physics says a fault changes them."""
    printed, known = _interpolated(chart), {}

    def tables(layout: Layout) -> tuple[Floats, list[Floats]]:
        """The normal spectra; and for each density, then each dot gain, the log ratios at a range of settings."""
        if layout.key not in known:
            cmyk, own = layout.tones, readings(chart, layout.tones)
            ratios = [
                np.log([physics(cmyk, ink, *setting) for setting in settings]) - np.log(physics(cmyk, ink, 1, 0))
                for settings in (_FILMS, _WIDENINGS)
                for ink in _EACH
            ]
            known[layout.key] = np.where(np.isnan(own), printed(cmyk), own).clip(1e-4), ratios
        return known[layout.key]

    gauges, gauge_ratios = tables(Layout.of(GAUGES))
    changes = [
        np.maximum.accumulate([(read_gauges(gauges * np.exp(ratio)) - read_gauges(gauges))[figure] for ratio in each])
        for figure, each in enumerate(gauge_ratios)
    ]

    class RealPress(Press):
        def print_side(self, layout: Layout, fault: Fault, mode: str) -> Floats:
            spectra, ratios = tables(layout)
            wanted = [-9 if ink in fault.missing else fault.density.get(ink, 0) for ink in CMYK]
            wanted += [0 if ink in fault.missing else fault.tvi.get(ink, 0) for ink in CMYK]
            total = 0
            for change, reached, each in zip(wanted, changes, ratios, strict=True):
                low, part = divmod(np.interp(change, reached, np.arange(len(reached))), 1)
                total += (1 - part) * each[int(low)] + part * each[min(int(low) + 1, len(each) - 1)]
            return spectra * np.exp(total)

    # A training chart of about 400 patches, so that the model has not seen most of the strip's colours.
    tones = np.unique(chart.tones, axis=0)
    needed = (np.count_nonzero(tones, axis=1) <= 1) | np.isin(tones, (0, 100)).all(axis=1)
    chosen = needed | (np.random.default_rng(0).random(len(tones)) < 300 / len(tones))
    return Plant(name, RealPress, media_wedge(), Layout.of(tones[chosen]))


def read_chart(name: str) -> Sheet:
    return to_sheet(formats.read_file(next((DATA / "charts").glob(f"{name}.*")))[0])


def media_wedge() -> Layout:
    return formats.read_layout(DATA / "layouts" / "mediawedge3.txt").layout


_REAL = {
    "r2-april, remapped": remapped,
    "fogra51, remapped": remapped,
    "aptec-pc11, n = 1.3": yule_nielsen(1.3),
    "spectropad, n = 5": yule_nielsen(5),
    "spectropad, remapped": remapped,
    # Nothing was tuned with this one in view. Keep it so.
    "chemical-proof, n = 3": yule_nielsen(3),
}
NAMES = ("simulator", *(_REAL if DATA.is_dir() else ()))


@cache
def plant(name: str) -> Plant:
    if name == "simulator":
        return Plant(name, Press, layouts.strip_of(CMYK), layouts.chart_of(CMYK))
    chart = read_chart(name.partition(",")[0])
    return real(name, chart, _REAL[name](chart))
