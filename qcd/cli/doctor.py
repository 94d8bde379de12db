"""`qcd doctor`."""

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, say


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, and say what to fix.

    It checks the configuration, permissions, sources, models, database and channels, but sends nothing and opens no
    port. Run it as the daemon's user, since it tests your own permissions. The exit code is 1 if it finds a problem.

    Example: qcd doctor
    """
    from qcd.views.doctor import examine
    from qcd.web.server import check_address

    findings = list(examine(options.config_path, check_address))
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            say(f"{finding.state.upper():8}{finding.check}: {finding.message}")
            if finding.fix:
                say(f"{'':8}Fix: {finding.fix}")
    click.get_current_context().exit(int(any(finding.state == "problem" for finding in findings)))
