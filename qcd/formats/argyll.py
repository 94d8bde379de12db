"""Files for ArgyllCMS: measurements for `colprof`, and charts for `printtarg`."""

from itertools import product

import numpy as np

from qcd.errors import InputError
from qcd.formats.cgats_text import LAB_FIELDS, cell, decimals, document, ink_lines, keyword_lines, tone_fields
from qcd.formats.inks import LETTERS
from qcd.formats.rough_colours import rough_xyz
from qcd.formats.writer import provenance
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats, Layout
from qcd.sheet import WAVELENGTHS, Reading

_FILTERS = {"M2": "UVCUT", "M3": "POLARIZED"}
# In the order in which Argyll spells a set of inks.
_LETTERS = "CMYKORGBW"


def write_ti3(reading: Reading) -> bytes:
    """An Argyll .ti3 file, from which `colprof` builds a profile."""
    from qcd.colorimetry import cie

    lab = cie.reading_lab(reading)
    if reading.tones is None or lab is None or np.isnan(reading.tones).any():
        raise InputError("a .ti3 file needs tones and a measurement for every patch")
    space, device_fields = _device(reading.inks)
    keywords = {
        **provenance(reading),
        "DEVICE_CLASS": "OUTPUT",
        "COLOR_REP": f"{space}_LAB",
        "TARGET_INSTRUMENT": reading.instrument,
        "INSTRUMENT_FILTER": _FILTERS.get(reading.mode or ""),
        "MEASUREMENT_CONDITION": reading.mode,
    }
    fields = ["SAMPLE_ID", *device_fields, *LAB_FIELDS]
    columns = [list(map(cell, reading.ids)), decimals(reading.tones, 4), decimals(lab, 4)]
    if reading.spectra is not None and reading.wavelengths is not None:
        keywords["SPECTRAL_BANDS"] = len(WAVELENGTHS)
        keywords["SPECTRAL_START_NM"], keywords["SPECTRAL_END_NM"] = WAVELENGTHS[0], WAVELENGTHS[-1]
        fields += [f"SPEC_{band:.0f}" for band in WAVELENGTHS]
        columns.append(decimals(cie.resample(reading.spectra, reading.wavelengths) * 100, 4))
    return document("CTI3", keyword_lines(keywords) + ink_lines(reading.inks), fields, columns)


def write_ti1(layout: Layout) -> bytes:
    """The patches, then the two tables of colours that `printtarg` prints between them and round them."""
    inks = layout.inks
    space, fields = _device(inks)

    def table(label: str, ids: list[str], tones: Floats, header: list[str]) -> bytes:
        columns = [ids, decimals(tones, 4), decimals(rough_xyz(tones, inks) * 100, 4)]
        return document("CTI1", header, [label, *fields, "XYZ_X", "XYZ_Y", "XYZ_Z"], columns)

    def aids(key: str, tones: Floats) -> bytes:
        return table("INDEX", list(map(str, range(len(tones)))), tones, keyword_lines({key: len(tones)}))

    # Paper, the first three inks in every combination, and their middle grey.
    mixes = np.zeros((9, max(3, len(inks))))
    mixes[:, :3] = [*(mix[::-1] for mix in product((0, 100), repeat=3)), (50, 50, 50)]
    mixes = 100 - mixes if inks == RGB else mixes[:, : len(inks)]
    white = " ".join(f"{value:.4f}" for value in rough_xyz(mixes[:1], inks)[0] * 100)
    header = keyword_lines({"ORIGINATOR": "qcd", "APPROX_WHITE_POINT": white, "COLOR_REP": space}) + ink_lines(inks)
    patches = table("SAMPLE_ID", list(map(cell, layout.ids)), layout.tones, header)
    return patches + aids("DENSITY_EXTREME_VALUES", mixes[:8]) + aids("DEVICE_COMBINATION_VALUES", mixes)


def _device(inks: Inks) -> tuple[str, list[str]]:
    """Argyll's name for the set, and its fields. An ink that it has no letter for borrows one."""
    if inks in (CMYK, RGB):
        return "iRGB" if inks == RGB else "CMYK", tone_fields(inks)
    known = {name: letter for letter in _LETTERS for name in (letter, LETTERS.get(letter, letter))}
    letters: dict[str, str] = {}
    for ink in sorted(inks, key=lambda ink: ink not in known):
        # Red, green and blue alone would spell a display.
        wishes = known.get(ink, "") + ("K" if len(inks) == 1 else "BRGOWKCMY")
        letters[ink] = next(
            each for each in wishes if each not in letters.values() and {each, *letters.values()} != set(RGB)
        )
    space = "".join(sorted(letters.values(), key=_LETTERS.index))
    return space, [f"{'GRAY' if space == 'K' else space}_{letters[ink]}" for ink in inks]
