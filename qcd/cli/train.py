"""`qcd train` and `qcd retrain`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, print_result, progress, say
from qcd.errors import InputError
from qcd.host.console import command_line

if TYPE_CHECKING:
    from qcd.learning.train import Training

# Below this share, the colours that a model does not know are corners that no job prints.
_NOTABLE_UNKNOWN = 0.05


@click.command()
@click.argument("files", nargs=-1, type=options.PATH)
@click.option("--baseline", is_flag=True, help="Also approve the new version as the baseline.")
@click.option(
    "--sheet",
    "sheet_ids",
    multiple=True,
    type=options.number,
    help="Train on this stored sheet. You may repeat the option.",
)
@click.option(
    "--extend", "extending", type=options.number, help="Add the new colours of this stored, good sheet to the baseline."
)
@options.condition_option
@options.layout_option
@options.who_option
@json_option
def train(
    files: tuple[Path, ...],
    baseline: bool,
    sheet_ids: tuple[int, ...],
    extending: int | None,
    condition: str | None,
    layout: Path | None,
    who: str,
    as_json: bool,
) -> None:
    """Train a model from good strips or a chart.

    The new version becomes the active one, and a condition's first version also becomes its baseline. If you name no
    file, qcd uses the latest shift's sheets that are waiting for a baseline.

    Example: qcd train good-1.txt good-2.txt good-3.txt
    """
    from qcd.ingest.given import GivenFiles

    if extending and (files or sheet_ids):
        raise InputError("--extend takes one stored sheet, and no files")
    config = options.read_config()
    documents = [GivenFiles(config, config.condition_named(condition), layout).load(file) for file in files]

    from qcd.learning import start
    from qcd.learning.train import specimen_of, train_version

    pipeline = options.open_pipeline(config)
    if extending:
        result = start.extend(pipeline, extending, who)
    else:
        condition = config.condition_named(condition)
        specimens = [specimen_of(pipeline, condition, document) for document in documents]
        if sheet_ids or not files:
            with pipeline.station.reading() as connection:
                chosen = sheet_ids or start.waiting_ids(connection, condition)
            specimens += start.stored_specimens(pipeline, condition, chosen)
        result = train_version(pipeline, condition, specimens, baseline, who, progress)
    print_json(result) if as_json else _print_training(result, config.conditions[result.condition].tolerances.mean_de00)


def _print_training(result: "Training", tolerance: float) -> None:
    role = "the baseline and active" if result.is_baseline else "active; the baseline is unchanged"
    say(f"Version {result.version} of {result.condition} is {role}.")
    say(f"Trained on {result.patches} colours of {', '.join(result.inks)}, from {result.trained_on}.")
    if result.holdout_mean_de00 is not None:
        rmse = "" if result.holdout_mean_rmse is None else f" Held-out RMSE: {result.holdout_mean_rmse:.4f}."
        say(f"Held-out ΔE00: mean {result.holdout_mean_de00:.2f}, 95th percentile {result.holdout_p95_de00:.2f}.{rmse}")
    if result.unknown_share > _NOTABLE_UNKNOWN:
        say(
            f"It does not know {result.unknown_share:.0%} of these inks' mixtures, and promises nothing for them. "
            "A sheet with such colours says so, and they count for less in its verdict."
        )
    if result.spots:
        say(f"These inks will be judged as spot colours: {', '.join(result.spots)}.")
    for patch in result.misread:
        say(f"This patch was left out as misread: {patch}")
    if result.de00_from_baseline is not None:
        say(f"Mean ΔE00 from the {'old ' * result.is_baseline}baseline: {result.de00_from_baseline:.2f}.")
        if not result.is_baseline and result.de00_from_baseline > tolerance / 2:
            command = command_line(["qcd", "models", "approve", str(result.version), "--condition", result.condition])
            say(f"Sheets are still judged against the old baseline. To replace it, run: {command} --why REASON")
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
    """Bring the active model up to date now.

    It learns from the newest sheets, or from the files that you name. If the new model does not predict them better,
    qcd keeps the old one, and the exit code is 1. The baseline never changes.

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
    print_result(as_json, decision, decision.message)
    click.get_current_context().exit(decision.event == "refused")
