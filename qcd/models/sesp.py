"""The two SESP models as scikit-learn estimators. They share one stacking procedure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV

from qcd.layout import Floats
from qcd.models import charts
from qcd.models.base import Prediction, Progress
from qcd.models.estimator import SpectralEstimator
from qcd.models.layer import FULL_STACK_COLOURS, UNBLENDED, Layer
from qcd.models.learners import BoostingRecipe, ForestRecipe, Recipe, SvrRecipe
from qcd.models.stack import Blend, Learner, Reflectance, Stack, expand
from qcd.sheet import Sheet

# The components of the residual that SVR, the forest and XGBoost learn.
_COMPONENTS = 3
# The blend gives those three so little weight that more folds change nothing but the time.
_RESIDUAL_FOLDS = 2
_RESIDUAL_RECIPES: Mapping[str, Recipe] = {
    "svr": SvrRecipe(c=2, epsilon=0.3, gamma=6),
    "rf": ForestRecipe(trees=10, leaf_size=2, feature_share=0.3),
    "xgboost": BoostingRecipe(rounds=30, depth=5, rate=0.2, bins=32),
}
_PAPER_GRIDS: Mapping[str, Sequence[Recipe]] = {
    # libsvm's time grows with C, so the grid stops at 10.
    "svr": [SvrRecipe(*row) for row in ((10, 0.01, 1.5), (10, 0.02, 1.5), (10, 0.02, 3), (3, 0.01, 4))],
    "rf": [ForestRecipe(40, 1, share) for share in (0.3, 0.6)],
    "xgboost": [
        BoostingRecipe(rounds, depth, rate) for rounds, depth, rate in ((120, 3, 0.2), (80, 4, 0.18), (50, 5, 0.18))
    ],
}


def _out_of_fold(recipe: Recipe, coverage: Floats, targets: Floats, seed: int, folds: int = charts.FOLDS) -> Floats:
    """The corners, which are never held out, are left at zero."""
    predicted = np.zeros_like(targets)
    for test in charts.folds(coverage * 100, seed, folds):
        predicted[test] = recipe.fit(coverage[~test], targets[~test], seed).predict(coverage[test])
    return predicted


class Stacking(SpectralEstimator):
    """After `fit`, `stack_` is the model as plain arrays, and `held_out_` each colour as predicted without it."""

    def _fit(self, chart: Sheet, progress: Progress) -> None:
        if len(chart) < FULL_STACK_COLOURS:
            self._layer = Layer.of_process(chart, self.random_state)
        else:
            self._layer = self._fit_layer(chart, progress)
        names = list(self._layer.learners)
        blend = self._blend(names)
        self.stack_, self.held_out_ = self._layer.stack(names, blend), self._layer.held_out(names, blend)

    def _predict(self, tones: Floats) -> Floats:
        return self.stack_.predict(tones)

    def predict_patches(self, tones: Floats) -> Prediction:
        """Spectra on WAVELENGTHS with their uncertainty."""
        tones = self._tones(tones)  # before `stack_`, so that an unfitted model says so
        return self.stack_.predict_patches(tones)

    def restack(self, names: Sequence[str]) -> Stack:
        """The model with only these base learners, its meta-learner fitted anew."""
        return self._layer.stack(names, self._blend(names))

    def _blend(self, names: Sequence[str]) -> Blend:
        if len(names) == 1:
            return UNBLENDED
        layer, coverage = self._layer, charts.coverage_of(self._layer.chart)
        seen = ~charts.is_corner(coverage)
        targets = layer.space.targets(coverage, charts.spectra_of(layer.chart))
        return self._fit_blend([layer.out_of_fold[name][seen] for name in names], targets[seen], layer.variance[seen])

    def _fit_recipes(
        self, recipes: Mapping[str, Recipe], coverage: Floats, targets: Floats, folds: int, progress: Progress
    ) -> tuple[dict[str, Learner], dict[str, Floats]]:
        learners, out_of_fold = {}, {}
        for name, recipe in recipes.items():
            progress(f"fitting {name}")
            out_of_fold[name] = _out_of_fold(recipe, coverage, targets, self.random_state, folds)
            learners[name] = recipe.fit(coverage, targets, self.random_state)
        return learners, out_of_fold

    def _fit_layer(self, chart: Sheet, progress: Progress) -> Layer:
        raise NotImplementedError

    def _fit_blend(self, predictions: list[Floats], targets: Floats, variance: Floats) -> Blend:
        raise NotImplementedError


def _ridge(predictions: list[Floats], targets: Floats, weights: Floats, penalties: Floats, *, intercept: bool) -> Blend:
    """One ridge regression for each target, with its penalty chosen by leave-one-out error."""
    features = expand(predictions, targets.shape[1]).swapaxes(0, 1)
    fits = [
        RidgeCV(penalties * (target @ target + 1e-12), fit_intercept=intercept).fit(columns, target, weights)
        for columns, target in zip(features, targets.T, strict=True)
    ]
    return Blend(np.array([fit.coef_ for fit in fits]), np.array([fit.intercept_ for fit in fits]))


class SespPaper(Stacking):
    """The published recipe: SVR, a random forest and XGBoost on Demichel areas, under ridge regression.

    After `fit`, `recipes_` holds the hyperparameters that cross-validation chose.
    """

    def _fit_layer(self, chart: Sheet, progress: Progress) -> Layer:
        progress("tuning svr, rf and xgboost by cross-validation")
        coverage, spectra = charts.coverage_of(chart), charts.spectra_of(chart)
        self.recipes_ = {name: self._choose(grid, coverage, spectra) for name, grid in _PAPER_GRIDS.items()}
        return Layer(
            chart,
            Reflectance(),
            *self._fit_recipes(self.recipes_, coverage, spectra, charts.FOLDS, progress),
            np.ones(len(spectra)),
        )

    def _choose(self, grid: Sequence[Recipe], coverage: Floats, spectra: Floats) -> Recipe:
        # Neighbouring bands are nearly alike, so 450, 540 and 630 nm stand for them all.
        bands, seen = spectra[:, 7:26:9], ~charts.is_corner(coverage)
        return min(
            grid,
            key=lambda recipe: np.square(_out_of_fold(recipe, coverage, bands, self.random_state) - bands)[seen].mean(),
        )

    def _fit_blend(self, predictions: list[Floats], targets: Floats, variance: Floats) -> Blend:
        return _ridge(predictions, targets, 1 / variance, np.logspace(-9, -2, 15), intercept=True)


class Sesp(Stacking):
    """The same stack over a Yule-Nielsen prior, with a Gaussian process as a fourth base learner."""

    def _fit_layer(self, chart: Sheet, progress: Progress) -> Layer:
        progress("fitting the prior and the Gaussian process")
        layer, coverage = Layer.of_process(chart, self.random_state), charts.coverage_of(chart)
        targets = layer.space.targets(coverage, charts.spectra_of(chart))[:, :_COMPONENTS]
        learners, out_of_fold = self._fit_recipes(_RESIDUAL_RECIPES, coverage, targets, _RESIDUAL_FOLDS, progress)
        return replace(layer, learners=learners | layer.learners, out_of_fold=out_of_fold | layer.out_of_fold)

    def _fit_blend(self, predictions: list[Floats], targets: Floats, variance: Floats) -> Blend:
        """Ridge on the best learner's error, so that the penalty shrinks to that learner and not to nothing."""
        errors = [(targets[:, :_COMPONENTS] - prediction[:, :_COMPONENTS]) for prediction in predictions]
        best = int(np.argmin([np.square(error).sum() for error in errors]))
        weights = 1 / variance
        # Even the weakest penalty expects weights of about 0.07, so that chance cannot sway a small chart's.
        penalties = 200 / len(targets) * np.logspace(0, 3, 7)
        blend = _ridge(predictions, errors[best], weights / weights.mean(), penalties, intercept=False)
        blend.weights[:, best] += 1
        return blend
