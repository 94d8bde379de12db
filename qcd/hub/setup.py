"""The hub's tables, and the roles of its stations and readers."""

import secrets
import socket
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, text

from qcd.errors import InputError
from qcd.hub.connection import Hub, HubUnavailable

REVISION = "0001"

_SECONDS = 3600
# PostgreSQL cuts a longer name short, which could give two stations one role.
_ROLE_BYTES = 63
_VIEWS = "drift, ink_drift, alert_history, job_history, station_status"
_READ = f"SELECT ON hub_version, stations, sheets, jobs, alerts, {_VIEWS}"
# Row-level security narrows these to the station's own rows.
_WRITE = (
    "INSERT, DELETE ON sheets, jobs, alerts",
    "UPDATE (identity, place, seen_at, sent_through, newest_change, newest_token) ON stations",
)


def require_tables(connection: Connection) -> None:
    if not _has_tables(connection):
        raise HubUnavailable("the hub is not set up: its owner must run `qcd hub init`")


def make_tables(connection: Connection) -> None:
    """Makes the tables if they are missing and this role may. Raises HubUnavailable if there are none afterwards."""
    if not _has_tables(connection) and connection.scalar(text("SELECT has_schema_privilege(current_schema, 'CREATE')")):
        from qcd.hub import migrations  # Alembic is slow to import

        if connection.scalar(text("SHOW server_encoding")) != "UTF8":
            raise HubUnavailable("the hub's database is not UTF-8: make it with createdb -E UTF8 -T template0")
        # Alembic looks again, once any other who makes them has finished.
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('qcd hub'))"))
        migrations.upgrade(connection)
    require_tables(connection)


def _has_tables(connection: Connection) -> bool:
    if not connection.scalar(text("SELECT count(*) FROM pg_tables WHERE tablename = 'hub_version'")):
        return False
    if (found := connection.scalar(text("SELECT version_num FROM hub_version"))) != REVISION:
        raise HubUnavailable(f"the hub was set up by a newer qcd (revision {found}): upgrade qcd here")
    return True


def initialise(hub: Hub) -> None:
    with hub.transaction(_SECONDS) as connection:
        make_tables(connection)


def add(hub: Hub, name: str, reader: bool = False, renew: bool = False) -> str:
    """Makes a role with a new password, and gives its URL. With `renew`, the role may be there already."""
    password = secrets.token_urlsafe(24)
    with hub.transaction(_SECONDS) as connection:
        require_tables(connection)
        role, driver = _role(connection, name, reader), _driver(connection)
        exists = _exists(connection, role)
        if exists and not renew:
            raise InputError(f"the hub has {name} already: choose another name, or give --new-password")
        # Hashed here, so that the server's log never holds the password.
        hashed = driver.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
        _about_role(connection, f"{'ALTER' if exists else 'CREATE'} ROLE {{}} LOGIN PASSWORD '{hashed}'", role)
        for rights in (_READ, *(() if reader else _WRITE)):
            _about_role(connection, f"GRANT {rights} TO {{}}", role)
        if not reader:
            enrol = (
                "INSERT INTO stations (name, role) VALUES (:name, :role) ON CONFLICT (name) DO UPDATE SET role = :role"
            )
            connection.execute(text(enrol), {"name": name, "role": role})
        host, port, database = hub.url.host or socket.gethostname(), driver.info.port, driver.info.dbname
    # Not SQLAlchemy's rendering, which leaves spaces that other clients refuse.
    return f"postgresql://{quote(role)}:{password}@{f'[{host}]' if ':' in host else host}:{port}/{quote(database)}"


def remove(hub: Hub, name: str, reader: bool = False) -> None:
    """Removes a role, and for a station all that it has sent."""
    with hub.transaction(_SECONDS) as connection:
        require_tables(connection)
        forget = text("DELETE FROM stations WHERE name = :name")
        had_rows = not reader and connection.execute(forget, {"name": name}).rowcount
        if _exists(connection, role := _role(connection, name, reader)):
            for rights in (_READ, *_WRITE):
                _about_role(connection, f"REVOKE {rights} FROM {{}}", role)
            _about_role(connection, "DROP ROLE {}", role)
        elif not had_rows:
            raise InputError(f"the hub has no {'reader' if reader else 'station'} {name!r}")


def _role(connection: Connection, name: str, reader: bool) -> str:
    """Roles belong to the whole server, which may hold several hubs."""
    role = f"{_driver(connection).info.dbname}_{'reader' if reader else 'station'}_{name}"
    if len(role.encode()) > _ROLE_BYTES:
        raise InputError(f"the name {name!r} is too long for a database role")
    return role


def _exists(connection: Connection, role: str) -> bool:
    return bool(connection.scalar(text("SELECT count(*) FROM pg_roles WHERE rolname = :role"), {"role": role}))


def _about_role(connection: Connection, statement: str, role: str) -> None:
    """These statements take no parameters, so the name is quoted into the place of {}."""
    connection.exec_driver_sql(statement.format(connection.dialect.identifier_preparer.quote_identifier(role)))


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection
