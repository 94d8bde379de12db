"""`qcd systemd`."""

import shlex
import sys
from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, progress
from qcd.errors import InputError


@click.command()
@click.option("--output", type=options.PATH, help="Write the unit to this file, in place of printing it.")
@click.option("--user", default="qcd", show_default=True, help="Run the daemon as this user.")
@click.option("--group", default="qcd", show_default=True, help="Let this group's members use the state folder.")
@json_option
def systemd(output: Path | None, user: str, group: str, as_json: bool) -> None:
    """Write a systemd unit that runs the daemon.

    It then lists the commands that install the unit, but does not run them.

    Example: qcd --config /etc/qcd/config.toml systemd --output /etc/systemd/system/qcd.service
    """
    if sys.platform == "win32":
        raise InputError("Windows has no systemd: use `qcd service install`")
    from qcd.host.unit import Installation

    installation = Installation(options.read_config(), options.config_path(), user, group)
    unit, name = installation.unit(), output.name if output else "qcd.service"
    steps = [*installation.preparation(), "systemctl daemon-reload", f"systemctl enable --now {shlex.quote(name)}"]
    if output:
        output.write_text(unit, encoding="utf-8")
    if as_json:
        print_json({"unit": unit, "output": output, "secrets": installation.secrets, "commands": steps})
        return
    if not output:
        click.echo(unit, nl=False)
    progress(f"# With the unit as /etc/systemd/system/{name}, run these as root.")
    progress(f"# Secrets given as {{ env = NAME }} go in {installation.secrets}, as lines of NAME='value'.")
    for step in steps:
        progress(step)
