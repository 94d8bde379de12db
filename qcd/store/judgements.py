"""A judgement's rows: its figures, its findings, its patches and their layout."""

from itertools import repeat

import msgspec
import numpy as np
from sqlalchemy import Connection, bindparam, select

from qcd.layout import Floats
from qcd.quality.records import Findings, Judgement
from qcd.sheet import Sheet
from qcd.store.database import Row, first, insert, rows, update
from qcd.store.files import digest
from qcd.store.schema import (
    findings,
    judgements,
    layout_patches,
    layouts,
    patches,
    sheets,
)

FIGURES = ("mean_de00", "p95_de00", "max_de00", "mean_rmse", "active_mean_de00", "active_mean_rmse")
_PATCH_SCALES = np.array([[1e4], [1e4], [1e4], [1e5], [1e7]])
_LAYOUT = select(layouts.c.id).where(layouts.c.sha256 == bindparam("sha256"))


def findings_of(connection: Connection, record: Row) -> Findings:
    query = select(findings.c.json).where(findings.c.judgement_id == record["judgement_id"])
    return msgspec.json.decode(connection.execute(query).scalar_one(), type=Findings)


def layout_id(connection: Connection, sheet: Sheet) -> int:
    """Sheets that share ids and CMYK share one stored layout."""
    sha256 = digest(msgspec.msgpack.encode((sheet.ids, sheet.cmyk.tobytes())))
    if (known := connection.scalar(_LAYOUT, {"sha256": sha256})) is not None:
        return int(known)
    new = insert(connection, layouts, sha256=sha256, cmyk_sha256=cmyk_digest(sheet.cmyk))
    values = zip(repeat(new), range(1, len(sheet) + 1), sheet.ids, *sheet.cmyk.T.tolist())
    connection.exec_driver_sql("INSERT INTO layout_patches VALUES (?, ?, ?, ?, ?, ?, ?)", list(values))
    return new


def cmyk_digest(cmyk: Floats) -> bytes:
    """Of the colours alone, in any order."""
    rounded = cmyk.round(1) + 0.0
    return digest(rounded[np.lexsort(rounded.T)].tobytes())


def layout_cmyk(connection: Connection, layout: int) -> Floats:
    query = select(*layout_patches.c["c", "m", "y", "k"]).where(layout_patches.c.layout_id == layout)
    return np.array([tuple(row) for row in connection.execute(query.order_by(layout_patches.c.position))])


def add_judgement(
    connection: Connection, record: Row, judgement: Judgement, sheet: Sheet | None, **values: object
) -> None:
    """Adds to the sheet's judgements, and makes this the latest. Earlier ones never change."""
    for ink, change in judgement.inks.items():
        values |= {f"{ink.lower()}_density": change.density_change, f"{ink.lower()}_tvi": change.tvi_change}
    judgement_id = insert(
        connection,
        judgements,
        sheet_id=record["id"],
        condition=record["condition"],
        layout_id=None if sheet is None else layout_id(connection, sheet),
        verdict=judgement.verdict,
        reason="; ".join(judgement.reasons) or None,
        gross=judgement.gross,
        **{name: getattr(judgement, name) for name in FIGURES},
        **values,
    )
    insert(connection, findings, judgement_id=judgement_id, json=msgspec.json.encode(judgement.findings).decode())
    if sheet is not None:
        _add_patches(connection, judgement_id, sheet, judgement)
    kept = {name: record[name] for name in ("condition", "role", "defect")}
    update(connection, sheets, record["id"], judgement_id=judgement_id, **kept)


def _add_patches(connection: Connection, judgement_id: int, sheet: Sheet, judgement: Judgement) -> None:
    # SQLite stores a NaN as null.
    errors = [np.full(len(sheet), np.nan) if error is None else error for error in (judgement.de00, judgement.rmse)]
    scaled = np.rint(np.vstack([sheet.lab.T, *errors]) * _PATCH_SCALES)
    values = zip(repeat(judgement_id), range(1, len(sheet) + 1), *scaled.tolist())
    # Past SQLAlchemy's work on each row, which would take longer than judging a chart.
    connection.exec_driver_sql("INSERT INTO patches VALUES (?, ?, ?, ?, ?, ?, ?)", list(values))


def patch_errors(connection: Connection, record: Row) -> tuple[Floats, Floats]:
    """Each patch's stored ΔE00 and RMSE, or NaN."""
    query = select(*patches.c["de00_e5", "rmse_e7"]).where(patches.c.judgement_id == record["judgement_id"])
    stored = np.array([tuple(row) for row in connection.execute(query.order_by("position"))], float).reshape(-1, 2)
    de00, rmse = stored.T / _PATCH_SCALES[3:]
    return de00, rmse


def has_counted(connection: Connection, record: Row) -> bool:
    """Whether the sheet has had a verdict under its present condition."""
    query = select(judgements.c.id).where(
        judgements.c.sheet_id == record["id"],
        judgements.c.condition == record["condition"],
        judgements.c.hold.is_(None),
    )
    return first(connection, query.limit(1)) is not None


def of_sheet(connection: Connection, sheet_id: int) -> list[Row]:
    """Oldest first."""
    return rows(connection, select(judgements).where(judgements.c.sheet_id == sheet_id).order_by(judgements.c.id))
