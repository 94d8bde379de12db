"""Typed results that the commands, the pages and the Python API share."""

from datetime import datetime
from typing import Any

import msgspec


def plain(record: object) -> dict[str, Any]:
    """As the JSON API has it, but that times stay times."""
    values: dict[str, Any] = msgspec.to_builtins(record, builtin_types=(datetime,))
    return values
