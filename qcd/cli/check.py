"""`qcd check`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json

_EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "held": 3}


@click.command()
@click.argument("file", type=options.PATH)
@options.condition_option
@options.layout_option
@json_option
def check(file: Path, condition: str | None, layout: Path | None, as_json: bool) -> None:
    """Judge one file without storing it.

    The exit code is 0 if the sheet passes or warns, 1 if it fails, 2 if the file cannot be read, and 3 if the sheet is
    held.

    Example: qcd check strip.txt
    """
    from qcd.cli.verdict import print_verdict
    from qcd.ingest.given import GivenFiles
    from qcd.ingest.pipeline import judge_document
    from qcd.ingest.standards import Standards
    from qcd.views.sheet import SheetView

    config = options.read_config()
    document = GivenFiles(config, condition, layout).load(file)
    judged = judge_document(Standards(options.open_station_to_read(config)), document)
    outcome = judged.outcome
    view = SheetView(judged.basis.condition, len(outcome.reading.ids), outcome.judgement, outcome.sheet, None)
    print_json(view.as_json()) if as_json else print_verdict(view)
    click.get_current_context().exit(_EXIT_CODES[outcome.judgement.verdict])
