"""`qcd run` as a process, the way systemd runs it."""

import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest
import requests

from qcd.host.notify import Notifier
from tests.shop import MAGENTA, QCD, wait_for


def test_a_life_under_systemd(shop, systemd):
    log = shop.folder / "daemon.log"
    log.touch()
    journal = f"{log.stat().st_dev}:{log.stat().st_ino}"
    environment = os.environ | {"NOTIFY_SOCKET": systemd.address, "WATCHDOG_USEC": "600000", "JOURNAL_STREAM": journal}
    busy = socket.create_server(("127.0.0.1", 0))
    web = f'listen = "127.0.0.1:{busy.getsockname()[1]}"'
    shop.configure(web=web)

    def reload():
        readies = systemd.heard.count("READY=1")
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: systemd.heard.count("READY=1") > readies)

    with busy, shop.daemon(env=environment) as process:
        wait_for(lambda: systemd.heard.count("WATCHDOG=1") >= 2)
        assert systemd.heard.index("READY=1") < systemd.heard.index("WATCHDOG=1")
        assert "cannot listen" in shop.json("status")["problems"]["dashboard"]
        assert shop.invoke("status").exit_code == 0
        shop.export()
        shop.wait_for_sheets(1)

        second = shop.run("run")
        assert (second.returncode, second.stderr.count("\n")) == (2, 1) and "already running" in second.stderr

        for mistake, named in (
            ("[alerts]\nremind_hour = 1", "remind_hours"),
            ('[channels.mail]\nurl = "nonsense"', "channels.mail.url"),
            ('[sources.bench]\ndriver = "serial"\nport = "nonsense://"\ncondition = "coated"', "sources.bench.port"),
        ):
            shop.configure(mistake, web=web, source="scan_seconds = 1")
            reload()
            good = shop.config_path.read_text().replace(mistake, "")
            shop.config_path.write_text(good)
            wait_for(lambda named=named: named in shop.json("status")["problems"].get("reload", ""))
            assert shop.invoke("status").exit_code == 1
        shop.export()
        assert shop.wait_for_sheets(2)[-1]["verdict"] == "pass"

        busy.close()
        shop.configure(condition="tolerances = { mean_de00 = 0.01 }", web=web)
        reload()
        status = wait_for(lambda: (found := shop.json("status"))["daemon"]["dashboard"] and found)
        assert status["problems"] == {} and requests.get(status["daemon"]["dashboard"], timeout=30).ok
        shop.export(name="two\nlines.txt")
        assert shop.wait_for_sheets(3)[-1]["verdict"] == "fail"
    assert process.returncode == 0
    wait_for(lambda: "STOPPING=1" in systemd.heard)
    assert "RELOADING=1" in systemd.heard and "STATUS=isis is up" in systemd.heard
    assert {line[:3] for line in shop.log.splitlines()} == {"<3>", "<4>", "<6>"}
    assert "<4>isis: two\\nlines.txt: fail" in shop.log
    assert shop.invoke("status").exit_code == 3
    assert shop.column("SELECT kind FROM alert_history WHERE condition IS NULL") == []


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_full_disk_at_the_start_and_later_loses_nothing(empty_shop):
    shop, unlimited = empty_shop, resource.RLIM_INFINITY

    def limit(size):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, unlimited))

    with shop.daemon(wait=False) as process:
        limit(16_384)
        wait_for(lambda: "; waiting" in shop.log)
        limit(unlimited)
        wait_for(shop.listening)
        shop.export()
        shop.wait_for_sheets(1)
        limit((shop.state / "qcd.db-wal").stat().st_size + 100_000)
        for _ in range(30):
            shop.export(MAGENTA)
        wait_for(lambda: shop.json("status")["sources"]["isis"]["state"] == "down")
        assert shop.column("SELECT count(*) FROM drift")[0] < 31
        limit(unlimited)
        assert len({sheet["file_name"] for sheet in shop.wait_for_sheets(31)}) == 31
        wait_for(shop.listening)
    assert shop.query("SELECT * FROM rejected_files") == []
    assert shop.column("PRAGMA integrity_check") == ["ok"]


def test_what_needs_a_person_exits_2_and_the_rest_is_restarted(empty_shop):
    shop = empty_shop
    shop.configure(web='listen = "0.0.0.0:0"')
    refused = shop.run("run")
    assert refused.returncode == 2 and "web.password" in refused.stderr
    shop.configure()
    shop.state.write_text("in the way")
    assert shop.run("run").returncode == 75
    shop.state.unlink()
    shop.state.mkdir()
    (shop.state / "qcd.db").write_text("not a database" * 100)
    damaged = shop.run("run")
    assert (damaged.returncode, damaged.stderr.count("\n")) == (2, 1) and "qcd restore" in damaged.stderr


def test_sigterm_amid_a_backlog_stores_whole_sheets_and_the_next_start_does_the_rest(shop, running):
    for _ in range(200):
        shop.export()
    with shop.daemon(wait=False) as process:
        shop.wait_for_sheets(1)
    assert process.returncode == 0
    with running(shop):
        sheets = shop.wait_for_sheets(200)
    assert [sheet["file_name"] for sheet in sheets] == sorted(path.name for path in shop.exports.iterdir())


def test_alerts_follow_prints_events_as_they_happen(shop):
    shop.ingest(MAGENTA)
    command = [*QCD, "--config", shop.config_path, "alerts", "follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert "tolerance opened" in follower.stdout.readline()
            shop.invoke("alerts", "close", 1, "--note", "job ended")
            assert any("job ended" in line for line in follower.stdout)
        finally:
            follower.terminate()


@pytest.mark.skipif(sys.platform != "linux", reason="abstract sockets are Linux's")
def test_notify_takes_an_abstract_address_and_leaves_another_process_s_watchdog_alone(monkeypatch):
    name = f"qcd-test-{os.getpid()}"
    for variable, value in (("NOTIFY_SOCKET", f"@{name}"), ("WATCHDOG_USEC", "1"), ("WATCHDOG_PID", "1")):
        monkeypatch.setenv(variable, value)
    with closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as server:
        server.bind(f"\0{name}")
        notifier = Notifier()
        notifier.feed_watchdog()
        notifier.status("ΔE\nREADY=1")
        assert server.recv(100).decode() == "STATUS=ΔE\\nREADY=1"
