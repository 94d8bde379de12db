"""The figures of many sheets as arrays, quickly enough to plot a year of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, case, func

from qcd.layout import Floats
from qcd.store.schema import judgements, sheets
from qcd.store.selection import INK_FIGURES, IS_PRODUCTION, VERDICTS, Selection
from qcd.terms import Verdict

# Each figure, and how many steps of it are kept to the unit.
_STEPS = {"mean_de00": 1e3, "max_de00": 1e3, "mean_rmse": 1e5}
_STEPS |= {name: 1e4 if name.endswith("density") else 1e2 for name in INK_FIGURES}

# Fetched as plain rows, 100,000 sheets miss the 200 ms that a page may take: benchmarks/pages.py times both ways.
# So SQLite writes each figure as one character, counted in steps from the middle of Unicode's upper planes, and all
# come as one string.
_ZERO, _LOWEST, _UNKNOWN = 0x90000, 0x10000, 1
_CHARACTERS = func.char(
    case({name: _ZERO + n for n, name in enumerate(VERDICTS)}, value=judgements.c.verdict),
    *(func.ifnull(judgements.c[name] * steps + (_ZERO + 0.5), _UNKNOWN) for name, steps in _STEPS.items()),
)
# Every stored time is as long as this, and is in UTC.
_STORED_TIME = np.dtype([("clock", f"S{len('2027-03-01 06:00:00.000')}"), ("offset", f"S{len('+00:00')}")])


@dataclass(frozen=True)
class SheetSeries:
    """Each array has a value for each sheet, in order of measurement."""

    sheet_ids: NDArray[np.int64]
    # Seconds since 1970.
    times: Floats
    # Places in VERDICTS.
    verdicts: NDArray[np.int32]
    # Rounded for plotting, and NaN where unknown.
    figures: dict[str, Floats]
    # Of the unrounded values, so that it reads as it does in every listing.
    mean_de00: float | None


def read_series(connection: Connection, selection: Selection) -> SheetSeries:
    """Of the judged production sheets."""
    columns = func.group_concat(sheets.c.id), *(func.group_concat(c, "") for c in (sheets.c.measured_at, _CHARACTERS))
    query = selection.of(func.avg(judgements.c.mean_de00), *columns)
    mean, *texts = connection.execute(query.where(IS_PRODUCTION, judgements.c.verdict != Verdict.HELD)).one()
    id_text, time_text, characters = (text or "" for text in texts)
    ids = np.fromstring(id_text, np.int64, sep=",")
    times = np.frombuffer(time_text.encode(), _STORED_TIME)["clock"].astype("datetime64[ms]").astype(np.int64)
    order = np.lexsort((ids, times))
    codes = np.frombuffer(characters.encode("utf-32-le"), "<i4").reshape(len(ids), 1 + len(_STEPS))
    verdicts, *columns_of_codes = codes.T.take(order, axis=1)
    figures = {
        name: np.where(column < _LOWEST, np.nan, (column - _ZERO) / steps)
        for (name, steps), column in zip(_STEPS.items(), columns_of_codes, strict=True)
    }
    return SheetSeries(ids[order], times[order] / 1000, verdicts - _ZERO, figures, mean)
