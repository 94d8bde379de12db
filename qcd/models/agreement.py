"""How well the strips that are to become a baseline agree with one another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.variation import Variation, variation
from qcd.config import Tolerances
from qcd.errors import InputError
from qcd.inks import Inks, ink_word
from qcd.models import charts
from qcd.models.fitness import unprinted_inks
from qcd.models.layer import FULL_STACK_COLOURS
from qcd.sheet import Sheet


@dataclass(frozen=True)
class Agreement:
    """One sheet beside the rest."""

    # From the median of the sheets, or from the other one where there are two. None if it shares no colour.
    de00: Variation | None
    # Whether that is beyond the tolerances.
    disagrees: bool
    # Inks that another sheet has and this one has not, or whose solid looks like paper.
    lacks: Inks

    @property
    def fit(self) -> bool:
        return not self.disagrees and not self.lacks


def agreement(sheets: Sequence[Sheet], tolerances: Tolerances) -> list[Agreement]:
    """For each sheet, in order. They may be of several layouts."""
    pooled = charts.joined(sheets)
    first, group = charts.distinct(pooled.tones)
    ends = np.cumsum([charts.has_tones(sheet.tones).sum() for sheet in sheets])
    parts = np.split(np.arange(len(pooled)), ends[:-1])
    # (sheet, colour, Lab), NaN where a sheet lacks a colour.
    lab = np.full((len(sheets), len(first), 3), np.nan)
    for number, rows in enumerate(parts):
        own = charts.averaged(pooled.select(rows), *charts.distinct(pooled.tones[rows]))
        lab[number, np.unique(group[rows])] = own.lab
    readers = (~np.isnan(lab[..., 0])).sum(axis=0)
    median, used = np.nanmedian(lab, axis=0), charts.coverage_of(pooled).any(axis=0)
    found = []
    for own_lab, rows in zip(lab, parts, strict=True):
        shared = (readers > 1) & ~np.isnan(own_lab[:, 0])
        # The median of two is half way to the other.
        others = np.where(readers[:, None] == 2, 2 * median - own_lab, median)
        de00 = variation(delta_e00(own_lab[shared], others[shared])) if shared.any() else None
        sheet = pooled.select(rows)
        absent = np.asarray(used & ~charts.coverage_of(sheet).any(axis=0) & (len(sheet) < FULL_STACK_COLOURS))
        unprinted = unprinted_inks(sheet)
        lacks = tuple(ink for ink, gone in zip(pooled.layout.inks, absent, strict=True) if gone or ink in unprinted)
        found.append(Agreement(de00, de00 is not None and _beyond(de00, tolerances), lacks))
    return found


def _beyond(de00: Variation, limits: Tolerances) -> bool:
    # On a chart, one misread among hundreds is left out in training, and is no disagreement.
    worst = de00.patches < FULL_STACK_COLOURS and de00.max_de00 > limits.max_de00
    return de00.mean_de00 > limits.mean_de00 or de00.p95_de00 > limits.p95_de00 or worst


def require_agreement(sheets: Sequence[Sheet], names: Sequence[str], tolerances: Tolerances) -> None:
    """Raises an InputError that names each sheet that disagrees with the rest, or lacks an ink."""
    problems = []
    for name, found in zip(names, agreement(sheets, tolerances), strict=True):
        if found.lacks:
            problems.append(f"{name} has no {' or '.join(map(ink_word, found.lacks))}")
        elif found.de00 and found.disagrees:
            problems.append(
                f"{name} differs from the rest by more than the tolerances "
                f"(mean ΔE00 {found.de00.mean_de00:.1f}, maximum {found.de00.max_de00:.1f})"
            )
    if problems:
        raise InputError(f"{'; '.join(problems)}: train on good sheets that were printed alike")
