"""The second step: fetches what a sheet is measured against, and has `quality` judge it. No lock is held."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from qcd.colorimetry.variation import Variation
from qcd.ingest.matching import stored_sheet
from qcd.ingest.preparing import Outcome, held, prepare
from qcd.ingest.standards import Standards
from qcd.ingest.stored_models import ModelLost
from qcd.quality.judge import compare_sheets, judge, judge_reference
from qcd.quality.standard import Standard
from qcd.sheet import Reading, Sheet
from qcd.store import sheets, versions
from qcd.store.records import StoredSheet
from qcd.terms import Hold, Role, Verdict

REFERENCE_READINGS = 3


@dataclass(frozen=True)
class Basis:
    """All that is stored and bears on a verdict. If it changes before the verdict is recorded, that is given again."""

    condition: str | None
    defect: str | None
    baseline_version: int | None
    active_version: int | None
    ok_sheet: StoredSheet | None
    # For a reference strip alone: its earlier readings.
    first_readings: list[StoredSheet] | None


@dataclass(frozen=True, eq=False)
class Judged:
    outcome: Outcome
    basis: Basis
    from_ok_sheet: Variation | None = None

    def still_holds(self, connection: Connection, record: StoredSheet) -> bool:
        return self.basis == read_basis(connection, record, self.outcome.sheet)


def read_basis(connection: Connection, record: StoredSheet, sheet: Sheet | None) -> Basis:
    state, first = versions.condition_state(connection, record.condition), None
    if record.role == Role.REFERENCE:
        first = sheets.first_references(connection, record, sheet.layout, REFERENCE_READINGS) if sheet else []
    ok_sheet = sheets.ok_sheet(connection, record.condition, record.job) if record.job else None
    return Basis(record.condition, record.defect, state.baseline_version, state.active_version, ok_sheet, first)


def judge_readings(standards: Standards, record: StoredSheet, readings: list[Reading], layout: Path | None) -> Judged:
    prepared = prepare(standards, readings, record.condition, layout, record.defect)
    with standards.station.reading() as connection:
        if isinstance(prepared, Outcome):
            return Judged(prepared, read_basis(connection, record, prepared.sheet))
        reading, sheet = prepared
        basis = read_basis(connection, record, sheet)
        ok_sheet = basis.ok_sheet and stored_sheet(connection, basis.ok_sheet)
        first = [known for stored in basis.first_readings or () if (known := stored_sheet(connection, stored))]
    outcome = None if first else _against_standard(standards, basis, reading, sheet)
    # A reference strip's first reading is screened, since one read backwards would spoil all the later ones.
    if outcome is None or (record.role == Role.REFERENCE and outcome.hold != Hold.SCREENING):
        outcome = Outcome(reading, judge_reference(sheet, first), sheet)
    return Judged(outcome, basis, compare_sheets(sheet, ok_sheet) if ok_sheet and not outcome.hold else None)


def _against_standard(standards: Standards, basis: Basis, reading: Reading, sheet: Sheet) -> Outcome:
    assert basis.condition is not None
    standard = standards.of(basis.condition, basis.baseline_version, basis.active_version)
    try:
        if standard.baseline is None and standard.aim is None:
            raise ModelLost(f"no model for {basis.condition} in {standard.condition.mode}: run `qcd train CHART`")
        judgement = judge(sheet, standard)
    except ModelLost as error:
        return Outcome(reading, held(reading, Hold.MODEL, str(error)).judgement, sheet)
    if judgement.verdict == Verdict.FAIL and (others := _other_standards(standards, basis.condition, sheet)):
        judgement = judge(sheet, standard, others)
    return Outcome(reading, judgement, sheet).noting(*reading.notices)


def _other_standards(standards: Standards, condition: str, sheet: Sheet) -> dict[str, Standard]:
    """A condition whose model is lost is left out, so that it cannot hide this one's failure."""
    with standards.station.reading() as connection:
        states = versions.condition_states(connection)
    others = {}
    for name, settings in standards.config.conditions.items():
        if name != condition and not settings.retired:
            with suppress(ModelLost):
                standard = standards.of(name, states[name].baseline_version, states[name].active_version)
                standard.for_layout(sheet.layout)
                others[name] = standard
    return others
