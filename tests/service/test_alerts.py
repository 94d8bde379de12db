"""A fault is one alert, not a message for each sheet."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from qcd.alerts.current import Fault as AlertFault
from qcd.daemon.watch import Watch
from qcd.errors import InputError
from qcd.hub.forwarder import HubState
from qcd.ingest.given import GivenFiles
from qcd.ingest.pipeline import Pipeline
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from qcd.station import Station
from qcd.terms import AlertKind
from tests.shop import CHART_TIME, MAGENTA

CHANNEL = '[channels.hook]\nurl = "json://127.0.0.1:1/"'


def history(shop, kind="tolerance"):
    return [(event["alert_id"], event["event"]) for event in shop.events(kind)]


def messages(shop):
    return shop.column("SELECT title FROM outbox WHERE title LIKE '%tolerance%' ORDER BY id")


def test_opens_escalates_resolves_and_reopens(shop):
    assert shop.ingest(None, MAGENTA) == ["pass", "fail"]
    (opened,) = shop.events("tolerance")
    assert list(opened)[:8] == ["time", "event", "alert_id", "condition", "kind", "severity", "ink", "message"]
    assert (opened["ink"], opened["severity"]) == ("M", "warning")
    assert "Magenta dot gain +" in opened["message"]
    assert opened["message"] in (shop.state / "alerts.log").read_text(encoding="utf-8")
    shop.ingest(*[MAGENTA] * 5, None, None)
    assert [event for _, event in history(shop)] == ["opened", "escalated"]
    shop.ingest(*[None] * 20, MAGENTA)
    assert history(shop) == [(opened["alert_id"], event) for event in ("opened", "escalated", "resolved", "reopened")]
    assert shop.events("tolerance")[-1]["severity"] == "warning"
    shop.ingest(*[None] * 23, MAGENTA)
    assert len(shop.query("SELECT * FROM alert_history WHERE kind = 'tolerance'")) == 2


def store_live(shop, *faults):
    pipeline = Pipeline(Station.open(shop.config))
    pipeline.store([GivenFiles(shop.config).load(shop.export(fault)) for fault in faults], backlog=False)


def test_another_ink_is_another_alert_and_the_first_gets_its_all_clear(shop):
    shop.configure(CHANNEL)
    store_live(shop, MAGENTA, None, None, None, *[MAGENTA] * 3, None, None, None, Fault(density={"K": -0.2}))
    alerts = shop.query("SELECT ink, severity FROM alert_history WHERE kind = 'tolerance' ORDER BY alert_id")
    assert alerts == [{"ink": "M", "severity": "critical"}, {"ink": "K", "severity": "warning"}]
    assert [title.split()[-1] for title in messages(shop)][-3:] == ["escalated", "resolved", "opened"]
    bodies = shop.column("SELECT body FROM outbox WHERE title LIKE '%tolerance%escalated'")
    assert bodies[0].splitlines()[-1].startswith("Critical, 20")


@pytest.mark.parametrize("watched", [False, True])
def test_an_alert_that_has_been_resolved_for_hours_is_over(shop, watched):
    shop.configure(CHANNEL)
    store_live(shop, *[MAGENTA, None, None, None] * 2)
    assert messages(shop)[-1].endswith("reopened")
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=3)):
        if watched:
            Watch(print).look(Station.open(shop.config), {}, HubState())
            assert messages(shop)[-1].endswith("resolved")
        store_live(shop, MAGENTA)
    assert [title.split()[-1] for title in messages(shop)][-3:] == ["reopened", "resolved", "opened"]


def test_a_resolved_trend_says_what_went_wrong(shop):
    store_live(shop, *[None] * 30, *[Fault(density={"Y": -0.1})] * 8, *[None] * 20)
    opened, *_, resolved = shop.events("trend")
    assert resolved["event"] == "resolved"
    assert shop.column("SELECT message FROM alert_history WHERE kind = 'trend'") == [opened["message"]]


def test_a_warning_breaks_the_run_of_passes(shop):
    assert shop.ingest(MAGENTA, None, None, Fault(tvi={"K": 4.5}), None, None)[3] == "warn"
    assert [event for _, event in history(shop)] == ["opened"]


def test_passes_measured_before_the_failure_do_not_resolve_it(shop):
    late = [shop.export() for _ in range(3)]
    shop.ingest(MAGENTA)
    shop.json("ingest", *late)
    assert [event for _, event in history(shop)] == ["opened"]


def test_a_second_ink_escalates_the_open_alert(shop):
    shop.ingest(MAGENTA, Fault(density={"K": -0.2}))
    assert [(event["event"], event["ink"]) for event in shop.events("tolerance")] == [
        ("opened", "M"),
        ("escalated", "K"),
    ]


def test_a_marginal_fault_is_few_alerts_and_few_messages(shop):
    shop.configure(CHANNEL)
    chance, pipeline = random.Random(1), Pipeline(Station.open(shop.config))
    paths = [shop.export(MAGENTA if chance.random() < 0.25 else None) for _ in range(300)]
    receipts = pipeline.store([GivenFiles(shop.config).load(path) for path in paths], backlog=False)
    assert 60 < sum(receipt.result == "fail" for receipt in receipts) < 90
    assert len(shop.query("SELECT * FROM alert_history")) <= 3
    assert 1 <= len(shop.query("SELECT * FROM outbox")) <= 10


def test_history_never_alerts(shop):
    old = shop.export(MAGENTA, measured_at=CHART_TIME - timedelta(days=1))
    shop.json("ingest", old)
    assert shop.query("SELECT verdict, role FROM drift") == [{"verdict": "fail", "role": "history"}]
    assert shop.events() == []
    assert shop.column("SELECT trends FROM conditions") == [None]
    assert shop.invoke("retrain").exit_code == 1


def test_old_files_send_only_what_is_still_open(shop):
    shop.configure(CHANNEL)
    shop.ingest(MAGENTA, *[None] * 25, MAGENTA, MAGENTA, MAGENTA)
    assert len(history(shop)) == 4
    assert len(messages(shop)) == 1


def test_acknowledge_silence_and_close(shop):
    shop.configure(CHANNEL)
    shop.ingest(MAGENTA)
    alert = shop.events("tolerance")[0]["alert_id"]
    shop.invoke("alerts", "acknowledge", alert, "--note", "washed\nthe blanket", "--who", "day shift")
    assert "by day shift: washed\\nthe blanket" in (shop.state / "alerts.log").read_text(encoding="utf-8")
    shop.invoke("alerts", "silence", alert, "--until", "2h")
    shop.ingest(MAGENTA, MAGENTA)
    assert history(shop)[-1] == (alert, "escalated")
    assert len(messages(shop)) == 1
    assert {row["alert_id"]: row["state"] for row in shop.json("alerts")}[alert] == "silenced"
    shop.invoke("alerts", "close", alert, "--note", "job ended")
    with pytest.raises(InputError, match="already resolved"):
        shop.invoke("alerts", "acknowledge", alert)
    shop.ingest(MAGENTA)
    assert history(shop)[-1][0] != alert and history(shop)[-1][1] == "opened"


def test_the_ink_is_named_before_a_sheet_fails_and_across_restarts(shop):
    shop.ingest(*[None] * 30)
    for gain in (1, 2, 2.5, 3, 3, 3):
        assert shop.ingest(Fault(tvi={"Y": gain})) != ["fail"]
    (event,) = shop.events()
    assert (event["kind"], event["ink"]) == ("trend", "Y")
    assert "Yellow dot gain +" in event["message"]
    shop.ingest(*[None] * 10)
    assert shop.events()[-1]["event"] == "resolved"


def test_one_reversed_strip_raises_nothing_and_three_do(shop):
    def reversed_strip():
        return shop.json("ingest", reversed_export(shop))[0]

    assert reversed_strip()["result"] == "held"
    assert shop.events() == []
    reversed_strip(), reversed_strip(), reversed_strip()
    shop.ingest(None)
    assert [(event["kind"], event["event"]) for event in shop.events()] == [("held", "opened"), ("held", "resolved")]


def test_a_reference_strip_blames_only_the_instrument(shop):
    shop.configure(more='[[sources.isis.routes]]\ncondition = "coated"\nname = "ref*"\nreference = true')

    def read_strip(number, gain=1.0):
        reading = shop.reading(MAGENTA)
        path = shop.write(replace(reading, spectra=reading.spectra * gain), f"ref {number}.txt")
        return shop.json("ingest", path)[0]["result"]

    assert [read_strip(1), read_strip(2), read_strip(3, 0.9), read_strip(4)] == ["pass", "pass", "fail", "pass"]
    assert [(event["kind"], event["event"]) for event in shop.events()] == [
        ("instrument", "opened"),
        ("instrument", "resolved"),
    ]
    assert shop.json("status")["conditions"]["coated"]["last_sheet"] is None
    assert shop.invoke("retrain").exit_code == 1


def test_a_change_of_instrument_or_backing_is_noted(shop):
    shop.ingest(None)
    (receipt,) = shop.json("ingest", shop.export(instrument="i1iSis 2", serial_number="77", backing="black"))
    assert "the instrument changed" in receipt["reason"] and "77 on black backing" in receipt["reason"]


def test_editing_a_limit_never_rewrites_history(shop):
    shop.ingest(Fault(tvi={"K": 3}))
    shop.configure(condition="tolerances = { tvi_change = 2.0 }")
    assert [receipt["result"] for receipt in shop.json("sheets", "rejudge", 1)] == ["fail"]
    stored = shop.query("SELECT verdict, findings FROM judgement_history ORDER BY judgement_id")
    assert [row["verdict"] for row in stored] == ["pass", "fail"]
    assert stored[0]["findings"] != stored[1]["findings"]
    assert shop.column("SELECT verdict FROM drift") == ["fail"]
    assert history(shop) == []


def test_a_wrong_mode_that_was_put_right_leaves_no_alert_open(shop):
    shop.json("ingest", shop.export(mode="M0"), shop.export(mode="M0"), shop.export())
    assert [event["event"] for event in shop.events("held")] == ["opened", "resolved"]


def test_a_dead_channel_collects_one_reminder(shop):
    shop.configure(CHANNEL + "\n[alerts]\nremind_hours = 1e-9")
    for _ in range(4):
        shop.ingest(MAGENTA)
    assert sum(title.endswith("still open") for title in messages(shop)) == 1


def test_a_reference_strip_stays_one_however_it_is_given(shop):
    shop.configure(more='[[sources.isis.routes]]\ncondition = "coated"\nsubfolder = "kept"\nreference = true')
    reading = shop.reading(MAGENTA)
    backwards = shop.write(replace(reading, spectra=reading.spectra[::-1]), "kept/0.txt")
    assert shop.json("ingest", backwards)[0]["result"] == "held"
    shop.json("ingest", shop.export(MAGENTA, "kept/1.txt"), "--condition", "coated")
    path = shop.export(MAGENTA, "kept/2.txt")
    assert shop.json("check", path)["verdict"] == "pass"
    assert "a reference strip" in shop.json("retrain", "--from", path)["message"]
    shop.export(None, "kept/3.txt", ids=tuple(f"A{number}" for number in range(72)))
    shop.json("ingest", shop.folder)
    stored = shop.query("SELECT role, verdict FROM drift ORDER BY sheet_id")
    assert stored == [{"role": "reference", "verdict": verdict} for verdict in ("held", "pass", "pass", "fail")]


def test_judging_again_counts_once_for_each_condition(shop):
    shop.configure("[conditions.strict]\ntolerances = { tvi_change = 2.0 }")
    shop.ingest(MAGENTA, Fault(tvi={"K": 3}))
    for condition in ("strict", "coated") * 2:
        shop.invoke("sheets", "rejudge", 2, "--condition", condition)
    assert [event for _, event in history(shop)] == ["opened"]
    shop.invoke("train", shop.chart(patches=150), "--condition", "strict")
    shop.invoke("sheets", "rejudge", 2, "--condition", "strict")
    assert shop.events("tolerance")[-1]["condition"] == "strict"


def test_whoever_was_told_gets_the_all_clear(shop):
    shop.configure(CHANNEL)
    shop.ingest(MAGENTA)
    shop.ingest(MAGENTA, MAGENTA, None, None, None)
    assert [title.split()[-1] for title in messages(shop)] == ["opened", "resolved"]


def test_a_source_with_a_slow_clock_still_counts(shop):
    shop.json("ingest", shop.write(shop.reading(MAGENTA, measured_at=None), folder=shop.folder))
    shop.clock = datetime.now(UTC) - timedelta(minutes=8)
    shop.ingest(None, None, None)
    assert [event for _, event in history(shop)] == ["opened", "resolved"]


def test_a_model_for_old_held_sheets_resolves_their_alert(empty_shop):
    shop = empty_shop
    shop.ingest(None, None, None)
    shop.clock += timedelta(days=1)
    shop.json("train", shop.chart(patches=150))
    assert [event["event"] for event in shop.events("held")] == ["opened", "resolved"]


def test_a_sheet_that_is_held_again_for_the_same_reason_raises_nothing(shop):
    shop.json("ingest", shop.export(mode="M0"))
    shop.invoke("alerts", "close", shop.events("held")[0]["alert_id"], "--note", "the export is mended")
    shop.invoke("sheets", "rejudge", "--held")
    assert shop.column("SELECT count(*) FROM judgements WHERE hold = 'mode'") == [2]
    assert [event["event"] for event in shop.events("held")] == ["opened", "resolved"]


def test_the_end_of_a_held_alert_names_a_sheet_that_is_still_held(shop):
    shop.json("ingest", shop.export(mode="M0"))
    shop.ingest(None)
    assert "but sheet 1 is still held" in shop.events("held")[-1]["message"]


def test_an_all_clear_says_once_what_the_alert_was(shop):
    shop.configure(CHANNEL)
    with Station.open(shop.config).transaction() as tx:
        for message in ("The fault has ended. It was: The disk is full", "There is room again"):
            tx.alerts.resolve(tx.alerts.report(AlertFault(None, AlertKind.DISK, "state", "The disk is full")), message)
    bodies = shop.column("SELECT body FROM outbox WHERE severity = 'resolved'")
    assert [body.count("The disk is full") for body in bodies] == [1, 1]


def test_sheets_without_the_failed_ink_do_not_resolve_its_alert(shop):
    shop.ingest(MAGENTA)
    strip = layouts.strip()
    shop.json("ingest", *(shop.export(MAGENTA, cmyk=strip[strip[:, 1] == 0]) for _ in range(3)))
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["fail", "pass", "pass", "pass"]
    assert [event for _, event in history(shop)] == ["opened"]
    assert shop.json("check", shop.export(cmyk=0 * strip[:3]))["verdict"] == "warn"


def open_message(shop):
    (message,) = shop.column("SELECT message FROM alert_history WHERE kind = 'tolerance' AND resolved_at IS NULL")
    return message


def test_an_open_alert_never_keeps_advice_that_has_been_followed(shop):
    shop.ingest(Fault(density={"M": 0.2}))
    assert "Lower magenta" in open_message(shop)
    shop.ingest(Fault(density={"M": -0.09}))
    assert "Lower magenta" not in open_message(shop) and "within tolerance again" in open_message(shop)
    shop.ingest(Fault(density={"M": -0.2}))
    assert "Raise magenta" in open_message(shop)
    assert [event for _, event in history(shop)] == ["opened", "escalated"]
    shop.ingest(None, None, None)
    assert "failed" in shop.column("SELECT message FROM alert_history WHERE kind = 'tolerance'")[0]


def test_a_swing_to_the_other_side_is_not_called_a_return(shop):
    shop.ingest(*[None] * 30, *[Fault(density={"M": 0.1})] * 8, *[Fault(density={"M": -0.09})] * 8)
    assert [event["event"] for event in shop.events("trend") if event["ink"] == "M"] == ["opened", "escalated"]
    (message,) = shop.column("SELECT message FROM alert_history WHERE kind = 'trend' AND resolved_at IS NULL")
    assert "too low" in message


def test_a_silence_covers_only_the_fault_that_was_silenced_and_can_be_lifted(shop):
    shop.configure(CHANNEL)
    shop.ingest(MAGENTA)
    shop.invoke("alerts", "silence", 1, "--until", "8h")
    shop.ingest(MAGENTA, MAGENTA)
    assert len(messages(shop)) == 1
    shop.ingest(Fault(density={"K": -0.4}))
    assert "Black" in shop.column("SELECT body FROM outbox WHERE alert_id = 1 ORDER BY id")[-1]
    shop.invoke("alerts", "silence", 1, "--until", "8h")
    shop.invoke("alerts", "unsilence", 1, "--who", "night shift")
    assert shop.column("SELECT silenced_until FROM alert_history WHERE alert_id = 1") == [None]
    assert "night shift" in shop.events("tolerance")[-1]["message"]


def test_an_escalation_that_nobody_saw_is_not_acknowledged_and_a_late_note_is_kept(shop):
    shop.ingest(MAGENTA)
    seen = shop.events()[-1]["event_id"]
    shop.ingest(MAGENTA, MAGENTA)
    with pytest.raises(InputError, match="got worse"), Station.open(shop.config).transaction() as tx:
        tx.alerts.acknowledge(1, "operator", "", seen)
    shop.ingest(None, None, None)
    shop.invoke("alerts", "acknowledge", 1, "--note", "washed the blanket")
    assert "washed the blanket" in shop.events("tolerance")[-1]["message"]


def test_two_instruments_that_take_turns_are_noted_once(shop):
    paths = [shop.export(instrument="i1iSis 2", serial_number=str(number % 2)) for number in range(6)]
    noted = ["instrument changed" in (receipt["reason"] or "") for receipt in shop.json("ingest", *paths)]
    assert noted == [False, True, False, False, False, False]


def test_each_side_has_alerts_of_its_own(shop):
    for number in range(3):
        shop.export(MAGENTA, f"{number}_back.txt")
        shop.export(None, f"{number}_front.txt")
    shop.export(None, "Back to school.txt")
    shop.json("ingest", shop.exports)
    assert shop.column("SELECT side FROM ink_densities WHERE ink = 'K' ORDER BY sheet_id")[-3:] == [
        "back",
        "front",
        None,
    ]
    stored = shop.query("SELECT subject, severity, resolved_at FROM alert_history WHERE kind = 'tolerance'")
    assert stored == [{"subject": "back", "severity": "critical", "resolved_at": None}]


@pytest.mark.parametrize("other", [Fault(density={"M": -0.25}), Fault(paper_b=7)])
def test_a_silence_does_not_cover_another_cause(shop, other):
    shop.configure(CHANNEL)
    shop.ingest(MAGENTA)
    shop.invoke("alerts", "silence", 1, "--until", "8h")
    shop.ingest(other)
    assert len(messages(shop)) == 2 and history(shop)[-1] == (1, "escalated")


def test_a_sheet_with_both_sides_alerts_for_the_side_that_failed_and_says_it_once(shop):
    bar = layouts.bar(zones=8, sides=("front", "back"))
    shop.json("ingest", shop.export(Fault(density={"C": 0.25}, side="back"), cmyk=bar))
    (alert,) = shop.query("SELECT subject, ink, message FROM alert_history WHERE kind = 'tolerance'")
    assert (alert["subject"], alert["ink"], alert["message"].count("Cyan density +0.2")) == ("back", "C", 1)


@pytest.mark.parametrize("misread", [False, True])
def test_the_all_clear_of_a_first_baseline_names_only_a_sheet_that_stays_held(empty_shop, misread):
    shop = empty_shop
    shop.ingest(None, None, None, None)
    if misread:
        shop.json("ingest", reversed_export(shop))
    shop.json("train", shop.chart(patches=120))
    (message,) = [event["message"] for event in shop.events("held") if event["event"] == "resolved"]
    assert "sheet 5 is still held" in message if misread else message == "Sheets are being judged again"


def test_the_all_clear_of_a_rejudge_names_no_sheet_that_it_judged(shop):
    shop.json("ingest", *(shop.export(mode="M0") for _ in range(2)))
    shop.configure(condition='mode = "M0"')
    shop.json("train", shop.write(replace(shop.press.chart(layouts.chart(120)), mode="M0")), "--baseline")
    shop.json("sheets", "rejudge", "--held")
    assert shop.events("held")[-1]["message"] == "Sheets are being judged again"


def reversed_export(shop, name=None):
    reading = shop.reading()
    return shop.write(replace(reading, spectra=reading.spectra[::-1]), name)


def test_a_job_with_two_held_sheets_and_no_other_alerts_at_once(shop):
    shop.name_jobs(more=CHANNEL).pull("1", None)
    shop.json("ingest", reversed_export(shop, "1_a.txt"), reversed_export(shop, "1_b.txt"))
    shop.pull("1", None)
    shop.json("ingest", reversed_export(shop, "2_a.txt"))
    assert shop.events() == []
    shop.json("ingest", reversed_export(shop, "2_b.txt"))
    (body,) = shop.column("SELECT body FROM outbox WHERE title LIKE '%held%opened'")
    assert "job 2" in body
    shop.pull("3", None)
    assert "sheet 6 is still held" in shop.events("held")[-1]["message"]
