"""Files that went through an editor or a spreadsheet give the clean file's figures."""

import csv
import io
import re

import pytest

from tests.formats import samples
from tests.formats.checks import assert_is, read_one

CHART = samples.chart()
CLEAN = {
    "i1Profiler": samples.i1profiler(CHART),
    "ti3": samples.ti3(CHART),
    "TSV": samples.table(CHART, "\t"),
}


def decimal_commas(text):
    return re.sub(r'(?<=\d)(?<!version="1)\.(?=\d)', ",", text)


def through_a_spreadsheet(text, **dialect):
    rows = list(csv.reader(text.splitlines(), delimiter="\t"))
    width, saved = max(map(len, rows)), io.StringIO()
    csv.writer(saved, **dialect).writerows(row + [""] * (width - len(row)) for row in rows)
    return saved.getvalue()


CHANGES = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final line end": str.rstrip,
    "Ctrl-Z": lambda text: text + "\x1a",
    "lower case": str.lower,
    "upper case": str.upper,
    "empty rows": lambda text: text.replace("\n", "\n\n\t\t\n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "doubled quotes": lambda text: text.replace('"', '""'),
    "tripled quotes": lambda text: text.replace('"', '"""'),
    "title row": lambda text: "Control strip C M Y K, press 2\n\n" + text,
    "decimal commas": decimal_commas,
    "padded": lambda text: through_a_spreadsheet(text, delimiter="\t"),
    "commas": through_a_spreadsheet,
    "all quoted": lambda text: through_a_spreadsheet(text, quoting=csv.QUOTE_ALL),
    "semicolons": lambda text: through_a_spreadsheet(text, delimiter=";"),
    "semicolons and decimal commas": lambda text: through_a_spreadsheet(decimal_commas(text), delimiter=";"),
    "commas and decimal commas": lambda text: through_a_spreadsheet(decimal_commas(text)),
    "workbook": lambda text: samples.workbook(Sheet1=csv.reader(text.splitlines(), delimiter="\t")),
}


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("change", CHANGES)
def test_same_figures_as_the_clean_file(kind, change):
    clean, reading = read_one(CLEAN[kind]), read_one(CHANGES[change](CLEAN[kind]))
    assert_is(reading, CHART)
    assert [name.upper() for name in reading.names] == list(clean.names)
    for fact in ("ids", "mode", "serial_number", "measured_at"):
        assert getattr(reading, fact) == getattr(clean, fact)


@pytest.mark.parametrize("title", ["", "#" * 200, "~°" * 80, "\x1b[1mStrip\x1b[0m\x07", "ÄÖÜ ÉÈ"], ids=ascii)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_names_keep_their_letters(encoding, title):
    name = "Œuvre Café Müller – 5 €"
    assert read_one(f"{title}\nName,L,a,b\n{name},50,1,2\n".encode(encoding)).names == (name,)


def test_a_name_in_another_code_page_costs_no_measurement():
    assert_is(read_one(CLEAN["TSV"].replace("A1", "Šťáva").encode("cp1250")), CHART)


@pytest.mark.parametrize("change", ["BOM", "UTF-16", "Windows-1252", "CRLF", "decimal commas"])
def test_cxf(change):
    assert_is(read_one(CHANGES[change](samples.mxf(CHART))), CHART)
