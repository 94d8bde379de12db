"""What a request asks for, checked."""

import re

from flask import request

from qcd.errors import InputError
from qcd.store.selection import Selection

MAX_TEXT = 500


def number(name: str) -> int | None:
    given = request.values.get(name, "").strip()
    return _whole(name, given) if given else None


def numbers(name: str) -> list[int]:
    return [_whole(name, given) for given in request.form.getlist(name)]


def _whole(name: str, given: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,14}", given):
        raise InputError(f"{name} must be a whole number from 1, not {given!r}")
    return int(given)


def page() -> int:
    return number("page") or 1


def word(name: str) -> str | None:
    """A parameter of the address, as opposed to a form's `text`."""
    return request.args.get(name, "").strip() or None


def text(name: str) -> str:
    given = request.form.get(name, "").strip()
    if len(given) > MAX_TEXT:
        raise InputError(f"{name} may have at most {MAX_TEXT} characters")
    return given


def selection(*more: str) -> Selection:
    return Selection.parse(**{name: request.args.get(name) for name in ("condition", "job", "since", "until", *more)})
