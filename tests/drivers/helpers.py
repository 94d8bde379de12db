import time
from functools import cache

from qcd import formats
from qcd.drivers import calibration
from qcd.sheet import Reading
from qcd.simulator.layouts import strip
from qcd.simulator.press import Press

PATCHES = 6


@cache
def sheet(number=0, patches=PATCHES):
    return Press(number).pull(strip()[:patches])


def write_layout(path, patches=PATCHES):
    path.write_bytes(formats.write_cgats(Reading(sheet(0, patches).ids, tones=strip()[:patches])))
    return path


def collect(driver, count=1, seconds=10):
    arrivals, deadline = [], time.monotonic() + seconds
    while len(arrivals) < count:
        assert time.monotonic() < deadline, f"{len(arrivals)} of {count} arrived; {driver.health()}"
        arrivals += driver.poll(0.05)
    return arrivals


def until(condition, driver=None, seconds=10):
    """Waits for the condition, and returns whatever the driver reported meanwhile."""
    arrivals, deadline = [], time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, driver and driver.health()
        arrivals += driver.poll(0.01) if driver else time.sleep(0.01) or []
    return arrivals


def listening(driver):
    return until(lambda: driver.health().listening, driver)


def ready(driver, spool):
    """Listening, and calibrated if it asks for that."""
    listening(driver)
    if driver.health().instrument_fault:
        calibration.ask(spool)


def reading_of(driver, arrival):
    return formats.read(driver.read(arrival), arrival.name)[0]


def is_spooled(spool, data):
    try:
        return any(path.read_bytes().endswith(data) for path in spool.glob("*.save"))
    except OSError:  # The driver is replacing one.
        return False


def names(arrivals):
    return [arrival.name for arrival in arrivals]
