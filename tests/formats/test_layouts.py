from dataclasses import replace

import numpy as np
import pytest

from qcd import formats
from qcd.errors import InputError
from tests.formats import samples
from tests.formats.checks import read_one


def table(heading, labels, values):
    return heading + "\n" + "".join(f"{label},{row}\n" for label, row in zip(labels, values, strict=True))


def cyan(heading, measured, layout_heading, planned):
    """The cyan that each measured patch gets from a layout of 10, 20, 30 ..."""
    reading = read_one(table(f"{heading},L,a,b", measured, ["50,0,0"] * len(measured)))
    inks = [f"{10 * at + 10},0,0,0" for at in range(len(planned))]
    layout = read_one(table(f"{layout_heading},C,M,Y,K", planned, inks))
    return formats.apply_layout(reading, layout).cmyk[:, 0].tolist()


@pytest.mark.parametrize(
    ("heading", "measured", "layout_heading", "planned", "expected"),
    [
        ("ID", ["3", "1", "2"], "ID", ["1", "2", "3"], [30, 10, 20]),
        ("ID", ["1", "2", "3"], "ID", ["3.0", "1.0", "2.0"], [20, 30, 10]),
        ("Name", ["b01", "a01", "a02"], "ID,Name", ["1,A1", "2,A2", "3,B1"], [30, 10, 20]),
        ("ID,Name", ["1,A1", "2,B1", "3,C1"], "ID,Name", ["3,A1", "1,B1", "2,C1"], [10, 20, 30]),
        ("ID,Name", ["3,A1", "1,B1", "2,C1"], "ID,Name", ["1,A1", "2,B1", "3,C1"], [30, 10, 20]),
        ("Note", ["x", "y", "z"], "ID", ["3", "1", "2"], [10, 20, 30]),
        ("ID", ["0", "1", "2"], "ID", ["1", "2", "3"], [10, 20, 30]),
        ("ID", ["-1", "-1", "-1"], "ID", ["3", "1", "2"], [10, 20, 30]),
    ],
    ids=["id", "7.0", "name", "names over a counter", "real ids", "no ids", "from zero", "repeated ids"],
)
def test_matching(heading, measured, layout_heading, planned, expected):
    assert cyan(heading, measured, layout_heading, planned) == expected


CHART = read_one(samples.i1profiler(samples.chart(24)))
DOWN_COLUMNS = np.arange(24).reshape(4, 6).T.ravel()


def renumbered(rows):
    return replace(
        CHART, ids=tuple(str(row + 1) for row in DOWN_COLUMNS), names=None, tones=None, spectra=CHART.spectra[rows]
    )


@pytest.mark.parametrize(("rows", "way"), [(np.arange(24), "by their order"), (DOWN_COLUMNS, "by their numbers")])
def test_the_colours_decide_between_mere_numbers_and_order(rows, way):
    filled = formats.apply_layout(renumbered(rows), CHART)
    np.testing.assert_array_equal(filled.tones, CHART.tones[rows])
    assert way in filled.notices[0]


def test_colours_that_bear_out_neither_are_refused():
    with pytest.raises(formats.LayoutMismatch, match="neither"):
        formats.apply_layout(renumbered(np.random.default_rng(0).permutation(24)), CHART)


def test_a_layout_gives_its_inks_places_and_spots():
    layout = read_one("ID,Name,Zone,Side,K,Gold\nA,,1,back,100,0\nB,,2,back,0,50\nC,Reflex,3,back,,\n")
    filled = formats.apply_layout(read_one("ID,L,a,b\nC,30,9,-60\nA,20,0,0\nB,70,3,30\n"), layout)
    assert (filled.inks, filled.zones, filled.sides) == (("K", "Gold"), (3, 1, 2), ("back",) * 3)
    assert filled.names[0] == "Reflex" and np.isnan(filled.tones[0]).all()


def test_a_reading_with_the_layouts_own_tones_takes_its_places():
    assert formats.apply_layout(CHART, replace(CHART, zones=(7,) * 24)).zones == (7,) * 24


def test_another_count_is_a_mismatch():
    with pytest.raises(formats.LayoutMismatch, match="2 patches were measured, but the layout has 3"):
        cyan("ID", "12", "ID", "123")


def test_shuffled_ids_with_a_stranger_are_not_paired_by_position():
    with pytest.raises(formats.LayoutMismatch, match="no patch '9'"):
        cyan("ID", "3192", "ID", "1234")


def test_a_readings_own_cmyk_is_kept():
    reading = read_one("C,M,Y,K,L,a,b\n10,0,0,0,50,0,0\n")
    assert formats.apply_layout(reading, read_one("C,M,Y,K\n5,5,5,5\n6,6,6,6\n")) is reading


@pytest.mark.parametrize(
    ("content", "reason"),
    [("L,a,b\n50,0,0\n", "no tones"), ("C,M,Y,K\n1,.5,0,0\n", "fractions"), (None, "No such file")],
)
def test_what_is_no_layout(tmp_path, content, reason):
    if content:
        (tmp_path / "strip.csv").write_text(content)
    with pytest.raises(InputError, match=rf"strip\.csv: .*{reason}"):
        formats.read_layout(tmp_path / "strip.csv")
