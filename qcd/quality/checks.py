"""Holding figures against a condition's tolerances, and the verdict that follows."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from qcd.colorimetry.variation import Variation
from qcd.config import Tolerances
from qcd.inks import Inks
from qcd.quality import wording
from qcd.quality.diagnosis.records import WARN_SHARE, Diagnosis, Zone
from qcd.quality.records import Check, CheckKind, Result
from qcd.terms import Verdict

# A figure is vague when its uncertainty is this share of its tolerance. It then fails a sheet only if it is over by
# this many standard deviations, and otherwise warns.
_VAGUE, _SURELY = 0.1, 2.0


def result_of(value: float | None, limit: float, uncertainty: float | None = None) -> Result:
    if value is None:
        return "not evaluated"
    margin = _SURELY * uncertainty if uncertainty and uncertainty > _VAGUE * limit else 0
    # Written so that a NaN fails.
    return "pass" if abs(value) <= WARN_SHARE * limit else "warn" if abs(value) - margin <= limit else "fail"


def tolerance(
    kind: CheckKind,
    value: float | None,
    limit: float,
    ink: str | None = None,
    *,
    name: str = "",
    zone: int | None = None,
    uncertainty: float | None = None,
) -> Check:
    name, result = name or wording.check_name(kind, ink), result_of(value, limit, uncertainty)
    return Check(name, value, limit, True, result, kind=kind, ink=ink, zone=zone)


def colour_checks(de00: Variation, mean_rmse: float | None, tolerances: Tolerances) -> list[Check]:
    return [
        tolerance(CheckKind.MEAN_DE00, de00.mean_de00, tolerances.mean_de00),
        tolerance(CheckKind.P95_DE00, de00.p95_de00, tolerances.p95_de00),
        tolerance(CheckKind.MAX_DE00, de00.max_de00, tolerances.max_de00),
        tolerance(CheckKind.MEAN_RMSE, mean_rmse, tolerances.mean_rmse),
    ]


def ink_checks(diagnosis: Diagnosis, inks: Inks, tolerances: Tolerances) -> list[Check]:
    """For each tolerance, the ink nearest to it and every other that does not pass."""
    changes = {ink: change for ink, change in diagnosis.inks.items() if ink in inks}
    densities: list[_Figure] = [(ink, c.density_change, c.density_uncertainty, None) for ink, c in changes.items()]
    gains: list[_Figure] = [(ink, c.tvi_change, c.tvi_uncertainty, None) for ink, c in changes.items()]
    if diagnosis.zones:
        densities = [_worst_zone(diagnosis.zones, whole) for whole in densities]
        gains = [_most_gain(diagnosis.zones, whole) for whole in gains]
    highlights = [(ink, c.highlights_change, c.highlights_uncertainty, None) for ink, c in changes.items()]
    shadows = [(ink, c.shadows_change, c.shadows_uncertainty, None) for ink, c in changes.items()]
    return [
        *_nearest(CheckKind.DENSITY, tolerances.density_change, densities),
        *_nearest(CheckKind.TVI, tolerances.tvi_change, gains),
        # Many a strip has no tints at the ends of the scale, which is not worth a line for each ink.
        *_nearest(CheckKind.HIGHLIGHTS, tolerances.highlights_change, [f for f in highlights if f[1] is not None]),
        *_nearest(CheckKind.SHADOWS, tolerances.shadows_change, [f for f in shadows if f[1] is not None]),
    ]


# An ink, its change, that change's uncertainty, and its zone.
_Figure = tuple[str, float | None, float | None, int | None]


def _worst_zone(zones: Sequence[Zone], whole: _Figure) -> _Figure:
    ink = whole[0]
    figures = [(ink, z.density_change, z.density_uncertainty, zone.zone) for zone in zones if (z := zone.inks.get(ink))]
    return max(figures, key=lambda figure: abs(figure[1])) if figures else whole


def _most_gain(zones: Sequence[Zone], whole: _Figure) -> _Figure:
    """The whole sheet's, unless a zone's is surely larger: a zone's rests on a tint or two."""
    ink, figures = whole[0], [whole]
    for zone in zones:
        if (own := zone.inks.get(ink)) and own.tvi_change is not None:
            figures.append((ink, own.tvi_change, own.tvi_uncertainty, zone.zone))
    return max(figures, key=lambda figure: abs(figure[1] or 0) - 2 * (figure[2] or 0))


def _nearest(kind: CheckKind, limit: float, figures: Sequence[_Figure]) -> Iterator[Check]:
    worst = max(figures, key=lambda figure: abs(figure[1] or 0), default=None)
    for figure in figures:
        ink, change, uncertainty, zone = figure
        if change is None or figure is worst or not abs(change) <= WARN_SHARE * limit:
            yield tolerance(kind, change, limit, ink, zone=zone, uncertainty=uncertainty)


def informative(checks: Iterable[Check]) -> list[Check]:
    return [structs.replace(check, binding=False) for check in checks]


def verdict_of(checks: Iterable[Check]) -> Verdict:
    results = {check.result for check in checks if check.binding}
    return Verdict.FAIL if "fail" in results else Verdict.WARN if "warn" in results else Verdict.PASS


def worst_of(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)
