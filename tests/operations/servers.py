"""A webhook and a mail server on the loopback address, which the tests and the benchmarks start for themselves."""

import email
import email.policy
import json
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


def channel(name, url, more=""):
    return f'[channels.{name}]\nurl = "{url}"\n{more}\n'


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(message)

    def do_GET(self):
        self._answer({"path": self.path})

    def _answer(self, message):
        status = self.server.status(message)
        (self.server.accepted if status == 200 else self.server.refused).append(message)
        self.send_response(status)
        while self.server.trickling:
            self.send_header("X-Wait", "1")
            self.flush_headers()
            time.sleep(0.05)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook(status=lambda message: 200):
    """Its `status` may be replaced at any time. `accepted` and `refused` hold what came."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.status, server.accepted, server.refused = status, [], []
        server.trickling = False
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Mailbox(list):
    refused = ()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_server():
    """Gives its Apprise URL and the mails."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mails = _Mailbox()
    controller = Controller(mails, hostname="127.0.0.1", port=port)
    controller.start()
    try:
        yield f"mailto://127.0.0.1:{port}?from=qcd@example.com&to=press@example.com", mails
    finally:
        controller.stop()


@contextmanager
def refusing_address():
    """A port of our own that nothing listens on."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"
