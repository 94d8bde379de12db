"""`qcd alerts`."""

import time

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_rows, say
from qcd.errors import InputError

_COLUMNS = ("alert_id", "opened_at", "state", "severity", "condition", "kind", "message")
_FOLLOW_SECONDS = 0.5

alert_argument = click.argument("alert_id", type=options.number)


@click.group(cls=options.ListsByDefault)
def alerts() -> None:
    """List alerts, answer them, or test the channels."""


@alerts.command("list")
@click.option("--open", "only_open", is_flag=True, help="List only the open alerts.")
@options.only_condition_option
@options.limit_option(50)
@json_option
def list_alerts(only_open: bool, condition: str | None, limit: int, as_json: bool) -> None:
    """List the open alerts, then the latest resolved ones.

    Example: qcd alerts list --open
    """
    from qcd.store import views

    with options.open_reader(options.read_config()).reading() as connection:
        found = views.latest_alerts(connection, limit, only_open, condition=condition)
    print_rows(found, as_json, _COLUMNS, "There are no alerts.")


@alerts.command()
@json_option
def follow(as_json: bool) -> None:
    """Print what happens to alerts, as it happens.

    It begins with the last ten events, and goes on until you press Ctrl-C.

    Example: qcd alerts follow
    """
    from qcd.alerts import logs
    from qcd.store.alerts import events_after, newest_event

    database = options.open_station(options.read_config()).database
    with database.reading() as connection:
        shown = newest_event(connection) - 10
    while True:
        with database.reading() as connection:
            events = events_after(connection, shown)
        for event in events:
            say(logs.json_line(event) if as_json else logs.text_line(event))
            shown = event.id
        time.sleep(_FOLLOW_SECONDS)


@alerts.command()
@alert_argument
@click.option("--note", default="", help="Say what was done, for the record.")
@options.who_option
@json_option
def acknowledge(alert_id: int, note: str, who: str, as_json: bool) -> None:
    """Stop an alert's reminders.

    The alert stays open until its fault has gone.

    Example: qcd alerts acknowledge 7 --note 'washed the blanket'
    """
    with options.open_station(options.read_config()).transaction() as tx:
        tx.alerts.acknowledge(alert_id, who, note)
    options.confirm(f"Alert {alert_id} is acknowledged.", as_json)


@alerts.command()
@alert_argument
@click.option("--until", required=True, help="End at a time such as 2027-03-01T06:00, or after a span such as 2h.")
@options.note_option
@options.who_option
@json_option
def silence(alert_id: int, until: str, note: str, who: str, as_json: bool) -> None:
    """Stop an alert's messages for a while.

    The silence ends early if another fault appears.

    Example: qcd alerts silence 7 --until 2h
    """
    from qcd.text import local_time, parse_time

    with options.open_station(options.read_config()).transaction() as tx:
        end = parse_time(until, tx.now, ahead=True)
        tx.alerts.silence(alert_id, end, who, note)
    options.confirm(f"Alert {alert_id} is silenced until {local_time(end)}.", as_json)


@alerts.command()
@alert_argument
@options.who_option
@json_option
def unsilence(alert_id: int, who: str, as_json: bool) -> None:
    """Lift an alert's silence.

    Example: qcd alerts unsilence 7
    """
    with options.open_station(options.read_config()).transaction() as tx:
        tx.alerts.lift_silence(alert_id, who)
    options.confirm(f"Alert {alert_id} is no longer silenced.", as_json)


@alerts.command()
@alert_argument
@options.required_note_option
@options.who_option
@json_option
def close(alert_id: int, note: str, who: str, as_json: bool) -> None:
    """Close an alert by hand.

    If its fault goes on, a new alert opens.

    Example: qcd alerts close 7 --note 'job ended'
    """
    with options.open_station(options.read_config()).transaction() as tx:
        tx.alerts.close(alert_id, who, note)
    options.confirm(f"Alert {alert_id} is closed.", as_json)


@alerts.command("test")
@click.option("--channel", "only", help="Test only this channel.")
@json_option
def test_channels(only: str | None, as_json: bool) -> None:
    """Send a test message through each channel.

    The exit code is 1 if a channel fails.

    Example: qcd alerts test --channel mail
    """
    from qcd.alerts.channels import Message, Sender
    from qcd.config.loading import nearest

    channels = options.read_config().channels
    if not channels:
        raise InputError("no channel is configured: add a [channels.NAME] table with its url")
    if only is not None and only not in channels:
        raise InputError(f"no channel {only!r}; {nearest(only, channels)}")
    senders = {name: Sender(name, channel) for name, channel in channels.items() if only in (None, name)}
    message = Message("info", "qcd: test message", "Alerts from qcd will reach you here.")
    failures = {name: sender.send(message) for name, sender in senders.items()}
    print_rows([{"channel": name, "sent": not why, "problem": why} for name, why in failures.items()], as_json)
    click.get_current_context().exit(int(any(failures.values())))
