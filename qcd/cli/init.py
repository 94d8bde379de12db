"""`qcd init`."""

import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click

from qcd.cli.output import json_option, print_json, say
from qcd.errors import InputError

_STARTER = """\
# qcd's configuration. Relative paths are relative to this file. config.example.toml shows every key.

# The database and the alert logs are kept here. Keep it on a local disk.
state_dir = "state"

# A condition is one press, paper, ink set and measurement mode. Add a table for each.
[conditions.coated]
mode = "{mode}"  # M0, M1, M2 or M3. A file that states no mode is taken to be in this one.

# A sheet fails if it is further from its reference than any of these. They are the defaults.
[conditions.coated.tolerances]
mean_de00 = {limits.mean_de00}
p95_de00 = {limits.p95_de00}
max_de00 = {limits.max_de00}
mean_rmse = {limits.mean_rmse}
density_change = {limits.density_change}  # of any one ink, up or down
tvi_change = {limits.tvi_change}  # dot gain, in points at 50 %
highlights_change = {limits.highlights_change}
shadows_change = {limits.shadows_change}

# The instrument's software saves to this folder. qcd only reads it.
[sources.isis]
driver = "folder"
path = {folder}
condition = "coated"
# layout = "strip.txt"   # nominal CMYK, for exports that carry none
# job_pattern = '^(\\d+)_'  # the job's name, here the digits that a file's name begins with
# overdue_minutes = 120  # alert when no sheet has come for this long

# To send alerts by e-mail, webhook or chat, give an Apprise URL. Try it with `qcd alerts test`.
# [channels.mail]
# url = {{ env = "QCD_MAIL_URL" }}

# The dashboard.
[web]
listen = "127.0.0.1:8765"
"""


# Enough to see which modes a shop exports.
_EXPORTS_LOOKED_AT = 12


@click.command()
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Watch this folder, to which the instrument saves. Without this, qcd makes a folder named exports.",
)
@click.option(
    "--mode",
    type=click.Choice(["M0", "M1", "M2", "M3"], case_sensitive=False),
    help="Judge in this mode. Without this it is M1, unless the folder's newest exports lack that.",
)
@json_option
def init(folder: Path | None, mode: str | None, as_json: bool) -> None:
    """Write a configuration for one export folder.

    The file is qcd.toml, and its comments explain it. An existing file is never overwritten.

    Example: qcd init --folder /mnt/isis/exports
    """
    from qcd.config import Tolerances

    given = click.get_current_context().find_root().params["config"]
    path = Path(given or os.environ.get("QCD_CONFIG") or "qcd.toml")
    exports = folder.absolute() if folder else path.parent / "exports"
    if os.path.lexists(path):
        raise InputError(f"{path} exists already, and was left as it is")
    if folder and not folder.is_dir():
        raise InputError(f"there is no folder {folder}: check its name, and that its share is mounted")
    for needed in (path.parent, exports):
        needed.mkdir(parents=True, exist_ok=True)
    mode = mode or _usual_mode(exports)
    # A JSON string is a TOML string too.
    quoted = json.dumps(str(exports) if folder else "exports", ensure_ascii=False)
    path.write_text(_STARTER.format(mode=mode, folder=quoted, limits=Tolerances()), encoding="utf-8")
    if as_json:
        print_json({"config": path, "exports": exports, "mode": mode})
        return
    say(f"Wrote {path}. qcd will watch {exports} and judge in {mode}.")
    say("Next, measure three good strips, and give their files to `qcd train`. Then start `qcd run`.")


def _usual_mode(folder: Path) -> str:
    from qcd.drivers.exports import list_files

    newest = sorted(list_files(folder, []), key=lambda file: file.stat().st_mtime)[-_EXPORTS_LOOKED_AT:]
    modes: Counter[str] = Counter()
    for file in newest:
        from qcd import formats  # an empty folder needs no numpy

        with suppress(InputError):
            modes.update(reading.mode for reading in formats.read_file(file) if reading.mode)
    return "M1" if "M1" in modes or not modes else max(sorted(modes), key=modes.__getitem__)
