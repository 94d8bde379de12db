import json

import numpy as np
import pytest
from click.testing import CliRunner

from qcd.cli.inspect import inspect
from qcd.errors import InputError
from tests.formats import samples

CHART = samples.chart(3)
EXPORT = samples.i1profiler(CHART)


@pytest.fixture
def run(tmp_path):
    def invoke(content, *options):
        (tmp_path / "sheet.txt").write_text(content, "utf-8")
        return CliRunner().invoke(inspect, [str(tmp_path / "sheet.txt"), *options])

    return invoke


def first_reading(result):
    return json.loads(result.stdout)["readings"][0]


def test_json(run):
    reading = first_reading(run(samples.mxf(CHART), "--json"))
    assert (reading["mode"], reading["instrument"], reading["serial_number"]) == ("M1", "i1iSis 2 XL", "4711")
    assert (reading["measured_at"], reading["unfit"]) == ("2024-03-25T08:15:40+01:00", None)
    assert reading["wavelengths"] == CHART.bands.tolist()
    paper = reading["patches"][0]
    assert (paper["id"], paper["cmyk"], paper["spectrum"]) == ("1", [0] * 4, [0.884] * 36)
    assert (reading["inks"], paper["tones"], paper["zone"], paper["side"]) == (list("CMYK"), [0] * 4, None, None)
    assert paper["lab"] == pytest.approx([116 * 0.884 ** (1 / 3) - 16, 0, 0], abs=1e-6)


def test_a_nan_is_null_and_its_line_is_named(run):
    result = run(EXPORT.replace("0.8840", "NaN", 1), "--json")
    first, second, _ = first_reading(result)["patches"]
    assert result.exit_code == 0 and "line 20" in first_reading(result)["unfit"]
    assert first["spectrum"][:2] == [None, 0.884] and first["lab"] == [None] * 3 and None not in second["lab"]


@pytest.mark.parametrize("bands", [[550], [380, 390, 400]])
def test_short_spectra_are_shown_with_the_reason(run, bands):
    result = run(samples.i1profiler(samples.chart(3, np.array(bands))))
    assert result.exit_code == 0 and "must cover 400 to 700 nm" in result.stdout


def test_a_cut_file_is_shown_as_far_as_it_goes(run):
    result = run(EXPORT[:-30], "--json")
    assert len(first_reading(result)["patches"]) == 2
    assert isinstance(result.exception, InputError) and "cut short" in str(result.exception)


def test_layout(run, tmp_path):
    (tmp_path / "strip.csv").write_text("C,M,Y,K\n10,20,30,40\n")
    assert "needs a layout" in run("L,a,b\n50,0,0\n").stdout
    reading = first_reading(run("L,a,b\n50,0,0\n", "--layout", str(tmp_path / "strip.csv"), "--json"))
    assert reading["patches"][0]["cmyk"] == [10, 20, 30, 40]


def test_text_escapes_control_characters(run):
    shown = run(EXPORT.replace("A2", "A\x1b[2J").replace("i1iSis", "\x1b[2Ji1iSis")).stdout
    assert "\x1b" not in shown and shown.count("[2J") == 2 and "95.33" in shown
