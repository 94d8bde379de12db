"""`qcd calibrate`."""

import click

from qcd.cli import options
from qcd.cli.output import json_option
from qcd.errors import InputError


@click.command()
@click.argument("source", required=False)
@json_option
def calibrate(source: str | None, as_json: bool) -> None:
    """Calibrate a Spectrolino on its white tile.

    Put the instrument on the tile first, because it cannot tell the tile from white paper. You may leave out SOURCE if
    there is only one Spectrolino.

    Example: qcd calibrate
    """
    from qcd.drivers import calibration
    from qcd.host import presence

    config = options.read_config()
    names = [name for name, each in config.sources.items() if (each.driver, each.protocol) == ("serial", "spectrolino")]
    if source is None and len(names) == 1:
        source = names[0]
    if source not in names:
        raise InputError(f"name a source that is a Spectrolino; the configuration has: {', '.join(names) or 'none'}")
    daemon = presence.look(config.state_dir)
    if daemon is None:
        raise InputError("start the daemon first: it is what talks to the instrument")
    if (state := daemon.sources.get(source)) is None or state.state != "up":
        raise InputError(f"{source} is not connected: see `qcd status`")
    calibration.ask(config.state_dir / "spool" / source)
    options.confirm(f"The Spectrolino of {source} is calibrated.", as_json)
