"""Text and times as people type them and are shown them."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from qcd.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def read_text(path: Path, what: str) -> str:
    """A file that a person wrote. `what` stands before its path in an error, as in "the configuration"."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it again, with UTF-8 as its encoding") from None


def printable(text: str) -> str:
    """One line that cannot steer a terminal or forge a log entry: control characters are spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def instrument_text(model: str | None, serial_number: str | None, backing: str | None) -> str:
    return " ".join(filter(None, (model, serial_number, backing and f"on {backing} backing")))


def parse_time(text: str, now: datetime, ahead: bool = False) -> datetime:
    """An ISO 8601 time, in the machine's zone if it has none; or a span such as 90m, 2h, 7d or 4w from now."""
    try:
        if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
            return now + timedelta(seconds=float(span[1]) * _SECONDS[span[2]] * (1 if ahead else -1))
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is neither a time such as 2027-03-01T06:00 nor a span such as 7d") from None


def has_passed(period: timedelta, since: datetime | None, now: datetime) -> bool:
    """A `since` in the future means that the clock was put back, which must not stall what is due."""
    return since is None or not timedelta(0) <= now - since < period
