"""Diagnosis, early warning and screening on 72-patch strips, seeded: `python -m benchmarks.diagnosis`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import combinations

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks.bench import table
from benchmarks.diagnosis_presses import DATA, Bench, benches, media_wedge, read_chart, sheet_of, standard_of
from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.models.update import Corrected, fit_correction
from qcd.quality.curves import STEPS, tone_curves
from qcd.quality.judge import judge
from qcd.quality.patches import lookup
from qcd.quality.records import Judgement
from qcd.quality.trends import Signal, TrendState, advance
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press

RUNS, RUN_SHEETS = 10, 1000
SMALLEST_FAULT = np.repeat([0.08, 3.0], 4)
CLOSE_ENOUGH = np.repeat([0.02, 0.5], 4)
FIGURES = [(ink, cause) for cause in ("density", "tvi") for ink in CMYK]
# Early warning is timed from a chart that has seen this many good sheets.
WARM_SHEETS = 200
START = datetime(2027, 1, 4, 6, tzinfo=UTC)


def judged(bench: Bench, changes: Floats) -> Iterator[Judgement]:
    return (judge(bench.pull(change)[0], bench.standard) for change in changes)


def watch(state: TrendState, sheets: Iterable[Judgement]) -> Iterator[tuple[TrendState, tuple[Signal, ...]]]:
    for judgement in sheets:
        state, signals = advance(state, judgement, START + timedelta(minutes=5 * state.sheets))
        yield state, signals


def false_alerts(run: Sequence[Judgement]) -> int:
    alerts, before = 0, set()
    for _, signals in watch(TrendState(), run):
        now = {(signal.ink, signal.cause) for signal in signals}
        alerts, before = alerts + len(now - before), now
    return alerts


def warm_states(runs: Sequence[Sequence[Judgement]], sheets: int) -> list[TrendState]:
    """Quiet charts, each of which has seen its own stretch of good sheets."""
    stretches = [run[start : start + sheets] for run in runs for start in range(0, RUN_SHEETS, WARM_SHEETS)]
    ends = [list(watch(TrendState(), stretch))[-1] for stretch in stretches]
    return [state for state, signals in ends if not signals]


def named(signal: Signal) -> tuple[str | None, str, float]:
    return signal.ink, signal.cause, np.sign(signal.size)


def averaged(de00: Floats, weight: float, start: float) -> Floats:
    return lfilter([weight], [1, weight - 1], de00 - start) + start


def de00_limit(de00: Floats, weight: float, rate: float) -> float:
    """The lowest limit on an EWMA of mean ΔE00 that good sheets cross no more often than this."""
    average = averaged(de00, weight, de00.mean())
    for limit in np.sort(average)[int(0.98 * len(average)) :]:
        if np.count_nonzero((average[1:] > limit) & (average[:-1] <= limit)) <= rate * len(average):
            break
    return float(limit)


def de00_delay(bench: Bench, good: Floats, shifted: Floats, weight: float, limit: float) -> float:
    """Sheets are independent here, so long runs are drawn from the measured ones."""
    runs = np.hstack([bench.random.choice(good, (400, 50)), bench.random.choice(shifted, (400, 3000))])
    over = averaged(runs, weight, good.mean())[:, 50:] > limit
    return float(np.where(over.any(axis=1), over.argmax(axis=1) + 1, over.shape[1]).mean())


def early_warning(bench: Bench, runs: list[list[Judgement]], rate: float) -> list[tuple[str, float, float, float]]:
    """For each step of two standard deviations: sheets to find it by qcd, an EWMA of ΔE00, and a fixed limit."""
    states = warm_states(runs, WARM_SHEETS)
    good = np.array([judgement.mean_de00 for run in runs for judgement in run])
    limits = {weight: de00_limit(good, weight, rate) for weight in (0.1, 0.2, 0.3, 1.0)}
    # Where density drags dot gain with it, dot gain wanders by more than its own noise.
    deviations = np.std([bench.pull(change)[1] for change in bench.wander(4000, 0)], axis=0)
    rows = []
    for figure, (ink, cause) in enumerate(FIGURES):
        for sign in (1, -1):
            step = sign * 2 * deviations * np.eye(8)[figure]
            pool = list(judged(bench, bench.wander(400, 0) + step))
            delays = []
            for state in states * 3:
                stream = watch(state, (pool[i] for i in bench.random.integers(len(pool), size=300)))
                found = (n for n, (_, signals) in enumerate(stream, 1) if (ink, cause, sign) in map(named, signals))
                delays.append(next(found, 300))
            shifted = np.array([judgement.mean_de00 for judgement in pool])
            *ewmas, fixed = (de00_delay(bench, good, shifted, *chart) for chart in limits.items())
            rows.append((f"{ink} {cause} {step[figure]:+.2g}", float(np.mean(delays)), min(ewmas), fixed))
    return rows


def fault(bench: Bench, figures: Sequence[int], most: float) -> Floats:
    """Either way, from the smallest that must be named up to `most` times that."""
    sizes = SMALLEST_FAULT * bench.random.choice([-1, 1], 8) * bench.random.choice([1, 1.25, 1.5, most], 8)
    return sizes * np.isin(np.arange(8), figures)


def truth(change: Floats) -> set[tuple[str | None, str, float]]:
    return {(*FIGURES[figure], np.sign(change[figure])) for figure in np.flatnonzero(change)}


def naming(bench: Bench, states: list[TrendState], correlation: float) -> tuple[float, float]:
    """The shares of single faults whose first alerts name just that fault, and of pairs named within 30 sheets."""
    singles, pairs = [], []
    for trial in range(160):
        change = fault(bench, [trial % 8], 2.5)
        stream = watch(states[trial % len(states)], judged(bench, bench.wander(30, correlation) + change))
        singles.append(next((set(map(named, found)) for _, found in stream if found), None) == truth(change))
    for trial, figures in enumerate(list(combinations(range(8), 2)) * 4):
        change = fault(bench, figures, 2)
        stream = watch(states[trial % len(states)], judged(bench, bench.wander(30, correlation) + change))
        pairs.append(any(truth(change) <= set(map(named, found)) for _, found in stream))
    return float(np.mean(singles)), float(np.mean(pairs))


def accuracy(bench: Bench) -> tuple[float, float]:
    """On sheets with one fault, the shares of that figure and of all figures that are close to the truth."""
    close = []
    for trial, wander in enumerate(bench.wander(800, 0)):
        sheet, true = bench.pull(wander + fault(bench, [trial % 8], 2.5))
        inks = judge(sheet, bench.standard).inks.values()
        fitted = np.array([(ink.density_change, ink.tvi_change) for ink in inks], float).T.ravel()
        close.append(np.roll(np.abs(fitted - true) <= np.maximum(CLOSE_ENOUGH, 0.15 * np.abs(true)), -trial))
    return float(np.mean(close, axis=0)[0]), float(np.mean(close))


def wrong_orders(spectra: Floats, paper: Floats) -> Iterator[Floats]:
    rows = spectra.reshape(3, -1, spectra.shape[1])
    yield spectra[::-1]
    yield rows[:, ::-1].reshape(spectra.shape)
    yield np.vstack([rows[0], rows[1, ::-1], rows[2]])
    yield np.vstack([rows[0], rows[1], np.roll(rows[2], 1, axis=0)])
    yield from (np.roll(spectra, shift, axis=0) for shift in (1, -1, 2))
    yield np.vstack([spectra[1:], paper])
    yield np.vstack([paper, spectra[:-1]])


def screening(bench: Bench) -> tuple[float, str, str, float]:
    paper = bench.cmyk.sum(axis=1).argmin()
    held, gross, scratched = [], [], []
    for trial, wander in enumerate(bench.wander(100, 0)):
        spectra = bench.pull(wander + fault(bench, [trial % 8], 2) * (trial % 2))[0].spectra
        orders = wrong_orders(spectra, spectra[paper])
        held += [judge(sheet_of(bench.cmyk, order), bench.standard).verdict == "held" for order in orders]
    for trial, wander in enumerate(bench.wander(200, 0)):
        ink, kind = trial % 4, trial // 4 % 5
        wander[ink + 4 * (kind < 2)] += (15, -15, 0.4, -0.4, 0)[kind]
        gross.append((judge(bench.pull(wander, (ink,) * (kind == 4))[0], bench.standard), CMYK[ink]))
    for position, wander in enumerate(bench.wander(len(bench.cmyk), 0)):
        spectra = bench.pull(wander)[0].spectra
        # A third of the patch is scratched down to the paper, or on a light one, smudged.
        spectra[position] += ((spectra[paper] if spectra[position].mean() < 0.45 else 0) - spectra[position]) / 3
        found = judge(sheet_of(bench.cmyk, spectra), bench.standard)
        scratched.append(found.findings.misread == (position,) and found.verdict == "warn")
    gross_held = sum(found.verdict == "held" for found, _ in gross)
    gross_named = sum(found.verdict == "fail" and found.ink == ink for found, ink in gross)
    return float(np.mean(held)), f"{gross_held} of {len(gross)}", f"{gross_named} of {len(gross)}", np.mean(scratched)


def real_changes() -> None:
    standard, wedge = standard_of(read_chart("r2-april")), media_wedge()
    rows, times = [], []
    for name in ("r2-april", "r2-october", "r2-april-laminated"):
        chart = read_chart(name)
        for sheet in (sheet_of(wedge, lookup(wedge, chart.cmyk, chart.spectra)), chart):
            found = judge(sheet, standard)
            began = time.process_time()
            for _ in watch(TrendState(), (judge(sheet, standard) for _ in range(100))):
                pass
            times.append(f"{10 * (time.process_time() - began):.1f}")
            rows.append((name, len(sheet), found.verdict, found.findings.diagnosis or "", times[-1]))
    table(("Against r2-april", "Patches", "Verdict", "Diagnosis", "CPU ms to judge and chart"), rows)


def tone_corrections(bench: Bench) -> None:
    """The active model is updated from five strips of the fault, and its curves go back on the plates."""
    baseline, press, job, rows = bench.standard.baseline, Press(), layouts.chart(), []
    for ink, points in (("C", 4), ("M", 5), ("Y", -5), ("K", 8)):
        gain = Fault(tvi={ink: points})
        strips = [to_sheet(press.chart(bench.cmyk, gain)) for _ in range(5)]
        curves = tone_curves(Corrected(baseline, fit_correction(baseline, strips)), baseline)
        plates = np.column_stack([np.interp(job[:, i], STEPS, curves[name]) for i, name in enumerate(CMYK)])
        before, after = (
            delta_e00(spectra_to_lab(press.spectra(tones, gain)), spectra_to_lab(press.spectra(job))).mean()
            for tones in (job, plates)
        )
        rows.append((f"{ink} {points:+}", f"{before:.2f}", f"{after:.2f}", f"{1 - after / before:.0%}"))
    table(("Dot gain fault", "Mean ΔE00", "With the curves", "Removed"), rows)


def report(presses: Sequence[Bench]) -> None:
    alerts, warnings, screened = [], [], []
    for bench in presses:
        rates, runs, good_held = {}, {}, 0
        for correlation in (0, 0.5):
            runs[correlation] = [list(judged(bench, bench.wander(RUN_SHEETS, correlation))) for _ in range(RUNS)]
            good_held += sum(found.verdict == "held" for run in runs[correlation] for found in run)
            rates[correlation] = sum(map(false_alerts, runs[correlation])) / (RUNS * RUN_SHEETS)
        shares = np.mean([naming(bench, warm_states(runs[c], 50), c) for c in runs], axis=0)
        percents = [f"{share:.1%}" for share in (*shares, *accuracy(bench))]
        alerts.append((bench.name, *(f"{1000 * rate:.1f}" for rate in rates.values()), *percents))
        # Too few alerts are seen to trust a lower rate, and a higher one only helps the charts on ΔE00.
        steps = early_warning(bench, runs[0], max(rates[0], 0.0005))
        cells = [f"{min(ours for _, ours, *_ in steps):.1f} to {max(ours for _, ours, *_ in steps):.1f}"]
        for rival in (2, 3):
            least = min(steps, key=lambda step: step[rival] / step[1])
            # A mean would be swamped by the black steps, which ΔE00 hardly sees.
            median = np.median([step[rival] / step[1] for step in steps])
            cells += [f"{median:.1f}", f"{least[rival] / least[1]:.1f} ({least[0]})"]
        warnings.append((bench.name, *cells))
        held, *gross, scratched = screening(bench)
        screened.append(
            (bench.name, f"{held:.1%}", f"{good_held} of {2 * RUNS * RUN_SHEETS:,}", *gross, f"{scratched:.0%}")
        )
    table(
        (
            "Press",
            "False alerts in 1,000, correlation 0",
            "Correlation 0.5",
            "One fault named",
            "Two faults named",
            "Faulty figure close",
            "All figures close",
        ),
        alerts,
    )
    table(
        (
            "Press",
            "Sheets to find a 2σ step",
            "Times sooner than an EWMA of ΔE00, median",
            "At the least",
            "Times sooner than a fixed limit, median",
            "At the least",
        ),
        warnings,
    )
    table(
        (
            "Press",
            "Reversed or shifted: held",
            "Good: held",
            "Gross: held",
            "Gross: failed, ink named",
            "Scratch named",
        ),
        screened,
    )


def main() -> None:
    with threadpool_limits(1):
        presses = benches()
        report(presses)
        tone_corrections(presses[0])
        if DATA.is_dir():
            real_changes()
        else:
            print("\nThe real measurements in ../shared/data are absent, so only the simulator was run.")


if __name__ == "__main__":
    main()
