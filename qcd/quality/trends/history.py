"""The latest values of some figures, and how far they have moved since each of them.

A row is a sheet in the history of a run, and a job in the history of a press.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from math import nan

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qcd.layout import Floats, Mask
from qcd.quality.trends.figures import Columns, rearranged

ROWS = 16
# The mean of earlier rows stops learning at this many, so that it cannot follow a slow drift.
MOST_EARLIER = 24


class Row(Struct, frozen=True, array_like=True):
    # Its sheet, or its job's first, counted among the condition's sheets; and that sheet's time.
    number: int
    at: datetime
    # Of a sheet: the chance, before looking at it, that the press was set up anew for it; and its verdict.
    set_up_chance: float = 0.0
    failed: bool = False
    # Of a job: its name, whether it has an OK sheet, and whether it ran long enough to have settled.
    job: str | None = None
    signed_off: bool = False
    settled: bool = False
    # Whether its sheet, or its job's newest, was found to have another surface than its reference.
    other_surface: bool = False


@dataclass(frozen=True, eq=False)
class Splits:
    """For each row, the means before it and from it on, and how many values each has. All are (rows, figures)."""

    before: Floats
    after: Floats
    before_count: Floats
    after_count: Floats
    # After less before, and 0 where either is unknown.
    moves: Floats


class History(Struct, frozen=True, array_like=True):
    rows: tuple[Row, ...]
    # (rows, figures), with NaN for a value that is missing or has been forgotten.
    values: Floats
    # (2, figures): the count and the sum of the values that came before the rows.
    earlier: Floats

    @classmethod
    def empty(cls, figures: int) -> "History":
        return cls((), np.empty((0, figures)), np.zeros((2, figures)))

    def under(self, old: Columns, new: Columns) -> "History":
        return History(self.rows, rearranged(self.values, old, new, nan), rearranged(self.earlier, old, new, 0))

    def add(self, row: Row, values: Floats, suspect_from: float) -> "History":
        """A row whose number is `suspect_from` or more may be part of a fault, so it is never learned as normal."""
        full, earlier = int(len(self.rows) >= ROWS), self.earlier
        if full and self.rows[0].number < suspect_from and np.count_nonzero(learning := earlier[0] < MOST_EARLIER):
            learned = learning & ~np.isnan(self.values[0])
            earlier = earlier + np.array([learned, np.where(learned, self.values[0], 0)])
        return History((*self.rows[full:], row), np.concatenate([self.values[full:], values[None]]), earlier)

    def since(self, row: int) -> "History":
        return History(self.rows[row:], self.values[row:], np.zeros_like(self.earlier))

    def without(self, row: int) -> "History":
        return History((*self.rows[:row], *self.rows[row + 1 :]), np.delete(self.values, row, axis=0), self.earlier)

    def row_of(self, number: int) -> int:
        """The first row with that number or a later one."""
        return next((index for index, row in enumerate(self.rows) if row.number >= number), len(self.rows))

    def forget(self, rows: slice, figures: int | Mask) -> "History":
        values = self.values.copy()
        values[rows, figures] = nan
        return replace(self, values=values)

    def restart(self, row: int, figures: int | Mask) -> "History":
        """With all that these figures showed before that row forgotten."""
        earlier = self.earlier.copy()
        earlier[:, figures] = 0
        return replace(self.forget(slice(row), figures), earlier=earlier)

    def latest(self, column: int, first_row: int = 0) -> list[float]:
        return [value for value in self.values[first_row:, column].tolist() if value == value]

    def splits(self) -> Splits:
        known = ~np.isnan(self.values)
        # Counts and sums together: (2, rows, figures).
        each = np.array([known, np.where(known, self.values, 0.0)])
        after = _from_each_row(len(self.rows)) @ each
        before = (self.earlier[:, None] + after[:, :1]) - after
        before_count, after_count = before[0], after[0]
        # A count of 0 has a sum of 0, so any small divisor will do for it.
        mean_before, mean_after = before[1] / np.maximum(before_count, 1e-3), after[1] / np.maximum(after_count, 1.0)
        moves = (mean_after - mean_before) * (known & (before_count > 1e-3))
        return Splits(mean_before, mean_after, before_count, after_count, moves)


@cache
def _from_each_row(rows: int) -> Floats:
    """Multiplying by this sums each row with those after it."""
    return np.triu(np.ones((rows, rows)))
