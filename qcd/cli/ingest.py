"""`qcd ingest`."""

from collections import Counter
from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, say


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False, path_type=Path))
@options.condition_option
@options.layout_option
@json_option
def ingest(paths: tuple[Path, ...], condition: str | None, layout: Path | None, as_json: bool) -> None:
    """Judge and store files, or folders of them.

    They are treated as the daemon would treat them. The exit code is 0 if every file was stored or was recorded as
    rejected.

    Example: qcd ingest old-exports/
    """
    from qcd.ingest.given import GivenFiles, ingest_paths

    config = options.read_config()
    receipts = []
    for receipt in ingest_paths(options.open_pipeline(config), GivenFiles(config, condition, layout), paths):
        receipts.append(receipt)
        if not as_json:
            say(str(receipt))
    if as_json:
        print_json(receipts)
    elif len(receipts) != 1:
        counts = Counter(receipt.result for receipt in receipts)
        say(", ".join(f"{count} {result}" for result, count in counts.items()) or "No files were found.")
