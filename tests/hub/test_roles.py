import psycopg
import pytest

from qcd.errors import InputError
from qcd.hub.connection import Hub, HubUnavailable
from tests.hub.server import query
from tests.shop import MAGENTA

WRITES = (
    "DELETE FROM sheets WHERE station = 'leeds'",
    "DELETE FROM jobs WHERE station = 'leeds'",
    "DELETE FROM alerts WHERE station = 'leeds'",
    "DELETE FROM drift",
    "DELETE FROM stations",
    "UPDATE alert_history SET message = ''",
    "UPDATE sheets SET verdict = 'pass'",
    "UPDATE stations SET role = current_user",
    "UPDATE stations SET sent_through = 0 WHERE name = 'leeds'",
    "UPDATE hub_version SET version_num = '9'",
    "INSERT INTO stations (name, role) VALUES ('new', current_user)",
    "INSERT INTO alerts (station, alert_id) VALUES ('leeds', 99)",
    "INSERT INTO jobs (station, name, condition, stage) VALUES ('leeds', 'a', 'b', 'c')",
    "INSERT INTO sheets (station, sheet_id, ink_figures, sent_through) VALUES ('leeds', 99, '[]', 0)",
    "TRUNCATE sheets",
)


def rows_written(url, statement):
    try:
        return query(url, statement)
    except psycopg.errors.InsufficientPrivilege:
        return 0


@pytest.mark.parametrize("kind", [(), ("--reader",)], ids=["station", "reader"])
def test_a_role_reads_all_and_writes_no_row_of_another(leeds, hub_url, kind):
    leeds.pull("4711", None, MAGENTA)
    leeds.sync()
    url = leeds.json("hub", "add", "York 2", *kind, "--url", hub_url)["url"]
    assert query(url, "SELECT count(*) FROM drift") == [{"count": 2}]
    assert [statement for statement in WRITES if rows_written(url, statement)] == []
    assert leeds.rows_at_hub() == leeds.own_rows()

    leeds.url = url
    leeds.configure()
    with pytest.raises(HubUnavailable, match="does not let this role write as the station leeds"):
        leeds.sync()
    leeds.json("hub", "remove", "York 2", *kind, "--yes", "--url", hub_url)
    with pytest.raises(HubUnavailable, match="password authentication failed"):
        leeds.sync()


def test_a_name_is_given_once_and_its_password_can_be_renewed(leeds, hub_url):
    leeds.pull("4711", None)
    leeds.sync()
    with pytest.raises(InputError, match="has leeds already"):
        leeds.json("hub", "add", "leeds", "--url", hub_url)
    leeds.url = leeds.json("hub", "add", "leeds", "--new-password", "--url", hub_url)["url"]
    with pytest.raises(HubUnavailable, match="password authentication failed"):
        leeds.sync()
    leeds.configure()
    leeds.sync_and_compare()
    leeds.json("hub", "remove", "leeds", "--yes", "--url", hub_url)
    assert not any(leeds.rows_at_hub().values())


def test_an_owner_needs_no_superuser(empty_shop, server):
    query(server.url("postgres"), "CREATE ROLE manager LOGIN CREATEROLE PASSWORD 'x'")
    query(server.url("postgres"), "CREATE DATABASE managed OWNER manager")
    url = f"postgresql://manager:x@127.0.0.1:{server.port}/managed"
    with pytest.raises(HubUnavailable, match="qcd hub init"):
        empty_shop.json("hub", "status", "--url", url)
    for command in (["init"], ["init"], ["add", "leeds"], ["add", "york"], ["remove", "york", "--yes"]):
        empty_shop.json("hub", *command, "--url", url)
    assert query(url, "SELECT station FROM station_status") == [{"station": "leeds"}]


def test_a_newer_hub_is_left_alone(leeds, hub_url):
    query(hub_url, "UPDATE hub_version SET version_num = '0099'")
    with pytest.raises(HubUnavailable, match="newer qcd"):
        leeds.sync()


@pytest.mark.parametrize(
    "url", ["secret", "mysql://u:secret@h/d", "postgresql://u:my@secret@h/d", "postgresql://u:secret/d"]
)
def test_a_bad_url_is_refused_and_not_quoted(url):
    with pytest.raises(InputError, match="postgresql://user") as raised:
        Hub(url)
    assert "secret" not in str(raised.value)


def test_a_port_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="host or port"):
        Hub("postgresql:///qcd?host=localhost&port=abc")
