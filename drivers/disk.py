"""Writes that survive a power cut."""

import os
from pathlib import Path

from qcd.host.files import sync_folder


def write_whole(path: Path, data: bytes) -> None:
    """Afterwards the file has all of `data`; after a crash it has that or what it had before."""
    draft = path.with_name(".draft")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)
