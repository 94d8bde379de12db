"""Rows as a table, CSV or JSON, for `drift` and `query`."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import click

from qcd.cli.options import together
from qcd.cli.output import Row, cells, json_option, print_rows
from qcd.errors import InputError
from qcd.text import printable

# A spreadsheet runs a cell that starts like a formula, and in many countries it starts a cell at a semicolon.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-+=@])')
_WORDED = (str, datetime)

format_options = together(click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV."), json_option)


def print_listing(
    names: Sequence[str], rows: Sequence[Row], as_json: bool, as_csv: bool, shown: Sequence[str] = ()
) -> None:
    """JSON and CSV have every column. A table has those `shown`, if any are given."""
    if as_json and as_csv:
        raise InputError("give --json or --csv, not both")
    if not as_csv:
        print_rows(rows, as_json, shown, "There are no rows.")
        return
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(csv_cell, names))
    for row in map(cells, rows):
        writer.writerow([csv_cell(value) if isinstance(value, _WORDED) else value for value in map(row.get, names)])
    click.echo(text.getvalue(), nl=False)


def csv_cell(value: str | datetime) -> str:
    return value.isoformat() if isinstance(value, datetime) else _never_a_formula(value)


@lru_cache(maxsize=1024)
def _never_a_formula(text: str) -> str:
    return _FORMULA.sub(r"\1'", printable(text))
