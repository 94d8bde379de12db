"""From a file's readings to a judgement: the right mode, its nominal CMYK, and the condition's standard."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import DecodeError, structs

from qcd import formats
from qcd.colorimetry.cie import to_sheet
from qcd.config import Config
from qcd.errors import InputError
from qcd.ingest.stored_models import ModelLost, ModelShelf, training_sheets
from qcd.models.stored import UnreadableModel
from qcd.quality.judge import judge
from qcd.quality.limits import load_limits
from qcd.quality.records import Judgement
from qcd.quality.standard import Standard
from qcd.sheet import Reading, Sheet
from qcd.store.database import Database, Row
from qcd.terms import Verdict


@dataclass(frozen=True, eq=False)
class Outcome:
    reading: Reading
    judgement: Judgement
    # None where the reading has no nominal CMYK.
    sheet: Sheet | None = None
    # What a held sheet lacks: route, mode, layout, patches, model or screening.
    hold: str | None = None

    def noting(self, *notices: str) -> "Outcome":
        if not notices:
            return self
        findings = self.judgement.findings
        findings = structs.replace(findings, notices=(*findings.notices, *notices))
        return replace(self, judgement=replace(self.judgement, findings=findings))


def held(reading: Reading, hold: str, reason: str, sheet: Sheet | None = None) -> Outcome:
    return Outcome(reading, Judgement(Verdict.HELD, (reason,)), sheet, hold)


def fullness(reading: Reading) -> tuple[int, bool]:
    """Of two readings of one sheet in one mode, the fuller is judged."""
    return len(reading.ids), reading.spectra is not None


def measured(reading: Reading) -> Sheet | None:
    return None if reading.cmyk is None else to_sheet(reading)


class Judge:
    """Reads every aim, limit set and layout when it is made, so that a bad one stops the start and not a sheet."""

    def __init__(self, config: Config, database: Database) -> None:
        self.config, self.database = config, database
        self.shelf = ModelShelf(config, database)
        self.aims = {name: _read_aim(c.aim) for name, c in config.conditions.items() if c.aim and not c.retired}
        self._limits = {name: load_limits(c.limits) for name, c in config.conditions.items() if c.limits}
        self._layouts: dict[Path, Reading] = {}
        self._standards: dict[str, tuple[tuple[int | None, int | None], Standard]] = {}
        for source in config.sources.values():
            for path in filter(None, (source.layout, *(route.layout for route in source.routes))):
                self.layout(path)

    def layout(self, path: Path) -> Reading:
        if path not in self._layouts:
            self._layouts[path] = formats.read_layout(path)
        return self._layouts[path]

    def prepare(
        self, readings: list[Reading], condition: str | None, layout: Path | None, defect: str | None = None
    ) -> tuple[Reading, Sheet] | Outcome:
        """The reading in the condition's mode and its sheet, or the hold that stands in the way."""
        settings = self.config.conditions.get(condition or "")
        if settings is None or settings.retired:
            reason = defect or f"the condition {condition} is no longer in use: use `qcd sheets rejudge --condition`"
            return held(readings[0], "route", reason, measured(readings[0]))
        in_mode = [reading for reading in readings if reading.mode in (settings.mode, None)]
        if not in_mode:
            modes = ", ".join(sorted({str(reading.mode) for reading in readings}))
            reason = f"measured in {modes}, but {condition} is judged in {settings.mode}: export that mode"
            return held(readings[0], "mode", reason, measured(readings[0]))
        reading = max(in_mode, key=lambda r: (*fullness(r), r.mode is not None, r.cmyk is not None))
        if defect:
            return held(reading, "patches", defect, measured(reading))
        if reading.cmyk is None:
            if layout is None:
                return held(reading, "layout", "it has no CMYK values: set the source's `layout`, or give --layout")
            try:
                return reading, to_sheet(formats.apply_layout(reading, self.layout(layout)))
            except formats.LayoutMismatch as error:
                return held(reading, "layout", f"it does not fit the layout {layout.name}: {error}")
        if layout is not None and (missing := _missing_patches(reading, self.layout(layout))):
            reason = f"{missing} of the patches of the layout {layout.name} are missing: measure it again"
            return held(reading, "patches", reason, to_sheet(reading))
        return reading, to_sheet(reading)

    def against_standard(self, reading: Reading, sheet: Sheet, condition: str, states: Mapping[str, Row]) -> Outcome:
        standard = self._standard(condition, states[condition])
        if standard.baseline is None and condition not in self.aims:
            mode = self.config.conditions[condition].mode
            return held(reading, "model", f"no model for {condition} in {mode}: run `qcd train CHART`", sheet)
        try:
            judgement = judge(sheet, standard)
        except ModelLost as error:
            return held(reading, "model", str(error), sheet)
        if judgement.verdict == "fail" and (others := self._other_standards(condition, sheet, states)):
            judgement = judge(sheet, standard, others)
        hold = None
        if judgement.verdict == "held":
            hold = "model" if judgement.reasons[0].startswith("no model") else "screening"
        return Outcome(reading, judgement, sheet, hold).noting(*reading.notices)

    def _other_standards(self, condition: str, sheet: Sheet, states: Mapping[str, Row]) -> dict[str, Standard]:
        """A condition whose model is lost is left out, so that it cannot hide this one's failure."""
        others = {}
        for name, settings in self.config.conditions.items():
            if name != condition and not settings.retired:
                with suppress(ModelLost):
                    standard = self._standard(name, states[name])
                    standard.expected(sheet.cmyk)
                    others[name] = standard
        return others

    def _standard(self, name: str, state: Row) -> Standard:
        """Made anew when either version changes, which is how a running daemon follows `qcd models`."""
        numbers = state["baseline_version"], state["active_version"]
        if name not in self._standards or self._standards[name][0] != numbers:
            self._standards[name] = numbers, self._make_standard(name, *numbers)
        return self._standards[name][1]

    def _make_standard(self, name: str, baseline_version: int | None, active_version: int | None) -> Standard:
        condition, aim, limits = self.config.conditions[name], self.aims.get(name), self._limits.get(name)
        baseline = None if baseline_version is None else self.shelf.version(name, baseline_version)
        if baseline is None or active_version is None or baseline.version["mode"] != condition.mode:
            return Standard(condition, None, None, None, aim, limits)
        active = baseline if active_version == baseline_version else self.shelf.version(name, active_version)
        chart = None
        if baseline.version["base_version"] is None:
            # Without the chart, only the diagnosis is a little less exact.
            with self.database.reading() as connection, suppress(UnreadableModel, DecodeError):
                (chart,) = training_sheets(connection, baseline.version)
        return Standard(condition, baseline, chart, active, aim, limits)


def _read_aim(path: Path) -> Sheet:
    reading = formats.read_file(path)[0]
    try:
        formats.require_measurements(reading)
    except formats.FormatError as error:
        raise InputError(f"the aim {path}: {error}") from None
    if reading.cmyk is None:
        raise InputError(f"the aim {path} has no CMYK values")
    return to_sheet(reading)


def _missing_patches(reading: Reading, layout: Reading) -> int:
    """For a reading that is most of the layout. Any other chart or strip may share the source."""
    if reading.cmyk is None or layout.cmyk is None or not len(layout.cmyk) / 2 <= len(reading.cmyk) < len(layout.cmyk):
        return 0
    read, wanted = (Counter(map(tuple, cmyk.round(1).tolist())) for cmyk in (reading.cmyk, layout.cmyk))
    return len(layout.cmyk) - len(reading.cmyk) if read <= wanted else 0
