"""An outside aim, such as FOGRA51, as the colours that a layout should have."""

from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.aim_curves import on_other_paper
from qcd.colorimetry.cie import delta_e00, lab_to_xyz, spectra_to_lab, xyz_to_lab
from qcd.colorimetry.variation import Variation, variation
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.quality.patches import lookup
from qcd.sheet import Sheet


@dataclass(frozen=True, eq=False)
class AimColours:
    # For each patch of the layout; NaN where the aim lacks it.
    lab: Floats
    paper: Floats | None
    darkest: Floats

    @classmethod
    def of(cls, aim: Sheet, cmyk: Floats) -> "AimColours":
        lab = lookup(np.vstack([np.zeros(4), cmyk]), aim.cmyk, aim.lab)
        paper = None if np.isnan(lab[0, 0]) else lab[0]
        return cls(lab[1:], paper, xyz_to_lab(lab_to_xyz(aim.lab).min(axis=0)))

    def on_paper(self, paper: Floats | None) -> Floats | None:
        """The substrate-corrected colours, where both papers are known."""
        if paper is None or self.paper is None:
            return None
        return on_other_paper(self.lab, self.paper, paper, self.darkest)


def distance_from_aim(model: PressModel, aim: Sheet) -> Variation:
    return variation(delta_e00(spectra_to_lab(model.predict(aim.cmyk)), aim.lab))
