"""Our colorimetry against published figures and ArgyllCMS."""

import re
import shutil

import numpy as np
import pytest

from qcd import formats
from qcd.colorimetry import cie
from qcd.sheet import Reading

# Table 1 of the SESP paper: printed Lab, the CRPC6 aim, and their ΔE00.
TABLE_1 = {
    "paper": ((92.53, 0.78, -3.56), (95, 1, -4), 1.57),
    "cyan": ((55.75, -35.35, -49.37), (56, -37, -50), 0.62),
    "magenta": ((47.92, 74.69, -1.65), (48, 75, -4), 0.93),
    "yellow": ((87.19, -6.29, 92.06), (89, -4, 93), 1.70),
    "black": ((17.15, 0, 0.46), (16, 0, 0), 0.90),
    "red": ((48.44, 68.14, 49.49), (47, 68, 48), 1.55),
    "green": ((50.19, -66.15, 27.99), (50, -66, 26), 0.80),
    "blue": ((24.97, 20.21, -46.20), (25, 20, -46), 0.08),
}


@pytest.mark.parametrize("patch", TABLE_1)
def test_delta_e00_reproduces_the_papers_table(patch):
    printed, aim, expected = TABLE_1[patch]
    assert cie.delta_e00(np.array(printed), np.array(aim)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("bands", [np.arange(400.0, 701, 20), np.linspace(370, 730, 109)])
def test_a_flat_grey_is_neutral_on_any_grid(bands):
    lab = cie.spectra_to_lab(np.full((1, len(bands)), 0.5**3), bands)
    np.testing.assert_allclose(lab, [[116 * 0.5 - 16, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("chart", ["chemical-proof.ti3", "r2-april.txt", "fogra51.txt"])
def test_lab_agrees_with_argyll(real_data, argyll, tmp_path, chart):
    path = real_data / "charts" / chart
    (reading,) = formats.read_file(path)
    lab = cie.reading_lab(reading)
    (tmp_path / "ours.ti3").write_bytes(formats.write_ti3(Reading(reading.ids, tones=reading.cmyk, lab=lab)))
    if path.suffix == ".ti3":
        shutil.copy(path, tmp_path / "spectra.ti3")
    else:
        (tmp_path / "spectra.ti3").write_bytes(formats.write_ti3(reading))
    argyll("spec2cie", "-n", "spectra.ti3", "theirs.ti3")

    (theirs,) = formats.read_file(tmp_path / "theirs.ti3")
    assert theirs.spectra is None
    difference = cie.delta_e00(lab, theirs.lab)
    report = argyll("colverify", "-k", "ours.ti3", "theirs.ti3")
    peak = float(re.search(r"peak = ([\d.]+)", report)[1])
    print(f"{chart}: mean {difference.mean():.4f}, largest {difference.max():.4f}, by colverify {peak:.4f}")
    assert difference.max() < 0.05 and peak < 0.05
