"""The pages' data and actions, without a browser."""

from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from qcd.colorimetry.cie import spectra_to_lab
from qcd.host import presence
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from qcd.web.pages import ROWS
from tests.queries.week import SOURCE
from tests.shop import MAGENTA


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/", "qcd train CHART"),
        ("/trends", "qcd ingest"),
        ("/sheets", "qcd ingest"),
        ("/alerts", "No open alerts"),
        ("/files", "nothing to do"),
        ("/models", "qcd train CHART"),
    ],
)
def test_an_empty_page_says_what_to_do_next(empty_shop, client_of, path, advice):
    assert advice in client_of(empty_shop).get(path).text
    empty_shop.config_path.write_text("")
    assert client_of(empty_shop).get(path).status_code == 200


def test_the_press_view_keeps_the_limit_that_judged_the_sheet(week, client_of):
    week.configure(condition="tolerances.tvi_change = 20", source=SOURCE)
    sheet = client_of(week).get("/api/press").json["conditions"]["coated"]["last_sheet"]
    assert (sheet["sheet_id"], sheet["verdict"]) == (17, "fail")
    assert sheet["inks"]["M"]["tvi"] == {"value": pytest.approx(8, abs=1.5), "limit": 5, "result": "fail"}


def test_the_press_view_ignores_a_reference_strip_but_not_an_unreadable_file(week, client_of):
    client = client_of(week)
    assert "The newest file was not judged" in client.get("/").text
    week.json("ingest", week.export(name="reference.txt"))
    press = client.get("/api/press").json
    assert (press["conditions"]["coated"]["last_sheet"]["sheet_id"], press["unplaced_file"]) == (17, None)


def test_trends_hold_the_judged_production_sheets_and_what_happened(week, client_of):
    week.json("models", "note", "blankets changed")
    client = client_of(week)
    trends = client.get("/api/trends").json
    magenta = trends["series"]["m_tvi"]
    assert magenta["sheet_ids"] == [3, 4, 5, 6, 7, 8, 10, 11, 13, 14, 15, 16, 17]
    assert trends["verdicts"] == {"pass": 10, "warn": 0, "fail": 3}
    assert magenta["control_limit"] > 0 and magenta["tolerance"] == 5
    stored = {row["sheet_id"]: row for row in week.json("drift")}
    for name, series in trends["series"].items():
        within = 5e-4 if name.endswith("de00") else 1e-5
        assert series["values"] == pytest.approx([stored[n][name] for n in series["sheet_ids"]], abs=within)
        assert series["times"] == [stored[n]["measured_at"] for n in series["sheet_ids"]]
    assert {"alert", "noted", "approved"} <= {marker["event"] for marker in trends["markers"]}
    assert client.get("/api/trends?job=4712").json["sheets"] == 5


def test_a_sheet_shows_what_was_measured_beside_what_was_predicted(week, client_of):
    sheet = client_of(week).get("/api/sheets/17?patch=12").json
    (stored,) = week.query("SELECT * FROM patch_drift WHERE sheet_id = 17 AND position = 12")
    patch = sheet["patch"]
    lab = spectra_to_lab(np.array(patch["spectrum"]))
    assert lab == pytest.approx([stored["lab_l"], stored["lab_a"], stored["lab_b"]], abs=1e-3)
    difference = np.subtract(patch["spectrum"], patch["predicted_spectrum"])[2:33]
    assert np.sqrt(np.mean(difference**2)) == pytest.approx(stored["rmse"], abs=1e-5)
    # The simulated press gains 16 points when all is well.
    assert patch["predicted_tvi"]["M"]["50"] == pytest.approx(16, abs=1.5)
    assert sheet["figures"]["tvi"]["M"]["50"] == pytest.approx(24, abs=1.5)


def test_odd_sheets_have_a_page_and_a_report(week, client_of):
    whole = week.reading()
    odd = [
        week.export(spectra=None, wavelengths=None, lab=spectra_to_lab(whole.spectra)),
        week.export(cmyk=layouts.strip()[20:30]),
        week.export(cmyk=layouts.chart(400, seed=5)),
        week.export(spectra=whole.spectra[::-1]),
        week.write(replace(week.reading(), tones=None)),
    ]
    client = client_of(week)
    for path in odd:
        week.json("ingest", path)
        assert client.get("/").status_code == 200
    for sheet_id in (9, 12, 18, 19, 20, 21, 22):
        assert client.get(f"/sheets/{sheet_id}").status_code == 200
        assert client.get(f"/report?sheet={sheet_id}").status_code == 200
    # A sheet with Lab only has no RMSE, which is a gap and not a zero.
    assert 18 not in client.get("/api/trends").json["series"]["mean_rmse"]["sheet_ids"]


def test_sheets_judged_against_an_aim_alone_have_every_page(empty_shop, client_of):
    empty_shop.write(empty_shop.press.chart(layouts.strip()), "aim.txt", empty_shop.folder)
    empty_shop.configure(condition='aim = "aim.txt"\nlimits = "iso12647-2"\nsubstrate_correction = true')
    empty_shop.ingest(None, Fault(paper_b=-3), MAGENTA)
    client = client_of(empty_shop)
    for path in ("/", "/trends", "/sheets/2", "/sheets/3", "/metrics", "/report?sheet=2"):
        assert client.get(path).status_code == 200
    assert "ISO 12647-2" in client.get("/report").text


def test_held_and_rejected_files_have_their_reasons(week, client_of):
    client = client_of(week)
    files = client.get("/api/files").json
    assert [(sheet["sheet_id"], "M0" in sheet["reason"]) for sheet in files["held"]] == [(9, True)]
    assert [(file["file_name"], "empty" in file["reason"]) for file in files["rejected"]] == [("empty.txt", True)]
    week.configure(more='[conditions.other]\nmode = "M0"\naim = "aim.txt"')
    week.write(week.press.chart(layouts.strip(), mode="M0"), "aim.txt", week.folder)
    week.json("sheets", "rejudge", 9, "--condition", "other")
    assert client.get("/api/files").json["held"] == []


def test_pages_of_a_listing_miss_no_sheet(shop, client_of):
    shop.ingest(*[None] * (ROWS + 1))
    first, second = (client_of(shop).get(f"/api/sheets?page={page}").json for page in (1, 2))
    assert [sheet["sheet_id"] for sheet in first["sheets"] + second["sheets"]] == list(range(ROWS + 1, 0, -1))
    assert (first["more"], second["more"]) == (True, False)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/api/sheets/999", "no sheet 999"),
        ("/api/sheets/3/patches/73", "no patch at position 73"),
        ("/api/sheets/99999999999999999999", "not found"),
        ("/api/sheets?page=0", "whole number"),
        ("/api/sheets?verdict=good", "no verdict 'good'"),
        ("/api/trends?since=soon", "neither a time"),
        ("/api/trends?condition=coatd", "no condition 'coatd'"),
        ("/api/models/compare?new=9", "no model version 9"),
    ],
)
def test_a_bad_request_names_its_cause(stored_week, client_of, path, cause):
    client = client_of(stored_week)
    answer = client.get(path)
    assert answer.status_code in (400, 404) and cause in answer.json["error"]
    assert client.get(path.removeprefix("/api")).status_code == answer.status_code


def test_silencing_and_marking_the_ok_sheet(week, client_of, submit):
    client = client_of(week)
    (alert_id,) = week.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")
    assert submit(client, f"/alerts/{alert_id}/silence", until="8h", note="x" * 501).status_code == 400
    assert submit(client, f"/alerts/{alert_id}/silence", until="8h").status_code == 303
    hours = "SELECT (julianday(silenced_until) - julianday('now')) * 24 FROM alert_history WHERE alert_id = ?"
    assert week.column(hours, alert_id) == [pytest.approx(8, abs=0.1)]
    assert submit(client, "/sheets/9/ok").status_code == 400
    submit(client, "/sheets/4/ok")
    assert week.column("SELECT sheet_id FROM drift WHERE is_ok_sheet") == [4]


def test_promoting_and_rolling_back_leave_the_baseline(shop, client_of, submit):
    shop.json("train", shop.chart(patches=150))
    client = client_of(shop)

    def state():
        models = client.get("/api/models").json
        return models["baseline_version"], models["active_version"]

    assert submit(client, "/models/promote", version=1).status_code == 303
    assert state() == (1, 1)
    assert [submit(client, "/models/rollback", version=1).status_code for _ in range(2)] == [303, 400]
    assert submit(client, "/models/approve", version=2, who="manager", why=" ").status_code == 400
    assert state() == (1, 2)
    submit(client, "/models/note", note="new plates", who="manager")
    assert shop.query("SELECT who, message FROM model_history WHERE event = 'noted'") == [
        {"who": "manager", "message": "new plates"}
    ]


def test_health_is_of_the_monitoring_and_not_of_the_print(week, client_of):
    client = client_of(week)
    assert client.get("/healthz").status_code == 503
    with presence.sole_daemon(week.state):
        for state, status in (("up", 200), ("down", 503)):
            presence.publish(week.state, presence.Presence(1, None, {"isis": presence.SourceState(state)}))
            assert client.get("/healthz").status_code == status
        assert "The source isis is down" in client.get("/").text


def test_prometheus_reads_the_metrics(week, client_of):
    families = text_string_to_metric_families(client_of(week).get("/metrics").text)
    samples = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert samples["qcd_daemon_up",] == samples["qcd_source_up", "isis"] == 0
    assert samples["qcd_last_sheet_verdict", "coated", "fail"] == 1
    assert samples["qcd_last_sheet_tvi_change", "M", "coated"] == pytest.approx(8, abs=1.5)
    assert [samples["qcd_last_sheet_mean_de00", "coated"]] == week.column(
        "SELECT mean_de00 FROM drift WHERE sheet_id = 17"
    )
    alerts = sum(value for key, value in samples.items() if key[0] == "qcd_open_alerts")
    assert [alerts] == week.column("SELECT count(*) FROM alert_history WHERE resolved_at IS NULL")
