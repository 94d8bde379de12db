from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from qcd import formats
from qcd.colorimetry.cie import to_sheet
from qcd.errors import InputError
from qcd.inks import RGB
from qcd.learning.candidates import Order, build
from qcd.models import stored
from qcd.models.neugebauer import Prior
from qcd.models.plausibility import distance, implausible
from qcd.models.sesp import Sesp
from qcd.models.training import train
from qcd.models.update import Corrected, Correction, fit_correction
from qcd.simulator import layouts
from qcd.simulator.press import Fault, Press
from tests.models.support import Formula, errors, sheet_of

SHIFT = Fault(density={"M": 0.15}, tvi={"C": 6}, paper_b=2)
SHIFTED = Formula(lambda cmyk: Press().spectra(cmyk, SHIFT))


def strip(seed=0, fault=SHIFT, cmyk=None):
    return to_sheet(Press(seed=seed).chart(layouts.strip() if cmyk is None else cmyk, fault))


def updated(base, *sheets):
    return Corrected(base, fit_correction(base, sheets))


def test_one_strip_corrects_the_colours_that_it_lacks(sesp):
    model = updated(sesp, strip())
    assert distance(model, SHIFTED).mean_de00 < 0.4 and distance(sesp, SHIFTED).mean_de00 > 1.2
    assert implausible(model) is None
    assert model.correction.holdout_mean_de00 == pytest.approx(errors(model, strip(seed=1)).mean(), rel=0.3)


@pytest.mark.parametrize("own_layout", [False, True])
def test_a_wild_sheet_changes_nothing(sesp, unseen, own_layout):
    good = [strip(1), strip(2), strip(3, cmyk=unseen.cmyk[:40])]
    wild = strip(4, Fault(density={"Y": -0.4}, tvi={"K": 12}), unseen.cmyk[40:100] if own_layout else None)
    assert distance(updated(sesp, *good), updated(sesp, wild, *good)).max_de00 < 1e-4


def test_misread_patches_are_left_out(sesp):
    spectra = strip().spectra.copy()
    spectra[[5, 40]] = spectra[[40, 5]]
    assert distance(updated(sesp, sheet_of(layouts.strip(), spectra)), updated(sesp, strip())).max_de00 < 0.5


def test_many_large_sheets_stay_bounded(sesp):
    model = updated(sesp, *(strip(seed, cmyk=layouts.chart(500, seed)) for seed in range(20)))
    assert len(model.correction.dump()) < 100_000
    assert distance(model, SHIFTED).mean_de00 < 0.3


@pytest.mark.parametrize("patches", [1, 2, 10])
def test_a_few_patches_do_no_harm(sesp, patches):
    model = updated(sesp, strip(cmyk=layouts.strip()[1::7][:patches]))
    assert distance(model, SHIFTED).mean_de00 < 1.1 * distance(sesp, SHIFTED).mean_de00


def test_an_unchanged_press_gets_no_correction(sesp):
    exact = sheet_of(layouts.strip(), sesp.predict(layouts.strip()))
    assert distance(updated(sesp, exact), sesp).max_de00 < 1e-6


@pytest.mark.parametrize("inks", [("K",), RGB, layouts.SEVEN_INKS])
def test_any_inks_are_updated(inks):
    base = train([strip(fault=None, cmyk=layouts.chart_of(inks, 200))]).model
    fault = Fault(tvi=dict.fromkeys("MK" if inks == RGB else inks[::2], 7))
    model = updated(base, *(strip(seed, fault, layouts.strip_of(inks)) for seed in (1, 2, 3)))
    unseen = strip(4, fault, layouts.chart_of(inks, 100, seed=9))
    assert errors(model, unseen).mean() < 0.7 * errors(base, unseen).mean()


@pytest.mark.parametrize("spot_tones", ["own ink", np.nan, 0.0])
def test_a_spot_on_the_strip_changes_neither_the_update_nor_the_gates_figures(sesp, spot_tones):
    def candidate(sheet):
        model = [stored.dump(sesp.stack_)]
        return build(Order("sesp", False, [stored.dump_chart(sheet)], model, model, 5.0))

    sheet = strip(cmyk=layouts.with_spots(layouts.strip_of(sesp.inks), ("House Green",)))
    if spot_tones != "own ink":
        sheet = sheet_of(np.vstack([layouts.strip(), np.full((2, 4), spot_tones)]), sheet.spectra)
    found, plain = candidate(sheet), candidate(sheet.select(np.arange(72)))
    assert found.refusal is None and found.patches == 72
    assert (found.active_mean_de00, found.holdout_mean_de00) == (plain.active_mean_de00, plain.holdout_mean_de00)


def test_a_stored_correction_means_what_it_did_in_the_first_release():
    """The values are what release 0.1 gives."""
    random = np.random.default_rng(0)
    prior = Prior(random.uniform(0, 0.5, (2, 4)), random.uniform(0, 0.9, (16, 36)))
    correction = Correction(
        prior, random.normal(size=81), random.random((5, 4)), random.normal(0, 0.01, (5, 36)), 0.5, 1.0
    )
    roots = correction.apply(random.random((2, 4)), random.uniform(0.1, 0.9, (2, 36)))[:, ::12]
    assert roots.ravel() == pytest.approx([0.4086057, 0.20337413, 0.40589073, 0.5671065, 0.77681294, 0.66158406])


def test_a_correction_round_trips_and_is_never_corrected(sesp):
    model = updated(sesp, strip())
    assert distance(model, Corrected(sesp, Correction.load(model.correction.dump()))).max_de00 == 0
    with pytest.raises(TypeError, match="fully trained"):
        fit_correction(model, [strip()])
    with pytest.raises(InputError, match="spectra"):
        fit_correction(sesp, [replace(strip(), spectra=None)])


@pytest.mark.parametrize(
    ("spectra", "reason"),
    [
        (lambda cmyk: Press().spectra(cmyk) - 0.05, "reflectance outside"),
        (lambda cmyk: Press().spectra(cmyk) * np.nan, "reflectance outside"),
        (lambda cmyk: Press().spectra(cmyk * [1, 0, 1, 1]), "solid magenta looks like bare paper"),
        (lambda cmyk: Press().spectra(cmyk) + 0.2 * (cmyk.sum(axis=1) > 350)[:, None], "lightens"),
    ],
)
def test_implausible_models(spectra, reason):
    assert reason in implausible(Formula(spectra))


def test_an_update_is_not_blamed_for_the_lightening_of_its_base():
    def lightened(light):
        return Formula(lambda cmyk: Press().spectra(cmyk) + light * (cmyk.sum(axis=1) > 350)[:, None])

    assert implausible(lightened(0.1)) and implausible(lightened(0.1), base=lightened(0.1)) is None
    assert "lightens" in implausible(lightened(0.2), base=lightened(0.1))


def test_real_charts_from_a_media_wedge(real_data):
    def read(name):
        return to_sheet(formats.read_file(real_data / "charts" / name)[0])

    april, wedge = read("r2-april.txt"), formats.read_layout(real_data / "layouts/mediawedge3.txt").cmyk
    base = Sesp().fit(april.cmyk, april.spectra)
    for later in map(read, ("r2-october.txt", "r2-april-laminated.txt")):
        apart = cdist(wedge, later.cmyk)
        model = updated(base, later.select(apart.argmin(axis=1)))
        de00 = errors(model, later.select(apart.min(axis=0) > 0))
        assert de00.mean() <= 0.75 and de00.max() <= 6
        assert implausible(model) is None
