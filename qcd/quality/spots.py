"""Spots, each judged by itself against its colour in a library or on the OK sheet."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import structs

from qcd.colorimetry.cie import delta_e00, delta_eab
from qcd.colorimetry.density import density_through, ink_filter, sctv
from qcd.colorimetry.variation import median
from qcd.formats import NamedColour
from qcd.layout import Floats, Layout
from qcd.quality.checks import result_of, tolerance, verdict_of
from qcd.quality.diagnosis.best_match import best_match, own_density
from qcd.quality.diagnosis.records import BestMatch, Lab
from qcd.quality.patches import SAME_TONE, bare_paper, rows_by
from qcd.quality.records import Check, CheckKind, Spot, SpotKey
from qcd.quality.sorting import COLOURED, Sorted, SpotPatches
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.terms import Verdict

# A solid that has come less than this share of the way from the paper to its colour has not printed.
_TRACE = 0.25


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
    if not (rows := _solids(printed)):
        return Spot(name, None, Verdict.WARN), []
    solids, tones = patches.whole.select(np.array(rows)), _tone_values(printed, patches, paper)
    by_tone = {f"{tone:g}": round(value, 1) for tone, value in tones.items()}
    # The median, so that a key that is out is not taken for a change of the whole ink.
    spot, checks, de00 = Spot(name, None, Verdict.WARN, lab=_rounded(median(solids.lab)), sctv=by_tone), [], None
    if colour is not None:
        # On a bar the worst zone decides, as it does for a process ink.
        de00 = delta_e00(solids.lab, colour.lab)
        zone = solids.layout.zones[int(de00.argmax())] if solids.layout.zones and len(rows) > 1 else None
        checks = [tolerance(CheckKind.SPOT, float(de00.max()), standard.spot_de00, name, zone=zone)]
        checks += _tone_checks(name, tones, colour, standard.condition.tolerances.tvi_change)
        spot = structs.replace(
            spot,
            de00=round(float(de00.max()), 2),
            verdict=verdict_of(checks),
            reference=colour.source,
            reference_lab=_rounded(colour.lab),
            missing=checks[0].result == "fail" and paper is not None and _is_bare(solids.lab, paper.lab, colour.lab),
        )
    return (spot if paper is None else _with_densities(spot, solids, de00, paper, colour, standard)), checks


def _is_bare(solids: Floats, paper: Floats, aim: Floats) -> bool:
    """A pale spot lies near the paper even when it prints."""
    return bool(delta_eab(solids, paper).max() < min(COLOURED, _TRACE * float(np.linalg.norm(aim - paper))))


def _with_densities(
    spot: Spot, solids: Sheet, de00: Floats | None, paper: Paper, colour: _Colour | None, standard: Standard
) -> Spot:
    """`de00` is each solid's, from `colour`."""
    spectra, white, status = solids.spectra, paper.spectrum, standard.condition.density_status
    if spectra is None or white is None:
        return spot
    prints = delta_eab(solids.lab, paper.lab) > COLOURED
    usual = median(spectra[prints] if prints.any() else spectra)
    weights = ink_filter(spot.name, white, usual, status)

    def read(spectrum: Floats) -> float:
        return round(float(density_through(spectrum, weights)), 3)

    def match(spectrum: Floats) -> BestMatch | None:
        if colour is None or spot.missing or not prints.any():
            return None
        return best_match(spectrum, white, colour.lab, spot.name, status, colour.spectrum)

    keys = []
    for zone, rows in () if spot.missing else _by_zone(solids.layout):
        own, off = spectra[rows].mean(axis=0), None if de00 is None else round(float(de00[rows].max()), 2)
        is_worst = off == spot.de00 and result_of(off, standard.spot_de00) in ("warn", "fail")
        keys.append(SpotKey(zone, read(own), off, match(own) if is_worst else None))
    aim = None if colour is None or colour.spectrum is None else own_density(colour.spectrum, white, spot.name, status)
    return structs.replace(
        spot, density=read(usual), best_match=match(usual), keys=tuple(keys), reference_density=aim and round(aim, 3)
    )


def _by_zone(layout: Layout) -> list[tuple[int, list[int]]]:
    """Each zone with its patches, if there are several zones."""
    zones = sorted((zone, rows) for zone, rows in rows_by(layout.zones or ()).items() if zone is not None)
    return zones if len(zones) > 1 else []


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
