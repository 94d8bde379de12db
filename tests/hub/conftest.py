import os
import sys

import pytest

from tests.hub import server as postgresql
from tests.hub.stations import Station


@pytest.fixture(scope="session")
def server():
    if sys.platform == "win32" or not postgresql.find_programs():
        assert "QCD_TEST_NEEDS_POSTGRESQL" not in os.environ
        pytest.skip("the hub's tests need PostgreSQL's server programs, such as Debian's package postgresql")
    with postgresql.running("fsync=off") as started:
        yield started


@pytest.fixture
def hub_url(server):
    """Of an empty database, for its owner."""
    return server.empty_database()


@pytest.fixture
def new_station(hub_url, tmp_path, _trained_shop):
    """`new_station(name)`: a trained shop that forwards to the hub, with a role of its own."""

    def make(name):
        return Station(tmp_path / name, name, hub_url).copy_state(_trained_shop).enrol()

    return make


@pytest.fixture
def leeds(new_station):
    return new_station("leeds")
