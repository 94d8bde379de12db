from functools import cache

import numpy as np

from qcd import formats
from qcd.colorimetry.cie import spectra_to_lab, to_sheet
from qcd.config import Condition
from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.models.base import Prediction
from qcd.models.training import model_of_aim, train
from qcd.quality.limits import load_limits
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.simulator import layouts
from qcd.simulator.press import Press

STRIP = layouts.strip()


class ExactModel:
    """The simulated press itself as a model, for a test that needs a known answer."""

    def __init__(self, fault=None, inks=CMYK):
        self.fault, self.inks = fault, inks

    def predict(self, tones):
        return Press().spectra(Layout.of(tones, self.inks), self.fault)

    def predict_patches(self, tones):
        return Prediction(
            self.predict(tones), np.full(len(tones), 0.8), np.zeros(len(tones), bool), np.zeros(len(tones))
        )


def exact_standard(fault=None, aim=None, limits=None, inks=CMYK, **settings):
    model = ExactModel(fault, inks)
    return Standard(Condition(**settings), model, None, model, aim, limits)


def trained_standard(*sheets):
    trained = train(sheets)
    return Standard(Condition(), trained.model, trained.chart, trained.model)


@cache
def _model_of(aim):
    return model_of_aim(aim)


def aim_standard(aim, limits=None, **settings):
    model = _model_of(aim)
    return Standard(Condition(**settings), model, aim, model, aim, limits and load_limits(limits), baseline_is_aim=True)


def read_sheet(path):
    return to_sheet(formats.placed(formats.read_file(path)[0]))


def remeasured(sheet, spectra):
    return Sheet(sheet.layout, spectra_to_lab(spectra), spectra)


def sheet_of(cmyk, spectra):
    return Sheet(Layout.of(cmyk), spectra_to_lab(spectra), spectra)


def printed(fault=None, cmyk=STRIP, noise=0.25, seed=0):
    """A sheet with patch noise only."""
    return to_sheet(Press(seed, patch_noise=noise).chart(cmyk, fault))


def lab_only(sheet):
    return Sheet(sheet.layout, sheet.lab, None)


def position(*cmyk):
    return int(np.flatnonzero((cmyk == STRIP).all(axis=1))[0])


def check_named(judgement, name):
    return next(check for check in judgement.findings.checks if check.name == name)
