"""`qcd reload`."""

import click

from qcd.cli import options
from qcd.cli.output import json_option
from qcd.errors import InputError

# A reload waits for the sheet in hand, and for each source to let go of its port or share.
_PATIENCE_SECONDS = 60
_NOT_RUNNING = 3


@click.command()
@json_option
def reload(as_json: bool) -> None:
    """Make the daemon read its configuration again.

    The exit code is 2 if the daemon kept its old configuration, and 3 if no daemon is running.

    Example: qcd reload
    """
    from qcd.host import presence, reloading

    state_dir = options.read_config().state_dir
    answered = presence.look(state_dir) is not None and reloading.ask(state_dir, _PATIENCE_SECONDS)
    if (daemon := presence.look(state_dir)) is None:
        options.confirm(f"No daemon is running on {state_dir}. A change of state_dir needs a restart.", as_json)
        click.get_current_context().exit(_NOT_RUNNING)
    if not answered:
        raise InputError("the daemon has not answered yet, and will reload when it can: see `qcd status`")
    if problem := daemon.problems.get("reload"):
        raise InputError(problem)
    options.confirm("The daemon has reloaded its configuration.", as_json)
