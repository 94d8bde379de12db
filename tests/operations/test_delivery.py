import logging
import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest
from apprise.plugins import pagerduty

from qcd.alerts import channels
from qcd.alerts.current import Fault
from qcd.config import Channel, Secret
from qcd.daemon import delivery
from qcd.errors import InputError
from qcd.station import Station
from tests.operations.servers import channel, mail_server, refusing_address, webhook
from tests.shop import MAGENTA, wait_for

SECRET = "s3cr3t-t0ken"


def events(hook):
    return [message["title"] for message in hook.accepted if "tolerance" in message["title"]]


def raise_alerts(shop, *messages):
    station = Station.open(shop.config)
    with station.transaction() as tx:
        for number, message in enumerate(messages):
            tx.alerts.report(Fault("coated", "tolerance", str(number), message))
    station.database.close()


def test_every_message_arrives_in_order_past_channels_that_fail_or_hang(shop, running, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    released = threading.Event()
    with ExitStack() as stack:
        mail_url, mails = stack.enter_context(mail_server())
        flaky, urgent, other = (
            stack.enter_context(webhook(status)) for status in (lambda _: 503, *[lambda _: 200] * 2)
        )
        hanging = stack.enter_context(webhook(lambda _: 200 if released.wait(60) else 500))
        dead = stack.enter_context(refusing_address())
        monkeypatch.setenv("HOOK", f"json://qcd:{SECRET}@{flaky.address}/{SECRET}")
        monkeypatch.setattr(delivery, "SUSPECT_ATTEMPTS", 10**6)
        shop.configure(
            channel("mail", mail_url)
            + '[channels.flaky]\nurl = { env = "HOOK" }\n'
            + channel("hanging", f"json://{hanging.address}/?rto=60")
            + channel("dead", f"json://{dead}/{SECRET}")
            + channel("urgent", f"json://{urgent.address}", 'min_severity = "critical"')
            + channel("other", f"json://{other.address}", 'conditions = ["uncoated"]')
            + "[conditions.uncoated]\n",
            condition='retraining = { mode = "off" }',
        )
        with running(shop):
            shop.export(MAGENTA, name="<b>bold @everyone.txt")
            for fault in (MAGENTA, MAGENTA, None, None, None):
                shop.wait_for_sheets(shop.count)
                shop.export(fault)
            wait_for(lambda: any("tolerance alert 1 resolved" in mail["Subject"] for mail in mails))
            problems = wait_for(lambda: len(found := shop.json("status")["problems"]) == 2 and found)
            assert problems == {
                "channel flaky": "the server answered with HTTP status 503",
                "channel dead": "could not connect or log in",
            }
            report = shop.invoke("doctor").output + shop.invoke("status").output
            assert "PROBLEM channel flaky" in report
        # The outbox outlives the daemon.
        flaky.status = lambda _: 200
        released.set()
        with running(shop):
            wait_for(lambda: shop.column("SELECT DISTINCT channel FROM outbox WHERE sent_at IS NULL") == ["dead"])
    expected = [f"qcd: coated tolerance alert 1 {event}" for event in ("opened", "escalated", "resolved")]
    assert [mail["Subject"] for mail in mails if "tolerance" in mail["Subject"]] == events(flaky) == expected
    assert list(dict.fromkeys(events(hanging))) == expected
    assert (events(urgent), other.accepted) == (expected[1:], [])
    assert len({message["title"] for message in flaky.refused}) == 1
    assert "<b>bold @\N{ZERO WIDTH SPACE}everyone.txt" in flaky.accepted[0]["message"]
    assert all(part.get_content_type() != "text/html" or "<b>" not in part.get_content() for part in mails[0].walk())
    stored = b"".join(path.read_bytes() for path in shop.state.iterdir() if path.is_file())
    assert SECRET not in caplog.text + report and SECRET.encode() not in stored


def test_a_message_that_is_always_refused_does_not_block_the_next(empty_shop, running, monkeypatch):
    monkeypatch.setattr(delivery, "SUSPECT_ATTEMPTS", 2)
    with webhook(lambda message: 400 if "poison" in message["message"] else 200) as hook:
        empty_shop.configure(channel("hook", f"json://{hook.address}"))
        raise_alerts(empty_shop, "poison", "wholesome")
        with running(empty_shop):
            wait_for(lambda: len(hook.accepted) == 2)
    assert hook.accepted[0]["title"] == "qcd: alert 1"
    assert hook.accepted[1]["message"].startswith("wholesome")


@pytest.mark.parametrize("field", [",", "&cc="])
def test_a_refused_recipient_holds_up_no_other_and_gets_its_messages_later(empty_shop, running, field):
    shop = empty_shop

    def got(name):
        return [mail.get_body(["plain"]).get_content().split()[0] for mail in mails if name in mail["To"]]

    with mail_server() as (url, mails):
        mails.refused = ["gone@example.com"]
        shop.configure(channel("mail", f"{url}{field}gone@example.com"))
        raise_alerts(shop, "first", "second")
        with running(shop):
            wait_for(lambda: shop.column("SELECT max(attempts) FROM outbox")[0] > 2, 20)
            assert got("press") == ["first", "second"]
            assert "1 of its 2 recipients" in wait_for(lambda: shop.json("status")["problems"].get("channel mail"))
        mails.refused = []
        shop.query("UPDATE outbox SET attempts = 0")
        with running(shop):
            wait_for(lambda: not shop.column("SELECT id FROM outbox WHERE sent_at IS NULL"))
    assert got("press") == got("gone") == ["first", "second"]


def test_an_answer_that_trickles_is_a_failure_and_the_channel_recovers(empty_shop, running, monkeypatch):
    monkeypatch.setattr(channels, "DEADLINE_SECONDS", 0.5)
    with webhook() as hook:
        hook.trickling = True
        empty_shop.configure(channel("hook", f"json://{hook.address}"))
        raise_alerts(empty_shop, "first", "second")
        with running(empty_shop):
            try:
                assert "in time" in wait_for(lambda: empty_shop.json("status")["problems"].get("channel hook"), 20)
            finally:
                hook.trickling = False
            wait_for(lambda: hook.accepted[-1]["message"].startswith("second"))


def test_pagerduty_gets_one_incident_which_the_all_clear_closes(empty_shop, running, monkeypatch):
    shop = empty_shop
    with webhook() as hook:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{hook.address}/")
        shop.configure(channel("pager", "pagerduty://routing@key"))
        raise_alerts(shop, "x" * 5000, "other")
        shop.invoke("alerts", "close", 1, "--note", "job ended")
        with running(shop):
            wait_for(lambda: len(hook.accepted) == 3)
    opened, other, resolved = hook.accepted
    assert [event["event_action"] for event in hook.accepted] == ["trigger", "trigger", "resolve"]
    assert opened["dedup_key"] == resolved["dedup_key"] != other["dedup_key"]
    assert len(opened["payload"]["summary"]) <= 1024


def test_a_service_with_room_gets_the_whole_text():
    with webhook() as hook:
        sender = channels.Sender("hook", Channel(url=Secret(value=f"json://{hook.address}")))
        assert sender.send(channels.Message("warning", "title", "x" * 5000)) is None
    assert hook.accepted[0]["message"] == "x" * 5000


def test_the_alerts_of_a_removed_condition_end(empty_shop, running):
    shop = empty_shop
    raise_alerts(shop, "first")
    shop.config_path.write_text(shop.config_path.read_text().replace("coated", "gloss"))
    with running(shop):
        wait_for(lambda: shop.events()[-1]["event"] == "resolved", 20)
    assert shop.json("status")["open_alerts"] == []


def test_reminders_stop_at_an_acknowledgement_or_a_silence_and_the_record_goes_on(empty_shop, running):
    shop = empty_shop
    with webhook() as hook:
        shop.configure(channel("hook", f"json://{hook.address}") + "[alerts]\nremind_hours = 0.00005")
        raise_alerts(shop, "first", "second", "third")
        shop.invoke("alerts", "acknowledge", 1, "--note", "washed the blanket")
        shop.invoke("alerts", "silence", 2, "--until", "1h")
        with running(shop):
            wait_for(lambda: events(hook).count("qcd: coated tolerance alert 3 still open") >= 2)
            shop.invoke("alerts", "close", 2, "--note", "job ended")
            shop.invoke("alerts", "close", 3, "--note", "job ended")
            wait_for(lambda: "qcd: coated tolerance alert 3 resolved" in events(hook))
    assert [title for title in events(hook) if "alert 3" not in title] == [
        f"qcd: coated tolerance alert {number} opened" for number in (1, 2)
    ]
    assert [event["event"] for event in shop.events() if event["alert_id"] == 2] == [
        "opened",
        "acknowledged",
        "resolved",
    ]


def test_a_first_start_on_old_files_announces_only_what_is_still_open(shop, running, monkeypatch):
    monkeypatch.setattr("qcd.daemon.watch._BETWEEN_BATCHES", timedelta(seconds=0.5))
    for fault in [MAGENTA, *[None] * 25] * 2 + [MAGENTA]:
        shop.export(fault)
    with webhook() as hook:
        shop.configure(channel("hook", f"json://{hook.address}"))
        with running(shop):
            wait_for(lambda: events(hook))
            wait_for(lambda: not shop.column("SELECT id FROM outbox WHERE sent_at IS NULL"))
    assert len(shop.column("SELECT id FROM outbox WHERE title LIKE '%tolerance%'")) == 1
    opened = [event["alert_id"] for event in shop.events("tolerance") if event["event"] == "opened"]
    assert len(opened) == 3
    assert events(hook) == [f"qcd: coated tolerance alert {opened[-1]} opened"]


def test_the_heartbeat_goes_out_only_while_all_is_well(empty_shop, running, caplog):
    shop = empty_shop
    with webhook() as hook:
        (shop.folder / "beat.url").write_text(f"http://{hook.address}/{SECRET}\n")
        shop.configure('[heartbeat]\nurl = { file = "beat.url" }\nevery_minutes = 0.001', source="scan_seconds = 0.1")
        with running(shop) as daemon:
            wait_for(lambda: len(hook.accepted) >= 2)
            shop.exports.rmdir()
            wait_for(lambda: shop.events("source"))
            assert daemon._beat() is not None and "heartbeat" not in shop.json("status")["problems"]
            hook.status = lambda _: 404
            shop.exports.mkdir()
            problem = wait_for(lambda: shop.json("status")["problems"].get("heartbeat"))
    assert hook.accepted[0] == {"path": f"/{SECRET}"}
    assert "404" in problem and SECRET not in caplog.text


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (channel("mail", f"nonsense://{SECRET}"), "channels.mail.url is not one URL"),
        (channel("mail", f"slack://{SECRET}!"), "channels.mail.url is not one URL"),
        ('[channels.mail]\nurl = { env = "QCD_UNSET" }', "channels.mail.url: the environment variable QCD_UNSET"),
        (f'[heartbeat]\nurl = "{SECRET}"', "heartbeat.url must be"),
    ],
)
def test_a_bad_url_stops_the_start_and_is_not_shown(empty_shop, running, caplog, table, named):
    empty_shop.configure(table)
    with pytest.raises(InputError, match=named) as refusal, running(empty_shop):
        pass
    assert SECRET not in str(refusal.value) + caplog.text


def test_alerts_test_reports_each_channel(empty_shop):
    with pytest.raises(InputError, match="no channel is configured"):
        empty_shop.invoke("alerts", "test")
    with webhook() as good, webhook(lambda _: 401) as bad:
        empty_shop.configure(channel("good", f"json://{good.address}") + channel("bad", f"json://{bad.address}"))
        assert empty_shop.invoke("alerts", "test", "--channel", "good").exit_code == 0
        result = empty_shop.invoke("alerts", "test")
    assert result.exit_code == 1 and "HTTP status 401" in result.output
    assert [message["title"] for message in good.accepted] == ["qcd: test message"] * 2
