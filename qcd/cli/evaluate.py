"""`qcd evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcd.cli import options
from qcd.cli.output import json_option, print_json, print_table, progress, say
from qcd.errors import InputError

if TYPE_CHECKING:
    from qcd.sheet import Sheet

MODELS = ("sesp", "sesp-paper", "yule-nielsen", "clapper-yule", "ann-bp", "pca-ipso-dnn")


@click.command()
@click.argument("chart", type=options.PATH)
@click.option("--test", type=options.PATH, help="Train on all of CHART, and test on this file.")
@click.option(
    "--model",
    "names",
    multiple=True,
    type=click.Choice([*MODELS, "all"]),
    help="Test this model in place of sesp. You may repeat the option.",
)
@click.option("--ablation", is_flag=True, help="Also test each of a model's learners alone, and the model without it.")
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    help="Also run this many five-fold tests, and compare the first model with each of the others.",
)
@options.plots_option
@click.option("--patches", type=click.IntRange(20), help="Train on only this many distinct patches.")
@options.layout_option
@options.mode_option
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31),
    default=0,
    help="Choose another random split, and seed the models with this.",
)
@json_option
def evaluate(
    chart: Path,
    test: Path | None,
    names: tuple[str, ...],
    ablation: bool,
    repeats: int | None,
    plots: Path | None,
    patches: int | None,
    layout: Path | None,
    mode: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Measure how accurately the models predict a chart.

    Each model is trained on four fifths of the chart's colours, and tested on the other fifth. It needs no
    configuration.

    Example: qcd evaluate chart.txt --model sesp --model yule-nielsen --plots errors.html
    """
    from qcd.models.training import trainable

    if plots and (plots.suffix.lower() not in (".html", ".htm") or not plots.parent.is_dir()):
        raise InputError(f"--plots needs the name of an .html file in a folder that exists, not {plots}")
    measured, tested = read_sheet(chart, layout, mode), read_sheet(test, layout, mode) if test else None
    measured = trainable([measured])
    tested = tested and _in_inks_of(measured, tested)

    from qcd.models.paper import evaluation

    names = tuple(dict.fromkeys(MODELS if "all" in names else names or MODELS[:1]))
    if tested is None:
        data = next(evaluation.splits(measured, seed, patches))
    else:
        data = evaluation.split(measured, tested, seed, patches)
    trials = {}
    for name in names:
        progress(f"Training {name} on {len(data.train)} patches.")
        trials[name] = evaluation.Trial.run(name, data, seed)
    result: dict[str, Any] = {**data.counts(), "models": {name: trial.figures() for name, trial in trials.items()}}
    if ablation:
        result["ablation"] = {name: found for name, trial in trials.items() if (found := trial.ablation())}
    if repeats:
        result["repeats"] = evaluation.repeated_runs(measured, names, repeats, seed, patches, progress)
    (print_json if as_json else _print_evaluation)(result)
    if plots:
        from qcd.models.paper.plots import page

        plots.write_text(page(trials), encoding="utf-8")
        progress(f"Wrote {plots}")


def read_sheet(path: Path, layout: Path | None, mode: str | None) -> "Sheet":
    from qcd import formats
    from qcd.colorimetry.cie import to_sheet

    readings = formats.read_file(path)
    fitting = [reading for reading in readings if mode is None or reading.mode in (mode, None)]
    if len(fitting) != 1:
        found = " and ".join(reading.mode or "an unstated mode" for reading in readings)
        raise InputError(f"{path} is measured in {found}: choose one with --mode")
    reading = fitting[0]
    try:
        formats.require_measurements(reading)
        if layout and reading.tones is None:
            reading = formats.apply_layout(reading, formats.read_layout(layout))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if reading.tones is None:
        raise InputError(f"{path} has no CMYK values or other tones: give them with --layout")
    return to_sheet(reading)


def _in_inks_of(trained_on: "Sheet", test: "Sheet") -> "Sheet":
    from qcd.models.charts import joined, within_inks

    inks = trained_on.layout.inks
    if not len(known := within_inks(joined([test]), inks)):
        raise InputError(f"the test file is of {', '.join(test.layout.inks)}, and the chart of {', '.join(inks)}")
    return known


def _print_evaluation(result: Mapping[str, Any]) -> None:
    models = result["models"]
    say(f"Trained on {result['train_patches']} patches and tested on {result['test_patches']}.")
    if result["misread_patches"]:
        say(f"{result['misread_patches']} misread patches were left out of training.")
    if result["test_patches_with_trained_cmyk"]:
        say(f"{result['test_patches_with_trained_cmyk']} test patches have a colour that was also trained on.")
    spread = ("min", "mean", "p95", "max")
    _section(
        "ΔE00",
        [
            {"model": name, "illuminant": light} | {kind: f"{errors[f'{kind}_de00']:.3f}" for kind in spread}
            for name, figures in models.items()
            for light, errors in figures["illuminants"].items()
        ],
    )
    if all(figures["mean_rmse"] is not None for figures in models.values()):
        _section(
            "RMSE, 400 to 700 nm (the same under every illuminant)",
            [{"model": name} | {kind: figures[f"{kind}_rmse"] for kind in spread} for name, figures in models.items()],
        )
    _section(
        "Seconds",
        [{"model": name, "train": f["train_seconds"], "predict": f["predict_seconds"]} for name, f in models.items()],
    )
    for name, variants in result.get("ablation", {}).items():
        _section(f"The learners of {name}", [_means(*row) for row in ({"all": models[name]} | variants).items()])
    if "repeats" in result:
        runs = result["repeats"]
        rows = [_repeat_row(name, *metric) for name, metrics in runs.items() for metric in metrics.items()]
        _section(f"Five-fold runs, with p-values against {next(iter(runs))}", rows)


def _means(label: str, figures: Mapping[str, Any]) -> dict[str, object]:
    de00 = {f"mean ΔE00 {light}": f"{errors['mean_de00']:.3f}" for light, errors in figures["illuminants"].items()}
    return {"learners": label, **de00, "mean RMSE": figures["mean_rmse"]}


def _repeat_row(name: str, metric: str, figures: Mapping[str, Any]) -> dict[str, object]:
    columns = {
        "mean": "mean",
        "sd": "sd",
        "t": "t_test_p",
        "corrected t": "corrected_t_test_p",
        "Wilcoxon": "wilcoxon_p",
    }
    cells = {title: None if figures[key] is None else f"{figures[key]:.3g}" for title, key in columns.items()}
    return {"model": name, "error": metric, **cells}


def _section(title: str, rows: list[dict[str, Any]]) -> None:
    click.echo(f"\n{title}")
    print_table(rows)
