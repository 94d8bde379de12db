from functools import partial

import numpy as np
import pytest

from qcd.colorimetry.cie import spectra_to_lab
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.quality.reference import JobSetup
from qcd.quality.standard import OtherCondition
from qcd.sheet import Sheet
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.quality.support import STRIP, exact_standard, position, printed, remeasured, sheet_of

ORDER = np.arange(72)


@pytest.mark.parametrize("fault", [None, Fault(tvi={"M": 6})])
@pytest.mark.parametrize(
    ("order", "words"),
    [
        (ORDER[::-1], "The strip looks reversed"),
        (ORDER.reshape(3, 24)[:, ::-1].ravel(), "The strip looks reversed"),
        (np.r_[0:24, 47:23:-1, 48:72], "Patches 25 to 48 look reversed"),
        (np.roll(ORDER, 1), "shifted by one patch"),
        (np.r_[1:72, position(0, 0, 0, 0)], "shifted by one patch"),
        (np.roll(ORDER, -2), "shifted by 2 patches"),
        (np.r_[24:48, 0:24, 48:72], "shifted by 24 patches"),
    ],
)
def test_patches_in_the_wrong_order_are_held(standard, fault, order, words):
    found = judge(sheet_of(STRIP, printed(fault).spectra[order]), standard)
    assert (found.verdict, found.inks) == ("held", {})
    assert words in found.reasons[0] and "measure again" in found.reasons[0]


@pytest.mark.parametrize("patches", [2, 5, 10])
def test_a_short_strip_read_backwards_is_held(standard, patches):
    cmyk = STRIP[::7][:patches]
    assert judge(sheet_of(cmyk, printed(cmyk=cmyk).spectra[::-1]), standard).verdict == "held"


def test_one_reversed_row_of_a_chart_is_held(standard):
    chart = printed(cmyk=layouts.chart(600))
    found = judge(sheet_of(chart.cmyk, chart.spectra[np.r_[0:300, 329:299:-1, 330:600]]), standard)
    assert found.reasons[0].startswith("Patches 301 to 330 look reversed")


def test_another_layouts_colours_are_held(standard):
    found = judge(sheet_of(STRIP, printed(cmyk=layouts.chart(400)[:72]).spectra), standard)
    assert found.verdict == "held" and "do not follow this layout" in found.reasons[0]


@pytest.mark.parametrize("inks", [[1, 2, 0, 3], [4, 1, 2, 3], [4, 4, 2, 3], [4, 4, 4, 3], [4, 4, 4, 4]])
def test_mixed_up_plates_and_missing_inks_fail_and_are_never_held(standard, inks):
    on_plates = np.column_stack([STRIP, np.zeros(72)])[:, inks]
    found = judge(sheet_of(STRIP, printed(cmyk=on_plates).spectra), standard)
    assert (found.verdict, found.gross) == ("fail", True) and "swapped" not in found.reasons[0]


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("cmyk", [STRIP, STRIP[::4], np.tile(np.vstack([100 * np.eye(4), 50 * np.eye(4)]), (8, 1))])
@pytest.mark.parametrize(("inks", "words"), [([1, 0, 2, 3], "cyan and magenta"), ([0, 1, 3, 2], "yellow and black")])
def test_swapped_plates_are_named_and_get_no_advice_on_density(standard, cmyk, inks, words, signed):
    sheet = sheet_of(cmyk, printed(Fault(density={"C": 0.1}, tvi={"M": 4}), cmyk[:, inks]).spectra)
    found = judge(sheet, standard, job=JobSetup(printed(seed=2) if signed else None))
    assert (found.verdict, found.gross, found.findings.advice, found.inks) == ("fail", True, (), {})
    assert found.reasons[0] == f"The plates of {words} look swapped"


@pytest.mark.parametrize("job_inks", [(), ("C", "K", "House Green")])
@pytest.mark.parametrize(
    ("step", "shift", "words"), [(-1, 0, "reversed"), (1, 1, "by one"), (1, -2, "by 2"), (1, 3, "by 3")]
)
def test_a_bar_with_a_spot_is_held_in_the_wrong_order_too(standard, job_inks, step, shift, words):
    repeat = np.vstack([100 * np.eye(5), np.zeros(5), 50 * np.eye(5), [50, 40, 40, 0, 0]])
    bar = printed(cmyk=Layout.of(np.tile(repeat, (12, 1)), (*"CMYK", "House Green")))
    found = judge(remeasured(bar, np.roll(bar.spectra[::step], shift, 0)), standard, job=JobSetup(inks=job_inks))
    assert found.verdict == "held" and words in found.reasons[0]


def test_a_black_that_did_not_print_is_no_shift_though_a_spot_looks_like_it(exact):
    repeat = np.zeros((5, 5))
    repeat[[0, 1], 3] = repeat[[2, 3], 4] = 100, 50
    layout = Layout.of(np.tile(repeat, (12, 1)), (*"CMYK", "Text Black"))
    spectra = printed(cmyk=layout.tones[:, [0, 1, 2, 4]]).spectra
    found = judge(Sheet(layout, spectra_to_lab(spectra), spectra), exact, job=JobSetup(inks=("K", "Text Black")))
    assert found.verdict == "fail" and "Black is missing" in found.reasons[0]


def test_a_swap_needs_both_inks_and_all_their_patches(exact):
    ramps = np.vstack([np.outer(range(0, 101, 10), ink) for ink in np.eye(4)])
    black_in_cyan = sheet_of(ramps[33:], printed(cmyk=ramps[:11]).spectra)
    chart = printed(cmyk=np.vstack([ramps[:33], [[100, 0, 100, 0]]]))
    rows_exchanged = remeasured(chart, chart.spectra[np.r_[11:22, 0:11, 22:34]])
    for sheet in (black_in_cyan, rows_exchanged):
        found = judge(sheet, exact)
        assert found.verdict in ("fail", "held") and "swapped" not in found.reasons[0]


def test_a_reversed_row_with_a_spot_in_it_is_held(standard):
    tones = np.insert(np.c_[STRIP, np.zeros(72)], 30, [0, 0, 0, 0, 100], axis=0)
    strip = printed(cmyk=Layout.of(tones, (*"CMYK", "House Green")))
    found = judge(remeasured(strip, strip.spectra[np.r_[0:24, 47:23:-1, 48:73]]), standard)
    assert found.reasons[0].startswith("Patches 25 to 48 look reversed")


@pytest.mark.parametrize("scale", [0, 100, np.nan])
def test_impossible_readings_are_held(standard, scale):
    assert judge(sheet_of(STRIP, printed().spectra * scale), standard).verdict == "held"


def scratched(sheet, positions):
    spectra = sheet.spectra.copy()
    spectra[positions] += 0.15
    return sheet_of(sheet.cmyk, spectra)


@pytest.mark.parametrize("cmyk", [(100, 0, 0, 0), (0, 0, 0, 100), (0, 50, 0, 0), (100, 100, 0, 0)])
def test_a_lone_scratch_is_named_and_the_rest_is_judged(standard, cmyk):
    at = position(*cmyk)
    found = judge(scratched(printed(), [at]), standard)
    assert (found.verdict, found.findings.misread, found.findings.diagnosis) == ("warn", (at,), None)
    assert found.max_de00 > 5 and f"Patch {at + 1} looks misread" in found.reasons[0]


def test_dirt_on_bare_paper_is_no_spot(standard):
    spectra = printed().spectra
    spectra[0] *= 2 / 3
    found = judge(sheet_of(STRIP, spectra), standard)
    assert (found.verdict, found.findings.misread, found.findings.spots) == ("warn", (0,), ())


def test_a_scratch_does_not_hide_a_fault(standard):
    found = judge(scratched(printed(Fault(tvi={"Y": 7})), [position(100, 0, 0, 0)]), standard)
    assert (found.verdict, found.ink, len(found.findings.misread)) == ("fail", "Y", 1)


def test_several_bad_patches_are_not_explained_away(standard):
    found = judge(
        scratched(printed(), [position(100, 0, 0, 0), position(0, 0, 0, 100), position(0, 100, 0, 0)]), standard
    )
    assert (found.verdict, found.findings.misread) == ("fail", ())


def offered(standards, asked):
    def make(name):
        asked.append(name)
        return standards[name]

    return (OtherCondition(name, other.paper, partial(make, name)) for name, other in standards.items())


def test_a_sheet_of_another_condition_is_held_only_where_the_paper_differs(standard):
    blue, heavy = Fault(paper_b=-8), Fault(tvi={"M": 9})
    others, asked = {"blue": exact_standard(blue), "heavy": exact_standard(heavy)}, []
    found = judge(printed(blue), standard, offered(others, asked))
    assert found.verdict == "held" and "passes as blue" in found.reasons[0]
    assert judge(printed(heavy), standard, offered(others, asked)).verdict == "fail"
    assert asked == ["blue"]
    assert judge(printed(blue), standard, offered({"blue": exact_standard(blue, retired=True)}, [])).verdict == "fail"


def test_of_fifty_conditions_only_a_few_with_the_sheets_paper_are_tried(exact):
    sheet, asked = printed(Fault(paper_b=-8, tvi={"M": 12})), []
    paper = sheet.lab[position(0, 0, 0, 0)]
    others = [OtherCondition(str(n), paper + np.array([0, 0, n / 5]), partial(asked.append, n)) for n in range(50)]
    assert judge(sheet, exact, others).verdict == "fail"
    assert len(asked) == 3 and max(asked) < 5
