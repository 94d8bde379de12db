"""Accuracy, screening and tone curves on 72-patch strips, seeded: `python -m benchmarks.diagnosis`.

Trends and advice are in benchmarks/month.py.
"""

import time
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.bench import table
from benchmarks.presses import (
    DATA,
    GAUGES,
    NAMES,
    Plant,
    media_wedge,
    plant,
    read_chart,
    read_gauges,
    readings,
    sheet_of,
    standard_of,
)
from benchmarks.pressroom import NOISY, Room
from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.models.update import Corrected, fit_correction
from qcd.quality.curves import STEPS, tone_curves
from qcd.quality.judge import judge
from qcd.quality.standard import Standard
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press


def at_the_mean(plant: Plant, press: Press) -> Standard:
    """So that a sheet's true change from normal is its change from the baseline too."""
    return standard_of(to_sheet(press.chart(plant.chart)))


def accuracy(room: Room) -> float:
    """How often a fault's figure is within 0.02 D, 0.5 points or 15 % of what a densitometer reads."""
    close = []
    for _ in range(400):
        cause, size = room.cause(), room.random.uniform(1, 2.5)
        fitted = room.judge(cause.fault(0.08 * size, 3 * size)).findings.inks[cause.ink]
        read = read_gauges(room.press.spectra(GAUGES, room.press.last_change)) - read_gauges(room.press.spectra(GAUGES))
        is_density = cause.cause == "density"
        true, figure = (
            read[CMYK.index(cause.ink) + 4 * (not is_density)],
            fitted.density_change if is_density else fitted.tvi_change,
        )
        close.append(figure is not None and abs(figure - true) <= max(0.02 if is_density else 0.5, 0.15 * abs(true)))
    return float(np.mean(close))


def wrong_orders(spectra: Floats, paper: Floats) -> Iterator[Floats]:
    rows = spectra.reshape(3, -1, spectra.shape[1])
    yield spectra[::-1]
    yield rows[:, ::-1].reshape(spectra.shape)
    yield np.vstack([rows[0], rows[1, ::-1], rows[2]])
    yield np.vstack([rows[0], rows[1], np.roll(rows[2], 1, axis=0)])
    yield from (np.roll(spectra, shift, axis=0) for shift in (1, -1, 2))
    yield np.vstack([spectra[1:], paper])
    yield np.vstack([paper, spectra[:-1]])


def screening(room: Room) -> tuple[str, ...]:
    strip = room.plant.strip
    paper = strip.tones.sum(axis=1).argmin()
    held, gross, scratched = [], [], []
    for trial in range(100):
        spectra = room.press.pull(strip, room.cause().fault(0.12, 4.5) if trial % 2 else None).spectra
        orders = wrong_orders(spectra, spectra[paper])
        held += [judge(sheet_of(strip, order), room.standard).verdict == "held" for order in orders]
    good_held = sum(room.judge().verdict == "held" for _ in range(2000))
    for trial in range(200):
        cause = room.cause()
        gross.append((room.judge(cause.fault(0.4, 15) if trial % 5 else Fault(missing=(cause.ink,))), cause.ink))
    for position in range(len(strip)):
        spectra = room.press.pull(strip).spectra
        # A third of the patch is scratched down to the paper, or on a light one, smudged.
        spectra[position] += ((spectra[paper] if spectra[position].mean() < 0.45 else 0) - spectra[position]) / 3
        found = judge(sheet_of(strip, spectra), room.standard)
        scratched.append(found.findings.misread == (position,) and found.verdict == "warn")
    gross_held = sum(found.verdict == "held" for found, _ in gross)
    gross_named = sum(found.verdict == "fail" and found.ink == ink for found, ink in gross)
    counts = f"{good_held} of 2,000", f"{gross_held} of {len(gross)}", f"{gross_named} of {len(gross)}"
    return f"{np.mean(held):.1%}", *counts, f"{np.mean(scratched):.0%}"


def real_changes() -> None:
    standard, wedge, rows = standard_of(read_chart("r2-april")), media_wedge(), []
    for name in ("r2-april", "r2-october", "r2-february", "r2-april-laminated"):
        chart = read_chart(name)
        for sheet in (sheet_of(wedge, readings(chart, wedge.tones)), chart):
            found, began = judge(sheet, standard), time.process_time()
            for _ in range(50):
                judge(sheet, standard)
            taken = f"{20 * (time.process_time() - began):.1f}"
            rows.append((name, len(sheet), found.verdict, found.findings.diagnosis or "", taken))
    table(("Against r2-april", "Patches", "Verdict", "Diagnosis", "CPU ms to judge"), rows)


def tone_corrections(room: Room) -> None:
    """The active model is updated from five strips of the fault, and its curves go back on the plates."""
    baseline, press, job, rows = room.standard.baseline, Press(), layouts.chart(), []
    for ink, points in (("C", 4), ("M", 5), ("Y", -5), ("K", 8)):
        gain = Fault(tvi={ink: points})
        strips = [to_sheet(press.chart(room.plant.strip, gain)) for _ in range(5)]
        curves = tone_curves(Corrected(baseline, fit_correction(baseline, strips)), baseline)
        plates = np.column_stack([np.interp(job[:, i], STEPS, curves[name]) for i, name in enumerate(CMYK)])
        before, after = (
            delta_e00(spectra_to_lab(press.spectra(tones, gain)), spectra_to_lab(press.spectra(job))).mean()
            for tones in (job, plates)
        )
        rows.append((f"{ink} {points:+}", f"{before:.2f}", f"{after:.2f}", f"{1 - after / before:.0%}"))
    table(("Dot gain fault", "Mean ΔE00", "With the curves", "Removed"), rows)


def main() -> None:
    with threadpool_limits(1):
        rooms = [Room(plant(name), NOISY, [0], at_the_mean) for name in NAMES]
        held = ("Reversed or shifted: held", "Good: held", "Gross: held")
        table(
            ("Press", "Faulty figure close", *held, "Gross: failed, ink named", "Scratch named"),
            ((room.plant.name, f"{accuracy(room):.1%}", *screening(room)) for room in rooms),
        )
        tone_corrections(rooms[0])
        if DATA.is_dir():
            real_changes()
        else:
            print("The real measurements in ../shared/data are absent, so only the simulator was run.")


if __name__ == "__main__":
    main()
