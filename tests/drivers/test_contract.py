"""What the intake relies on, for every driver and protocol, and for one from another package."""

import threading
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from qcd import formats
from qcd.drivers.registry import driver_names
from qcd.errors import InputError
from tests.drivers.helpers import collect, listening, names, reading_of, ready, sheet, until, write_layout

PLUGIN = """
import threading
from qcd.drivers.base import Arrival, Health

class Mailbox:
    def __init__(self, setup):
        self.folder = setup.source.options["folder"]
        self.seen = dict(setup.stored)
        self.woken = threading.Event()

    def poll(self, timeout):
        new = [path for path in sorted(self.folder.glob("*.txt")) if path.name not in self.seen]
        if not new and self.woken.wait(timeout):
            self.woken.clear()
        self.seen.update({path.name: "1" for path in new})
        return [Arrival(path.name, "1", path.stat().st_mtime, final=True) for path in new]

    def read(self, arrival):
        return (self.folder / arrival.name).read_bytes()

    def release(self, arrival):
        (self.folder / arrival.name).unlink(missing_ok=True)

    def health(self):
        return Health(True) if self.folder.is_dir() else Health(False, "no mailbox")

    def wake(self):
        self.woken.set()

    def close(self):
        pass
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    site = tmp_path / "site"
    (info := site / "qcd_mailbox-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: qcd-mailbox\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[qcd.drivers]\nmailbox = qcd_mailbox:Mailbox\nbroken = qcd_absent:Driver\n")
    (site / "qcd_mailbox.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(site)


@pytest.fixture(params=["folder", "mailbox", "cgats", "lines", "dtp41", "spectrolino"])
def rig(request, tmp_path, start):
    """`connect` makes the source exist, `open` starts its driver, and `send` measures a sheet."""
    kind, folder, numbers = request.param, tmp_path / "exports", count()
    if kind in ("folder", "mailbox"):
        request.getfixturevalue("plugin")
        keys = {"path": folder, "scan_seconds": 0.05, "options": {"folder": folder}}

        def send(reading):
            (folder / "draft.tmp").write_bytes(formats.write_cgats(reading))
            (folder / "draft.tmp").rename(folder / f"{next(numbers)}.txt")

        return SimpleNamespace(connect=folder.mkdir, send=send, open=lambda stored=None: start(kind, stored, **keys))
    plug_in, plugged = request.getfixturevalue("plug_in"), []
    keys = {"port": str(tmp_path / "port"), "protocol": kind, "layout": write_layout(tmp_path / "layout.txt")}
    return SimpleNamespace(
        connect=lambda: plugged.append(plug_in(kind)),
        send=lambda reading: plugged[0].measure(reading),
        open=lambda stored=None: start("serial", stored, **keys),
    )


def visible(reading):
    return reading.spectra[:, (reading.wavelengths >= 400) & (reading.wavelengths <= 700)]


def test_a_source_that_is_absent_is_a_fault_until_it_comes(rig):
    driver = rig.open()
    assert until(lambda: driver.health().fault, driver) == []
    assert not driver.health().listening
    rig.connect()
    listening(driver)
    assert driver.health().fault is None


def test_each_sheet_arrives_once_and_in_order(rig, spool):
    rig.connect()
    ready(driver := rig.open(), spool)
    for number in range(3):
        rig.send(sheet(number))
    arrivals = collect(driver, 3)
    assert len(set(names(arrivals))) == 3
    for number, arrival in enumerate(arrivals):
        assert arrival.partial is None
        np.testing.assert_allclose(visible(reading_of(driver, arrival)), visible(sheet(number)), atol=6e-5)
        driver.release(arrival)
    rig.send(sheet(3))
    (last,) = collect(driver)
    assert last.name not in names(arrivals)


def test_a_restart_brings_back_only_what_was_not_stored(rig, spool):
    rig.connect()
    ready(driver := rig.open(), spool)
    rig.send(sheet(0))
    rig.send(sheet(1))
    stored, waiting = collect(driver, 2)
    data = driver.read(waiting)
    driver.release(stored)
    driver.close()
    driver = rig.open({stored.name: stored.stamp})
    (again,) = driver.poll(0)
    assert (again.name, again.stamp) == (waiting.name, waiting.stamp)
    assert driver.read(waiting) == data


def test_wake_ends_a_poll_and_close_ends_every_thread(rig):
    rig.connect()
    before = set(threading.enumerate())
    listening(driver := rig.open())
    polling = threading.Thread(target=driver.poll, args=[600], daemon=True)
    polling.start()
    driver.wake()
    polling.join(10)
    driver.close()
    # watchdog keeps one inotify thread for the whole process.
    assert [t for t in set(threading.enumerate()) - before if type(t).__name__ != "InotifyFD"] == []


def test_the_registry_names_the_nearest_driver_and_a_broken_one(plugin, start):
    assert {"folder", "serial", "mailbox"} <= set(driver_names())
    with pytest.raises(InputError, match=r"no driver 'seriel'.*'serial'"):
        start("seriel")
    with pytest.raises(InputError, match=r"cannot load.*qcd_absent"):
        start("broken")
