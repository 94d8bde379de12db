"""The fitted base learners, and the model that they make. Without scikit-learn, so that a small start is quick."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcd.layout import Floats
from qcd.models import charts
from qcd.models.gp.process import EXHAUSTIVE, THOROUGH, Effort, fit_process
from qcd.models.stack import Blend, Learner, Reflectance, Residual, Stack
from qcd.models.uncertainty import MOST_DE00, Familiarity, fit_errors
from qcd.sheet import Sheet

# With fewer distinct colours, five folds say nothing, and only the physics and the Gaussian process are fitted.
FULL_STACK_COLOURS = 100
# Up to this many colours, neighbours say less about a colour than its own reading does.
AS_MEASURED_COLOURS = 200
# One learner needs no meta-learner.
UNBLENDED = Blend(np.zeros((0, 3)), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Layer:
    # Distinct colours, with spectra.
    chart: Sheet
    space: Reflectance | Residual
    learners: dict[str, Learner]
    # What each learner predicts for patches that it did not see, and the variance of such a prediction.
    out_of_fold: dict[str, Floats]
    variance: Floats

    @classmethod
    def of_process(cls, chart: Sheet, seed: int, effort: Effort | None = None) -> "Layer":
        effort = effort or (EXHAUSTIVE if chart.layout.is_rgb else THOROUGH)
        coverage, spectra = charts.coverage_of(chart), charts.spectra_of(chart)
        space = Residual.fit(coverage, spectra)
        fit = fit_process(
            coverage, space.targets(coverage, spectra), space.prior, space.axes, seed, effort, chart.layout.is_rgb
        )
        return cls(chart, space, {"gp": fit.process}, {"gp": fit.left_out}, fit.variance)

    @property
    def floor(self) -> Floats:
        return np.asarray(charts.spectra_of(self.chart).min(axis=0).clip(0) / 2)

    def held_out(self, names: Sequence[str] = ("gp",), blend: Blend = UNBLENDED) -> Floats:
        """Each colour's spectrum as predicted without it."""
        targets = blend.predict([self.out_of_fold[name] for name in names])
        return np.maximum(self.space.spectra(charts.coverage_of(self.chart), targets), self.floor)

    def stack(self, names: Sequence[str] = ("gp",), blend: Blend = UNBLENDED) -> Stack:
        coverage, spectra = charts.coverage_of(self.chart), charts.spectra_of(self.chart)
        seen = ~charts.is_corner(coverage)
        errors = fit_errors(spectra[seen], self.held_out(names, blend)[seen], self.variance[seen])
        learners = {name: self.learners[name] for name in names}
        # With no physics under them, the paper's learners stray much further from what they saw.
        familiarity = Familiarity.fit(coverage, MOST_DE00 * (1 if isinstance(self.space, Residual) else 5))
        inks = self.chart.layout.inks
        return Stack(self.space, learners, blend, errors, coverage, self.floor, inks, familiarity=familiarity)
