"""`qcd jobs`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import Row, cells, json_option, print_json, print_rows, print_table, say
from qcd.errors import InputError

_COLUMNS = (
    "job",
    "condition",
    "first_at",
    "last_at",
    "sheets",
    "make_ready",
    "within_tolerance",
    "ok_sheet_id",
    "outcome",
)
_INK_COLUMNS = ("name", "side", "density", "reference_density", "tvi_change", "mean_de00", "max_de00")
_PULL_COLUMNS = ("sheet_id", "measured_at", "role", "verdict", "mean_de00", "ok_mean_de00", "file_name")

only_condition_option = click.option("--condition", help="Only its sheets under this condition.")


@click.group(cls=options.ListsByDefault)
def jobs() -> None:
    """List, show, export and delete jobs, or say which inks one prints."""


@jobs.command("list")
@click.option("--search", help="Any part of the name, in any case.")
@click.option("--condition")
@click.option("--limit", type=options.ID, default=50, show_default=True)
@json_option
def list_jobs(search: str | None, condition: str | None, limit: int, as_json: bool) -> None:
    """The latest jobs, with their outcomes. Example: qcd jobs list --search müller"""
    from qcd.store.jobs import latest_jobs

    with options.open_reader(options.read_config()).reading() as connection:
        found = latest_jobs(connection, limit, search=search, condition=condition)
    print_rows(found[::-1], as_json, _COLUMNS, "No jobs. A source's job_pattern finds them in its files' names.")


@jobs.command()
@click.argument("job")
@only_condition_option
@json_option
def show(job: str, condition: str | None, as_json: bool) -> None:
    """One job: its outcome, its pulls, and what people did to its record. Example: qcd jobs show 4711"""
    from qcd.store import selection
    from qcd.store.jobs import corrections_of
    from qcd.views.job import job_views

    station = options.open_station_to_read(options.read_config())
    views = job_views(station, job, condition)
    with station.reading() as connection:
        pulls = selection.drift_rows(connection, selection.Selection(condition, job))[::-1]
        corrections = corrections_of(connection, job)
    if as_json:
        print_json({**cells(views[0].row), "conditions": views, "pulls": pulls, "corrections": corrections})
        return
    for view in views:
        print_table([view.row], _COLUMNS)
        say("")
        print_table([_in_hundredths(ink) for ink in view.inks], _INK_COLUMNS)
        if rule := view.run_rule:
            say(f"{rule.sheets_within} of {rule.sheets} pulls met every limit for a run, and {rule.share:g} % must.")
        say("")
    print_table(pulls, _PULL_COLUMNS)
    if corrections:
        say("")
        print_table(corrections, ("time", "who", "message", "note"))


@jobs.command()
@click.argument("job")
@click.option(
    "--output", "-o", type=options.PATH, help="CSV for .csv, CxF3 for .cxf, else CGATS. Default: CSV to stdout."
)
@only_condition_option
@json_option
def export(job: str, output: Path | None, condition: str | None, as_json: bool) -> None:
    """Write every pull's patches, with Lab, spectra and absolute densities.

    Example: qcd jobs export 4711 --output 4711.csv
    """
    from qcd import formats
    from qcd.views.exporting import job_pulls

    if as_json and output is None:
        raise InputError("--json needs --output")
    config = options.read_config()
    with options.open_reader(config).reading() as connection:
        pulls = job_pulls(connection, config, job, condition)
    data = formats.write_pulls(pulls, output.suffix.lower() if output else ".csv")
    if output is None:
        click.echo(data, nl=False)
        return
    output.write_bytes(data)
    print_json({"path": output.absolute(), "pulls": len(pulls)}) if as_json else say(
        f"Wrote {len(pulls)} pulls to {output}."
    )


@jobs.command()
@click.argument("job")
@click.argument("names", nargs=-1, metavar="[INK]...")
@options.condition_option
@options.who_option
@json_option
def inks(job: str, names: tuple[str, ...], condition: str | None, who: str, as_json: bool) -> None:
    """Say which inks a job prints, or name none for all. The patches of the others are set aside.

    Example: qcd jobs inks 4711 K 'PANTONE 185 C'
    """
    config = options.read_config()
    options.confirm(
        options.open_corrections(config, who).declare_inks(config.condition_named(condition), job, names), as_json
    )


@jobs.command()
@click.argument("job")
@click.option("--note", default="", help="Why.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@only_condition_option
@options.who_option
@json_option
def delete(job: str, note: str, yes: bool, condition: str | None, who: str, as_json: bool) -> None:
    """Delete a job's sheets and qcd's copies of their files, for good. They are not read in again.

    Exports that are still in a folder, backups, and the alert logs are left as they are.

    Example: qcd jobs delete 4711 --note 'the customer asked'
    """
    from qcd.store.jobs import sheet_ids_of

    config = options.read_config()
    with options.open_reader(config).reading() as connection:
        count = len(sheet_ids_of(connection, job, condition))
    if count and not yes:
        click.confirm(f"Delete the job {job!r} with its {count} sheets, for good?", abort=True, err=True)
    options.confirm(options.open_corrections(config, who).delete_job(job, condition, note), as_json)


def _in_hundredths(row: Row) -> Row:
    return {name: f"{value:z.2f}" if isinstance(value, float) else value for name, value in cells(row).items()}
