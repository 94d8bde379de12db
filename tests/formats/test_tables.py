"""CSV, TSV and workbooks with one row for each patch."""

from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZipFile

import openpyxl
import pytest

from qcd import formats
from tests.formats import samples
from tests.formats.checks import assert_is, read_one, refusal

CHART = samples.chart()
TABLE = samples.table(CHART)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " ", ", "])
def test_delimiters(separator):
    reading = read_one(samples.table(CHART, separator))
    assert_is(reading, CHART)
    assert reading.names[0] == "A1" and not reading.has_end_mark


@pytest.mark.parametrize(
    "table",
    [
        "Cyan (%),Magenta (%),Yellow (%),Black (%),L*,a*,b*\n10%,20 %,30%,40%,50,−1,2",
        "C,M,Y,K,X,Y,Z,L,a,b,C,h\n10,20,30,40,18,18,14,50,-1,2,2.2,116",
        "L*,a*,b*,C*,K,Y,M,C\n50,-1,2,2.2,40,30,20,10",
        ",C,M,Y,K,R,G,B,L,a,b\n,10,20,30,40,119,119,115,50,-1,+2.",
        'Note,C,M,Y,K,L,a,b,Remark\n"two\nlines",10,20,30,40,5E1,-1,2',
    ],
)
def test_columns_as_people_name_them(table):
    reading = read_one(table)
    assert (reading.cmyk.tolist(), reading.lab.tolist()) == ([[10, 20, 30, 40]], [[50, -1, 2]])


def test_captions_above_the_table():
    captions = "Instrument: eXact\nSerial number,42\nMeasurement condition,M1\nDate,2024-03-25\nTime,08:15\n\n"
    reading = read_one(captions + TABLE, zone=UTC)
    assert (reading.instrument, reading.serial_number, reading.mode) == ("eXact", "42", "M1")
    assert reading.measured_at == datetime(2024, 3, 25, 8, 15, tzinfo=UTC)


def test_a_column_of_modes_gives_a_reading_for_each():
    table = "ID,Mode,Date,L,a,b\n" + "".join(
        f"{patch},M{mode},2024-03-25 08:15,{patch}{mode},0,0\n" for patch in (5, 6) for mode in (0, 1)
    )
    readings = formats.read(table.encode())
    assert [(each.mode, each.lab[:, 0].tolist()) for each in readings] == [("M0", [50, 60]), ("M1", [51, 61])]
    assert readings[1].measured_at.hour == 8


def test_units_totals_and_footers_are_no_patches():
    heading, *rows = TABLE.splitlines()
    total = ",".join(["Average", *CHART.rows()[3][1:]])
    reading = read_one("\n".join([heading, ",,%,%,%,%", *rows, total, "Exported by the press console"]))
    assert_is(reading, CHART)
    assert "line 15, 16" in reading.notices[0]


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("C,M,Y,K,L,a,b\n10,20,30,40,50,5,1,2\n", "line 2 has 8 values"),
        ("L,a,b,L,a,b\n50,1,2,51,1,2\n", "more than one set of Lab"),
        ("C,M,Y,K,L,a,b\n1.4,0.4,0.2,0.6,55,-37,-50\n", "densities"),
        ("Illuminant: D65\nC,M,Y,K,L,a,b\n10,0,0,0,55,-37,-50\n", "illuminant D65"),
        ("Illuminant,L,a,b\nD50,55,-37,-50\nD65,56,-30,-48\n", "illuminant D65"),
        ("C,M,K,X,Y,Z\n10,0,0,50,50,50\n", "yellow or the Y of XYZ"),
        ("name,price\nink,5\n", "no measurements"),
    ],
)
def test_doubtful_tables_are_refused(table, reason):
    assert reason in str(refusal(table))


def test_a_misnamed_band_is_noticed():
    assert "misnamed after 540 nm" in read_one(TABLE.replace(",550,", ",55O,")).notices[0]


def test_a_cut_last_row_is_incomplete():
    assert len(refusal(TABLE[:-30], formats.Incomplete).readings[0].ids) == 11


def test_an_unclosed_quote_swallows_no_rows():
    assert "line 4" in str(refusal(TABLE.replace("A3", '"A3'), formats.Incomplete))


def test_worksheets_named_after_modes():
    other = samples.chart(seed=1)
    data = samples.workbook(Notes=[["JOB 12"]], Empty=[], M0=samples.cells(CHART), M1=samples.cells(other))
    first, second = formats.read(data)
    assert (first.mode, second.mode, second.has_end_mark) == ("M0", "M1", True)
    assert_is(second, other)


def test_a_bad_worksheet_hides_no_good_one():
    reading = read_one(samples.workbook(Draft=[["L", "a", "b"], [50, 1], [50, 1, 2]], Final=samples.cells(CHART)))
    assert_is(reading, CHART)
    assert "worksheet 'Draft'" in reading.notices[0]


def test_cgats_in_a_workbook_keeps_its_columns():
    heading, *rows = samples.cells(CHART)
    rows = [[*row[:6], None, 55 if row[0] % 2 else None, *row[6:]] for row in rows]
    marked = [["BEGIN_DATA_FORMAT"], [*heading[:6], None, "TV", *heading[6:]], ["END_DATA_FORMAT"], ["BEGIN_DATA"]]
    assert_is(read_one(samples.workbook(Sheet1=[*marked, *rows, ["END_DATA"]])), CHART)


@pytest.mark.parametrize("far_cell", [None, "XFD200000"])
def test_a_workbook_is_read_alike_however_far_it_reaches(far_cell):
    book, file = openpyxl.Workbook(), BytesIO()
    book.active.append([None, "ID", "Date", "L", "a", "b"])
    book.active.append([None, 10, datetime.fromisoformat("2024-03-04 08:15"), 50.0, 1e-7, -10.5])
    if far_cell:
        book.active[far_cell] = "x"
    book.save(file)
    reading = read_one(file.getvalue(), zone=UTC)
    assert (reading.ids, reading.lab.tolist()) == (("10",), [[50, 1e-7, -10.5]])
    assert reading.measured_at == datetime(2024, 3, 4, 8, 15, tzinfo=UTC)


def test_any_text_in_a_workbook_keeps_its_cell():
    names = ['say "a,b"', "1.0,2", "50%s", "x],[y", "back\\", "two\nlines", "Größe"]
    reading = read_one(samples.workbook(Sheet1=[["Name", "L", "a", "b"], *([name, 50.0, 1.5, -2] for name in names)]))
    assert reading.names == tuple(name.replace("\n", " ") for name in names)
    assert reading.lab.tolist() == [[50, 1.5, -2]] * len(names)


@pytest.mark.parametrize(
    ("whole", "broken"),
    [(b"<v>380</v>", b"380</v>"), (b"<t>A3</t>", b"A3</t>"), (b'</c><c r="C4"', b'</c r="C4"')],
    ids=["band", "name", "tone"],
)
def test_a_workbook_with_broken_xml_is_refused_and_not_read_with_a_gap(whole, broken):
    damaged = BytesIO()
    with ZipFile(BytesIO(samples.xlsx(CHART))) as source, ZipFile(damaged, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(whole, broken))
    with pytest.raises(formats.FormatError, match="no readable"):
        formats.read(damaged.getvalue())


def test_a_nix_export():
    heading = "Index;Color Name;Nix Device;Date Saved;Illuminant;Observer;L;a;b;L;c;h;sRGB R;sRGB G;sRGB B;Density K\n"
    reading = read_one(
        heading + '1;"A1";Nix Spectro 2;2026-01-05T08:15:40.000Z;D50;2;5.0e+1;3;4;50;5;53;99;98;97;0.7\n'
    )
    assert (reading.names, reading.instrument, reading.tones) == (("A1",), "Nix Spectro 2", None)
    assert reading.measured_at == datetime(2026, 1, 5, 8, 15, 40, tzinfo=UTC)


def test_percent_formatted_cells_and_dates_in_a_workbook():
    book, file = openpyxl.Workbook(), BytesIO()
    book.active.append(["C", "M", "Y", "K", "L", "a", "b", "Date"])
    book.active.append([1, 0.07, 0, 0, 55, -37, -50, datetime.fromisoformat("2024-03-04 08:15")])
    for cell in book.active[2][:4]:
        cell.number_format = "0%"
    book.save(file)
    reading = read_one(file.getvalue(), zone=UTC)
    assert reading.cmyk.tolist() == [[100, 7, 0, 0]]
    assert reading.measured_at == datetime(2024, 3, 4, 8, 15, tzinfo=UTC)


def test_a_formula_that_was_never_calculated_is_named_by_its_row():
    rows = samples.cells(CHART)
    rows[5][7] = "=1/2"
    assert "line 6: 390 is empty" in str(refusal(samples.workbook(Sheet1=rows)))
