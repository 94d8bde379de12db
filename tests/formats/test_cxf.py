"""CxF3 files, and the data inside ICC profiles."""

import re
import zlib

import numpy as np
import pytest

from qcd import formats
from tests.formats import samples
from tests.formats.checks import assert_is, read_one, refusal
from tests.formats.samples import cxf, cxf_cmyk, cxf_object, cxf_specification, cxf_spectrum

CHART = samples.chart()
MXF = samples.mxf(CHART)


def plain(chart=CHART, device="", step=10, kind="Target"):
    objects = [
        cxf_object(kind, f"A{at + 1} ", cxf_spectrum(chart.spectra[at], "S"), cxf_cmyk(chart.cmyk[at]))
        for at in range(len(chart.cmyk))
    ]
    return cxf(objects, cxf_specification("S", device, step))


def lab_only(*observers):
    values = [samples.cxf_values("ColorCIELab", "LAB", (50, at, 0), name) for at, name in enumerate(observers)]
    specifications = [cxf_specification(name, more=f"<cc:Observer>{name}</cc:Observer>") for name in observers]
    colours = f"<cc:ColorValues>{''.join(values)}</cc:ColorValues>"
    return cxf([cxf_object("Standard", "Grey", colours)], "".join(specifications))


def test_one_reading_for_each_mode():
    first, second = formats.read(samples.mxf(CHART, ("M0", "M2")).encode())
    assert_is(first, CHART)
    np.testing.assert_allclose(second.spectra, CHART.spectra * 0.99, atol=1e-6)
    assert (first.mode, second.mode) == ("M0", "M2")
    assert (second.instrument, second.serial_number) == ("i1iSis 2 XL", "4711")
    assert second.measured_at.isoformat() == "2024-03-25T08:15:40+01:00"
    assert "Job for Müller" in second.header


def test_targets_are_joined_by_their_place_on_the_page():
    assert_is(read_one(samples.mxf(CHART, targets=range(11, -1, -1))), CHART)


def test_targets_without_a_place_are_joined_in_order():
    assert_is(read_one(MXF.replace('Name="Row"', 'Name="Other"')), CHART)


def test_a_target_that_was_not_measured_is_missed():
    lines = [line for line in MXF.splitlines() if 'Name="M1_Measurement5"' not in line]
    assert "12 patches, but 11 were measured" in str(refusal("\n".join(lines)))


def test_targets_alone_are_a_layout_for_measurements_alone(tmp_path):
    (tmp_path / "chart.txf").write_text(samples.mxf(CHART, modes=()), "utf-8")
    measured = read_one(samples.mxf(CHART, targets=()))
    assert measured.cmyk is None
    assert_is(formats.apply_layout(measured, formats.read_layout(tmp_path / "chart.txf")), CHART)


def test_colour_spelling_and_trailing_spaces_in_names():
    reading = read_one(plain().replace("cc:Color", "cc:Colour"))
    assert_is(reading, CHART)
    assert reading.ids[0] == "A1"


def test_the_stated_increment_gives_the_wavelengths():
    chart = samples.chart(bands=np.arange(380, 781, 5))
    assert_is(read_one(plain(chart, step=5)), chart)


@pytest.mark.parametrize(
    ("device", "mode"),
    [
        ("<cc:DeviceFilter>Filter_UVExcluded</cc:DeviceFilter>", "M2"),
        ("<cc:DeviceFilter>Filter_None</cc:DeviceFilter>", None),
        ("<cc:DevicePolarization>true</cc:DevicePolarization>", "M3"),
    ],
)
def test_mode_from_the_filter(device, mode):
    assert read_one(plain(device=device)).mode == mode


def test_lab_is_taken_for_the_2_degree_observer_only():
    assert read_one(lab_only("10_Degree", "2_Degree")).lab.tolist() == [[50, 1, 0]]
    assert "10° observer" in read_one(lab_only("10_Degree")).unfit


@pytest.mark.parametrize("light", ["B", "9300", "TL83", "TL84", "UL30", "UL35", "UL50", "Custom", "F11", "D55"])
def test_lab_for_any_other_illuminant_is_refused(light):
    text = lab_only("2_Degree").replace("<cc:Observer>", f"<cc:Illuminant>{light}</cc:Illuminant><cc:Observer>")
    assert "D50/2°" in read_one(text).unfit


def test_lab_for_a_custom_observer_or_light_is_refused():
    assert "D50/2°" in read_one(lab_only("Custom_CMF")).unfit
    assert (
        "D50/2°" in read_one(lab_only("2_Degree").replace("<cc:Observer>", "<cc:CustomIlluminant/><cc:Observer>")).unfit
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace('Name="A5 "', 'Name="&#65;5"'),
        lambda text: text.replace('Name="A5 "', "Name='A5'"),
        lambda text: text.replace(
            '<cc:Object ObjectType="Target" Name="A5', '<!-- x --><cc:Object ObjectType="Target" Name="A5'
        ),
        lambda text: text.replace(
            "<cc:Resources>", f"<!-- {cxf_object('Target', 'Gone', cxf_cmyk([1] * 4))} --><cc:Resources>"
        ),
    ],
    ids=["reference", "single quotes", "comment", "commented out"],
)
def test_objects_that_are_not_written_alike(change):
    reading = read_one(change(plain()))
    assert_is(reading, CHART)
    assert reading.names == tuple(f"A{number}" for number in range(1, 13))


def test_a_tag_may_give_its_value_before_its_name():
    turned = re.sub(r'(Tag )(Name="\w+") (Value="[^"]*")', r"\1\3 \2", samples.mxf(CHART))
    assert read_one(turned).grid == tuple(divmod(at, 8) for at in range(12))


def test_a_bars_zones_come_from_its_columns():
    chart = samples.chart(16)
    chart.cmyk[:] = np.repeat([[100, 0, 0, 0], [0, 100, 0, 0]], 8, axis=0)
    reading = read_one(samples.mxf(chart))
    assert formats.placed(reading).zones == tuple(range(1, 9)) * 2
    assert formats.placed(reading, keys=4).zones == (1, 1, 2, 2, 3, 3, 4, 4) * 2


def test_standards_are_not_mixed_with_trials():
    standard = cxf_object("Standard", "Aim", cxf_spectrum(CHART.spectra[0], "S"))
    assert_is(read_one(plain(kind="Trial").replace("</cc:ObjectC", standard + "</cc:ObjectC")), CHART)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (MXF.replace(">0.884000 ", ">NaN ", 1), "patch 1 ('M1_Measurement1'): the reflectance at 380 nm"),
        (MXF.replace(">0.884000 ", ">", 1), "patch 2 ('M1_Measurement2') is not measured like the first"),
        (MXF.replace("ColorCMYK", "ColorRGB"), "device values that cannot be read"),
        (MXF.replace("</cc:Cyan>", "</cc:Magenta>", 1), "line 18: broken XML"),
        (MXF.replace("<cc:CxF", '<!DOCTYPE x [<!ENTITY a "b">]><cc:CxF'), "entities"),
        ('<?xml version="1.0"?><svg/>', "not CxF"),
        ("<CxF><SampleSet/></CxF>", "no measurements"),
    ],
    ids=lambda value: value[-24:],
)
def test_refusals(content, reason):
    assert reason in str(refusal(content))


def test_a_profile_gives_its_cxf_tag_before_its_targ_tag():
    tags = samples.targ_tag(samples.ti3(samples.chart(seed=1))) | samples.cxf_tag(MXF)
    assert_is(read_one(samples.profile(tags)), CHART)


def test_a_profile_falls_back_on_its_targ_tag():
    tags = samples.targ_tag(samples.ti3(CHART)) | {b"CxF ": b"ZXML" + bytes(20)}
    assert_is(read_one(samples.profile(tags)), CHART)


@pytest.mark.parametrize("kind", [b"zut8", b"zxml"])
def test_a_profiles_compressed_text_types(kind):
    assert_is(read_one(samples.profile({b"CxF ": kind + bytes(4) + zlib.compress(MXF.encode())})), CHART)


def test_a_profile_may_hold_a_reference_of_lab_alone():
    text = samples.cgats([*samples.CMYK_FIELDS, "LAB_L", "LAB_A", "LAB_B"], [["100", *"000", "55", "-37", "-50"]])
    reading = read_one(samples.profile(samples.targ_tag(text)))
    assert (reading.unfit, reading.tones.tolist(), reading.lab.tolist()) == (None, [[100, 0, 0, 0]], [[55, -37, -50]])


def test_a_profile_without_measurements_says_so():
    assert "no CxF or targ tag" in str(refusal(samples.profile({b"desc": b"text"})))


def test_cut_data_in_a_whole_profile_will_never_be_mended():
    assert "targ tag: cut short" in str(refusal(samples.profile(samples.targ_tag(samples.ti3(CHART)[:-20]))))
