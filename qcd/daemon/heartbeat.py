"""A request to the user's URL while all is well, so that something elsewhere notices when it stops."""

import time
from urllib.parse import urlsplit

from qcd.alerts.channels import hush
from qcd.config import Heartbeat
from qcd.errors import InputError

_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = 30.0


class Pulse:
    """The URL is a secret, so no error quotes it."""

    def __init__(self, settings: Heartbeat) -> None:
        self._period, self._due_at = settings.every_minutes * 60, 0.0
        self._url: str | None = None
        self.failure: str | None = None
        try:
            if settings.url is not None:
                self._url = settings.url.reveal()
                parts = urlsplit(self._url)
                if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                    raise ValueError
        except InputError as error:
            raise InputError(f"heartbeat.url: {error}") from None
        except ValueError:
            raise InputError("heartbeat.url must be an http:// or https:// address") from None

    def beat_if_due(self) -> None:
        if self._url is not None and (now := time.monotonic()) >= self._due_at:
            self.failure = _request(self._url)
            self._due_at = now + (min(self._period, _RETRY_SECONDS) if self.failure else self._period)


def _request(url: str) -> str | None:
    hush("urllib3")
    import requests

    try:
        # Streamed, so that the answer's body is never fetched.
        with requests.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as answer:
            return None if answer.ok else f"the server answered with HTTP status {answer.status_code}"
    except Exception as error:
        return f"the request failed ({type(error).__name__})"
