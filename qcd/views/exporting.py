"""A job's pulls, ready to be written to one file for its customer."""

from dataclasses import replace

from sqlalchemy import Connection

from qcd.colorimetry.cie import to_sheet
from qcd.colorimetry.density import densities
from qcd.config import Condition, Config
from qcd.errors import InputError
from qcd.formats import Pull
from qcd.ingest import matching
from qcd.store import jobs, layouts, sheets
from qcd.store.records import StoredSheet
from qcd.terms import Role

# CGATS's names for the densities through the filters of cyan, magenta, yellow and black.
_DENSITIES = ("D_RED", "D_GREEN", "D_BLUE", "D_VIS")


def job_pulls(connection: Connection, config: Config, job: str, condition: str | None) -> list[Pull]:
    """Held and void sheets are left out."""
    records = [sheets.get_sheet(connection, sheet_id) for sheet_id in jobs.sheet_ids_of(connection, job, condition)]
    if pulls := [
        _pull(connection, config, record) for record in records if record.is_judged and record.role != Role.VOID
    ]:
        return pulls
    raise InputError(f"no judged sheet of the job {job!r} was found: `qcd jobs list` has the jobs' names")


def _pull(connection: Connection, config: Config, record: StoredSheet) -> Pull:
    assert record.layout_id is not None
    row = matching.judged_reading(connection, record)
    status = config.conditions.get(record.condition or "", Condition()).density_status
    reading = matching.stored_reading(connection, row).laid_out(layouts.get_layout(connection, record.layout_id))
    spectra = to_sheet(reading).spectra
    figures = {} if spectra is None else dict(zip(_DENSITIES, densities(spectra, status).T, strict=True))
    facts = {
        "sheet number": str(record.id),
        "job": str(record.job),
        "role": "ok sheet" if record.ok_marked_at else record.role,
        "verdict": str(record.verdict),
        "density status": status,
    }
    return Pull(row.file_name, replace(reading, measured_at=record.measured_at, date_only=False), figures, facts)
