"""`qcd backup` and `qcd restore`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_result
from qcd.errors import InputError


@click.command()
@click.argument("target", required=False, type=click.Path(readable=False))
@json_option
def backup(target: str | None, as_json: bool) -> None:
    """Copy the database, and verify the copy.

    This is safe while the daemon runs. TARGET is a new file or a folder. Without it, the copy goes to the
    configuration's backup.folder, or else to the folder `backups` in the state folder.

    Example: qcd backup /media/stick/
    """
    from qcd.config import DATABASE_NAME
    from qcd.store.backup import back_up, dated_name

    config = options.read_config()
    source = config.state_dir / DATABASE_NAME
    if not source.exists():
        options.open_reader(config)  # which tells a lost database from none yet
        raise InputError(f"there is nothing to back up yet: {source} does not exist")
    path = Path(target or config.backup.folder or config.state_dir / "backups")
    if not target or target.endswith(("/", "\\")) or path.is_dir():
        path = dated_name(path, datetime.now(UTC))
    elif path.exists():
        raise InputError(f"{path} exists already, and was left as it is")
    back_up(source, path)
    size = path.stat().st_size
    print_result(as_json, {"path": path, "bytes": size}, f"Wrote and verified {path} ({size / 1e6:.1f} MB).")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Put a backup in the database's place.

    Stop the daemon first. The database that is replaced is kept in the state folder, under another name.

    Example: qcd restore backups/qcd-20270301-020000Z.db
    """
    from qcd.host import presence
    from qcd.store.restoring import restore as restore_database

    state_dir = options.read_config().state_dir
    if presence.look(state_dir):
        raise InputError("stop the daemon first: it is using the database")
    state_dir.mkdir(parents=True, exist_ok=True)
    with presence.sole_daemon(state_dir):
        aside = restore_database(file, state_dir, datetime.now(UTC))
    kept = f" The database that was there is now {aside}." if aside else ""
    options.confirm(
        f"Restored {file}.{kept} Later exports that are still in their folders will be read again.", as_json
    )
