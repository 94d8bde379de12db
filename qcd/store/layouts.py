"""Layouts, each stored once for all the sheets that share it."""

from itertools import repeat

import msgspec
import numpy as np
from sqlalchemy import Connection, bindparam, select

from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.store.files import digest
from qcd.store.schema import layout_patches, layouts
from qcd.store.statements import Prepared, insert

_BY_CONTENT = Prepared(select(layouts.c.id).where(layouts.c.sha256 == bindparam("sha256")))


def layout_id(connection: Connection, layout: Layout) -> int:
    sha256 = digest(msgspec.msgpack.encode((layout.ids, layout.key)))
    if (known := _BY_CONTENT.scalar(connection, sha256=sha256)) is not None:
        return int(known)
    new = insert(connection, layouts, sha256=sha256, tones_sha256=tones_digest(layout), inks=layout.inks)
    other_inks = tuple(ink for ink in layout.inks if ink not in CMYK)
    other_tones = other_inks and [
        msgspec.json.encode(dict(zip(other_inks, tones, strict=True))).decode()
        for tones in layout.tones_of(other_inks).tolist()
    ]
    process = [layout.tones_of((ink,))[:, 0].tolist() if ink in layout.inks else None for ink in CMYK]
    columns = [values or repeat(None) for values in (*process, other_tones, layout.names, layout.sides, layout.zones)]
    values = zip(repeat(new), range(1, len(layout) + 1), layout.ids, *columns)
    connection.exec_driver_sql("INSERT INTO layout_patches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", list(values))
    return new


def tones_digest(layout: Layout) -> bytes:
    """Of the colours alone, in any order."""
    rounded = layout.tones.round(1) + 0.0
    return digest(rounded[np.lexsort(rounded.T)].tobytes())


def get_layout(connection: Connection, stored_id: int) -> Layout:
    inks = tuple(connection.execute(select(layouts.c.inks).where(layouts.c.id == stored_id)).scalar_one())
    query = select(layout_patches).where(layout_patches.c.layout_id == stored_id).order_by(layout_patches.c.position)
    _, _, ids, *process, others, names, sides, zones = zip(*connection.execute(query), strict=True)
    by_ink = dict(zip(CMYK, process, strict=True))
    tones = np.array([by_ink.get(ink) or [patch[ink] for patch in others] for ink in inks], float).T.copy()
    labels = [values if any(value is not None for value in values) else None for values in (names, sides, zones)]
    return Layout(inks, tones, ids, *labels)
