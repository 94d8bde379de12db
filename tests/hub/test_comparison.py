import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from qcd.hub import migrations
from qcd.hub.comparison import WorstInk
from qcd.simulator.press import Fault
from tests.hub.server import query
from tests.shop import MAGENTA


@pytest.fixture
def group(new_station, hub_url):
    leeds, york = new_station("leeds"), new_station("york")
    new_station("bath")
    leeds.clock = york.clock = datetime.now(UTC).replace(microsecond=0) - timedelta(days=9)
    leeds.pull("last week", None, MAGENTA)
    leeds.clock = york.clock = leeds.clock + timedelta(days=8)
    leeds.pull("4711", MAGENTA, None, None, MAGENTA, MAGENTA)
    york.pull("4712", *[Fault(density={"C": -0.06})] * 3)
    leeds.sync()
    york.sync()
    query(hub_url, "UPDATE stations SET seen_at = now() - interval '6 minutes' WHERE name = 'york'")
    return leeds


def test_stations_are_compared_and_a_silent_one_is_shown_as_silent(group, hub_url):
    bath, leeds, york = group.json("hub", "status")["stations"]
    assert (bath["is_silent"], bath["last_seen_at"], bath["conditions"]) == (True, None, [])
    assert (leeds["is_silent"], york["is_silent"]) == (False, True)
    assert [leeds["open_alerts"]] == group.column("SELECT count(*) FROM alert_history WHERE resolved_at IS NULL") != [0]
    # Neither last week's sheets nor the make-ready one count.
    (coated,) = leeds["conditions"]
    assert (coated["sheets"], coated["within_tolerance"]) == (4, 0.5)
    assert coated["worst_ink"] == {"ink": "M", "cause": "dot_gain", "change": pytest.approx(4, abs=0.6)}
    worst = york["conditions"][0]["worst_ink"]
    assert worst == {"ink": "C", "cause": "density", "change": pytest.approx(-0.06, abs=0.015)}

    shown = group.invoke("hub", "status")
    assert shown.exit_code == 1 and re.search(r"york +SILENT .*100\.0 % +C density -0\.0", shown.stdout)

    reader = group.json("hub", "add", "grafana", "--reader", "--url", hub_url)["url"]
    page = (Path(__file__).parents[2] / "docs" / "hub.md").read_text(encoding="utf-8")
    documented = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert documented and [sql for sql in documented if not query(reader, sql)] == []


def test_a_change_too_small_to_show_has_no_minus():
    assert str(WorstInk("C", "density", -0.001)) == "C density +0.00"


def test_a_job_that_never_came_in_counts_as_failed(leeds):
    leeds.pull("4711", MAGENTA, MAGENTA)
    leeds.sync()
    leeds.pull("4712", None)
    leeds.sync_and_compare()
    assert [job["outcome"] for job in leeds.rows_at_hub()["job_history"]] == ["failed", "within tolerance"]
    (coated,) = leeds.json("hub", "status", "--since", "2024-01-01")["stations"][0]["conditions"]
    assert coated["within_tolerance"] == 0.5


def test_the_hub_decides_a_jobs_outcome_by_the_stations_rule(shop):
    (view,) = shop.column("SELECT sql FROM sqlite_master WHERE name = 'job_history'")
    newest = max(Path(migrations.__file__).parent.glob("versions/0*.py"))
    assert re.search(r"CASE .* AS outcome", view, re.DOTALL)[0] in newest.read_text(encoding="utf-8")
