"""`qcd curves`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_rows, progress

if TYPE_CHECKING:
    from qcd.colorimetry.density import Status
    from qcd.models.base import PressModel
    from qcd.quality.curves import Curves, Greys


@click.command()
@click.argument("file", type=options.PATH, required=False)
@click.option(
    "--target",
    type=click.Choice(["baseline", "g7", "A", "B", "C", "D", "E"], case_sensitive=False),
    default="baseline",
    show_default=True,
    help="Aim at the baseline, at G7's grey scales, or at one of the curves A to E of ISO 12647-2:2013.",
)
@click.option(
    "--output",
    type=options.PATH,
    help="Write a file for the RIP. Name it .csv, or .ted for ISO 18620. Any other name gives CGATS.",
)
@options.plots_option
@options.mode_option
@options.layout_option
@options.condition_option
@json_option
def curves(
    file: Path | None,
    target: str,
    output: Path | None,
    plots: Path | None,
    mode: str | None,
    layout: Path | None,
    condition: str | None,
    as_json: bool,
) -> None:
    """Work out tone curves for the plates.

    For each tone in the artwork, a curve gives the tone to put on the plate.

    FILE is a measured chart, such as a P2P. With a target other than the baseline, it needs no configuration. Without
    FILE, qcd uses the active model, so run `qcd retrain` first to bring that up to date.

    Example: qcd curves p2p.txt --target g7 --output curves.ted --plots g7.html
    """
    from qcd.quality.curves import g7_greys, tone_curves

    options.check_output(output, file)
    options.check_output(plots, file)
    measured = _trained_on(file, layout, mode) if file else None
    status: Status = "T"
    if measured is not None and target != "baseline" and condition is None:
        press, goal = measured, None
    else:
        press, goal, status = _of_condition(condition, measured, target == "baseline")
    found = tone_curves(press, goal or target, status)
    before, after = (g7_greys(press), g7_greys(press, found)) if target == "g7" else ([], [])
    for scales in zip(before, after, strict=True):
        _tell_g7(*scales)
    if output is not None:
        output.write_bytes(_for_rip(found, output.suffix.lower(), target))
        progress(f"Wrote {output}")
    if plots is not None:
        from qcd.cli.curve_plots import page

        plots.write_text(page(found, before, after), encoding="utf-8")
        progress(f"Wrote {plots}")
    if output is None or as_json:
        print_rows([dict(zip(("tone", *found), row, strict=True)) for row in _rows(found)], as_json)


def _trained_on(file: Path, layout: Path | None, mode: str | None) -> "PressModel":
    from qcd.cli.evaluate import read_sheet
    from qcd.models.training import train

    return train([read_sheet(file, layout, mode)]).model


def _of_condition(
    condition: str | None, measured: "PressModel | None", to_baseline: bool
) -> tuple["PressModel", "PressModel | None", "Status"]:
    """The press, the baseline if that is the target, and the condition's density status."""
    config = options.read_config()
    condition = config.condition_named(condition)
    models = options.open_models(config)
    baseline = models.current(condition, "baseline") if to_baseline else None
    status = config.conditions[condition].density_status
    if measured is not None:
        return measured, baseline, status
    active = models.current(condition)
    if baseline is not None and active.version == baseline.version:
        progress("The active model is the baseline, so the curves are straight. `qcd retrain` brings it up to date.")
    return active, baseline, status


def _tell_g7(before: "Greys", after: "Greys") -> None:
    figures = ["wΔL*", "wΔCh"] if before.scale == "CMY" else ["wΔL*"]
    for figure, now, then in zip(figures, before.errors, after.errors, strict=False):
        progress(
            f"{before.scale} {figure}: mean {now.mean():.2f} and maximum {now.max():.2f} now, "
            f"{then.mean():.2f} and {then.max():.2f} predicted with the curves"
        )
    if cast := before.strong_cast:
        progress(
            f"The overprint of the three solids is ΔCh {cast:.0f} from neutral, so the curves rise steeply near 100 %. "
            "For smoother curves, balance the solids' densities first."
        )
    if before.guessed:
        progress(f"The model has not seen the {before.scale} grey scale: measure a P2P chart for exact curves.")


def _rows(found: "Curves") -> list[list[float]]:
    import numpy as np

    from qcd.quality.curves import STEPS

    return list(np.column_stack([STEPS, *found.values()]).round(2).tolist())


def _for_rip(found: "Curves", suffix: str, target: str) -> bytes:
    import csv
    import io

    import numpy as np

    from qcd import formats
    from qcd.cli.listing import csv_cell
    from qcd.formats.cgats_text import tone_fields

    inks, rows = tuple(found), _rows(found)
    if suffix == ".ted":
        return formats.write_ted(inks, np.array(rows)[:, 0], np.array(rows)[:, 1:])
    if suffix == ".csv":
        text = io.StringIO()
        cells = ([f"{value:.2f}" for value in row] for row in rows)
        csv.writer(text, lineterminator="\n").writerows([("tone", *map(csv_cell, inks)), *cells])
        return text.getvalue().encode()
    fields = tone_fields(inks)
    table = [[number, *row] for number, row in enumerate(rows, 1)]
    keywords = {"DESCRIPTOR": f"Tone correction of {', '.join(inks)} to {target}"}
    return formats.write_table(["SAMPLE_ID", f"{fields[0].partition('_')[0]}_I", *fields], table, keywords)
