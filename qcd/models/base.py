"""What the rest of qcd needs of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from qcd.inks import Inks
from qcd.layout import Floats, Mask

# A long job calls this at each of its steps, with a few words.
Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Prediction:
    # (patches, bands), on qcd.sheet.WAVELENGTHS.
    spectra: Floats
    # For each patch, the ΔE00 within which 95 % of measurements are expected.
    de00_95: Floats
    # For each patch, whether the model does not know its colour: nothing like it was measured.
    outside: Mask
    # For each patch, the part of de00_95 that is the model's own error and not a reading's noise. They add in squares.
    doubt_de00: Floats
    # The model saw only Lab, so the spectra are estimates: their colour holds, but an RMSE from them means nothing.
    from_lab: bool = False


class PressModel(Protocol):
    """Tones are (patches, len(inks)) in percent. For an RGB printer, 100 % of all three is paper."""

    @property
    def inks(self) -> Inks: ...

    def predict(self, tones: Floats) -> Floats:
        """The spectra alone, which cost a fraction of their uncertainty."""

    def predict_patches(self, tones: Floats) -> Prediction: ...
