"""The CGATS dialects, and the failures that other readers have had reported."""

import numpy as np
import pytest

from qcd import formats
from tests.formats import samples
from tests.formats.checks import assert_is, read_one, refusal
from tests.formats.samples import CMYK_FIELDS, cgats

CHART = samples.chart()
EXPORT = samples.i1profiler(CHART)
LAB_FIELDS = [*CMYK_FIELDS, "LAB_L", "LAB_A", "LAB_B"]
LAB_ROWS = [["0", "0", "0", "0", "95", "1", "-4"], ["100", "0", "0", "0", "55", "-37", "-50"]]


def with_cell(row, column, text):
    rows = CHART.rows()
    rows[row][column] = text
    return cgats(CHART.fields(), rows)


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(
    "band",
    ["SPECTRAL_NM{}", "SPECTRAL_NM_{}", "SPECTRAL_{}", "SPEC_{}", "nm{}", "NM_{}", "R_{}", "{}_NM"],
)
def test_every_band_name_on_either_scale(band, scale):
    assert_is(read_one(cgats(CHART.fields(band), CHART.rows(scale))), CHART)


@pytest.mark.parametrize(("field", "scale"), [("SPECTRAL_DEC", 1), ("SPECTRAL_PCT", 100)])
def test_wavelength_and_value_pairs(field, scale):
    fields = CHART.fields()[:6] + ["SPECTRAL_NM", field] * len(CHART.bands)
    rows = [
        row[:6] + [cell for pair in zip(map(str, CHART.bands), row[6:], strict=True) for cell in pair]
        for row in CHART.rows(scale)
    ]
    assert_is(read_one(cgats(fields, rows)), CHART)
    rows[3][8] = "395"
    assert "line 11: the wavelengths differ" in str(refusal(cgats(fields, rows)))


def test_argyll_high_resolution_wavelengths_are_not_the_rounded_names():
    chart = samples.chart(bands=np.linspace(370, 730, 109))
    assert_is(read_one(samples.ti3(chart)), chart)


def test_argyll_calibration_table_is_passed_over():
    curves = cgats(["CMYK_I", *CMYK_FIELDS], [["0"] * 5, ["1"] * 5], ["CAL"])
    assert_is(read_one(samples.ti3(CHART) + curves), CHART)


def test_argyll_chart_definition_is_no_measurement():
    assert "no measurements" in str(refusal(cgats(LAB_FIELDS, LAB_ROWS, ["CTI2"])))


@pytest.mark.parametrize(
    "write_row",
    [
        lambda row: row[0] + "\t\t" + "\t".join(row[1:]) + "\t",
        lambda row: "\t".join(row[:4]) + "  " + " ".join(row[4:]),
        lambda row: "\t".join([row[0], "dark skin 2", *row[2:]]),
        lambda row: "\t".join([row[0], "", *row[2:]]),
        lambda row: " ".join([row[0], '"Patch\t#1"', *row[2:]]) + "  # a remark",
        lambda row: "\t".join(row) + "  # a remark",
        lambda row: ", ".join(row),
        lambda row: " ".join(row[:20]) + "\n" + " ".join(row[20:]),
    ],
    ids=["doubled tab", "mixed", "spaces in names", "no names", "comments", "tabs and comments", "commas", "wrapped"],
)
def test_ways_of_separating_cells(write_row):
    assert_is(read_one(cgats(CHART.fields(), [[write_row(row)] for row in CHART.rows()])), CHART)


def test_a_lost_cell_is_not_made_up_for_by_a_space_in_the_name():
    rows = [[row[0], f"Patch {row[0]}", *row[2:]] for row in CHART.rows()]
    del rows[0][-1]
    message = "line 8 has 41 values, but there are 42 fields: none is left for 'SPECTRAL_NM730'"
    assert str(refusal(cgats(CHART.fields(), rows))) == message


def test_a_lost_cell_is_not_made_up_for_by_an_unread_column():
    rows = [[*row, "1.2", ""] for row in CHART.rows()]
    del rows[4][10]
    assert "line 12 has 42 values" in str(refusal(cgats([*CHART.fields(), "D_VIS"], rows)))


def test_dark_patches_do_not_decide_the_scale():
    chart = samples.chart(40)
    chart.cmyk[1:], chart.spectra[1:] = 100, 0.008
    assert_is(read_one(cgats(chart.fields(), chart.rows(100))), chart)


def test_fluorescent_paper_is_not_percent():
    chart = samples.chart(2)
    chart.spectra[0, 4:9] = 1.3
    assert_is(read_one(samples.i1profiler(chart)), chart)


def test_spectra_win_over_lab_columns():
    rows = [[*row, "50", "0", "0"] for row in CHART.rows()]
    reading = read_one(cgats([*CHART.fields(), *LAB_FIELDS[4:]], rows, ['OBSERVER "10"']))
    assert_is(reading, CHART)
    assert reading.lab is None


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (with_cell(2, 8, "NaN"), "line 10: SPECTRAL_NM400 is 'NaN', not a number"),
        (with_cell(2, 8, ""), "line 10: SPECTRAL_NM400 is empty"),
        (with_cell(2, 8, "1e999"), "line 10: the reflectance at 400 nm is inf"),
        (with_cell(0, 8, "10.260"), "line 8: the reflectance at 400 nm is 10.26"),
        (with_cell(2, 8, "-0.5"), "line 10: the reflectance at 400 nm is -0.5"),
        (with_cell(3, 3, "255"), "line 11: ink M is 255, outside 0 to 100"),
        (with_cell(3, 3, "-5"), "line 11: ink M is -5, outside 0 to 100"),
        (cgats(LAB_FIELDS, [["1", "0.5", "0", "0", "50", "0", "0"]]), "fractions"),
        (cgats(LAB_FIELDS, [["100", "0", "0", "0", "255", "0", "0"]]), "L* is 255"),
        (cgats(LAB_FIELDS[1:], [row[1:] for row in LAB_ROWS]), "none for C"),
        (cgats(LAB_FIELDS, LAB_ROWS, ['DEVICE_CLASS "DISPLAY"']), "display"),
        (samples.i1profiler(samples.chart(bands=np.arange(410, 701, 10))), "410 to 700 nm"),
        (samples.i1profiler(samples.chart(bands=np.array([400, 410, 690, 700]))), "between 410 and 690"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_judged_is_read_with_its_reason(content, reason):
    assert reason in read_one(content).unfit
    assert reason in str(refusal(content))


@pytest.mark.parametrize(
    "line",
    [
        'ILLUMINATION_NAME "D65"',
        'OBSERVER_ANGLE "10"',
        'WEIGHTING_FUNCTION "OBSERVER,\t10 degree"',
        'WEIGHTING_FUNCTION "ILLUMINANT, A"',
        'MEASUREMENT_SOURCE "Illumination=D50\tObserverAngle=10°"',
        'ILLUMINANT_WHITE_POINT_XYZ "0.95 1 1.09"',
    ],
)
def test_lab_for_another_light_or_observer_is_not_used(line):
    reading = read_one(cgats(LAB_FIELDS, LAB_ROWS, [line]))
    assert reading.lab is None
    assert "D50/2°" in reading.unfit


def test_a_wrong_number_of_sets_names_both_counts():
    error = refusal(EXPORT.replace("SETS\t12", "SETS\t13"))
    assert "NUMBER_OF_SETS is 13, but there are 12 rows" in str(error)
    assert len(error.readings[0].ids) == 12


def test_more_rows_than_declared_are_read_only_where_each_has_its_tones():
    reading = read_one(EXPORT.replace("SETS\t12", "SETS\t7").replace("FIELDS\t42", "FIELDS\t51"))
    assert_is(reading, CHART)
    assert "NUMBER_OF_SETS is 7" in reading.notices[0]
    bare = cgats(CHART.fields()[6:], [row[6:] for row in CHART.rows()])
    assert "there are 12 rows" in str(refusal(bare.replace("SETS\t12", "SETS\t7")))


def test_a_cut_file_shows_its_whole_rows_only():
    error = refusal(EXPORT[: EXPORT.index("\n6\t") - 3], formats.Incomplete)
    assert "line 24" in str(error)
    np.testing.assert_array_equal(error.readings[0].spectra, CHART.spectra[:4])


def test_a_page_break_among_the_rows_is_no_row():
    assert_is(read_one(EXPORT.replace("\n6\t", "\n\f\n6\t")), CHART)


def test_a_table_may_be_closed_twice():
    assert_is(read_one(EXPORT + "END_DATA\n"), CHART)


def test_two_tables_in_one_mode_are_refused():
    assert "2 sets of patches" in str(refusal(EXPORT + EXPORT))


class TestReportedAgainstOtherReaders:
    def test_lines_wrapped_in_quotes_with_inner_quotes_doubled(self):
        lines = samples.ti3(CHART).splitlines()
        reading = read_one("\n".join('"' + line.replace('"', '""') + '"' for line in lines))
        assert_is(reading, CHART)
        assert (reading.names[0], reading.measured_at.day) == ("A1", 5)

    @pytest.mark.parametrize("scale", [1, 100])
    def test_xyz_on_either_scale(self, scale):
        paper = [f"{value * scale:f}" for value in (0.8448, 0.8762, 0.7457)]
        reading = read_one(cgats([*CMYK_FIELDS, "XYZ_X", "XYZ_Y", "XYZ_Z"], [["0"] * 4 + paper]))
        np.testing.assert_allclose(reading.lab, [[95, 0, -2]], atol=0.03)

    def test_numeric_ids_against_a_layout_of_positions(self):
        reading = read_one(cgats(["SAMPLE_ID", *LAB_FIELDS[4:]], [["1", "95", "0", "0"], ["2", "55", "0", "0"]]))
        layout = read_one(cgats(["SAMPLE_ID", *CMYK_FIELDS], [["A1", *"0000"], ["A2", *"9000"]]))
        assert formats.apply_layout(reading, layout).cmyk[:, 0].tolist() == [0, 9]

    def test_a_format_block_and_no_rows(self):
        assert "no rows" in str(refusal(cgats(LAB_FIELDS, [], ["CTI3"])))

    def test_rows_with_names_in_words_are_all_kept(self):
        rows = [[row[0], row[1] if at % 3 else "17", *row[2:]] for at, row in enumerate(CHART.rows())]
        assert_is(read_one(cgats(CHART.fields(), rows)), CHART)

    def test_spectra_alone(self):
        reading = read_one(cgats(CHART.fields()[6:], [row[6:] for row in CHART.rows()]))
        assert reading.cmyk is None and reading.unfit is None
        np.testing.assert_array_equal(reading.spectra, CHART.spectra)

    def test_no_keywords_at_all(self):
        lines = cgats(CHART.fields(), CHART.rows(), header=()).splitlines()
        assert_is(read_one("\n".join(line for line in lines if not line.startswith("NUMBER_OF"))), CHART)

    def test_quotes_removed(self):
        reading = read_one(EXPORT.replace('"', ""))
        assert_is(reading, CHART)
        assert (reading.mode, reading.instrument, reading.measured_at.hour) == ("M1", "i1iSis 2 XL", 8)

    def test_sets_after_the_first_are_read(self):
        other = samples.chart(seed=1)
        first, second = formats.read((EXPORT + samples.i1profiler(other).replace("=M1", "=M2")).encode())
        assert (first.mode, second.mode) == ("M1", "M2")
        assert_is(second, other)

    def test_decimal_commas_leave_text_alone(self):
        rows = [[row[0], '"red, dark"', *(cell.replace(".", ",") for cell in row[2:])] for row in CHART.rows()]
        reading = read_one(cgats(CHART.fields(), rows, samples.I1PROFILER_HEADER))
        assert_is(reading, CHART)
        assert reading.names[0] == "red, dark"

    def test_no_id_column_and_names_that_look_like_integers(self):
        reading = read_one(cgats(CHART.fields()[1:], [[f"00{row[0]}", *row[2:]] for row in CHART.rows()]))
        assert_is(reading, CHART)
        assert reading.ids[:2] == ("001", "002")
