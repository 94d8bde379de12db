import numpy as np

from qcd.colorimetry.cie import spectra_to_lab, to_sheet
from qcd.config import Condition
from qcd.layout import Layout
from qcd.models.base import Prediction
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.simulator import layouts
from qcd.simulator.press import Press

STRIP = layouts.strip()


class ExactModel:
    """The simulated press itself as a model, so that these tests see no model error."""

    def __init__(self, fault=None):
        self.fault = fault

    def predict(self, cmyk):
        return self.predict_patches(cmyk).spectra

    def predict_patches(self, cmyk):
        return Prediction(Press().spectra(cmyk, self.fault), np.full(len(cmyk), 0.8), np.zeros(len(cmyk), bool))


def exact_standard(fault=None, aim=None, limits=None, **settings):
    model = ExactModel(fault)
    return Standard(Condition(**settings), model, None, model, aim, limits)


def sheet_of(cmyk, spectra):
    return Sheet(Layout.of(cmyk), spectra_to_lab(spectra), spectra)


def printed(fault=None, cmyk=STRIP, noise=0.25):
    """A sheet with patch noise only."""
    return to_sheet(Press(patch_noise=noise).chart(cmyk, fault))


def lab_only(sheet):
    return Sheet(sheet.layout, sheet.lab, None)


def position(*cmyk):
    return int(np.flatnonzero((cmyk == STRIP).all(axis=1))[0])


def check_named(judgement, name):
    return next(check for check in judgement.findings.checks if check.name == name)
