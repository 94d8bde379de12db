"""`qcd run`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli import options

if TYPE_CHECKING:
    from qcd.config import Config
    from qcd.store.database import Database


@click.command()
def run() -> None:
    """Run the daemon in the foreground.

    SIGTERM or Ctrl-C finishes the sheet in hand and stops. SIGHUP reloads the configuration.

    Example: qcd --config /etc/qcd/config.toml run
    """
    from qcd.config.loading import load_config
    from qcd.web.server import Dashboard, check_address

    path = options.config_path().absolute()

    def read_config() -> "Config":
        config = load_config(path)
        if config.web.enabled:
            check_address(config)
        return config

    read_config()  # a mistake is reported before the slow imports

    from qcd.daemon.process import log_to_stderr, run_to_exit
    from qcd.daemon.service import Daemon
    from qcd.daemon.web_side import WebSide

    log_to_stderr()
    click.get_current_context().exit(run_to_exit(Daemon(read_config, WebSide(Dashboard, _write_report))))


def _write_report(config: "Config", database: "Database", since: datetime, until: datetime, folder: Path) -> None:
    from qcd.web.report import write_period_report  # its chart library costs memory, and most write no reports

    write_period_report(config, database, since, until, folder)
