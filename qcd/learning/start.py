"""A baseline from sheets that are stored already: those that wait for one, or one more with new colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Connection

from qcd.colorimetry.cie import spectra_to_lab
from qcd.errors import InputError
from qcd.ingest import matching
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.stored_models import training_sheets
from qcd.learning.train import Specimen, Training, keep, train_version
from qcd.learning.vetting import sound_part
from qcd.models.agreement import Agreement, agreement
from qcd.models.base import Progress
from qcd.models.charts import within_inks
from qcd.models.training import train
from qcd.quality.patches import lookup
from qcd.sheet import Sheet
from qcd.store import judgements, sheets
from qcd.store.records import StoredSheet
from qcd.terms import Hold, Role, Verdict

# More sheets than this make no better baseline, and older ones say less about how the press should print.
MOST_WAITING = 10
_ONE_SHIFT = timedelta(hours=8)


@dataclass(frozen=True)
class WaitingSheet:
    sheet_id: int
    file_name: str
    measured_at: datetime
    # None where the sheets cannot be set side by side, as with RGB among CMYK.
    agreement: Agreement | None


def waiting_ids(connection: Connection, condition: str) -> list[int]:
    return [record.id for record in _waiting(connection, condition)]


def _waiting(connection: Connection, condition: str) -> list[StoredSheet]:
    """Only the newest shift's: a folder's old exports are no part of what someone has just measured."""
    records = sheets.waiting_for_model(connection, condition, MOST_WAITING)
    return [record for record in records if records[-1].measured_at - record.measured_at <= _ONE_SHIFT]


def waiting_sheets(pipeline: Pipeline, condition: str) -> list[WaitingSheet]:
    """The newest sheets that are held because there is no baseline, oldest first."""
    with pipeline.station.reading() as connection:
        records = _waiting(connection, condition)
        specimens = [_specimen(connection, record) for record in records]
    found: Sequence[Agreement | None]
    try:
        found = agreement([specimen.sheet for specimen in specimens], pipeline.config.conditions[condition].tolerances)
    except InputError:
        found = [None] * len(records)
    return [
        WaitingSheet(record.id, specimen.name, record.measured_at, agrees)
        for record, specimen, agrees in zip(records, specimens, found, strict=True)
    ]


def accept(
    pipeline: Pipeline, condition: str, sheet_ids: Sequence[int], who: str, progress: Progress | None = None
) -> Training:
    """Makes these sheets the baseline."""
    return train_version(pipeline, condition, stored_specimens(pipeline, condition, sheet_ids), True, who, progress)


def stored_specimens(pipeline: Pipeline, condition: str, sheet_ids: Sequence[int]) -> list[Specimen]:
    if not sheet_ids:
        raise InputError(
            f"no sheet of {condition} waits for a baseline: measure three good strips, or give their files"
        )
    with pipeline.station.reading() as connection:
        records = [sheets.get_sheet(connection, sheet_id) for sheet_id in dict.fromkeys(sheet_ids)]
        for record in records:
            if record.condition != condition:
                raise InputError(f"sheet {record.id} is not a sheet of {condition}")
            if record.role == Role.VOID or not (record.is_judged or record.hold == Hold.MODEL):
                raise InputError(f"sheet {record.id} is void or held, so it cannot train")
        return [_specimen(connection, record) for record in records]


def extend(pipeline: Pipeline, sheet_id: int, who: str) -> Training:
    """Adds a good sheet's new colours to the baseline. Those that the baseline has stay, so no drift is taken in."""
    with pipeline.station.reading() as connection:
        record = sheets.get_sheet(connection, sheet_id)
        if record.condition is None or record.verdict not in (Verdict.PASS, Verdict.WARN) or record.role == Role.VOID:
            raise InputError(f"sheet {sheet_id} is not within tolerance, and only a good sheet can extend the baseline")
        if record.ok_sheet_id is not None:
            raise InputError(
                f"sheet {sheet_id} follows its job's OK sheet and not the baseline, so it cannot extend that"
            )
        specimen, findings = _specimen(connection, record), judgements.stored_judgement(connection, record).findings
    if findings.advice:
        raise InputError(f"sheet {sheet_id} has drifted, and the baseline would learn that: {findings.diagnosis}")
    old = _baseline_chart(pipeline, record.condition)
    new = within_inks(sound_part(specimen.sheet, findings), old.layout.inks)
    added = np.isnan(lookup(new.tones, old.tones, old.lab)[:, 0])
    if not added.any():
        raise InputError(f"the baseline has all the colours of sheet {sheet_id} already")
    if old.spectra is not None and new.spectra is None:
        raise InputError(f"sheet {sheet_id} has no spectra, and the baseline would lose its own")
    baseline = pipeline.standards.models.current(record.condition, "baseline").version
    before = Specimen(baseline.trained_on, old, baseline.measured_at, (baseline.first_nm, baseline.last_nm))
    trained = train([old, new.select(added)], baseline.kind)
    return keep(pipeline, record.condition, [before, specimen], trained, who, as_baseline=True, extends=True)


def _baseline_chart(pipeline: Pipeline, condition: str) -> Sheet:
    models = pipeline.standards.models
    baseline = models.current(condition, "baseline")
    base = models.version(condition, baseline.version.base_version or baseline.version.version)
    with pipeline.station.reading() as connection:
        (chart,) = training_sheets(connection, base.version)
    if base.version == baseline.version:
        return chart
    # The baseline is an approved update, so the chart is taken as that update predicts it.
    spectra = baseline.loaded.predict(chart.tones)
    return replace(chart, lab=spectra_to_lab(spectra), spectra=None if chart.spectra is None else spectra)


def _specimen(connection: Connection, record: StoredSheet) -> Specimen:
    row, sheet = matching.judged_reading(connection, record), matching.stored_sheet(connection, record)
    assert sheet is not None
    return Specimen.of(row.file_name, matching.stored_reading(connection, row), sheet)
