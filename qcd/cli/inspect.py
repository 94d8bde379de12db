"""`qcd inspect`: what a file holds, as qcd reads it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, print_table, say
from qcd.inks import RGB

if TYPE_CHECKING:
    from qcd.layout import Floats
    from qcd.sheet import Reading


@click.command()
@click.argument("file", type=options.PATH)
@options.layout_option
@json_option
def inspect(file: Path, layout: Path | None, as_json: bool) -> None:
    """Show what qcd reads from a file.

    The file may hold measurements or a layout. If it could not be judged, the reason is given. A file that is cut short
    is shown as far as it goes, and the exit code is then 2. It needs no configuration.

    Example: qcd inspect exports/sheet_M1.txt
    """
    from qcd import formats

    try:
        readings = formats.read_file(file)
    except formats.FormatError as error:
        if error.readings:
            _show(error.readings, as_json)
        raise
    if layout is not None:
        planned = formats.read_layout(layout)
        readings = [formats.apply_layout(reading, planned) for reading in readings]
    _show([formats.placed(reading) for reading in readings], as_json)


def readings_json(readings: Sequence[Reading]) -> dict[str, Any]:
    """Readings as `inspect` and `predict` print them. What is unknown or not a number is None."""
    return {"readings": [_reading_json(reading) for reading in readings]}


def _reading_json(reading: Reading) -> dict[str, Any]:
    count = len(reading.ids)
    columns = {
        "id": reading.ids,
        "name": reading.names or [None] * count,
        "tones": _rows(reading.tones, count),
        "cmyk": _rows(None if reading.inks == RGB else reading.cmyk, count),
        "zone": reading.zones or [None] * count,
        "side": reading.sides or [None] * count,
        "lab": _rows(_lab(reading), count),
        "spectrum": _rows(reading.spectra, count),
    }
    return {
        "inks": None if reading.tones is None else list(reading.inks),
        "mode": reading.mode,
        "instrument": reading.instrument,
        "serial_number": reading.serial_number,
        "backing": reading.backing,
        "measured_at": reading.measured_at.isoformat() if reading.measured_at else None,
        "notices": list(reading.notices),
        "unfit": _why_not_judged(reading),
        "wavelengths": None if reading.wavelengths is None else reading.wavelengths.tolist(),
        "patches": [dict(zip(columns, patch, strict=True)) for patch in zip(*columns.values(), strict=True)],
    }


def _why_not_judged(reading: Reading) -> str | None:
    from qcd import formats

    try:
        formats.require_measurements(reading)
    except formats.FormatError as error:
        return str(error)
    return None


def _lab(reading: Reading) -> Floats | None:
    if reading.wavelengths is None or len(reading.wavelengths) < 2:
        return reading.lab
    import numpy as np

    from qcd.colorimetry.cie import reading_lab

    with np.errstate(all="ignore"):
        return reading_lab(reading)


def _rows(values: Floats | None, count: int) -> Sequence[list[float | None] | None]:
    if values is None:
        return [None] * count
    import numpy as np

    # Rounding hides the noise of dividing percentages by 100.
    with np.errstate(all="ignore"):
        rounded = values.round(10)
    rows: list[list[float | None]] = np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()
    return rows


def _show(readings: Sequence[Reading], as_json: bool) -> None:
    shown = readings_json(readings)
    if as_json:
        print_json(shown)
        return
    for number, reading in enumerate(shown["readings"]):
        if number:
            say("")
        print_table([_patch_row(patch, reading["inks"]) for patch in reading["patches"]])
        say("")
        for label, value in _summary(reading):
            say(f"{label + ':':<15}{value or 'not stated'}")


def _summary(reading: dict[str, Any]) -> list[tuple[str, str | None]]:
    bands = reading["wavelengths"]
    zones = [zone for zone in dict.fromkeys(patch["zone"] for patch in reading["patches"]) if zone is not None]
    lines = [
        ("Patches", str(len(reading["patches"]))),
        ("Inks", ", ".join(reading["inks"] or ())),
        *([("Zones", f"{len(zones)}, from {zones[0]} to {zones[-1]} in the file's order")] if zones else []),
        ("Spectra", f"{len(bands)} bands, {bands[0]:g} to {bands[-1]:g} nm" if bands else "none"),
        ("Mode", reading["mode"]),
        ("Instrument", reading["instrument"]),
        ("Serial number", reading["serial_number"]),
        ("Measured", reading["measured_at"]),
        *(("Notice", notice) for notice in reading["notices"]),
    ]
    if reading["unfit"]:
        lines.append(("Not judged", reading["unfit"]))
    elif reading["inks"] is None:
        lines.append(("Notice", "there are no tones, so judging needs a layout"))
    return lines


def _patch_row(patch: dict[str, Any], inks: Sequence[str] | None) -> dict[str, Any]:
    row = {key: patch[key] for key in ("id", "name", "side", "zone") if patch[key] is not None}
    for key, channels in (("tones", inks or ()), ("lab", ("L*", "a*", "b*"))):
        if patch[key] is not None:
            row |= dict(zip(channels, patch[key], strict=True))
    return row
