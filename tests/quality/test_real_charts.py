from functools import cache

import numpy as np
import pytest

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import densities, murray_davies
from qcd.formats import read_layout
from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.quality.patches import lookup
from qcd.sheet import Sheet
from tests.quality.support import aim_standard, read_sheet, sheet_of, trained_standard


@pytest.fixture(scope="module")
def read(real_data):
    return cache(lambda name: read_sheet(real_data / f"{name}.txt"))


@pytest.fixture(scope="module")
def wedge(real_data, read):
    cmyk = read_layout(real_data / "layouts" / "mediawedge3.txt").cmyk

    def cut(name):
        chart = read(f"charts/{name}")
        return sheet_of(cmyk, chart.spectra[(chart.cmyk == cmyk[:, None]).all(axis=2).argmax(axis=1)])

    return cut


@pytest.fixture(scope="module")
def april(read):
    return trained_standard(read("charts/r2-april"))


def own_figures(sheet):
    """(inks, 2): each solid's density, and its ramp's tone value at 50 %."""
    figures = []
    for ink, alone in enumerate(np.eye(4)):
        tones = np.unique(sheet.cmyk[~sheet.cmyk[:, alone == 0].any(axis=1), ink])
        ramp = densities(lookup(np.outer(tones, alone), sheet.cmyk, sheet.spectra))[:, ink]
        figures.append([ramp[-1], np.interp(50, tones, murray_davies(ramp, ramp[0], ramp[-1]))])
    return np.array(figures)


def test_a_strip_of_the_training_chart_passes_and_no_ink_has_moved(april, wedge):
    found = judge(wedge("r2-april"), april)
    assert found.verdict == "pass"
    assert all(abs(ink.density_change) < 0.005 and abs(ink.tvi_change) < 0.1 for ink in found.findings.inks.values())


def test_the_same_press_six_months_on_is_neither_held_nor_failed(april, wedge):
    assert judge(wedge("r2-october"), april).verdict in ("pass", "warn")


@pytest.mark.parametrize("name", ["r2-october", "r2-february", "r2-april-laminated"])
def test_the_figures_agree_with_each_inks_own_solid_and_ramp(april, wedge, read, name):
    for cut in (wedge, lambda name: read(f"charts/{name}")):
        inks = judge(cut(name), april).findings.inks.values()
        apart = [(ink.density_change, ink.tvi_change) for ink in inks] - (
            own_figures(cut(name)) - own_figures(cut("r2-april"))
        )
        assert (np.abs(apart) <= (0.04, 1.5)).all()


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [("r2-february", "dot_gain", "fell on all inks, most on magenta"), ("r2-april-laminated", "surface", "surface")],
)
def test_a_real_change_has_one_instruction(april, wedge, read, name, cause, words):
    for sheet in (wedge(name), read(f"charts/{name}")):
        findings = judge(sheet, april).findings
        assert [(step.ink, step.cause) for step in findings.advice] == [(None, cause)]
        assert words in findings.diagnosis


def test_a_weak_ink_explains_its_own_worst_patch(april, wedge):
    good = wedge("r2-april")
    cyan = good.spectra[0] / good.spectra[good.cmyk.sum(axis=1).argmin()]
    found = judge(sheet_of(good.cmyk, good.spectra * cyan ** (-0.1 * good.cmyk[:, :1] / 100)), april)
    assert (found.ink, found.findings.misread) == ("C", ())
    assert found.max_de00 > 3.5


def test_each_zone_of_a_real_run_reads_as_its_own_solids(real_data):
    run = np.load(real_data / "runs" / "black-run.npz")
    black = run["tone"][:4].T.ravel()
    is_patch = black >= 0
    black, zones = black[is_patch], np.repeat(run["zone"], 4)[is_patch]
    tones = np.outer(black, [0, 0, 0, 1.0])
    layout = Layout(CMYK, tones, Layout.of(tones).ids, zones=tuple(zones.tolist()))
    pulls = run["reflectance"][:, :4].swapaxes(1, 2).reshape(20, len(is_patch), -1)[:, is_patch].astype(float)
    sheets = [Sheet(layout, spectra_to_lab(spectra), spectra) for spectra in pulls]
    standard = trained_standard(*sheets[:3])
    for sheet in sheets[3:]:
        found = judge(sheet, standard)
        own = [densities(sheet.spectra[(zones == zone) & (black == 100)])[:, 3].mean() for zone in np.unique(zones)]
        assert (found.verdict, found.findings.advice) == ("pass", ())
        assert [zone.inks["K"].density for zone in found.findings.zones] == pytest.approx(own, abs=0.01)


def test_fogra51_prints_to_curve_a_and_a_board_does_not_match_it(read, wedge):
    standard = aim_standard(read("references/FOGRA51"), "iso12647-2", density_status="E")
    found = judge(wedge("fogra51"), standard)
    assert found.verdict == "pass" and found.max_de00 < 0.1
    assert np.array([found.findings.figures.tvi[ink]["40"] for ink in "CMYK"]) == pytest.approx(15.3, abs=1)
    assert judge(wedge("aptec-pc11"), standard).verdict == "fail"
