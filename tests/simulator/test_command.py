import json
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from qcd import formats
from qcd.cli.simulate import simulate
from qcd.colorimetry.density import densities
from qcd.config import Source
from qcd.drivers.base import Setup
from qcd.drivers.registry import open_driver
from qcd.errors import InputError
from tests.drivers.helpers import collect, reading_of


def run(*arguments):
    return CliRunner().invoke(simulate, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_chart_is_written_but_never_over_a_file(tmp_path):
    path = tmp_path / "chart.txt"
    assert json.loads(run("chart", path, "--patches", 100, "--mode", "M2", "--json"))["patches"] == 100
    (reading,) = formats.read_file(path)
    assert (reading.mode, reading.spectra.shape, "simulated" in reading.instrument) == ("M2", (100, 36), True)
    with pytest.raises(InputError, match="File exists"):
        run("chart", path)


def test_faults_begin_after_the_good_sheets(tmp_path):
    faults = ["--fault", "c:density=-0,5", "--fault", "K:missing"]
    run("folder", tmp_path, "--sheets", 2, "--good", 1, "--every", 0, "--seed", 1, *faults)
    good, bad = (densities(formats.read_file(path)[0].spectra) for path in sorted(tmp_path.iterdir()))
    assert bad[1, 0] - good[1, 0] == pytest.approx(-0.5, abs=0.07)
    assert bad[25, 3] < 0.15 < 1.5 < good[25, 3]


def test_a_bar_s_fault_is_in_its_zones_and_on_its_side(tmp_path):
    bar = ["--zones", 6, "--both-sides", "--side", "back", "--fault", "M:density=+0.3@2-3", "--job-sheets", 2]
    run("folder", tmp_path, *bar, "--sheets", 2, "--good", 1, "--every", 0, "--seed", 1)
    good, bad = (formats.read_file(path)[0] for path in sorted(tmp_path.glob("job1_*")))
    moved = (densities(bad.spectra) - densities(good.spectra))[:, 1] > 0.2
    magenta = (bad.tones == [0, 100, 0, 0]).all(axis=1)
    assert [(bad.sides[row], bad.zones[row]) for row in (moved & magenta).nonzero()[0]] == [("back", 2), ("back", 3)]


@pytest.mark.parametrize(
    ("options", "inks"),
    [
        (["--inks", "RGB", "--fault", "paper:surface=1"], ("R", "G", "B")),
        (["--inks", "k", "--spot", "House Green", "--fault", "house green:tvi=3"], ("K", "House Green")),
        (["--inks", "cmykogv", "--fault", "violet:shadows=3"], ("C", "M", "Y", "K", "Orange", "Green", "Violet")),
    ],
)
def test_other_inks_are_written_as_such(tmp_path, options, inks):
    run("folder", tmp_path, "--sheets", 1, *options)
    assert [formats.read_file(path)[0].inks for path in tmp_path.iterdir()] == [inks]


@pytest.mark.parametrize("fault", ["X:tvi=3", "C:tvi", "C:density=5", "paper:tvi=1", "C:tvi=nan", "C:density=.1@3"])
def test_a_bad_fault_is_refused_before_anything_is_written(tmp_path, fault):
    with pytest.raises(InputError, match="--fault"):
        run("folder", tmp_path, "--fault", fault)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
def test_the_port_never_replaces_a_file(tmp_path):
    (tmp_path / "port").write_text("mine")
    with pytest.raises(InputError, match="already there"):
        run("serial", "cgats", "--link", tmp_path / "port")


@pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
def test_a_serial_instrument_prints_its_port_and_waits_for_a_driver(tmp_path):
    run("layout", layout := tmp_path / "strip.txt")
    script = "from qcd.cli.simulate import simulate; simulate()"
    command = [sys.executable, "-c", script, "serial", "dtp41", "--sheets", "2", "--every", "0"]
    with subprocess.Popen([*command, "--link", tmp_path / "port"], stdout=subprocess.PIPE, text=True) as child:
        source = Source(driver="serial", port=child.stdout.readline().strip(), protocol="dtp41", layout=layout)
        try:
            with closing(open_driver(Setup("bench", source, tmp_path / "spool", {}))) as driver:
                assert [len(reading_of(driver, arrival).ids) for arrival in collect(driver, 2)] == [72, 72]
        finally:
            child.terminate()
    assert (child.returncode, (tmp_path / "port").is_symlink()) == (0, False)
