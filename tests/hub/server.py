"""A throw-away PostgreSQL server on the loopback address, which the tests and the benchmark start for themselves."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
from psycopg.rows import dict_row

from tests.shop import wait_for


def find_programs():
    """Debian keeps them off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def query(url, sql, *parameters):
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as connection:
        cursor = connection.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else cursor.rowcount


class Server:
    def __init__(self, folder, settings):
        self._folder, self._settings, self._programs = folder, settings, find_programs()
        self._password = secrets.token_hex()
        # PostgreSQL refuses to run as root.
        self._options = {"cwd": folder, "user": "nobody" if os.geteuid() == 0 else None}
        if self._options["user"]:
            shutil.chown(folder, "nobody")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "password").write_text(self._password, encoding="utf-8")
        (folder / "password").chmod(0o644)
        options = "-D data -U owner -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run([self._programs / "initdb", *options.split()], check=True, capture_output=True, **self._options)

    def url(self, database):
        return f"postgresql://owner:{self._password}@127.0.0.1:{self.port}/{database}"

    def empty_database(self):
        """Its URL. It is the same one each time, since making one takes hundreds of files."""
        url = self.url("postgres")
        query(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC")
        for role in query(url, "SELECT rolname FROM pg_roles WHERE rolname LIKE 'postgres%'"):
            query(url, f'DROP ROLE "{role["rolname"]}"')
        return url

    def start(self):
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *self._settings]
        command = [self._programs / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with (self._folder / "log").open("ab") as log:
            self._process = psutil.Popen(command, stderr=log, **self._options)
        wait_for(self._answers)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text(encoding="utf-8")
        with suppress(psycopg.OperationalError):
            return query(self.url("postgres"), "SELECT 1")

    def crash(self):
        """With no checkpoint and no goodbye to its clients."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(60)

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def hanging(self):
        """Its connections stay open and new ones are accepted, but nothing is answered."""
        self._process.suspend()
        frozen = [self._process, *self._process.children()]
        try:
            _signal_all(frozen, signal.SIGSTOP)
            yield
        finally:
            _signal_all(frozen, signal.SIGCONT)


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def running(*settings):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), settings)
        server.start()
        try:
            yield server
        finally:
            server.crash()
