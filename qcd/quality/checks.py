"""Holding figures against limits, and the verdict that follows."""

from collections.abc import Iterable, Mapping

import numpy as np

from qcd.config import Tolerances
from qcd.inks import ink_title
from qcd.layout import Floats
from qcd.quality.records import Check, InkChange, Result, Variation
from qcd.terms import Verdict

WARN_SHARE = 0.8


def variation(de00: Floats) -> Variation:
    ordered = np.sort(de00)
    # The same as numpy's percentile, which alone would take a tenth of a strip's time.
    p95 = np.interp(0.95 * (len(ordered) - 1), np.arange(len(ordered)), ordered)
    return Variation(float(ordered.sum()) / len(ordered), float(ordered[-1]), float(p95), len(ordered))


def tolerance(name: str, value: float | None, limit: float) -> Check:
    if value is None:
        return Check(name, None, limit, True, "not evaluated")
    # Written so that a NaN fails.
    result: Result = "pass" if abs(value) <= WARN_SHARE * limit else "warn" if abs(value) <= limit else "fail"
    return Check(name, round(value, 4), limit, True, result)


def colour_checks(de00: Variation, mean_rmse: float | None, tolerances: Tolerances) -> list[Check]:
    return [
        tolerance("Mean ΔE00", de00.mean_de00, tolerances.mean_de00),
        tolerance("95th percentile ΔE00", de00.p95_de00, tolerances.p95_de00),
        tolerance("Maximum ΔE00", de00.max_de00, tolerances.max_de00),
        tolerance("Mean RMSE", mean_rmse, tolerances.mean_rmse),
    ]


def ink_checks(inks: Mapping[str, InkChange], tolerances: Tolerances) -> list[Check]:
    """For each of the two tolerances, the ink nearest to it and every other that does not pass."""
    checks = []
    for figure, limit, changes in (
        ("density change", tolerances.density_change, [ink.density_change for ink in inks.values()]),
        ("dot gain change", tolerances.tvi_change, [ink.tvi_change for ink in inks.values()]),
    ):
        worst = max((change for change in changes if change is not None), key=abs, default=None)
        checks += [
            tolerance(f"{ink_title(ink)} {figure}", change, limit)
            for ink, change in zip(inks, changes, strict=True)
            if change is None or change is worst or abs(change) > WARN_SHARE * limit
        ]
    return checks


def verdict_of(checks: Iterable[Check]) -> Verdict:
    results = {check.result for check in checks if check.binding}
    return Verdict.FAIL if "fail" in results else Verdict.WARN if "warn" in results else Verdict.PASS


def breaches(checks: Iterable[Check], verdict: Verdict) -> list[str]:
    """A sentence for each binding limit that brought a warning or a failure about."""
    reasons = []
    for check in checks:
        if check.binding and check.result == verdict != "pass" and check.value is not None:
            relation = "over" if verdict == "fail" else "near"
            sign, either_way = ("+", "±") if check.name.endswith("change") or check.value < 0 else ("", "")
            value = f"{check.value:{sign}.{3 if check.limit < 1 else 2}f}"
            reasons.append(f"{check.name} {value} is {relation} its limit of {either_way}{check.limit:g}")
    return reasons
