import numpy as np
import pytest

from qcd.colorimetry.aim_curves import iso_tvi
from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.colorimetry.density import densities, murray_davies
from qcd.errors import InputError
from qcd.models.update import Corrected, fit_correction
from qcd.quality.curves import STEPS, on_plate, tone_curves
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press
from tests.quality.support import STRIP, ExactModel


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
