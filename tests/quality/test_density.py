import numpy as np
import pytest

from qcd.colorimetry.aim_curves import g7_magenta, g7_reflectance, iso_tvi, on_other_paper
from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import Densitometer, densities, murray_davies, sctv
from qcd.formats import read_layout
from qcd.sheet import WAVELENGTHS


@pytest.mark.parametrize("status", ["T", "E"])
def test_a_flat_grey_has_the_same_density_through_every_filter(status):
    assert densities(np.full((2, 3, 36), 0.01), status) == pytest.approx(np.full((2, 3, 4), 2.0))


def test_densities_agree_with_colormath():
    """The values are colormath 3.0's for this spectrum."""
    spectrum = 0.45 + 0.4 * np.sin(WAVELENGTHS / 30)
    assert densities(spectrum) == pytest.approx([0.0931, 0.7799, 0.2617, 0.3189], abs=1e-4)
    assert densities(spectrum, "E")[2] == pytest.approx(0.1487, abs=1e-4)


def test_each_filter_sees_its_own_third_of_the_spectrum():
    cyan, magenta, yellow, black = densities(np.where(WAVELENGTHS < 560, 1.0, 0.1))
    assert (cyan, yellow) == pytest.approx((1, 0))
    assert 0 < magenta < black < 1


def test_status_e_reads_yellow_denser_than_status_t():
    yellow = np.where(WAVELENGTHS < 490, 0.04, 0.85)
    assert densities(yellow, "E")[2] > densities(yellow, "T")[2] + 0.2


def test_no_light_is_a_finite_density():
    assert densities(np.full(36, -0.001)) == pytest.approx(4)


def test_murray_davies_gives_back_the_area_of_ideal_dots():
    paper, solid = 0.85, 0.03
    tint = 0.37 * solid + 0.63 * paper
    assert murray_davies(*-np.log10([tint, paper, solid])) == pytest.approx(37)


def test_sctv_by_hand():
    # Vx, Vy, Vz move by (-22.32, -20, -8.4) in the tint, and by (-49.28, -40, -11) in the solid.
    tone = sctv(np.array([75.0, -10, -20]), np.array([95.0, 0, 0]), np.array([55.0, -40, -50]))
    assert tone == pytest.approx(100 * 31.125 / 64.417, abs=0.01)


@pytest.mark.parametrize(
    ("curve", "published"),
    [
        ("A", [12.2, 16, 12.7]),
        ("B", [15.8, 19, 14.1]),
        ("C", [19.4, 22, 15.4]),
        ("D", [21.8, 25, 16.7]),
        ("E", [24.2, 28, 17.9]),
    ],
)
def test_iso_curves_give_their_published_values(curve, published):
    assert iso_tvi(curve, np.array([25.0, 50, 75])) == pytest.approx(published, abs=0.06)


@pytest.mark.parametrize(
    ("scale", "solid", "published"),
    [("CMY", 1 - 0.956649, [0.252, 0.539, 0.905]), ("K", 1 - 0.978223, [0.222, 0.494, 0.889])],
)
def test_g7_scales_give_their_published_densities(scale, solid, published):
    assert -np.log10(g7_reflectance(scale, np.array([25.0, 50, 75]), solid)) == pytest.approx(published, abs=0.001)


def test_g7_shadows_bend_to_a_weaker_solid_and_highlights_stay():
    tones = np.array([25.0, 100])
    assert g7_reflectance("K", tones, 0.08) == pytest.approx([10**-0.222, 0.08], abs=0.001)


def test_g7_triplets_are_those_of_the_p2p_target(real_data):
    cmyk = read_layout(real_data / "layouts" / "p2p51.txt").cmyk
    on_curve = (np.abs(cmyk[:, 1:3] - g7_magenta(cmyk[:, :1])) < 0.05).all(axis=1) & (cmyk[:, 3] == 0)
    assert len(set(cmyk[on_curve, 0])) >= 24


def test_substrate_correction_moves_the_paper_fully_and_the_darkest_not_at_all():
    paper, bluer, darkest = np.array([[95.0, 0, 2], [94, 1, -6], [9, 0, 0]])
    moved = on_other_paper(np.array([paper, darkest]), paper, bluer, darkest)
    assert moved == pytest.approx(np.array([bluer, darkest]))


def test_an_ink_with_no_status_filter_is_read_at_its_peak_and_in_sctv():
    paper = np.full(36, 0.8)
    solid = paper - 0.75 * np.exp(-(((WAVELENGTHS - 570) / 90) ** 4))
    tint = (paper + solid) / 2
    meter = Densitometer.of("Violet", paper, solid)
    assert meter.density(solid) == pytest.approx(-np.log10(0.05), abs=0.005)
    assert meter.tone_values(tint, paper, solid) == pytest.approx(sctv(*spectra_to_lab(np.array([tint, paper, solid]))))
    assert Densitometer.of("M", paper, solid).tone_values(tint, paper, solid) == pytest.approx(50)
    assert np.isnan(meter.tone_values(tint, paper, paper))
