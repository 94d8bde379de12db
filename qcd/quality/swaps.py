"""Two inks that print each other's plates. No change of density or dot gain describes that, and none would mend it."""

from itertools import combinations

import numpy as np

from qcd.colorimetry.cie import delta_eab, spectra_to_lab
from qcd.inks import ink_word
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.quality.diagnosis.records import Diagnosis
from qcd.sheet import Sheet

# No two inks are nearer than this in ΔE00, so a swap puts some patches at least this far out.
_OTHER_INK_DE00 = 15.0
# A swap is believed if it brings the colours this many times nearer. The model may never have seen them so mixed.
_TIMES_NEARER = 3.0
# In ΔE*ab. One colour that is right, and that the swap would have ruined, rules it out.
_RIGHT, _RUINED = 5.0, 20.0
# Each pair of inks costs a prediction of this many colours.
_MOST_COLOURS = 48


def swapped_plates(sheet: Sheet, baseline: PressModel, expected_lab: Floats, de00: Floats) -> Diagnosis | None:
    if np.count_nonzero(de00 > _OTHER_INK_DE00) < 2 or sheet.layout.is_rgb:
        return None
    rows = np.unique(sheet.tones, axis=0, return_index=True)[1]
    rows = rows[:: 1 + len(rows) // _MOST_COLOURS]
    lab, left = sheet.lab[rows], {}
    now = delta_eab(lab, expected_lab[rows])
    # Only inks that both print: cyan that is fouled with yellow has not changed places with a green.
    for first, second in combinations(np.flatnonzero(sheet.tones.any(axis=0)).tolist(), 2):
        tones = sheet.tones[rows]
        tones[:, [first, second]] = tones[:, [second, first]]
        then = delta_eab(lab, spectra_to_lab(baseline.predict(tones)))
        if not ((now < _RIGHT) & (then > _RUINED)).any():
            left[first, second] = then.mean()
    if min(left.values(), default=np.inf) > now.mean() / _TIMES_NEARER:
        return None
    inks = " and ".join(ink_word(baseline.inks[ink]) for ink in min(left, key=left.__getitem__))
    return Diagnosis(
        {},
        cause="sheet",
        text=f"The plates of {inks} look swapped",
        correction=f"Check the plates and the inks on the units of {inks}",
    )
