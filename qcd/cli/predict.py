"""`qcd predict`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, print_table, progress
from qcd.errors import InputError
from qcd.inks import Inks

if TYPE_CHECKING:
    from qcd.layout import Layout
    from qcd.models.base import Prediction
    from qcd.sheet import Reading
    from qcd.store.records import ModelVersion


@click.command()
@click.argument("colours", nargs=-1, metavar="[TONES]...")
@click.option("--layout", type=options.PATH, help="Predict every patch of this file.")
@click.option(
    "--output", type=options.PATH, help="Write a measurement file. Name it .ti3 for Argyll. Any other name gives CGATS."
)
@click.option("--version", type=options.number, help="Use this model version in place of the active one.")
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
    """Predict how colours will print.

    Give each colour as a percentage for each of the model's inks, in their order. The prediction is the active model's.

    Example: qcd predict 100,0,0,0 50,40,40,0
    """
    if bool(colours) == (layout is not None):
        raise InputError("give either colours such as 50,40,40,0 or --layout FILE")
    options.check_output(output, layout)
    config = options.read_config()
    condition = config.condition_named(condition)

    import numpy as np

    from qcd import formats
    from qcd.cli.inspect import readings_json
    from qcd.layout import Layout

    models = options.open_models(config)
    model = models.version(condition, version) if version else models.current(condition)
    inks = model.inks
    wanted = _patches_of(layout, inks) if layout else Layout.of(np.array([_colour(c, inks) for c in colours]), inks)
    prediction = model.predict_patches(wanted.tones)
    reading = _as_measured(wanted, prediction, model.version)
    if output is not None:
        write = formats.write_ti3 if output.suffix.lower() == ".ti3" else formats.write_cgats
        output.write_bytes(write(reading))
        progress(f"Wrote {len(reading.ids)} patches to {output}")
    if prediction.from_lab:
        progress("The model was trained on Lab only, so it predicts Lab and no spectra.")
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
    heading = ("" if all(len(ink) == 1 for ink in inks) else ",").join(inks)
    print_table([
        {"id": patch["id"], heading: ",".join(f"{value:g}" for value in patch["tones"])}
        | dict(zip(("L*", "a*", "b*"), (round(value, 1) for value in patch["lab"]), strict=True))
        | {"95 % within ΔE00": patch["de00_95"], "outside": patch["outside"]}
        for patch in patches
    ])  # fmt: skip


def _colour(text: str, inks: Inks) -> list[float]:
    try:
        values = [float(part) for part in re.split("[,/]", text)]
    except ValueError:
        values = []
    if len(values) != len(inks) or not all(0 <= value <= 100 for value in values):
        example = ",".join(["50", "40", "40", *"0" * len(inks)][: len(inks)])
        raise InputError(f"{text!r} is not a percentage from 0 to 100 for each of {', '.join(inks)}, such as {example}")
    return values


def _patches_of(path: Path, inks: Inks) -> "Layout":
    """The file's patches in the model's inks, less its spots."""
    from qcd import formats
    from qcd.models.charts import patches_within

    layout = formats.read_layout(path).layout
    assert layout is not None
    known, _ = patches_within(layout, inks)
    if not len(known):
        raise InputError(f"{path} is for {', '.join(layout.inks)}, and the model is for {', '.join(inks)}")
    if len(known) < len(layout):
        progress(f"Patches left out, because the model lacks their inks: {len(layout) - len(known)}")
    return known


def _as_measured(layout: "Layout", prediction: "Prediction", version: "ModelVersion") -> "Reading":
    """Over the bands that the version's chart had. Spectra that were only estimated from Lab are left out."""
    from qcd.colorimetry.cie import spectra_to_lab
    from qcd.sheet import WAVELENGTHS, Reading

    reading = Reading(layout.ids, layout.names, mode=version.mode).laid_out(layout)
    if prediction.from_lab:
        return replace(reading, lab=spectra_to_lab(prediction.spectra))
    bands = (version.first_nm <= WAVELENGTHS) & (version.last_nm >= WAVELENGTHS)
    return replace(reading, wavelengths=WAVELENGTHS[bands], spectra=prediction.spectra[:, bands])
