"""A month in a pressroom, seeded: `python -m benchmarks.month [PART...] [--presses 0,1] [--scale 0.25]`.

The parts are alerts, starts, bars, inks and advice. Presses are numbered as in benchmarks/presses.py.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import advice, presses
from benchmarks.bench import table
from benchmarks.presses import Plant
from benchmarks.pressroom import (
    AT_THE_GRIPPER,
    NOISY,
    QUIET,
    RAMPS,
    USUAL,
    WANDERING,
    Month,
    Room,
    Score,
    Start,
    from_aim,
    from_chart,
    from_strips,
    play,
    score,
)
from qcd.simulator import layouts
from qcd.simulator.press import Press

# Three jobs on each working day.
JOBS = 64
# In density and points: the steps that must be named with job names, and without.
STEPS = {"small": (0.06, 2.5), "large": (0.12, 4.0)}
NAMING = {True: "yes", False: "no"}


def share(outcomes: Iterable[bool]) -> str:
    outcomes = list(outcomes)
    return f"{np.mean(outcomes):.1%} of {len(outcomes)}" if outcomes else ""


def false_alerts(found: Score) -> tuple[str, str]:
    return (
        f"{1000 * len(found.false_alerts) / found.steady_sheets:.2f}",
        f"{found.under_alert / found.steady_sheets:.1%}",
    )


def months(
    plant: Plant, jobs: int, noises: Sequence, steps: dict, start: Start = from_chart, ramps: int = 0
) -> list[Month]:
    """Each with a baseline of its own. Steps are laid over the months of usual noise, and ramps over noisy ones too."""
    return [
        play(
            Room(plant, noise, [number], start),
            jobs,
            steps if noise == USUAL else {},
            ramps * (noise in (USUAL, NOISY)),
        )
        for number, noise in enumerate(noises)
    ]


def alerts(plants: Sequence[Plant], scale: float) -> None:
    never_in, totals = [], {with_names: Score() for with_names in NAMING}

    def row(name: str, with_names: bool, found: Score) -> tuple[str, ...]:
        named = (share(found.named.get(kind, ())) for kind in ("small" if with_names else "large", *RAMPS))
        return name, NAMING[with_names], f"{found.steady_sheets:,}", *false_alerts(found), *named

    def rows() -> Iterator[tuple[str, ...]]:
        for plant in plants:
            noises = (USUAL, USUAL, QUIET, NOISY, WANDERING, AT_THE_GRIPPER)
            played = months(plant, round(JOBS * scale), noises, STEPS, ramps=8)
            never_in.extend(reported for month in played for reported in month.never_in)
            for with_names in NAMING:
                found = score(played, with_names)
                totals[with_names].add(found)
                yield row(plant.name, with_names, found)
        yield from (row("All", *total) for total in totals.items())

    ramps = (f"Ramp {kind}" for kind in RAMPS)
    table(("Press", "Job names", "Steady sheets", "False in 1,000", "Under an alert", "Step named", *ramps), rows())
    print(f"Jobs that never came in, reported: {share(never_in)}\n")


def _naming_row(name: str, played: list[Month], kind: str) -> tuple[str, ...]:
    found = [score(played, with_names) for with_names in NAMING]
    return name, *(cell for each in found for cell in (*false_alerts(each), share(each.named_alone.get(kind, ()))))


_NAMING_COLUMNS = ("False in 1,000", "Under an alert", "Named", "With no names: false", "Under an alert", "Named")


def starts(plants: Sequence[Plant], scale: float) -> None:
    rows = (
        _naming_row(
            f"{plant.name}, {title}",
            months(plant, round(JOBS * scale), (USUAL, NOISY), {"large": STEPS["large"]}, start),
            "large",
        )
        for title, start in (("three strips", from_strips), ("aim", from_aim))
        for plant in plants
    )
    table(("Start", *_NAMING_COLUMNS), rows)


def bars(_: Sequence[Plant], scale: float) -> None:
    rows = []
    for zones in (23, 32):
        plant = replace(presses.plant("simulator"), name=f"{zones} zones", strip=layouts.bar(zones))
        played = months(plant, round(JOBS * scale), (USUAL, USUAL, NOISY), {"key": (0.15, 0)})
        rows.append((*_naming_row(plant.name, played, "key"), share(advice.placed(plant, round(200 * scale)))))
    table(("One key, 0.15 D", *_NAMING_COLUMNS, "Placed by one sheet's advice"), rows)
    if presses.DATA.is_dir():
        table(
            ("The real black run", "Later sheets that pass", "Alerts", "0.06 D in one zone named"), advice.black_run()
        )


def inks(_: Sequence[Plant], scale: float) -> None:
    seven = Plant("seven inks", Press, layouts.strip_of(layouts.SEVEN_INKS), layouts.chart_of(layouts.SEVEN_INKS, 600))
    played = months(seven, round(JOBS * scale), (USUAL, NOISY), {"large": STEPS["large"]})
    named, _, _ = advice.followed(seven, from_chart, round(300 * scale))
    row = *_naming_row(seven.name, played, "large"), share(named)
    table(("Press", *_NAMING_COLUMNS, "Named by one sheet's advice"), [row])
    table(("Best match", "Within 0.03 D and 0.3 ΔE00", "Worst density", "Worst ΔE00"), advice.best_matches())


def first_steps(plants: Sequence[Plant], scale: float) -> None:
    rows = []
    for title, start in (("chart", from_chart), ("three strips", from_strips), ("aim", from_aim)):
        for plant in plants:
            named, helped, advised = advice.followed(plant, start, round(400 * scale))
            rows.append((f"{plant.name}, {title}", share(named), share(advised), share(helped)))
    table(("Press and start", "Named by the first step", "Given advice", "First step lowers mean ΔE00"), rows)


PARTS = {"alerts": alerts, "starts": starts, "bars": bars, "inks": inks, "advice": first_steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("--presses", default=",".join(map(str, range(len(presses.NAMES)))))
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the jobs and trials to run")
    asked = parser.parse_args()
    if not presses.DATA.is_dir():
        print("The real measurements in ../shared/data are absent, so only the simulator is run.\n")
    with threadpool_limits(1):
        plants = [presses.plant(presses.NAMES[int(number)]) for number in asked.presses.split(",")]
        for part in asked.parts:
            PARTS[part](plants, asked.scale)


if __name__ == "__main__":
    main()
