"""What every request must pass (Host, password, origin), and the headers that every answer carries."""

import secrets
import time
from collections import deque
from typing import NamedTuple

from flask import Flask, Response, abort, request, session
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from qcd.config import Web
from qcd.web.addresses import is_loopback, is_own_host

WRONG_PASSWORDS_A_MINUTE = 10

# A guesser can claim to be many clients, so all those behind one address share this limit too.
_WRONG_THROUGH_A_PROXY = 60
_REMEMBERED_FAILURES = 10_000
# plotly.js writes its own styles, and a heat map as an image. Scripts come only from this server.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Failure(NamedTuple):
    address: str | None
    client: str | None
    at: float


class Guard:
    def __init__(self, web: Web, token: str) -> None:
        self._web = web
        self._password = None if web.password is None else web.password.reveal()
        self._failures: deque[_Failure] = deque(maxlen=_REMEMBERED_FAILURES)
        self._token = token

    def protect(self, app: Flask) -> None:
        for check in (self._check_host, self._check_password, self._check_origin):
            app.before_request(check)
        app.after_request(_add_headers)

    def _check_host(self) -> None:
        if not is_own_host(self._web, request.headers.get("Host", "")):
            abort(400, "The dashboard does not answer to this host name. If it should, add the name to web.hosts.")

    def _check_password(self) -> None:
        if self._password is None or request.endpoint == "health":
            return
        given = request.authorization
        # A browser that has given the right password is not locked out by the mistakes of others at its address.
        if not session.get("signed_in"):
            self._check_failures()
        if given is None or not _same(given.password or "", self._password):
            if given is not None:
                self._failures.append(_Failure(request.remote_addr, _client(), time.monotonic()))
                session.pop("signed_in", None)
            raise _ask_to_sign_in()
        if request.method == "POST" and not (given.username or "").strip():
            raise _ask_to_sign_in()
        if "signed_in" not in session:
            session["signed_in"] = True

    def _check_failures(self) -> None:
        since = time.monotonic() - 60
        clients = [f.client for f in self._failures.copy() if f.address == request.remote_addr and f.at > since]
        if clients.count(_client()) >= WRONG_PASSWORDS_A_MINUTE or len(clients) >= _WRONG_THROUGH_A_PROXY:
            abort(429, "Too many wrong passwords. Try again in a minute.")

    def _check_origin(self) -> None:
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return
        host = request.headers["Host"]
        if request.origin is not None and request.origin.partition("://")[2].lower() != host.lower():
            abort(403, "This action came from another site, so nothing was changed.")
        if not _same(request.form.get("token", ""), self._token):
            abort(403, "This form is not from the running dashboard, so nothing was changed. Reload its page.")


def _client() -> str | None:
    """Tells apart those behind a proxy on this machine: by the address that it adds, or else by their names."""
    if not is_loopback(request.remote_addr or ""):
        return None
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    return forwarded or (request.authorization and request.authorization.username) or None


def _ask_to_sign_in() -> Unauthorized:
    challenge = WWWAuthenticate("basic", {"realm": "qcd", "charset": "UTF-8"})
    return Unauthorized("Give your own name, and the dashboard's password.", www_authenticate=challenge)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
