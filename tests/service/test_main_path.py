"""From a chart and some exports to the database, as users see it."""

import json
import os
import sys
import zlib
from dataclasses import replace

import colour
import numpy as np
import pytest

from qcd import formats
from qcd.errors import InputError
from qcd.ingest import alerting, given, in_bulk, judging, ordering, stored_models
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.shop import MAGENTA, wait_for

VIEWS = {
    "drift": "sheet_id condition source file_name measured_at received_at patches verdict reason mean_de00 p95_de00 "
    "max_de00 mean_rmse active_mean_de00 active_mean_rmse baseline_version active_version",
    "patch_drift": "sheet_id position patch_id c m y k lab_l lab_a lab_b de00 rmse",
    "ink_drift": "sheet_id ink density_change tvi_change",
    "alert_history": "alert_id condition kind severity ink opened_at resolved_at message",
    "model_versions": "condition version created_at origin is_baseline is_active holdout_mean_de00",
    "rejected_files": "source file_name received_at reason",
}


def cut(chart, layout):
    """The layout's patches, out of a measured chart."""
    rows = [np.flatnonzero((chart.cmyk == cmyk).all(axis=1))[0] for cmyk in layout.cmyk]
    return replace(chart, ids=layout.ids, names=None, tones=layout.tones, spectra=chart.spectra[rows])


def test_real_strips_pass_and_fail_through_the_daemon(empty_shop, real_data):
    shop, wedge = empty_shop, formats.read_layout(real_data / "layouts/mediawedge3.txt")
    assert shop.run("train", real_data / "charts/r2-april.txt").returncode == 0
    with shop.daemon():
        for number, name in enumerate(("r2-april.txt", "r2-april-laminated.txt"), 1):
            shop.write(cut(formats.read_file(real_data / "charts" / name)[0], wedge), name)
            stored = shop.wait_for_sheets(number)
        (event,) = wait_for(shop.events)
    assert [(row["file_name"], row["verdict"]) for row in stored] == [("r2-april.txt", "pass"), (name, "fail")]
    assert (event["kind"], event["ink"]) == ("tolerance", None)
    assert len((shop.state / "alerts.log").read_text(encoding="utf-8").splitlines()) == 1


def test_every_view_has_its_promised_columns(shop):
    (shop.exports / "notes.txt").write_text("not a measurement")
    shop.export(MAGENTA)
    shop.json("ingest", shop.exports)
    for view, columns in VIEWS.items():
        assert set(columns.split()) <= shop.query(f"SELECT * FROM {view}")[0].keys()
    assert shop.column("SELECT ink FROM ink_drift WHERE tvi_change BETWEEN 7.5 AND 8.5") == ["M"]
    assert shop.column("SELECT count(*) FROM drift WHERE received_at > datetime('now', '-1 hour')") == [1]


def test_predict_reproduces_the_stored_figures(shop):
    path = shop.export(MAGENTA)
    shop.json("ingest", path)
    measured, predicted = (
        {key: np.array([patch[key] for patch in shown["readings"][0]["patches"]]) for key in ("lab", "spectrum")}
        for shown in (shop.json("inspect", path), shop.json("predict", "--layout", path))
    )
    de00 = colour.delta_E(measured["lab"], predicted["lab"], method="CIE 2000")
    rmse = np.sqrt(((measured["spectrum"] - predicted["spectrum"])[:, 2:33] ** 2).mean(axis=1))
    assert shop.column("SELECT de00 FROM patch_drift ORDER BY position") == pytest.approx(de00, abs=1e-3)
    assert shop.column("SELECT rmse FROM patch_drift ORDER BY position") == pytest.approx(rmse, abs=1e-5)
    figures = [de00.mean(), np.percentile(de00, 95), de00.max(), rmse.mean()]
    names = ["mean_de00", "p95_de00", "max_de00", "mean_rmse"]
    for shown in (shop.query("SELECT * FROM drift")[0], shop.json("check", path), shop.json("sheets", "show", 1)):
        assert [shown[name] for name in names] == pytest.approx(figures, abs=1e-3)


@pytest.mark.parametrize("name", ["data.txt", "data.ti3"])
def test_predicted_data_pass_as_a_measurement(shop, name):
    shop.invoke("predict", "--layout", shop.export(), "--output", shop.folder / name)
    assert shop.json("check", shop.folder / name)["mean_de00"] < 0.02


def test_check_gives_its_exit_codes_and_stores_nothing(shop):
    before = (shop.state / "qcd.db").read_bytes()
    files = (shop.export(), shop.export(Fault(density={"K": -0.2})), shop.export(mode="M0"))
    assert [shop.invoke("check", file).exit_code for file in files] == [0, 1, 3]
    assert "Black" in shop.invoke("check", files[1]).stdout
    assert (shop.state / "qcd.db").read_bytes() == before


def test_a_sheet_before_any_model_is_held_and_then_judged(empty_shop):
    shop = empty_shop
    chart = shop.chart(patches=150)
    assert shop.invoke("check", shop.export()).exit_code == 3 and not shop.state.exists()
    assert shop.ingest(None, MAGENTA) == ["held", "held"]
    assert shop.json("train", chart)["sheets_judged"] == 2
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["pass", "fail"]
    assert [event["kind"] for event in shop.events("tolerance")] == ["tolerance"]


def test_an_aim_stands_in_for_a_model(empty_shop):
    shop = empty_shop
    shop.write(shop.press.chart(layouts.strip()), "aim.txt", shop.folder)
    shop.configure(condition='aim = "aim.txt"')
    assert shop.ingest(None, Fault(tvi={"M": 12})) == ["pass", "fail"]
    assert shop.json("sheets", "show", 1)["against"] == "aim"
    assert shop.json("train", shop.chart(patches=150))["de00_from_aim"] < 1


def test_a_model_of_another_mode_judges_nothing(shop):
    shop.configure(condition='mode = "M0"')
    assert shop.json("check", shop.export(mode="M0"))["verdict"] == "held"


@pytest.mark.parametrize(
    ("changes", "missing"),
    [
        ({"cmyk": layouts.strip()[:5]}, "magenta"),
        ({"mode": "M2"}, "measured in M2"),
        ({"spectra": None, "lab": np.full((72, 3), 50.0)}, "has no cyan"),
    ],
)
def test_training_says_what_is_missing(empty_shop, changes, missing):
    with pytest.raises(InputError, match=missing):
        empty_shop.invoke("train", empty_shop.export(**changes))


def test_bad_files_are_recorded_and_left_and_block_nothing(shop):
    good = shop.export().read_bytes()
    last_value = good.rindex(b"0.", 0, good.rindex(b"END_DATA"))
    bad = {
        "empty.txt": (b"", "empty"),
        "cut.txt": (good[: len(good) // 2], "END_DATA"),
        "nan.txt": (good[:last_value] + b"NaN\nEND_DATA\n", "line"),
        "noise.bin": (bytes(range(256)) * 9, ""),
    }
    for name, (data, _) in bad.items():
        (shop.exports / name).write_bytes(data)
    (shop.exports / "Thumbs.db").write_bytes(b"litter")
    for _ in range(2):
        assert shop.run("ingest", shop.exports).returncode == 0
    rejected = shop.query("SELECT file_name, reason FROM rejected_files")
    assert sorted(row["file_name"] for row in rejected) == sorted(bad)
    assert all(bad[row["file_name"]][1] in row["reason"] for row in rejected)
    assert shop.column("SELECT verdict FROM drift") == ["pass"]
    assert all((shop.exports / name).read_bytes() == data for name, (data, _) in bad.items())
    checked = shop.run("check", shop.exports / "nan.txt")
    assert (checked.returncode, checked.stdout, len(checked.stderr.splitlines())) == (2, "", 1)


def test_a_file_that_makes_qcd_raise_is_set_aside_with_its_bytes(shop, monkeypatch):
    watch_sheet = alerting.watch_sheet

    def fragile(tx, config, record, name, *more):
        watch_sheet(tx, config, record, name, *more)
        assert name != "poison.txt"

    monkeypatch.setattr(alerting, "watch_sheet", fragile)
    paths = [shop.export(), shop.export(MAGENTA, "poison.txt"), shop.export()]
    assert [receipt["result"] for receipt in shop.json("ingest", *paths)] == ["pass", "rejected", "pass"]
    assert shop.events() == []
    (kept,) = shop.column("SELECT zlib FROM contents JOIN rejected_files USING (file_id)")
    assert zlib.decompress(kept) == paths[1].read_bytes()
    monkeypatch.undo()
    assert shop.json("ingest", paths[1])[0]["result"] == "fail"


def test_a_layout_already_seen_loads_no_model(shop, monkeypatch):
    shop.ingest(None)
    monkeypatch.setattr(stored_models, "unpack_model", None)
    assert shop.json("check", shop.export(MAGENTA))["verdict"] == "fail"


def test_the_raw_files_come_back_unchanged(shop):
    path = shop.export(name="a sheet.txt")
    shop.json("ingest", path)
    (written,) = shop.json("sheets", "raw", 1, "--to", shop.folder / "out")
    assert (shop.folder / written["path"]).read_bytes() == path.read_bytes()


def test_a_renamed_condition_keeps_its_history(shop):
    shop.ingest(MAGENTA)
    shop.invoke("conditions", "rename", "coated", "silk")
    shop.config_path.write_text(shop.config_path.read_text().replace("coated", "silk"))
    assert shop.ingest(None, None, None) == ["pass"] * 3
    assert shop.column("SELECT DISTINCT condition FROM drift") == ["silk"]
    assert [event["event"] for event in shop.events("tolerance")] == ["opened", "resolved"]


def test_the_demo_shows_a_fault_its_alert_and_a_retrain(empty_shop):
    result = empty_shop.run("demo", "--json", "--folder", empty_shop.folder / "demo")
    assert result.returncode == 0, result.stderr
    told = (
        "simulated",
        "PASS",
        "(trend) opened: Magenta",
        "FAIL",
        "(tolerance) opened",
        "promoted",
        "(tolerance) resolved",
        "zone 9",
    )
    places = [result.stderr.index(words) for words in told]
    assert places == sorted(places)
    assert "(trend) resolved" in result.stderr
    assert "from drift" in json.loads(result.stdout)["try"]


def test_a_bluer_paper_is_shown_with_both_verdicts(shop):
    shown = shop.invoke("check", shop.export(Fault(paper_b=-6))).stdout
    assert "Absolute: fail. With the paper's own change taken out: pass" in shown


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_table_in_percent_with_decimal_commas(shop, separator):
    reading = shop.reading()
    rows = [["ID", *"CMYK", *(f"{nm:g}" for nm in reading.wavelengths)]]
    # Split at its commas, this first row would seem to name one band many times.
    percent = np.vstack([np.tile([2.73, 2.73], 18), 100 * reading.spectra[1:]])
    rows += [
        [name, *(f"{v:g}" for v in cmyk), *(f"{v:.2f}" for v in bands)]
        for name, cmyk, bands in zip(reading.ids, reading.cmyk, percent, strict=True)
    ]
    (read,) = formats.read("\n".join(map(separator.join, rows)).replace(".", ",").encode())
    assert read.spectra == pytest.approx(percent / 100, abs=1e-4)


def test_a_period_report_lists_notes_and_rejected_files(shop):
    shop.invoke("models", "note", "<b>new blankets")
    (shop.exports / "empty.txt").touch()
    shop.invoke("ingest", shop.exports)
    shop.invoke("report", "--output", shop.folder / "week.html")
    page = (shop.folder / "week.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;new blankets" in page and "empty.txt" in page


@pytest.mark.parametrize("in_a_second_process", [False, True])
def test_more_files_than_fit_in_memory_are_stored_in_order_of_measurement(shop, monkeypatch, in_a_second_process):
    monkeypatch.setattr(ordering, "_KEPT_BYTES", 50_000)
    monkeypatch.setattr(ordering, "BATCH", 2)
    monkeypatch.setattr(given, "is_bulk", lambda _: in_a_second_process)
    names = [shop.export(name=f"{9 - number}.txt").name for number in range(8)]
    shop.export(name="0 undated.txt", measured_at=None)
    shop.json("ingest", shop.exports)
    assert shop.column("SELECT file_name FROM drift ORDER BY sheet_id") == [*names, "0 undated.txt"]
    assert shop.column("SELECT DISTINCT verdict FROM drift") == ["pass"]


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked process has the patches")
@pytest.mark.parametrize("step", ["_place_in_time", "judge_ahead"])
def test_a_large_ingest_goes_on_alone_when_its_second_process_dies(shop, monkeypatch, step):
    first_process, work = os.getpid(), getattr(in_bulk, step)
    monkeypatch.setattr(in_bulk, step, lambda *a, **k: work(*a, **k) if os.getpid() == first_process else os._exit(9))
    monkeypatch.setattr(ordering, "BATCH", 1)
    monkeypatch.setattr(given, "is_bulk", lambda _: True)
    names = [shop.export(name=f"{30 - number}.txt").name for number in range(10)]
    shop.json("ingest", shop.exports)
    assert shop.column("SELECT file_name FROM drift WHERE verdict = 'pass' ORDER BY sheet_id") == names


def test_a_new_format_of_models_and_predictions_rebuilds_them_and_judges_on(shop, monkeypatch):
    assert shop.ingest(None) == ["pass"]
    for name in ("MODEL_FORMAT", "_OLDEST_MODEL_FORMAT", "PREDICTION_FORMAT"):
        monkeypatch.setattr(stored_models.stored, name, 99)
    assert shop.ingest(None, MAGENTA) == ["pass", "fail"]
    assert shop.column("SELECT event FROM model_history")[-1] == "rebuilt"


def test_a_sheet_is_judged_with_no_lock_held_and_again_if_its_baseline_moves_meanwhile(shop, monkeypatch):
    shop.json("train", shop.chart(MAGENTA))
    judge = judging.judge

    def approve_meanwhile(*arguments, **options):
        # From another connection, which would wait for ever if the pipeline held the lock.
        shop.query("UPDATE conditions SET baseline_version = 2")
        return judge(*arguments, **options)

    monkeypatch.setattr(judging, "judge", approve_meanwhile)
    assert shop.ingest(MAGENTA) == ["pass"]
    assert shop.column("SELECT baseline_version FROM judgement_history") == [2]
