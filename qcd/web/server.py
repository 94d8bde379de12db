"""The dashboard's server, on threads of its own beside the daemon's."""

import logging
import secrets
import socket
import threading
from typing import Any

from qcd.config import Config
from qcd.errors import InputError
from qcd.store.database import Database
from qcd.web.addresses import is_loopback, split_address

# Enough that a few slow pages, waiting their turn, leave threads for the press view.
_THREADS = 6
_MAX_BODY_BYTES = 65536
_SEND_BUFFER_BYTES = 131072
_STOP_SECONDS = 5


def check_address(config: Config) -> None:
    """Refuses an address that other machines can reach, unless a password guards it."""
    host, _ = split_address(config.web.listen)
    if config.web.password is not None and not config.web.password.reveal():
        raise InputError("web.password is empty")
    if config.web.password is None and not is_loopback(host):
        raise InputError(f"web.listen = {config.web.listen!r} can be reached from other machines: set web.password")


class Dashboard:
    def __init__(self, config: Config, database: Database) -> None:
        self._config, self._database = config, database
        self._serving: tuple[Any, threading.Thread] | None = None
        self._sockets: dict[int, Any] = {}
        self._stopping = threading.Event()
        self._token = secrets.token_urlsafe()

    def use(self, config: Config) -> None:
        """For the requests from now on. Its address stays."""
        from qcd.web.app import create_app

        check_address(config)
        self._config, self._app = config, create_app(config, self._database, self._token)

    def start(self) -> str:
        """Gives its URL. An unsafe address or a busy port is an InputError."""
        from waitress.server import create_server

        self.use(self._config)
        listener = _listen(self._config.web.listen)
        # waitress reads a file in pieces of this size, and by default each thread would keep megabytes for it.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        # It warns whenever a request waits for a thread, as a page's own files make one do.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            lambda *request: self._app(*request),
            self._sockets,
            sockets=[listener],
            threads=_THREADS,
            ident="qcd",
            max_request_body_size=_MAX_BODY_BYTES,
            # The guard reads X-Forwarded-For, only to count wrong passwords.
            clear_untrusted_proxy_headers=False,
        )
        self._stopping.clear()
        self._serving = server, threading.Thread(target=self._serve, name="dashboard", daemon=True)
        self._serving[1].start()
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def stop(self) -> None:
        """Gives the requests in hand a few seconds, and frees the port. It may be called at any time."""
        if self._serving is None:
            return
        from waitress.wasyncore import close_all

        (server, thread), self._serving = self._serving, None
        server.task_dispatcher.shutdown(timeout=_STOP_SECONDS)
        self._stopping.set()
        server.pull_trigger()
        thread.join(_STOP_SECONDS)
        # Only now, and not on the server's thread: that could close the trigger while it was being pulled.
        close_all(self._sockets)

    def _serve(self) -> None:
        from waitress.wasyncore import loop

        while not self._stopping.is_set():
            loop(use_poll=True, map=self._sockets, count=1)


def _listen(address: str) -> socket.socket:
    host, port = split_address(address)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"the dashboard cannot listen on {address}: {cause}") from None
