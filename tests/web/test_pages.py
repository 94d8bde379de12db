"""The pages' data and actions, without a browser."""

import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from qcd.colorimetry.cie import spectra_to_lab
from qcd.host import presence
from qcd.ingest.pipeline import KEPT_REJECTION_BYTES
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from qcd.store.selection import Selection
from qcd.web.listings import ROWS
from qcd.web.site import Site
from qcd.web.trends import trends_page
from tests.operations.test_migrations import shop_of_0_1  # noqa: F401
from tests.queries.week import FIRST_DAY, SOURCE
from tests.shop import MAGENTA
from tests.web.conftest import words
from tests.web.plant import CARTON, COATED, JOB, PERFECTOR, PROOFER, SPOT


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/", "qcd train CHART"),
        ("/trends", "qcd ingest"),
        ("/sheets", "qcd ingest"),
        ("/jobs", "job_pattern"),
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
    assert "empty.txt" in client.get("/").text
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


def test_an_old_held_file_does_not_stretch_the_trends(shop, database_of):
    shop.json("ingest", shop.export(mode="M0"))
    shop.clock += timedelta(days=500)
    shop.json("ingest", shop.export())
    page = trends_page(Site(shop.config, database_of(shop)), Selection(), True)
    assert shop.events("held") and not [marker for marker in page.markers if marker.event == "alert"]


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
        ("/api/job?job=47", "no sheets of the job"),
        ("/api/group", "no [hub]"),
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


def test_metrics_name_any_ink_and_spot_and_no_channel_of_an_rgb_printer(plant, client_of):
    families = {f.name: f.samples for f in text_string_to_metric_families(client_of(plant).get("/metrics").text)}
    gains = {(s.labels["condition"], s.labels["ink"]): s.value for s in families["qcd_last_sheet_tvi_change"]}
    assert gains[CARTON, "Orange"] == pytest.approx(7, abs=1.5)
    assert PROOFER not in {condition for condition, _ in gains}
    assert [sample.labels["spot"] for sample in families["qcd_last_sheet_spot_de00"]] == [SPOT]


def test_a_card_is_grey_and_says_why_while_its_condition_is_not_watched(plant, client_of):
    states = {"isis-1": presence.SourceState("up", waiting_for=("next.txt",))}
    states["isis-3"] = presence.SourceState("down", "the folder is gone")
    with plant.watched(**states):
        cards = client_of(plant).get("/").text.split('<section class="condition')[1:]
    coated, carton, perfector, proofer = cards
    assert ['class="verdict none"' in card for card in cards] == [False, False, True, True]
    assert "next.txt is still being written" in coated
    assert "the folder is gone" in perfector and "second_try_M1.txt could not be read" in proofer
    assert "failed" in words(carton) and "failed" not in words(proofer)


def test_a_good_file_of_another_condition_leaves_an_unreadable_file_on_show(shop, client_of):
    other = '[conditions.matt]\n[sources.other]\ndriver = "folder"\npath = "other"\ncondition = "matt"'
    shop.configure(more=other)
    (shop.exports / "broken.txt").touch()
    shop.json("ingest", shop.exports / "broken.txt")
    shop.json("ingest", shop.write(shop.reading(), folder=shop.folder / "other"))
    assert "The file broken.txt could not be read" in client_of(shop).get("/").text


def test_a_card_has_the_keys_the_densities_the_advice_and_the_reference(plant, client_of):
    client = client_of(plant)
    sheet = client.get("/api/press").json["conditions"][COATED]["last_sheet"]
    cyan = sheet["panels"][0]["inks"][0]
    assert [key["zone"] for key in cyan["keys"] if key["change"]["value"] > 0.1] == list(range(17, 33))
    text = words(client.get("/").text)
    assert f"{cyan['density']:.2f}" in text and "Judged against the OK sheet" in text
    assert len(sheet["advice"]) >= 2 and all(step["text"] in text for step in sheet["advice"][:2])
    assert all(name in text for name in ("Orange", "Violet", SPOT, "Front", "Back", "Mid grey"))


def test_an_ink_is_drawn_in_its_measured_colour(plant, client_of):
    (panel,) = client_of(plant).get("/api/press").json["conditions"][CARTON]["last_sheet"]["panels"]
    colours = {row["ink"]: bytes.fromhex(row["colour"][1:]) for row in panel["inks"]}
    assert [list(np.argsort(list(colours[ink]))) for ink in ("Orange", "Violet")] == [[2, 1, 0], [1, 0, 2]]


def test_trends_have_every_ink_spot_side_and_zone(plant, client_of):
    client = client_of(plant)
    coated, carton, perfector = (client.get(f"/api/trends?condition={n}").json for n in (COATED, CARTON, PERFECTOR))
    assert carton["series"]["Orange_tvi"]["values"][-1] == pytest.approx(7, abs=1.5)
    assert coated["series"][f"{SPOT}_spot"]["count"] == coated["sheets"]
    front, back = (perfector["series"][f"y_density_{side}"]["values"][-1] for side in ("front", "back"))
    assert (front, back) == pytest.approx((0, -0.2), abs=0.05)
    magenta = next(keys for keys in carton["zones"] if keys["ink"] == "M")
    assert [zone for zone, row in zip(magenta["zones"], magenta["changes"], strict=True) if row[-1] > 0.15] == [12]


def test_an_alert_is_marked_at_its_sheet_and_on_its_own_plot(stored_week, database_of):
    page = trends_page(Site(stored_week.config, database_of(stored_week)), Selection(job="4711"), False)
    first = next(marker for marker in page.markers if "failed" in marker.message)
    assert first.time == FIRST_DAY + timedelta(minutes=10)
    assert [name for name, series in page.series.items() if first.belongs_on(series)] == ["m_tvi"]


def test_one_mean_reads_the_same_everywhere(week, client_of):
    # Rounded to three places first, this would read 2.38.
    week.query("UPDATE judgements SET mean_de00 = 2.3749")
    client = client_of(week)
    for path in ("/", "/trends", "/sheets", "/sheets/17", "/job?job=4712", "/report?since=7d"):
        text = words(client.get(path).text)
        assert "2.37" in text and "2.38" not in text, path


def test_a_job_is_found_by_a_part_in_any_case(plant, client_of):
    client = client_of(plant)
    assert [row["job"] for row in client.get("/api/jobs?search=SÖHNE").json["jobs"]] == [JOB]
    for path in ("/api/sheets?job=müller", f"/api/trends?job=müller&condition={PROOFER}"):
        assert client.get(path).json["job"] == JOB and client.get(path).json["sheets"]
    assert "Which job?" in client.get("/sheets?job=471").text


@pytest.mark.parametrize("path", ["/sheets", "/jobs", "/alerts", "/files", "/models"])
def test_a_page_past_the_end_says_so(stored_week, client_of, path):
    assert "The list ends before this page" in client_of(stored_week).get(f"{path}?page=9").text


def test_a_rejected_file_that_was_too_large_to_keep_has_no_link(shop, client_of):
    for name, size in (("small.txt", 10), ("large.txt", KEPT_REJECTION_BYTES + 1)):
        (shop.exports / name).write_bytes(bytes(size))
        shop.json("ingest", shop.exports / name)
    client = client_of(shop)
    links = re.findall(r'href="(/files/\d+/raw)"', text := client.get("/files").text)
    assert [client.get(link).status_code for link in links] == [200] and "large.txt" in text


def test_a_command_in_a_reason_shows_without_backticks(empty_shop, client_of):
    empty_shop.ingest(None)
    for path in ("/files", "/sheets/1"):
        text = client_of(empty_shop).get(path).text
        assert "<code>qcd train" in text and "`" not in words(text)


def test_open_alerts_come_worst_first(week, client_of):
    week.json("ingest", *(week.export(name=f"4712_m0{n}.txt", mode="M0") for n in range(2)))
    week.query("UPDATE alerts SET severity = iif(kind = 'tolerance', 'critical', 'warning')")
    alerts = [alert for alert in client_of(week).get("/api/alerts").json["alerts"] if not alert["resolved_at"]]
    assert alerts[0]["kind"] == "tolerance" and alerts[0]["alert_id"] < alerts[1]["alert_id"]


def test_what_release_0_1_stored_has_its_pages_and_reports(shop_of_0_1, client_of):  # noqa: F811
    client = client_of(shop_of_0_1)
    for path in ("/", "/trends?all=1", "/sheets/3", "/job?job=4711", "/alerts", "/report?job=4711", "/report?sheet=3"):
        assert "Magenta" in words(client.get(path).text), path
    job = words(client.get("/job?job=4711").text)
    assert "signed at" in job and "were judged against it" not in job
    assert "colours were not recorded" in job and "Printed L*a*b*" not in job


def test_a_long_period_keeps_every_sheets_inks_and_says_how_many_have_their_sides(plant, client_of, monkeypatch):
    for name in ("_MOST_FINDINGS_CHARACTERS", "_FEWEST_FINDINGS_CHARACTERS"):
        monkeypatch.setattr(f"qcd.web.series.{name}", 1)
    trends = client_of(plant).get(f"/api/trends?condition={PERFECTOR}").json
    counts = [trends["series"][name]["count"] for name in ("y_density", "y_density_back")]
    assert counts == [trends["sheets"], trends["sheets_in_detail"]] == [3, 1]


def test_a_good_back_does_not_hide_a_failed_front(shop, client_of):
    client = client_of(shop.name_jobs())

    def card_after(name, fault=None):
        shop.json("ingest", shop.export(fault, name))
        with presence.sole_daemon(shop.state):
            presence.publish(shop.state, presence.Presence(1, None, {"isis": presence.SourceState("up")}))
            page = client.get("/").text
        return re.search(r'class="verdict (\w+)"', page)[1], words(page)

    card_after("4711_1_front.txt", MAGENTA)
    colour, text = card_after("4711_1_back.txt")
    assert colour == "fail" and "PASS" not in text
    assert "Sheet 1 · job 4711" in text and "pass The back, at its last pull: sheet 2" in text
    assert "lower magenta dot gain" in text.lower() and "Front Density" in text and "Back Density" in text
    for name in ("4712_1_back.txt", "4711_2_front.txt"):
        colour, text = card_after(name)
        assert colour == "pass" and "at its last pull" not in text


def test_the_lists_of_jobs_have_the_ok_sheet_of_each_side(shop, client_of):
    shop.name_jobs().json("ingest", shop.export(name="4711_1_front.txt"), shop.export(name="4711_1_back.txt"))
    for sheet_id, who in ((1, "Zoe"), (2, "Anna")):
        shop.json("sheets", "ok", sheet_id, "--who", who)
    assert "1 for the front, Zoe; 2 for the back, Anna" in words(client_of(shop).get("/jobs").text)
    assert "1 (front), 2 (back)" in shop.invoke("jobs").stdout


def test_a_job_of_0_1_that_never_came_in_says_why_it_failed_with_no_sheets(shop_of_0_1, client_of):  # noqa: F811
    client = client_of(shop_of_0_1)
    (job,) = shop_of_0_1.column("SELECT job FROM job_history WHERE outcome = 'failed' AND sheets = 0")
    assert "failed in make-ready" in words(client.get("/jobs").text)
    assert "failed in make-ready" in shop_of_0_1.invoke("jobs", "show", job).stdout
    assert "Every judged pull failed during make-ready" in client.get(f"/report?job={job}").text


def test_a_card_gives_no_advice_towards_a_baseline_that_was_replaced(shop, client_of):
    shop.ingest(MAGENTA)
    client = client_of(shop)
    assert "Lower magenta" in client.get("/").text
    shop.json("train", shop.chart(MAGENTA, patches=150))
    shop.json("models", "approve", 2, "--why", "new plates")
    card = words(client.get("/").text)
    assert "The baseline has changed" in card and "the earlier baseline" in card and "Lower magenta" not in card


def test_no_advice_leads_away_from_the_sheet_that_was_signed(shop, client_of):
    shop.name_jobs().pull("4711", MAGENTA)
    shop.json("sheets", "ok", 1)
    client = client_of(shop)
    for text in (*(client.get(path).text for path in ("/", "/sheets/1")), shop.invoke("sheets", "show", 1).stdout):
        assert "This is the OK sheet" in text and "Lower magenta" not in text
    assert "not with the OK sheet" not in client.get("/job?job=4711").text
    shop.pull("4711", MAGENTA)
    assert "with the press's baseline, not with the OK sheet" in words(client.get("/report?job=4711").text)


def test_a_black_job_lists_no_other_ink(shop):
    shop.name_jobs().json("jobs", "inks", "4711", "K")
    shop.pull("4711", Fault(missing=("C", "M", "Y")))
    assert [ink["name"] for ink in shop.json("jobs", "show", "4711")["conditions"][0]["inks"]] == ["K"]


def test_a_jobs_inks_need_no_condition_once_it_has_sheets_under_one(shop):
    shop.name_jobs(more="[conditions.matt]").pull("4711", None)
    shop.json("jobs", "inks", "4711", "K")
    assert shop.query("SELECT condition, inks FROM job_history") == [{"condition": "coated", "inks": '["K"]'}]


def test_no_two_columns_of_a_jobs_export_differ_only_in_case(stored_week):
    names = stored_week.invoke("jobs", "export", "4711").stdout.splitlines()[0].lower().split(",")
    assert len(set(names)) == len(names) > 36


def test_a_spots_plot_parts_no_inks_two_plots(shop, client_of):
    shop.name_jobs()
    spotted = layouts.with_spots(layouts.strip_of(("C", "M", "Y", "K")), (SPOT,))
    shop.json("sheets", "ok", shop.json("ingest", shop.export(name="4711_1_front.txt", cmyk=spotted))[0]["sheet_id"])
    shop.json("ingest", shop.export(name="4711_2_front.txt", cmyk=spotted), shop.export(name="4711_2_back.txt"))
    measures = [series["measure"] for series in client_of(shop).get("/api/trends").json["series"].values()]
    assert measures[3:] == ["density", "tvi"] * 8 + ["spot"]


def test_one_step_for_several_inks_is_given_once(shop, client_of):
    shop.ingest(Fault(missing=("C", "M")))
    for path in ("/", "/sheets/1"):
        assert client_of(shop).get(path).text.count("<b>Check that the cyan and magenta units") == 1
