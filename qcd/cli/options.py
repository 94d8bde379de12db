"""What several commands share: their options, and the opening of the configuration and the database."""

import getpass
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcd.cli.output import print_result
from qcd.errors import InputError
from qcd.terms import Verdict

if TYPE_CHECKING:
    from qcd.config import Config
    from qcd.ingest.corrections import Corrections
    from qcd.ingest.pipeline import Pipeline
    from qcd.ingest.stored_models import StoredModels
    from qcd.station import Station
    from qcd.store.database import Database

PATH = click.Path(path_type=Path)


def number(text: str) -> int:
    """A whole number that SQLite can hold. click.IntRange would print its upper end in every help text."""
    if not 1 <= (value := click.INT(text)) < 2**63:
        raise click.BadParameter(f"{text} is out of range: give a whole number from 1")
    return int(value)


Command = Callable[..., Any]
Option = Callable[[Command], Command]


def together(*options: Option) -> Option:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


condition_option = click.option("--condition", help="Name the condition, if there is more than one.")
layout_option = click.option(
    "--layout", type=PATH, help="Take the patches' tones from this file, where the measurements have none."
)
mode_option = click.option(
    "--mode", type=click.Choice(["M0", "M1", "M2", "M3"]), help="Use this mode of a file that has several."
)
plots_option = click.option("--plots", type=PATH, help="Write plots to this HTML file.")
who_option = click.option("--who", default=getpass.getuser, help="Record this name in place of your user name.")
note_option = click.option("--note", default="", help="Say why, for the record.")
required_note_option = click.option("--note", required=True, help="Say why, for the record.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask for confirmation.")

only_condition_option = click.option("--condition", help="Take only this condition.")
only_job_option = click.option("--job", help="Take only this job.")
only_verdict_option = click.option(
    "--verdict", type=click.Choice([str(verdict) for verdict in Verdict]), help="Take only sheets with this verdict."
)
selection_options = together(
    only_condition_option,
    only_job_option,
    click.option("--since", help="Start at a time such as 2027-03-01T06:00, or so long ago, such as 8h or 7d."),
    click.option("--until", help="Stop just before this time, given in the same way."),
)


def limit_option(default: int) -> Option:
    return click.option("--limit", type=number, default=default, help=f"List at most this many, in place of {default}.")


def check_output(output: Path | None, source: Path | None) -> None:
    """Before slow work is done for it, and before it can replace the file that it is made from."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: name a file in a folder that exists")
    if source and output.resolve() == source.resolve():
        raise InputError(f"that would overwrite {source}: write to another file")


def config_path() -> Path:
    from qcd.config.loading import find_config

    return find_config(click.get_current_context().find_root().params["config"])


def read_config() -> "Config":
    from qcd.config.loading import load_config

    return load_config(config_path())


def open_reader(config: "Config") -> "Database":
    from qcd.store.opening import open_database

    database = open_database(config.state_dir, writable=False)
    click.get_current_context().call_on_close(database.close)
    return database


def open_station_to_read(config: "Config") -> "Station":
    from qcd.station import Station

    return Station(config, open_reader(config))


def open_models(config: "Config") -> "StoredModels":
    from qcd.ingest.stored_models import StoredModels

    return StoredModels(open_station_to_read(config))


def open_station(config: "Config") -> "Station":
    from qcd.station import Station

    station = Station.open(config)
    click.get_current_context().call_on_close(station.database.close)
    return station


def open_pipeline(config: "Config") -> "Pipeline":
    from qcd.ingest.pipeline import Pipeline

    return Pipeline(open_station(config))


def open_corrections(config: "Config", who: str) -> "Corrections":
    from qcd.ingest.corrections import Corrections

    return Corrections(open_pipeline(config), who)


def confirm(message: str, as_json: bool) -> None:
    """The result of a command that changes something."""
    print_result(as_json, {"message": message}, message)


class ListsByDefault(click.Group):
    """`qcd alerts --json` means `qcd alerts list --json`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_none = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if names_none and not ctx.resilient_parsing else args)
