"""One sheet's verdict in the terminal."""

import click

from qcd.cli.output import cell, print_table, say
from qcd.quality.records import Check
from qcd.views.sheet import WORST_PATCHES, Patch, SheetView

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "held": "blue"}


def print_verdict(view: SheetView, most_patches: int = WORST_PATCHES) -> None:
    judgement, findings = view.judgement, view.judgement.findings
    click.secho(judgement.verdict.upper(), fg=_COLOURS[judgement.verdict], bold=True, nl=False)
    say(f"  {view.patches} patches, {view.condition or 'no condition'}")
    for line in filter(
        None, dict.fromkeys((*judgement.reasons, findings.diagnosis, findings.correction, *findings.notices))
    ):
        say(f"  {line}")
    if substrate := findings.substrate:
        say(
            f"  Absolute: {substrate.absolute}. With the paper's own change taken out: {substrate.corrected}, "
            f"mean ΔE00 {substrate.corrected_mean_de00:.2f}"
        )
    if judgement.verdict == "held":
        return
    inks = [
        {
            "ink": ink,
            "density": _signed(change.density_change, 3),
            "dot gain": _signed(change.tvi_change, 1),
        }
        for ink, change in judgement.inks.items()
    ]
    limits = [
        {
            "limit": check.name,
            "value": check.value,
            "tolerance": check.limit,
            "result": _result(check),
        }
        for check in findings.checks
    ]
    for table in (inks, limits):
        say("")
        print_table(table)
    click.echo("\nWorst patches:")
    for patch in view.worst_patches(most_patches):
        _print_patch(patch)


def _signed(value: float | None, decimals: int) -> str:
    return "not evaluated" if value is None else f"{value:+.{decimals}f}"


def _result(check: Check) -> str:
    return str(check.result) + ("" if check.binding else " (informative)")


def _print_patch(patch: Patch) -> None:
    for swatch in filter(None, (patch.predicted_swatch or None, patch.swatch)):
        red, green, blue = bytes.fromhex(swatch[1:])
        click.secho("   ", bg=(red, green, blue), nl=False)
    cmyk = "/".join(f"{value:g}" for value in patch.cmyk)
    say(f" ΔE00 {cell(patch.de00):>5}  patch {patch.id}, CMYK {cmyk}")
