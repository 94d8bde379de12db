"""One sheet's verdict in the terminal."""

from collections.abc import Sequence

import click

from qcd.cli.output import cell, print_table, say
from qcd.config import Tolerances
from qcd.inks import ink_title
from qcd.quality.checks import result_of
from qcd.quality.diagnosis.records import Zone
from qcd.quality.diagnosis.wording import zone_list
from qcd.quality.records import Check, CheckKind, Findings, Spot
from qcd.quality.wording import check_title
from qcd.terms import Verdict
from qcd.text import printable
from qcd.views.sheet import WORST_PATCHES, Patch, SheetView

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "held": "blue"}
# From the tolerance below the reference, through the reference itself in the middle, to the tolerance above.
_KEYS = "▁▂▃▄▅▆█"
# With no more zones than this, each is drawn two characters wide and still fits a terminal.
_WIDE_ZONES = 34


def print_verdict(view: SheetView, most_patches: int = WORST_PATCHES, is_ok_sheet: bool = False) -> None:
    judgement, findings = view.judgement, view.judgement.findings
    advice = "This is the OK sheet, so the job is held to it." if is_ok_sheet else findings.correction
    click.secho(judgement.verdict.upper(), fg=_COLOURS[judgement.verdict], bold=True, nl=False)
    against = ", against the job's OK sheet" if findings.from_ok_sheet else ""
    say(f"  {view.patches} patches, {view.condition or 'no condition'}{against}")
    for line in filter(None, dict.fromkeys((*judgement.reasons, findings.diagnosis, advice, *findings.notices))):
        say(f"  {line}")
    if substrate := findings.substrate:
        say(
            f"  Absolute: {substrate.absolute}. With the paper's own change taken out: {substrate.corrected}, "
            f"mean ΔE00 {substrate.corrected_mean_de00:.2f}"
        )
    if judgement.verdict == Verdict.HELD:
        return
    for side in [side.findings for side in findings.sides] or [findings]:
        _print_inks(side)
    _print_section([_spot_row(spot) for spot in findings.spots])
    _print_section([_check_row(check) for check in findings.checks])
    if judgement.de00 is not None:
        click.echo("\nWorst patches:" if findings.from_ok_sheet is None else "\nFurthest from the baseline:")
        for patch in view.worst_patches(most_patches):
            _print_patch(patch)


def _print_section(rows: Sequence[dict[str, object]]) -> None:
    if rows:
        say("")
        print_table(rows)


def _print_inks(findings: Findings) -> None:
    moved = findings.from_ok_sheet or findings
    if findings.side:
        click.secho(f"\n{printable(findings.side.capitalize())}", bold=True)
    _print_section([
        {
            "ink": ink,
            "density": cell(change.density, 2),
            "aim": cell(change.reference_density, 2),
            "change": _signed(change.density_change, 3),
            "highlights": _signed(change.highlights_change, 1, "-"),
            "dot gain": _signed(change.tvi_change, 1),
            "shadows": _signed(change.shadows_change, 1, "-"),
        }
        for ink, change in moved.inks.items()
    ])  # fmt: skip
    if moved.zones:
        limits = (check.limit for check in findings.checks if check.kind is CheckKind.DENSITY)
        _print_keys(moved.zones, next(limits, Tolerances().density_change))


def _print_keys(zones: Sequence[Zone], limit: float) -> None:
    titles = {ink: printable(ink_title(ink)) for zone in zones for ink in zone.inks}
    margin, width = max(map(len, ("Zone", *titles.values()))) + 2, 2 if len(zones) <= _WIDE_ZONES else 1
    say("")
    say(f"Ink keys: {_KEYS[0]} is {limit:g} too light, {_KEYS[3]} is right, {_KEYS[-1]} is {limit:g} too heavy")
    say("Zone".ljust(margin) + "".join(str(zone.zone).ljust(4 * width) for zone in zones[::4]).rstrip())
    for ink, title in titles.items():
        keys = {zone.zone: zone.inks[ink] for zone in zones if ink in zone.inks}
        drawn = [_key(keys[z.zone].density_change, limit, width) if z.zone in keys else " " * width for z in zones]
        densities = [key.density for key in keys.values()]
        said = [f"{min(densities):.2f} to {max(densities):.2f}"]
        for word, sign in (("heavy", 1), ("light", -1)):
            if out := [zone for zone, key in keys.items() if sign * key.density_change > limit]:
                said.append(f"{word} in {zone_list(out)}")
        click.echo(f"{title.ljust(margin)}{''.join(drawn)}  {', '.join(said)}")


def _key(change: float, limit: float, width: int) -> str:
    middle = len(_KEYS) // 2
    level = middle + round(middle * min(max(change / limit, -1), 1))
    return click.style(_KEYS[level] * width, fg=_COLOURS[result_of(change, limit)])


def _signed(value: float | None, decimals: int, absent: str = "not evaluated") -> str:
    return absent if value is None else f"{value:+z.{decimals}f}"


def _spot_row(spot: Spot) -> dict[str, object]:
    return {
        "spot": spot.name if spot.side is None else f"{spot.name} ({spot.side})",
        "density": spot.density,
        "ΔE00": spot.de00,
        "against": spot.reference,
        "result": "not judged" if spot.de00 is None else spot.verdict.value + " (missing)" * spot.missing,
    }


def _check_row(check: Check) -> dict[str, object]:
    result = check.result + ("" if check.binding else " (informative)")
    return {"limit": check_title(check), "value": cell(check.value), "tolerance": cell(check.limit), "result": result}


def _print_patch(patch: Patch) -> None:
    for swatch in filter(None, (patch.predicted_swatch or None, patch.swatch)):
        red, green, blue = bytes.fromhex(swatch[1:])
        click.secho("   ", bg=(red, green, blue), nl=False)
    names = ("" if max(map(len, patch.tones)) == 1 else "/").join(patch.tones)
    tones = "/".join("-" if tone is None else f"{tone:g}" for tone in patch.tones.values())
    place = "" if patch.zone is None else f" in zone {patch.zone}"
    say(f" ΔE00 {cell(patch.de00, 2):>5}  patch {patch.id}{place}, {names} {tones}")
