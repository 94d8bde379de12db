from dataclasses import replace

import numpy as np
import pytest

from qcd import formats
from qcd.colorimetry.cie import to_sheet
from qcd.errors import InputError
from qcd.models import charts
from qcd.models.training import screened, train
from qcd.simulator import layouts
from qcd.simulator.press import Press
from tests.models.support import errors, sheet_of


def test_misreads_are_named_and_the_error_is_held_out(chart, unseen):
    spectra = chart.spectra.copy()
    spectra[[3, 40]] = spectra[[40, 3]]
    spectra[100] *= 0.6
    spectra[200] *= 100
    steps = []
    trained = train([sheet_of(chart.tones, spectra)], progress=steps.append)

    assert [text.split()[1] for text in trained.misread] == ["4", "41", "101", "201"]
    assert len(trained.chart) == len(chart) - 4 and steps
    assert errors(trained.model, unseen).mean() == pytest.approx(trained.holdout_mean_de00, rel=0.25)
    assert errors(trained.model, trained.chart).mean() < trained.holdout_mean_de00 < trained.holdout_p95_de00


def test_of_two_readings_of_a_colour_only_the_misread_one_goes(chart):
    spectra = Press(seed=5).chart(chart.tones).spectra
    spectra[7] = spectra[7] / 2 + 0.3
    kept, misread = screened([chart, sheet_of(chart.tones, spectra)])
    assert len(kept) == 2 * len(chart) - 1
    assert misread[0].startswith("patch 8 of chart 2 (")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda c: c.select(c.tones[:, 3] < 80), "no patch with solid black"),
        (lambda c: replace(c, spectra=c.spectra * np.nan), "not a number"),
        (lambda c: replace(c, spectra=c.spectra * 100), "not spectra of a print"),
        (lambda c: sheet_of(c.tones, c.spectra[::-1]), "check the layout"),
        (lambda c: sheet_of(c.tones, c.spectra * 0 + 0.8), "blank"),
    ],
)
def test_refusals_say_what_is_wrong(chart, spoil, cause):
    with pytest.raises(InputError, match=cause):
        train([spoil(chart)])


def test_repeats_are_averaged_and_the_size_is_bounded():
    tones = np.vstack([layouts.strip(), layouts.strip(), np.random.default_rng(0).uniform(0, 100, (4000, 4))])
    spectra = np.full((len(tones), 36), 0.2)
    spectra[:72] = 0.4
    merged = charts.condense(sheet_of(tones, spectra))
    assert len(merged) == charts.MAX_COLOURS
    ramps = np.count_nonzero(merged.tones, axis=1) == 1
    assert ramps.sum() == 32 and merged.spectra[ramps] == pytest.approx(0.3)


def test_folds_keep_repeats_together_and_corners_in_training(chart):
    tones = np.vstack([chart.tones, chart.tones])
    tests = np.array(charts.folds(tones, seed=0))
    assert np.array_equal(tests[:, : len(chart)], tests[:, len(chart) :])
    assert np.array_equal(tests.sum(axis=0), ~np.isin(tones, (0, 100)).all(axis=1))
    assert np.ptp(tests.sum(axis=1)) <= 2


def test_a_real_chart(real_data):
    trained = train([to_sheet(formats.read_file(real_data / "charts/r2-april.txt")[0])])
    assert trained.misread == () and 0.4 < trained.holdout_mean_de00 < 0.56
