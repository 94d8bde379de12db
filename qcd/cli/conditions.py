"""`qcd conditions`."""

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_rows
from qcd.errors import InputError


@click.group(cls=options.ListsByDefault)
def conditions() -> None:
    """List the conditions, or rename one."""


@conditions.command("list")
@json_option
def list_conditions(as_json: bool) -> None:
    """List the conditions and their model versions.

    A condition that has left the configuration is listed too, if it has a history.

    Example: qcd conditions list
    """
    from qcd.store.versions import condition_states

    config = options.read_config()
    with options.open_reader(config).reading() as connection:
        states = condition_states(connection)
    found = []
    for name in dict.fromkeys([*config.conditions, *states]):
        settings = config.conditions.get(name)
        state = "not configured" if settings is None else "retired" if settings.retired else "in use"
        numbers = {key: getattr(states[name], key) for key in ("baseline_version", "active_version")}
        found.append({"condition": name, "state": state, "mode": settings and settings.mode, **numbers})
    print_rows(found, as_json, list(found[0]) if found else (), "No condition is configured.")


@conditions.command()
@click.argument("old")
@click.argument("new")
@json_option
def rename(old: str, new: str, as_json: bool) -> None:
    """Move a condition's history to a new name.

    Stop the daemon first. The sheets, jobs, models and alerts move, and you change the name in the configuration
    yourself.

    Example: qcd conditions rename coated coated-115
    """
    from qcd.config.loading import check_name
    from qcd.host import presence
    from qcd.store.versions import rename_condition

    check_name(new, "NEW")
    config = options.read_config()
    if presence.look(config.state_dir):
        raise InputError("stop the daemon first: it would go on storing sheets under the old name")
    with options.open_station(config).transaction() as tx:
        rename_condition(tx.connection, old, new)
    reminder = "" if new in config.conditions else " Rename it in the configuration too."
    options.confirm(f"The history of {old} now belongs to {new}.{reminder}", as_json)
