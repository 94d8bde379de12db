"""Real spectra, most with a simulated fault laid over them."""

import numpy as np
import pytest

from qcd.colorimetry.cie import resample
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.quality.reference import JobSetup
from qcd.sheet import Sheet
from tests.quality.support import aim_standard, read_sheet, remeasured, trained_standard


@pytest.fixture(scope="module")
def case(real_data):
    return lambda name: read_sheet(real_data.parent / "cases" / "sheets" / name)


def failed(judgement):
    return [check for check in judgement.findings.checks if check.binding and check.result == "fail"]


@pytest.mark.parametrize(
    ("name", "verdict", "first_step"),
    [
        ("april-strip.txt", "pass", None),
        ("highlights-lost.txt", "fail", (None, "highlights")),
        ("black-shadows-plugged.txt", "fail", ("K", "shadows")),
        ("bar-cyan-one-side.txt", "fail", ("C", "density")),
        ("bar-magenta-tilt.txt", "fail", ("M", "density")),
        ("spot-as-zeros.txt", "warn", None),
        ("spot-as-blanks.csv", "warn", None),
        ("spot-as-5clr.txt", "warn", None),
    ],
)
def test_against_the_april_chart(april_standard, case, name, verdict, first_step):
    found = judge(case(name), april_standard)
    assert (found.verdict, next(((step.ink, step.cause) for step in found.findings.advice), None)) == (
        verdict,
        first_step,
    )
    assert all(change.density_change is not None for change in found.inks.values())


@pytest.mark.parametrize("name", ["bar-cyan-one-side.txt", "bar-magenta-tilt.txt"])
def test_a_faulty_bar_backwards_or_cut_short_is_held(april_standard, case, name):
    bar = case(name)
    assert judge(remeasured(bar, bar.spectra[::-1]), april_standard).verdict == "held"
    assert judge(bar.select(np.arange(100)), april_standard).verdict == "held"


def test_a_black_job_on_a_full_bar(april_standard, case):
    sheet = case("black-job-full-bar.txt")
    assert judge(sheet, april_standard).reasons[0] == "Only black printed"
    assert judge(sheet, april_standard, job=JobSetup(inks=("K",))).verdict == "pass"


def test_a_strip_with_no_black_never_names_it(april_standard, case):
    found = judge(case("no-black.txt"), april_standard)
    assert found.verdict == "fail" and found.inks["K"].density_change is None
    assert "black" not in found.summary.lower()


def test_a_small_chart_fails_no_good_print(case):
    found = judge(case("april-strip.txt"), trained_standard(case("small-chart.txt")))
    assert found.verdict in ("pass", "warn") and found.findings.unknown and not found.findings.misread


def test_iso_12647_2_with_an_aim_and_no_model(real_data, case):
    coated, uncoated = (read_sheet(next((real_data / "references").glob(f"FOGRA{n}*"))) for n in (51, 52))
    assert judge(case("on-fogra52.txt"), aim_standard(uncoated, "iso12647-2")).verdict == "pass"
    # Cyan gains 2.7 points and magenta loses 2.8. Each is within its band, but together they are not.
    (spread,) = failed(judge(case("within-iso-of-fogra51.txt"), aim_standard(coated, "iso12647-2")))
    assert (spread.name, spread.value) == ("ISO 12647-2: Mid-tone spread", pytest.approx(5.5, abs=0.1))
    heavy = judge(case("fogra51-magenta-heavy.txt"), aim_standard(coated))
    assert (heavy.verdict, heavy.ink) == ("fail", "M")


@pytest.mark.parametrize("band", range(3))
def test_every_sheet_of_a_real_run_passes_on_its_first_three(real_data, band):
    run, rows = np.load(real_data / "runs/black-run.npz"), slice(4 * band, 4 * band + 4)
    tones = run["tone"][rows]
    plain, zones = Layout.of(tones[tones >= 0][:, None], ("K",)), np.tile(run["zone"], (4, 1))[tones >= 0]
    bar = Sheet(Layout(plain.inks, plain.tones, plain.ids, zones=tuple(zones.tolist())), None, None)
    sheets = [remeasured(bar, resample(sheet[rows][tones >= 0], run["nm"])) for sheet in run["reflectance"]]
    standard = trained_standard(*sheets[:3])
    assert [judge(sheet, standard).reasons for sheet in sheets[3:]] == [()] * 17
