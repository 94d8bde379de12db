import numpy as np
import pytest

from qcd.colorimetry.cie import delta_e00, rmse, spectra_to_lab
from qcd.colorimetry.density import densities, sctv
from qcd.inks import CMYK, RGB
from qcd.layout import Layout
from qcd.simulator.layouts import SEVEN_INKS, bar, chart, chart_of, strip, strip_of, with_spots
from qcd.simulator.press import Fault, Press, Spectro, tilt

# Table 1 of the SESP paper: paper, C, M, Y, K, red, green and blue.
TABLE_1 = {
    (0, 0, 0, 0): (92.53, 0.78, -3.56),
    (100, 0, 0, 0): (55.75, -35.35, -49.37),
    (0, 100, 0, 0): (47.92, 74.69, -1.65),
    (0, 0, 100, 0): (87.19, -6.29, 92.06),
    (0, 0, 0, 100): (17.15, 0.00, 0.46),
    (0, 100, 100, 0): (48.44, 68.14, 49.49),
    (100, 0, 100, 0): (50.19, -66.15, 27.99),
    (100, 100, 0, 0): (24.97, 20.21, -46.20),
}
RAMPS = np.vstack([np.zeros(4), 50 * np.eye(4), 100 * np.eye(4)])


def solids_and_tvi(spectra):
    density = densities(spectra)
    paper, tint, solid = density[0], density[1:5].diagonal(), density[5:].diagonal()
    return solid, 100 * (1 - 10 ** (paper - tint)) / (1 - 10 ** (paper - solid)) - 50


def test_solids_and_overprints_are_near_the_papers():
    lab = spectra_to_lab(Press().spectra(np.array(list(TABLE_1))))
    assert delta_e00(lab, np.array(list(TABLE_1.values()))).max() < 1.5
    solid, tvi = solids_and_tvi(Press().spectra(RAMPS))
    np.testing.assert_allclose(solid, [1.38, 1.46, 1.05, 1.66], atol=0.03)
    np.testing.assert_allclose(tvi, 16, atol=0.01)


@pytest.mark.parametrize("ink", CMYK)
@pytest.mark.parametrize(("density", "tvi"), [(-0.1, 0), (0.2, 0), (0, 3), (0, -6), (-0.4, 12)])
def test_a_fault_is_exactly_what_it_says(ink, density, tvi):
    before = solids_and_tvi(Press().spectra(RAMPS))
    after = solids_and_tvi(Press().spectra(RAMPS, Fault({ink: density}, {ink: tvi})))
    only = np.eye(4)[CMYK.index(ink)]
    np.testing.assert_allclose(after[0] - before[0], density * only, atol=0.001)
    np.testing.assert_allclose(after[1] - before[1], tvi * only, atol=0.02)


def test_the_paper_is_brightened_and_can_change():
    def b(**how):
        return spectra_to_lab(Press().spectra(RAMPS[:1], **how))[0, 2]

    assert b(mode="M1") + 1 < b(mode="M0") < b(mode="M2") - 1
    assert b(fault=Fault(paper_b=-3)) - b() == pytest.approx(-3, abs=0.01)


def test_a_missing_ink_prints_nothing_and_an_unknown_one_is_refused():
    np.testing.assert_allclose(Press().spectra(strip(), Fault(missing=("M",))), Press().spectra(strip() * [1, 0, 1, 1]))
    with pytest.raises(ValueError, match="no ink 'c'"):
        Press().pull(strip(), Fault({"c": 0.1}))


def test_sheet_noise_has_its_size_and_correlation_and_is_reported():
    press, measured = Press(correlation=0.7, patch_noise=0), []
    for _ in range(1500):
        measured.append(np.concatenate(solids_and_tvi(press.pull(RAMPS).spectra)))
    changes = np.array(measured) - np.concatenate(solids_and_tvi(press.spectra(RAMPS)))
    np.testing.assert_allclose(changes.std(axis=0), [0.02] * 4 + [0.8] * 4, rtol=0.1)
    np.testing.assert_allclose([np.corrcoef(each[1:], each[:-1])[0, 1] for each in changes.T], 0.7, atol=0.06)
    np.testing.assert_allclose(changes[-1, :4], list(press.last_change.density.values()), atol=0.001)


def test_patch_noise_is_a_quarter_of_a_unit_on_each_axis():
    patches = np.tile(strip(), (30, 1))
    errors = spectra_to_lab(Press().chart(patches).spectra) - spectra_to_lab(Press().spectra(patches))
    np.testing.assert_allclose(errors.std(axis=0), 0.25, rtol=0.15)


def test_a_press_in_control_nearly_always_passes():
    press = Press()
    true, pulls = press.spectra(strip()), np.array([press.pull(strip()).spectra for _ in range(600)])
    errors = delta_e00(spectra_to_lab(pulls), spectra_to_lab(true))
    assert (errors.max(axis=1) > 5).mean() < 0.005
    assert errors.mean(axis=1).max() < 1.6 and rmse(pulls, true).mean(axis=1).max() < 0.016


def test_a_seed_repeats_a_run():
    np.testing.assert_equal(Press(3).pull(strip()).spectra, Press(3).pull(strip()).spectra)


def test_layouts():
    patches = set(map(tuple, strip()))
    assert len(strip()) == 72
    assert {*TABLE_1, (25, 19, 19, 0), (50, 40, 40, 0), (75, 66, 66, 0)} <= patches
    assert {tuple(tone * ink) for tone in (25, 50, 75) for ink in np.eye(4)} <= patches
    for size in (16, 400, 16_000):
        distinct = set(map(tuple, chart(size)))
        assert len(distinct) == size and distinct >= set(TABLE_1)


def test_the_documented_pull_has_the_numbers_that_it_always_had():
    spectra = Press(seed=1).pull(strip(), Fault(density={"C": -0.1})).spectra
    assert (spectra[1, 22], spectra.sum()) == pytest.approx((0.05372, 914.29839), abs=1e-4)


@pytest.mark.parametrize("ink", ["Violet", "House Green", "PANTONE 877"])
def test_any_other_ink_is_read_at_its_peak_and_in_sctv(ink):
    ramp = Layout.of(np.array([[0, 0], [0, 50], [0, 100]]), ("K", ink))
    normal, faulty = (Press().spectra(ramp, fault) for fault in (None, Fault({ink: 0.15}, {ink: -3})))
    peak = (normal[2] / normal[0]).argmin()
    assert np.log10(normal[2, peak] / faulty[2, peak]) == pytest.approx(0.15, abs=0.002)
    before, after = (sctv(*spectra_to_lab(spectra)[[1, 0, 2]]) for spectra in (normal, faulty))
    assert after - before == pytest.approx(-3, abs=0.02)


def test_other_inks_leave_the_process_inks_alone():
    for layout in (strip_of(SEVEN_INKS), with_spots(strip_of(CMYK), ("House Green",))):
        np.testing.assert_allclose(Press().spectra(layout)[:72], Press().spectra(strip()))
    np.testing.assert_allclose(Press().spectra(strip_of(("K",)))[1], Press().spectra(RAMPS)[8])


def test_an_rgb_printer_prints_paper_at_full_scale_and_every_chart_is_distinct():
    white, red, black = spectra_to_lab(Press().spectra(Layout.of(np.array([[100] * 3, [100, 0, 0], [0] * 3]), RGB)))
    assert white[0] > 90 and red[1] > 60 and black[0] < 20
    for inks in (RGB, SEVEN_INKS):
        reading = Press().chart(chart_of(inks, 300))
        assert (reading.inks, len(np.unique(reading.tones, axis=0))) == (inks, 300)


@pytest.mark.parametrize(("cause", "expected"), [("highlights", [-4, 0, 0]), ("shadows", [0, 0, -4])])
def test_a_fault_of_the_tone_curve_is_only_where_it_says(cause, expected):
    def tones(fault):
        density = densities(Press().spectra(np.outer([0, 10, 50, 80, 100], [0, 0, 0, 1]), fault))[:, 3]
        return 100 * (1 - 10 ** (density[0] - density[1:4])) / (1 - 10 ** (density[0] - density[4]))

    np.testing.assert_allclose(tones(Fault(**{cause: {"K": -4}})) - tones(None), expected, atol=0.05)


def cyan_by_zone(layout, spectra):
    return densities(spectra)[(layout.tones == [100, 0, 0, 0]).all(axis=1), 0]


def test_keys_move_their_own_zones_on_their_own_side():
    layout = bar(5, sides=("front", "back"))
    fault = Fault(keys={"C": tilt(5, 0.1)}, side="back") + Fault(keys={"C": {3: 0.15}}, side="back")
    before, after = (cyan_by_zone(layout, Press().spectra(layout, each)) for each in (None, fault))
    np.testing.assert_allclose(after - before, [0] * 5 + [-0.1, -0.05, 0.15, 0.05, 0.1], atol=0.001)


def test_a_job_keeps_its_own_set_up_and_keys():
    press, layout, jobs = Press(density_noise=0, patch_noise=0, gripper=0.08), bar(12), []
    for _ in range(60):
        press.set_up()
        jobs.append([cyan_by_zone(layout, press.pull(layout).spectra) for _ in range(2)])
    changes = np.array(jobs) - cyan_by_zone(layout, press.spectra(layout))
    assert changes.mean() == pytest.approx(0.08, abs=0.012)
    assert changes.mean(axis=(1, 2)).std() == pytest.approx(0.03, rel=0.25)
    assert changes.std(axis=2, ddof=1).mean() == pytest.approx(0.025, rel=0.1)
    assert np.diff(changes, axis=1).std() < 0.012


def test_a_matt_surface_and_an_instrument_s_stray_light_both_lower_the_solids():
    press = Press(patch_noise=0)
    other = press.chart(RAMPS, spectro=Spectro("B", black=0.003))
    assert other.serial_number == "B"
    for spectra in (other.spectra, press.spectra(RAMPS, Fault(surface=0.01))):
        assert (solids_and_tvi(spectra)[0] < solids_and_tvi(press.spectra(RAMPS))[0] - 0.005).all()
