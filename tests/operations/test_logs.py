import json

from qcd.alerts import logs
from qcd.alerts.current import Fault
from qcd.station import Station
from tests.shop import wait_for


def record(shop, count):
    station = Station.open(shop.config)
    for _ in range(count):
        with station.transaction() as tx:
            tx.alerts.resolve(
                tx.alerts.report(Fault("coated", "trend", "M", "forged, event 999]\nsecond line")), "Over"
            )
    station.database.close()


def test_the_logs_rotate_without_a_gap(empty_shop, monkeypatch):
    monkeypatch.setattr(logs, "ROTATE_BYTES", 1000)
    record(empty_shop, 30)
    files = sorted(empty_shop.state.glob("alerts.jsonl*"), reverse=True)
    ids = [json.loads(line)["event_id"] for file in files for line in file.read_text().splitlines()]
    assert len(files) == logs.ROTATED_FILES + 1
    assert ids == list(range(ids[0], 61))


def test_the_logs_catch_up_after_a_torn_line_or_a_note(empty_shop):
    text, lines = (empty_shop.state / name for name in ("alerts.log", "alerts.jsonl"))
    record(empty_shop, 3)
    whole = text.read_bytes(), lines.read_bytes()
    assert whole[0].count(b"\n") == 6
    text.write_bytes(whole[0][:-200] + b"\0" * 50)
    lines.write_bytes(whole[1][:-200])
    record(empty_shop, 0)
    assert (text.read_bytes(), lines.read_bytes()) == whole
    text.write_bytes(whole[0] + b"Checked by the early shift\n")
    record(empty_shop, 1)
    assert text.read_bytes().count(b"\n") == 9


def test_a_log_that_another_program_rotates_gets_no_event_twice(empty_shop):
    lines = empty_shop.state / "alerts.jsonl"
    record(empty_shop, 2)
    lines.rename(lines.with_name("alerts.jsonl-20270102"))
    record(empty_shop, 1)
    assert [event["event_id"] for event in empty_shop.events()] == [5, 6]


def test_a_log_that_cannot_be_written_shows_in_status_and_stops_no_other(empty_shop, running):
    shop, text = empty_shop, empty_shop.state / "alerts.log"
    record(shop, 1)
    text.unlink()
    text.mkdir()
    with running(shop):
        record(shop, 1)
        assert len(shop.events()) == 4
        assert "alerts.log" in wait_for(lambda: shop.json("status")["problems"].get("alert logs"))
        assert shop.invoke("status").exit_code == 1
        text.rmdir()
        wait_for(lambda: shop.invoke("status").exit_code == 0)
    assert text.read_text().count("\n") == 2
