import numpy as np
import pytest

from qcd.colorimetry.cie import _colour, delta_e00, delta_eab, lab_to_xyz, spectra_to_xyz, xyz_to_lab
from qcd.colorimetry.variation import median, variation

colour = _colour()


@pytest.mark.parametrize("apart", [0, 0.01, 3, 80])
def test_de00_is_that_of_colour_science(apart):
    random = np.random.default_rng(0)
    lab = random.uniform((0, -110, -110), (100, 110, 110), (1000, 3))
    lab[:500, 1:] *= 0.02
    lab[:100, 1:] = 0
    other = lab + random.normal(0, apart, lab.shape)
    for pair in ((lab, other), (other, lab), (lab[0], other), (lab[7], other[7]), (lab[:9, None], other[None, :5])):
        assert delta_e00(*pair) == pytest.approx(colour.difference.delta_E_CIE2000(*pair), abs=1e-9)
        assert delta_eab(*pair) == pytest.approx(colour.difference.delta_E_CIE1976(*pair), abs=1e-9)


def test_no_colour_has_no_difference():
    assert np.isnan(delta_e00(np.full(3, np.nan), np.ones(3)))


def test_lab_is_that_of_colour_science_in_the_darkest_colours_too():
    xyz = np.random.default_rng(0).uniform(-0.1, 1.1, (300, 3)) ** 3
    lab = colour.XYZ_to_Lab(xyz, colour.XYZ_to_xy(spectra_to_xyz(np.ones(36))))
    assert xyz_to_lab(xyz) == pytest.approx(lab, abs=1e-9)
    assert lab_to_xyz(lab) == pytest.approx(xyz, abs=1e-12)


@pytest.mark.parametrize("count", [1, 2, 21, 72])
def test_the_percentile_and_the_median_are_numpy_s(count):
    values = np.random.default_rng(count).random((count, 3))
    assert variation(values[:, 0]).p95_de00 == pytest.approx(np.percentile(values[:, 0], 95))
    assert median(values) == pytest.approx(np.median(values, axis=0))
