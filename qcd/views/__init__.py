"""Typed results that the commands, the pages and the Python API share."""

from datetime import datetime
from typing import Any

import msgspec


def plain(record: object) -> dict[str, Any]:
    """A record's fields as the JSON API gives them, except that times stay datetimes."""
    values: dict[str, Any] = msgspec.to_builtins(record, builtin_types=(datetime,))
    return values
