"""A sheet that was measured on both sides is judged side by side, and the worse one decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qcd.colorimetry.variation import variation
from qcd.layout import Floats, Positions
from qcd.quality import wording
from qcd.quality.patches import rows_by
from qcd.quality.records import Judgement, Side
from qcd.sheet import Sheet
from qcd.terms import Verdict


@dataclass(frozen=True, eq=False)
class Part:
    name: str | None
    sheet: Sheet
    # Where its patches are on the whole sheet.
    rows: Positions


def split(sheet: Sheet) -> list[Part]:
    """A patch that states no side goes with the first."""
    names = [name for name in dict.fromkeys(sheet.layout.sides or ()) if name]
    if len(names) < 2:
        return [Part(names[0] if names else None, sheet, np.arange(len(sheet)))]
    by_side = rows_by([name or names[0] for name in sheet.layout.sides or ()])
    return [Part(name, sheet.select(np.array(rows)), np.array(rows)) for name, rows in by_side.items()]


def same_side(ok_sheet: Sheet | None, side: str | None) -> Sheet | None:
    """The front that was signed says nothing of the back. A side with no name is taken for any."""
    parts = [] if ok_sheet is None else split(ok_sheet)
    return next((part.sheet for part in parts if None in (side, part.name) or part.name == side), None)


def joined(parts: Sequence[Part], judged: Sequence[Judgement]) -> Judgement:
    if len(parts) == 1:
        return judged[0] if parts[0].name is None else _named(parts[0], judged[0])
    judged = list(map(_named, parts, judged))
    # Worst first.
    ranked = sorted(judged, key=lambda side: (-list(Verdict).index(side.verdict), -(side.mean_de00 or 0)))
    worst, each = ranked[0], [side.findings for side in judged]
    if worst.hold:
        return Judgement(worst.verdict, _sided(worst, worst.reasons), hold=worst.hold)
    from_ok_sheet = worst.findings.from_ok_sheet
    if from_ok_sheet is not None:
        signed = [findings.from_ok_sheet for findings in each if findings.from_ok_sheet]
        zones, checks = sum((s.zones for s in signed), ()), sum((s.run_checks for s in signed), ())
        from_ok_sheet = structs.replace(from_ok_sheet, zones=zones, run_checks=checks)
    findings = structs.replace(
        worst.findings,
        **{name: sum((getattr(findings, name) for findings in each), ()) for name in _OF_BOTH},
        advice=sum((side.findings.advice for side in ranked), ()),
        diagnosis=_both(ranked, "diagnosis"),
        correction=_both(ranked, "correction"),
        notices=sum((_sided(side, side.findings.notices) for side in judged), ()),
        from_ok_sheet=from_ok_sheet,
        side=None,
        sides=tuple(Side(side.verdict, side.mean_de00, side.findings) for side in judged),
    )
    reasons = [findings.diagnosis] if findings.diagnosis and worst.verdict != Verdict.PASS else []
    for side in ranked:
        reasons += _sided(side, [reason for reason in side.reasons if reason != side.findings.diagnosis])
    whole = replace(worst, reasons=tuple(reasons), gross=any(side.gross for side in judged), findings=findings)
    return _with_figures(whole, parts, judged)


_OF_BOTH = ("checks", "zones", "spots", "misread", "unknown", "set_aside")


def _named(part: Part, judgement: Judgement) -> Judgement:
    """With the side's name on all that is its own, and with positions on the whole sheet."""
    findings, side = judgement.findings, part.name
    if signed := findings.from_ok_sheet:
        signed = structs.replace(signed, run_checks=tuple(structs.replace(c, side=side) for c in signed.run_checks))
    findings = structs.replace(
        findings,
        side=side,
        from_ok_sheet=signed,
        checks=tuple(structs.replace(check, side=side) for check in findings.checks),
        spots=tuple(structs.replace(spot, side=side) for spot in findings.spots),
        advice=tuple(structs.replace(step, side=side) for step in findings.advice),
        misread=tuple(part.rows[list(findings.misread)].tolist()),
        unknown=tuple(part.rows[list(findings.unknown)].tolist()),
        set_aside=tuple(part.rows[list(findings.set_aside)].tolist()),
    )
    return replace(judgement, findings=findings)


def _sided(side: Judgement, sentences: Sequence[str]) -> tuple[str, ...]:
    return tuple(wording.on_side(side.findings.side, sentence) for sentence in sentences)


def _both(sides: Sequence[Judgement], part: str) -> str | None:
    said = [wording.on_side(s.findings.side, text) for s in sides if (text := getattr(s.findings, part))]
    return ". ".join(said) or None


def _with_figures(judgement: Judgement, parts: Sequence[Part], judged: Sequence[Judgement]) -> Judgement:
    """The stored figures are of all the sheet's patches."""

    def gathered(by_side: list[Floats | None]) -> Floats | None:
        whole = np.full(sum(len(part.rows) for part in parts), np.nan)
        for part, values in zip(parts, by_side, strict=True):
            whole[part.rows] = np.nan if values is None else values
        return None if np.isnan(whole).all() else whole

    def mean(by_side: list[float | None]) -> float | None:
        counts = [0 if side.de00 is None else int((~np.isnan(side.de00)).sum()) for side in judged]
        known = [(value, count) for value, count in zip(by_side, counts, strict=True) if value is not None]
        return sum(value * count for value, count in known) / sum(count for _, count in known) if known else None

    if (de00 := gathered([side.de00 for side in judged])) is None:
        return judgement
    spread = variation(de00[~np.isnan(de00)])
    return replace(
        judgement,
        de00=de00,
        rmse=gathered([side.rmse for side in judged]),
        mean_de00=spread.mean_de00,
        p95_de00=spread.p95_de00,
        max_de00=spread.max_de00,
        mean_rmse=mean([side.mean_rmse for side in judged]),
        active_mean_de00=mean([side.active_mean_de00 for side in judged]),
        active_mean_rmse=mean([side.active_mean_rmse for side in judged]),
    )
