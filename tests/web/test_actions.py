"""What the forms change, without a browser."""

import re

import pytest

from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.queries.week import SOURCE
from tests.web.conftest import words

ANNA = ("Anna", "secret")


def answer_of(question):
    return re.search(r'name="confirmed" value="(.+?)"', question.text)[1]


def tolerance_alert(shop):
    return shop.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")[0]


def test_every_action_records_the_signed_in_name_and_no_typed_one(week, client_of, submit):
    week.json("train", week.chart(patches=150))
    week.configure(source=SOURCE, web='password = "secret"')
    client = client_of(week)
    assert 'name="who"' not in client.get("/models", auth=ANNA).text
    assert submit(client, "/models/note", (" ", "secret"), note="x").status_code == 401
    before = [week.column(f"SELECT count(*) FROM {view}")[0] for view in ("correction_history", "model_history")]
    for path, fields in {
        f"/alerts/{tolerance_alert(week)}/acknowledge": {},
        "/sheets/3/clear-ok": {},
        "/sheets/14/ok": {},
        "/sheets/5/void": {},
        "/sheets/6/move": {"job": "4713"},
        "/sheets/9/dismiss": {},
        f"/files/{week.column('SELECT file_id FROM rejected_files')[0]}/dismiss": {},
        "/jobs/inks": {"job": "4714", "inks": "black"},
        "/models/rollback": {"version": 2},
        "/models/promote": {"version": 2},
        "/models/approve": {"version": 2, "why": "new plates"},
        "/models/note": {},
    }.items():
        assert submit(client, path, ANNA, who="somebody else", note="a reason", **fields).status_code == 303, path
    corrections, events = week.query("SELECT * FROM correction_history"), week.query("SELECT * FROM model_history")
    assert {row["who"] for row in corrections[before[0] :] + events[before[1] :]} == {"Anna"}
    assert "Acknowledged by Anna: a reason" in [event["message"] for event in week.events()]
    assert week.query("SELECT role, job FROM drift WHERE sheet_id = 5") == [{"role": "void", "job": "4711"}]
    assert week.column("SELECT job FROM drift WHERE sheet_id = 6") == ["4713"]
    files = client.get("/api/files", auth=ANNA).json
    assert files["held"] == files["rejected"] == []
    assert "Anna Sheet 5 is void" in words(client.get("/job?job=4711", auth=ANNA).text)


def test_a_confirmation_holds_only_for_what_was_asked(week, client_of, submit):
    client = client_of(week)
    assert submit(client, "/sheets/9/ok").status_code == 400
    question = submit(client, "/sheets/4/ok")
    week.json("sheets", "ok", 5)
    again = submit(client, "/sheets/4/ok", confirmed=answer_of(question))
    assert "replace sheet 5" in again.text
    assert submit(client, "/sheets/4/ok", confirmed=answer_of(again)).status_code == 303
    assert week.column("SELECT sheet_id FROM drift WHERE is_ok_sheet") == [4]


def test_deleting_a_job_asks_first(week, client_of, submit):
    client = client_of(week)
    question = submit(client, "/jobs/delete", job="4712")
    assert "Its sheets (5)" in question.text and "4712" in week.column("SELECT job FROM drift")
    submit(client, "/jobs/delete", job="4712", confirmed=answer_of(question))
    assert [row["job"] for row in client.get("/api/jobs").json["jobs"]] == ["4711"]


def test_a_stale_page_cannot_acknowledge_an_escalation(week, client_of, submit):
    client, address = client_of(week), f"/alerts/{tolerance_alert(week)}/acknowledge"
    seen = re.search(rf'{address}".*?name="seen" value="(\d+)"', client.get("/alerts").text, re.DOTALL)[1]
    week.json("ingest", week.export(Fault(density={"K": -0.3}), "4712_worse.txt"))
    refused = submit(client, address, seen=seen, note="looked at it")
    assert refused.status_code == 400 and "got worse" in refused.text and "looked at it" in refused.text
    assert week.column("SELECT acknowledged_at FROM alert_history WHERE kind = 'tolerance'") == [None]


def test_silencing_and_every_note_shows(week, client_of, submit):
    client, address = client_of(week), f"/alerts/{tolerance_alert(week)}/acknowledge"
    assert submit(client, address, note="x" * 501).status_code == 400
    for number in range(8):
        assert submit(client, address, until="8h", note=f"note {number}").status_code == 303
    hours = "SELECT (julianday(silenced_until) - julianday('now')) * 24 FROM alert_history WHERE kind = 'tolerance'"
    assert week.column(hours) == [pytest.approx(8, abs=0.1)]
    assert all(f"note {number}" in client.get("/alerts").text for number in range(8))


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


def test_a_baseline_is_accepted_once_and_extended_with_a_sheet_of_new_colours(empty_shop, client_of, submit):
    small = layouts.strip()[:33]
    empty_shop.json("ingest", *(empty_shop.export(cmyk=small) for _ in range(2)))
    client = client_of(empty_shop)
    assert [submit(client, "/models/accept", sheet=[1, 2]).status_code for _ in range(2)] == [303, 400]
    empty_shop.ingest(None)
    assert "Extend the baseline" in client.get("/sheets/3").text
    submit(client, "/sheets/3/extend", confirmed=answer_of(submit(client, "/sheets/3/extend")))
    assert empty_shop.column("SELECT version FROM model_versions WHERE is_baseline") == [2]


def test_with_no_password_an_action_needs_a_typed_name(week, client_of, submit):
    refused = submit(client_of(week), "/sheets/5/void", who=" ", note="waste")
    assert refused.status_code == 400 and "Give your name" in refused.text
    assert week.column("SELECT role FROM drift WHERE sheet_id = 5") == ["production"]
