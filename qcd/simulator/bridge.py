"""The instrument's end of a serial cable that leads to a network bridge on this machine. It works on any system."""

import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from qcd.errors import InputError


class Bridge:
    def __init__(self, receive: Callable[[bytes], None], tcp_port: int = 0, baud: int = 9600) -> None:
        """0 takes any free port. Like a real bridge, it stays at `baud` whatever passes through it."""
        try:
            self._server = socket.create_server(("127.0.0.1", tcp_port))
        except OSError as error:
            raise InputError(f"cannot listen on port {tcp_port}: {error.strerror}") from None
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._receive, self._baud = receive, baud
        self._connection: socket.socket | None = None
        self._sending = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="simulated instrument", daemon=True)
        self._thread.start()

    def is_open(self) -> bool:
        return self._connection is not None

    def is_at(self, baud: int) -> bool:
        return baud == self._baud

    def send(self, data: bytes) -> None:
        """As on a real cable, what nobody listens to is lost."""
        with self._sending, suppress(OSError):
            if (connection := self._connection) is not None:
                connection.sendall(data)

    def close(self) -> None:
        """Pulls the plug."""
        self._closing.set()
        self._thread.join()

    def _listen(self) -> None:
        with self._server:
            while self._is_readable(self._server):
                with suppress(OSError), self._server.accept()[0] as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._connection = connection
                    while self._is_readable(connection) and (data := connection.recv(4096)):
                        self._receive(data)
                self._connection = None

    def _is_readable(self, end: socket.socket) -> bool:
        """Waits until it is. False once the plug is pulled."""
        while not self._closing.is_set():
            if select.select([end], [], [], 0.05)[0]:
                return True
        return False
