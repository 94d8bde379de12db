"""`qcd curves`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_rows, progress


@click.command()
@click.option(
    "--target",
    type=click.Choice(["baseline", "A", "B", "C", "D", "E"], case_sensitive=False),
    default="baseline",
    show_default=True,
    help="The baseline, or a curve of ISO 12647-2:2013.",
)
@click.option("--output", type=options.PATH, help="Write a file for the RIP: CSV for .csv, else CGATS.")
@options.condition_option
@json_option
def curves(target: str, output: Path | None, condition: str | None, as_json: bool) -> None:
    """Give each ink's tone correction, from the active model back to a target.

    For each tone in the file, it gives the tone to put on the plate. Run `qcd retrain` first, so that the
    active model is the press as it prints now.

    Example: qcd curves --target A --output curves.csv
    """
    import numpy as np

    from qcd import formats
    from qcd.inks import CMYK
    from qcd.quality.curves import STEPS, tone_curves

    config = options.read_config()
    condition = config.condition_named(condition)
    models = options.open_models(config)
    active, baseline = models.current(condition), models.current(condition, "baseline")
    if target == "baseline" and active.version == baseline.version:
        progress("The active model is the baseline, so the curves are straight. `qcd retrain` brings it up to date.")
    status = config.conditions[condition].density_status
    tones = tone_curves(active, baseline if target == "baseline" else target, status)
    table = np.column_stack([STEPS, *(tones[ink] for ink in CMYK)]).round(2)
    if output is not None and output.suffix.lower() == ".csv":
        np.savetxt(output, table, fmt="%.2f", delimiter=",", header=",".join(("tone", *CMYK)), comments="")
    elif output is not None:
        keywords = {"DESCRIPTOR": f"Tone correction of {condition}, version {active.version.version}, to {target}"}
        fields = ["SAMPLE_ID", "CMYK_I", *(f"CMYK_{ink}" for ink in CMYK)]
        output.write_bytes(
            formats.write_table(fields, [[n + 1, *row] for n, row in enumerate(table.tolist())], keywords)
        )
    if output is not None:
        progress(f"Wrote {output}")
    if output is None or as_json:
        print_rows([dict(zip(("tone", *CMYK), row, strict=True)) for row in table.tolist()], as_json)
