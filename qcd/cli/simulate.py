"""`qcd simulate`: a press and instruments for trying a set-up. Nothing here needs a configuration."""

import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcd.cli.output import json_option, print_json, progress, say
from qcd.errors import InputError

if TYPE_CHECKING:
    from qcd.sheet import Reading
    from qcd.simulator.press import Fault

Command = Callable[..., None]

_FILE = click.Path(dir_okay=False, path_type=Path)
# The largest change that each kind of fault may ask for: about what the simulated press can print.
_FAULT_LIMITS = {"density": 0.8, "tvi": 20.0, "b": 10.0}
_FAULT_FORMS = "C:density=-0.2, M:tvi=+6, paper:b=-3 or K:missing"


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_printing = _options(
    click.option("--fault", "faults", multiple=True, metavar="FAULT", help=f"Such as {_FAULT_FORMS}."),
    click.option("--mode", type=click.Choice(["M0", "M1", "M2"]), help="Default: M1, or the instrument's own."),
    click.option("--seed", type=click.IntRange(0), help="Repeat the same noise. qcd counts a repeat once."),
    json_option,
)
_running = _options(
    click.option("--layout", type=_FILE, help="The patches to print. Default: the simulator's 72-patch strip."),
    click.option("--sheets", type=click.IntRange(0), default=10, show_default=True, help="0 for no end."),
    click.option("--every", type=click.FloatRange(0, 86_400), default=2.0, show_default=True, help="Seconds."),
    click.option("--good", type=click.IntRange(0), default=0, help="Good sheets before the faults begin."),
    _printing,
)


@click.group()
def simulate() -> None:
    """Try a set-up with a simulated press and instrument.

    \b
    qcd simulate chart chart.txt && qcd train chart.txt
    qcd simulate folder exports --good 5 --fault M:tvi=+6
    """


@simulate.command()
@click.argument("output", type=_FILE)
@click.option("--patches", type=click.IntRange(16, 50_000), default=400, show_default=True)
@_printing
def chart(
    output: Path, patches: int, faults: tuple[str, ...], mode: str | None, seed: int | None, as_json: bool
) -> None:
    """Write a measured training chart.

    \b
    qcd simulate chart chart.txt
    """
    from qcd.simulator import layouts
    from qcd.simulator.press import Press

    reading = Press(seed).chart(layouts.chart(patches), _fault(faults), _now(), mode or "M1")
    _write(output, reading, as_json)


@simulate.command()
@click.argument("output", type=_FILE)
@json_option
def layout(output: Path, as_json: bool) -> None:
    """Write the simulator's 72-patch strip as a layout, for a source's `layout`.

    \b
    qcd simulate layout strip.txt
    """
    _write(output, _layout(None), as_json)


@simulate.command()
@click.argument("path", type=click.Path(file_okay=False, path_type=Path))
@_running
def folder(path: Path, as_json: bool, **run: Any) -> None:
    """Drop exports in a folder, as i1Profiler does.

    \b
    qcd simulate folder exports --sheets 8 --good 5 --fault C:density=-0.2
    """
    for sheet in _run(**run):
        _write(path / f"simulated-{sheet.measured_at:%Y%m%d-%H%M%S-%f}_{sheet.mode}.txt", sheet, as_json)


@simulate.command()
@click.argument("protocol", type=click.Choice(["cgats", "lines", "dtp41", "spectrolino"]))
@click.option("--link", type=click.Path(path_type=Path), help="A name for the port, to put in the configuration.")
@_running
def serial(protocol: str, link: Path | None, as_json: bool, mode: str | None, **run: Any) -> None:
    """Be a serial instrument. Prints the port, measures once qcd listens, and stays until Ctrl-C.

    \b
    qcd simulate serial dtp41 --link /tmp/dtp41 --fault K:tvi=+7
    """
    try:
        from qcd.simulator.instruments import INSTRUMENTS
    except ModuleNotFoundError:
        raise InputError("simulated serial instruments need pseudo-terminals, which Windows lacks") from None

    kind = INSTRUMENTS[protocol]
    if kind.mode and mode not in (None, kind.mode):
        raise InputError(f"the simulated {protocol} measures in {kind.mode} only")
    sheets = _run(mode=mode or kind.mode, **run)
    with kind(link) as instrument, suppress(KeyboardInterrupt):
        # However it is stopped, the link must go: its target's name passes to the next terminal.
        for stop in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, signal.default_int_handler)
        print_json({"port": instrument.port, "protocol": protocol}) if as_json else say(instrument.port)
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
    mode: str | None,
    seed: int | None,
) -> Iterator["Reading"]:
    """Checks the options at once, and then prints each sheet when it is asked for and due."""
    from qcd.simulator.press import Press

    press, patches, fault = Press(seed), _layout(layout), _fault(faults)
    if every != every:
        raise InputError("--every must be a number of seconds")

    def pull(number: int) -> "Reading":
        assert patches.cmyk is not None
        time.sleep(every if number else 0)
        sheet = press.pull(patches.cmyk, fault if number >= good else None, _now(), mode or "M1")
        return replace(sheet, ids=patches.ids, names=patches.names)

    return map(pull, islice(count(), sheets or None))


def _layout(path: Path | None) -> "Reading":
    from qcd import formats
    from qcd.sheet import Reading
    from qcd.simulator.layouts import strip

    return formats.read_layout(path) if path else Reading(formats.Positions.of(len(strip())), tones=strip())


def _fault(texts: tuple[str, ...]) -> "Fault":
    from qcd.simulator.press import Fault

    changes: dict[str, dict[str, float]] = {kind: {} for kind in _FAULT_LIMITS}
    missing = []
    for text in texts:
        if found := re.fullmatch(r"([cmyk]):missing", text.strip().lower()):
            missing.append(found[1].upper())
            continue
        found = re.fullmatch(r"([cmyk]:density|[cmyk]:tvi|paper:b)=([-+]?\d*[.,]?\d+)", text.strip().lower())
        if found is None:
            raise InputError(f"--fault {text!r} is not of the form {_FAULT_FORMS}")
        (subject, kind), size = found[1].split(":"), float(found[2].replace(",", "."))
        if abs(size) > _FAULT_LIMITS[kind]:
            raise InputError(f"--fault {text!r} is past the limit of {_FAULT_LIMITS[kind]:g} either way")
        changes[kind][subject.upper()] = size
    return Fault(changes["density"], changes["tvi"], changes["b"].get("PAPER", 0.0), tuple(missing))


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
    if as_json:
        print_json({"file": str(path), "patches": len(reading.ids), "mode": reading.mode, "simulated": True})
    else:
        say(f"Wrote {path}: {len(reading.ids)} simulated patches")
