"""What the rest of qcd needs of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from qcd.layout import Floats

# Told each step of a long job, as a few words.
Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Prediction:
    # On qcd.sheet.WAVELENGTHS.
    spectra: Floats
    # For each patch, the ΔE00 within which 95 % of measurements are expected.
    de00_95: Floats
    # For each patch, whether its CMYK lies outside what the model was trained on.
    outside: NDArray[np.bool_]


class PressModel(Protocol):
    def predict(self, tones: Floats) -> Floats:
        """The spectra alone, which cost a fraction of their uncertainty."""

    def predict_patches(self, tones: Floats) -> Prediction: ...
