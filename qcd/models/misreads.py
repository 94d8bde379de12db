"""Finding the patches of a chart that were misread: a smudge, a slipped ruler, two rows swapped."""

import numpy as np

from qcd.colorimetry.cie import delta_e00
from qcd.layout import Floats, Mask
from qcd.models import charts
from qcd.models.fitness import paper_of
from qcd.models.gp.process import PlainProcess
from qcd.models.lab_only import with_spectra
from qcd.models.layer import AS_MEASURED_COLOURS
from qcd.models.plausibility import MIN_SOLID_DE00
from qcd.models.stack import Residual
from qcd.models.uncertainty import spectral_de00
from qcd.sheet import Sheet

# A misread is this many ΔE00 from what the other patches predict, and this many times as far as is usual.
_LEAST_DE00, _LEAST_RATIO = 3.0, 7.0
_ROUNDS = 5
# This many colours predict every other colour far closer than a misread lies.
_WITNESS_COLOURS = 800
# On a strip or a bar a misread must be further out: an ink key alone can move a solid by 3 ΔE00.
_LEAST_STRIP_DE00 = 5.0
# Fewer colours than this cannot tell a misread from a surprise.
_LEAST_COLOURS = 40


def false_papers(chart: Sheet) -> Mask:
    """Patches that state no ink, and are nothing like the paper: some programs write a spot so."""
    bare = np.asarray(~charts.coverage_of(chart).any(axis=1))
    paper = paper_of(chart)
    return bare if paper is None else bare & (delta_e00(chart.lab, paper) > MIN_SOLID_DE00)


def find_misreads(chart: Sheet, seed: int = 0) -> dict[int, float]:
    """The position of each misread patch, and its ΔE00 from what the rest of the chart predicts."""
    first, group = charts.distinct(chart.tones)
    if len(first) > AS_MEASURED_COLOURS:
        return _surprising(with_spectra(chart), seed, _LEAST_DE00)
    # A strip's colours are too few to vouch for one another, so other readings of the same colour come first.
    medians = np.array([np.median(chart.lab[group == colour], axis=0) for colour in range(len(first))])
    de00, readings = delta_e00(chart.lab, medians[group]), np.bincount(group)[group]
    found = {int(row): float(de00[row]) for row in np.flatnonzero((readings > 2) & (de00 > _LEAST_STRIP_DE00))}
    lone = (readings <= 2) & ~charts.is_corner(charts.coverage_of(chart))
    if lone.any() and len(first) >= _LEAST_COLOURS:
        surprising = _surprising(with_spectra(chart), seed, _LEAST_STRIP_DE00)
        found |= {row: de00 for row, de00 in surprising.items() if lone[row]}
    return found


def _surprising(chart: Sheet, seed: int, least_de00: float) -> dict[int, float]:
    impossible = charts.too_bright(charts.spectra_of(chart))
    suspect = impossible
    for round_ in range(_ROUNDS):
        de00, variance = _surprise(chart, ~suspect, seed)
        ratio = de00 / np.sqrt(variance)
        ratio /= np.median(ratio) + 1e-9
        # A lone overprint may really be far from what the others suggest, so it gets up to four times the room,
        # and more where there are more inks, some of which may be opaque.
        room = least_de00 * (variance / np.median(variance)).clip(1, max(2, len(chart.layout.inks) / 2)) ** 2
        wrong = impossible | ((de00 > room) & (ratio > _LEAST_RATIO))
        # Misreads hide one another by inflating what is usual, and drag their neighbours' predictions. So
        # the first cut is generous, and whatever the remaining patches then predict well is taken back.
        doubtful = (de00 > least_de00) & (ratio > _LEAST_RATIO / 2) | (de00 > 3 * least_de00)
        before, suspect = suspect, (wrong | doubtful if round_ == 0 else wrong)
        # With most in doubt there is nothing to judge them by, and the held-out error will say so.
        if (suspect == before).all() or suspect.mean() > 0.5:
            break
    return {int(row): float(de00[row]) for row in np.flatnonzero(wrong)}


def _surprise(chart: Sheet, trusted: Mask, seed: int) -> tuple[Floats, Floats]:
    """Each patch's ΔE00 from what the trusted patches of other colours predict, and that prediction's variance."""
    known = charts.condense(chart.select(trusted), _WITNESS_COLOURS)
    coverage, spectra = charts.coverage_of(known), charts.spectra_of(known)
    space = Residual.fit(coverage, spectra)
    wanted, rows = charts.coverage_of(chart), charts.rows_in(known.tones, chart.tones)
    process = PlainProcess(coverage, space.targets(coverage, spectra), space.prior, seed, chart.layout.is_rgb)
    targets, variance = (values[rows] for values in process.left_out())
    if (others := rows < 0).any():
        targets[others], variance[others] = process.predict(wanted[others])
    return spectral_de00(charts.spectra_of(chart), space.spectra(wanted, targets)), variance
