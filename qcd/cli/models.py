"""`qcd models`."""

import click

from qcd.cli import options
from qcd.cli.output import cell, cells, json_option, print_json, print_rows, print_table, say
from qcd.errors import InputError
from qcd.terms import ModelEvent

_COLUMNS = (
    "condition",
    "version",
    "created_at",
    "origin",
    "is_baseline",
    "is_active",
    "holdout_mean_de00",
    "de00_from_baseline",
)
_HISTORY = ("time", "condition", "event", "who", "message")


@click.group(cls=options.ListsByDefault)
def models() -> None:
    """List, compare and approve model versions."""


@models.command("list")
@options.only_condition_option
@json_option
def list_models(condition: str | None, as_json: bool) -> None:
    """List every model version.

    Example: qcd models list
    """
    from qcd.store import views

    with options.open_reader(options.read_config()).reading() as connection:
        found = views.versions_of(connection, condition=condition)
    print_rows(found, as_json, _COLUMNS, "There is no model yet. Train one with `qcd train`.")


@models.command()
@options.only_condition_option
@json_option
def history(condition: str | None, as_json: bool) -> None:
    """List every training, retraining, approval and note.

    Example: qcd models history
    """
    from qcd.store import views

    with options.open_reader(options.read_config()).reading() as connection:
        print_rows(views.history_of(connection, condition=condition), as_json, _HISTORY, "Nothing has happened yet.")


@models.command()
@click.argument("version", type=options.number)
@options.condition_option
@json_option
def show(version: int, condition: str | None, as_json: bool) -> None:
    """Show one version and its history.

    Example: qcd models show 2
    """
    from qcd.store import views

    config = options.read_config()
    condition = config.condition_named(condition)
    with options.open_reader(config).reading() as connection:
        found = views.versions_of(connection, condition=condition, version=version)
        events = views.history_of(connection, condition=condition, version=version)
    if not found:
        raise InputError(f"{condition} has no model version {version}")
    if as_json:
        print_json({**cells(found[0]), "history": events})
        return
    for name, value in cells(found[0]).items():
        say(f"{name:20} {cell(value)}")
    say("")
    print_table(events, _HISTORY)


@models.command()
@click.argument("old", type=options.number, required=False)
@click.argument("new", type=options.number, required=False)
@options.condition_option
@json_option
def compare(old: int | None, new: int | None, condition: str | None, as_json: bool) -> None:
    """Show how two versions differ.

    Without OLD and NEW, it compares the baseline with the active version.

    Example: qcd models compare 1 3
    """
    from qcd.views.comparing import compare_versions

    config = options.read_config()
    models = options.open_models(config)
    result = compare_versions(models, config.condition_named(condition), old, new)
    if as_json:
        print_json(result)
        return
    say(
        f"From version {result.old} to {result.new}, across all tones: "
        f"mean ΔE00 {result.mean_de00:.2f}, 95th percentile {result.p95_de00:.2f}, maximum {result.max_de00:.2f}"
    )
    print_table([{"ink": ink, **cells(change)} for ink, change in result.inks.items()])


@models.command()
@click.argument("version", type=options.number)
@options.condition_option
@options.who_option
@json_option
def promote(version: int, condition: str | None, who: str, as_json: bool) -> None:
    """Make a version the active one.

    The baseline does not change, and so no verdict does.

    Example: qcd models promote 3
    """
    from qcd.learning import registry

    config = options.read_config()
    with options.open_station(config).transaction() as tx:
        message = registry.promote(tx, config.condition_named(condition), version, who)
    options.confirm(message, as_json)


@models.command()
@options.condition_option
@options.who_option
@json_option
def rollback(condition: str | None, who: str, as_json: bool) -> None:
    """Go back to the version that was active before.

    Example: qcd models rollback
    """
    from qcd.learning import registry

    config = options.read_config()
    with options.open_station(config).transaction() as tx:
        message = registry.roll_back(tx, config.condition_named(condition), who)
    options.confirm(message, as_json)


@models.command()
@click.argument("version", type=options.number)
@click.option("--why", required=True, help="Say why, for the record.")
@options.condition_option
@options.who_option
@json_option
def approve(version: int, why: str, condition: str | None, who: str, as_json: bool) -> None:
    """Make a version the baseline.

    Later sheets are judged against it. The trends start again, and the alerts against the old baseline are closed.

    Example: qcd models approve 3 --why 'new blankets'
    """
    from qcd.learning import registry

    config = options.read_config()
    with options.open_station(config).transaction() as tx:
        message = registry.approve(tx, config.condition_named(condition), version, who, why)
    options.confirm(message, as_json)


@models.command()
@click.argument("text")
@options.condition_option
@options.who_option
@json_option
def note(text: str, condition: str | None, who: str, as_json: bool) -> None:
    """Record a change to the press.

    The dashboard's trends mark the time of the note.

    Example: qcd models note 'blankets changed'
    """
    from qcd.store import versions

    config = options.read_config()
    with options.open_station(config).transaction() as tx:
        condition = config.condition_named(condition)
        versions.add_event(tx.connection, condition, tx.now, ModelEvent.NOTED, who=who, message=text)
    options.confirm(f"The note is in the history of {condition}.", as_json)
