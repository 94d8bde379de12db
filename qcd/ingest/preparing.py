"""The first step: from a file's readings to the one in the condition's mode, with its layout."""

from collections import Counter
from dataclasses import dataclass, replace

from msgspec import structs

from qcd import formats
from qcd.colorimetry.cie import to_sheet
from qcd.ingest.routing import Destination
from qcd.ingest.standards import Standards
from qcd.quality.records import Judgement
from qcd.sheet import Reading, Sheet
from qcd.terms import Hold, Verdict


@dataclass(frozen=True, eq=False)
class Outcome:
    reading: Reading
    judgement: Judgement
    # None where the reading has no tones.
    sheet: Sheet | None = None

    @property
    def hold(self) -> Hold | None:
        return self.judgement.hold

    def noting(self, *notices: str) -> "Outcome":
        if not notices:
            return self
        findings = self.judgement.findings
        findings = structs.replace(findings, notices=(*findings.notices, *notices))
        return replace(self, judgement=replace(self.judgement, findings=findings))


@dataclass(frozen=True, eq=False)
class Prepared:
    reading: Reading
    sheet: Sheet
    notices: tuple[str, ...]
    # It has all the patches of its layout file, so it cannot have been cut short.
    is_whole: bool


def held(reading: Reading, hold: Hold, reason: str) -> Outcome:
    sheet = None if reading.tones is None else to_sheet(reading)
    return Outcome(reading, Judgement(Verdict.HELD, (reason,), hold=hold), sheet)


def fullness(reading: Reading) -> tuple[int, bool]:
    """Of two readings of one sheet in one mode, the fuller is judged."""
    return len(reading.ids), reading.spectra is not None


def prepare(
    standards: Standards, readings: list[Reading], condition: str | None, goal: Destination, defect: str | None = None
) -> Prepared | Outcome:
    """The reading in the condition's mode and its sheet, or the hold that stands in the way."""
    settings = standards.config.conditions.get(condition or "")
    if settings is None or settings.retired:
        reason = f"the condition {condition} is no longer in use: run `qcd sheets rejudge SHEET --condition NAME`"
        return held(readings[0], Hold.ROUTE, defect or reason)
    in_mode = [reading for reading in readings if reading.mode in (settings.mode, None)]
    if not in_mode:
        modes = ", ".join(sorted({str(reading.mode) for reading in readings}))
        reason = f"measured in {modes}, but {condition} is judged in {settings.mode}: export that mode"
        return held(readings[0], Hold.MODE, reason)
    reading = max(in_mode, key=lambda r: (*fullness(r), r.mode is not None, r.tones is not None))
    if defect:
        return held(reading, Hold.PATCHES, defect)
    laid_out, is_whole = reading, False
    if goal.layout is not None:
        layout = standards.layout(goal.layout)
        is_whole = len(layout.ids) == len(reading.ids)
        if missing := _missing_patches(reading, layout):
            reason = f"{missing} of the patches of the layout {goal.layout.name} are missing: measure it again"
            return held(reading, Hold.PATCHES, reason)
        try:
            laid_out = formats.apply_layout(reading, layout)
        except formats.LayoutMismatch as error:
            return held(reading, Hold.LAYOUT, f"it does not fit the layout {goal.layout.name}: {error}")
    if laid_out.tones is None:
        return held(
            reading, Hold.LAYOUT, "it has no CMYK values or other tones: set the source's `layout`, or give --layout"
        )
    laid_out = formats.placed(laid_out, goal.keys, goal.reverse_zones, goal.side)
    return Prepared(reading, to_sheet(laid_out), laid_out.notices, is_whole)


def _missing_patches(reading: Reading, layout: Reading) -> int:
    """For a reading that is most of the layout. Any other chart or strip may share the source."""
    if reading.tones is None or layout.tones is None or not len(layout.ids) / 2 <= len(reading.ids) < len(layout.ids):
        return 0
    read, wanted = (Counter(map(tuple, tones.round(1).tolist())) for tones in (reading.tones, layout.tones))
    return len(layout.ids) - len(reading.ids) if read <= wanted else 0
