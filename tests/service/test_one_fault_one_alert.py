"""A tolerance alert stays with its own fault, through other jobs and through corrections of the record."""

from dataclasses import replace

import pytest

from qcd.ingest import tolerance_replay
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.service.test_alerts import CHANNEL, history, messages, store_live
from tests.shop import MAGENTA

CYAN = Fault(density={"C": -0.3})
WINE, RED = "Wine", "Brand Red"


def alerts(shop):
    return shop.query("SELECT * FROM alert_history WHERE kind = 'tolerance' ORDER BY alert_id")


def open_ones(shop):
    return [alert for alert in alerts(shop) if not alert["resolved_at"]]


def weak(*spots):
    return Fault(density=dict.fromkeys(spots, -0.4))


@pytest.fixture
def pull(shop):
    """Pulls of a job that prints these spots."""
    plain = layouts.strip_of(tuple("CMYK"))
    both = layouts.with_spots(plain, (WINE, RED), tones=(100,))
    solids = shop.press.chart(both.select([len(both) - 2, len(both) - 1]))
    shop.write(replace(solids, tones=None), "spots.txt", shop.folder)
    shop.name_jobs(more=f'{CHANNEL}\n[spots]\nlibraries = ["spots.txt"]')
    return lambda job, spots, *faults: shop.pull(
        job, *faults, cmyk=layouts.with_spots(plain, spots) if spots else plain
    )


def test_a_failure_without_the_failed_spot_is_an_alert_of_its_own(shop, pull):
    pull("1", [WINE], None, *[weak(WINE)] * 3)
    (wine,) = alerts(shop)
    assert pull("2", [RED], *[None] * 10, weak(RED)) == ["pass"] * 10 + ["fail"]
    unchanged, red = alerts(shop)
    assert unchanged == wine and red["severity"] == "warning"
    assert RED in red["message"] and "in a row" not in red["message"]
    assert messages(shop)[-1].endswith(f"{red['alert_id']} opened")
    shop.json("sheets", "void", 6, "--note", "measured twice")
    assert alerts(shop) == [wine, red]
    pull("2", [RED], None, None, None)
    assert open_ones(shop) == [wine]
    pull("3", [WINE], None, None, None)
    assert open_ones(shop) == []


def test_a_failure_goes_to_the_open_alert_of_its_own_spot(shop, pull):
    pull("1", [WINE], None, weak(WINE))
    pull("2", [RED], None, weak(RED))
    wine, _ = alerts(shop)
    pull("2", [WINE, RED], weak(RED))
    unchanged, red = alerts(shop)
    assert unchanged == wine and "2 in a row" in red["message"]


def test_passes_without_the_failed_spot_end_the_row_of_failures(shop, pull):
    pull("1", [WINE], None, weak(WINE), weak(WINE))
    pull("2", [RED], None)
    pull("1", [WINE], weak(WINE))
    (alert,) = alerts(shop)
    assert alert["severity"] == "warning" and "in a row" not in alert["message"]


def test_an_ink_that_failed_beside_a_worse_one_must_be_seen_again(shop):
    shop.ingest(Fault(density={"K": -0.6}, tvi={"M": 6}))
    assert alerts(shop)[0]["ink"] == "K"
    strip = layouts.strip()
    receipts = shop.json("ingest", *(shop.export(cmyk=strip[strip[:, 1] == 0]) for _ in range(3)))
    assert [receipt["result"] for receipt in receipts] == ["pass"] * 3 and open_ones(shop)


def test_a_correction_ends_a_long_standing_alert_only_with_its_own_sheets(shop, pull, monkeypatch):
    monkeypatch.setattr(tolerance_replay, "_REPLAYED_SHEETS", 5)
    pull("1", [WINE], None, weak(WINE), weak(WINE))
    pull("2", [RED], *[None] * 8)
    before = alerts(shop)
    shop.json("sheets", "void", 10, "--note", "measured twice")
    assert alerts(shop) == before
    shop.json("sheets", "void", 3, "--note", "a waste sheet")
    assert open_ones(shop)[0]["message"].startswith("Sheet 2 ")
    shop.json("sheets", "void", 2, "--note", "a waste sheet")
    assert open_ones(shop) == []


def test_a_moved_failure_of_another_ink_is_a_new_alert(shop):
    shop.name_jobs(more=CHANNEL).pull("1", None)
    for _ in range(2):
        shop.pull("1", MAGENTA)
        shop.pull("1", None, None, None)
    shop.pull("7", CYAN)
    shop.json("sheets", "move", 10, "--job", "1")
    magenta, cyan = alerts(shop)
    assert (magenta["ink"], cyan["ink"], open_ones(shop)) == ("M", "C", [cyan])
    assert messages(shop)[-2:] == [
        f"qcd: coated tolerance alert {magenta['alert_id']} resolved",
        f"qcd: coated tolerance alert {cyan['alert_id']} opened",
    ]


def test_a_moved_failure_of_another_ink_escalates_the_open_alert(shop):
    shop.name_jobs(more=CHANNEL).pull("1", None, MAGENTA)
    shop.json("alerts", "acknowledge", 1)
    shop.pull("7", CYAN)
    shop.json("sheets", "move", 3, "--job", "1")
    assert messages(shop)[-1].endswith("alert 1 escalated")
    assert [(alert["ink"], alert["acknowledged_at"]) for alert in alerts(shop)] == [("C", None)]


def test_the_paper_does_not_reopen_an_inks_alert(shop):
    shop.configure(CHANNEL)
    store_live(shop, *[MAGENTA, None, None, None] * 2, Fault(paper_b=7))
    assert [alert["ink"] for alert in alerts(shop)] == ["M", None]
    assert history(shop)[-1][1] == messages(shop)[-1].split()[-1] == "opened"


def test_a_correction_blames_no_one_ink_where_the_sheet_did_not(shop):
    shop.ingest(None, None, Fault(tvi={"M": 8, "Y": 8}))
    (before,) = alerts(shop)
    shop.json("sheets", "void", 1, "--note", "a waste sheet")
    assert before["ink"] is None and alerts(shop) == [before]


@pytest.mark.parametrize("fault", [Fault(paper_b=14), Fault(surface=0.03)])
def test_a_fault_of_the_whole_sheet_is_one_alert_whatever_spots_the_jobs_have(shop, pull, fault):
    pull("1", [WINE], None, fault)
    pull("2", [RED], None, fault)
    pull("3", [], None, None, None)
    assert len(alerts(shop)) == 1 and open_ones(shop) == []


def test_a_failure_starts_the_passes_again_for_every_alert_whose_inks_it_shows(shop, pull):
    pull("1", [WINE], None, weak(WINE))
    pull("2", [], None, MAGENTA, None, None)
    pull("2", [WINE], weak(WINE))
    before = open_ones(shop)
    assert len(before) == 2 and not any("within tolerance" in alert["message"] for alert in before)
    pull("2", [], None)
    assert len(open_ones(shop)) == 2
    shop.json("sheets", "void", 8, "--note", "measured twice")
    assert [alert["message"] for alert in open_ones(shop)] == [alert["message"] for alert in before]


def test_a_void_does_not_turn_an_alert_into_an_earlier_one_that_was_closed(shop, pull):
    pull("1", [WINE], None, weak(WINE))
    shop.json("alerts", "close", alerts(shop)[0]["alert_id"], "--note", "the job is over")
    pull("2", [], None, MAGENTA)
    shop.json("sheets", "void", 4, "--note", "waste")
    assert open_ones(shop) == []


def test_failures_that_a_move_makes_production_raise_an_alert(shop, pull):
    pull("typo", [], None)
    pull("1", [], MAGENTA, MAGENTA, MAGENTA)
    shop.json("sheets", "move", 1, "--job", "1")
    assert [(alert["ink"], alert["severity"]) for alert in open_ones(shop)] == [("M", "critical")]


def test_another_fault_that_is_moved_in_ends_an_acknowledgement(shop, pull):
    pull("1", [], None, MAGENTA)
    shop.json("alerts", "acknowledge", alerts(shop)[0]["alert_id"])
    pull("7", [], Fault(paper_b=7))
    shop.json("sheets", "move", 3, "--job", "1")
    assert [alert["acknowledged_at"] for alert in open_ones(shop)] == [None]


@pytest.mark.parametrize(
    "faults",
    [
        [weak(WINE), weak(WINE) + Fault(surface=0.03)],
        [weak(WINE) + Fault(paper_b=7)],
        [weak(WINE) + Fault(tvi=dict.fromkeys("CMYK", 8))],
    ],
)
def test_a_fault_of_the_whole_sheet_does_not_excuse_a_spot_that_is_wrong_itself(shop, pull, faults):
    pull("1", [WINE], None, *faults)
    pull("2", [], None, None, None)
    assert len(open_ones(shop)) == 1
    pull("1", [WINE], None, None, None)
    assert open_ones(shop) == []
