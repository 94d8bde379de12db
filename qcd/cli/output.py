"""How commands print: results to stdout, progress to stderr, and users' text as plain text."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import click
import msgspec

from qcd.text import local_time, printable
from qcd.views import plain

# A record, or cells by the names of their columns.
Row = msgspec.Struct | Mapping[str, object]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)


def print_json(result: object) -> None:
    """NaN becomes null, and numpy's values become plain ones."""
    click.echo(msgspec.json.encode(result, enc_hook=_plain))


def say(text: str) -> None:
    click.echo(printable(text))


def progress(text: str) -> None:
    click.echo(printable(text), err=True)


def cell(value: object) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}" if 0 < abs(value) < 0.1 else f"{value:.2f}"
    return local_time(value) if isinstance(value, datetime) else printable(str(value))


def cells(row: Row) -> Mapping[str, object]:
    return row if isinstance(row, Mapping) else plain(row)


def print_table(records: Sequence[Row], columns: Sequence[str] = ()) -> None:
    if not records:
        return
    rows = [cells(record) for record in records]
    columns = columns or list(rows[0])
    lines = [
        [printable(name) for name in columns],
        *([cell(row.get(name)) for name in columns] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(type(row.get(name)) in (int, float) for row in rows) for name in columns]
    click.echo(
        "\n".join(
            "  ".join(
                text.rjust(width) if right else text.ljust(width)
                for text, width, right in zip(line, widths, numeric, strict=True)
            ).rstrip()
            for line in lines
        )
    )


def print_rows(rows: Sequence[Row], as_json: bool, columns: Sequence[str] = (), empty: str = "None.") -> None:
    """A listing: every column as JSON, or the chosen ones as a table."""
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, columns)
    else:
        progress(empty)
