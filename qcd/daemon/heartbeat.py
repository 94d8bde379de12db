"""A request to the user's URL while all is well, so that something elsewhere notices when it stops."""

from datetime import timedelta
from urllib.parse import urlsplit

from qcd.alerts.channels import hush
from qcd.alerts.deadline import within
from qcd.config import Heartbeat
from qcd.errors import InputError

_TIMEOUT_SECONDS = 10
RETRY_SECONDS = 30.0


class Pulse:
    """The URL is a secret, so no error quotes it."""

    def __init__(self, settings: Heartbeat) -> None:
        self.period = timedelta(minutes=settings.every_minutes)
        self._url: str | None = None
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

    def beat(self) -> str | None:
        """Why it failed, or None."""
        url = self._url
        try:
            return url and within(2 * _TIMEOUT_SECONDS, lambda: _request(url))
        except TimeoutError:
            return "the server did not finish its answer in time"


def _request(url: str) -> str | None:
    hush("urllib3")
    import requests

    try:
        # Streamed, so that the answer's body is never fetched.
        with requests.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as answer:
            return None if answer.ok else f"the server answered with HTTP status {answer.status_code}"
    except Exception as error:
        return f"the request failed ({type(error).__name__})"
