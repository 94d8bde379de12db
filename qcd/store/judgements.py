"""A judgement's rows: its figures, its findings, its inks and its patches."""

from itertools import repeat

import msgspec
import numpy as np
from sqlalchemy import Connection, select

from qcd.inks import CMYK, ink_title
from qcd.layout import Floats
from qcd.quality.diagnosis.records import InkChange
from qcd.quality.records import Findings, Judgement
from qcd.sheet import Sheet
from qcd.store.layouts import layout_id
from qcd.store.records import Drift, PastJudgement, StoredSheet
from qcd.store.schema import findings, ink_figures, judgements, patches, sheets
from qcd.store.statements import insert, rows, update
from qcd.terms import Verdict

FIGURES = Drift.__struct_fields__
_PATCH_SCALES = np.array([[1e4], [1e4], [1e4], [1e5], [1e7]])


class _Stored(Findings, frozen=True, omit_defaults=True):
    # The ink that the judgement blamed. Release 0.1 did not store it.
    ink: str | msgspec.UnsetType | None = msgspec.UNSET


def stored_judgement(connection: Connection, record: StoredSheet) -> Judgement:
    """The latest one, without the figures of its patches."""
    if record.verdict is None:
        return Judgement(Verdict.HELD, ("waiting for the condition's mode",))
    query = select(findings.c.json, findings.c.reasons).where(findings.c.judgement_id == record.judgement_id)
    found, reasons = connection.execute(query).one()
    stored = select(ink_figures).where(ink_figures.c.judgement_id == record.judgement_id)
    inks = connection.execute(stored.order_by(ink_figures.c.position))
    # Release 0.1 kept the inks' changes in their rows alone.
    changes = {row.ink: InkChange(row.density_change, row.tvi_change) for row in inks}
    fields = msgspec.structs.asdict(msgspec.json.decode(found, type=_Stored))
    ink, decoded = fields.pop("ink"), Findings(**fields)
    return Judgement(
        record.verdict,
        tuple(reasons),
        gross=bool(record.gross),
        ink=_first_named(decoded) if ink is msgspec.UNSET else ink,
        findings=decoded if decoded.inks else msgspec.structs.replace(decoded, inks=changes),
        hold=record.hold,
        **{name: getattr(record, name) for name in FIGURES},
    )


def _first_named(found: Findings) -> str | None:
    """A diagnosis of release 0.1 begins with the ink that moved most."""
    return next((ink for ink in CMYK if (found.diagnosis or "").startswith(ink_title(ink))), None)


def add_judgement(
    connection: Connection, record: StoredSheet, judgement: Judgement, sheet: Sheet | None, **values: object
) -> int:
    """Adds to the sheet's judgements, and makes this the latest. Earlier ones never change."""
    if from_ok_sheet := judgement.findings.from_ok_sheet:
        values |= {"ok_mean_de00": from_ok_sheet.de00.mean_de00, "ok_max_de00": from_ok_sheet.de00.max_de00}
    for ink in judgement.inks.keys() & CMYK:
        change = judgement.inks[ink]
        values |= {f"{ink.lower()}_density": change.density_change, f"{ink.lower()}_tvi": change.tvi_change}
    judgement_id = insert(
        connection,
        judgements,
        sheet_id=record.id,
        condition=record.condition,
        layout_id=None if sheet is None else layout_id(connection, sheet.layout),
        verdict=judgement.verdict,
        reason="; ".join(judgement.reasons) or None,
        hold=judgement.hold,
        gross=judgement.gross,
        **{name: getattr(judgement, name) for name in FIGURES},
        **values,
    )
    packed = msgspec.json.encode(_Stored(**msgspec.structs.asdict(judgement.findings), ink=judgement.ink)).decode()
    insert(connection, findings, judgement_id=judgement_id, json=packed, reasons=judgement.reasons)
    if sheet is not None:
        _add_patches(connection, judgement_id, sheet, judgement)
    if sheet is not None and judgement.verdict != Verdict.HELD:
        _add_inks(connection, judgement_id, sheet, judgement)
    kept = {
        "condition": record.condition,
        "role": record.role,
        "defect": record.defect,
        "side": judgement.findings.side,
    }
    update(connection, sheets, record.id, judgement_id=judgement_id, **kept)
    return judgement_id


def _add_inks(connection: Connection, judgement_id: int, sheet: Sheet, judgement: Judgement) -> None:
    if sheet.layout.is_rgb:
        return
    changes = {ink: judgement.inks.get(ink) or InkChange() for ink in sheet.layout.inks}
    densities = {spot.name: spot.density for spot in judgement.findings.spots}
    values = [
        (judgement_id, position, ink, densities.get(ink, change.density), change.density_change, change.tvi_change)
        for position, (ink, change) in enumerate(changes.items())
    ]
    connection.exec_driver_sql("INSERT INTO ink_figures VALUES (?, ?, ?, ?, ?, ?)", values)


def _add_patches(connection: Connection, judgement_id: int, sheet: Sheet, judgement: Judgement) -> None:
    # SQLite stores a NaN as null.
    errors = [np.full(len(sheet), np.nan) if error is None else error for error in (judgement.de00, judgement.rmse)]
    scaled = np.rint(np.vstack([sheet.lab.T, *errors]) * _PATCH_SCALES)
    values = zip(repeat(judgement_id), range(1, len(sheet) + 1), *scaled.tolist())
    # Past SQLAlchemy's work on each row, which would take longer than judging a chart.
    connection.exec_driver_sql("INSERT INTO patches VALUES (?, ?, ?, ?, ?, ?, ?)", list(values))


def patch_errors(connection: Connection, record: StoredSheet) -> tuple[Floats, Floats]:
    """Each patch's stored ΔE00 and RMSE, or NaN."""
    query = select(*patches.c["de00_e5", "rmse_e7"]).where(patches.c.judgement_id == record.judgement_id)
    stored = np.array([tuple(row) for row in connection.execute(query.order_by("position"))], float).reshape(-1, 2)
    de00, rmse = stored.T / _PATCH_SCALES[3:]
    return de00, rmse


def has_counted(connection: Connection, record: StoredSheet) -> bool:
    """Whether the sheet has had a verdict under its present condition."""
    query = select(judgements.c.id).where(
        judgements.c.sheet_id == record.id,
        judgements.c.condition == record.condition,
        judgements.c.hold.is_(None),
    )
    return connection.scalar(query.limit(1)) is not None


def of_sheet(connection: Connection, sheet_id: int) -> list[PastJudgement]:
    """Oldest first."""
    query = select(judgements).where(judgements.c.sheet_id == sheet_id)
    return rows(connection, PastJudgement, query.order_by(judgements.c.id))
