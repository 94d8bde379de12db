"""A fitted stack: base learners under a ridge meta-learner. It needs only NumPy and SciPy."""

from functools import cached_property

import msgspec
import numpy as np
from scipy.linalg import null_space
from scipy.spatial import KDTree

from qcd.inks import CMYK, Inks
from qcd.layout import Floats
from qcd.models.base import Prediction
from qcd.models.charts import blocks, to_coverage
from qcd.models.gp.process import GaussianProcess
from qcd.models.lab_only import TO_XYZ
from qcd.models.neugebauer import BAND_WEIGHTS, Prior, demichel, fit_prior, from_root, principal_axes, to_root
from qcd.models.trees import BoostedTrees, Forest
from qcd.models.uncertainty import UNKNOWN_DE00, ErrorModel, Familiarity, outside

# (band, 3): light against dark, red against green and yellow against blue, in about the proportions of Lab.
_OPPONENTS = TO_XYZ / TO_XYZ.sum(axis=0) @ np.array([[0, 5, 0], [20, -20, 0], [0, 10, -10]]).T
# How far from a measured colour its own remainder still counts, on 0-1.
_ANCHOR_REACH = 0.05
# A colour that was not measured is unknown where the model's own error may pass the usual tolerance for a mean.
_UNKNOWN_DOUBT_DE00 = 2.0
# Colours nearer than this on 0-1 are the same: files round tones differently, by up to half a point.
_SAME_COLOUR = 0.01


class SupportVectors(msgspec.Struct, frozen=True, eq=False, tag=True):
    coverage: Floats
    gamma: float
    weights: Floats
    offset: Floats

    def predict(self, coverage: Floats) -> Floats:
        return radial_kernel(coverage, self.coverage, self.gamma) @ self.weights + self.offset


def radial_kernel(a: Floats, b: Floats, gamma: float) -> Floats:
    a, b = demichel(a), demichel(b)
    return np.asarray(np.exp(gamma * (2 * a @ b.T - np.square(a).sum(axis=1)[:, None] - np.square(b).sum(axis=1))))


Learner = SupportVectors | Forest | BoostedTrees | GaussianProcess


class Reflectance(msgspec.Struct, frozen=True, eq=False, tag=True):
    """The paper's targets: the reflectance in each band."""

    def targets(self, coverage: Floats, spectra: Floats) -> Floats:
        return spectra

    def spectra(self, coverage: Floats, targets: Floats) -> Floats:
        return targets


class Residual(msgspec.Struct, frozen=True, eq=False, tag=True):
    """Targets that are the principal components of what the prior leaves unexplained."""

    prior: Prior
    axes: Floats

    @classmethod
    def fit(cls, coverage: Floats, spectra: Floats) -> "Residual":
        """The first three components carry the colour, and the others only what the eye cannot tell apart."""
        prior = fit_prior(coverage, to_root(spectra))
        rest, weights = to_root(spectra) - prior.root(coverage), BAND_WEIGHTS[:, None]
        seen = _OPPONENTS @ principal_axes(rest @ _OPPONENTS)
        unseen = weights * null_space((seen / weights).T)
        unseen -= seen @ np.linalg.lstsq(rest @ seen, rest @ unseen, rcond=1e-3)[0]
        return cls(prior, np.c_[seen, unseen @ principal_axes(rest @ unseen)])

    def targets(self, coverage: Floats, spectra: Floats) -> Floats:
        return (to_root(spectra) - self.prior.root(coverage)) @ self.axes

    def spectra(self, coverage: Floats, targets: Floats) -> Floats:
        return from_root(self.prior.root(coverage) + targets @ np.linalg.inv(self.axes)[: targets.shape[1]])


def expand(predictions: list[Floats], width: int) -> Floats:
    """The meta-learner's features for each of the first targets: (patch, target, feature)."""
    plain = np.stack([prediction[:, :width] for prediction in predictions], axis=2)
    return np.concatenate([plain, plain**2, np.expm1(plain)], axis=2)


class Blend(msgspec.Struct, frozen=True, eq=False):
    """The meta-learner: a linear model for each target that every base learner predicts."""

    weights: Floats
    offset: Floats

    def predict(self, predictions: list[Floats]) -> Floats:
        width = len(self.offset)
        blended = (expand(predictions, width) * self.weights).sum(axis=2) + self.offset
        # The Gaussian process alone predicts the minor components.
        return np.hstack([blended, max(predictions, key=np.size)[:, width:]])


class Anchors(msgspec.Struct, frozen=True, eq=False, dict=True):
    """What the learners leave of each measured colour, so that it is predicted as it was measured."""

    coverage: Floats
    # (colours, bands), in root reflectance.
    remainders: Floats

    def remainder(self, coverage: Floats) -> Floats:
        """The nearest measured colour's remainder, which fades smoothly and is gone half way to the next colour."""
        tree, reach = self._reach
        apart, nearest = tree.query(coverage)
        weight = np.square(1 - np.square(apart / reach[nearest]).clip(max=1))
        return np.asarray(weight[:, None] * self.remainders[nearest])

    @cached_property
    def _reach(self) -> tuple[KDTree, Floats]:
        tree = KDTree(self.coverage)
        return tree, (tree.query(self.coverage, 2)[0][:, 1] / 2).clip(1e-9, _ANCHOR_REACH)


class Stack(msgspec.Struct, frozen=True, eq=False, dict=True):
    """A fully trained model. Format 1 lacks the fields that have defaults, and means those defaults."""

    space: Reflectance | Residual
    learners: dict[str, Learner]
    blend: Blend
    errors: ErrorModel
    # What it was trained on, and the least that it predicts in each band.
    coverage: Floats
    floor: Floats
    inks: Inks = CMYK
    from_lab: bool = False
    anchors: Anchors | None = None
    familiarity: Familiarity | None = None

    def predict(self, tones: Floats) -> Floats:
        """Spectra on WAVELENGTHS, for tones in percent."""
        return np.vstack([self._spectra(block) for block in blocks(to_coverage(tones, self.inks))])

    def predict_patches(self, tones: Floats) -> Prediction:
        coverage = to_coverage(tones, self.inks)
        spectra, variance, noise = map(np.concatenate, zip(*map(self._with_variance, blocks(coverage)), strict=True))
        de00_95 = self.errors.de00_95(spectra, variance)
        doubt = de00_95 * np.sqrt(1 - noise / variance)
        if self.familiarity is None:
            far = outside(coverage, self.coverage)
        else:
            remote = self.remoteness_de00(tones)
            de00_95, doubt, far = np.hypot(de00_95, remote), np.hypot(doubt, remote), remote > UNKNOWN_DE00
        # A small chart may have neighbours all round a colour, and still leave it in doubt.
        if (doubtful := doubt > _UNKNOWN_DOUBT_DE00).any():
            doubtful[doubtful] = self._distance(coverage[doubtful]) > _SAME_COLOUR
        return Prediction(spectra, de00_95, doubtful | far, doubt, self.from_lab)

    def remoteness_de00(self, tones: Floats) -> Floats:
        """The error to allow each colour for being unlike the measured ones."""
        assert self.familiarity is not None
        coverage = to_coverage(tones, self.inks)
        remote = self.familiarity.de00_95(coverage)
        # On a large chart the familiar colours are only a sample of the measured ones.
        if (far := remote > UNKNOWN_DE00).any():
            remote[far] = np.minimum(remote[far], self.familiarity.most_at(self._distance(coverage[far])))
        return remote

    def anchored(self, coverage: Floats, spectra: Floats) -> "Stack":
        """The same model, made to predict these distinct colours exactly."""
        smooth = np.vstack([self._spectra(block) for block in blocks(coverage)])
        return msgspec.structs.replace(self, anchors=Anchors(coverage, to_root(spectra) - to_root(smooth)))

    def _distance(self, coverage: Floats) -> Floats:
        """To the nearest measured colour."""
        return np.asarray(self._measured.query(coverage)[0])

    @cached_property
    def _measured(self) -> KDTree:
        return KDTree(self.coverage)

    def _spectra(self, coverage: Floats) -> Floats:
        return self._blended(coverage, [learner.predict(coverage) for learner in self.learners.values()])

    def _with_variance(self, coverage: Floats) -> tuple[Floats, Floats, Floats]:
        """The spectra, each one's variance, and the part of that which is a reading's noise."""
        process = self.learners.get("gp")
        if not isinstance(process, GaussianProcess):
            # The paper's recipe cannot tell its own error from noise, so each is taken as half.
            return self._spectra(coverage), np.ones(len(coverage)), np.full(len(coverage), 0.5)
        own, variance, noise = process.predict_with_variance(coverage)
        predictions = [own if learner is process else learner.predict(coverage) for learner in self.learners.values()]
        return self._blended(coverage, predictions), variance, noise

    def _blended(self, coverage: Floats, predictions: list[Floats]) -> Floats:
        targets = self.blend.predict(predictions)
        spectra = np.maximum(self.space.spectra(coverage, targets), self.floor)
        return from_root(to_root(spectra) + self.anchors.remainder(coverage)) if self.anchors else spectra
