"""`qcd drift`."""

from collections.abc import Sequence
from typing import Literal

import click

from qcd.cli import options
from qcd.cli.listing import format_options, print_listing
from qcd.cli.output import Row, progress

_TABLE_ROWS = 50
_COLUMNS = (
    "sheet_id",
    "measured_at",
    "condition",
    "job",
    "role",
    "verdict",
    "mean_de00",
    "max_de00",
    "mean_rmse",
    "file_name",
)


@click.command()
@options.selection_options
@options.only_verdict_option
@click.option("--by", type=click.Choice(["day", "job", "condition"]), help="Print a summary in place of the sheets.")
@click.option(
    "--limit",
    type=options.number,
    help=f"List this many of the newest rows. Otherwise a table has {_TABLE_ROWS} sheets, and CSV and JSON have all.",
)
@format_options
def drift(
    by: Literal["day", "job", "condition"] | None, limit: int | None, as_json: bool, as_csv: bool, **filters: str | None
) -> None:
    """List or summarise how far sheets have drifted.

    The figures are measured against the baseline. In a summary, the share within tolerance counts only judged
    production sheets. Held and make-ready sheets are counted apart, and reference strips are left out.

    Example: qcd drift --since 7d --by day
    """
    from qcd.store import selection

    config, chosen = options.read_config(), selection.Selection.parse(**filters)
    cut_short = not (by or limit or as_json or as_csv)
    found: Sequence[Row]
    with options.open_reader(config).reading() as connection:
        selection.check_condition(connection, config, chosen.condition)
        if by:
            found = selection.summary_rows(connection, chosen, by)[-(limit or 0) :]
        else:
            found = selection.drift_rows(connection, chosen, _TABLE_ROWS + 1 if cut_short else limit)[::-1]
    if cut_short and len(found) > _TABLE_ROWS:
        found = found[1:]
        progress(f"These are the newest {_TABLE_ROWS} sheets. For more, give --limit, --csv or --json.")
    query = selection.summary_query(chosen, by) if by else selection.drift_query(chosen)
    print_listing(query.selected_columns.keys(), found, as_json, as_csv, () if by else _COLUMNS)
