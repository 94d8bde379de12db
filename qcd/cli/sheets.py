"""`qcd sheets`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import cell, json_option, print_json, print_rows, print_table, say
from qcd.errors import InputError

_COLUMNS = ("sheet_id", "measured_at", "condition", "job", "role", "verdict", "mean_de00", "file_name", "reason")
_FACTS = {
    "sheet_id": "Sheet",
    "file_name": "File",
    "measured_at": "Measured",
    "job": "Job",
    "role": "Role",
    "mode": "Mode",
    "instrument": "Instrument",
    "baseline_version": "Baseline version",
    "excluded": "Excluded from training",
    "ok_mean_de00": "Mean ΔE00 from the OK sheet",
}


@click.group(cls=options.ListsByDefault)
def sheets() -> None:
    """List and show sheets, or correct their record."""


@sheets.command("list")
@options.only_condition_option
@options.only_job_option
@options.only_verdict_option
@options.limit_option(20)
@json_option
def list_sheets(condition: str | None, job: str | None, verdict: str | None, limit: int, as_json: bool) -> None:
    """List the latest sheets.

    Example: qcd sheets list --verdict held
    """
    from qcd.store import views

    with options.open_reader(options.read_config()).reading() as connection:
        found = views.latest_sheets(connection, limit, condition=condition, job=job, verdict=verdict)
    print_rows(found[::-1], as_json, _COLUMNS, "There are no such sheets.")


@sheets.command()
@options.limit_option(20)
@json_option
def rejected(limit: int, as_json: bool) -> None:
    """List the files that could not be read, and say why.

    Example: qcd sheets rejected
    """
    from qcd.store import views

    with options.open_reader(options.read_config()).reading() as connection:
        found = views.standing_rejections(connection, limit)[::-1]
    print_rows(found, as_json, views.RejectedRow.__struct_fields__, "No file was rejected.")


@sheets.command()
@click.argument("sheet_id", type=options.number)
@click.option(
    "--patches", type=options.number, default=10, show_default=True, help="Show this many of the worst patches."
)
@json_option
def show(sheet_id: int, patches: int, as_json: bool) -> None:
    """Show one sheet's inks, limits and worst patches.

    Each patch has two swatches: the predicted colour, and then the measured one.

    Example: qcd sheets show 12
    """
    from qcd.cli.verdict import print_verdict
    from qcd.views.sheet import stored_view

    view = stored_view(options.open_models(options.read_config()), sheet_id)
    facts = view.as_json(patches)
    if as_json:
        print_json(facts)
        return
    for name, label in _FACTS.items():
        if facts[name] is not None:
            say(f"{label}: {cell(facts[name], 2)}")
    say("")
    print_verdict(view, patches, is_ok_sheet=view.record.ok_marked_at is not None)
    if len(view.history) > 1:
        say("")
        print_table(view.history, view.history[0].__struct_fields__)


@sheets.command()
@click.argument("sheet_ids", nargs=-1, type=options.number)
@click.option("--job", help="Write every sheet of this job.")
@click.option(
    "--to", "folder", type=options.PATH, default=".", help="Write to this folder, in place of the current one."
)
@json_option
def raw(sheet_ids: tuple[int, ...], job: str | None, folder: Path, as_json: bool) -> None:
    """Write out sheets' files exactly as they arrived.

    Example: qcd sheets raw --job 4711 --to complaint/
    """
    from qcd.store import files

    written = []
    with options.open_reader(options.read_config()).reading() as connection:
        found = files.of_sheets(connection, sheet_ids, job)
        if not found:
            raise InputError("no such sheets were found: give their numbers, or --job")
        folder.mkdir(parents=True, exist_ok=True)
        for file in found:
            target = folder / f"{file.sheet_id}-{file.id}-{Path(file.name).name[-200:]}"
            target.write_bytes(files.file_bytes(connection, file.id) or b"")
            written.append({"sheet_id": file.sheet_id, "path": target})
    print_rows(written, as_json, ("sheet_id", "path"))


@sheets.command()
@click.argument("sheet_id", type=options.number)
@options.required_note_option
@options.who_option
@json_option
def exclude(sheet_id: int, note: str, who: str, as_json: bool) -> None:
    """Keep a sheet out of training.

    Its verdict still counts.

    Example: qcd sheets exclude 12 --note 'still wet'
    """
    from qcd.store.sheets import exclude_sheet

    with options.open_station(options.read_config()).transaction() as tx:
        exclude_sheet(tx.connection, sheet_id, f"{note} ({who})")
    options.confirm(f"Sheet {sheet_id} is excluded from training.", as_json)


@sheets.command()
@click.argument("sheet_id", type=options.number)
@click.option("--clear", is_flag=True, help="Remove the mark instead.")
@options.note_option
@options.who_option
@json_option
def ok(sheet_id: int, clear: bool, note: str, who: str, as_json: bool) -> None:
    """Mark a sheet as its job's OK sheet.

    The job's later pulls are judged against that sheet.

    Example: qcd sheets ok 12
    """
    corrections = options.open_corrections(options.read_config(), who)
    options.confirm((corrections.clear_ok if clear else corrections.mark_ok)(sheet_id, note), as_json)


@sheets.command()
@click.argument("sheet_id", type=options.number)
@options.required_note_option
@options.who_option
@json_option
def void(sheet_id: int, note: str, who: str, as_json: bool) -> None:
    """Void a sheet that should not count.

    It stays on record, but is left out of every score, trend and training.

    Example: qcd sheets void 12 --note 'a waste sheet'
    """
    options.confirm(options.open_corrections(options.read_config(), who).void(sheet_id, note), as_json)


@sheets.command()
@click.argument("sheet_id", type=options.number)
@click.option("--job", required=True, help="Name the job that it belongs to.")
@options.note_option
@options.who_option
@json_option
def move(sheet_id: int, job: str, note: str, who: str, as_json: bool) -> None:
    """File a sheet under another job.

    Example: qcd sheets move 12 --job 4712
    """
    options.confirm(options.open_corrections(options.read_config(), who).move(sheet_id, job, note), as_json)


@sheets.command()
@click.argument("number", type=options.number, metavar="ID")
@click.option("--file", "is_file", is_flag=True, help="ID is a rejected file's number, and not a sheet's.")
@options.note_option
@options.who_option
@json_option
def dismiss(number: int, is_file: bool, note: str, who: str, as_json: bool) -> None:
    """Dismiss a held sheet or a rejected file.

    It leaves the dashboard's list of those that need attention.

    Example: qcd sheets dismiss 12
    """
    corrections = options.open_corrections(options.read_config(), who)
    options.confirm((corrections.dismiss_file if is_file else corrections.dismiss_sheet)(number, note), as_json)


@sheets.command()
@click.argument("sheet_ids", nargs=-1, type=options.number)
@click.option("--held", is_flag=True, help="Judge every held sheet again.")
@click.option("--condition", help="Move the sheets to this condition.")
@options.layout_option
@json_option
def rejudge(sheet_ids: tuple[int, ...], held: bool, condition: str | None, layout: Path | None, as_json: bool) -> None:
    """Judge stored sheets again.

    The earlier judgements stay on record.

    Example: qcd sheets rejudge 31 32 --condition coated-m0
    """
    from qcd.ingest import rejudging
    from qcd.store import sheets as stored

    if not (sheet_ids or held):
        raise InputError("give the sheets' numbers, or --held")
    config = options.read_config()
    pipeline = options.open_pipeline(config)
    with pipeline.station.reading() as connection:
        chosen = list(dict.fromkeys([*sheet_ids, *(stored.held(connection) if held else ())]))
        for sheet_id in sheet_ids:
            stored.get_sheet(connection, sheet_id)  # an unknown one stops them all
    target = condition and config.condition_named(condition)
    receipts = rejudging.rejudge(pipeline.standards, chosen, condition=target, layout=layout)
    columns = ("sheet_id", "file_name", "result", "mean_de00", "reason")
    print_rows([vars(receipt) for receipt in receipts], as_json, columns, "No sheet is held.")
