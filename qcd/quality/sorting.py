"""Sorts a sheet's patches into those that the model judges, those of spots, and those that are set aside."""

from collections.abc import Collection, Container
from dataclasses import dataclass, field, replace

import numpy as np

from qcd.formats.spots import name_and_tone
from qcd.inks import CMYK, RGB, Inks, ink_title
from qcd.layout import Floats, Layout, Mask, Positions
from qcd.models.charts import has_tones
from qcd.quality.patches import SAME_TONE, bare_paper
from qcd.sheet import Sheet

# In ΔE*ab. No lot of paper is this far from another, and all but the faintest tint of a spot is further.
COLOURED = 12.0
# Weights of the squares of ΔL*, Δa* and Δb*. Dirt on bare paper only darkens it, so lightness counts by half.
_NOT_DIRT = np.array([0.25, 1, 1])

_PROCESS_NAMES = {ink_title(ink).casefold(): ink.casefold() for ink in CMYK}


def plain_name(name: str) -> str:
    """Equal for names that differ only in letter case and spacing, and for Black and K."""
    plain = "".join(name.casefold().replace("_", " ").split())
    return _PROCESS_NAMES.get(plain, plain)


@dataclass(frozen=True)
class OtherInks:
    """The sheet is not printed in its condition's inks."""

    sheet: Inks
    condition: Inks


@dataclass(eq=False)
class SpotPatches:
    name: str
    rows: list[int] = field(default_factory=list)
    tones: list[float] = field(default_factory=list)
    # Its file calls it bare paper.
    as_paper: bool = False


@dataclass(frozen=True, eq=False)
class Sorted:
    whole: Sheet
    # In the condition's inks, and where those patches are on the whole sheet.
    process: Sheet
    rows: Positions
    # The condition's inks that the job prints.
    inks: Inks
    # By plain name.
    spots: dict[str, SpotPatches] = field(default_factory=dict)
    # By the name of each ink that the job does not print, its solids.
    absent: dict[str, Positions] = field(default_factory=dict)

    @property
    def set_aside(self) -> Positions:
        """The patches that nothing judges."""
        judged = np.zeros(len(self.whole), bool)
        judged[[*self.rows.tolist(), *(row for spot in self.spots.values() for row in spot.rows)]] = True
        return np.flatnonzero(~judged)

    def with_false_paper(self, false_paper: Mask) -> "Sorted":
        """With these of the process patches as spots, since a CMYK layout can only give a spot as no ink at all."""
        spots = dict(self.spots)
        for row in self.rows[false_paper].tolist():
            name, tone = _label(self.whole.layout, row)
            _add(spots, name, row, tone).as_paper = True
        return replace(self, process=self.process.select(~false_paper), rows=self.rows[~false_paper], spots=spots)


def ink_names(layout: Layout, library: Container[str]) -> list[str]:
    """Its channels, and the names of the patches that may be spots. An overprint that is called CM is no ink."""
    inked, names = np.count_nonzero(layout.tones > SAME_TONE, axis=1), enumerate(layout.names or ())
    return [*layout.inks, *(name for row, name in names if not inked[row] or plain_name(name) in library)]


def sort_patches(sheet: Sheet, inks: Inks, job_inks: Inks, library: Container[str]) -> Sorted | OtherInks:
    """`inks` are the condition's, and `library` has the plain names of the known spots."""
    layout = sheet.layout
    stated = has_tones(layout.tones)
    if layout.inks == inks and not job_inks and not (library and layout.names) and stated.all():
        return Sorted(sheet, sheet, np.arange(len(sheet)), inks)

    declared = {plain_name(ink) for ink in job_inks}
    own = {plain_name(ink): ink for ink in inks}
    layout = replace(layout, inks=tuple(own.get(plain_name(ink), ink) for ink in layout.inks))
    printing = tuple(ink for ink in inks if not declared or plain_name(ink) in declared or inks == RGB)
    printed = layout.tones > SAME_TONE
    if _has_other_inks(layout, printed, inks, printing, declared, library):
        return OtherInks(sheet.layout.inks, inks)

    spots: dict[str, SpotPatches] = {}
    absent = {}
    process, alone = stated.copy(), printed.sum(axis=1) == 1
    for ink, tones, has_it in zip(layout.inks, layout.tones.T, printed.T, strict=True):
        if ink in printing:
            continue
        process &= ~has_it
        if declared and plain_name(ink) not in declared:
            absent[ink] = np.flatnonzero(alone & (tones >= 100 - SAME_TONE))
            continue
        for row in np.flatnonzero(has_it & alone).tolist():
            # A file may name the patch and leave its channel with only a number.
            name = _library_name(layout, row, library) if plain_name(ink) not in library else None
            _add(spots, name[0] if name else ink, row, float(tones[row]))
    for row in np.flatnonzero(process | ~stated).tolist():
        named = _library_name(layout, row, library)
        if named is None and stated[row]:
            continue
        spot, tone = named or _label(layout, row)
        process[row] = False
        if not declared or plain_name(spot) in declared:
            _add(spots, spot, row, tone)

    part = sheet.select(process)
    tones = layout.tones_of(inks)[process]
    return Sorted(
        sheet,
        replace(part, layout=replace(part.layout, inks=inks, tones=tones)),
        np.flatnonzero(process),
        printing,
        spots,
        absent,
    )


def _has_other_inks(
    layout: Layout, printed: Mask, inks: Inks, printing: Inks, declared: set[str], library: Container[str]
) -> bool:
    """A further ink that nobody has named as a spot is a process ink if the layout mixes it with others."""
    if np.isnan(layout.tones).all():
        return False
    if layout.is_rgb != (inks == RGB) or not set(printing) <= set(layout.inks):
        return True
    mixed = printed[printed.sum(axis=1) > 1].any(axis=0)
    return any(
        is_mixed and ink not in inks and not declared and plain_name(ink) not in library
        for ink, is_mixed in zip(layout.inks, mixed, strict=True)
    )


def _library_name(layout: Layout, row: int, library: Container[str]) -> tuple[str, float] | None:
    """The spot and the tone that a patch's name gives. A patch called Cyan is the process ink's, in any library."""
    if not layout.names or not layout.names[row]:
        return None
    for name, tone in ((layout.names[row], 100.0), name_and_tone(layout.names[row])):
        if plain_name(name) in library and plain_name(name) not in _PROCESS_NAMES.values():
            return name, tone
    return None


def _add(spots: dict[str, SpotPatches], name: str, row: int, tone: float) -> SpotPatches:
    spot = spots.setdefault(plain_name(name), SpotPatches(name))
    spot.rows.append(row)
    spot.tones.append(tone)
    return spot


def false_paper(process: Sheet, expected_paper: Floats, signed_spots: Collection[str]) -> Mask:
    """The patches that claim to be bare paper, but are strongly coloured or were a spot on the OK sheet."""
    found = np.square(process.lab - expected_paper) @ _NOT_DIRT > COLOURED**2
    bare = bare_paper(process.layout)
    found &= bare
    if np.count_nonzero(found):
        # Coloured stock is its sheet's lightest patch.
        found &= np.square(process.lab - process.lab[process.lab[:, 0].argmax()]).sum(axis=1) > COLOURED**2
    for row in np.flatnonzero(bare).tolist() if signed_spots else ():
        found[row] |= plain_name(_label(process.layout, row)[0]) in signed_spots
    return np.asarray(found)


def _label(layout: Layout, row: int) -> tuple[str, float]:
    return name_and_tone((layout.names or layout.ids)[row] or layout.ids[row])
