"""One scan is one sheet, whatever its files are called and however often they come."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import permutations

import numpy as np
import pytest

from qcd import formats
from qcd.colorimetry.cie import reading_lab
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.shop import CHART_TIME, MAGENTA


def results(shop, *paths):
    return [receipt["result"] for path in paths for receipt in shop.json("ingest", path)]


def write_csv(reading, path):
    header = "CMYK_C,CMYK_M,CMYK_Y,CMYK_K," + ",".join(f"nm{nm:g}" for nm in reading.wavelengths)
    np.savetxt(path, np.hstack([reading.cmyk, reading.spectra]), fmt="%.4f", delimiter=",", header=header, comments="")


def scan(shop, name="job"):
    """The three files of one scan."""
    first = shop.reading()
    return {
        mode: shop.write(
            replace(shop.press.chart(first.cmyk, shop.press.last_change, mode=mode), measured_at=first.measured_at),
            f"{name}_{mode}.txt",
        )
        for mode in ("M0", "M1", "M2")
    }


def test_the_same_readings_under_another_name_header_order_or_format_are_one_sheet(shop):
    reading = shop.reading()
    reading = replace(reading, spectra=reading.spectra.round(6))
    backwards = replace(
        reading, ids=reading.ids[::-1], names=None, tones=reading.tones[::-1], spectra=reading.spectra[::-1]
    )
    table = shop.exports / "table.csv"
    write_csv(reading, table)
    ti3 = shop.exports / "argyll.ti3"
    ti3.write_bytes(formats.write_ti3(reading))
    paths = [
        shop.write(reading, "first.txt"),
        shop.write(reading, "copy of first.txt"),
        shop.write(replace(reading, instrument="other", measured_at=shop.clock + timedelta(days=1))),
        shop.write(backwards),
        table,
        ti3,
    ]
    assert results(shop, *paths, paths[0]) == ["pass"] + ["duplicate"] * 6
    assert shop.column("SELECT file_name FROM drift") == ["first.txt"]


def test_new_content_under_an_old_name_is_a_new_sheet(shop):
    reading = shop.reading()
    assert results(shop, shop.write(reading, "strip.txt")) == ["pass"]
    spectra = reading.spectra.copy()
    spectra[5, 10] += 0.0002
    assert results(shop, shop.write(replace(reading, spectra=spectra), "strip.txt")) == ["pass"]
    assert shop.column("SELECT file_name FROM drift") == ["strip.txt"] * 2


def test_the_modes_of_one_scan_in_any_order(shop):
    for number, order in enumerate(permutations(("M0", "M1", "M2"))):
        files = scan(shop, f"M0 job {number}")
        assert sorted(r["result"] for r in shop.json("ingest", *map(files.get, order))) == ["kept", "kept", "pass"]
    assert shop.query("SELECT DISTINCT verdict, mode FROM drift") == [{"verdict": "pass", "mode": "M1"}]
    assert shop.column("SELECT file_name FROM drift") == [f"M0 job {number}_M1.txt" for number in range(6)]
    assert shop.column("SELECT count(*) FROM readings") == [18]
    assert shop.events() == []


def test_a_wrong_mode_is_held_and_said_once_and_judged_when_its_twin_comes(shop):
    scans = [scan(shop, f"night {number}") for number in range(4)]
    assert results(shop, *(files["M0"] for files in scans)) == ["held"] * 4
    (event,) = shop.events()
    assert event["kind"] == "held" and "measured in M0, but coated is judged in M1" in event["message"]
    assert results(shop, scans[0]["M2"], scans[0]["M1"]) == ["kept", "pass"]
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["pass", "held", "held", "held"]
    assert shop.column("SELECT verdict FROM judgement_history WHERE sheet_id = 1") == ["held", "pass"]


def test_a_name_used_again_later_is_another_scan(shop):
    results(shop, scan(shop)["M0"])
    shop.clock += timedelta(hours=1)
    results(shop, scan(shop)["M1"])
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["held", "pass"]


def test_a_lab_export_beside_the_spectral_one_is_the_same_sheet(shop):
    reading = shop.reading()
    lab_only = replace(reading, spectra=None, wavelengths=None, lab=reading_lab(reading).round(2))
    assert results(shop, shop.write(reading, "a.txt"), shop.write(lab_only, "a.cgats")) == ["pass", "duplicate"]


def test_lab_alone_is_judged_with_no_rmse(shop):
    reading = shop.reading()
    results(shop, shop.write(replace(reading, spectra=None, wavelengths=None, lab=reading_lab(reading))))
    assert shop.query("SELECT verdict, mean_rmse FROM drift") == [{"verdict": "pass", "mean_rmse": None}]


def test_a_time_in_the_future_becomes_the_arrival_time(shop):
    (receipt,) = shop.json("ingest", shop.export(measured_at=datetime(2099, 1, 1, tzinfo=UTC)))
    assert "in the future" in receipt["reason"]
    assert shop.column("SELECT measured_at = received_at FROM drift") == [1]


def test_a_clock_that_is_a_little_ahead_needs_no_notice(shop):
    (receipt,) = shop.json("ingest", shop.export(measured_at=datetime.now(UTC) + timedelta(minutes=2)))
    assert receipt["reason"] is None


def test_a_time_with_no_zone_is_in_the_zone_of_the_source(shop):
    shop.configure(source='timezone = "Asia/Tokyo"')
    path = shop.export(measured_at=datetime(2024, 6, 1, 12, tzinfo=UTC))
    path.write_bytes(path.read_bytes().replace(b"+00:00", b""))
    results(shop, path)
    assert shop.column("SELECT datetime(measured_at) FROM drift") == ["2024-06-01 03:00:00"]


@pytest.fixture
def shop_with_layout(shop):
    shop.write(shop.reading(spectra=None, wavelengths=None), "strip.txt", shop.folder)
    shop.configure(source='layout = "strip.txt"')
    return shop


def test_readings_with_no_cmyk_take_the_layouts(shop_with_layout):
    shop = shop_with_layout
    short = replace(shop.reading(cmyk=layouts.strip()[:70]), tones=None)
    assert results(shop, shop.write(replace(shop.reading(), tones=None)), shop.write(short)) == ["pass", "held"]
    stored = shop.query("SELECT c, m, y, k FROM patch_drift WHERE sheet_id = 1 ORDER BY position")
    assert [list(row.values()) for row in stored] == layouts.strip().tolist()


def test_part_of_the_layout_never_passes(shop_with_layout):
    (receipt,) = shop_with_layout.json("ingest", shop_with_layout.export(cmyk=layouts.strip()[:60]))
    assert receipt["result"] == "held" and "12 of the patches" in receipt["reason"]


def test_a_sheet_held_for_its_layout_is_judged_when_given_one(shop):
    layout = shop.write(shop.reading(spectra=None, wavelengths=None), "strip.txt", shop.folder)
    assert results(shop, shop.write(replace(shop.reading(), tones=None))) == ["held"]
    assert [r["result"] for r in shop.json("sheets", "rejudge", "--held", "--layout", layout)] == ["pass"]


ROUTES = """
[conditions.board]
[sources.shared]
driver = "folder"
path = "shared"
[[sources.shared.routes]]
condition = "coated"
subfolder = "Press 1"
[[sources.shared.routes]]
condition = "board"
name = "*board*"
[[sources.shared.routes]]
condition = "coated"
header = "handheld 9"
"""


def test_routes_and_files_that_match_none_or_several(shop):
    shop.configure(ROUTES)
    shared = shop.folder / "shared"
    for name in ("press 1/a.txt", "b BOARD.txt", "press 1/board.txt", "c.txt"):
        shop.write(shop.reading(), name, shared)
    shop.write(shop.reading(instrument="Handheld 9"), "d.txt", shared)
    shop.json("ingest", shared)
    stored = shop.query("SELECT condition, verdict, reason FROM drift ORDER BY sheet_id")
    assert [(row["condition"], row["verdict"]) for row in stored] == [
        ("coated", "pass"), ("board", "held"), (None, "held"), (None, "held"), ("coated", "pass"),
    ]  # fmt: skip
    assert "several routes" in stored[2]["reason"] and "no route" in stored[3]["reason"]
    assert [r["result"] for r in shop.json("sheets", "rejudge", 3, 4, "--condition", "coated")] == ["pass"] * 2
    assert shop.column("SELECT count(*) FROM drift WHERE condition = 'coated'") == [4]


def test_a_failing_scan_under_the_same_name_is_never_taken_for_another_mode(shop):
    results(shop, shop.export(name="strip_M1.txt"))
    failing, both = shop.reading(MAGENTA), shop.exports / "strip.txt"
    both.write_bytes(b"".join(formats.write_cgats(replace(failing, mode=mode)) for mode in ("M0", "M1")))
    assert results(shop, both) == ["fail"]
    results(shop, shop.export(name="other_M1.txt"))
    assert results(shop, shop.export(MAGENTA, "other_M0.txt", mode="M0")) == ["held"]


def test_spectra_that_follow_a_lab_export_are_judged_in_its_place(shop):
    reading = shop.reading()
    lab_only = replace(reading, spectra=None, wavelengths=None, lab=reading_lab(reading).round(2))
    paths = shop.write(lab_only, "a.txt"), shop.write(reading, "a.cgats"), shop.write(replace(reading, instrument="b"))
    assert results(shop, *paths) == ["pass", "pass", "duplicate"]
    assert shop.query("SELECT file_name, mean_rmse > 0 AS rmse FROM drift") == [{"file_name": "a.cgats", "rmse": 1}]


def test_the_rest_of_a_stalled_table_replaces_its_first_rows(shop):
    path = shop.exports / "strip.csv"
    write_csv(shop.reading(Fault(density={"K": -0.2})), path)
    whole = path.read_bytes()
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[:11]))
    results(shop, path)
    path.write_bytes(whole)
    results(shop, path)
    assert shop.query("SELECT patches, verdict FROM drift") == [{"patches": 72, "verdict": "fail"}]
    assert len(shop.events("tolerance")) == 1


def test_a_date_alone_is_no_earlier_than_it_has_to_be(shop):
    for day in (CHART_TIME.astimezone().date(), datetime.now().astimezone().date()):
        path = shop.export(MAGENTA)
        path.write_bytes(path.read_bytes().replace(shop.clock.isoformat().encode(), str(day).encode()))
        results(shop, path)
    stored = shop.query("SELECT role, measured_at = received_at AS arrival FROM drift ORDER BY sheet_id")
    assert stored == [{"role": "production", "arrival": 0}, {"role": "production", "arrival": 1}]
