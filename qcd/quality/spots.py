"""Spots, each judged by itself against its colour in a library or on the OK sheet."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import structs

from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.density import density_through, ink_filter, sctv
from qcd.formats import NamedColour
from qcd.layout import Floats
from qcd.quality.checks import tolerance, verdict_of
from qcd.quality.diagnosis.best_match import best_match
from qcd.quality.diagnosis.records import Lab
from qcd.quality.patches import SAME_TONE, bare_paper
from qcd.quality.records import Check, CheckKind, Spot
from qcd.quality.sorting import COLOURED, Sorted, SpotPatches
from qcd.quality.standard import Standard
from qcd.terms import Verdict


@dataclass(frozen=True, eq=False)
class _Colour:
    """A spot as it should be: its solid's Lab and spectrum, and its SCTV at some nominal tones."""

    source: Literal["library", "ok sheet"]
    lab: Floats
    spectrum: Floats | None
    sctv: dict[float, float]


@dataclass(frozen=True, eq=False)
class Paper:
    lab: Floats
    spectrum: Floats | None


def paper_of(patches: Sorted, standard: Standard) -> Paper | None:
    """The sheet's own paper, or else the baseline's."""
    sheet = patches.process
    bare = bare_paper(sheet.layout)
    if bare.any():
        return Paper(sheet.lab[bare].mean(axis=0), None if sheet.spectra is None else sheet.spectra[bare].mean(axis=0))
    return None if standard.baseline is None else Paper(standard.physics.paper_lab, standard.physics.paper)


def judge_spots(patches: Sorted, standard: Standard, ok_sheet: Sorted | None) -> tuple[list[Spot], list[Check]]:
    spots, checks = [], []
    paper, signed_paper = paper_of(patches, standard), paper_of(ok_sheet, standard) if ok_sheet else None
    for key, printed in patches.spots.items():
        named = standard.library.get(key)
        signed = _on_ok_sheet(key, ok_sheet, signed_paper)
        colour = signed if named is None else _in_library(named, paper, signed)
        spot, own = _judge_spot(named.name if named else printed.name, printed, patches, paper, colour, standard)
        spots.append(spot)
        checks += own
    return spots, checks


def _judge_spot(
    name: str, printed: SpotPatches, patches: Sorted, paper: Paper | None, colour: _Colour | None, standard: Standard
) -> tuple[Spot, list[Check]]:
    sheet, solids = patches.whole, _solids(printed)
    if not solids:
        return Spot(name, None, Verdict.WARN), []
    lab, tones = sheet.lab[solids].mean(axis=0), _tone_values(printed, patches, paper)
    spectra = (
        None if sheet.spectra is None or paper is None or paper.spectrum is None else (sheet.spectra, paper.spectrum)
    )
    spot = Spot(name, None, Verdict.WARN, lab=_rounded(lab), sctv={f"{t:g}": round(v, 1) for t, v in tones.items()})
    status = standard.condition.density_status
    if spectra is not None:
        solid = spectra[0][solids].mean(axis=0)
        density = density_through(solid, ink_filter(name, spectra[1], solid, status))
        spot = structs.replace(spot, density=round(float(density), 3))
    if colour is None:
        return spot, []

    # On a bar the worst zone decides, as it does for a process ink.
    de00 = delta_e00(sheet.lab[solids], colour.lab)
    worst = solids[int(de00.argmax())]
    zone = sheet.layout.zones[worst] if sheet.layout.zones and len(solids) > 1 else None
    checks = [tolerance(CheckKind.SPOT, float(de00.max()), standard.spot_de00, name, zone=zone)]
    checks += _tone_checks(name, tones, colour, standard.condition.tolerances.tvi_change)
    prints = paper is not None and np.linalg.norm(sheet.lab[worst] - paper.lab) > COLOURED
    match = (
        best_match(spectra[0][worst], spectra[1], colour.lab, name, status, colour.spectrum)
        if spectra and prints
        else None
    )
    judged = {"de00": round(float(de00.max()), 2), "verdict": verdict_of(checks), "best_match": match}
    return structs.replace(spot, reference=colour.source, reference_lab=_rounded(colour.lab), **judged), checks


def _tone_checks(name: str, tones: dict[float, float], colour: _Colour, limit: float) -> list[Check]:
    """The tint that is furthest out. Where no reference has tints, the nominal tones stand in, and only inform."""
    if not tones:
        return []
    steps, values = np.array([(0, 0), *sorted(colour.sctv.items()), (100, 100)]).T
    change = max((value - float(np.interp(tone, steps, values)) for tone, value in tones.items()), key=abs)
    return [structs.replace(tolerance(CheckKind.SPOT_TONE, change, limit, name), binding=bool(colour.sctv))]


def _solids(printed: SpotPatches) -> list[int]:
    return [row for row, tone in zip(printed.rows, printed.tones, strict=True) if tone >= 100 - SAME_TONE]


def _tone_values(printed: SpotPatches, patches: Sorted, paper: Paper | None) -> dict[float, float]:
    """SCTV by nominal tone. Empty where the sheet lacks the paper, or the spot did not print."""
    lab, tones = patches.whole.lab[printed.rows], np.array(printed.tones).round(1)
    solid = patches.whole.lab[_solids(printed)].mean(axis=0)
    if paper is None or np.linalg.norm(solid - paper.lab) < COLOURED:
        return {}
    tints = np.unique(tones[tones < 100 - SAME_TONE]).tolist()
    return {tone: float(sctv(lab[tones == tone].mean(axis=0), paper.lab, solid)) for tone in tints}


def _on_ok_sheet(key: str, ok_sheet: Sorted | None, paper: Paper | None) -> _Colour | None:
    printed = None if ok_sheet is None else ok_sheet.spots.get(key)
    if ok_sheet is None or printed is None or not _solids(printed):
        return None
    solids = ok_sheet.whole.select(np.array(_solids(printed)))
    spectrum = None if solids.spectra is None else solids.spectra.mean(axis=0)
    return _Colour("ok sheet", solids.lab.mean(axis=0), spectrum, _tone_values(printed, ok_sheet, paper))


def _in_library(named: NamedColour, paper: Paper | None, signed: _Colour | None) -> _Colour:
    white = named.substrate or paper
    tints = [tint for tint in named.tints if 0 < tint.tone < 100]
    if white is None or not tints:
        tones = signed.sctv if signed else {}
    else:
        tones = {tint.tone: float(sctv(tint.lab, white.lab, named.lab)) for tint in tints}
    return _Colour("library", named.lab, named.spectrum, tones)


def _rounded(lab: Floats) -> Lab:
    return tuple(lab.round(2).tolist())
