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
    """Judge one file, and store nothing.

    Exits 0 for pass or warn, 1 for fail, 2 for a file that cannot be read and 3 for held.

    Example: qcd check strip.txt
    """
    from qcd.cli.verdict import print_verdict
    from qcd.ingest import verdicts
    from qcd.ingest.documents import Placing
    from qcd.views.sheet import outcome_view

    config = options.read_config()
    document = Placing(config, condition, layout).load(file)
    view = outcome_view(*verdicts.check(options.open_judge(config), document))
    print_json(view) if as_json else print_verdict(view)
    click.get_current_context().exit(_EXIT_CODES[view["verdict"]])
