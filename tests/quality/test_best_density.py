"""The advised density of a dark ink, followed on a press whose physics is not qcd's."""

from dataclasses import replace

import numpy as np
import pytest

from qcd import formats
from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.colorimetry.density import density_through, ink_filter
from qcd.formats import NamedColour
from qcd.layout import Layout
from qcd.quality.diagnosis.best_match import best_match
from qcd.quality.judge import judge
from qcd.quality.reference import JobSetup
from qcd.sheet import WAVELENGTHS, Sheet

RED = "Brand Red"
PAPER = np.full(len(WAVELENGTHS), 0.85)
DARK_RED = 0.03 + (2.5 - ((WAVELENGTHS - 520) / 130) ** 2) / (1 + np.exp((WAVELENGTHS - 590) / 12))
FLOORS = (0, 0.004, 0.01)


def solid(absorbance, film, floor, paper=PAPER):
    """Plain Beer's law above a floor."""
    return floor + (paper - floor) * 10 ** -(absorbance * film)


def followed(density, ink, absorbance, floor, paper=PAPER):
    """The ΔE00 from the normal film once the press has been brought to that density."""
    films = np.array([solid(absorbance, film, floor, paper) for film in np.linspace(0.5, 2, 151)])
    read = [density_through(each, ink_filter(ink, paper, each)) for each in films]
    return np.interp(density, read, delta_e00(spectra_to_lab(films), spectra_to_lab(films[50])))


def red_sheet(film, floor):
    spectra = np.array([PAPER, solid(DARK_RED, film, floor)])
    return Sheet(Layout.of(np.array([[0, 0], [0, 100]]), ("K", RED)), spectra_to_lab(spectra), spectra)


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("film", [0.75, 1.3])
@pytest.mark.parametrize(("reference", "most"), [("spectrum", 0.5), ("ok sheet", 0.5), ("lab", 2.0)])
def test_a_dark_spot_run_at_its_advised_density_passes(exact, floor, film, reference, most):
    right = red_sheet(1, floor)
    library = [NamedColour(RED, right.lab[1], right.spectra[1] if reference == "spectrum" else None)]
    standard = replace(exact, baseline=None, active=None, spots=[] if reference == "ok sheet" else library)
    job = JobSetup(right if reference == "ok sheet" else None, inks=("K", RED))
    (spot,) = judge(red_sheet(film, floor), standard, job=job).findings.spots
    assert spot.verdict == "fail" and followed(spot.best_match.best_density, RED, DARK_RED, floor) < most


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("film", [0.75, 1.4])
def test_real_process_inks_come_back_to_their_aim(real_data, floor, film):
    chart = to_sheet(formats.read_file(real_data / "charts" / "fogra51.txt")[0])
    paper, *solids = (chart.spectra[(chart.tones == tones).all(axis=1)][0] for tones in 100 * np.eye(5, 4, -1))
    for ink, measured in zip("CMYK", solids, strict=True):
        absorbance = np.log10((paper - 0.004) / (measured - 0.004)).clip(0)
        now, aim = (solid(absorbance, each, floor, paper) for each in (film, 1))
        match = best_match(now, paper, spectra_to_lab(aim), ink)
        assert followed(match.best_density, ink, absorbance, floor, paper) < 0.6
