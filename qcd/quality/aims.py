"""An outside aim, such as FOGRA51."""

from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.aim_curves import on_other_paper
from qcd.colorimetry.cie import delta_e00, lab_to_xyz, spectra_to_lab, xyz_to_lab
from qcd.colorimetry.density import Status
from qcd.colorimetry.variation import Variation, variation
from qcd.errors import InputError
from qcd.inks import RGB
from qcd.layout import Floats, Layout
from qcd.models.base import PressModel
from qcd.models.charts import has_tones
from qcd.quality.figures import Readout, read_whole
from qcd.quality.patches import lookup
from qcd.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Aim:
    sheet: Sheet
    readout: Readout
    # Lab.
    darkest: Floats

    @classmethod
    def of(cls, sheet: Sheet, status: Status) -> "Aim":
        sheet = sheet.select(has_tones(sheet.tones))
        return cls(sheet, read_whole(sheet, status), xyz_to_lab(lab_to_xyz(sheet.lab).min(axis=0)))

    def lab_of(self, layout: Layout) -> Floats:
        """(patches, 3), and NaN for a patch that the aim lacks."""
        if layout.is_rgb != self.sheet.layout.is_rgb:
            return np.full((len(layout), 3), np.nan)
        inks = tuple(dict.fromkeys(layout.inks + self.sheet.layout.inks))
        return lookup(layout.tones_of(inks), self.sheet.layout.tones_of(inks), self.sheet.lab)

    def on_paper(self, lab: Floats, paper: Floats) -> Floats | None:
        """Some of its colours, substrate-corrected. None where its own paper is not known."""
        return None if self.readout.paper is None else on_other_paper(lab, self.readout.paper, paper, self.darkest)


def distance_from_aim(model: PressModel, aim: Sheet) -> Variation:
    """Over the aim's patches that the model has the inks for."""
    others = [column for column, ink in enumerate(aim.layout.inks) if ink not in model.inks]
    printable = aim.select(has_tones(aim.tones) & (aim.tones[:, others].sum(axis=1) == 0))
    if not len(printable) or aim.layout.is_rgb != (model.inks == RGB):
        raise InputError(f"the aim has the inks {', '.join(aim.layout.inks)}, and the model {', '.join(model.inks)}")
    return variation(delta_e00(spectra_to_lab(model.predict(printable.layout.tones_of(model.inks))), printable.lab))
