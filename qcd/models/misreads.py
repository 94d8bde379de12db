"""Finding the patches of a chart that were misread: a smudge, a slipped ruler, two rows swapped."""

import numpy as np

from qcd.layout import Floats
from qcd.models import charts
from qcd.models.gp.process import QUICK, fit_process
from qcd.models.stack import Residual
from qcd.models.uncertainty import spectral_de00
from qcd.sheet import Sheet

# A misread is at least this many ΔE00 from what the other patches predict,
_LEAST_DE00 = 3.0
# and this many times as far as is usual for such a patch.
_LEAST_RATIO = 7.0
_ROUNDS = 5


def find_misreads(chart: Sheet, seed: int = 0) -> dict[int, float]:
    """The position of each misread patch, and its ΔE00 from what the rest of the chart predicts."""
    impossible = charts.too_bright(charts.spectra_of(chart))
    suspect = impossible
    for round_ in range(_ROUNDS):
        de00, variance = _surprise(chart, ~suspect, seed)
        ratio = de00 / np.sqrt(variance)
        ratio /= np.median(ratio) + 1e-9
        # A lone overprint may really be far from what the others suggest, so it gets up to four times the room.
        room = _LEAST_DE00 * (variance / np.median(variance)).clip(1, 2) ** 2
        wrong = impossible | ((de00 > room) & (ratio > _LEAST_RATIO))
        # Misreads hide one another by inflating what is usual, and drag their neighbours' predictions. So
        # the first cut is generous, and whatever the remaining patches then predict well is taken back.
        doubtful = (de00 > _LEAST_DE00) & (ratio > _LEAST_RATIO / 2) | (de00 > 3 * _LEAST_DE00)
        before, suspect = suspect, (wrong | doubtful if round_ == 0 else wrong)
        # With most in doubt there is nothing to judge them by, and the held-out error will say so.
        if (suspect == before).all() or suspect.mean() > 0.5:
            break
    return {int(row): float(de00[row]) for row in np.flatnonzero(wrong)}


def _surprise(chart: Sheet, trusted: charts.Mask, seed: int) -> tuple[Floats, Floats]:
    """Each patch's ΔE00 from what the trusted patches of other colours predict, and that prediction's variance."""
    known = charts.condense(chart.select(trusted))
    coverage, spectra = charts.coverage_of(known), charts.spectra_of(known)
    space = Residual.fit(coverage, spectra)
    fit = fit_process(coverage, space.targets(coverage, spectra), space.prior, space.axes, seed, QUICK)

    # The known colours come first, so each is the first of its group.
    tones = np.vstack([known.tones, chart.tones])
    first, group = charts.distinct(tones)
    coverage = charts.to_coverage(tones, chart.layout.inks)
    rows = first[group]
    targets, variance = np.zeros((len(tones), spectra.shape[1])), np.ones(len(tones))
    targets[: len(known)], variance[: len(known)] = fit.left_out, fit.variance
    others = first[first >= len(known)]
    if len(others):
        targets[others] = np.vstack([fit.process.predict(block) for block in charts.blocks(coverage[others])])
        variance[others] = fit.process.variance(coverage[others])[0]
    rows = rows[len(known) :]
    expected = space.spectra(charts.coverage_of(chart), targets[rows])
    return spectral_de00(charts.spectra_of(chart), expected), variance[rows]
