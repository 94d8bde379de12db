"""`qcd report`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_result
from qcd.errors import InputError


@click.command()
@click.option("--sheet", "sheet_id", type=options.number, help="Report on this one sheet.")
@options.selection_options
@click.option(
    "--output",
    "-o",
    type=options.PATH,
    help="Write this file. Without this, qcd names a new file in the current folder.",
)
@json_option
def report(sheet_id: int | None, output: Path | None, as_json: bool, **filters: str | None) -> None:
    """Write a report on a sheet, a job or a period.

    The report is one HTML file, which you can print from a browser. With no options, it covers the last 7 days.

    Example: qcd report --job 4711 --output complaint.html
    """
    from qcd.store.selection import Selection
    from qcd.web.report import run_report, sheet_report
    from qcd.web.site import Site

    if sheet_id and any(filters.values()):
        raise InputError("--sheet cannot be combined with --condition, --job, --since or --until")
    if not (filters["job"] or filters["since"] or filters["until"]):
        filters["since"] = "7d"
    config = options.read_config()
    site = Site(config, options.open_reader(config))
    made = sheet_report(site, sheet_id) if sheet_id else run_report(site, Selection.parse(**filters))
    path = made.save(output) if output and not output.is_dir() else made.save_in(output or Path())
    print_result(as_json, {"path": path.absolute()}, str(path))
