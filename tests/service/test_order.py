"""Wrong clocks hide no fault, and old exports resolve nothing. Each sheet goes through the real daemon."""

import os
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from qcd.config import Source
from qcd.ingest.documents import Origin, new_sheet, parse
from qcd.ingest.timing import keeps_pace
from qcd.simulator.press import Fault
from tests.shop import MAGENTA


def send(shop, fault=None, **ago):
    """One sheet whose instrument's clock is that far behind, once it is stored."""
    count = len(shop.query("SELECT * FROM drift")) + 1
    shop.export(fault, measured_at=datetime.now(UTC) - timedelta(**ago))
    return shop.wait_for_sheets(count)[-1]


def send_dated(shop, date, age_days=0):
    path = shop.write(shop.reading(), folder=shop.folder)
    path.write_text(re.sub(r"(?m)^CREATED\s.*$", f'CREATED "{date}"', path.read_text()))
    os.utime(path, (time.time() - age_days * 86400,) * 2)
    count = len(shop.query("SELECT * FROM drift")) + 1
    path.rename(shop.exports / path.name)
    return shop.wait_for_sheets(count)[-1]


def test_what_arrives_live_counts_in_its_order_whatever_its_clock_says(shop):
    with shop.daemon():
        for _ in range(10):
            send(shop, minutes=0)
        for _ in range(8):
            slow = send(shop, Fault(density={"M": 0.07}), hours=1)
        assert [event["ink"] for event in shop.events("trend")] == ["M"]
        assert "instrument's clock" in str(shop.json("sheets", "show", slow["sheet_id"])["notices"])
        send(shop, MAGENTA, hours=2)
        assert shop.json("status")["conditions"]["coated"]["last_sheet"]["verdict"] == "fail"
        for _ in range(3):
            send(shop, hours=3)
    assert [event["event"] for event in shop.events("tolerance")] == ["opened", "resolved"]


def test_old_exports_resolve_nothing(shop):
    shop.configure('[sources.other]\ndriver = "folder"\npath = "german"\ncondition = "coated"\ndate_order = "dmy"')
    (shop.folder / "german").mkdir()
    with shop.daemon():
        send(shop, MAGENTA, minutes=0)
        copied = [send_dated(shop, f"05/11/2024 10:0{minute}") for minute in range(3)]
        moved_in = [send_dated(shop, "", age_days=400 - day) for day in range(3)]
        plain = [send(shop, days=30 - day) for day in range(3)]
        for hours in (20, 19, 18):
            stated = (datetime.now(UTC) - timedelta(hours=hours)).isoformat(timespec="seconds")
            moved_in.append(send_dated(shop, stated, age_days=hours / 24))
        shop.exports = shop.folder / "german"
        assert send_dated(shop, "05/11/2024 12:00")["measured_at"].startswith("2024-11-05")
    assert {sheet["verdict"] for sheet in (*copied, *moved_in, *plain)} == {"pass"}
    assert all(sheet["measured_at"] < "2025" for sheet in copied)
    assert [event["event"] for event in shop.events("tolerance")] == ["opened"]
    assert shop.json("status")["conditions"]["coated"]["last_sheet"]["verdict"] == "fail"


@pytest.mark.parametrize(("waited", "counts"), [(timedelta(minutes=9), True), (timedelta(seconds=1), False)])
def test_a_clock_that_is_years_out_counts_again_once_it_keeps_pace(empty_shop, waited, counts):
    origin, now = Origin("isis", Source(driver="folder", condition="coated")), datetime.now(UTC)
    paths = [empty_shop.export(measured_at=datetime(2000, 1, 1, 0, minute, tzinfo=UTC)) for minute in (0, 10)]
    first, second = (parse(origin, path.name, path.read_bytes()) for path in paths)
    assert keeps_pace(new_sheet(second, now + waited, False), new_sheet(first, now, False)) == counts
