"""A simulated offset press and the instrument that measures its sheets.

It prints whatever inks a layout names, or CMYK where it is given bare tones.
"""

from collections.abc import Mapping
from datetime import datetime
from functools import cache

import numpy as np

from qcd.colorimetry.cie import spectra_to_lab
from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Layout
from qcd.sheet import WAVELENGTHS, Reading
from qcd.simulator.faults import Fault, Spectro, tilt
from qcd.simulator.optics import coverage, reflectance, separate
from qcd.simulator.units import HIGHLIGHTS, SHADOWS, unit

__all__ = ["INSTRUMENT", "Fault", "Press", "Spectro", "tilt"]

INSTRUMENT = "qcd simulated press"

_BAND_NOISE = 0.0002
# One key's own change in density from pull to pull. The one real run that has been measured shows 0.003.
_KEY_NOISE = 0.005
_PERFECT = Spectro()

# A printing unit: its side of the sheet, which is None for the front, and its ink.
_UnitName = tuple[str | None, str]


@cache
def _paper_table() -> tuple[Floats, Floats]:
    """Changes in the paper's b*, rising, and the blue reflectance that gives each."""
    blues, bare = np.linspace(0.3, -0.5, 81), (CMYK, np.zeros((1, 4)), np.ones((1, 4)), np.zeros(1, np.intp))
    b = spectra_to_lab(np.vstack([reflectance(*bare, blue) for blue in blues]))[:, 2]
    return b - b[np.abs(blues).argmin()], blues


@cache
def _lab_steps() -> Floats:
    """Three smooth changes to a grey's cube-root spectrum, which move its L*, a* and b* by 1 each."""
    shapes = np.cos(np.outer(np.arange(3), np.pi * ((WAVELENGTHS - 400) / 300).clip(0, 1)))
    grey, step = np.full(len(WAVELENGTHS), 0.6), 1e-4
    slopes = (spectra_to_lab((grey + step * shapes) ** 3) - spectra_to_lab(grey**3)) / step
    return np.asarray(np.linalg.solve(slopes, shapes), float)


class Press:
    """Noise is given as standard deviations: of solid density and of TVI from sheet to sheet, with that lag-one
    `correlation`; of each of L*, a* and b* from patch to patch; and of density from zone to zone, which is steady
    through a job. `gripper` is how much denser a pull's strip prints than a chart in the middle of the sheet.
    With no seed, no two runs are alike.
    """

    def __init__(
        self,
        seed: int | None = 0,
        correlation: float = 0.5,
        density_noise: float = 0.02,
        tvi_noise: float = 0.8,
        patch_noise: float = 0.25,
        zone_noise: float = 0.025,
        gripper: float = 0.0,
    ) -> None:
        self._random = np.random.default_rng(seed)
        # Apart, so that a seed's CMYK strips are the same whatever else the press prints.
        (self._other_random,) = self._random.spawn(1)
        self._correlation = correlation
        self._sheet_noise = np.array([density_noise, tvi_noise])
        self._patch_noise, self._zone_noise, self._gripper = patch_noise, zone_noise, gripper
        self._wander = self._cmyk_draws()
        self._set_up_noise = np.zeros(2)
        self._set_ups: dict[_UnitName, Floats] = {}
        self._keys: dict[tuple[_UnitName, int], float] = {}
        # The newest pull's true change from normal, with all its noise but the patches'. Of its first side.
        self.last_change = Fault()

    def set_up(self, density_noise: float = 0.03, tvi_noise: float = 1.0) -> None:
        """Starts a job, whose inks and keys stand a little differently from the last one's."""
        self._set_up_noise = np.array([density_noise, tvi_noise])
        self._set_ups.clear()
        self._keys.clear()

    def spectra(self, patches: Floats | Layout, fault: Fault | None = None, mode: str = "M1") -> Floats:
        """The true spectra on WAVELENGTHS, with no noise."""
        layout = _layout(patches)
        return self._print(layout, _by_side(layout, fault), mode)

    def pull(
        self,
        patches: Floats | Layout,
        fault: Fault | None = None,
        measured_at: datetime | None = None,
        mode: str = "M1",
        spectro: Spectro = _PERFECT,
    ) -> Reading:
        """The next sheet of a run. `chart(patches, press.last_change, mode=...)` measures it again."""
        layout, fresh = _layout(patches), self._cmyk_draws()
        faults = {side: own + self._noise(layout, side, fresh) for side, own in _by_side(layout, fault).items()}
        self.last_change = next(iter(faults.values()))
        return self._measure(layout, self._print(layout, faults, mode), measured_at, mode, spectro)

    def chart(
        self,
        patches: Floats | Layout,
        fault: Fault | None = None,
        measured_at: datetime | None = None,
        mode: str = "M1",
        spectro: Spectro = _PERFECT,
    ) -> Reading:
        """A sheet with patch noise only, as if the press stood exactly at its mean."""
        return self._measure(_layout(patches), self.spectra(patches, fault, mode), measured_at, mode, spectro)

    def print_side(self, layout: Layout, fault: Fault, mode: str) -> Floats:
        """The true spectra of patches on one side. A press with other physics replaces this."""
        return _print_side(layout, fault, mode)

    def _print(self, layout: Layout, faults: Mapping[str | None, Fault], mode: str) -> Floats:
        spectra = np.empty((len(layout), len(WAVELENGTHS)))
        for side, fault in faults.items():
            rows = np.array(layout.sides or [None] * len(layout)) == side
            spectra[rows] = self.print_side(layout if rows.all() else layout.select(rows), fault, mode)
        return spectra

    def _cmyk_draws(self) -> dict[_UnitName, Floats]:
        return {(None, ink): draw for ink, draw in zip(CMYK, self._random.standard_normal((2, 4)).T, strict=True)}

    def _noise(self, layout: Layout, side: str | None, fresh: Mapping[_UnitName, Floats]) -> Fault:
        """Moves that side's units on by one pull."""
        draw, zones = self._other_random.standard_normal, sorted({zone for zone in layout.zones or () if zone})
        density, tvi, keys = {}, {}, {}
        for ink in _inks(layout):
            name = (None if side == "front" else side, ink)
            before = self._wander[name] if name in self._wander else draw(2)
            step = fresh[name] if name in fresh else draw(2)
            self._wander[name] = self._correlation * before + np.sqrt(1 - self._correlation**2) * step
            set_up = self._set_ups.setdefault(name, self._set_up_noise * draw(2))
            density[ink], tvi[ink] = (self._wander[name] * self._sheet_noise + set_up + (self._gripper, 0)).tolist()
            if zones and self._zone_noise:
                keys[ink] = {
                    zone: self._keys.setdefault((name, zone), self._zone_noise * steady) + _KEY_NOISE * passing
                    for zone, (steady, passing) in zip(zones, draw((len(zones), 2)).tolist(), strict=True)
                }
        return Fault(density, tvi, keys=keys)

    def _measure(
        self, layout: Layout, spectra: Floats, measured_at: datetime | None, mode: str, spectro: Spectro
    ) -> Reading:
        roots = np.cbrt(spectro.read(spectra))
        roots += self._random.normal(0, self._patch_noise, (len(roots), 3)) @ _lab_steps()
        spectra = roots * roots * roots
        if self._patch_noise:
            spectra += self._random.normal(0, _BAND_NOISE, spectra.shape)
        return Reading(
            ids=layout.ids,
            names=layout.names,
            wavelengths=WAVELENGTHS,
            spectra=spectra.clip(0).round(5),
            mode=mode,
            instrument=INSTRUMENT,
            serial_number=spectro.serial_number,
            measured_at=measured_at,
        ).laid_out(layout)


def _layout(patches: Floats | Layout) -> Layout:
    return patches if isinstance(patches, Layout) else Layout.of(np.array(patches, float))


def _inks(layout: Layout) -> Inks:
    return CMYK if layout.is_rgb else layout.inks


def _by_side(layout: Layout, fault: Fault | None) -> dict[str | None, Fault]:
    fault = fault or Fault()
    if unknown := fault.inks.difference(_inks(layout)):
        raise ValueError(f"no ink {min(unknown)!r}; the inks are {', '.join(_inks(layout))}")
    return {side: fault.on(side) for side in dict.fromkeys(layout.sides or (None,))}


def _print_side(layout: Layout, fault: Fault, mode: str) -> Floats:
    inks = _inks(layout)
    tones = (separate(layout.tones) if layout.is_rgb else layout.tones) * [ink not in fault.missing for ink in inks]
    zones, places = np.unique([zone or 0 for zone in layout.zones or [0] * len(layout)], return_inverse=True)
    films, gains = np.empty((2, len(zones), len(inks)))
    bends = np.zeros(tones.shape)
    for i, ink in enumerate(inks):
        keys = np.array([fault.keys.get(ink, {}).get(zone, 0.0) for zone in zones.tolist()])
        films[:, i], gains[:, i] = unit(ink).setting(fault.density.get(ink, 0) + keys, fault.tvi.get(ink, 0))
        for band, points in ((HIGHLIGHTS, fault.highlights.get(ink)), (SHADOWS, fault.shadows.get(ink))):
            if points:
                bends[:, i] += unit(ink).bend(tones[:, i], films[places, i], gains[places, i], band, points)
    areas = (coverage(inks, tones, gains[places]) + bends * (tones < 100)).clip(0, 1)
    paper_blue = float(np.interp(fault.paper_b, *_paper_table())) if fault.paper_b else 0.0
    # What the surface turns back never reaches the print.
    return fault.surface + (1 - fault.surface) ** 2 * reflectance(inks, areas, films, places, paper_blue, mode)
