"""`qcd query`."""

import click

from qcd.cli import options
from qcd.cli.listing import format_options, print_listing


# SQL may begin with a -- remark.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("sql")
@format_options
def query(sql: str, as_json: bool, as_csv: bool) -> None:
    """Run an SQL query that only reads.

    The main views are drift, ink_drift, zone_drift, spot_drift, patch_drift, job_history and alert_history.
    docs/database.md describes them all.

    Example: qcd query "SELECT verdict, count(*) FROM drift GROUP BY verdict"
    """
    from qcd.store.user_sql import run_query

    print_listing(*run_query(options.open_reader(options.read_config()), sql), as_json, as_csv)
