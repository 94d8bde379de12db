"""Strips, bars, aims, Lab-only charts and any inks all give one kind of model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from qcd import formats
from qcd.colorimetry.cie import spectra_to_lab, to_sheet
from qcd.colorimetry.density import densities
from qcd.config import Tolerances
from qcd.errors import InputError
from qcd.inks import CMYK, RGB
from qcd.layout import Layout
from qcd.models import stored
from qcd.models.agreement import agreement, require_agreement
from qcd.models.neugebauer import corners, demichel
from qcd.models.plausibility import implausible, spread
from qcd.models.training import model_of_aim, train
from qcd.simulator import layouts
from qcd.simulator.layouts import SEVEN_INKS
from qcd.simulator.press import Fault, Press
from tests.models.support import errors, sheet_of

SMALLEST = np.vstack([np.zeros(4), 100 * np.eye(4), 50 * np.eye(4)])


def printed(layout, fault=None, seed=0):
    return to_sheet(Press(seed=seed).chart(layout, fault))


def covered(model, sheet):
    return np.mean(errors(model, sheet) <= model.predict_patches(sheet.tones).de00_95)


def test_the_smallest_strip_gives_its_own_colours_and_doubts_the_overprints(unseen):
    strips = [printed(SMALLEST, seed=seed) for seed in range(3)]
    trained = train(strips)
    model = stored.load(stored.dump(trained.model))
    assert model.predict(SMALLEST) == pytest.approx(np.mean([strip.spectra for strip in strips], axis=0))
    assert not model.predict_patches(SMALLEST).outside.any()
    assert model.predict_patches(np.array([[100.0, 100, 0, 0], [50, 40, 40, 0]])).outside.all()
    assert trained.holdout_mean_de00 is None and trained.unknown_share > 0.9
    assert errors(model, unseen).mean() < 3 and covered(model, unseen) > 0.9
    assert implausible(model) is None


@pytest.mark.parametrize("name", ["r2-april", "spectropad"])
def test_a_media_wedge_gives_honest_intervals_for_the_whole_chart(real_data, name):
    chart = to_sheet(formats.read_file(real_data / f"charts/{name}.txt")[0])
    wedge = formats.read_layout(real_data / "layouts/mediawedge3.txt").tones
    trained = train([chart.select(cdist(wedge, chart.tones).argmin(axis=1))])
    assert trained.misread == () and 0.9 <= covered(trained.model, chart) <= 0.98


@pytest.mark.parametrize("tint", [25, 40, 70])
def test_a_start_with_no_noise_at_all_trains(tint):
    tones = np.vstack([np.zeros(4), 100 * np.eye(4), tint * np.eye(4)])
    spectra = (demichel(tones / 100) @ np.sqrt(Press().spectra(100 * corners(4)))) ** 2
    assert train([sheet_of(tones, spectra)]).model.predict(tones) == pytest.approx(spectra)


def test_a_bar_keeps_its_zones_and_loses_its_misread_and_its_false_paper():
    bar = printed(layouts.bar(zones=8))
    solid, paper = np.flatnonzero((bar.tones == (100, 0, 0, 0)).all(axis=1))[0], bar.tones.sum(axis=1).argmin()
    spectra = bar.spectra.copy()
    spectra[paper] = spectra[solid]
    spectra[solid] += 0.2
    trained = train([replace(bar, spectra=spectra, lab=spectra_to_lab(spectra))])
    assert [text.split()[1] for text in trained.misread] == [bar.ids[solid]]
    assert set(stored.load_chart(stored.dump_chart(trained.chart)).layout.zones) == set(range(1, 9))
    assert len(trained.chart) == len(bar) - 2 and errors(trained.model, bar).max() < 2


def test_an_aim_gives_its_own_patches_exactly_and_inks_like_the_real_ones(chart, unseen):
    model = model_of_aim(replace(chart, spectra=None))
    assert errors(model, chart).max() < 1e-6 and errors(model, unseen).mean() < 0.7
    assert model.predict_patches(unseen.tones).from_lab and not model_of_aim(chart).predict_patches(SMALLEST).from_lab
    guessed, true = (densities(source(SMALLEST[1:5])).diagonal() for source in (model.predict, Press().spectra))
    assert guessed == pytest.approx(true, abs=0.12)


def test_a_lab_only_chart_trains_and_promises_no_rmse(chart, unseen):
    trained = train([replace(chart, spectra=None)])
    assert trained.chart.spectra is None and trained.holdout_mean_rmse is None
    assert errors(trained.model, unseen).mean() == pytest.approx(trained.holdout_mean_de00, rel=0.3)


@pytest.mark.parametrize(("inks", "patches", "most"), [(("K",), 12, 0.6), (RGB, 90, 1.5), (SEVEN_INKS, 120, 2.0)])
def test_any_inks(inks, patches, most):
    model = stored.load(stored.dump(train([printed(layouts.chart_of(inks, patches))]).model))
    others = printed(layouts.chart_of(inks, 3 * patches, seed=1), seed=1)
    assert model.inks == inks and implausible(model) is None and len(spread(inks)) < 800
    assert errors(model, others).mean() < most and covered(model, others) > 0.85


def test_black_alone_in_cmyk_columns_is_a_black_only_condition():
    assert train([printed(np.outer((0, 25, 50, 100), (0, 0, 0, 1)))]).model.inks == ("K",)


def test_spots_and_patches_with_no_tones_are_left_out():
    strip = printed(layouts.with_spots(Layout.of(SMALLEST), ("House Green",)))
    trained = train([strip])
    assert (trained.model.inks, trained.spots, len(trained.chart)) == (CMYK, ("House Green",), 9)
    blanks = np.where(strip.tones[:, 4:] > 0, np.nan, strip.tones[:, :4])
    assert train([sheet_of(blanks, strip.spectra)]).model.predict(SMALLEST) == pytest.approx(
        trained.model.predict(SMALLEST)
    )


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (lambda: sheet_of(SMALLEST[:, [2, 1, 0, 3]], printed(SMALLEST).spectra), "should be solid cyan"),
        (lambda: printed(SMALLEST, Fault(missing=("M",))), "magenta looks like bare paper"),
        (lambda: printed(SMALLEST[:-1]), "no patch with a tint of black"),
        (lambda: printed(SMALLEST[1:]), "no patch of bare paper"),
    ],
)
def test_a_strip_that_cannot_start_a_model(sheet, cause):
    with pytest.raises(InputError, match=cause):
        train([sheet()])


def test_strips_that_disagree_or_lack_an_ink_are_named():
    good = [printed(layouts.strip(), seed=seed) for seed in range(3)]
    heavy = printed(layouts.strip(), Fault(density={"M": 0.4}, tvi={"M": 12}))
    no_yellow = good[0].select(good[0].tones[:, 2] == 0)
    found = agreement([*good, heavy, no_yellow], Tolerances())
    assert [one.fit for one in found] == [True, True, True, False, False] and found[4].lacks == ("Y",)
    require_agreement(good, "abc", Tolerances())
    with pytest.raises(InputError, match=r"^d differs from the rest.*; e has no yellow"):
        require_agreement([*good, heavy, no_yellow], "abcde", Tolerances())
    assert all(one.disagrees for one in agreement([good[0], heavy], Tolerances()))
    assert agreement(good[:1], Tolerances())[0].de00 is None
