import json
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from qcd import formats
from qcd.cli import curves as cli
from qcd.colorimetry.aim_curves import g7_magenta, iso_tvi
from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.colorimetry.density import densities, murray_davies, sctv
from qcd.config import Condition
from qcd.errors import InputError
from qcd.inks import CMYK, RGB
from qcd.models.update import Corrected, fit_correction
from qcd.quality.curves import STEPS, on_plate, tone_curves
from qcd.quality.judge import judge
from qcd.quality.limits import load_limits
from qcd.quality.standard import Standard
from qcd.simulator import layouts
from qcd.simulator.layouts import SEVEN_INKS
from qcd.simulator.press import Fault, Press
from tests.quality.support import STRIP, ExactModel, sheet_of


@pytest.mark.parametrize("gain", [{"C": 4}, {"M": 5}, {"Y": -5}, {"K": 6}, {"C": -3, "M": 8}])
def test_curves_from_strips_remove_most_of_a_dot_gain_fault(gain):
    press, fault, baseline = Press(), Fault(tvi=gain), ExactModel()
    strips = [to_sheet(press.chart(STRIP, fault)) for _ in range(5)]
    curves = tone_curves(Corrected(baseline, fit_correction(baseline, strips)), baseline)
    cmyk = layouts.chart()
    wanted, faulty, mended = (
        spectra_to_lab(press.spectra(*job)) for job in ((cmyk,), (cmyk, fault), (on_plate(cmyk, curves), fault))
    )
    assert delta_e00(mended, wanted).mean() < 0.2 * delta_e00(faulty, wanted).mean()
    assert all((np.diff(curve) >= 0).all() and (curve[0], curve[-1]) == (0, 100) for curve in curves.values())


def test_a_press_on_its_baseline_needs_no_curve():
    assert tone_curves(ExactModel(), ExactModel())["K"] == pytest.approx(STEPS, abs=1e-4)


def test_curves_bring_the_press_to_an_iso_curve():
    curves = tone_curves(ExactModel(), "c", "T")
    read = densities(Press().spectra(np.outer(curves["M"], [0, 1, 0, 0])))[:, 1]
    assert murray_davies(read, read[0], read[-1]) - STEPS == pytest.approx(iso_tvi("C", STEPS), abs=0.3)


def test_an_unknown_curve_or_a_missing_ink_is_refused():
    with pytest.raises(InputError, match="A, B, C, D, E"):
        tone_curves(ExactModel(), "F")
    with pytest.raises(InputError, match="no yellow"):
        tone_curves(ExactModel(Fault(missing=("Y",))), "A")


def p2p():
    """The kinds of patch on a P2P chart: ramps, overprints, G7's greys, and near greys around some of them."""
    tones = np.array([2, 4, 6, 8, *range(10, 100, 5), 98, 100], float)
    scales = [np.outer(tones, ink) for ink in (*np.eye(4), (1, 1, 0, 0), (1, 0, 1, 0), (0, 1, 1, 0))]
    greys = np.column_stack([tones, g7_magenta(tones), g7_magenta(tones), 0 * tones]).clip(0, 100)
    near = [greys[3:-3:3] + np.array([0, m, y, 0]) for m in (-4, 0, 4) for y in (-4, 0, 4) if m or y]
    return np.vstack([np.zeros((2, 4)), *scales, greys, *near]).round(2)


def g7_figures(sheet):
    found = judge(sheet, Standard(Condition(), limits=load_limits("g7-grayscale")))
    return found.verdict, [check.value for check in found.findings.checks if "mean" in check.name]


def curves_command(*arguments):
    result = CliRunner().invoke(cli.curves, list(map(str, arguments)))
    if result.exception:
        raise result.exception
    return result


@pytest.mark.parametrize(
    "fault",
    [
        Fault(tvi={"C": 6, "M": -4, "K": 8}),
        Fault({"Y": 0.15, "C": -0.1}, {"Y": 7}, paper_b=-3, highlights={"M": -3}),
        Fault({"K": -0.3}, dict.fromkeys("CMYK", 9), shadows={"C": 3}),
    ],
)
def test_a_press_that_fails_g7_passes_after_one_round_of_curves(tmp_path, fault):
    chart, press = p2p(), Press()
    reading = press.chart(chart, fault)
    (tmp_path / "p2p.txt").write_bytes(formats.write_cgats(reading))
    rows = json.loads(curves_command(tmp_path / "p2p.txt", "--target", "g7", "--json").stdout)
    found = {ink: np.array([row[ink] for row in rows]) for ink in CMYK}
    verdict, means = g7_figures(sheet_of(chart, press.spectra(on_plate(chart, found), fault)))
    assert (g7_figures(to_sheet(reading))[0], verdict) == ("fail", "pass") and max(means) < 0.5
    assert all((np.diff(curve) > 0).all() and (curve[0], curve[-1]) == (0, 100) for curve in found.values())


def test_curves_go_out_as_iso_18620_and_as_plots_with_ink_names_as_text(tmp_path):
    inks = ("K", "=Orange <b>")
    (tmp_path / "chart.txt").write_bytes(formats.write_cgats(Press().chart(layouts.chart_of(inks, 60))))
    given = tmp_path / "chart.txt", "--target", "g7", "--output"
    curves_command(*given, tmp_path / "a.ted", "--plots", tmp_path / "a.html")
    curves_command(*given, tmp_path / "a.csv")
    table = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)
    _, spot = ElementTree.parse(tmp_path / "a.ted").getroot()
    assert np.array(spot.get("Curve").split(), float) == pytest.approx(table[:, [0, 2]].ravel() / 100)
    assert (tmp_path / "a.csv").read_text().startswith("tone,K,'=Orange <b>\n")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(f'"name":"{name}"' in page for name in ("Before", "After", "Aim"))
    assert "Orange &lt;b&gt;" in page
    with pytest.raises(InputError, match="would overwrite"):
        curves_command(*given, tmp_path / "chart.txt")


def test_an_ink_with_no_filter_is_made_linear_and_rgb_has_no_curves():
    model = ExactModel(inks=SEVEN_INKS)
    ramp = np.outer(tone_curves(model, "g7")["Orange"], np.eye(7)[4])
    lab = spectra_to_lab(model.predict(ramp))
    assert sctv(lab, lab[0], lab[-1]) == pytest.approx(STEPS, abs=0.3)
    with pytest.raises(InputError, match="RGB"):
        tone_curves(ExactModel(inks=RGB), "g7")
