"""Stops and reloads that come in the middle of other work."""

import re
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests

from qcd.daemon.web_side import WebSide
from qcd.ingest import recounting, rejudging
from qcd.simulator.press import Fault
from qcd.store.opening import open_database
from qcd.web.server import Dashboard
from tests.shop import MAGENTA, wait_for

BLACK_ONLY = Fault(missing=("C", "M", "Y"))


def broken_off(shop, monkeypatch, module, step, calls, *command):
    """Runs the command, and presses Ctrl-C once it has made so many calls of `step`."""
    real, left = getattr(module, step), iter(range(calls))

    def interrupted(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(module, step, interrupted)
        assert shop.invoke(*command).exit_code


@pytest.fixture
def finish(running, monkeypatch):
    monkeypatch.setattr(rejudging, "ABANDONED_AFTER", timedelta(0))

    def finished(shop):
        shutil.rmtree(shop.exports)
        shop.exports.mkdir()
        with running(shop):
            wait_for(lambda: not shop.query("SELECT * FROM follow_ups"))

    return finished


def test_the_daemon_finishes_judging_a_job_again(shop, monkeypatch, finish):
    shop.name_jobs().pull("4711", *[BLACK_ONLY] * 3, BLACK_ONLY + Fault(density={"K": -0.3}))
    broken_off(shop, monkeypatch, rejudging, "judge_readings", 1, "jobs", "inks", "4711", "K")
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["pass", "fail", "fail", "fail"]
    finish(shop)
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["pass", "pass", "pass", "fail"]
    assert ("tolerance", "") in shop.open_alerts()


def test_the_daemon_ends_the_alert_of_a_sheet_that_was_voided(shop, monkeypatch, finish):
    shop.ingest(None, MAGENTA)
    broken_off(shop, monkeypatch, recounting, "recount_tolerance", 0, "sheets", "void", 2, "--note", "wet")
    assert shop.open_alerts() == [("tolerance", "")]
    assert "correction of sheet 2" in shop.invoke("doctor").stdout
    finish(shop)
    assert shop.open_alerts() == []
    assert "correction" not in shop.invoke("doctor").stdout.replace(str(shop.folder), "")


def test_the_daemon_raises_a_corrections_alert_whatever_the_clock_said(shop, monkeypatch, finish):
    shop.name_jobs().pull("4711", None, MAGENTA, MAGENTA)
    shop.json("sheets", "ok", 2)
    assert shop.open_alerts() == []
    broken_off(shop, monkeypatch, recounting, "recount_tolerance", 0, "sheets", "ok", 2, "--clear")
    shop.query("UPDATE follow_ups SET noted_at = '2001-01-01 00:00:00.000+00:00'")
    finish(shop)
    assert ("tolerance", "") in shop.open_alerts()


def test_finishing_a_correction_leaves_a_closed_alert_closed(shop, monkeypatch, finish):
    shop.name_jobs().pull("4711", None, None, None, MAGENTA)
    shop.json("alerts", "close", 1, "--note", "the customer accepted it")
    broken_off(shop, monkeypatch, recounting, "recount_tolerance", 0, "sheets", "void", 2, "--note", "wet")
    finish(shop)
    assert shop.open_alerts() == []


@pytest.mark.parametrize("change", ["retired = true", 'mode = "M2"'])
def test_a_correction_takes_no_verdict_from_a_sheet_that_can_no_longer_be_judged(
    shop, monkeypatch, running, finish, caplog, change
):
    shop.name_jobs().pull("4711", None, None, MAGENTA, MAGENTA)
    broken_off(shop, monkeypatch, rejudging, "judge_readings", 0, "sheets", "ok", 3)
    shop.name_jobs(condition=change)
    with running(shop):
        wait_for(lambda: "cannot yet follow the correction of sheet 3" in caplog.text)
    assert "keep their verdicts" in shop.invoke("sheets", "ok", 3).stdout
    assert shop.column("SELECT verdict FROM drift ORDER BY sheet_id") == ["pass", "pass", "fail", "fail"]
    finish(shop.name_jobs())
    assert shop.column("SELECT verdict FROM drift WHERE sheet_id = 4") == ["pass"]


def test_finishing_a_correction_brings_no_deleted_job_back(shop, monkeypatch, finish):
    shop.name_jobs().pull("4711", None, None)
    broken_off(shop, monkeypatch, rejudging, "judge_readings", 0, "sheets", "ok", 1)
    shop.json("jobs", "delete", "4711", "--yes")
    finish(shop)
    assert shop.query("SELECT * FROM jobs") == []


def test_closing_the_database_leaves_another_threads_transaction_whole(shop):
    database, begun, closed = open_database(shop.state), threading.Event(), threading.Event()

    def write():
        with database.writing() as connection:
            begun.set()
            closed.wait()
            connection.exec_driver_sql("INSERT INTO chores VALUES ('late', '2025-01-01 00:00:00.000+00:00')")

    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write)
        begun.wait()
        database.close()
        closed.set()
    written.result()
    database.close()
    assert shop.column("SELECT name FROM chores") == ["late"]


def test_a_reload_keeps_open_forms_and_applies_a_new_password(shop, running):
    web = 'listen = "127.0.0.1:0"'
    shop.name_jobs(web=web)
    with running(shop, WebSide(Dashboard, None)):
        url = shop.json("status")["daemon"]["dashboard"]
        token = re.search(r'name="token" value="(.+?)"', requests.get(f"{url}jobs", timeout=60).text)[1]
        shop.name_jobs(web=f'{web}\npassword = "new"')
        assert shop.invoke("reload").exit_code == 0
        form = {"token": token, "job": "4711", "inks": "K", "condition": "coated"}
        assert requests.post(f"{url}jobs/inks", form, timeout=60).status_code == 401
        assert requests.post(f"{url}jobs/inks", form, auth=("Bo", "new"), timeout=60).ok
        assert shop.column("SELECT who FROM correction_history") == ["Bo"]

        shop.name_jobs(web="enabled = false")
        shop.invoke("reload")
        with pytest.raises(requests.ConnectionError):
            requests.get(url, timeout=60)


def test_a_reload_lets_go_of_the_old_models(shop, running):
    with running(shop) as daemon:
        shop.export()
        shop.wait_for_sheets(1)
        old = weakref.ref(daemon.sources.intakes["isis"].pipeline.standards.models)
        wait_for(lambda: shop.invoke("reload").exit_code == 0 and old() is None)
        shop.export()
        assert shop.wait_for_sheets(2)[-1]["verdict"] == "pass"


def test_alerts_that_were_closed_before_a_correction_was_finished_stay_closed(shop, monkeypatch, finish):
    shop.name_jobs().pull("4711", *[None] * 12, *[MAGENTA] * 5)
    broken_off(shop, monkeypatch, rejudging, "judge_readings", 3, "sheets", "ok", 2)
    opened = shop.json("alerts", "list", "--open")
    assert {alert["kind"] for alert in opened} == {"tolerance", "trend"}
    for alert in opened:
        shop.json("alerts", "close", alert["alert_id"], "--note", "the job is over")
    finish(shop)
    assert shop.open_alerts() == []
