"""What `drift`, `query` and `report` share: the options that choose sheets, and output as a table, CSV or JSON."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import click

from qcd.cli.output import Row, cells, json_option, print_rows
from qcd.errors import InputError
from qcd.text import printable

Command = Callable[..., Any]


def selection_options(command: Command) -> Command:
    for option in (
        click.option("--until", help="Up to, but not including, this time."),
        click.option("--since", help="A time such as 2027-03-01T06:00, or a span back from now such as 7d."),
        click.option("--job", help="Only this job."),
        click.option("--condition", help="Only this condition."),
    ):
        command = option(command)
    return command


def format_options(command: Command) -> Command:
    return click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")(json_option(command))


def print_listing(
    names: Sequence[str], rows: Sequence[Row], as_json: bool, as_csv: bool, shown: Sequence[str] = ()
) -> None:
    """JSON and CSV have every column. A table has those `shown`, if any are given."""
    if as_json and as_csv:
        raise InputError("give --json or --csv, not both")
    if not as_csv:
        print_rows(rows, as_json, shown, "No rows.")
        return
    import pandas as pd

    # As objects, or one null would turn a column of whole numbers into floats.
    values = [[csv_cell(row[name]) for name in names] for row in map(cells, rows)]
    table = pd.DataFrame(values, columns=list(names), dtype=object)
    click.echo(table.to_csv(index=False, header=[str(csv_cell(n)) for n in names], lineterminator="\n"), nl=False)


def csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts like a formula, and in many countries it starts a cell at a semicolon.
    parts = printable(value).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part for part in parts)
