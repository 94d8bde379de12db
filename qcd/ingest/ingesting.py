"""Files and folders given once, on the daemon's own path."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

from qcd.drivers.exports import list_files
from qcd.ingest.documents import Origin, Placing, load, parse
from qcd.ingest.ordering import in_measuring_order
from qcd.ingest.pipeline import Pipeline, Receipt

# Enough for a usual header and a row or two.
_HEAD_BYTES = 3_000

Given = tuple[Origin, str, Path]


def ingest_paths(pipeline: Pipeline, placing: Placing, paths: Sequence[Path]) -> Iterator[Receipt]:
    if placing.layout is not None:
        pipeline.judge.layout(placing.layout)
    given = [file for path in paths for file in _files(placing, path)]
    waiting = []
    for batch in in_measuring_order(given, lambda file: load(*file), _peek):
        for receipt in pipeline.store([document for _, document in batch], backlog=True):
            if receipt.result == "waiting":
                waiting.append(receipt)
            else:
                yield receipt
    # No other file will come, so there is no grace to wait out.
    held = {receipt.sheet_id: receipt for receipt in pipeline.settle({receipt.sheet_id for receipt in waiting})}
    for receipt in waiting:
        yield held.pop(receipt.sheet_id, Receipt(receipt.file_name, "kept", receipt.sheet_id))
    with pipeline.ledger.entry() as book:
        book.remind()


def _files(placing: Placing, path: Path) -> Iterator[Given]:
    folder = (path if path.is_dir() else path.parent).resolve()
    origin_of = cache(placing.origin)
    for file in list_files(folder, [placing.config.state_dir]) if path.is_dir() else [folder / path.name]:
        origin, root = origin_of(file.parent)
        yield origin, file.relative_to(root or folder).as_posix(), file


def _peek(given: Given) -> datetime | None:
    """The time in a file's header, where its first rows can be read without the rest."""
    origin, name, path = given
    try:
        with path.open("rb") as file:
            return parse(origin, name, file.read(_HEAD_BYTES), partial="only its start was read").measured_at
    except OSError:
        return None
