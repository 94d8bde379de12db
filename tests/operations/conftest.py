import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from qcd.daemon import delivery, intake, schedule, service
from tests.shop import wait_for


@pytest.fixture
def running(monkeypatch):
    """`with running(shop) as daemon`: the real daemon on a thread, with its waits shortened."""
    monkeypatch.setattr(schedule, "TURN_SECONDS", 0.1)
    monkeypatch.setattr(service, "_TICK_SECONDS", 0.05)
    monkeypatch.setattr(intake, "_POLL_SECONDS", 0.1)
    for name, seconds in (("_POLL_SECONDS", 0.05), ("FIRST_RETRY_SECONDS", 0.02), ("LONGEST_RETRY_SECONDS", 0.2)):
        monkeypatch.setattr(delivery, name, seconds)

    @contextmanager
    def run(shop, web=None):
        started = service.Daemon(lambda: shop.config, web)
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(started.run)
            try:
                wait_for(lambda: started.ready.is_set() or ended.done())
                if ended.done():
                    ended.result()
                yield started
            finally:
                started.stop_asked = True
        ended.result()

    return run


@pytest.fixture
def systemd():
    """A socket in the part of systemd's: its `address`, and the lines that were `heard`."""

    class Listener:
        def __init__(self, address):
            self.address, self.heard = address, []

        def listen(self):
            while message := server.recv(4096):
                self.heard += message.decode().split("\n")

    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        listener = Listener(f"{folder}/notify")
        server.bind(listener.address)
        thread = threading.Thread(target=listener.listen, daemon=True)
        thread.start()
        yield listener
        server.sendto(b"", listener.address)
        thread.join()
