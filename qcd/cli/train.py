"""`qcd train` and `qcd retrain`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, progress, say


@click.command()
@click.argument("charts", nargs=-1, required=True, type=options.PATH)
@click.option("--baseline", is_flag=True, help="Also approve it as the baseline. The first version always is.")
@options.condition_option
@options.layout_option
@options.who_option
@json_option
def train(
    charts: tuple[Path, ...],
    baseline: bool,
    condition: str | None,
    layout: Path | None,
    who: str,
    as_json: bool,
) -> None:
    """Train a model version from measured charts, and make it active.

    Example: qcd train chart-1.txt chart-2.txt
    """
    from qcd.ingest.given import GivenFiles

    config = options.read_config()
    condition = config.condition_named(condition)
    documents = [GivenFiles(config, condition, layout).load(chart) for chart in charts]

    from qcd.learning.train import train_version

    result = train_version(options.open_pipeline(config), condition, documents, baseline, who, progress)
    if as_json:
        print_json(result)
        return
    role = "the baseline and active" if result.is_baseline else "active; the baseline is unchanged"
    say(f"Version {result.version} of {condition} is {role}.")
    say(
        f"Trained on {result.patches} colours. Held-out ΔE00: mean {result.holdout_mean_de00:.2f}, "
        f"95th percentile {result.holdout_p95_de00:.2f}. Held-out RMSE: {result.holdout_mean_rmse:.4f}."
    )
    for patch in result.misread:
        say(f"Left out as misread: {patch}")
    if result.de00_from_baseline is not None:
        say(f"Mean ΔE00 from the {'old ' * result.is_baseline}baseline: {result.de00_from_baseline:.2f}.")
    if result.de00_from_aim is not None:
        say(f"Mean ΔE00 from the aim: {result.de00_from_aim:.2f}.")
    if result.sheets_judged:
        say(f"Sheets that were waiting for a model, and are judged now: {result.sheets_judged}.")


@click.command()
@click.argument("more_files", nargs=-1, type=options.PATH, metavar="")
@click.option("--from", "files", multiple=True, type=options.PATH, metavar="FILE...", help="Learn from these files.")
@options.condition_option
@options.layout_option
@options.who_option
@json_option
def retrain(
    more_files: tuple[Path, ...],
    files: tuple[Path, ...],
    condition: str | None,
    layout: Path | None,
    who: str,
    as_json: bool,
) -> None:
    """Update the active model now, from the newest sheets or given ones.

    It skips the triggers and the cool-down, but not the gate, and exits 1 if that refuses. The baseline stays.

    Example: qcd retrain --from strip-1.txt strip-2.txt
    """
    from qcd.ingest.given import GivenFiles
    from qcd.learning.candidates import build
    from qcd.learning.retrain import Retrainer

    config = options.read_config()
    condition = config.condition_named(condition)
    documents = [GivenFiles(config, condition, layout).load(path) for path in (*files, *more_files)]
    retrainer = Retrainer(options.open_pipeline(config), condition)
    attempt = retrainer.from_documents(documents) if documents else retrainer.from_newest()
    decision = retrainer.decide(attempt, build(attempt.order) if attempt.order else None, promote=True, who=who)
    print_json(decision) if as_json else say(decision.message)
    click.get_current_context().exit(decision.event == "refused")
