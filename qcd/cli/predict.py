"""`qcd predict`."""

import re
from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, print_table, progress
from qcd.errors import InputError


@click.command()
@click.argument("colours", nargs=-1, metavar="[C,M,Y,K]...")
@click.option("--layout", type=options.PATH, help="Predict every patch of this file.")
@click.option("--output", type=options.PATH, help="Write a measurement file: Argyll's for .ti3, else CGATS.")
@click.option("--version", type=options.ID, help="This version in place of the active one.")
@options.condition_option
@json_option
def predict(
    colours: tuple[str, ...],
    layout: Path | None,
    output: Path | None,
    version: int | None,
    condition: str | None,
    as_json: bool,
) -> None:
    """Predict spectra with the active model.

    Example: qcd predict 100,0,0,0 50,40,40,0
    """
    if bool(colours) == (layout is not None):
        raise InputError("give either colours such as 50,40,40,0 or --layout FILE")
    cmyk = [_colour(text) for text in colours]
    config = options.read_config()
    condition = config.condition_named(condition)

    import numpy as np

    from qcd import formats
    from qcd.cli.inspect import readings_json
    from qcd.sheet import Reading

    models = options.open_models(config)
    model = models.version(condition, version) if version else models.current(condition)
    numbered = Reading(tuple(str(n + 1) for n in range(len(cmyk))), tones=np.array(cmyk))
    reading, prediction = model.predict_reading(formats.read_layout(layout) if layout else numbered)
    if output is not None:
        write = formats.write_ti3 if output.suffix.lower() == ".ti3" else formats.write_cgats
        output.write_bytes(write(reading))
        progress(f"Wrote {len(reading.ids)} patches to {output}")
    if prediction.outside.any():
        progress(f"Patches outside what the model was trained on: {prediction.outside.sum()}")
    if output is not None and not as_json:
        return
    result = readings_json([reading])
    patches = result["readings"][0]["patches"]
    for patch, de00_95, outside in zip(patches, prediction.de00_95.tolist(), prediction.outside.tolist(), strict=True):
        patch.update(de00_95=de00_95, outside=outside)
    if as_json:
        print_json(result)
        return
    print_table([
        {"id": patch["id"], "CMYK": ",".join(f"{value:g}" for value in patch["cmyk"])}
        | dict(zip(("L*", "a*", "b*"), (round(value, 1) for value in patch["lab"]), strict=True))
        | {"95 % within ΔE00": patch["de00_95"], "outside": patch["outside"]}
        for patch in patches
    ])  # fmt: skip


def _colour(text: str) -> list[float]:
    try:
        values = [float(part) for part in re.split("[,/]", text)]
    except ValueError:
        values = []
    if len(values) != 4 or not all(0 <= value <= 100 for value in values):
        raise InputError(f"{text!r} is not four percentages from 0 to 100, such as 50,40,40,0")
    return values
