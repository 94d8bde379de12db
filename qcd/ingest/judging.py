"""The second step: fetches what a sheet is measured against, and has `quality` judge it. No lock is held."""

from dataclasses import dataclass

from sqlalchemy import Connection

from qcd.ingest.matching import stored_sheet
from qcd.ingest.preparing import Outcome, prepare
from qcd.ingest.routing import Destination
from qcd.ingest.standards import Standards
from qcd.ingest.stored_models import ModelLost
from qcd.inks import Inks
from qcd.quality.judge import judge
from qcd.quality.kept_strip import judge_kept_strip
from qcd.quality.records import Judgement
from qcd.quality.reference import JobSetup
from qcd.sheet import Reading, Sheet
from qcd.store import jobs, sheets, versions
from qcd.store.layouts import tones_digest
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
    # The only inks that its job prints. Empty for all.
    inks: Inks
    # For a reference strip alone: its earlier readings.
    first_readings: list[StoredSheet] | None


@dataclass(frozen=True, eq=False)
class Judged:
    outcome: Outcome
    basis: Basis
    goal: Destination
    # By the versions that judged it last, so that its figures against the baseline stay as they are.
    same_versions: bool = False

    def still_holds(self, connection: Connection, record: StoredSheet) -> bool:
        return self.basis == read_basis(connection, record, self.goal, self.outcome.sheet, self.same_versions)


def read_basis(
    connection: Connection, record: StoredSheet, goal: Destination, sheet: Sheet | None, same_versions: bool = False
) -> Basis:
    first = None
    if record.role == Role.REFERENCE:
        first = (
            sheets.first_references(connection, record, tones_digest(sheet.layout), REFERENCE_READINGS) if sheet else []
        )
    job = jobs.find_job(connection, record.condition, record.job)
    sides = set(sheet.layout.sides or ()) if sheet else set()
    numbers = record if same_versions else versions.condition_state(connection, record.condition)
    return Basis(
        record.condition,
        record.defect,
        numbers.baseline_version,
        numbers.active_version,
        sheets.reference_sheet(connection, record, sides.pop() if len(sides) == 1 else None, following=same_versions),
        goal.inks if job is None or job.inks is None else job.inks,
        first,
    )


def judge_readings(
    standards: Standards, record: StoredSheet, readings: list[Reading], goal: Destination, same_versions: bool = False
) -> Judged:
    prepared = prepare(standards, readings, record.condition, goal, record.defect)
    with standards.station.reading() as connection:
        basis = read_basis(connection, record, goal, prepared.sheet, same_versions)
        if isinstance(prepared, Outcome):
            return Judged(prepared, basis, goal, same_versions)
        ok_sheet = standards.ok_sheet(connection, basis.ok_sheet) if basis.ok_sheet else None
        first = [known for stored in basis.first_readings or () if (known := stored_sheet(connection, stored))]
    job = JobSetup(ok_sheet, basis.inks, bar_is_stated=prepared.is_whole)
    judgement = None if first else _against_standard(standards, basis, prepared.sheet, job)
    # A reference strip's first reading is screened, since one read backwards would spoil all the later ones.
    if judgement is None or (record.role == Role.REFERENCE and judgement.hold != Hold.SCREENING):
        judgement = judge_kept_strip(prepared.sheet, first)
    outcome = Outcome(prepared.reading, judgement, prepared.sheet).noting(*prepared.notices)
    return Judged(outcome, basis, goal, same_versions)


def _against_standard(standards: Standards, basis: Basis, sheet: Sheet, job: JobSetup) -> Judgement:
    assert basis.condition is not None
    try:
        standard = standards.of(basis.condition, basis.baseline_version, basis.active_version)
        return judge(sheet, standard, standards.others(basis.condition), job=job)
    except ModelLost as error:
        return Judgement(Verdict.HELD, (str(error),), hold=Hold.MODEL)
