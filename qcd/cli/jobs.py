"""`qcd jobs`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcd.cli import options
from qcd.cli.output import Row, cells, json_option, print_json, print_result, print_rows, print_table, say
from qcd.errors import InputError

if TYPE_CHECKING:
    from qcd.store.pages import ListedJob

_COLUMNS = (
    "job",
    "condition",
    "first_at",
    "last_at",
    "sheets",
    "make_ready",
    "within_tolerance",
    "ok_sheets",
    "outcome",
)
_INK_COLUMNS = ("name", "side", "density", "reference_density", "tvi_change", "mean_de00", "max_de00")
_PULL_COLUMNS = ("sheet_id", "measured_at", "role", "verdict", "mean_de00", "ok_mean_de00", "file_name")


@click.group(cls=options.ListsByDefault)
def jobs() -> None:
    """List, show, export or delete jobs."""


@jobs.command("list")
@click.option("--search", help="List only jobs with this text in their name, in upper or lower case.")
@options.only_condition_option
@options.limit_option(50)
@json_option
def list_jobs(search: str | None, condition: str | None, limit: int, as_json: bool) -> None:
    """List the latest jobs and their outcomes.

    Example: qcd jobs list --search müller
    """
    from qcd.store.jobs import latest_jobs
    from qcd.store.pages import with_ok_sheets

    with options.open_reader(options.read_config()).reading() as connection:
        newest_first = latest_jobs(connection, limit, search=search, condition=condition)
        found = [with_ok_sheets(connection, job) for job in reversed(newest_first)]
    empty = "No job was found. A source's job_pattern finds jobs in the names of its files."
    print_rows(found if as_json else list(map(_job_line, found)), as_json, _COLUMNS, empty)


@jobs.command()
@click.argument("job")
@options.only_condition_option
@json_option
def show(job: str, condition: str | None, as_json: bool) -> None:
    """Show one job's outcome, inks, pulls and corrections.

    Example: qcd jobs show 4711
    """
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
        print_table([_job_line(view.row)], _COLUMNS)
        say("")
        print_table(view.inks, _INK_COLUMNS, decimals=2)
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
    "--output",
    "-o",
    type=options.PATH,
    help="Write this file: .csv, .cxf for CxF3, or any other name for CGATS. Without this, CSV is printed.",
)
@options.only_condition_option
@json_option
def export(job: str, output: Path | None, condition: str | None, as_json: bool) -> None:
    """Write all of a job's measurements to one file.

    Each patch of each pull has its Lab, spectrum and absolute densities.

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
    print_result(as_json, {"path": output.absolute(), "pulls": len(pulls)}, f"Wrote {len(pulls)} pulls to {output}.")


@jobs.command()
@click.argument("job")
@click.argument("names", nargs=-1, metavar="[INK]...")
@options.condition_option
@options.who_option
@json_option
def inks(job: str, names: tuple[str, ...], condition: str | None, who: str, as_json: bool) -> None:
    """Say which inks a job prints.

    Patches of any other ink are then set aside. Name no ink to go back to all of them.

    Example: qcd jobs inks 4711 K 'PANTONE 185 C'
    """
    from qcd.store.jobs import job_rows

    config = options.read_config()
    with options.open_reader(config).reading() as connection:
        printed_under = [row.condition for row in job_rows(connection, job) if row.condition]
    condition = config.condition_named(condition or (printed_under[0] if len(printed_under) == 1 else None))
    options.confirm(options.open_corrections(config, who).declare_inks(condition, job, names), as_json)


@jobs.command()
@click.argument("job")
@options.note_option
@options.yes_option
@options.only_condition_option
@options.who_option
@json_option
def delete(job: str, note: str, yes: bool, condition: str | None, who: str, as_json: bool) -> None:
    """Delete a job for good.

    Its sheets and qcd's copies of their files are removed, and are not read in again. The exports in your folders, your
    backups, the alert logs and any model that has learned from its sheets are left as they are.

    Example: qcd jobs delete 4711 --note 'the customer asked'
    """
    from qcd.store.jobs import conditions_of, sheet_ids_of

    config = options.read_config()
    with options.open_reader(config).reading() as connection:
        is_known, count = conditions_of(connection, job, condition), len(sheet_ids_of(connection, job, condition))
    if is_known and not yes:
        click.confirm(f"Delete the job {job!r} with its {count} sheets, for good?", abort=True, err=True)
    options.confirm(options.open_corrections(config, who).delete_job(job, condition, note), as_json)


def _job_line(job: "ListedJob") -> Row:
    marks = [f"{mark.sheet_id} ({mark.side})" if mark.side else str(mark.sheet_id) for mark in job.ok_sheets]
    outcome = "failed in make-ready" if job.failed_in_make_ready else job.outcome
    return {**cells(job), "ok_sheets": ", ".join(marks) or None, "outcome": outcome}
