"""`qcd dashboard`."""

import signal
import time
from contextlib import suppress

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, say
from qcd.errors import InputError


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="In place of web.listen. Port 0 takes any free one.")
@json_option
def dashboard(listen: str | None, as_json: bool) -> None:
    """Serve the dashboard alone, until Ctrl-C. It judges nothing: `qcd run` does both.

    Example: qcd dashboard --listen 127.0.0.1:9000
    """
    from qcd.config import DATABASE_NAME
    from qcd.web.server import Dashboard

    config = options.read_config()
    config = config.with_changes(web=config.web.with_changes(listen=listen or config.web.listen))
    if not (config.state_dir / DATABASE_NAME).exists():
        raise InputError(f"there is no database in {config.state_dir}: `qcd train` or `qcd run` makes one")
    server = Dashboard(config, options.open_station(config).database)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        url = server.start()
        print_json({"url": url}) if as_json else say(f"The dashboard is at {url}")
        while True:
            time.sleep(3600)
    server.stop()
