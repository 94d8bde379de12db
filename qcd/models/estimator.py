"""What every model shares as a scikit-learn estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from qcd.colorimetry.cie import resample, spectra_to_lab
from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Layout
from qcd.models import charts
from qcd.models.base import Progress
from qcd.sheet import WAVELENGTHS, Sheet


class SpectralEstimator(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """From tones in percent to reflectance on 0-1, at `wavelengths` (by default 380 to 730 nm in tens).

    X has a column for each of `inks`, which are by default CMYK.
    """

    def __init__(self, random_state: int = 0, wavelengths: ArrayLike | None = None, inks: Inks = CMYK) -> None:
        self.random_state = random_state
        self.wavelengths = wavelengths
        self.inks = inks

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress | None = None) -> Self:
        tones, spectra = validate_data(self, X, y, dtype=float, multi_output=True)
        bands = len(self._bands())
        if tones.shape[1] != len(self.inks) or spectra.shape[1:] != (bands,):
            raise ValueError(f"X needs {len(self.inks)} columns, for `inks`, and y {bands}, for `wavelengths`")
        spectra = resample(spectra, self._bands())
        chart = charts.condense(Sheet(Layout.of(_in_range(tones), tuple(self.inks)), spectra_to_lab(spectra), spectra))
        # Paper, and a solid and a tint of each ink.
        if len(chart) < (needed := 1 + 2 * len(self.inks)):
            raise ValueError(f"fitting needs {needed} distinct colours, and X has {len(chart)}")
        # One thread gives the same sums on any number of cores, and is as fast on matrices this small.
        with threadpool_limits(1):
            self._fit(chart, progress or (lambda _: None))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return resample(self._predict(self._tones(X)), WAVELENGTHS, self._bands())

    def _tones(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return _in_range(validate_data(self, X, dtype=float, reset=False))

    def _bands(self) -> Floats:
        return np.asarray(WAVELENGTHS if self.wavelengths is None else self.wavelengths, float)

    def _fit(self, chart: Sheet, progress: Progress) -> None:
        """`chart` has distinct colours, with spectra."""
        raise NotImplementedError

    def _predict(self, tones: Floats) -> Floats:
        raise NotImplementedError


def _in_range(tones: Floats) -> Floats:
    if tones.min() < 0 or tones.max() > 100:
        raise ValueError("tones are in percent, from 0 to 100")
    return tones
