"""The presses of the diagnosis benchmark: the simulator, and real charts with faults put on them.

None of them shares its physics with the diagnosis, which is Yule-Nielsen with n = 2.
"""

from collections.abc import Callable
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
from qcd.quality.patches import lookup
from qcd.quality.standard import Standard
from qcd.sheet import WAVELENGTHS, Sheet
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Standard deviations from sheet to sheet: four solid densities, then four dot gains. A fault has this order too.
NOISE = np.repeat([0.02, 0.8], 4)
PATCH_NOISE = 0.25

_GAUGES = np.vstack([np.zeros(4), 100 * np.eye(4), 50 * np.eye(4)])
_CORNERS = np.array(list(product((0.0, 1.0), repeat=4)))
_EACH = np.arange(4)
# Gives the spectra of CMYK values where one ink's film is scaled, and its dots widened by so many points.
Physics = Callable[[Floats, int, float, float], Floats]


def sheet_of(cmyk: Floats, spectra: Floats) -> Sheet:
    return Sheet(Layout.of(cmyk), spectra_to_lab(spectra), spectra)


def standard_of(chart: Sheet) -> Standard:
    trained = train([chart])
    return Standard(Condition(), trained.model, trained.chart, trained.model)


def _read_gauges(spectra: Floats) -> Floats:
    read = densities(spectra)
    solids = read[1 + _EACH, _EACH]
    return np.concatenate([solids, murray_davies(read[5 + _EACH, _EACH], read[0], np.maximum(solids, 0.3))])


class Bench:
    """A press that prints one strip. `true_spectra` gives the strip and the gauge patches with no noise."""

    def __init__(self, name: str, standard: Standard, cmyk: Floats, true_spectra: Callable[..., Floats]) -> None:
        self.name, self.standard, self.cmyk = name, standard, cmyk
        self._true_spectra = true_spectra
        self._normal = _read_gauges(true_spectra(np.zeros(8), ())[len(cmyk) :])
        self.random = np.random.default_rng(list(name.encode()))
        bumps = np.exp(-(((WAVELENGTHS - np.array([[440], [540], [640]])) / 70) ** 2))
        grey = np.full(len(WAVELENGTHS), 0.6)
        slopes = (spectra_to_lab((grey + 1e-4 * bumps) ** 3) - spectra_to_lab(grey**3)) / 1e-4
        self._lab_steps = np.linalg.solve(slopes, bumps)

    def wander(self, sheets: int, correlation: float) -> Floats:
        steps = self.random.standard_normal((sheets, 8))
        for sheet in range(1, sheets):
            steps[sheet] = correlation * steps[sheet - 1] + np.sqrt(1 - correlation**2) * steps[sheet]
        return steps * NOISE

    def pull(self, change: Floats, missing: tuple[int, ...] = ()) -> tuple[Sheet, Floats]:
        """A measured strip, and the change that a perfect densitometer would have read on it."""
        strip, gauges = np.split(self._true_spectra(change, missing), [len(self.cmyk)])
        roots = np.cbrt(strip) + self.random.normal(0, PATCH_NOISE, (len(strip), 3)) @ self._lab_steps
        return sheet_of(self.cmyk, roots * roots * roots), _read_gauges(gauges) - self._normal


def simulated() -> Bench:
    press = Press()
    cmyk = layouts.strip()
    patches = np.vstack([cmyk, _GAUGES])

    def true_spectra(change: Floats, missing: tuple[int, ...]) -> Floats:
        density, tvi = (dict(zip(CMYK, half, strict=True)) for half in change.reshape(2, 4).tolist())
        return press.spectra(patches, Fault(density, tvi, missing=tuple(CMYK[ink] for ink in missing)))

    return Bench("simulator", standard_of(to_sheet(press.chart(layouts.chart()))), cmyk, true_spectra)


def _interpolated(chart: Sheet) -> Callable[[Floats], Floats]:
    distinct = np.unique(chart.cmyk, axis=0)
    roots = np.cbrt(lookup(distinct, chart.cmyk, chart.spectra).clip(1e-3))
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


def real(name: str, chart: Sheet, standard: Standard, cmyk: Floats, physics: Physics) -> Bench:
    """The chart's own readings of the strip, times the ratio by which the physics says a fault changes them."""
    patches = np.vstack([cmyk, _GAUGES])
    plain = lookup(patches, chart.cmyk, chart.spectra)
    plain = np.where(np.isnan(plain), _interpolated(chart)(patches), plain).clip(1e-4)
    normal = _read_gauges(plain[len(cmyk) :])
    # For each figure, the log ratios at a range of settings, and the change that each setting gives.
    tables = []
    for figure in range(8):
        ink = figure % 4
        settings = [(f, 0) for f in np.linspace(0, 1.6, 33)] if figure < 4 else [(1, p) for p in range(-24, 25)]
        ratios = np.log([physics(patches, ink, *s) / physics(patches, ink, 1, 0) for s in settings])
        changes = [_read_gauges((plain * np.exp(ratio))[len(cmyk) :])[figure] for ratio in ratios]
        tables.append((np.maximum.accumulate(changes) - normal[figure], ratios))

    def true_spectra(change: Floats, missing: tuple[int, ...]) -> Floats:
        total = np.zeros_like(plain)
        for figure, (changes, ratios) in enumerate(tables):
            if figure % 4 in missing:
                total += ratios[0] * (figure < 4)
                continue
            low, part = divmod(np.interp(change[figure], changes, np.arange(len(changes))), 1)
            total += (1 - part) * ratios[int(low)] + part * ratios[min(int(low) + 1, len(ratios) - 1)]
        return plain * np.exp(total)

    return Bench(name, standard, cmyk, true_spectra)


def read_chart(name: str) -> Sheet:
    return to_sheet(formats.read_file(DATA / "charts" / f"{name}.txt")[0])


def media_wedge() -> Floats:
    return formats.read_layout(DATA / "layouts" / "mediawedge3.txt").cmyk


def benches() -> list[Bench]:
    found = [simulated()]
    if not DATA.is_dir():
        return found
    charts: dict[str, tuple[Sheet, Standard]] = {}
    for name, label, physics in (
        ("r2-april", "remapped", remapped),
        ("fogra51", "remapped", remapped),
        ("aptec-pc11", "n = 1.3", yule_nielsen(1.3)),
        ("spectropad", "n = 5", yule_nielsen(5)),
        ("spectropad", "remapped", remapped),
    ):
        if name not in charts:
            chart = read_chart(name)
            charts[name] = chart, standard_of(chart)
        chart, standard = charts[name]
        found.append(real(f"{name}, {label}", chart, standard, media_wedge(), physics(chart)))
    return found
