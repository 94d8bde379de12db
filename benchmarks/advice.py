"""The month's trials of single sheets: whether their advice names the fault, and what following it does."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from benchmarks.presses import DATA, Plant, sheet_of, standard_of
from benchmarks.pressroom import USUAL, Room, Start
from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.colorimetry.density import densities
from qcd.layout import Floats, Layout
from qcd.quality import trends
from qcd.quality.diagnosis.best_match import best_match
from qcd.quality.diagnosis.records import Advice
from qcd.quality.judge import judge
from qcd.simulator.press import Fault, Press

_FAULT_FIELDS = {"density": "density", "dot_gain": "tvi", "highlights": "highlights", "shadows": "shadows"}


def _cure(step: Advice, inks: tuple[str, ...]) -> Fault:
    """What an operator does who takes the step at its word. No one here can change the paper or the surface."""
    if step.cause not in _FAULT_FIELDS:
        return Fault()
    return Fault(**{_FAULT_FIELDS[step.cause]: dict.fromkeys([step.ink] if step.ink else inks, -step.change)})


def followed(plant: Plant, start: Start, sheets: int) -> tuple[list[bool], list[bool], list[bool]]:
    """Of sheets with one fault of 0.15 to 0.3 D or 5 to 10 points, each on a new set-up: whether the first step
    names it; whether that step, if any, lowers the mean ΔE00 that qcd then reports; and whether there was one.
    """
    named, helped, advised = [], [], []
    for baseline in range(2):
        room = Room(plant, USUAL, [100 + baseline], start)
        exact = plant.press(patch_noise=0)
        for _ in range(sheets // 2):
            room.press.set_up()
            cause, size = room.cause(), room.random.uniform(1, 2)
            steps = room.judge(cause.fault(0.15 * size, 5 * size)).findings.advice
            advised.append(bool(steps))
            first = steps and (steps[0].ink, steps[0].cause, np.sign(steps[0].change))
            named.append(first == (cause.ink, cause.cause, cause.direction))
            if steps:
                before, after = (
                    judge(sheet_of(plant.strip, exact.spectra(plant.strip, change)), room.standard).mean_de00
                    for change in (room.press.last_change, room.press.last_change + _cure(steps[0], plant.strip.inks))
                )
                helped.append(after is not None and before is not None and after < before)
    return named, helped, advised


def placed(plant: Plant, sheets: int) -> Iterator[bool]:
    """Whether a step of one sheet's advice has exactly the ink and the key that is 0.15 D out."""
    room = Room(plant, USUAL, [100])
    for _ in range(sheets):
        room.press.set_up()
        cause = room.cause()
        steps = room.judge(cause.fault(0.15)).findings.advice
        yield any((step.ink, step.zones) == (cause.ink, (cause.zone,)) for step in steps)


def best_matches() -> Iterator[tuple[str, str, str, str]]:
    """A spot that prints up to 0.25 D out, on other paper than its aim's, against a search on the press itself."""
    press, random = Press(), np.random.default_rng(0)
    for ink in ("House Green", "Reflex Blue", "Warm Red", "Violet"):
        patches, errors = Layout.of(np.array([[0, 0], [0, 100]]), ("K", ink)), []
        paper, solid = press.spectra(patches)
        peak, aim = (solid / paper).argmin(), spectra_to_lab(solid)
        for change, paper_b in random.uniform([-0.25, -4], [0.25, 4], (25, 2)).tolist():
            tried = np.array(
                [press.spectra(patches, Fault({ink: d}, paper_b=paper_b))[1] for d in np.arange(-60, 61) / 200]
            )
            de00 = delta_e00(spectra_to_lab(tried), np.broadcast_to(aim, (len(tried), 3)))
            paper, solid = press.spectra(patches, Fault({ink: change}, paper_b=paper_b))
            match = best_match(solid, paper, aim, ink)
            density = -np.log10(tried[:, peak])
            move, true_move = match.best_density - match.density, density[de00.argmin()] + np.log10(solid[peak])
            printed = np.interp(move - np.log10(solid[peak]), density, de00)
            errors.append((abs(move - true_move), abs(printed - match.best_de00)))
        within, worst = (np.array(errors) <= (0.03, 0.3)).all(axis=1), np.max(errors, axis=0)
        yield ink, f"{within.mean():.0%} of {len(within)}", f"{worst[0]:.3f}", f"{worst[1]:.2f}"


def black_run() -> Iterator[tuple[str, str, int, str]]:
    """Each band of rows of the real run as a bar, started from its first three sheets."""
    run = np.load(DATA / "runs" / "black-run.npz")
    for band, name in enumerate(("gripper", "middle", "tail")):
        rows = slice(4 * band, 4 * band + 4)
        printed = run["tone"][rows] >= 0
        zones = np.broadcast_to(run["zone"], printed.shape)[printed]
        layout = replace(Layout.of(run["tone"][rows][printed][:, None], ("K",)), zones=tuple(zones.tolist()))
        spectra = run["reflectance"][:, rows][:, printed].astype(float)
        standard = standard_of(*(sheet_of(layout, sheet) for sheet in spectra[:3]))

        def watch(state: trends.TrendState, sheet: Floats) -> tuple[str, trends.Step]:
            found = judge(sheet_of(layout, sheet), standard)  # noqa: B023
            return found.verdict, trends.advance(state, found, trends.Pull(datetime(2027, 1, 4, tzinfo=UTC)))

        steps, passed, named = [trends.Step(trends.TrendState(), ())], [], []
        for sheet in spectra[3:]:
            verdict, step = watch(steps[-1].state, sheet)
            steps.append(step)
            passed.append(verdict == "pass")
        for zone in np.unique(zones).tolist():
            for good, change in ((5, 0.06), (10, -0.06)):
                step, seen = steps[good], set()
                for sheet in spectra[3 + good : 8 + good]:
                    step = watch(step.state, _with_film(sheet, layout, zones == zone, change))[1]
                    seen |= {(signal.ink, signal.zones) for signal in step.signals}
                named.append(seen == {("K", (zone,))})
        alerts = len({signal.subject for step in steps for signal in step.signals})
        yield name, f"{sum(passed)} of {len(passed)}", alerts, f"{sum(named)} of {len(named)}"


def _with_film(spectra: Floats, layout: Layout, patches: Floats, change: float) -> Floats:
    """Beer's law on all that the ink absorbs in those patches, so that their solids move by `change`."""
    paper = spectra[layout.tones[:, 0] == 0].mean(axis=0)
    solid = densities(spectra[patches & (layout.tones[:, 0] == 100)])[:, 3].mean() - densities(paper)[3]
    return np.where(patches[:, None], paper * (spectra / paper) ** (1 + change / solid), spectra)
