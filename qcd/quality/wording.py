"""Every sentence of a verdict. Nothing decides on these words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from qcd.inks import CMYK, Inks, ink_title, ink_word
from qcd.quality.diagnosis.wording import best_match_text
from qcd.quality.records import BadMeasurement, Check, CheckKind, CutShort, Figures, Solid, Unsound
from qcd.terms import Verdict

AGAINST_AIM = "Judged against the aim, as there is no baseline"
BY_LIMITS_ALONE = "Judged by the limit set alone, as there is no baseline and no aim"
NO_LIMIT_APPLIES = "No limit of the limit set applies to this sheet's inks"
NOTHING_TO_JUDGE = "The sheet has no patch of the job's inks: check the job's inks and the strip"
KEPT_STRIP_CHECKS = ("Reference strip mean ΔE00", "Reference strip maximum ΔE00", "Reference strip common shift in Lab")
OVERPRINTS_CHECK = "Overprint ΔE00"
NO_INK = "No ink was evaluated: the sheet has too few patches"
FIRST_READING = "The first reading of this reference strip: later ones are compared with it"
NOT_THE_KEPT_STRIP = "These are not the patches of the reference strip: measure the kept strip"
CLEAN_INSTRUMENT = "Clean and calibrate the instrument, and check the strip for wear"

_CHECKS = {
    CheckKind.MEAN_DE00: "Mean ΔE00",
    CheckKind.P95_DE00: "95th percentile ΔE00",
    CheckKind.MAX_DE00: "Maximum ΔE00",
    CheckKind.MEAN_RMSE: "Mean RMSE",
    CheckKind.DENSITY: "density change",
    CheckKind.TVI: "dot gain change",
    CheckKind.HIGHLIGHTS: "highlights change",
    CheckKind.SHADOWS: "shadows change",
    CheckKind.SPOT: "ΔE00",
    CheckKind.SPOT_TONE: "tone value change",
}
_SIGNED = (CheckKind.DENSITY, CheckKind.TVI, CheckKind.HIGHLIGHTS, CheckKind.SHADOWS, CheckKind.SPOT_TONE)
_MOST_LISTED = 10
_UNSOUND = {
    Unsound.NO_READING: "A patch has no valid reading: measure again",
    Unsound.LIGHT: "No print reflects so little or so much light: calibrate the instrument and measure again",
    Unsound.OTHER_LAYOUT: (
        "The colours do not follow this layout: check the strip and its layout file, and measure again"
    ),
}


@lru_cache(256)
def check_name(kind: CheckKind, ink: str | None = None) -> str:
    return _CHECKS[kind] if ink is None else f"{ink_title(ink)} {_CHECKS[kind]}"


def check_title(check: Check) -> str:
    """Its name, with the ink of a limit set's check, and the zone and the side where it has them."""
    return on_side(check.side, _placed(check))


def _placed(check: Check) -> str:
    ink = f" of {ink_word(check.ink)}" if check.ink and check.kind is CheckKind.LIMIT else ""
    return check.name + ink + ("" if check.zone is None else f" in zone {check.zone}")


def on_side(side: str | None, sentence: str) -> str:
    return sentence if side is None else f"{side.capitalize()}: {sentence}"


def breaches(checks: Iterable[Check], verdict: Verdict) -> list[str]:
    """A sentence for each binding limit that brought a warning or a failure about."""
    reasons = []
    for check in checks:
        if check.binding and check.result == verdict != "pass" and check.value is not None:
            relation = "over" if verdict == "fail" else "near" if abs(check.value) <= check.limit else "perhaps over"
            sign, either_way = ("+", "±") if check.kind in _SIGNED else ("", "")
            # With as many decimals as it takes to tell the value from its limit.
            usual = 3 if check.limit < 1 else 2
            decimals = next((n for n in range(usual, usual + 4) if round(abs(check.value), n) != check.limit), usual)
            value = f"{check.value:{sign}.{decimals}f}"
            stands = f"{value} is" if _placed(check) == check.name else f"is {value},"
            reasons.append(f"{_placed(check)} {stands} {relation} its limit of {either_way}{check.limit:g}")
    return reasons


def no_model(mode: str) -> str:
    return f"no model yet in {mode}: run `qcd train` on a few good strips or a chart, or give the condition an aim"


def other_inks(sheet: Inks, condition: Inks) -> str:
    return (
        f"The sheet has the inks {', '.join(sheet)}, but its condition has {', '.join(condition)}: "
        "judge it again under another condition, or declare the job's inks"
    )


def screened(fault: BadMeasurement) -> str:
    if isinstance(fault, Unsound):
        return _UNSOUND[fault]
    if isinstance(fault, CutShort):
        extent = f"with {fault.zones} of its {fault.whole_zones} zones" if fault.whole_zones else "within a zone"
        return (
            f"The bar looks cut short, {extent}: measure the whole bar again. "
            "If it really ends there, give the source a layout file of it"
        )
    subject = "The strip looks" if fault.patches is None else "Patches {} to {} look".format(*fault.patches)
    if fault.shift is None:
        return f"{subject} reversed: measure again, starting from the first patch"
    by = "one patch" if fault.shift == 1 else f"{fault.shift} patches"
    return f"{subject} shifted by {by}: measure again, starting on the paper before the first patch"


def other_condition(name: str) -> str:
    return (
        f"The sheet fails here but passes as {name}, which has other paper: "
        f"judge it again under {name}, or check the paper on the press"
    )


def open_limits(checks: Sequence[Check]) -> str:
    others = f" and {len(checks) - 1} more" if len(checks) > 1 else ""
    return f"{_placed(checks[0])}{others} not evaluated, for lack of patches, spectra or an aim"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + " and others" * (len(names) > _MOST_LISTED)


def unevaluated_inks(inks: Sequence[str]) -> str:
    names = _listed([ink_word(ink) for ink in inks])
    return f"The density or dot gain of {names} cannot be told from these patches: measure a solid and a mid-tone too"


def misread(ids: Sequence[str]) -> str:
    if len(ids) == 1:
        return f"Patch {ids[0]} looks misread and was left out"
    return f"Patches {_listed(ids)} look misread and were left out"


def misread_mattered(ids: Sequence[str]) -> str:
    return f"{misread(ids)}: check it for a scratch or dirt, and measure again"


def unknown(ids: Sequence[str], patches: int) -> str:
    return (
        f"The baseline does not know {len(ids)} of these {patches} colours ({'patch' if len(ids) == 1 else 'patches'} "
        f"{_listed(ids)}), so they count only beyond their doubt: train it with a good sheet of this layout too"
    )


def unjudged_spots(names: Sequence[str], as_paper: Sequence[str]) -> list[str]:
    cure = "a spot library gives it a colour to be compared with, and so does an OK sheet for its job's later pulls"
    said = [f"The spot {name} was not judged: {cure}" for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        said.append(f"{len(names) - _MOST_LISTED} more spots were not judged")
    if as_paper:
        subject = "Patch {} is" if len(as_paper) == 1 else "Patches {} are"
        said.append(
            f"{subject.format(_listed(as_paper))} given as bare paper but strongly coloured, and so set aside. "
            f"If it is a spot, {cure}"
        )
    return said


def signed_spots_lacking(names: Sequence[str]) -> str:
    return f"The OK sheet has spots that this sheet has no patch of: {_listed(names)}"


def not_on_sheet(ink: str) -> str:
    return f"{ink_title(ink)} is one of the job's inks, but the sheet has no patch of it"


def undeclared(ink: str) -> str:
    return f"{ink_title(ink)} has printed, but is not one of the job's inks, so it was not judged"


def set_aside(patches: int) -> str:
    return (
        f"{patches} {'patch needs' if patches == 1 else 'patches need'} an ink that the job does not print: set aside"
    )


def lacking(figures: Figures, inks: Inks, has_spectra: bool, no_substrate: bool) -> str | None:
    """The figures for which the sheet lacks the patches, or the spectra."""
    absent = []
    for name, by_ink in (("solid density", figures.solids), ("TVI", figures.tvi)):
        if missing := [ink for ink in inks if ink not in by_ink]:
            absent.append(f"{name} of {('' if set(missing) <= set(CMYK) else '/').join(missing)}")
    has_greys = set(CMYK[:3]) <= set(inks)
    singles = {
        "mid-tone spread": has_greys and figures.mid_tone_spread is None,
        "grey balance": has_greys and figures.grey_balance is None,
        "paper white": figures.paper is None,
        "substrate correction": no_substrate,
    }
    absent += [name for name, is_absent in singles.items() if is_absent]
    lack = "patches" if has_spectra else "spectra or patches"
    return f"Not evaluated for lack of {lack}: {', '.join(absent)}" if absent else None


def best_matches(solids: Mapping[str, Solid], checks: Iterable[Check], tolerance: float) -> Iterator[str]:
    """For each solid that breaches a limit on its colour, or that no density would bring within the tolerance."""
    for ink, solid in solids.items():
        if match := solid.best_match:
            breached = any(
                c.kind is CheckKind.LIMIT and c.binding and c.ink == ink and c.result == "fail" for c in checks
            )
            if breached or match.best_de00 > tolerance:
                yield best_match_text(ink, match, tolerance)
