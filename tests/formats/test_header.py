"""Mode, instrument and time, wherever each vendor puts them."""

from zoneinfo import ZoneInfo

import pytest

from qcd import formats
from tests.formats import samples
from tests.formats.checks import read_one

CHART = samples.chart(2)


def with_header(*lines, name=""):
    return read_one(samples.cgats(CHART.fields(), CHART.rows(), lines), name, ZoneInfo("Europe/Berlin"))


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        ('MEASUREMENT_SOURCE "MeasurementCondition=M0\tFilter=no"', "M0"),
        ('MEASUREMENT_SOURCE "Illumination=D50\tFilter=No"', None),
        ('MEASUREMENT_SOURCE "Illumination=D50\tFilter=UVcut"', "M2"),
        ('MEASUREMENT_SOURCE "Filter=Polarizer"', "M3"),
        ('MEASUREMENT_SOURCE "Filter=D50"', "M1"),
        ('MEASUREMENT_SOURCE "A"', "M0"),
        ('MEASUREMENT_SOURCE "D50"', "M1"),
        ('MEASUREMENT_SOURCE "UVCUT"', "M2"),
        ('BARBIERI_INFO_0 "Aperture=6,Measurement Condition=M1"', "M1"),
        ('MEASUREMENT_CONDITION "M2"', "M2"),
        ('MEASUREMENT_CONDITION "Unknown"', None),
        ('MEASUREMENT_GEOMETRY "45/0, M1"', "M1"),
        ('INSTRUMENTATION "no polarisation filter, to ISO 13655:2009 M1"', "M1"),
        ('INSTRUMENT_FILTER "POLARIZED"', "M3"),
        ('FILTER "M1"', "M1"),
        ('ILLUMINATION_NAME "D50"', None),
        ('DESCRIPTOR "Press M2"', None),
    ],
)
def test_mode(line, mode):
    assert with_header(line).mode == mode


def test_the_name_gives_the_mode_only_where_the_header_does_not():
    assert with_header(name="M0 trial_m2.txt").mode == "M2"
    assert with_header(name="M0 trial.txt").mode is None
    reading = with_header('FILTER "M1"', name="trial_M2.txt")
    assert reading.mode == "M1" and "name says M2" in reading.notices[0]


@pytest.mark.parametrize(
    ("name", "scan"),
    [
        ("job_M0_M1.txt", "job_M0"),
        ("job.mxf", "job"),
        ("job 1.5_M2.TXT", "job 1.5"),
        ("job 1.5", "job 1.5"),
        ("press.a/job.cie.txt", "press.a/job"),
    ],
)
def test_scan_name(name, scan):
    assert formats.scan_name(name) == scan


@pytest.mark.parametrize(
    ("lines", "instrument", "serial"),
    [
        (['INSTRUMENTATION "i1iSis 2 ; Serial number 42"'], "i1iSis 2", "42"),
        (['INSTRUMENTATION "i1iSis 2 ; Serial number 0"'], "i1iSis 2", None),
        (['INSTRUMENTATION "Spectropad,SN=B42,MN=7"'], "Spectropad", "B42"),
        (['INSTRUMENTATION "Spectro LFP | GSN=B42Spectral Unit: qb"'], "Spectro LFP", "B42"),
        (['INSTRUMENTATION "MYIRO-9 (FD-9), Serial No. 42"'], "MYIRO-9 (FD-9)", "42"),
        (['INSTRUMENTATION "FD-9"', 'SERIAL "42"'], "FD-9", "42"),
        (['INSTRUMENTATION "Unknown"', 'INSTRUMENT_SN ""  # none'], None, None),
        (['TARGET_INSTRUMENT "DTP41 #2"  # strip reader'], "DTP41 #2", None),
    ],
)
def test_instrument_and_serial_number(lines, instrument, serial):
    reading = with_header(*lines)
    assert (reading.instrument, reading.serial_number) == (instrument, serial)


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ('"2024-07-25T08:15:40"', "2024-07-25T08:15:40+02:00"),
        ('"2024-07-25T08:15:40Z"', "2024-07-25T08:15:40+00:00"),
        ('"2024-2-3T4:05:6"', "2024-02-03T04:05:06+01:00"),
        ('"1/25/2024"  # Time: 16:45', "2024-01-25T16:45:00+01:00"),
        ('"3/5/2024"  # Time: 16:45', "2024-03-05T16:45:00+01:00"),
        ('"3/5/2024  # Time: 16:45"', "2024-03-05T16:45:00+01:00"),
        ("2024-01-02  # Time: 16:45:01", "2024-01-02T16:45:01+01:00"),
        ("25.01.2024 16:45", "2024-01-25T16:45:00+01:00"),
        ("3/3/2024 4:45 pm", "2024-03-03T16:45:00+01:00"),
        ('"November 2, 2024  12:11"', "2024-11-02T12:11:00+01:00"),
        ('"Tue Mar  5 08:15:40 2024"', "2024-03-05T08:15:40+01:00"),
        ('"5 March 2024 08:15 GMT+3"', "2024-03-05T08:15:00+03:00"),
        ('"5 March 2024 08:15 CET"', "2024-03-05T08:15:00+01:00"),
        ("45292.75", "2024-01-01T18:00:00+01:00"),
    ],
)
def test_time(written, time):
    reading = with_header('CREATED "Fri Mar 17 13:07:06 2000"', f"CREATED\t{written}")
    assert (reading.measured_at.isoformat(), reading.notices) == (time, ())


@pytest.mark.parametrize(
    ("written", "notice"),
    [
        ('"03/04/2024 16:45"', "ambiguous between day and month"),
        ("3.4.2024 16:45", "ambiguous between day and month"),
        ("21-12-16 10:00", "ambiguous"),
        ('"May 2015"', "does not name a day"),
        ('"last Tuesday"', "cannot be read"),
        ("0001-01-01T00:00:00", "cannot be read"),
    ],
)
def test_a_doubtful_date_is_never_guessed(written, notice):
    reading = with_header(f"CREATED\t{written}")
    assert reading.measured_at is None
    assert notice in reading.notices[0]


def test_an_ambiguous_date_gives_both_times_until_the_order_is_known():
    data = samples.cgats(CHART.fields(), CHART.rows(), ['CREATED "05/11/2024 09:00"']).encode()
    assert [f"{time:%m-%d}" for time in formats.read(data)[0].possible_times] == ["05-11", "11-05"]
    for order, day in (("dmy", "11-05"), ("mdy", "05-11")):
        (reading,) = formats.read(data, date_order=order)
        assert (f"{reading.measured_at:%m-%d}", reading.possible_times, reading.notices) == (day, (), ())


@pytest.mark.parametrize(
    ("conditions", "mode", "is_usable"),
    [("D65,10°,ANSI T,No,Abs", "M0", False), ("D50,2°,DIN,Pol,Abs", "M3", True), ("D50,2°,DIN,UV,Abs", "M2", True)],
)
def test_a_spectrolinos_list_of_conditions(conditions, mode, is_usable):
    captions = f"Measuring device:\tSpectrolino  4711\nMeasuring conditions:\t[{conditions}]\n"
    reading = read_one((captions + "SampleID\tCIE-Lab-L\tCIE-Lab-a\tCIE-Lab-b\n1\t50\t0\t0\n").encode("cp1252"))
    assert (reading.instrument, reading.serial_number) == ("Spectrolino", "4711")
    assert (reading.mode, reading.unfit is None) == (mode, is_usable)


def test_a_date_alone_is_midnight_with_a_notice():
    reading = with_header('CREATED "2024/03/04"')
    assert reading.measured_at.isoformat() == "2024-03-04T00:00:00+01:00"
    assert "no time of day" in reading.notices[0]


def test_an_empty_date_is_no_date():
    reading = with_header('CREATED ""')
    assert (reading.measured_at, reading.notices) == (None, ())
