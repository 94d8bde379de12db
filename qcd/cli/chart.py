"""`qcd chart`."""

from pathlib import Path

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_result
from qcd.errors import InputError
from qcd.inks import CMYK, MOST_INKS, RGB, Inks, ink_title

_GAMUT_INKS = {"O": "Orange", "G": "Green", "V": "Violet", "R": "Red", "B": "Blue"}


@click.command()
@click.option(
    "--patches", required=True, type=click.IntRange(1), help="Use this many patches. 150 make a good model of CMYK."
)
@click.option(
    "--output",
    required=True,
    type=options.PATH,
    help="Write this file. Name it .ti1 for Argyll or .pxf for i1Profiler. Any other name gives CGATS.",
)
@click.option("--from", "source", type=options.PATH, metavar="LAYOUT", help="Choose among this file's patches.")
@click.option("--inks", help="Use these inks in place of CMYK, such as K, RGB or C,M,Y,K,Orange.")
@click.option(
    "--ink-limit", type=click.FloatRange(100, 100 * MOST_INKS), help="Keep the total ink at or below this percentage."
)
@json_option
def chart(
    patches: int, output: Path, source: Path | None, inks: str | None, ink_limit: float | None, as_json: bool
) -> None:
    """Design a chart to print for training.

    qcd chooses the colours from which the model learns most. It needs no configuration.

    Example: qcd chart --patches 150 --ink-limit 320 --output chart.ti1
    """
    if source and inks is not None:
        raise InputError("a layout has its own inks: give either --from or --inks")
    options.check_output(output, source)
    named = CMYK if inks is None else _inks(inks)

    from qcd import formats
    from qcd.models.design import choose_patches, design_chart

    if source:
        given = formats.read_layout(source).layout
        assert given is not None
        layout = choose_patches(given, patches, ink_limit)
    else:
        layout = design_chart(named, patches, ink_limit)
    output.write_bytes(formats.write_layout(layout, output.suffix.lower()))
    message = f"Wrote {len(layout)} patches of {', '.join(layout.inks)} to {output}."
    print_result(as_json, {"output": output, "inks": layout.inks, "patches": len(layout)}, message)


def _inks(text: str) -> Inks:
    """With the process inks first, as files have them."""
    letters = text.strip().upper()
    if letters.replace(",", "").replace(" ", "") == "".join(RGB):
        return RGB
    # Such as CMYKOGV.
    is_letters = letters.isalpha() and set(letters) <= {*CMYK, *_GAMUT_INKS} and letters[0] in CMYK
    names = [_GAMUT_INKS.get(letter, letter) for letter in letters] if is_letters else text.split(",")
    process = {name.upper(): ink for ink in CMYK for name in (ink, ink_title(ink))}
    inks = [process.get(name.strip().upper(), name.strip()) for name in names]
    if not all(inks) or len({ink.casefold() for ink in inks}) < len(inks) or len(inks) > MOST_INKS:
        raise InputError(f"--inks needs 1 to {MOST_INKS} different names, such as C,M,Y,K,Orange, not {text!r}")
    return tuple(sorted(inks, key=lambda ink: CMYK.index(ink) if ink in CMYK else len(CMYK)))
