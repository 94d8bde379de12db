"""`qcd hub`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from qcd.cli import options
from qcd.cli.output import cell, json_option, print_json, print_table, progress, say
from qcd.errors import InputError
from qcd.text import parse_time

if TYPE_CHECKING:
    from qcd.hub.comparison import StationSummary
    from qcd.hub.connection import Hub

_url_option = click.option("--url", help="Use this hub, such as postgresql:///qcd, in place of the configuration's.")
_reader_option = click.option(
    "--reader", is_flag=True, help="NAME is no station, but a user that only reads, such as Grafana."
)


@click.group()
def hub() -> None:
    """Gather several stations in one PostgreSQL database."""


def _hub(url: str | None) -> "Hub":
    from qcd.hub.connection import Hub

    return Hub(url) if url else Hub.of(options.read_config().hub)


@hub.command()
@click.option(
    "--take-over",
    is_flag=True,
    help="Replace the station that has this name on the hub, and delete the rows that only it had.",
)
@json_option
def sync(take_over: bool, as_json: bool) -> None:
    """Send the hub whatever it does not have yet.

    A running daemon does this by itself.

    Example: qcd hub sync
    """
    from qcd.hub.connection import Hub
    from qcd.hub.sending import Sender

    config = options.read_config()
    target, database = Hub.of(config.hub), options.open_reader(config)
    if database.path is None or config.hub.station is None:
        raise InputError(f"{config.state_dir} has no database yet, so there is nothing to forward")
    sent = Sender(target, config.hub.station, database).send_all(take_over)
    if as_json:
        print_json({"station": config.hub.station, "sheets": sent.sheets, "alerts": sent.alerts})
    else:
        say(f"The hub is up to date with {config.hub.station}. Sheets sent: {sent.sheets}. Alerts sent: {sent.alerts}.")


@hub.command()
@click.option("--since", default="7d", show_default=True, help="Start at this time, or so long ago, such as 24h.")
@_url_option
@json_option
def status(since: str, url: str | None, as_json: bool) -> None:
    """Compare the stations and their conditions.

    The exit code is 1 if a station has gone silent.

    Example: qcd hub status --since 24h
    """
    from qcd.hub.comparison import compare

    comparison = compare(_hub(url), parse_time(since, datetime.now(UTC)))
    if as_json:
        print_json(comparison)
    elif comparison.stations:
        print_table([line for station in comparison.stations for line in _lines(station)], _COLUMNS)
    else:
        progress("The hub has no station yet: run `qcd hub add NAME`.")
    click.get_current_context().exit(int(any(station.is_silent for station in comparison.stations)))


_COLUMNS = ("station", "state", "last seen", "condition", "open alerts", "sheets", "within tolerance", "worst ink")


def _lines(station: "StationSummary") -> Iterator[dict[str, object]]:
    """One for the whole station, then one for each condition."""
    state = "SILENT" if station.is_silent else "catching up" if station.is_catching_up else "up"
    seen = cell(station.last_seen_at) if station.last_seen_at else "never"
    values: list[tuple[object, ...]] = [(station.station, state, seen, "(all)", station.open_alerts, "", "", "")]
    for one in station.conditions:
        share = None if one.within_tolerance is None else f"{100 * one.within_tolerance:.1f} %"
        values.append((station.station, state, "", one.condition, one.open_alerts, one.sheets, share, one.worst_ink))
    return (dict(zip(_COLUMNS, line, strict=True)) for line in values)


@hub.command()
@_url_option
@json_option
def init(url: str | None, as_json: bool) -> None:
    """Make the hub's tables and views in a database.

    Connect as the database's owner. It is safe to run this again.

    Example: qcd hub init --url postgresql:///qcd
    """
    from qcd.hub import setup

    setup.initialise(_hub(url))
    options.confirm("The hub is ready. Next, run `qcd hub add NAME` for each station.", as_json)


@hub.command()
@click.argument("name")
@_reader_option
@click.option("--new-password", is_flag=True, help="Give an existing NAME a new password. Its old URL stops working.")
@_url_option
@json_option
def add(name: str, reader: bool, new_password: bool, url: str | None, as_json: bool) -> None:
    """Give a station or a reader access, and print its URL.

    Example: qcd hub add leeds-1 --url postgresql:///qcd
    """
    from qcd.config.loading import check_name
    from qcd.hub import setup

    check_name(name, "NAME")
    made = setup.add(_hub(url), name, reader, new_password)
    if as_json:
        print_json({"name": name, "url": made})
        return
    progress("This URL holds a password, and is shown only once. Check that its host is the server's name.")
    say(made)


@hub.command()
@click.argument("name")
@_reader_option
@options.yes_option
@_url_option
@json_option
def remove(name: str, reader: bool, yes: bool, url: str | None, as_json: bool) -> None:
    """Remove a station or a reader from the hub.

    Everything that a station has sent is deleted from the hub too.

    Example: qcd hub remove leeds-1 --url postgresql:///qcd
    """
    from qcd.hub import setup

    target = _hub(url)
    if not (yes or reader):
        click.confirm(f"Delete every sheet, job and alert of {name} from the hub?", abort=True, err=True)
    setup.remove(target, name, reader)
    options.confirm(f"{name} was removed from the hub.", as_json)
