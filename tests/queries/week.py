"""A stored history whose every figure can be counted by hand.

| Sheets | Job | What |
|---|---|---|
| 1, 2 | 4711 | make-ready, both failing |
| 3 to 8 | 4711 | pass; 3 is the OK sheet |
| 9 | 4711 | held: measured in M0 |
| 10, 11 | 4711 | fail on magenta's dot gain |
| 12 | | a reference strip, which is in no job whatever its name |
| 13 to 16 | 4712, two days later | pass, which resolves the alert |
| 17 | 4712 | fails, which reopens it |
"""

from datetime import UTC, datetime, timedelta

import pytest

from tests.shop import MAGENTA, Shop

SOURCE = """job_pattern = '^(\\d+)_'
[[sources.isis.routes]]
condition = "coated"
name = "*reference*"
reference = true
"""
# At noon by the machine's clock, so that no job crosses midnight.
FIRST_DAY = (datetime.now(UTC) - timedelta(days=4)).astimezone().replace(hour=12, minute=0, second=0, microsecond=0)
SECOND_DAY = FIRST_DAY + timedelta(days=2)


@pytest.fixture(scope="session")
def stored_week(tmp_path_factory, _trained_shop):
    shop = Shop(tmp_path_factory.mktemp("week")).copy_state(_trained_shop)
    shop.configure(source=SOURCE)

    def pull(job, *faults, name="pull", **changes):
        shop.json("ingest", *(shop.export(fault, f"{job}_{name}{shop.count}.txt", **changes) for fault in faults))

    shop.clock = FIRST_DAY
    pull(4711, MAGENTA, MAGENTA, None)
    shop.json("sheets", "ok", 3)
    pull(4711, *[None] * 5)
    pull(4711, None, mode="M0")
    pull(4711, MAGENTA, MAGENTA)
    pull(4711, None, name="reference")
    shop.clock = SECOND_DAY
    pull(4712, None, None, None, None, MAGENTA)
    (shop.exports / "empty.txt").touch()
    shop.json("ingest", shop.exports / "empty.txt")
    return shop


@pytest.fixture
def week(empty_shop, stored_week):
    empty_shop.configure(source=SOURCE)
    empty_shop.clock, empty_shop.count = stored_week.clock, stored_week.count
    # Past the pulls that are stored, so that a new one is no repeat of them.
    for _ in range(stored_week.count):
        empty_shop.reading()
    return empty_shop.copy_state(stored_week)
