import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from qcd.colorimetry.cie import to_sheet
from qcd.inks import RGB
from qcd.layout import Layout
from qcd.models import charts
from qcd.models.gp.effects import fit_effects
from qcd.models.gp.kernel import Tuner
from qcd.models.learners import ForestRecipe
from qcd.models.neugebauer import corners, demichel
from qcd.models.plausibility import implausible
from qcd.models.sesp import Sesp, SespPaper
from qcd.sheet import WAVELENGTHS
from qcd.simulator import layouts
from qcd.simulator.press import Press
from tests.models.support import errors, sheet_of


def test_demichel_areas():
    assert np.array_equal(demichel(corners(4)), np.eye(16))
    areas = demichel(np.array([[0.1, 0.2, 0.3, 0.4]]))[0]
    assert areas.sum() == pytest.approx(1)
    assert areas[0b1010] == pytest.approx(0.1 * 0.8 * 0.3 * 0.6)


def test_predictions_are_nearer_the_truth_than_one_measurement_is(sesp, unseen):
    truth = sheet_of(unseen.tones, Press().spectra(unseen.tones))
    assert errors(sesp, truth).mean() < 0.3 < errors(sesp, unseen).mean()


def test_intervals_cover_about_95_percent(sesp, unseen):
    assert 0.9 <= np.mean(errors(sesp, unseen) <= sesp.predict_patches(unseen.tones).de00_95) <= 0.99


def test_the_blend_gains_from_learners_that_err_apart_and_ignores_a_useless_one():
    random = np.random.default_rng(0)
    truth = random.normal(0, 0.02, (4000, 3))
    learners = [truth + random.normal(0, 0.01, truth.shape) for _ in range(2)] + [random.normal(0, 0.02, truth.shape)]
    blend = Sesp()._fit_blend([learner[:2000] for learner in learners], truth[:2000], np.ones(2000))
    # The mean of two independent errors of 0.01 is 0.0071.
    assert (blend.predict(learners) - truth)[2000:].std() < 0.0075


def test_a_seed_gives_one_model_whatever_the_order_of_patches(sesp, chart, unseen):
    again = clone(sesp).fit(chart.tones[::-1], chart.spectra[::-1])
    assert np.array_equal(again.predict(unseen.tones), sesp.predict(unseen.tones))


def test_a_prediction_does_not_depend_on_its_companions(sesp, unseen):
    assert sesp.predict(unseen.tones[550:551]) == pytest.approx(sesp.predict(unseen.tones)[550:551], abs=1e-12)


def test_a_chart_with_an_ink_limit_and_no_corners_flags_what_it_lacks(unseen):
    part = unseen.select((unseen.tones.sum(axis=1) < 240) & ~charts.is_corner(unseen.tones / 100))
    model = Sesp().fit(part.tones[:200], part.spectra[:200])
    prediction = model.predict_patches(np.array([[40.0, 30, 30, 20], [100, 100, 100, 100]]))
    assert prediction.outside.tolist() == [False, True]
    assert implausible(model) is None
    assert not model.predict_patches(part.tones[:200]).outside.any()


def test_other_wavelengths_and_noiseless_data(chart, unseen):
    bands = slice(2, 33)
    model = Sesp(wavelengths=WAVELENGTHS[bands]).fit(chart.tones[:120], Press().spectra(chart.tones[:120])[:, bands])
    assert model.score(unseen.tones, Press().spectra(unseen.tones)[:, bands]) > 0.999


def test_the_papers_stack_beats_its_trees_on_other_inks():
    chart, unseen = (to_sheet(Press(seed).chart(layouts.chart_of(RGB, 100, seed))) for seed in (0, 1))
    model = SespPaper(inks=RGB).fit(chart.tones, chart.spectra)
    alone = {name: errors(model.restack([name]), unseen).mean() for name in model.stack_.learners}
    assert list(alone) == ["svr", "rf", "xgboost"]
    assert errors(model, unseen).mean() < min(alone["rf"], alone["xgboost"])
    assert model.predict(corners(3) * 100).min() >= 0


def test_trees_tell_apart_the_256_primaries_of_eight_inks():
    inks = (*layouts.SEVEN_INKS, "House Green")
    tones = layouts.chart_of(inks, 100).tones
    spectra = Press().spectra(Layout.of(tones, inks))
    trees = ForestRecipe(2, 1, 1.0).fit(tones / 100, spectra, 0)
    expected = ForestRecipe(2, 1, 1.0).estimator(0).fit(demichel(tones / 100), spectra).predict(demichel(tones / 100))
    assert trees.trees.feature.max() > 127 and trees.predict(tones / 100) == pytest.approx(expected, abs=1e-6)


def test_misuse_is_named(sesp, chart):
    with pytest.raises(NotFittedError):
        Sesp().predict(chart.tones)
    with pytest.raises(ValueError, match="percent"):
        sesp.predict([[0, 0, 0, 120]])
    with pytest.raises(ValueError, match="wavelengths"):
        Sesp().fit(chart.tones, chart.spectra[:, :31])
    with pytest.raises(ValueError, match="distinct"):
        Sesp().fit(chart.tones[:8], chart.spectra[:8])


def test_the_tuning_gradient_agrees_with_differences():
    random = np.random.default_rng(0)
    coverage = random.random((60, 4))
    tuner, targets = Tuner(coverage, random.normal(0, 0.5, 60)), np.sin(4 * coverage).reshape(60, 2, 2)
    point = random.normal(0, 0.2, tuner.size)
    numeric = sum(approx_fprime(point, lambda p: tuner.cost(p, targets)[0], step) for step in (0.01, -0.01)) / 2
    assert tuner.cost(point, targets)[1] == pytest.approx(numeric, abs=0.02)


def test_closed_form_left_out_errors_equal_refitting():
    random = np.random.default_rng(0)
    effects, targets, scales = random.normal(size=(12, 2, 3)), random.normal(size=(12, 2)), np.array([0.5, 2])
    covariances = [np.cov(random.normal(size=(12, 30))) for _ in scales]
    found = fit_effects(effects, targets, [np.linalg.inv(c) for c in covariances], scales).left_out

    joint = effects.reshape(24, 3) @ effects.reshape(24, 3).T
    for column in (0, 1):
        joint[column::2, column::2] += scales[column] * covariances[column]
    expected = targets[0] - joint[:2, 2:] @ np.linalg.solve(joint[2:, 2:], targets.ravel()[2:])
    assert found[0] == pytest.approx(expected)
