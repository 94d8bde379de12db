"""The contract between a driver and the intake. A driver reports what arrived, and nothing more."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from qcd.config import Source


@dataclass(frozen=True, slots=True)
class Arrival:
    """A document that is waiting to be read."""

    # Unique within the source, with "/" between folders.
    name: str
    # Changes whenever the content may have changed.
    stamp: str
    # When it was last written, in seconds since the epoch.
    modified: float
    # True where the driver knows that it will not grow, so that there is nothing to wait for.
    final: bool = False
    # If it is only part of a sheet, the reason. It is then stored, and held with this reason.
    partial: str | None = None
    # True where its name has since been saved again or deleted, and the driver has kept these bytes. Otherwise
    # the next arrival of a name takes the place of one that is not stored yet.
    replaced: bool = False
    # Whether a program has it open for writing, where the driver can tell. It is reported again when that ends.
    writing: bool | None = None


@dataclass(frozen=True)
class Health:
    listening: bool
    # What is wrong with the folder or port and what to do. None while all is well or still starting.
    # A source can have a fault and still listen, as when its archive cannot be written.
    fault: str | None = None
    # What the instrument itself complains of, such as a due calibration.
    instrument_fault: str | None = None
    # The documents that are still being written, and so have not been reported.
    waiting_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class Setup:
    name: str
    source: Source
    # A folder of this source's own, on the state disk, for what cannot be read a second time.
    spool: Path
    # The stamps of the names already stored, which the driver does not report again, unless it needs them
    # released once more in order to archive them.
    stored: Mapping[str, str]


class Driver(Protocol):
    """One thread calls everything but `health` and `wake`."""

    def poll(self, timeout: float) -> list[Arrival]:
        """What is new or changed since the last call, waiting up to `timeout` seconds for anything.

        The first call that reaches the source reports all that waited while qcd was down. Trouble with the
        folder or port shows in `health`, and is never raised.
        """

    def read(self, arrival: Arrival) -> bytes:
        """The document's bytes, cut one byte past the size limit of `qcd.formats`.

        May raise OSError. After FileNotFoundError, `poll` reports the document again if it comes back.
        """

    def release(self, arrival: Arrival) -> None:
        """The document is committed to the database, so the driver may archive or drop its copy."""

    def health(self) -> Health: ...

    def wake(self) -> None:
        """Make a waiting `poll` return now."""

    def close(self) -> None: ...


DriverFactory = Callable[[Setup], Driver]
