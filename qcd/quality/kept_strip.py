"""A kept reference strip, which is read again and again to check the instrument and not the press."""

from collections.abc import Sequence

import numpy as np

from qcd.colorimetry.cie import delta_e00
from qcd.colorimetry.variation import variation
from qcd.layout import Floats
from qcd.quality import screening, wording
from qcd.quality.checks import tolerance, verdict_of
from qcd.quality.patches import lookup
from qcd.quality.records import CheckKind, Findings, Judgement
from qcd.quality.sorting import Sorted
from qcd.sheet import Sheet
from qcd.terms import Verdict

# Mean and maximum ΔE00, and the shift in Lab that all patches share. Each is well above an instrument's noise.
_MEAN, _MAXIMUM, _SHIFT = 1.0, 3.0, 0.6


def judge_kept_strip(sheet: Sheet, first_readings: Sequence[Sheet]) -> Judgement:
    """Against the mean of its own first readings."""
    if unsound := screening.unreadable(sheet):
        return Judgement.held(wording.screened(unsound))
    if not first_readings:
        return Judgement(Verdict.PASS, findings=Findings(notices=(wording.FIRST_READING,), against="first readings"))
    first = np.mean([_same_patches(sheet, reading) for reading in first_readings], axis=0)
    if not np.isfinite(first).all():
        return Judgement.held(wording.NOT_THE_KEPT_STRIP)
    de00 = delta_e00(sheet.lab, first)
    strays = screening.find_strays(Sorted(sheet, sheet, np.arange(len(sheet)), sheet.layout.inks), first, de00)
    if strays and (fault := screening.slip(strays) or screening.disorder(strays)):
        return Judgement.held(wording.screened(fault))
    spread = variation(de00)
    figures = spread.mean_de00, spread.max_de00, float(np.linalg.norm((sheet.lab - first).mean(axis=0)))
    checks = tuple(
        tolerance(CheckKind.LIMIT, figure, limit, name=name)
        for name, figure, limit in zip(wording.KEPT_STRIP_CHECKS, figures, (_MEAN, _MAXIMUM, _SHIFT), strict=True)
    )
    verdict = verdict_of(checks)
    advice = (wording.CLEAN_INSTRUMENT,) if verdict == Verdict.FAIL else ()
    return Judgement(
        verdict,
        (*wording.breaches(checks, verdict), *advice),
        de00=de00,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        findings=Findings(checks, against="first readings"),
    )


def _same_patches(sheet: Sheet, other: Sheet) -> Floats:
    """The other's Lab for each of the sheet's patches, or NaN."""
    tones, known = (np.nan_to_num(each.layout.tones_of(sheet.layout.inks), nan=-1) for each in (sheet, other))
    return other.lab if np.array_equal(tones, known) else lookup(tones, known, other.lab)
