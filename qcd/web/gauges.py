"""A sheet's inks, keys and spots against their limits, as Press, a sheet's page and the reports draw them."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from qcd.config import Tolerances
from qcd.inks import ink_title
from qcd.quality.checks import result_of
from qcd.quality.diagnosis.records import InkChange, Lab, Zone
from qcd.quality.records import Check, CheckKind, Findings, Judgement, Result, Spot
from qcd.terms import Verdict
from qcd.web.colours import ink_lab, swatch


class Gauge(Struct, frozen=True):
    """A change, limited either way."""

    value: float | None
    limit: float
    result: Result

    @classmethod
    def of(cls, value: float | None, limit: float) -> "Gauge":
        return cls(value, limit, result_of(value, limit))


class InkGauges(Struct, frozen=True):
    density: Gauge
    tvi: Gauge


class Key(Struct, frozen=True):
    zone: int
    # Absolute. None where the zone says nothing of this ink.
    density: float | None
    change: Gauge


def _worst(keys: Sequence[Key]) -> Key | None:
    """Only where it warns or fails."""
    off = (key for key in keys if key.change.result in ("warn", "fail"))
    return max(off, key=lambda key: (key.change.result == "fail", abs(key.change.value or 0)), default=None)


class InkRow(Struct, frozen=True):
    ink: str
    title: str
    colour: str
    # Absolute.
    density: float | None
    reference_density: float | None
    change: InkGauges
    # In order across the sheet.
    keys: list[Key]

    @property
    def worst_key(self) -> Key | None:
        return _worst(self.keys)


class SpotRow(Struct, frozen=True):
    """A spot's keys, from its best density. They are drawn to the inks' scale, but their results go by ΔE00."""

    title: str
    colour: str
    keys: list[Key]

    @property
    def worst_key(self) -> Key | None:
        return _worst(self.keys)


class Panel(Struct, frozen=True):
    """One side of a sheet, against the reference that its verdict used."""

    side: str | None = None
    # Only where the sheet has two sides.
    verdict: Verdict | None = None
    inks: Sequence[InkRow] = ()
    spots: Sequence[Spot] = ()
    # Of an RGB printer, which has no inks to show.
    grey_change: Lab | None = None
    paper_change: Lab | None = None
    spot_keys: Sequence[SpotRow] = ()


def limit_used(kind: CheckKind, checks: Sequence[Check], tolerances: Tolerances) -> float:
    """The one by which the sheet was judged, else today's."""
    return next((check.limit for check in checks if check.kind == kind), float(getattr(tolerances, kind)))


def ink_gauges(inks: Mapping[str, InkChange], checks: Sequence[Check], tolerances: Tolerances) -> dict[str, InkGauges]:
    density, tvi = (limit_used(kind, checks, tolerances) for kind in (CheckKind.DENSITY, CheckKind.TVI))
    return {
        ink: InkGauges(Gauge.of(change.density_change, density), Gauge.of(change.tvi_change, tvi))
        for ink, change in inks.items()
    }


def panels(judgement: Judgement, tolerances: Tolerances) -> list[Panel]:
    """One for each side."""
    findings = judgement.findings
    if judgement.verdict == Verdict.HELD:
        return []
    if findings.sides:
        return [panel(side.findings, side.findings.inks, tolerances, side.verdict) for side in findings.sides]
    return [panel(findings, judgement.inks, tolerances)]


def panel(
    findings: Findings, inks: Mapping[str, InkChange], tolerances: Tolerances, verdict: Verdict | None = None
) -> Panel:
    """`inks` is against the baseline, and gives way to the figures against an OK sheet."""
    reference = findings.from_ok_sheet or findings
    inks, solids = reference.inks or inks, findings.figures.solids if findings.figures else {}
    rows = [
        InkRow(
            ink,
            ink_title(ink),
            swatch(ink_lab(ink, findings)),
            solids.get(ink) if inks[ink].density is None else inks[ink].density,
            inks[ink].reference_density,
            change,
            _keys(ink, reference.zones, change.density.limit),
        )
        for ink, change in ink_gauges(inks, findings.checks, tolerances).items()
    ]
    spot_keys = [
        SpotRow(spot.name, swatch(ink_lab(spot.name, findings)), keys)
        for spot in findings.spots
        if (keys := _spot_keys(spot, findings, limit_used(CheckKind.DENSITY, findings.checks, tolerances)))
    ]
    return Panel(findings.side, verdict, rows, findings.spots, reference.grey_change, reference.paper_change, spot_keys)


def _spot_keys(spot: Spot, findings: Findings, scale: float) -> list[Key]:
    """With a gap for each of the bar's zones that lacks the spot, so that they line up with the inks' keys."""
    if spot.best_match is None or not spot.keys:
        return []
    aim, limit = spot.best_match.best_density, next(c.limit for c in findings.checks if c.kind is CheckKind.SPOT)
    keys = {zone.zone: Key(zone.zone, None, Gauge.of(None, scale)) for zone in findings.zones}
    for key in spot.keys:
        change = Gauge(round(key.density - aim, 3), scale, result_of(key.de00, limit))
        keys[key.zone] = Key(key.zone, key.density, change)
    return [keys[zone] for zone in sorted(keys)]


def _keys(ink: str, zones: Sequence[Zone], limit: float) -> list[Key]:
    figures = [(zone.zone, zone.inks.get(ink)) for zone in zones]
    if not any(own for _, own in figures):
        return []
    return [
        Key(zone, own.density if own else None, Gauge.of(own.density_change if own else None, limit))
        for zone, own in figures
    ]
