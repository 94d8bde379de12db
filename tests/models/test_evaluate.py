import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from qcd import formats
from qcd.cli.evaluate import MODELS, evaluate
from qcd.colorimetry.cie import reading_lab
from qcd.errors import InputError
from qcd.inks import RGB
from qcd.models.baselines import AnnBp, ClapperYule, PcaIpsoDnn, YuleNielsen
from qcd.models.neugebauer import corners, demichel
from qcd.models.paper import evaluation
from qcd.models.paper.swarm import minimise
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press


def write(path, fault=None, patches=150, **changes):
    path.write_bytes(formats.write_cgats(replace(Press().chart(layouts.chart(patches), fault), **changes)))
    return path


def run(*arguments):
    return CliRunner().invoke(evaluate, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_command_offers_every_model():
    assert tuple(evaluation.MODELS) == MODELS


def test_json_with_ablation_and_plots(tmp_path):
    result = json.loads(run(write(tmp_path / "c.txt"), "--ablation", "--plots", tmp_path / "p.html", "--json"))
    sesp = result["models"]["sesp"]
    assert 0 < sesp["min_de00"] < sesp["mean_de00"] < sesp["p95_de00"] < sesp["max_de00"] < 3
    assert sesp["mean_rmse"] < 0.01 and sesp["train_seconds"] > sesp["predict_seconds"] > 0
    assert len({light["mean_de00"] for light in sesp["illuminants"].values()}) == 3
    assert result["train_patches"] + result["test_patches"] == 150
    assert result["test_patches_with_trained_cmyk"] == 0
    assert len(result["ablation"]["sesp"]) == 8
    page = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert page.count("Plotly.newPlot(") >= 2 and "<script src" not in page


def test_a_test_file_is_what_is_scored(tmp_path):
    chart, other = write(tmp_path / "c.txt"), write(tmp_path / "t.txt", Fault(tvi={"K": 10, "M": 10}))
    same, moved = (json.loads(run(chart, "--test", f, "--model", "yule-nielsen", "--json")) for f in (chart, other))
    assert moved["models"]["yule-nielsen"]["mean_de00"] > 1.5 * same["models"]["yule-nielsen"]["mean_de00"]
    assert same["test_patches_with_trained_cmyk"] == 150


def test_lab_alone_gives_no_rmse_and_a_small_chart_no_ablation(tmp_path):
    reading = Press().chart(layouts.chart_of(RGB, 60))
    path = tmp_path / "c.txt"
    path.write_bytes(formats.write_cgats(replace(reading, lab=reading_lab(reading), spectra=None, wavelengths=None)))
    result = json.loads(run(path, "--ablation", "--plots", tmp_path / "p.html", "--json"))
    sesp = result["models"]["sesp"]
    assert sesp["mean_de00"] < 3 and sesp["mean_rmse"] is None and list(sesp["illuminants"]) == ["D50"]
    assert result["ablation"] == {}
    with pytest.raises(InputError, match="test file is of C, M, Y, K"):
        run(path, "--test", write(tmp_path / "t.txt"))


def test_repeated_runs_as_text(tmp_path):
    text = run(write(tmp_path / "c.txt"), "--model", "yule-nielsen", "--model", "clapper-yule", "--repeats", 1)
    assert "p-values against yule-nielsen" in text
    # Five differences of one sign give Wilcoxon's least two-sided p-value, 2 / 2**5.
    assert "0.0625" in text.splitlines()[-1]


def test_paired_tests_on_students_sleep_data():
    ours = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2])
    theirs = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
    found = evaluation.paired_tests(ours, theirs)
    assert found["t_test_p"] == pytest.approx(0.002833, abs=1e-6)
    assert found["corrected_t_test_p"] > found["t_test_p"]


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"tones": None}, [], "--layout"),
        ({}, ["--mode", "M2"], "measured in M1"),
        ({}, ["--plots", "chart.txt"], r"\.html"),
    ],
)
def test_bad_input(tmp_path, changes, options, cause):
    with pytest.raises(InputError, match=cause):
        run(write(tmp_path / "c.txt", **changes), *options)


def test_yule_nielsen_recovers_its_own_law(chart):
    spectra = (demichel(chart.tones / 100) @ Press().spectra(corners(4) * 100) ** (1 / 1.7)) ** 1.7
    assert YuleNielsen().fit(chart.tones, spectra).predict(chart.tones) == pytest.approx(spectra, abs=1e-6)


def test_clapper_yule_recovers_its_own_law(chart):
    areas, through = demichel(chart.tones / 100), np.prod(1 - corners(4)[..., None] * np.linspace(0.1, 0.8, 36), axis=1)
    spectra = 0.95 * 0.4 * 0.9 * (areas @ through) ** 2 / (1 - 0.6 * 0.9 * areas @ through**2)
    assert ClapperYule().fit(chart.tones, spectra).predict(chart.tones) == pytest.approx(spectra, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "layers"), [(AnnBp, [4, 20]), (PcaIpsoDnn, [16, 20, 50, 30])], ids=["ann-bp", "pca-ipso-dnn"]
)
def test_the_networks_learn(chart, unseen, kind, layers):
    model = kind().fit(chart.tones[:150], chart.spectra[:150])
    assert [len(weights) for weights in model.network_.coefs_] == layers
    assert model.score(unseen.tones, unseen.spectra) > 0.97


def test_the_swarm_finds_a_minimum():
    assert minimise(lambda point: np.square(point - 0.4).sum(), 3, reach=1, seed=0) == pytest.approx(0.4, abs=0.02)
