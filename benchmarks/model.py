"""The models' accuracy and speed on the real charts in ../shared/data.

The whole run takes about 35 minutes, most of it for sesp-paper and mppprof. To run a part:
python -m benchmarks.model --part accuracy --model sesp --chart r2-april
"""

import argparse
import resource
import shutil
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from benchmarks.bench import qcd, table
from benchmarks.model_peers import ARGYLL, argyll, cpu_seconds, plain_recipe, targen
from qcd import formats
from qcd.colorimetry.cie import delta_e00, spectra_to_lab, to_sheet
from qcd.layout import Floats
from qcd.models import stored
from qcd.models.base import PressModel
from qcd.models.charts import condense, distinct, rows_in
from qcd.models.design import choose_patches
from qcd.models.lab_only import with_spectra
from qcd.models.paper.evaluation import MODELS, Figures, Split, Trial, split, splits
from qcd.models.sesp import Sesp
from qcd.models.training import train
from qcd.models.uncertainty import spectral_de00
from qcd.models.update import Corrected, fit_correction
from qcd.sheet import Sheet
from qcd.simulator.press import Press
from tests.shop import Shop

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CHARTS = ("fogra51", "chemical-proof", "spectropad", "r2-april")
DESIGNED = ("fogra51", "aptec-pc11", "spectropad", "r2-april")
SIZES = {"four fifths": None, "300 patches": 300}
UPDATES = (
    ("r2-april", "r2-october"),
    ("r2-april", "r2-april-laminated"),
    ("fogra51", "aptec-pc11"),
    ("r2-october", "r2-april"),
    ("r2-april-laminated", "r2-april"),
    ("aptec-pc11", "fogra51"),
)


@cache
def chart(name: str) -> Sheet:
    return to_sheet(formats.read_file(next(DATA.glob(f"*/{name}.*")))[0])


@cache
def chart_splits(name: str, patches: int | None, count: int) -> list[Split]:
    return list(islice(splits(chart(name), patches=patches), count))


@cache
def results(model: str, name: str, patches: int | None, count: int) -> list[Figures]:
    found = []
    for data in chart_splits(name, patches, count):
        if model in ARGYLL:
            found.append({"mean_de00": argyll(model, data)[0]})
        else:
            trial = Trial.run(model, data)
            found.append(trial.figures() | trial.ablation())
        print(f"{model}, {name}, {len(data.train)} patches: {found[-1]['mean_de00']:.3f}", file=sys.stderr)
    return found


def accuracy(options: argparse.Namespace) -> None:
    def means(model: str, patches: int | None, figure: Callable[[Figures], float], digits: int = 3) -> list[str]:
        each = (results(model, name, patches, options.splits) for name in options.chart)
        return [f"{statistics.fmean(map(figure, found)):.{digits}f}" for found in each]

    for size, patches in SIZES.items():
        rows = ([f"`{model}`", *means(model, patches, lambda f: f["mean_de00"])] for model in options.model)
        table([f"Mean ΔE00, trained on {size}", *options.chart], rows)
    for model in [name for name in ("sesp", "sesp-paper") if name in options.model]:
        for size, patches in SIZES.items():
            first = results(model, options.chart[0], patches, options.splits)[0]
            variants = [key for key in first if " " in key]
            rows = [
                ["Mean ΔE00", *means(model, patches, lambda f: f["mean_de00"], 4)],
                *([key, *means(model, patches, lambda f, key=key: f[key]["mean_de00"], 4)] for key in variants),
                ["Mean RMSE", *means(model, patches, lambda f: f["mean_rmse"], 4)],
                ["Within the 95 % interval, %", *means(model, patches, lambda f: 100 * f["within_95_interval"], 1)],
            ]
            table([f"`{model}`, trained on {size}", *options.chart], rows)


def update(options: argparse.Namespace) -> None:
    wedge = formats.read_layout(DATA / "layouts" / "mediawedge3.txt").tones
    base_of = cache(lambda name: train([chart(name)]).model)

    def row(old: str, new: str) -> list[str]:
        base, apart = base_of(old), cdist(wedge, chart(new).tones)
        strip, others = chart(new).select(apart.argmin(axis=1)), chart(new).select(apart.min(axis=0) > 0)
        started = time.process_time()
        correction = fit_correction(base, [strip])
        seconds = time.process_time() - started
        stale, updated = (
            spectral_de00(others.spectra, model.predict_patches(others.tones).spectra)
            for model in (base, Corrected(base, correction))
        )
        figures = (stale.mean(), updated.mean(), updated.max(), correction.holdout_mean_de00, seconds)
        return [f"{old}, {new}", *(f"{figure:.2f}" for figure in figures)]

    header = ["From, to", "Stale mean", "Updated mean", "Updated maximum", "Its own estimate", "CPU seconds"]
    table(header, (row(*pair) for pair in UPDATES))


def _peer_row(tool: str, label: str, each: list[Split]) -> list[str]:
    return [label, *(f"{argyll(tool, data)[0]:.3f}" for data in each)]


def design(options: argparse.Namespace) -> None:
    """Patches are chosen with no sight of the measurements, and the rest of the chart is the test."""

    def parted(name: str, tones: Floats) -> Split:
        whole = chart(name)
        first, _ = distinct(whole.tones)
        return Split(
            whole.select(first[rows_in(whole.tones[first], tones)]), whole.select(rows_in(tones, whole.tones) < 0), 0
        )

    def ours(label: str, each: list[Split]) -> list[str]:
        return [label, *(f"{_de00(train([data.train]).model, data.test).mean():.3f}" for data in each)]

    # These four have the same patches.
    layout = chart(DESIGNED[0]).layout
    for patches in (72, 150):
        chosen = choose_patches(layout, patches).tones
        rows = [ours("`qcd chart`, `sesp`", [parted(name, chosen) for name in DESIGNED])]
        if tools := [tool for tool in ARGYLL if tool in options.model]:
            theirs = layout.tones[targen(layout, patches)]
            each = [parted(name, theirs) for name in DESIGNED]
            rows += [ours("`targen`, `sesp`", each), *(_peer_row(tool, f"`targen`, `{tool}`", each) for tool in tools)]
        table([f"Mean ΔE00 from {patches} patches", *DESIGNED], rows)


def starts(options: argparse.Namespace) -> None:
    """Each start's colours are cut from each chart, and all of the chart's patches are the test."""
    small = DATA.parent / "cases" / "sheets" / "small-chart.txt"
    layouts = {
        "Paper, solids and 40 % tints": np.vstack([np.zeros(4), 100 * np.eye(4), 40 * np.eye(4)]),
        "MediaWedge": formats.read_layout(DATA / "layouts" / "mediawedge3.txt").tones,
        "300 patches with no black overprint": formats.read_layout(small).tones,
    }

    def cell(name: str, tones: Floats) -> str:
        whole = chart(name)
        model = train([whole.select(np.unique(cdist(tones, whole.tones).argmin(axis=1)))]).model
        de00 = _de00(model, whole)
        return f"{de00.mean():.2f}, {100 * np.mean(de00 <= model.predict_patches(whole.tones).de00_95):.1f} %"

    rows = ([label, *(cell(name, tones) for name in DESIGNED)] for label, tones in layouts.items())
    table(["Mean ΔE00, and the share within the interval", *DESIGNED], rows)


def inks(options: argparse.Namespace) -> None:
    def row(label: str, data: Split, tool: str) -> list[str]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, memory, packed = fresh.submit(_fit_once, data).result()
        ours = f"{_de00(stored.load(packed), data.test).mean():.3f}", f"{seconds:.1f}", f"{memory:.0f}"
        theirs = [f"{figure:.2f}" for figure in argyll(tool, data)] if tool in options.model else ["-", "-"]
        return [label, *ours, *theirs]

    seven = [
        (f"{name}, {size}", chart_splits(name, patches, 1)[0], "mppprof")
        for name in ("aptec-cmykogv", "xgamut7-2400")
        for size, patches in SIZES.items()
    ]
    rgb = "o957, tested on rand500", split(chart("o957_M2"), chart("rand500_M2")), "colprof"
    table(["Set", "`sesp`", "CPU seconds", "Peak MB", "Argyll", "CPU seconds"], (row(*case) for case in (*seven, rgb)))


def command(options: argparse.Namespace) -> None:
    """The whole of `qcd train`, from starting Python to a stored version."""
    whole = chart("r2-october")
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        seconds = cpu_seconds(qcd(shop, "train", DATA / "charts" / "r2-october.txt"), folder)
    rows = [["`qcd train`", f"{seconds:.2f}"]]
    if "mppprof" in options.model:
        rows.append(["`mppprof -s -m -qm`", f"{argyll('mppprof', Split(whole, whole, 0))[1]:.2f}"])
    table([f"On {len(whole)} patches", "CPU seconds"], rows)


def _de00(model: PressModel, sheet: Sheet) -> Floats:
    return delta_e00(sheet.lab, spectra_to_lab(model.predict(sheet.tones)))


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _fit_once(data: Split) -> tuple[float, float, bytes]:
    started = time.process_time()
    colours = with_spectra(condense(data.train))
    model = Sesp(inks=colours.layout.inks).fit(colours.tones, colours.spectra)
    return time.process_time() - started, _peak_mb(), stored.dump(model.stack_)


def _train_ten_charts() -> tuple[float, float]:
    """Simulated, with 16,000 distinct colours: the worst case."""
    press, random = Press(), np.random.default_rng(0)
    charts = [to_sheet(press.chart(random.uniform(-10, 110, (1600, 4)).clip(0, 100).round(1))) for _ in range(10)]
    started = time.process_time()
    train(charts)
    return time.process_time() - started, _peak_mb()


def speed(options: argparse.Namespace) -> None:
    data = chart_splits("r2-april", None, 1)[0]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        seconds, memory, packed = fresh.submit(_fit_once, data).result()
        ten_seconds, ten_memory = fresh.submit(_train_ten_charts).result()
    rows = [
        [f"`sesp` on {len(data.train)} patches, tuning included", f"{seconds:.2f}", f"{memory:.0f}"],
        ["`train` on ten simulated charts, 16,000 patches", f"{ten_seconds:.2f}", f"{ten_memory:.0f}"],
    ]
    if "mppprof" in options.model:
        rows.insert(1, ["`mppprof -s -m -qm` on the same", f"{argyll('mppprof', data)[1]:.2f}", "-"])
    table(["Fitting", "CPU seconds", "Peak MB"], rows)

    model = stored.load(packed)
    colours = np.random.default_rng(0).uniform(0, 100, (1617, 4))
    predictors = {
        "The paper's recipe, plainly, band by band": plain_recipe(data).predict,
        "`sesp`, spectra": model.predict,
        "`sesp`, spectra with intervals": model.predict_patches,
    }
    times = {
        name: statistics.median(
            timeit.repeat(lambda predict=predict: predict(colours), timer=time.process_time, number=1, repeat=5)
        )
        for name, predict in predictors.items()
    }
    plain = next(iter(times.values()))
    rows = [[name, f"{1000 * taken:.0f}", f"{plain / taken:.1f}"] for name, taken in times.items()]
    table(["Predicting 1,617 new colours", "CPU ms", "Times faster"], rows)
    new = [
        timeit.timeit(partial(model.predict_patches, part), timer=time.process_time, number=1)
        for part in np.split(colours[:720], 10)
    ]
    print(f"A new layout of 72 patches takes {1000 * statistics.median(new):.1f} CPU ms.")
    print(f"The stored model is {len(packed) / 1e6:.1f} MB.\n")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, design, starts, inks, update, speed, command)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", nargs="+", choices=[*MODELS, *ARGYLL], default=["sesp", "sesp-paper", "mppprof"])
    parser.add_argument("--colprof", action="store_true", help="add Argyll's colprof, at about 100 s a fit")
    parser.add_argument("--chart", nargs="+", default=CHARTS, help="names of files in charts/, without extension")
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5)
    options = parser.parse_args()
    if not DATA.is_dir():
        print("Skipped: the real measurements in ../shared/data are absent.")
        return
    options.model += ["colprof"] * options.colprof
    for tool in [name for name in options.model if name in ARGYLL and not shutil.which(name)]:
        print(f"{tool} is skipped: ArgyllCMS is not installed.\n")
        options.model.remove(tool)
    with threadpool_limits(1):
        for part in options.part:
            parts[part](options)


if __name__ == "__main__":
    main()
