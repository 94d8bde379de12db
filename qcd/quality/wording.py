"""Every sentence of a verdict. Nothing decides on these words."""

from collections.abc import Iterable, Sequence

from qcd.inks import ink_title
from qcd.quality.records import Check, CheckKind
from qcd.quality.screening import Misorder, Unsound
from qcd.terms import Verdict

NO_MODEL = "no model yet: train one with `qcd train`, or give the condition an aim"
NOT_IN_AIM = "no model yet, and the aim has none of this sheet's patches: train one with `qcd train`"
AGAINST_AIM = "Judged against the aim, as there is no model"
NEEDS_MODEL = "Ink changes and trends are not evaluated: they need a model"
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
}
_UNSOUND = {
    Unsound.NO_READING: "A patch has no valid reading: measure again",
    Unsound.LIGHT: "No print reflects so little or so much light: calibrate the instrument and measure again",
    Unsound.OTHER_LAYOUT: (
        "The colours do not follow this layout: check the strip and its layout file, and measure again"
    ),
}


def check_name(kind: CheckKind, ink: str | None = None) -> str:
    return _CHECKS[kind] if ink is None else f"{ink_title(ink)} {_CHECKS[kind]}"


def breaches(checks: Iterable[Check], verdict: Verdict) -> list[str]:
    """A sentence for each binding limit that brought a warning or a failure about."""
    reasons = []
    for check in checks:
        if check.binding and check.result == verdict != "pass" and check.value is not None:
            relation = "over" if verdict == "fail" else "near"
            sign, either_way = ("+", "±") if check.kind in (CheckKind.DENSITY, CheckKind.TVI) else ("", "")
            value = f"{check.value:{sign}.{3 if check.limit < 1 else 2}f}"
            reasons.append(f"{check.name} {value} is {relation} its limit of {either_way}{check.limit:g}")
    return reasons


def screened(fault: Unsound | Misorder) -> str:
    if isinstance(fault, Unsound):
        return _UNSOUND[fault]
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
    return f"{checks[0].name}{others} not evaluated, for lack of patches, spectra or an aim"


def misread(ids: Sequence[str]) -> str:
    if len(ids) == 1:
        return f"Patch {ids[0]} looks misread and was left out"
    return f"Patches {', '.join(ids[:10])}{' and others' * (len(ids) > 10)} look misread and were left out"
