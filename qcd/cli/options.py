"""What several commands share: their options, and the opening of the configuration and the database."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli.output import print_json, say

if TYPE_CHECKING:
    from qcd.config import Config
    from qcd.ingest.corrections import Corrections
    from qcd.ingest.pipeline import Pipeline
    from qcd.ingest.stored_models import StoredModels
    from qcd.station import Station
    from qcd.store.database import Database

PATH = click.Path(path_type=Path)
# SQLite's integers end here.
ID = click.IntRange(1, 2**63 - 1)

condition_option = click.option("--condition", help="May be left out where there is only one.")
layout_option = click.option("--layout", type=PATH, help="Tones, such as CMYK, for readings that carry none.")
who_option = click.option("--who", default=getpass.getuser, help="For the record. Default: your user name.")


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
    print_json({"message": message}) if as_json else say(message)


class ListsByDefault(click.Group):
    """`qcd alerts --json` means `qcd alerts list --json`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_none = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if names_none and not ctx.resilient_parsing else args)
