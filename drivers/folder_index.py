"""What an export folder held when it was last seen, and the ways of looking for changes, cheapest first.

A name here is relative to the root, with "/" between folders. The scans are generators that pause often,
so that a file event need not wait for them.
"""

import heapq
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from qcd.drivers.base import Arrival
from qcd.drivers.exports import entries, is_litter, regular_status, stamp_of, valid_name
from qcd.host.files import changed_ns

# How many of the latest files every glance looks at: these are the ones that grow or are exported again.
_RECENT = 100
_FILES_IN_A_STEP = 100
# Listing this many files takes a millisecond or two, which every glance can afford.
_LARGE_FOLDER = 1000


def _version(name: str, stamp: str) -> int:
    """A number for this file with this stamp, which takes a fraction of the memory of the two texts."""
    return hash((name, stamp))


class Find(NamedTuple):
    arrival: Arrival
    # Whether a file stood under its name before, which it may be overwriting.
    was_there: bool


@dataclass(slots=True)
class _Folder:
    versions: dict[str, int] = field(default_factory=dict)
    stamp: str | None = None
    # A folder's times are coarse, so a stamp is trusted only once two listings have had it.
    settled: bool = False
    # A large folder's stamp just after the last file event in it.
    stamp_at_event: str | None = None


class FolderIndex:
    def __init__(self, root: str, stored: Mapping[str, str]) -> None:
        self.root = root
        self.skip: Collection[str] = ()
        # This outlives a file's absence, so that a share's return does not bring everything again.
        self._stored = {_version(name, stamp) for name, stamp in stored.items()}
        # The names that were stored before this start. It is emptied once the folder has been read.
        self.names_from_before: Collection[str] = stored
        self._folders: dict[str, _Folder] = {}
        # The latest files, each with its change time and stamp.
        self._recent: dict[str, tuple[int, str]] = {}
        # The real name of each file whose name is not valid text, by the name that is shown.
        self._unprintable: dict[str, str] = {}
        self._found: dict[str, Find] = {}
        self._bad_folders: dict[str, OSError] = {}
        self._bad_files: dict[str, OSError] = {}
        self.newest_export = 0.0

    def path(self, name: str) -> str:
        return f"{self.root}{os.sep}{self._unprintable.get(name, name)}"

    def name_of(self, path: str) -> str | None:
        """The name of a path that a scan would reach."""
        root = self.root.rstrip(os.sep) + os.sep
        if not path.startswith(root) or any(path.startswith(folder + os.sep) for folder in self.skip):
            return None
        name = path.removeprefix(root).replace(os.sep, "/")
        return None if any(map(is_litter, name.split("/"))) else name

    def take(self) -> list[Find]:
        """What has been found new or changed, oldest first."""
        found, self._found = self._found, {}
        return sorted(found.values(), key=lambda find: (find.arrival.modified, find.arrival.name))

    def has_finds(self) -> bool:
        return bool(self._found)

    def recent(self) -> dict[str, str]:
        """The stamps of the latest files, oldest first."""
        self._trim_recent()
        return {valid_name(name): stamp for name, (_, stamp) in sorted(self._recent.items(), key=itemgetter(1))}

    def unreadable(self) -> tuple[str, OSError] | None:
        return next(iter((self._bad_folders or self._bad_files).items()), None)

    def note_stored(self, arrival: Arrival) -> None:
        self._stored.add(_version(arrival.name, arrival.stamp))

    def report_again(self, arrival: Arrival, was_there: bool = True) -> None:
        name = self._unprintable.get(arrival.name, arrival.name)
        parent, _, file = name.rpartition("/")
        folder = self._folder(parent)
        folder.versions[file], folder.settled = 0, False
        if not was_there:
            del folder.versions[file]
        self._look(name, folder, file)

    def look_again(self, arrival: Arrival) -> None:
        self._look_at([self._unprintable.get(arrival.name, arrival.name)])

    def follow_events(self, names: Collection[str]) -> None:
        """Looks at the files that events have named."""
        for parent in {name.rpartition("/")[0] for name in names}:
            folder = self._folder(parent)
            if len(folder.versions) > _LARGE_FOLDER:
                with suppress(OSError):
                    folder.stamp_at_event = self._folder_stamp(parent)
        self._look_at(names)

    def glance(self) -> Iterator[None]:
        """The latest files, the folders above them, any new folder in those, and whatever failed before.

        A large folder whose last change was announced by an event is left to `check_folders`. Listing 100,000 names
        after every sheet would keep the interpreter from the thread that judges the next one.
        """
        self._trim_recent()
        self._look_at([*self._recent, *islice(self._bad_files, _RECENT)])
        folders = {"", *self._bad_folders}
        for name in self._recent:
            while (name := name.rpartition("/")[0]) and name not in folders:
                folders.add(name)
        yield from self._visit(folders, trusts_events=True)

    def check_folders(self) -> Iterator[None]:
        """Finds new files anywhere, by listing each folder whose stamp has changed."""
        yield from self._visit({"", *self._folders})

    def sweep(self) -> Iterator[None]:
        """Finds any change, by looking at every file."""
        yield from self._visit({"", *self._folders}, every_file=True)

    def _folder(self, name: str) -> _Folder:
        return self._folders.get(name) or self._folders.setdefault(name, _Folder())

    def _folder_stamp(self, name: str) -> str:
        status = os.lstat(self.path(name))
        if not stat.S_ISDIR(status.st_mode):
            raise NotADirectoryError
        return stamp_of(self.path(name), status)

    def _visit(self, names: set[str], every_file: bool = False, trusts_events: bool = False) -> Iterator[None]:
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            folder, subfolders = self._folder(name), list[str]()
            try:
                stamp = self._folder_stamp(name)
                is_unchanged = folder.settled and stamp == folder.stamp
                is_announced = trusts_events and folder.stamp is not None and stamp == folder.stamp_at_event
                if every_file or not (is_unchanged or is_announced):
                    yield from self._list(name, folder, every_file, subfolders)
                    folder.settled, folder.stamp = stamp == folder.stamp, stamp
                self._bad_folders.pop(name, None)
            except (FileNotFoundError, NotADirectoryError):
                self._folders.pop(name, None)
                self._bad_folders.pop(name, None)
            except OSError as error:
                folder.stamp, self._bad_folders[name] = None, error
            new = [each for each in subfolders if each not in names and self._folder(each).stamp is None]
            names.update(new)
            waiting += new
            yield

    def _list(self, name: str, folder: _Folder, every_file: bool, subfolders: list[str]) -> Iterator[None]:
        prefix = f"{name}/" if name else ""
        gone = folder.versions.copy()
        inside = os.path.normpath(self.path(name))
        for number, (entry, is_folder) in enumerate(entries(inside, self.skip), 1):
            if is_folder:
                subfolders.append(prefix + entry.name)
            elif gone.pop(entry.name, None) is None or every_file:
                self._look(prefix + entry.name, folder, entry.name)
            if number % _FILES_IN_A_STEP == 0:
                yield
        for file, version in gone.items():
            if folder.versions.get(file) == version:
                del folder.versions[file]

    def _look_at(self, names: Iterable[str]) -> None:
        for name in names:
            parent, _, file = name.rpartition("/")
            self._look(name, self._folder(parent), file)

    def _look(self, name: str, folder: _Folder, file: str) -> None:
        path = self.path(name)
        try:
            status = regular_status(path)
        except OSError as error:
            self._bad_files[name] = error
            return
        self._bad_files.pop(name, None)
        if status is None:
            self._recent.pop(name, None)
            folder.versions.pop(file, None)
            return
        shown, stamp = valid_name(name), stamp_of(path, status)
        version, last = _version(shown, stamp), folder.versions.get(file)
        if version == last:
            return
        folder.versions[file] = version
        self._stored.discard(last)
        self.newest_export = max(self.newest_export, status.st_mtime)
        self._recent[name] = changed_ns(path, status), stamp
        if len(self._recent) > 20 * _RECENT:
            self._trim_recent()
        if shown != name:
            self._unprintable[shown] = name
        if version not in self._stored:
            earlier = self._found.get(shown)
            was_there = earlier.was_there if earlier else last is not None or shown in self.names_from_before
            self._found[shown] = Find(Arrival(shown, stamp, status.st_mtime), was_there)

    def _trim_recent(self) -> None:
        if len(self._recent) > _RECENT:
            self._recent = dict(heapq.nlargest(_RECENT, self._recent.items(), key=itemgetter(1)))
