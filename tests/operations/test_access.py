"""A state folder as systemd makes it, used by the service, a member of its group and root."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from qcd.host import presence
from tests.shop import MAGENTA, QCD, Shop, wait_for

SERVICE, MEMBER, STRANGER = 61001, 61002, 61003

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not (shutil.which("setpriv") and shutil.which("sqlite3")),
    reason="acting as other users needs root, setpriv and sqlite3",
)


def as_user(user, *command):
    groups = "--clear-groups" if user == STRANGER else f"--groups={SERVICE}"
    # Python may be installed where only root can read. Writing, which is what is tested, is as for any user.
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"] if command[0] == QCD[0] else []
    return ["setpriv", f"--reuid={user}", f"--regid={user}", groups, *reading, *map(str, command)]


def source_is(state, shop):
    """Without opening the database: root's new -wal file is for a moment not the service's, which it then logs."""
    daemon = presence.look(shop.state)
    return daemon and [source.state for source in daemon.sources.values()] == [state]


@pytest.fixture
def shared_shop():
    if subprocess.run(as_user(SERVICE, QCD[0], "-c", ""), capture_output=True).returncode:
        pytest.skip("this root may not act as other users")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        shop = Shop(Path(folder))
        shop.state.mkdir()
        os.chown(shop.state, SERVICE, SERVICE)
        shop.state.chmod(0o2770)
        yield shop


def test_nobody_locks_the_daemon_out(shared_shop):
    shop = shared_shop
    qcd = [*QCD, "--config", shop.config_path]

    def run(user, *command):
        return subprocess.run(as_user(user, *command), capture_output=True, text=True, umask=0o077, cwd="/")

    def count(user):
        return run(user, "sqlite3", "-readonly", shop.state / "qcd.db", "SELECT count(*) FROM drift").stdout.strip()

    assert shop.run("ingest", shop.export(MAGENTA), umask=0o077).returncode == 0
    assert run(MEMBER, *qcd, "backup").returncode == 0
    assert run(MEMBER, *qcd, "status").returncode == 3
    # A reader that cannot write leaves its -wal and -shm files behind.
    assert (count(MEMBER), count(STRANGER)) == ("1", "")
    with subprocess.Popen(as_user(SERVICE, *qcd, "run"), stderr=subprocess.PIPE, text=True, umask=0o007) as daemon:
        try:
            wait_for(lambda: daemon.poll() is not None or source_is("up", shop))
            shop.export()
            wait_for(lambda: daemon.poll() is not None or count(MEMBER) == "2")
            assert run(MEMBER, *qcd, "status").returncode == 0
        finally:
            daemon.terminate()
        log = daemon.stderr.read()
    assert daemon.returncode == 0 and "ERROR" not in log and "behind" not in log, log
    assert count(MEMBER) == "2"
    assert run(SERVICE, *qcd, "backup").returncode == 0
    for path in shop.state.iterdir():
        assert (path.stat().st_gid, path.stat().st_mode & 0o060) == (SERVICE, 0o060), path

    os.chown(shop.state / "alerts.log", 0, 0)
    fixes = [finding["fix"] for finding in shop.json("doctor") if finding["check"] == "state folder"]
    assert fixes == [f"chown -R {SERVICE}:{SERVICE} {shop.state}"]


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_the_daemon_writes_again_once_a_file_that_it_could_only_read_is_handed_over(shared_shop, suffix):
    shop = shared_shop
    assert shop.run("ingest", shop.export()).returncode == 0
    roots = shop.state / f"qcd.db{suffix}"
    roots.touch()
    roots.chmod(0o640)
    with subprocess.Popen(as_user(SERVICE, *QCD, "--config", shop.config_path, "run"), umask=0o007) as daemon:
        try:
            wait_for(lambda: source_is("down", shop))
            os.chown(roots, SERVICE, SERVICE)
            wait_for(lambda: source_is("up", shop))
            shop.export()
            assert len(shop.wait_for_sheets(2)) == 2
        finally:
            daemon.terminate()
