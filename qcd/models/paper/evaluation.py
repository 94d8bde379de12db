"""The paper's experiments, on any chart."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from scipy import stats

from qcd.colorimetry.cie import Illuminant, delta_e00, rmse, spectra_to_lab
from qcd.errors import InputError
from qcd.layout import Floats
from qcd.models.base import Progress
from qcd.models.baselines import AnnBp, ClapperYule, PcaIpsoDnn, YuleNielsen
from qcd.models.charts import (
    FOLDS,
    condense,
    corners_first,
    coverage_of,
    distinct,
    folds,
    is_corner,
    rows_in,
    spectra_of,
)
from qcd.models.estimator import SpectralEstimator
from qcd.models.lab_only import with_spectra
from qcd.models.misreads import find_misreads
from qcd.models.sesp import Sesp, SespPaper, Stacking
from qcd.sheet import Sheet

MODELS: Mapping[str, type[SpectralEstimator]] = {
    "sesp": Sesp,
    "sesp-paper": SespPaper,
    "yule-nielsen": YuleNielsen,
    "clapper-yule": ClapperYule,
    "ann-bp": AnnBp,
    "pca-ipso-dnn": PcaIpsoDnn,
}
ILLUMINANTS: tuple[Illuminant, ...] = get_args(Illuminant)

Figures = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Split:
    train: Sheet
    test: Sheet
    # How many training patches were left out as misread. Test patches never are.
    misread: int

    def counts(self) -> dict[str, int]:
        repeated = rows_in(self.train.tones, self.test.tones) >= 0
        return {
            "train_patches": len(self.train),
            "test_patches": len(self.test),
            "test_patches_with_trained_cmyk": int(repeated.sum()),
            "misread_patches": self.misread,
        }


def split(train: Sheet, test: Sheet, seed: int = 0, patches: int | None = None) -> Split:
    """`patches` keeps only that many distinct training colours: the corners, and others at random."""
    first, group = distinct(train.tones)
    train = train.select(np.isin(group, corners_first(coverage_of(train)[first], seed)[:patches]))
    misread = list(find_misreads(train, seed))
    return Split(train.select(np.delete(np.arange(len(train)), misread)), test, len(misread))


def splits(chart: Sheet, seed: int = 0, patches: int | None = None) -> Iterator[Split]:
    """Five splits, each of which holds out another fifth of the distinct colours."""
    if len(distinct(chart.tones[~is_corner(coverage_of(chart))])[0]) < FOLDS:
        raise InputError("too few patches to hold a fifth of them out: give other patches with --test")
    for test in folds(chart.tones, seed):
        yield split(chart.select(~test), chart.select(test), seed, patches)


@dataclass(frozen=True, eq=False)
class Trial:
    """One model, trained and then tested."""

    model: SpectralEstimator
    test: Sheet
    predicted: Floats
    train_seconds: float
    predict_seconds: float

    @classmethod
    def run(cls, name: str, data: Split, seed: int = 0) -> "Trial":
        started = time.perf_counter()
        chart = with_spectra(condense(data.train))
        model = MODELS[name](random_state=seed, inks=chart.layout.inks).fit(chart.tones, spectra_of(chart))
        trained = time.perf_counter()
        predicted = model.predict(data.test.tones)
        # Spectra that were estimated from Lab are not held against measured ones.
        test = replace(data.test, spectra=None) if data.train.spectra is None else data.test
        return cls(model, test, predicted, trained - started, time.perf_counter() - trained)

    @property
    def de00(self) -> Floats:
        return delta_e00(self.test.lab, spectra_to_lab(self.predicted))

    def figures(self) -> Figures:
        figures = accuracy(self.test, self.predicted)
        figures |= {"train_seconds": self.train_seconds, "predict_seconds": self.predict_seconds}
        if isinstance(self.model, Stacking):
            within = self.de00 <= self.model.predict_patches(self.test.tones).de00_95
            figures["within_95_interval"] = float(within.mean())
        return figures

    def ablation(self) -> dict[str, Figures]:
        """Each base learner alone, and the stack without it. Empty for a model that is no stack."""
        if not isinstance(self.model, Stacking) or len(self.model.stack_.learners) == 1:
            return {}
        names = list(self.model.stack_.learners)
        variants = {f"{name} alone": [name] for name in names}
        variants |= {f"without {name}": [other for other in names if other != name] for name in names}
        return {
            label: accuracy(self.test, self.model.restack(kept).predict(self.test.tones))
            for label, kept in variants.items()
        }


def _summary(errors: Floats, name: str) -> dict[str, float]:
    figures = {"min": errors.min(), "mean": errors.mean(), "p95": np.percentile(errors, 95), "max": errors.max()}
    return {f"{kind}_{name}": float(value) for kind, value in figures.items()}


def accuracy(test: Sheet, predicted: Floats) -> Figures:
    """ΔE00 under D50, and under each illuminant. RMSE is the same under all. Lab alone gives only the first."""
    if test.spectra is None:
        under = {"D50": _summary(delta_e00(test.lab, spectra_to_lab(predicted)), "de00")}
        return {**under["D50"], **dict.fromkeys(_summary(np.zeros(1), "rmse")), "illuminants": under}
    both = test.spectra, predicted
    under = {
        light: _summary(delta_e00(*(spectra_to_lab(spectra, illuminant=light) for spectra in both)), "de00")
        for light in ILLUMINANTS
    }
    return {**under["D50"], **_summary(rmse(*both), "rmse"), "illuminants": under}


def repeated_runs(
    chart: Sheet, names: Sequence[str], repeats: int, seed: int, patches: int | None, progress: Progress
) -> Figures:
    """Five-fold cross-validation, repeated with new seeds. The first model is tested against each other."""
    scores: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    for repeat in range(repeats):
        for fold, data in enumerate(splits(chart, seed + repeat, patches)):
            progress(f"run {repeat + 1} of {repeats}, fold {fold + 1} of {FOLDS}")
            for name in names:
                found = accuracy(data.test, Trial.run(name, data, seed + repeat).predicted)
                de00 = {f"de00_{light}": errors["mean_de00"] for light, errors in found["illuminants"].items()}
                scores[name].append(de00 if chart.spectra is None else de00 | {"rmse": found["mean_rmse"]})
    by_metric = {name: {key: np.array([row[key] for row in rows]) for key in rows[0]} for name, rows in scores.items()}
    ours = by_metric[names[0]]
    return {
        name: {
            metric: {"mean": float(values.mean()), "sd": float(values.std(ddof=1)), "folds": values.tolist()}
            | paired_tests(ours[metric], values)
            for metric, values in metrics.items()
        }
        for name, metrics in by_metric.items()
    }


def paired_tests(ours: Floats, theirs: Floats) -> dict[str, float | None]:
    """Two-sided p-values over the folds, or None where the two never differ."""
    if np.array_equal(ours, theirs):
        return dict.fromkeys(("t_test_p", "corrected_t_test_p", "wilcoxon_p"))
    plain = stats.ttest_rel(ours, theirs)
    # Folds share training patches, so the plain test is too sure. This is Nadeau and Bengio's correction.
    corrected = plain.statistic / np.sqrt(1 + len(ours) / (FOLDS - 1))
    return {
        "t_test_p": float(plain.pvalue),
        "corrected_t_test_p": float(2 * stats.t.sf(abs(corrected), len(ours) - 1)),
        "wilcoxon_p": float(stats.wilcoxon(ours, theirs).pvalue),
    }
