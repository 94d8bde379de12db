"""`qcd dashboard`."""

import time
from contextlib import suppress

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_result
from qcd.errors import InputError
from qcd.host.processes import stop_as_on_ctrl_c


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Listen here in place of web.listen. Port 0 means any free port.")
@json_option
def dashboard(listen: str | None, as_json: bool) -> None:
    """Serve the dashboard without the daemon.

    It runs until you press Ctrl-C, and judges no new sheets. `qcd run` does both.

    Example: qcd dashboard --listen 127.0.0.1:9000
    """
    from qcd.config import DATABASE_NAME
    from qcd.web.server import Dashboard

    config = options.read_config()
    config = config.with_changes(web=config.web.with_changes(listen=listen or config.web.listen))
    if not (config.state_dir / DATABASE_NAME).exists():
        raise InputError(f"there is no database in {config.state_dir}: `qcd train` or `qcd run` makes one")
    server = Dashboard(config, options.open_station(config).database)
    with suppress(KeyboardInterrupt):
        stop_as_on_ctrl_c()
        url = server.start()
        print_result(as_json, {"url": url}, f"The dashboard is at {url}")
        while True:
            time.sleep(3600)
    server.stop()
