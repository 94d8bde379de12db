"""`qcd demo`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, progress, say
from qcd.errors import InputError


@click.command()
@click.option("--folder", type=options.PATH, help="Work in this new or empty folder, in place of a temporary one.")
@click.option("--stay", is_flag=True, help="Keep the press and the dashboard running until Ctrl-C.")
@json_option
def demo(folder: Path | None, stay: bool, as_json: bool) -> None:
    """Watch qcd catch faults on a simulated press.

    It needs no configuration and no instrument.

    Example: qcd demo --stay
    """
    import tempfile

    from qcd.demo import Demo
    from qcd.host.console import command_line

    if folder is not None and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty: the demo needs a folder of its own")
    folder = (folder or Path(tempfile.mkdtemp(prefix="qcd-demo-"))).absolute()
    tell = progress if as_json else say
    with Demo(folder, tell).running() as shift:
        shift.play()
        query = "select sheet_id, verdict, mean_de00, active_mean_de00 from drift"
        command = command_line(["qcd", "--config", str(shift.config_path), "query", query])
        if as_json:
            print_json({"simulated": True, "config": shift.config_path, "state_dir": shift.state_dir, "try": command})
        tell("")
        tell(f"All of this was simulated. The database and the alert logs are in {shift.state_dir}. Try:")
        tell(f"  {command}")
        if stay:
            tell(f"The press keeps running. Dashboard: {shift.dashboard}. Ctrl-C ends it.")
            shift.keep_printing()
        else:
            tell("`qcd demo --stay` keeps the dashboard open.")
