"""One to eight inks, and RGB, in every dialect."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qcd import formats
from qcd.inks import CMYK, RGB
from qcd.sheet import Reading
from tests.formats import samples
from tests.formats.checks import read_one, refusal

LAB = ["LAB_L", "LAB_A", "LAB_B"]


def solids(fields, header=("CGATS.17",), full=100):
    """Each column's solid in turn."""
    rows = [[*map(str, row), "50", "0", "0"] for row in np.eye(len(fields), dtype=int) * full]
    return samples.cgats([*fields, *LAB], rows, header)


def numbered(count, form="{}CLR_{}"):
    return [form.format(count, number) for number in range(1, count + 1)]


def logo(*names):
    return [f"LGOMCCHANNEL0{at}\t\"InkName = '{name}' InkSubstitution = 'C0' \"" for at, name in enumerate(names, 1)]


@pytest.mark.parametrize(
    ("fields", "header", "inks"),
    [
        (numbered(5), [], (*CMYK, "Ink 5")),
        (numbered(2), [], ("Ink 1", "Ink 2")),
        (numbered(2), logo("BLACK", "Joe's Red"), ("K", "Joe's Red")),
        (numbered(3), logo(*"RGB"), ("Red", "Green", "Blue")),
        (numbered(5, "PC{}_{}"), ['PROCESSCOLOR_ID "5 5 Warm Red"'], (*CMYK, "Warm Red")),
        (numbered(5), ["PLUS_1_COLOR Orange|68|43|68", "PLUS_2_COLOR Green|87|-81|71"], (*CMYK, "Orange")),
        ([f"CMYKOG_{ink}" for ink in "CMYKOG"], [], (*CMYK, "Orange", "Green")),
        ([f"CMYKcm_{ink}" for ink in "CMYKcm"], [], (*CMYK, "Light cyan", "Light magenta")),
        ([f"cmykrgb_{ink}" for ink in "cmykrgb"], [], (*CMYK, "Red", "Green", "Blue")),
        ([f"CMYK_{ink}" for ink in "CMYKO"], [], (*CMYK, "Orange")),
        (["CMY_C", "CMY_M", "CMY_Y"], [], ("C", "M", "Y")),
        (["GRAY_K"], [], ("K",)),
        (["CMYK_K"], [], ("K",)),
    ],
)
def test_cgats_dialects(fields, header, inks):
    reading = read_one(solids(fields, header))
    assert (reading.inks, reading.unfit) == (inks, None)
    np.testing.assert_array_equal(reading.tones, np.eye(len(inks)) * 100)


def test_process_inks_come_first_with_their_own_tones():
    reading = read_one(solids(numbered(3), logo("Gold", "Black", "Cyan")))
    assert reading.inks == ("C", "K", "Gold")
    assert reading.tones.tolist() == [[0, 0, 100], [0, 100, 0], [100, 0, 0]]


@pytest.mark.parametrize(
    ("heading", "inks"),
    [
        ("C,M,Y,K,O,G,V", (*CMYK, "Orange", "Green", "Violet")),
        ("C,M,Y,K,R,G,B", (*CMYK, "Red", "Green", "Blue")),
        ("C,M,Y,K,PANTONE 185 C (%)", (*CMYK, "PANTONE 185 C")),
        ("C,M,Y,K,Acme", (*CMYK, "Acme")),
        ("C,M,Y,Key", CMYK),
        ("Black,House Green", ("K", "House Green")),
        ("K", ("K",)),
        ("Red,Green,Blue", RGB),
    ],
)
def test_columns_as_people_name_them(heading, inks):
    rows = [",".join(map(str, row)) + ",50,0,0" for row in np.eye(len(inks), dtype=int) * 100]
    reading = read_one("\n".join([heading + ",L,a,b", *rows]))
    assert (reading.inks, reading.unfit) == (inks, None)
    np.testing.assert_array_equal(reading.tones, np.eye(len(inks)) * 100)


def test_figures_beside_the_inks_are_no_inks():
    heading = "C,M,Y,K,V,Score,Total ink,Green density,Row,Key,L,a,b,C,h\n"
    reading = read_one(heading + "0,0,0,0,0.1,100,0,0,0,7,95,0,5,5,90\n0,0,0,100,1.7,80,100,4,9,8,15,0,4,4,90\n")
    assert (reading.inks, reading.tones[:, 3].tolist(), reading.zones) == (CMYK, [0, 100], (7, 8))


def test_a_caption_that_names_an_ink_is_no_heading():
    assert read_one("Name,PANTONE 185 C\nNo black today\nL,a,b\n50,70,40\n").lab.tolist() == [[50, 70, 40]]


def test_a_layout_of_one_ink():
    assert read_one("ID,K\n1,100\n2,50\n").tones.tolist() == [[100], [50]]


@pytest.mark.parametrize(("header", "full"), [(["CGATS.17"], 255), (["CTI3"], 100), (["MAX_DEVICE_VALUE 1023"], 1023)])
def test_rgb_is_in_percent_of_the_channel(header, full):
    reading = read_one(solids(["RGB_R", "RGB_G", "RGB_B"], header, full))
    assert (reading.inks, reading.unfit, reading.tones[0].tolist()) == (RGB, None, [100, 0, 0])


def test_inks_on_a_stated_scale():
    assert read_one(solids(samples.CMYK_FIELDS, ["MAX_DEVICE_VALUE 255"], 51)).tones[1].tolist() == [0, 20, 0, 0]


@pytest.mark.parametrize(
    "table",
    [
        "Name,C,M,Y,K,L,a,b\nA,50,0,0,0,70,0,0\nGold,,,,,60,5,40\n",
        "Name,L,a,b,C,M,Y,K\nA,70,0,0,50,0,0,0\nGold,60,5,40,,,,\n",
    ],
)
def test_a_spot_with_blank_tones_keeps_its_name(table):
    for reading in (read_one(table), read_one(formats.write_cgats(read_one(table)))):
        assert (reading.unfit, reading.names) == (None, ("A", "Gold"))
        np.testing.assert_array_equal(reading.tones, [[50, 0, 0, 0], [np.nan] * 4])


def test_blanks_beside_a_spots_own_column_are_zeros():
    reading = read_one("C,M,Y,K,Gold,L,a,b\n50,0,0,0,,70,0,0\n,,,,100,60,5,40\n")
    assert (reading.unfit, reading.tones.tolist()) == (None, [[50, 0, 0, 0, 0], [0, 0, 0, 0, 100]])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (solids(numbered(9)), "9 inks: the limit is 8"),
        (solids(numbered(6)[:-1]), "none for ink 6"),
        (solids(numbered(2), logo("Gold", "GOLD")), "two inks are called 'GOLD'"),
        ("C,M,Y,K,L,a,b\n50,,0,0,70,0,0\n", "M is empty"),
        ("C,M,Y,K,L,a,b\n50,0,0,0,70,0,0\nx,x,x,x,70,0,0\n", "C is 'x'"),
        ("K,L,a,b\n50,70,0,0\n0,95,0,0\nn/a,20,0,0\n", "line 4: K is 'n/a'"),
        ("C,M,Y,K,Gold,L,a,b\n50,0,0,0,150,70,0,0\n", "ink Gold is 150"),
    ],
    ids=lambda value: value[-20:],
)
def test_refusals(content, reason):
    assert reason in str(refusal(content))


def test_cxf_patches_may_list_only_the_inks_that_they_use():
    spot = "<cc:SpotColor><cc:Name>Orange</cc:Name><cc:Percentage>40</cc:Percentage></cc:SpotColor>"
    text = samples.mxf(samples.chart(2)).replace("CMYK", "CMYKPlusN").replace("</cc:Black>", "</cc:Black>" + spot, 1)
    reading = read_one(text)
    assert (reading.inks, reading.tones[:, 4].tolist()) == ((*CMYK, "Orange"), [40, 0])


NAMES = st.text("aé'\",;#|= 1", min_size=1, max_size=8).map(lambda text: " ".join(f"x{text}".split()))
INK_SETS = st.just(RGB) | st.builds(
    lambda process, others: (*(ink for ink in CMYK if ink in process), *others),
    st.sets(st.sampled_from(CMYK)),
    st.lists(NAMES | st.sampled_from(["Orange", "Violet", "Blue", "O"]), unique=True, max_size=4),
).filter(bool)


@settings(derandomize=True, deadline=None)
@given(INK_SETS, st.sampled_from([formats.write_cgats, formats.write_ti3]))
def test_any_inks_read_back(inks, write):
    tones = np.random.default_rng(0).uniform(0, 100, (3, len(inks))).round(2)
    again = read_one(write(Reading(("1", "2", "3"), inks=inks, tones=tones, lab=np.full((3, 3), 50.0))))
    assert (again.inks, again.unfit) == (inks, None)
    np.testing.assert_allclose(again.tones, tones, atol=1e-9)
