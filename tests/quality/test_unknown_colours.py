import numpy as np
import pytest

from qcd import formats
from qcd.models.charts import rows_in
from qcd.quality.judge import judge
from qcd.quality.reference import JobSetup
from qcd.simulator.press import Fault
from tests.quality.support import STRIP, position, printed, read_sheet, remeasured, trained_standard

FEW = np.vstack([np.zeros(4), 100 * np.eye(4), 50 * np.eye(4)])


@pytest.fixture(scope="module")
def from_nine_patches():
    return trained_standard(printed(cmyk=FEW, seed=1))


def test_colours_that_the_model_guesses_are_named_and_fail_no_good_sheet(from_nine_patches):
    found = judge(printed(), from_nine_patches)
    assert (found.verdict, found.findings.misread) == ("warn", ()) and found.max_de00 > 5
    assert "does not know" in found.reasons[-1] and position(100, 100, 100, 0) in found.findings.unknown
    assert not {position(*tones) for tones in FEW} & set(found.findings.unknown)


@pytest.mark.parametrize("fault", [Fault(tvi={"M": 7}), Fault(density={"C": -0.2}), Fault(paper_b=-6)])
def test_unknown_colours_do_not_thin_out_a_fault(from_nine_patches, fault):
    assert judge(printed(fault), from_nine_patches).verdict == "fail"


def test_an_unknown_colour_fails_beyond_its_doubt_and_is_never_a_scratch(from_nine_patches):
    sheet = printed()
    spectra = sheet.spectra.copy()
    spectra[position(100, 100, 100, 0)] += 0.5
    found = judge(remeasured(sheet, spectra), from_nine_patches)
    assert (found.verdict, found.findings.misread) == ("fail", ())


def test_a_reversed_strip_is_held_though_most_of_it_is_unknown(from_nine_patches):
    sheet = printed()
    assert judge(remeasured(sheet, sheet.spectra[::-1]), from_nine_patches).verdict == "held"


def test_a_sheet_of_none_but_unknown_colours_never_passes(from_nine_patches):
    unknown = list(judge(printed(), from_nine_patches).findings.unknown)
    sheet = printed(cmyk=STRIP[unknown])
    assert (
        judge(remeasured(sheet, from_nine_patches.baseline.predict(sheet.tones)), from_nine_patches).verdict == "warn"
    )


def test_an_ok_sheet_makes_its_colours_known(from_nine_patches):
    found = judge(printed(), from_nine_patches, job=JobSetup(printed(seed=2)))
    assert (found.verdict, found.findings.unknown) == ("pass", ())


def test_a_baseline_knows_the_real_strip_that_it_was_trained_on(real_data):
    """The smooth model fits this press's black overprints badly, but a strip is predicted as it was measured."""
    chart = read_sheet(real_data / "charts" / "r2-april.txt")
    tones = formats.read_file(real_data / "layouts" / "mediawedge3.txt")[0].tones
    strip = chart.select(rows_in(chart.tones, tones))
    standard, spectra = trained_standard(strip), strip.spectra.copy()
    assert judge(strip, standard).findings.unknown == ()
    spectra[[21, 45, 69]] += 0.016
    assert judge(remeasured(strip, spectra), standard).verdict == "fail"
