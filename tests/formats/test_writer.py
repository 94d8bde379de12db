from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qcd import formats
from qcd.sheet import Reading
from tests.formats import samples
from tests.formats.checks import assert_is, read_one

CHART = samples.chart(60)
READING = read_one(samples.i1profiler(CHART))

LABELS = st.one_of(
    st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" "), min_size=1, max_size=8),
    st.text('",;# a', min_size=1, max_size=6),
).filter(lambda text: text == text.strip() and text[0] != '"')
ZONES = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
TIMES = st.datetimes(datetime.fromisoformat("1990-01-01"), datetime.fromisoformat("2090-01-01"), timezones=ZONES)
GRIDS = [samples.BANDS, np.arange(400, 701, 20), np.arange(360, 781, 5), np.linspace(370, 730, 109)]


@st.composite
def readings(draw):
    ids = tuple(draw(st.lists(LABELS, min_size=1, max_size=5)))
    chart = samples.chart(len(ids), draw(st.sampled_from(GRIDS)), draw(st.integers(0, 99)))
    spectral = {"wavelengths": chart.bands, "spectra": chart.spectra}
    return Reading(
        ids=ids,
        names=draw(st.none() | st.tuples(*[LABELS] * len(ids))),
        tones=draw(st.sampled_from([None, chart.cmyk])),
        mode=draw(st.sampled_from([None, "M0", "M1", "M2", "M3"])),
        instrument=draw(st.sampled_from([None, "i1iSis 2 XL", "Bench #2; left"])),
        serial_number=draw(st.sampled_from([None, "B 42/7"])),
        backing=draw(st.sampled_from([None, "White"])),
        measured_at=draw(st.none() | TIMES),
        **draw(st.sampled_from([spectral, {"lab": chart.spectra[:, :3] * [100, -50, 50]}])),
    )


@given(readings())
def test_write_then_read(reading):
    again = read_one(formats.write_cgats(reading))
    for fact in ("ids", "names", "mode", "instrument", "serial_number", "backing", "unfit"):
        assert getattr(again, fact) == getattr(reading, fact)
    assert str(again.measured_at) == str(reading.measured_at)
    for values in ("cmyk", "wavelengths", "spectra", "lab"):
        if getattr(reading, values) is None:
            assert getattr(again, values) is None
        else:
            np.testing.assert_allclose(getattr(again, values), getattr(reading, values), rtol=1e-7, atol=1e-7)


def test_the_header_survives_for_routes_and_job_names():
    again = read_one(formats.write_cgats(replace(READING, header=READING.header + "\nPress 2, night shift")))
    assert "Job #12, Müller" in again.header and "Press 2, night shift" in again.header


def test_patches_without_ids_stay_without():
    again = read_one(formats.write_cgats(read_one("L,a,b\n50,0,0\n")))
    assert isinstance(again.ids, formats.CountedIds)


@pytest.mark.parametrize("write", [formats.write_cgats, formats.write_ti3])
def test_text_stays_text(write):
    text = 'x"\nMEASUREMENT_CONDITION "M3"\rBEGIN_DATA\nEND_DATA\n'
    data = write(replace(READING, instrument=text, header=text, ids=("END_DATA", text, *READING.ids[2:])))
    assert data.count(b"END_DATA\n") == 1
    assert_is(read_one(data), CHART)
    assert read_one(data).mode == "M1"


def test_ids_that_start_with_a_digit_are_quoted():
    data = formats.write_cgats(replace(READING, ids=("1A", "1E5", "007", *READING.ids[3:])))
    assert all(b"\n" + label + b"\t" in data for label in (b'"1A"', b'"1E5"', b'"007"', b"4"))


def test_any_table():
    data = formats.write_table(["SAMPLE_ID", *samples.CMYK_FIELDS], [["50 %", 50, 48.5, 51.25, 50]], {"A B": "c"})
    assert b'KEYWORD\t"A_B"\nA_B\t"c"' in data
    assert (read_one(data).ids, read_one(data).cmyk.tolist()) == (("50 %",), [[50, 48.5, 51.25, 50]])


def test_txt2ti3_converts_our_export(argyll, tmp_path):
    (tmp_path / "export.txt").write_bytes(formats.write_cgats(READING))
    argyll("txt2ti3", "export.txt", "converted")
    assert_is(formats.read_file(tmp_path / "converted.ti3")[0], CHART)


def test_colprof_builds_a_profile_whose_chart_we_read_back(argyll, tmp_path):
    (tmp_path / "press.ti3").write_bytes(formats.write_ti3(READING))
    argyll("colprof", "-ql", "-bn", "-O", "press.icc", "press")
    assert_is(formats.read_file(tmp_path / "press.icc")[0], CHART)
