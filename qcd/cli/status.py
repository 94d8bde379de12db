"""`qcd status`."""

from typing import TYPE_CHECKING

import click

from qcd.cli import options
from qcd.cli.output import cell, cells, json_option, print_json, say

if TYPE_CHECKING:
    from qcd.views.status import ConditionStatus, Status

# 3 is the code that init systems give for a service that is not running.
_EXIT_CODES = {"ok": 0, "warning": 1, "critical": 1, "stopped": 3}
# Counting more would be slow, and would tell nobody anything new.
_MOST_HELD = 100


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether all is well.

    It shows the daemon, its sources, each condition's last sheet, the held sheets and the open alerts.

    The exit code is 0 if all is well, and 3 if the daemon is not running. It is 1 if a warning or a critical alert is
    open, if a source is down or catching up, or if a channel, a log or a scheduled task is failing.

    Example: qcd status
    """
    from qcd.store.sheets import still_held
    from qcd.views.status import read_status

    config = options.read_config()
    database = options.open_reader(config)
    state = read_status(config, database)
    # Apart from read_status, which the Press page calls twice a second.
    with database.reading() as connection:
        held = len(still_held(connection, _MOST_HELD))
    print_json({**cells(state), "held_sheets": held}) if as_json else _print_status(state, held)
    click.get_current_context().exit(_EXIT_CODES[state.health])


def _print_status(state: "Status", held: int) -> None:
    from qcd.views.doubts import DoubtKind

    daemon, alerts = state.daemon, state.open_alerts
    running = "the daemon is running" if daemon.running else "the daemon is not running"
    say(f"{state.health.upper()}: {running}; {len(alerts)} open alert{'s' * (len(alerts) != 1)}")
    if daemon.dashboard:
        say(f"dashboard: {daemon.dashboard}")
    for name, source in state.sources.items():
        say(f"source {name}: {source.state}" + (f": {source.detail}" if source.detail else ""))
    for part, problem in state.problems.items():
        say(f"{part}: {problem}")
    for name, condition in state.conditions.items():
        say(f"condition {name}: {'; '.join(_describe(condition))}")
        for doubt in condition.doubts:
            # The others stand above, with their sources, or below as alerts.
            if doubt.kind in (DoubtKind.UNREADABLE, DoubtKind.WAITING):
                say(f"condition {name}: {doubt.text}")
    if held:
        count = "1 sheet is" if held == 1 else f"{held}{' or more' * (held == _MOST_HELD)} sheets are"
        say(f"{count} held, and not judged: `qcd sheets list --verdict held` says why")
    for alert in alerts:
        say(f"alert {alert.alert_id} ({alert.severity}, {alert.state}): {alert.message}")


def _describe(condition: "ConditionStatus") -> list[str]:
    last, parts = condition.last_sheet, ["no sheet yet"]
    if last is not None:
        figure = last.reason if last.verdict == "held" else f"mean ΔE00 {cell(last.mean_de00, 2)}"
        parts = [f"last sheet {cell(last.measured_at)}: {last.verdict}, {figure}"]
    if condition.baseline_version is None:
        return [
            *parts,
            "judged against its aim"
            if condition.has_aim
            else "no model yet: give `qcd train` three good strips or a chart",
        ]
    parts.append(f"baseline version {condition.baseline_version}, active {condition.active_version}")
    return (
        parts
        if condition.noise_learned
        else [*parts, "qcd is still learning how much this press varies, so it names only large trends"]
    )
