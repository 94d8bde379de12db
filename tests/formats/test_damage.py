"""Half-written, damaged and oversized files."""

import zlib
from io import BytesIO
from itertools import islice
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from benchmarks import fuzz
from qcd import formats
from qcd.formats import limits
from tests.formats import samples
from tests.formats.checks import assert_is, read_one, refusal

CHART = samples.chart(3, bands=samples.BANDS[::3])
MEASURE_TOOL = ["LGOROWLENGTH 3", 'AUTOPOS "514, 413, 507"', 'PRINT_CONDITIONS "inks C M Y K"', "X 1"]
WITH_AN_END = {name: write(CHART) for name, write in samples.FORMATS.items() if "SV" not in name} | {
    "BOM": samples.i1profiler(CHART).encode("utf-8-sig"),
    "UTF-16": samples.i1profiler(CHART).replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 CxF3": samples.mxf(CHART).encode("utf-16"),
    "MeasureTool": samples.cgats(CHART.fields("nm{}"), CHART.rows(), MEASURE_TOOL).encode(),
    "qcd": formats.write_cgats(read_one(samples.i1profiler(CHART))),
}


@pytest.mark.parametrize("kind", WITH_AN_END)
def test_a_prefix_is_incomplete_or_whole(kind):
    data = WITH_AN_END[kind]
    whole = []
    # A cut within a long run of digits, letters or packed bytes is much like the next one.
    marks = [at + 1 for at, byte in enumerate(data) if byte in b"\r\n"]
    for length in sorted({*range(140), *range(0, len(data), 7), *marks, *range(len(data) - 40, len(data) + 1)}):
        try:
            assert_is(read_one(data[:length]), CHART)
            whole.append(length)
        except formats.Incomplete:
            pass
    assert whole[0] >= len(data) - 4 and whole[-1] == len(data)


@pytest.mark.parametrize("kind", ["CGATS", "CxF3", "xlsx"])
def test_a_copy_into_space_reserved_with_zeros_is_incomplete(kind):
    data = WITH_AN_END[kind]
    for written in (0, len(data) // 2):
        assert refusal(data[:written].ljust(len(data), b"\0"), formats.Incomplete)


def test_read_file_names_the_file_and_keeps_the_kind_of_error(tmp_path):
    (tmp_path / "cut.txt").write_bytes(WITH_AN_END["CGATS"][:-20])
    with pytest.raises(formats.Incomplete, match=r"cut\.txt: cut short") as caught:
        formats.read_file(tmp_path / "cut.txt")
    assert len(caught.value.readings[0].ids) == 2


@pytest.mark.parametrize("data", [bytes(range(256)) * 4, b"Dear all,\nthe press is down.\n"])
def test_what_is_no_export_is_refused_without_waiting(data):
    assert "measurement" in str(refusal(data))


@pytest.mark.parametrize("reader", fuzz.readers())
def test_damaged_files_are_read_or_refused(reader):
    outcomes = {fuzz.outcome(data) for data in islice(fuzz.damaged_files(reader, seed=1), 200)}
    assert outcomes == {"read", "refused"}


def zipped(name, content):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, content)
    return file.getvalue()


TOO_MANY = limits.MAX_PATCHES + 1
TOO_BIG = limits.MAX_UNPACKED_BYTES + 1
PAST_A_LIMIT = [
    (lambda: bytes(limits.MAX_BYTES + 1), "64 MB"),
    (lambda: samples.cgats(samples.CMYK_FIELDS, [["50"] * 4] * TOO_MANY), "50,000 patches"),
    (lambda: "C,M,Y,K\n" + "50,50,50,50\n" * TOO_MANY, "50,000 patches"),
    (lambda: samples.cxf([samples.cxf_object("Target", "A")] * TOO_MANY), "50,000 patches"),
    (lambda: zipped("sheet1.xml", "<sheetData>" + f"<row>{'<c></c>' * 12}</row>" * (TOO_MANY + 1)), "50,000 patches"),
    (lambda: "CGATS.17\n" + "x" * (limits.MAX_LINE_LENGTH + 1), "line 2 is too long"),
    (lambda: "x\n" * limits.MAX_LINES, "250,000 lines"),
    (lambda: samples.cgats(["X"] * (limits.MAX_FIELDS + 1), [["1"]]), "1,024 columns"),
    (lambda: "<CxF>" + "<a>" * limits.MAX_XML_DEPTH, "nesting"),
    (lambda: f'<CxF xmlns="{"u" * 1001}"/>', "namespace"),
    (lambda: zipped("sharedStrings.xml", bytes(TOO_BIG)), "unpacked"),
    (lambda: samples.profile({b"CxF ": b"ZXML" + bytes(8) + zlib.compress(bytes(TOO_BIG), 1)}), "unpacked"),
]


@pytest.mark.parametrize(("make", "reason"), PAST_A_LIMIT)
def test_limits(make, reason):
    assert reason in str(refusal(make()))


def test_the_largest_number_of_patches_is_read():
    rows = [["50"] * 4] * limits.MAX_PATCHES
    assert read_one(samples.cgats(samples.CMYK_FIELDS, rows)).cmyk.shape == (limits.MAX_PATCHES, 4)
