"""`qcd run`."""

import logging
import threading
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli import BAD_INPUT, CRASHED, options
from qcd.errors import InputError, StoreUnavailable
from qcd.host import console

if TYPE_CHECKING:
    from qcd.config import Config
    from qcd.store.database import Database

LOG_NAME = "qcd.log"

log = logging.getLogger(__name__)


@click.command()
@click.option("--log", "log_file", type=options.PATH, help="Log to this file, and not to the terminal.")
def run(log_file: Path | None) -> None:
    """Run the daemon, which judges each new sheet.

    It also sends the alerts and serves the dashboard. Ctrl-C or SIGTERM stops it once the sheet in hand is stored. `qcd
    reload` or SIGHUP makes it read its configuration again.

    Example: qcd --config /etc/qcd/config.toml run
    """
    from qcd.host import daemon_log

    path = options.config_path().absolute()
    if log_file or console.is_windowless():
        code = run_logged(path, log_file or _default_log(path))
    else:
        daemon_log.to_stderr()
        code = _run(path, None)
    click.get_current_context().exit(code)


def run_logged(path: Path, log_file: Path, stop: threading.Event | None = None) -> int:
    """Gives the exit code. Nobody may be reading stderr, so whatever ends the daemon is logged."""
    from qcd.host import daemon_log

    daemon_log.to_file(log_file)
    try:
        code = _run(path, stop)
    except (InputError, StoreUnavailable, OSError) as error:
        log.error("cannot run: %s", error)
        return BAD_INPUT
    except Exception:
        log.exception("cannot run: this is a fault in qcd itself. Please report it")
        return CRASHED
    log.info("stopped")
    return code


def read_checked(path: Path) -> "Config":
    from qcd.config.loading import load_config
    from qcd.web.server import check_address

    config = load_config(path)
    if config.web.enabled:
        check_address(config)
    return config


def _default_log(path: Path) -> Path:
    """If the configuration cannot be read, the log lies beside it and says why."""
    try:
        return read_checked(path).state_dir / LOG_NAME
    except InputError:
        return path.with_name(LOG_NAME)


def _run(path: Path, stop: threading.Event | None) -> int:
    read_checked(path)  # a mistake is reported before the slow imports

    from qcd.daemon.process import run_to_exit
    from qcd.daemon.service import Daemon
    from qcd.daemon.web_side import WebSide
    from qcd.web.server import Dashboard

    return run_to_exit(Daemon(lambda: read_checked(path), WebSide(Dashboard, _write_report)), stop)


def _write_report(config: "Config", database: "Database", since: datetime, until: datetime, folder: Path) -> Path:
    from qcd.web.report import write_period_report  # most daemons never write a report

    return write_period_report(config, database, since, until, folder)
