"""How commands print: results to stdout, progress to stderr, and users' text as plain text."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

import click
import msgspec

from qcd.text import local_time, printable
from qcd.views import plain

# A record, or cells by the names of their columns.
Row = msgspec.Struct | Mapping[str, object]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_WORDS = {"de00": "ΔE00", "rmse": "RMSE", "ok": "OK", "tvi": "dot gain", "id": "", "at": "", "is": ""}
_FIGURE = re.compile(r"[-+]?\d+\.\d+")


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


def cell(value: object, decimals: int | None = None) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:z.{decimals or _decimals([value])}f}"
    return local_time(value) if isinstance(value, datetime) else printable(str(value))


def _decimals(values: Sequence[object]) -> int:
    """Four for figures that are mostly small, such as an RMSE, and otherwise two."""
    sizes = sorted(abs(value) for value in values if isinstance(value, float) and abs(value) > 0)
    return 4 if sizes and sizes[(len(sizes) - 1) // 2] < 0.1 else 2


def cells(row: Row) -> Mapping[str, object]:
    return row if isinstance(row, Mapping) else plain(row)


def print_table(records: Sequence[Row], columns: Sequence[str] = (), decimals: int | None = None) -> None:
    """Chosen columns are headed in plain words. With none chosen, every column is shown under its own name."""
    if not records:
        return
    rows = [cells(record) for record in records]
    headings = {name: _heading(name) for name in columns} or {name: name for name in rows[0]}
    laid_out = [_column(heading, [row.get(name) for row in rows], decimals) for name, heading in headings.items()]
    click.echo("\n".join("  ".join(line).rstrip() for line in zip(*laid_out, strict=True)))


def _heading(name: str) -> str:
    """Such as "mean ΔE00" for mean_de00, and "measured" for measured_at."""
    return " ".join(filter(None, (_WORDS.get(word, word) for word in name.split("_"))))


def _column(name: str, values: Sequence[object], decimals: int | None) -> list[str]:
    """Its heading and its cells, all of one width. Numbers stand to the right, with one number of decimals."""
    decimals = decimals or (2 if "de00" in name or "ΔE00" in name else _decimals(values))
    texts = [printable(name), *(cell(value, decimals) for value in values)]
    width = max(map(len, texts))
    is_numeric = any(type(value) is int for value in values) or any(map(_FIGURE.fullmatch, texts))
    return [text.rjust(width) if is_numeric else text.ljust(width) for text in texts]


def print_result(as_json: bool, result: object, message: str) -> None:
    """The result as JSON, or else the message."""
    if as_json:
        print_json(result)
    else:
        say(message)


def print_rows(rows: Sequence[Row], as_json: bool, columns: Sequence[str] = (), empty: str = "There are none.") -> None:
    """A listing: every column as JSON, or the chosen ones as a table."""
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, columns)
    else:
        progress(empty)
