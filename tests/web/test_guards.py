"""Addresses, hosts, passwords and cross-site requests, on servers that the tests start."""

import json
import re
import socket
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from waitress.trigger import trigger
from werkzeug.datastructures import Authorization

from qcd.config import Config, Secret, Web
from qcd.errors import InputError
from qcd.web.guards import WRONG_PASSWORDS_A_MINUTE
from qcd.web.server import Dashboard, check_address
from tests.shop import QCD
from tests.web.conftest import FREE_PORT


@pytest.mark.parametrize("listen", ["127.0.0.1:8765", "localhost:80", "[::1]:0"])
def test_loopback_needs_no_password(listen):
    assert check_address(Config(web=Web(listen=listen))) is None


@pytest.mark.parametrize("listen", ["0.0.0.0:8765", "[::]:8765", "192.0.2.7:8765", "press.example:8765", "0:8765"])
def test_any_other_address_needs_a_password(listen):
    with pytest.raises(InputError, match=r"set web\.password"):
        check_address(Config(web=Web(listen=listen)))
    with pytest.raises(InputError, match="empty"):
        check_address(Config(web=Web(listen=listen, password=Secret(value=""))))
    check_address(Config(web=Web(listen=listen, password=Secret(value="x"))))


@pytest.mark.parametrize("listen", ["8765", ":8765", "127.0.0.1", "127.0.0.1:99999", "http://127.0.0.1:8765"])
def test_a_malformed_address_is_named(listen):
    with pytest.raises(InputError, match="a host and a port"):
        check_address(Config(web=Web(listen=listen)))


def test_a_busy_port_is_reported_and_a_stopped_dashboard_frees_its_own(shop, database_of):
    database = database_of(shop)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        shop.configure(web=f'listen = "127.0.0.1:{port}"')
        dashboard = Dashboard(shop.config, database)
        with pytest.raises(InputError, match=f"cannot listen on 127.0.0.1:{port}: Address already in use"):
            dashboard.start()
        dashboard.stop()
    for _ in range(2):
        with urlopen(dashboard.start()) as answer:
            assert answer.status == 200
        dashboard.stop()


def test_a_stop_is_clean_when_a_request_has_just_woken_the_server(shop, database_of, monkeypatch):
    shop.configure(web=FREE_PORT)
    dashboard = Dashboard(shop.config, database_of(shop))
    address = urlsplit(dashboard.start())
    wake = trigger._physical_pull

    def wake_second(self):
        """As on a busy machine: the server acts on a finished request's call before this one is made."""
        wake(self)
        time.sleep(0.2)
        wake(self)

    monkeypatch.setattr(trigger, "_physical_pull", wake_second)
    dashboard.stop()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address.hostname, address.port))


def test_the_dashboard_runs_alone(week):
    week.configure(web=FREE_PORT)
    command = [*QCD, "--config", week.config_path, "dashboard", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert urlsplit(url).hostname == "127.0.0.1"
            with urlopen(url) as answer:
                assert b"The daemon is not running" in answer.read()
        finally:
            process.terminate()
    assert process.returncode == 0


def test_alone_it_needs_a_database(empty_shop):
    with pytest.raises(InputError, match="no database"):
        empty_shop.invoke("dashboard", "--listen", "127.0.0.1:0")


def test_only_its_own_host_names_are_answered(shop, client_of):
    shop.configure(web='hosts = ["Press.example"]')
    client = client_of(shop)
    for host in ("localhost:8765", "127.0.0.1", "[::1]:8765", "press.example:443"):
        assert client.get("/api/press", headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1@other.example", "192.0.2.7"):
        for path in ("/", "/api/press", "/metrics", "/healthz", "/press/live"):
            assert client.get(path, headers={"Host": host}).status_code == 400


def test_a_password_guards_all_but_the_health_check(week, client_of):
    week.configure(web='listen = "0.0.0.0:8765"\npassword = "grün"')
    client = client_of(week)
    for path in ("/", "/api/press", "/press/live", "/metrics", "/files/1/raw", "/report?sheet=1"):
        refused = client.get(path)
        assert (refused.status_code, refused.www_authenticate.type) == (401, "basic")
        assert client.get(path, auth=("anyone", "grün"), headers={"Host": "192.0.2.7:8765"}).status_code == 200
    assert client.get("/healthz").json == {"status": "stopped"}
    client = client.application.test_client()
    guesses = [client.get("/", auth=("anyone", "grun")).status_code for _ in range(WRONG_PASSWORDS_A_MINUTE + 1)]
    assert guesses == [401] * WRONG_PASSWORDS_A_MINUTE + [429]
    assert client.get("/", auth=("a", "grün"), environ_base={"REMOTE_ADDR": "192.0.2.8"}).status_code == 200


@pytest.mark.parametrize("forwards_the_address", [True, False])
def test_behind_a_proxy_wrong_passwords_lock_out_only_their_sender(shop, serve, forwards_the_address):
    shop.configure(web='password = "secret"')
    url = serve(shop)

    def status(person, password):
        name = "operator" if forwards_the_address else f"person {person}"
        headers = {"Authorization": Authorization("basic", {"username": name, "password": password}).to_header()}
        headers |= {"X-Forwarded-For": f"192.0.2.{person}"} if forwards_the_address else {}
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("GET", "/jobs", headers=headers)
            return connection.getresponse().status

    assert {status(1, "wrong") for _ in range(WRONG_PASSWORDS_A_MINUTE)} == {401}
    assert (status(1, "secret"), status(2, "secret")) == (429, 200)
    # Posing as many people buys only a few more guesses.
    assert [status(person, "wrong") for person in range(3, 63)].count(401) == 50


def test_a_signed_in_browser_is_not_locked_out_by_others_at_its_address(shop, client_of):
    shop.configure(web='password = "secret"')
    screen = client_of(shop)
    other = screen.application.test_client()
    assert screen.get("/jobs", auth=("press", "secret")).status_code == 200
    assert [other.get("/jobs", auth=("press", "x")).status_code for _ in range(11)][-1] == 429
    assert screen.get("/jobs", auth=("press", "secret")).status_code == 200
    assert [screen.get("/jobs", auth=("press", "x")).status_code for _ in range(2)] == [401, 429]


def test_every_action_needs_the_token_and_its_own_origin(week, client_of, submit):
    client = client_of(week)
    rules = [rule.rule for rule in client.application.url_map.iter_rules() if "POST" in rule.methods]
    assert len(rules) >= 16
    for path in (re.sub("<.*>", "4", rule) for rule in rules):
        assert client.get(path).status_code == 405
        assert client.post(path, data={"version": 1, "note": "x"}).status_code == 403
        assert submit(client, path, token="é").status_code == 403
        for origin in ("http://other.example", "http://localhost:9", "null"):
            client.environ_base["HTTP_ORIGIN"] = origin
            assert submit(client, path, version=1, note="x").status_code == 403
        del client.environ_base["HTTP_ORIGIN"]
    assert week.column("SELECT sheet_id FROM drift WHERE is_ok_sheet") == [3]


def test_pages_run_only_their_own_scripts_and_cannot_be_framed(week, client_of):
    policy = client_of(week).get("/").headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))


def test_a_raw_file_is_a_download_and_never_a_page(shop, client_of):
    (shop.exports / "seite ä.html").write_bytes(b"<script>alert(1)</script>")
    shop.json("ingest", shop.exports / "seite ä.html")
    answer = client_of(shop).get("/files/1/raw")
    assert answer.data == b"<script>alert(1)</script>"
    assert answer.mimetype == "application/octet-stream"
    assert answer.headers["Content-Disposition"].startswith("attachment")
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
