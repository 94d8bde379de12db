"""A sheet's verdict: screen, compare, diagnose, decide."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from qcd.colorimetry.cie import delta_e00, delta_eab, rmse
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.quality import screening
from qcd.quality.checks import breaches, tolerance, variation, verdict_of
from qcd.quality.diagnosis import Diagnosis, diagnose
from qcd.quality.patches import lookup
from qcd.quality.records import Findings, InkChange, Judgement, Variation
from qcd.quality.standard import Expected, Standard
from qcd.quality.verdict import decide
from qcd.sheet import Sheet
from qcd.terms import Hold, Verdict

# Two conditions whose papers are this far apart, in ΔE*ab, print on different stock.
_OTHER_PAPER = 1.0
# For a kept strip read again: mean and maximum ΔE00, and the shift in Lab that all its patches share.
_REFERENCE_MEAN, _REFERENCE_MAX, _REFERENCE_SHIFT = 1.0, 3.0, 0.6


def judge(sheet: Sheet, standard: Standard, others: Mapping[str, Standard] = MappingProxyType({})) -> Judgement:
    """`others` are the other conditions, which are consulted only when the sheet fails."""
    if standard.baseline is None and standard.aim is None:
        return _held("no model yet: train one with `qcd train`, or give the condition an aim", Hold.MODEL)
    if reason := screening.unreadable(sheet):
        return _held(reason)
    expected = standard.expected(sheet.cmyk)
    if not expected.known.any():
        return _held(
            "no model yet, and the aim has none of this sheet's patches: train one with `qcd train`", Hold.MODEL
        )
    judgement = _judge(sheet, standard, expected)
    if judgement.verdict == "fail" and (name := _other_condition(sheet, standard, others)):
        return _held(
            f"The sheet fails here but passes as {name}, which has other paper: "
            f"judge it again under {name}, or check the paper on the press"
        )
    return judgement


def _held(reason: str, hold: Hold = Hold.SCREENING) -> Judgement:
    return Judgement(Verdict.HELD, (reason,), hold=hold)


def _judge(sheet: Sheet, standard: Standard, expected: Expected) -> Judgement:
    de00 = delta_e00(sheet.lab, expected.lab)
    suspect = de00 > screening.SUSPECT_DE00
    fitter = expected.fitter(sheet)
    fit = None if fitter is None else fitter.fit(sheet)
    if suspect.any() and (reason := screening.disorder(sheet, expected.lab, fit)):
        return _held(reason)

    kept = np.ones(len(sheet), bool)
    diagnosis = Diagnosis({ink: InkChange() for ink in CMYK})
    if fitter is not None and fit is not None and expected.baseline is not None:
        suspect &= de00 > expected.baseline.de00_95
        if suspect.any() and len(misread := screening.misread(sheet, fitter, fit, suspect)):
            kept[misread] = False
            fit = fitter.fit(sheet, without=misread)
        diagnosis = diagnose(sheet, fitter, fit, kept, expected.lab, standard.condition.tolerances)
    return decide(sheet, standard, _measure(sheet, expected, de00), kept, diagnosis)


def _measure(sheet: Sheet, expected: Expected, de00: Floats) -> Judgement:
    """The figures that are stored: of every patch, against the plain predictions. The verdict comes later."""
    spread = variation(de00[expected.known])
    errors = mean_rmse = None
    if sheet.spectra is not None and expected.baseline is not None:
        errors = rmse(sheet.spectra, expected.baseline.spectra)
        mean_rmse = float(errors.mean())
    active_de00 = active_rmse = None
    if expected.active is not None and expected.active is expected.baseline:
        active_de00, active_rmse = spread.mean_de00, mean_rmse
    elif expected.active is not None:
        active_de00 = float(delta_e00(sheet.lab, expected.active_lab).mean())
        if sheet.spectra is not None:
            active_rmse = float(rmse(sheet.spectra, expected.active.spectra).mean())
    return Judgement(
        Verdict.HELD,
        de00=de00,
        rmse=errors,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        mean_rmse=mean_rmse,
        active_mean_de00=active_de00,
        active_mean_rmse=active_rmse,
    )


def _other_condition(sheet: Sheet, standard: Standard, others: Mapping[str, Standard]) -> str | None:
    """The condition with other paper that the sheet fits best, among those under which it would not fail."""
    fitting = []
    for name, other in others.items():
        if other.paper is None or standard.paper is None or other.condition.retired:
            continue
        expected = other.expected(sheet.cmyk)
        if delta_eab(other.paper, standard.paper) < _OTHER_PAPER or not expected.known.all():
            continue
        # A fault in the inks can look like another condition, but it leaves the bare paper alone.
        bare = sheet.lab[expected.kinds.paper]
        if delta_eab(bare, other.paper).sum() > delta_eab(bare, standard.paper).sum():
            continue
        there = _judge(sheet, other, expected)
        if there.verdict in ("pass", "warn"):
            fitting.append((there.mean_de00, name))
    return min(fitting)[1] if fitting else None


def compare_sheets(sheet: Sheet, other: Sheet) -> Variation | None:
    """A sheet's variation from another, such as its job's OK sheet. None if they share no patch."""
    de00 = delta_e00(sheet.lab, _same_patches(sheet, other))
    shared = de00[~np.isnan(de00)]
    return variation(shared) if len(shared) else None


def _same_patches(sheet: Sheet, other: Sheet) -> Floats:
    return other.lab if np.array_equal(sheet.cmyk, other.cmyk) else lookup(sheet.cmyk, other.cmyk, other.lab)


def judge_reference(sheet: Sheet, first_readings: Sequence[Sheet]) -> Judgement:
    """A kept strip against the mean of its own first readings, which checks the instrument and not the press."""
    if reason := screening.unreadable(sheet):
        return _held(reason)
    if not first_readings:
        notice = "The first reading of this reference strip: later ones are compared with it"
        return Judgement(Verdict.PASS, findings=Findings(notices=(notice,), against="first readings"))
    first = np.mean([_same_patches(sheet, reading) for reading in first_readings], axis=0)
    if not np.isfinite(first).all():
        return _held("These are not the patches of the reference strip: measure the kept strip")
    if reason := screening.disorder(sheet, first, None):
        return _held(reason)
    de00 = delta_e00(sheet.lab, first)
    spread = variation(de00)
    shift = float(np.linalg.norm((sheet.lab - first).mean(axis=0)))
    checks = (
        tolerance("Reference strip mean ΔE00", spread.mean_de00, _REFERENCE_MEAN),
        tolerance("Reference strip maximum ΔE00", spread.max_de00, _REFERENCE_MAX),
        tolerance("Reference strip common shift in Lab", shift, _REFERENCE_SHIFT),
    )
    verdict = verdict_of(checks)
    advice = ("Clean and calibrate the instrument, and check the strip for wear",) if verdict == "fail" else ()
    return Judgement(
        verdict,
        (*breaches(checks, verdict), *advice),
        de00=de00,
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        findings=Findings(checks, against="first readings"),
    )
