from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.layout import Layout
from qcd.models.base import Prediction
from qcd.sheet import Sheet


def sheet_of(tones, spectra):
    return Sheet(Layout.of(tones), spectra_to_lab(spectra), spectra)


def errors(model, sheet):
    return delta_e00(sheet.lab, spectra_to_lab(model.predict_patches(sheet.tones).spectra))


@dataclass
class Formula:
    """A press model made of a function from CMYK to spectra."""

    spectra: object
    inks: tuple = ("C", "M", "Y", "K")

    def predict(self, tones):
        return self.predict_patches(tones).spectra

    def predict_patches(self, tones):
        return Prediction(self.spectra(tones), np.ones(len(tones)), np.zeros(len(tones), bool), np.zeros(len(tones)))
