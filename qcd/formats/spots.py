"""Libraries of named colours, from any file that can be read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qcd.formats.errors import FormatError, excerpt
from qcd.formats.reader import read_library_file, require_measurements
from qcd.inks import CMYK, RGB
from qcd.layout import Floats
from qcd.sheet import Reading

_TINT_IN_NAME = re.compile(r"(.*[^\s_(,:@-])[\s_(,:@-]{1,4}([0-9]{1,3}(?:[.,][0-9]+)?) ?%\)?")
_SUBSTRATES = ("paper", "paper white", "substrate", "stock", "media")
# Repeated measurements of one colour lie well within this ΔE00 of their mean. Two different colours do not.
_SAME_COLOUR = 2.0


@dataclass(frozen=True, eq=False)
class Tint:
    # In percent.
    tone: float
    # D50/2°, and on WAVELENGTHS if the library has spectra.
    lab: Floats
    spectrum: Floats | None


@dataclass(frozen=True, eq=False)
class NamedColour:
    name: str
    # Of the solid.
    lab: Floats
    spectrum: Floats | None
    # Between paper and solid, lightest first.
    tints: tuple[Tint, ...] = ()
    substrate: Tint | None = None
    mode: str | None = None


def read_spot_library(path: Path) -> list[NamedColour]:
    """One colour for each name and mode that has a solid. Raises FormatError, with the file's name."""
    measured: defaultdict[tuple[str | None, str], defaultdict[float, list[Tint]]] = defaultdict(
        lambda: defaultdict(list)
    )
    names: dict[str, str] = {}
    readings = read_library_file(path)
    try:
        for reading in readings:
            require_measurements(reading)
            for name, tint in _named_tints(reading):
                measured[reading.mode, names.setdefault(name.casefold(), name)][tint.tone].append(tint)
        papers = {mode: tints[0] for (mode, name), tints in measured.items() if not name}
        colours = [
            _colour(name, mode, {0: papers.get(mode, [])} | tints)
            for (mode, name), tints in measured.items()
            if name and 100 in tints
        ]
        if not colours:
            raise FormatError("not a library of colours: it needs a Name column, and each colour's solid")
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    return colours


def _named_tints(reading: Reading) -> Iterator[tuple[str, Tint]]:
    """Each patch that is one colour at some tone. Bare paper that belongs to no one colour has no name."""
    from qcd.colorimetry import cie

    lab, spectra = cie.reading_lab(reading), reading.spectra
    assert lab is not None
    if spectra is not None and reading.wavelengths is not None:
        spectra = cie.resample(spectra, reading.wavelengths)
    labels = reading.names or ["" if label.isdecimal() else label for label in reading.ids]
    for at, label in enumerate(labels):
        for name, tone in dict([_by_name(label), *_by_tones(reading, at)]).items():
            if name or tone == 0:
                yield name, Tint(tone, lab[at], None if spectra is None else spectra[at])


def name_and_tone(label: str) -> tuple[str, float]:
    """Of a label such as "House Green 50%". With no tone in it, the patch is a solid."""
    found = _TINT_IN_NAME.fullmatch(label[:200])
    return (found[1], float(found[2].replace(",", "."))) if found else (label, 100.0)


def _by_name(label: str) -> tuple[str, float]:
    name, tone = name_and_tone(label)
    return ("", 0.0) if name.casefold() in _SUBSTRATES else (" ".join(name.split()), tone)


def _by_tones(reading: Reading, at: int) -> Iterator[tuple[str, float]]:
    """A ramp of a spot that has an ink column of its own, and that ramp's paper."""
    if reading.tones is None or reading.inks in (CMYK, RGB):
        return
    printed = np.flatnonzero(reading.tones[at])
    if not printed.size:
        yield "", 0.0
    elif printed.size == 1 and reading.inks[printed[0]] not in CMYK:
        yield reading.inks[printed[0]], float(reading.tones[at, printed[0]])


def _colour(name: str, mode: str | None, measured: dict[float, list[Tint]]) -> NamedColour:
    tints = {tone: _mean(name, measured[tone]) for tone in sorted(measured) if measured[tone]}
    between = tuple(tint for tone, tint in tints.items() if 0 < tone < 100)
    return NamedColour(name, tints[100].lab, tints[100].spectrum, between, tints.get(0), mode)


def _mean(name: str, repeats: list[Tint]) -> Tint:
    from qcd.colorimetry.cie import delta_e00

    if len(repeats) == 1:
        return repeats[0]
    labs = np.array([tint.lab for tint in repeats])
    if repeats[0].tone and delta_e00(labs, labs.mean(axis=0)).max() > _SAME_COLOUR:
        raise FormatError(f"different colours are called {excerpt(name)}: rename them, or add a Tint column")
    spectra = [tint.spectrum for tint in repeats if tint.spectrum is not None]
    return Tint(repeats[0].tone, labs.mean(axis=0), np.mean(spectra, axis=0) if spectra else None)
