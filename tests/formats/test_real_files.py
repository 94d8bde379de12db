"""Every real sample gives the result that its notes state."""

from dataclasses import replace

import numpy as np
import pytest

from qcd import formats
from qcd.colorimetry import cie

# Patches, bands, its inks' initials, mode, and why it is not judged.
EXPECTED = {
    "charts/aptec-pc11.txt": (1617, 36, "CMYK", "M1", None),
    "charts/chemical-proof.ti3": (2376, 36, "CMYK", None, None),
    "charts/fogra51.txt": (1617, 36, "CMYK", "M1", None),
    "charts/r2-april.txt": (1617, 36, "CMYK", None, None),
    "charts/r2-april-laminated.txt": (1617, 36, "CMYK", None, None),
    "charts/r2-october.txt": (1485, 36, "CMYK", None, None),
    "charts/spectropad.txt": (1617, 41, "CMYK", "M1", None),
    "inks/aptec-cmykogv.txt": (3534, 0, "CMYKOGR", "M1", None),
    "inks/xgamut7-2400.txt": (2400, 36, "CMYKIII", None, None),
    "inks/xgamut7-layout.txt": (3024, 0, "CMYKOGV", None, "no measurements"),
    "isis/experiment1-6x6.mxf": (680, 36, "RGB", "M0", None),
    "isis/experiment1-6x6_M0.txt": (680, 36, "RGB", "M0", None),
    "isis/experiment1-6x6_M2.txt": (680, 36, "RGB", "M2", None),
    "isis/y_24h_M2.txt": (957, 36, "RGB", "M2", None),
    "isis/y_3m_M2.txt": (957, 36, "RGB", "M2", None),
    "references/FOGRA39L.txt": (1617, 0, "CMYK", None, None),
    "references/FOGRA51.txt": (1617, 0, "CMYK", "M1", None),
    "references/ISO15339-CRPC6.txt": (1617, 0, "CMYK", "M1", None),
    "references/TR006.ti3": (1617, 0, "CMYK", None, None),
    "layouts/eci2002r.txt": (1485, 0, "CMYK", None, "no measurements"),
    "layouts/mediawedge3.txt": (72, 0, "CMYK", None, "no measurements"),
    "layouts/p2p51.txt": (300, 0, "CMYK", None, "no measurements"),
    "dialects/barbieri_lfp_cmyk_70_M0.txt": (70, 41, "CMYK", "M0", None),
    "dialects/colorport_144.cxf": (144, 31, "", None, "380 to 680 nm"),
    "dialects/colorport_cmyk_1.txt": (1, 36, "CMYK", None, None),
    "dialects/curve3_cr_only.txt": (21, 0, "CMYK", None, "no measurements"),
    "dialects/display_small_two_tables.ti3": (3, 0, "RGB", None, "display"),
    "dialects/i1pro2_rgb_M0_spreadsheet_resaved.cgats": (800, 36, "RGB", "M0", None),
    "dialects/isis2xl_rgb_chart.txf": (260, 0, "RGB", None, "no measurements"),
    "dialects/isis2xl_rgb_labxyz_M2.txt": (260, 0, "RGB", "M2", None),
    "dialects/isis2xl_rgb_spectral_M2.txt": (957, 36, "RGB", "M2", None),
    "dialects/measuretool_rgb_10.txt": (10, 36, "RGB", None, None),
    "dialects/names_with_spaces_24.txt": (24, 36, "", None, None),
    "dialects/pairs_decimal_comma_15.txt": (15, 36, "", "M0", None),
    "dialects/patchtool_cmyk_lab_620_resaved.txt": (620, 0, "CMYK", "M1", None),
    "dialects/patchtool_fd9_620_no_cmyk.txt": (620, 36, "", None, None),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_stated_result(real_data, name):
    reading = formats.read_file(real_data / name)[0]
    *facts, reason = EXPECTED[name]
    bands = 0 if reading.spectra is None else reading.spectra.shape[1]
    inks = "" if reading.tones is None else "".join(ink[0] for ink in reading.inks)
    assert [len(reading.ids), bands, inks, reading.mode] == facts
    assert formats.placed(reading).zones is None
    assert not bands or 0.5 < reading.spectra.max() < 1.1
    if reason is None:
        formats.require_measurements(reading)
    else:
        with pytest.raises(formats.FormatError, match=reason):
            formats.require_measurements(reading)


@pytest.mark.parametrize("name", ["colorburst_no_format_block.txt", "CxF3_Core.xsd"])
def test_not_measurements(real_data, name):
    with pytest.raises(formats.FormatError, match="not a measurement"):
        formats.read_file(real_data / "dialects" / name)


def test_one_scan_saved_as_cxf_and_as_text_agrees(real_data):
    readings = formats.read_file(real_data / "isis/experiment1-6x6.mxf")
    assert [reading.mode for reading in readings] == ["M0", "M2"]
    for reading in readings:
        (text,) = formats.read_file(real_data / f"isis/experiment1-6x6_{reading.mode}.txt")
        assert (reading.ids, reading.serial_number) == (text.ids, text.serial_number)
        np.testing.assert_allclose(reading.tones, text.tones, rtol=0, atol=0.4)
        np.testing.assert_allclose(reading.spectra, text.spectra, rtol=0, atol=0.0001)


@pytest.mark.parametrize("hidden", [[b"SPECTRAL_NM"], [b"SPECTRAL_NM", b"LAB_"]], ids=["Lab", "XYZ"])
def test_lab_from_the_spectra_agrees_with_the_instruments_own(real_data, hidden):
    data = (real_data / "dialects/isis2xl_rgb_spectral_M2.txt").read_bytes()
    ours = cie.reading_lab(formats.read(data)[0])
    for name in hidden:
        data = data.replace(name, b"HIDDEN")
    assert cie.delta_e00(ours, formats.read(data)[0].lab).max() < 0.05


def test_a_real_chart_gets_its_cmyk_back_from_a_layout_in_another_order(real_data):
    (measured,) = formats.read_file(real_data / "charts/r2-october.txt")
    layout = formats.read_layout(real_data / "layouts/eci2002r.txt")
    assert measured.ids != layout.ids
    filled = formats.apply_layout(replace(measured, tones=None), layout)
    np.testing.assert_array_equal(filled.cmyk, measured.cmyk)
