"""`qcd simulate`: a press and instruments for trying a set-up. Nothing here needs a configuration."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcd.cli.options import together
from qcd.cli.output import json_option, print_result, progress
from qcd.errors import InputError
from qcd.host.processes import stop_as_on_ctrl_c
from qcd.inks import CMYK, MOST_INKS, RGB, Inks

if TYPE_CHECKING:
    from qcd.layout import Layout
    from qcd.sheet import Reading

_FILE = click.Path(dir_okay=False, path_type=Path)

_inks_option = click.option(
    "--inks",
    type=click.Choice(["cmyk", "cmykogv", "k", "rgb"], case_sensitive=False),
    default="cmyk",
    show_default=True,
    help="Print with these inks.",
)
_strip_options = together(
    _inks_option,
    click.option("--spot", "spots", multiple=True, metavar="NAME", help="Add a solid and a tint of this spot colour."),
    click.option("--zones", type=click.IntRange(4, 64), help="Print a colour bar across this many ink keys."),
    click.option("--both-sides", is_flag=True, help="With --zones, print a bar on the front and on the back."),
)
_printing = together(
    click.option(
        "--fault",
        "faults",
        multiple=True,
        metavar="FAULT",
        help="Add a fault, such as M:tvi=+6, C:density=-0.2@7-9 or K:missing.",
    ),
    click.option(
        "--mode",
        type=click.Choice(["M0", "M1", "M2"]),
        help="Measure in this mode, in place of M1 or the instrument's own.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0),
        help="Give the same measurements each time. qcd stores a repeated sheet only once.",
    ),
    json_option,
)
_running = together(
    click.option("--layout", type=_FILE, help="Print this file's patches, in place of the simulator's strip."),
    _strip_options,
    click.option(
        "--sheets",
        type=click.IntRange(0),
        default=10,
        show_default=True,
        help="Print this many sheets, or 0 to go on for ever.",
    ),
    click.option(
        "--every",
        type=click.FloatRange(0, 86_400),
        default=2.0,
        show_default=True,
        help="Wait this many seconds between sheets.",
    ),
    click.option(
        "--good", type=click.IntRange(0), default=0, help="Print this many good sheets before the faults begin."
    ),
    click.option("--side", type=click.Choice(["front", "back"]), help="Put the faults on this side only."),
    click.option("--job-sheets", type=click.IntRange(1), help="Start a new job after this many sheets."),
    click.option(
        "--other-instrument", is_flag=True, help="Measure with an instrument that reads a little differently."
    ),
    _printing,
)


@click.group()
def simulate() -> None:
    """Try qcd with a simulated press and instrument.

    \b
    Example:
    qcd simulate chart chart.txt && qcd train chart.txt
    qcd simulate folder exports --good 5 --fault M:tvi=+6
    """


@simulate.command()
@click.argument("output", type=_FILE)
@click.option(
    "--patches", type=click.IntRange(16, 50_000), default=400, show_default=True, help="Print this many patches."
)
@_inks_option
@_printing
def chart(
    output: Path, patches: int, inks: str, faults: tuple[str, ...], mode: str | None, seed: int | None, as_json: bool
) -> None:
    """Write the measurements of a simulated training chart.

    Example: qcd simulate chart chart.txt
    """
    from qcd.simulator import layouts
    from qcd.simulator.press import Press
    from qcd.simulator.typed import parse_faults

    laid_out = layouts.chart_of(_inks(inks), patches)
    _write(output, Press(seed).chart(laid_out, parse_faults(faults, laid_out), _now(), mode or "M1"), as_json)


@simulate.command()
@click.argument("output", type=_FILE)
@_strip_options
@json_option
def layout(output: Path, as_json: bool, **strip: Any) -> None:
    """Write the simulator's strip or bar as a layout.

    A source can name this file as its `layout`.

    Example: qcd simulate layout strip.txt
    """
    from qcd.sheet import Reading

    patches = _layout(None, **strip)
    _write(output, Reading(patches.ids, patches.names).laid_out(patches), as_json)


@simulate.command()
@click.argument("path", type=click.Path(file_okay=False, path_type=Path))
@_running
def folder(path: Path, as_json: bool, **run: Any) -> None:
    """Save simulated exports to a folder, one by one.

    Example: qcd simulate folder exports --zones 32 --good 5 --fault C:density=+0.2@17
    """
    for number, sheet in enumerate(_run(**run)):
        job = f"job{1 + number // run['job_sheets']}_" if run["job_sheets"] else ""
        _write(path / f"{job}simulated-{sheet.measured_at:%Y%m%d-%H%M%S-%f}_{sheet.mode}.txt", sheet, as_json)


@simulate.command()
@click.argument("protocol", type=click.Choice(["cgats", "lines", "dtp41", "spectrolino"]))
@click.option(
    "--link", type=click.Path(path_type=Path), help="Give the port this name, which the configuration can use."
)
@click.option("--socket", type=click.IntRange(0, 65_535), help="Listen on this local TCP port. 0 means any free port.")
@_running
def serial(protocol: str, link: Path | None, socket: int | None, as_json: bool, mode: str | None, **run: Any) -> None:
    """Act as a serial instrument.

    It prints the name of its port, starts to measure once qcd listens there, and stays connected until you press
    Ctrl-C.

    Example: qcd simulate serial dtp41 --link /tmp/dtp41 --fault K:tvi=+7
    """
    from qcd.simulator.instruments import INSTRUMENTS

    kind = INSTRUMENTS[protocol]
    if kind.mode and mode not in (None, kind.mode):
        raise InputError(f"the simulated {protocol} measures in {kind.mode} only")
    if link is not None and socket is not None:
        raise InputError("give --link or --socket, not both")
    sheets = _run(mode=mode or kind.mode, **run)
    with kind(link or socket) as instrument, suppress(KeyboardInterrupt):
        # However it is stopped, the link must go: its target's name passes to the next terminal.
        stop_as_on_ctrl_c()
        print_result(as_json, {"port": instrument.port, "protocol": protocol}, instrument.port)
        for number, sheet in enumerate(sheets, 1):
            if not instrument.is_ready():
                progress("Waiting for qcd to open the port")
                while not instrument.is_ready():
                    time.sleep(0.1)
            if number == 1:
                time.sleep(0.3)  # Opening a port discards what is on its way.
            instrument.measure(replace(sheet, measured_at=_now()))
            progress(f"Sent simulated sheet {number}")
        progress("Done. Ctrl-C unplugs the instrument.")
        while True:
            time.sleep(3600)


def _run(
    layout: Path | None,
    sheets: int,
    every: float,
    good: int,
    faults: tuple[str, ...],
    side: str | None,
    job_sheets: int | None,
    other_instrument: bool,
    mode: str | None,
    seed: int | None,
    **strip: Any,
) -> Iterator["Reading"]:
    """Checks the options at once, and then prints each sheet when it is asked for and due."""
    from qcd.simulator.press import Press, Spectro
    from qcd.simulator.typed import parse_faults

    press, patches = Press(seed), _layout(layout, **strip)
    fault = replace(parse_faults(faults, patches), side=side)
    spectro = Spectro("other", white=0.01, black=0.002, shift_nm=1) if other_instrument else Spectro()
    if every != every:
        raise InputError("--every must be a number of seconds")
    if side not in (None, *(patches.sides or ())):
        raise InputError(f"the layout has no {side}: see --both-sides")

    def pull(number: int) -> "Reading":
        time.sleep(every if number else 0)
        if job_sheets and number % job_sheets == 0:
            press.set_up()
        return press.pull(patches, fault if number >= good else None, _now(), mode or "M1", spectro)

    return map(pull, islice(count(), sheets or None))


def _inks(name: str) -> Inks:
    from qcd.simulator.layouts import SEVEN_INKS

    return {"cmyk": CMYK, "cmykogv": SEVEN_INKS, "k": ("K",), "rgb": RGB}[name]


def _layout(path: Path | None, inks: str, spots: tuple[str, ...], zones: int | None, both_sides: bool) -> "Layout":
    import numpy as np

    from qcd import formats
    from qcd.simulator import layouts

    if path and (zones or inks != "cmyk"):
        raise InputError("--layout gives the inks and the zones, so leave out --inks and --zones")
    if both_sides and not zones:
        raise InputError("--both-sides needs --zones")
    if path:
        patches = formats.placed(formats.read_layout(path)).layout
        assert patches is not None
        if np.isnan(patches.tones).any():
            raise InputError(f"{path} has patches with no tones, which cannot be printed: add a spot with --spot")
    elif zones:
        patches = layouts.bar(zones, _inks(inks), ("front", "back") if both_sides else ())
    else:
        patches = layouts.strip_of(_inks(inks))
    if patches.is_rgb and (spots or zones):
        raise InputError("an RGB printer has neither spots nor zones")
    all_inks = [ink.lower() for ink in (*patches.inks, *spots)]
    if len(set(all_inks)) < len(all_inks) or len(all_inks) > MOST_INKS:
        raise InputError(f"with its spots a sheet can have up to {MOST_INKS} inks, each with its own name")
    return layouts.with_spots(patches, spots) if spots else patches


def _now() -> datetime:
    return datetime.now().astimezone()


def _write(path: Path, reading: "Reading", as_json: bool) -> None:
    from qcd import formats

    data = formats.write_cgats(reading)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        # Never over a file that is there: it may be a real measurement.
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    result = {"file": path, "patches": len(reading.ids), "mode": reading.mode, "simulated": True}
    print_result(as_json, result, f"Wrote {path}: {len(reading.ids)} simulated patches")
