"""What a sheet's patches should measure: by the baseline, or by its job's OK sheet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qcd.colorimetry.cie import spectra_to_lab
from qcd.inks import Inks
from qcd.layout import Floats, Layout, Mask
from qcd.models.base import PressModel
from qcd.models.physics import InkPhysics
from qcd.quality.diagnosis.diagnoser import Diagnoser, Fit
from qcd.quality.patches import PatchKinds, rows_by
from qcd.sheet import Sheet

# A zone with fewer patches than this has no mean ΔE00 worth the name.
_FEWEST_IN_ZONE = 4
# One colour in twenty lies beyond the model's 95 % bound, and a strip has many. This widens it to three deviations.
_SURELY = 1.5


@dataclass(frozen=True, eq=False)
class JobSetup:
    """What is known of a pull, beyond its condition's standard."""

    ok_sheet: Sheet | None = None
    # The only inks that the job prints, spots among them. Empty for all.
    inks: Inks = ()
    # A layout file says where the bar ends, so it may end within a repeat.
    bar_is_stated: bool = False


@dataclass(frozen=True, eq=False)
class Reference:
    """The colours of one layout."""

    lab: Floats
    # None where they could only be estimated from Lab.
    spectra: Floats | None
    # For each patch, the ΔE00 by which a colour that the model does not know may be out. 0 for a known one.
    doubt: Floats
    diagnoser: Diagnoser

    @cached_property
    def unknown(self) -> Mask:
        return self.doubt > 0

    @cached_property
    def unknown_rows(self) -> list[int]:
        return [int(row) for row in np.flatnonzero(self.unknown)]


class Expected:
    """All that is worked out once for a layout: one side, in the baseline's inks, with no spots."""

    def __init__(
        self, layout: Layout, baseline: PressModel, physics: InkPhysics, chart: Sheet | None, active: PressModel | None
    ) -> None:
        self.layout, self.kinds = layout, PatchKinds(layout.tones, layout.inks)
        predicted = baseline.predict_patches(layout.tones)
        self.baseline = Reference(
            spectra_to_lab(predicted.spectra),
            None if predicted.from_lab else predicted.spectra,
            np.where(predicted.outside, np.maximum(_SURELY * predicted.doubt_de00, 1e-6), 0),
            Diagnoser(physics, layout, predicted, chart),
        )
        # Lab and spectra. None where the active model is the baseline.
        self.active: tuple[Floats, Floats | None] | None = None
        if active is not None and active is not baseline:
            now = active.predict_patches(layout.tones)
            self.active = spectra_to_lab(now.spectra), None if now.from_lab else now.spectra
        zones = {zone: rows for zone, rows in rows_by(layout.zones or ()).items() if zone is not None}
        self.zones = [zone for zone, rows in zones.items() if len(rows) >= _FEWEST_IN_ZONE]
        # For each patch, where its zone is among those; after the last for a patch in none.
        self.zone_of = np.full(len(layout), len(self.zones))
        for index, zone in enumerate(self.zones):
            self.zone_of[zones[zone]] = index

    def like(self, ok_sheet: Fit) -> Reference:
        """As the OK sheet has these colours or, where its layout lacks one, would have had it."""
        plain = self.baseline.diagnoser
        moved = plain.against(ok_sheet)
        # A colour that was measured on the OK sheet is known, whatever the baseline knows.
        doubt = np.where(moved.de00_95 < plain.de00_95, 0, self.baseline.doubt)
        return Reference(moved.lab, moved.spectra if moved.has_spectra else None, doubt, moved)
