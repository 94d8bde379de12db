import pytest

from qcd.config import Source
from qcd.drivers.base import Setup
from qcd.drivers.registry import open_driver
from qcd.simulator.instruments import INSTRUMENTS


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "state" / "spool" / "bench"


@pytest.fixture
def start(spool):
    """Opens drivers, and closes them after the test."""
    opened = []

    def start(driver, stored=None, spool=spool, **keys):
        opened.append(open_driver(Setup("bench", Source(driver=driver, **keys), spool, stored or {})))
        return opened[-1]

    yield start
    for driver in opened:
        driver.close()


@pytest.fixture
def plug_in(tmp_path):
    """Starts a simulated instrument on the port tmp_path / "port"."""
    pytest.importorskip("termios", reason="needs pseudo-terminals")
    plugged = []

    def plug_in(protocol, **settings):
        plugged.append(INSTRUMENTS[protocol](tmp_path / "port", **settings))
        return plugged[-1]

    yield plug_in
    for instrument in plugged:
        instrument.terminal.close()
