import numpy as np
import pytest

from qcd.colorimetry.cie import colour, delta_e00


@pytest.mark.parametrize("apart", [0, 0.01, 3, 80])
def test_de00_is_that_of_colour_science(apart):
    random = np.random.default_rng(0)
    lab = random.uniform((0, -110, -110), (100, 110, 110), (5000, 3))
    lab[:500, 1:] *= 0.02
    lab[:100, 1:] = 0
    other = lab + random.normal(0, apart, lab.shape)
    for pair in ((lab, other), (other, lab), (lab[0], other), (lab[7], other[7]), (lab[:9, None], other[None, :5])):
        assert delta_e00(*pair) == pytest.approx(colour.difference.delta_E_CIE2000(*pair), abs=1e-9)


def test_no_colour_has_no_difference():
    assert np.isnan(delta_e00(np.full(3, np.nan), np.ones(3)))
