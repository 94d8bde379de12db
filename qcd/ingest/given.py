"""Files and folders given once, on the daemon's own path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from qcd.config import Config, Source
from qcd.drivers.archive import as_exported
from qcd.drivers.exports import list_files
from qcd.errors import InputError
from qcd.ingest.documents import Document, Origin, load
from qcd.ingest.in_bulk import Found, is_bulk, store_in_bulk
from qcd.ingest.ordering import in_measuring_order
from qcd.ingest.pipeline import Pipeline, Receipt
from qcd.terms import Unjudged


@dataclass(frozen=True)
class GivenFiles:
    """What the command line says about its files. A file in a source's folder or archive has its settings."""

    config: Config
    condition: str | None = None
    layout: Path | None = None

    def origin(self, folder: Path) -> tuple[Origin, Path | None]:
        """For the files in `folder`: their origin, and its own folder or archive if it is a configured source."""
        folder = folder.resolve()
        name, source, root = "ingest", Source(driver="folder"), None
        for key, configured in self.config.sources.items():
            if configured.path is not None and folder.is_relative_to(configured.path.resolve()):
                name, source, root = key, configured, configured.path.resolve()
        archives = {key: each.archive.resolve() for key, each in self.config.sources.items() if each.archive}
        keepers = [key for key, archive in archives.items() if folder.is_relative_to(archive)]
        # An archive that is shared does not say whose a file was. One that holds the export folder is not meant.
        if len(keepers) == 1 and (root is None or archives[keepers[0]].is_relative_to(root)):
            name, source, root = keepers[0], self.config.sources[keepers[0]], archives[keepers[0]]
        told: dict[str, object] = {} if self.layout is None else {"layout": self.layout}
        if self.condition is not None or root is None:
            told["condition"] = self.config.condition_named(self.condition)
        # The routes stay, since they also tell a reference strip from production.
        routes = tuple(route.with_changes(**told) for route in source.routes)
        return Origin(name, source.with_changes(routes=routes, **told)), root

    def load(self, path: Path) -> Document:
        """One file that has measurements, or an error that names it."""
        origin, root = self.origin(path.parent)
        name = _name(origin, path.parent.resolve() / path.name, root) if root else path.name
        document = load(origin, name, path)
        if document.problem:
            raise InputError(f"{path}: {document.problem}")
        return document


def ingest_paths(pipeline: Pipeline, given: GivenFiles, paths: Sequence[Path]) -> Iterator[Receipt]:
    if given.layout is not None:
        pipeline.standards.layout(given.layout)
    found = [file for path in paths for file in _files(given, path)]
    waiting = []
    for receipt in _store(pipeline, found):
        if receipt.result == Unjudged.WAITING:
            waiting.append(receipt)
        else:
            yield receipt
    # No other file will come, so there is no grace to wait out.
    held = {receipt.sheet_id: receipt for receipt in pipeline.settle({receipt.sheet_id for receipt in waiting})}
    for receipt in waiting:
        yield held.pop(receipt.sheet_id, Receipt(receipt.file_name, Unjudged.KEPT, receipt.sheet_id))
    pipeline.end_quiet_jobs()
    with pipeline.station.transaction() as tx:
        tx.alerts.remind()


def _files(given: GivenFiles, path: Path) -> Iterator[Found]:
    folder = (path if path.is_dir() else path.parent).resolve()
    origin_of = cache(given.origin)
    for file in list_files(folder, [given.config.state_dir]) if path.is_dir() else [folder / path.name]:
        origin, root = origin_of(file.parent)
        yield origin, _name(origin, file, root or folder), file


def _name(origin: Origin, file: Path, root: Path) -> str:
    """As its source knew it, since routes and the job's pattern go by that."""
    archive = origin.source.archive
    return (as_exported(file) if archive and archive.resolve() == root else file).relative_to(root).as_posix()


def _store(pipeline: Pipeline, found: list[Found]) -> Iterator[Receipt]:
    sizes = [_size(path) for _, _, path in found]
    if is_bulk(sizes):
        yield from store_in_bulk(pipeline, found, sizes)
        return
    for batch in in_measuring_order(found, lambda file: load(*file)):
        yield from pipeline.store([document for _, document in batch], backlog=True)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
