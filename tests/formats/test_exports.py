"""Charts, curves and jobs as other programs take them."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from lxml import etree

from qcd import formats
from qcd.inks import CMYK, RGB
from qcd.layout import Layout
from qcd.sheet import Reading
from tests.formats import samples
from tests.formats.checks import assert_is, read_one

INK_SETS = [CMYK, RGB, ("K",), ("K", "Gold <&>"), (*CMYK, "Orange", "Green", "Violet"), ("Red", "Green", "Blue")]
CHART = samples.chart(3)
READING = replace(read_one(samples.i1profiler(CHART)), zones=(1, 1, 2), sides=("front",) * 3)
SPOT = Reading(
    ("1", "2"),
    names=("=1+1", "x;@y\x00"),
    inks=("K", "+Gold"),
    tones=np.array([[0, 100], [np.nan, np.nan]]),
    lab=np.array([[60.0, -5, 40], [50, 1, 2]]),
)
PULLS = [
    formats.Pull("7", READING, {"D_C": np.array([0.1, 1.45, np.nan])}, {"JOB": "-Müller"}),
    formats.Pull("8", SPOT),
]


def layout(inks):
    return Layout.of(np.random.default_rng(0).integers(0, 6, (20, len(inks))) * 20, inks)


@pytest.mark.parametrize("suffix", [".txt", ".ti1", ".PXF"])
@pytest.mark.parametrize("inks", INK_SETS, ids="".join)
def test_a_chart_reads_back(inks, suffix):
    again = read_one(formats.write_layout(layout(inks), suffix))
    assert (again.inks, again.ids, again.lab, again.unfit) == (inks, layout(inks).ids, None, None)
    np.testing.assert_allclose(again.tones, layout(inks).tones)


@pytest.mark.parametrize("inks", INK_SETS, ids="".join)
def test_printtarg_lays_a_chart_out(argyll, tmp_path, inks):
    (tmp_path / "chart.ti1").write_bytes(formats.write_layout(layout(inks), ".ti1"))
    argyll("printtarg", "-ii1", "-pA4", "chart")
    placed = formats.read_layout(tmp_path / "chart.ti2")
    rows = [placed.ids.index(label) for label in layout(inks).ids]
    np.testing.assert_allclose(np.sort(placed.tones[rows]), np.sort(layout(inks).tones))


def test_cxf_passes_its_schema(real_data):
    schema = etree.XMLSchema(file=str(real_data / "dialects/CxF3_Core.xsd"))
    fine = read_one(samples.ti3(samples.chart(2, np.linspace(350, 730, 115))))
    rgb = replace(READING, inks=RGB, tones=CHART.cmyk[:, :3])
    pulls = [*PULLS, formats.Pull("9", fine), formats.Pull("10", rgb)]
    for data in (
        formats.write_pulls(pulls, ".cxf"),
        *(formats.write_layout(layout(inks), ".pxf") for inks in INK_SETS),
    ):
        schema.assertValid(etree.fromstring(data))


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".cxf"])
def test_one_pull_reads_back(suffix):
    again = read_one(formats.write_pulls(PULLS[:1], suffix))
    assert_is(again, CHART)
    for fact in ("ids", "names", "zones", "sides", "mode", "instrument", "measured_at"):
        assert getattr(again, fact) == getattr(READING, fact)


def test_csv_of_unlike_pulls_holds_no_formula():
    rows = list(csv.DictReader(formats.write_pulls(PULLS, ".csv").decode("utf-8-sig").splitlines()))
    assert [row["SHEET"] for row in rows] == ["7", "7", "7", "8", "8"]
    assert [row["D_C"] for row in rows] == ["0.1000", "1.4500", "", "", ""]
    assert [row["'+Gold"] for row in rows[2:]] == ["0.0000", "100.0000", ""]
    assert (rows[0]["JOB"], rows[3]["SAMPLE_NAME"], rows[3]["LAB_A"]) == ("'-Müller", "'=1+1", "-5.0000")
    assert (rows[0]["SPECTRAL_NM380"], rows[3]["SPECTRAL_NM380"]) == ("0.884000", "")


def test_curves_as_iso_18620():
    data = formats.write_ted(("C", "R&D"), np.array([0, 50, 100.0]), np.array([[0, 0], [47.5, 52], [100, 100]]), "P<1>")
    root = ElementTree.fromstring(data)
    assert (root.tag, root.get("PressName")) == ("{http://www.npes.org/schema/ISO18620/}TransferCurveSet", "P<1>")
    curves = {curve.get("Separation"): list(map(float, curve.get("Curve").split())) for curve in root}
    assert curves == {"Cyan": [0, 0, 0.5, 0.475, 1, 1], "R&D": [0, 0, 0.5, 0.52, 1, 1]}
