import multiprocessing
import os
import random
import shutil
import signal
import time
from contextlib import closing, nullcontext, suppress
from itertools import cycle

import pytest
from sqlalchemy import text

from qcd.config.loading import load_config
from qcd.hub import forwarder, sending
from qcd.hub.connection import Hub, HubUnavailable
from qcd.store.opening import open_database
from tests.hub.server import query
from tests.operations.conftest import running  # noqa: F401
from tests.shop import MAGENTA, wait_for

# For a longer run, set the variable.
FAULTS = int(os.environ.get("QCD_TEST_HUB_FAULTS", "16"))
ACTIONS = ("pull", "back up", "pull", "void", "restore", "pull", "move", "delete")


def test_a_hub_that_freezes_in_a_transaction_is_given_up(server, hub_url):
    with (
        pytest.raises(HubUnavailable, match="no answer within 1 s"),
        Hub(hub_url).transaction(1) as connection,
        server.hanging(),
    ):
        connection.execute(text("SELECT 1"))


def test_the_daemon_judges_alone_says_so_and_catches_up(leeds, server, running, monkeypatch):  # noqa: F811
    for name in ("LOOK_SECONDS", "RETRY_SECONDS"):
        monkeypatch.setattr(forwarder, name, 0.05)

    def hub_alerts():
        return leeds.column("SELECT resolved_at IS NULL FROM alert_history WHERE kind = 'hub'")

    with server.hanging(), running(leeds):
        leeds.export()
        assert leeds.wait_for_sheets(1)[0]["verdict"] == "pass"
    with server.down():
        with running(leeds):
            problem = wait_for(lambda: leeds.json("status")["problems"].get("hub"))
            assert "Connection refused" in problem and hub_alerts() == []
            monkeypatch.setattr(forwarder, "OVERDUE_SECONDS", 0.5)
            wait_for(hub_alerts)
        # The outage is remembered through a restart.
        with closing(open_database(leeds.state)) as database:
            assert forwarder.Forwarder(leeds.config, database).state().overdue
    with running(leeds):
        leeds.export(MAGENTA)
        leeds.wait_for_sheets(2)
        wait_for(lambda: hub_alerts() == [0] and leeds.rows_at_hub() == leeds.own_rows())
        wait_for(lambda: "hub" not in leeds.json("status")["problems"])


def forward_for_ever(config_path, started, dies_before_commit):
    """In small, slow batches, so that on a fast machine too a fault often falls in the middle of a backlog."""
    write = sending.Sender._write

    def write_and_linger(*arguments):
        write(*arguments)
        if dies_before_commit:
            signal.raise_signal(signal.SIGKILL)
        time.sleep(0.05)

    sending.BATCH_CHANGES, sending.Sender._write = 4, write_and_linger
    config = load_config(config_path)
    sender = sending.Sender(Hub.of(config.hub), config.hub.station, open_database(config.state_dir, writable=False))
    started.send(True)
    while True:
        with suppress(HubUnavailable):
            sender.send_all()
        time.sleep(0.01)


def work(station, action, chance):
    """One thing that a pressroom does."""
    sheets = station.query("SELECT sheet_id, job FROM drift WHERE role != 'void'")
    job, backup = f"job{chance.randrange(4)}", station.folder / "backup"
    if action == "pull" or not sheets:
        station.pull(job, *chance.choices([None, MAGENTA], k=3))
    elif action == "void":
        station.json("sheets", "void", chance.choice(sheets)["sheet_id"], "--note", "creased")
    elif action == "move":
        station.json("sheets", "move", chance.choice(sheets)["sheet_id"], "--job", f"moved{chance.random()}")
    elif action == "delete":
        station.json("jobs", "delete", chance.choice(sheets)["job"], "--yes")
    elif action == "restore":
        station.json("restore", backup / "qcd.db")
    else:
        shutil.rmtree(backup, ignore_errors=True)
        shutil.copytree(station.state, backup)


def test_after_kills_and_outages_of_either_side_the_hub_equals_the_stations(new_station, server, hub_url):
    stations, chance = [new_station("leeds"), new_station("york")], random.Random(1)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"])
    interrupted = 0
    outages = cycle([nullcontext, server.hanging, nullcontext, server.down, nullcontext])
    for turn in range(FAULTS):
        station, dies_before_commit = stations[turn % 2], turn % 5 == 0
        work(station, ACTIONS[turn // 2 % len(ACTIONS)], chance)
        heard, started = processes.Pipe()
        process = processes.Process(target=forward_for_ever, args=(station.config_path, started, dies_before_commit))
        process.start()
        try:
            assert heard.poll(60)
            time.sleep(chance.uniform(0, 0.2))
            with next(outages)():
                time.sleep(chance.uniform(0, 0.05))
                if chance.random() < 0.5:
                    process.kill()
            time.sleep(chance.uniform(0, 0.05))
        finally:
            process.kill()
            process.join()
        interrupted += station.rows_at_hub() != station.own_rows()
        if chance.random() < 0.2:
            station.sync_and_compare()
    for station in stations:
        station.sync_and_compare()
    assert interrupted and query(hub_url, "SELECT count(*) FROM drift")[0]["count"] > 0
