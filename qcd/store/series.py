"""The figures of many sheets as arrays, quickly enough to plot a year of them."""

import numpy as np
from sqlalchemy import Connection, Integer, case, cast, func

from qcd.layout import Floats
from qcd.store.schema import judgements, sheets
from qcd.store.selection import INK_FIGURES, IS_PRODUCTION, VERDICTS, Selection

# Each figure, and how many steps of it are kept to the unit. The inks' are stored no finer.
_STEPS = {"mean_de00": 1e3, "max_de00": 1e3, "mean_rmse": 1e5}
_STEPS |= {name: 1e4 if name.endswith("density") else 1e2 for name in INK_FIGURES}
FIGURES = tuple(_STEPS)

# Making a Python float of every figure takes three times as long as the query itself. So SQLite writes each
# as one character, counted in steps from the middle of Unicode's upper planes, and all come as one string.
_ZERO, _LOWEST, _UNKNOWN = 0x90000, 0x10000, 1
_CHARACTERS = func.char(
    case({name: _ZERO + n for n, name in enumerate(VERDICTS)}, value=judgements.c.verdict),
    *(func.ifnull(judgements.c[name] * steps + (_ZERO + 0.5), _UNKNOWN) for name, steps in _STEPS.items()),
)
_UNIX_EPOCH_DAY = 2440587.5
_MILLISECONDS = cast((func.julianday(sheets.c.measured_at) - _UNIX_EPOCH_DAY) * 86_400_000 + 0.5, Integer)


def read_series(connection: Connection, selection: Selection) -> dict[str, Floats]:
    """Of the judged production sheets, in order of measurement.

    `sheet_id`, `time` (seconds since 1970), `verdict` (its place in VERDICTS) and FIGURES, NaN where unknown.
    """
    columns = func.group_concat(sheets.c.id), func.group_concat(_MILLISECONDS), func.group_concat(_CHARACTERS, "")
    query = selection.of(*columns).where(IS_PRODUCTION, judgements.c.verdict != "held")
    id_text, time_text, characters = (text or "" for text in connection.execute(query).one())
    ids, times = (np.fromstring(text, np.int64, sep=",") for text in (id_text, time_text))
    order = np.lexsort((ids, times))
    codes = np.frombuffer(characters.encode("utf-32-le"), "<i4").reshape(len(ids), 1 + len(FIGURES))
    table = {"sheet_id": ids[order].astype(float), "time": times[order] / 1000}
    for (name, steps), unordered in zip({"verdict": 1, **_STEPS}.items(), codes.T, strict=True):
        column = unordered[order]
        table[name] = np.where(column < _LOWEST, np.nan, (column - _ZERO) / steps)
    return table
