"""Holding figures against limits, and the verdict that follows."""

from collections.abc import Iterable, Mapping

from qcd.colorimetry.variation import Variation
from qcd.config import Tolerances
from qcd.quality import wording
from qcd.quality.records import Check, CheckKind, InkChange, Result
from qcd.terms import Verdict

# Above this share of a tolerance a sheet warns, which leaves time to act.
WARN_SHARE = 0.8


def result_of(value: float | None, limit: float) -> Result:
    if value is None:
        return "not evaluated"
    # Written so that a NaN fails.
    return "pass" if abs(value) <= WARN_SHARE * limit else "warn" if abs(value) <= limit else "fail"


def tolerance(kind: CheckKind, value: float | None, limit: float, ink: str | None = None, name: str = "") -> Check:
    name = name or wording.check_name(kind, ink)
    return Check(name, value and round(value, 4), limit, True, result_of(value, limit), kind=kind, ink=ink)


def colour_checks(de00: Variation, mean_rmse: float | None, tolerances: Tolerances) -> list[Check]:
    return [
        tolerance(CheckKind.MEAN_DE00, de00.mean_de00, tolerances.mean_de00),
        tolerance(CheckKind.P95_DE00, de00.p95_de00, tolerances.p95_de00),
        tolerance(CheckKind.MAX_DE00, de00.max_de00, tolerances.max_de00),
        tolerance(CheckKind.MEAN_RMSE, mean_rmse, tolerances.mean_rmse),
    ]


def ink_checks(inks: Mapping[str, InkChange], tolerances: Tolerances) -> list[Check]:
    """For each of the two tolerances, the ink nearest to it and every other that does not pass."""
    checks = []
    for kind, limit, changes in (
        (CheckKind.DENSITY, tolerances.density_change, [ink.density_change for ink in inks.values()]),
        (CheckKind.TVI, tolerances.tvi_change, [ink.tvi_change for ink in inks.values()]),
    ):
        worst = max((change for change in changes if change is not None), key=abs, default=None)
        checks += [
            tolerance(kind, change, limit, ink)
            for ink, change in zip(inks, changes, strict=True)
            if change is None or change is worst or abs(change) > WARN_SHARE * limit
        ]
    return checks


def verdict_of(checks: Iterable[Check]) -> Verdict:
    results = {check.result for check in checks if check.binding}
    return Verdict.FAIL if "fail" in results else Verdict.WARN if "warn" in results else Verdict.PASS
