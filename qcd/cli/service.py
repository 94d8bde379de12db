"""`qcd service`."""

import re
import sys
from functools import partial
from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, progress, say
from qcd.errors import InputError


def _checked_name(context: click.Context, option: click.Parameter, name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise click.BadParameter("it may hold only letters, digits and . - _")
    return name


_name_option = click.option(
    "--name", default="qcd", show_default=True, callback=_checked_name, help="Use this name for the service."
)
_NOT_WINDOWS = "this is not Windows: use `qcd systemd` on Linux, and the launchd file in docs/windows.md on macOS"


@click.group()
def service() -> None:
    """Run the daemon as a Windows service."""


@service.command()
@_name_option
@click.option("--user", help="Run as this account, so that qcd can open your shares. You are asked for its password.")
@json_option
def install(name: str, user: str | None, as_json: bool) -> None:
    """Install the service, and start it.

    Run this as an administrator. The service starts with Windows, and starts again after a failure.

    Example: qcd service install
    """
    if sys.platform != "win32":
        raise InputError(_NOT_WINDOWS)
    from qcd.cli.run import LOG_NAME, read_checked
    from qcd.host import windows_service

    path = options.config_path().absolute()
    config = read_checked(path)
    password = click.prompt(f"Password of {user}", hide_input=True, err=True) if user else None
    log = config.state_dir / LOG_NAME
    warnings = windows_service.install(name, config, path, log, user, password)
    if as_json:
        print_json({"service": name, "log": log, "warnings": warnings})
        return
    say(f"The service {name} is installed and starting. Its log is {log}. Check it with `qcd status`.")
    for warning in warnings:
        progress(warning)


@service.command()
@_name_option
@json_option
def uninstall(name: str, as_json: bool) -> None:
    """Stop the service, and remove it.

    The database and the configuration are kept.

    Example: qcd service uninstall
    """
    if sys.platform != "win32":
        raise InputError(_NOT_WINDOWS)
    from qcd.host import windows_service

    windows_service.uninstall(name)
    options.confirm(f"The service {name} was stopped and removed.", as_json)


@service.command(hidden=True)
@_name_option
@click.option("--log", type=options.PATH, required=True)
def host(name: str, log: Path) -> None:
    """What Windows runs, as `qcd service host`."""
    if sys.platform != "win32":
        raise InputError(_NOT_WINDOWS)
    from qcd.cli.run import run_logged
    from qcd.host import windows_service

    # Windows waits 30 s for an answer, so the slow imports come afterwards.
    windows_service.host(name, partial(run_logged, options.config_path().absolute(), log))
