"""SVR, the random forest and XGBoost: fitted by their libraries, and kept as plain arrays."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR

from qcd.layout import Floats
from qcd.models.neugebauer import demichel
from qcd.models.stack import Learner, SupportVectors, radial_kernel
from qcd.models.trees import BoostedTrees, Forest, Trees


class Recipe(Protocol):
    """A learner's hyperparameters."""

    def fit(self, coverage: Floats, targets: Floats, seed: int) -> Learner: ...


@dataclass(frozen=True)
class SvrRecipe:
    # `c` and `epsilon` are for targets scaled to unit variance.
    c: float
    epsilon: float
    gamma: float

    def fit(self, coverage: Floats, targets: Floats, seed: int) -> SupportVectors:
        kernel = radial_kernel(coverage, coverage, self.gamma)
        weights, offset = np.zeros_like(targets), np.zeros(targets.shape[1])
        for column, target in enumerate(targets.T):
            scale = target.std() + 1e-12
            svr = SVR(kernel="precomputed", C=self.c, epsilon=self.epsilon, tol=0.01).fit(kernel, target / scale)
            weights[svr.support_, column] = svr.dual_coef_[0] * scale
            offset[column] = svr.intercept_[0] * scale
        used = weights.any(axis=1)
        return SupportVectors(coverage[used], self.gamma, weights[used], offset)


@dataclass(frozen=True)
class ForestRecipe:
    trees: int
    leaf_size: int
    feature_share: float

    def estimator(self, seed: int) -> RandomForestRegressor:
        return RandomForestRegressor(
            self.trees, min_samples_leaf=self.leaf_size, max_features=self.feature_share, random_state=seed
        )

    def fit(self, coverage: Floats, targets: Floats, seed: int) -> Forest:
        fitted = [tree.tree_ for tree in self.estimator(seed).fit(demichel(coverage), targets).estimators_]
        # scikit-learn goes left at or below its threshold: the first single above that goes right.
        exact = np.concatenate([tree.threshold for tree in fitted])
        near = exact.astype(np.float32)
        trees = Trees.join(
            [tree.children_left for tree in fitted],
            [tree.children_right for tree in fitted],
            [tree.feature for tree in fitted],
            np.where(near > exact, near, np.nextafter(near, np.float32(np.inf))),
        )
        is_leaf = trees.hops[:, 0] == 0
        leaf_values = np.concatenate([tree.value[:, :, 0] for tree in fitted], dtype=np.float32)[is_leaf]
        value_rows = np.zeros(len(is_leaf), np.int32)
        values, value_rows[is_leaf] = np.unique(leaf_values, axis=0, return_inverse=True)
        return Forest(trees, value_rows, values)


@dataclass(frozen=True)
class BoostingRecipe:
    rounds: int
    depth: int
    rate: float
    bins: int = 64

    def fit(self, coverage: Floats, targets: Floats, seed: int) -> BoostedTrees:
        offset = targets.mean(axis=0)
        settings = {
            "max_depth": self.depth,
            "learning_rate": self.rate,
            "max_bin": self.bins,
            "subsample": 0.8,
            "base_score": 0.0,
            "seed": seed,
            "nthread": 1,
        }
        booster = xgboost.train(settings, xgboost.DMatrix(demichel(coverage), targets - offset, nthread=1), self.rounds)
        return BoostedTrees(np.frombuffer(booster.save_raw("json"), np.uint8), offset)
