"""With no layout to count by, tells the start or the end of a strip from a whole one."""

import re
from dataclasses import dataclass

import numpy as np

from qcd.formats.rows import to_number

_FIRST_ID = re.compile(r"(?:[Aa]\W?)?0*[01]|0*1[Aa]")


@dataclass(frozen=True)
class Burst:
    """Lines that came with no pause between them."""

    first_id: str | None
    # Each patch's tones as they were sent, or an empty tuple for each where the lines have none.
    tones: tuple[tuple[str, ...], ...]

    def starts_like(self, other: "Burst | None") -> bool:
        if other is None:
            return False
        if self.first_id is not None:
            # Some senders number on from strip to strip.
            return self.first_id == other.first_id or (self.tones == other.tones and any(self.tones))
        return self.tones[: len(other.tones)] == other.tones

    def is_start_of(self, other: "Burst | None") -> bool:
        return other is not None and len(self.tones) < len(other.tones) and other.starts_like(self)

    def lacks_paper_or_a_solid(self) -> bool:
        """Every control strip has them, so this is the one sign of a part where no whole strip is known yet."""
        if not any(self.tones):
            return False
        tones = np.array([[to_number(tone) for tone in patch] for patch in self.tones])
        return not ((tones == 0).all(axis=1).any() and (tones >= 100).any(axis=0).all())

    def is_end_of(self, other: "Burst | None") -> bool:
        count = len(self.tones)
        return other is not None and count < len(other.tones) and other.tones[-count:] == self.tones


class Breaks:
    """Remembers the latest bursts, by which the next one is judged."""

    def __init__(self) -> None:
        self._last: Burst | None = None
        # The last burst that began as a strip does, and the last that also went on to a strip's end.
        self._last_begun: Burst | None = None
        self.last_whole: Burst | None = None
        # Whether the last burst ended with no word from the sender, so that the next may be its rest.
        self._is_open = False
        # Whether lines may have been missed since the last burst, as before the port was opened.
        self._may_have_missed = True

    def note_mark(self) -> None:
        """The sender has said that a sheet ends or starts here."""
        self._is_open = self._may_have_missed = False

    def note_interruption(self) -> None:
        self._may_have_missed = True

    def doubt(self, burst: Burst, broke_off: bool, is_short: bool) -> str | None:
        """Why it is only part of a sheet, or None. `is_short` says that this is known for another reason."""
        count, doubt = len(burst.tones), None
        if is_tail := self._is_tail(burst):
            doubt = f"a partial sheet: these {count} patches look like the end of a strip that broke off"
        elif broke_off and burst.is_start_of(self.last_whole) and burst != self._last:
            doubt = f"a partial sheet: the sender paused after {count} patches, where the last strip went on"
        elif broke_off and self.last_whole is None and burst != self._last and burst.lacks_paper_or_a_solid():
            doubt = f"a partial sheet: the sender paused after {count} patches, which lack the paper or an ink's solid"
        self._last, self._is_open, self._may_have_missed = burst, broke_off, False
        if not is_tail:
            self._last_begun = burst
        if doubt is None and not is_short:
            self.last_whole = burst
        return doubt and f"{doubt}; measure it again"

    def _is_tail(self, burst: Burst) -> bool:
        earlier = (self._last, self._last_begun, self.last_whole)
        if _FIRST_ID.fullmatch(burst.first_id or "") or any(map(burst.starts_like, earlier)):
            return False
        if self._is_open:
            return not burst.is_start_of(self.last_whole)
        return self._may_have_missed and ((burst.first_id or "").isdecimal() or burst.is_end_of(self.last_whole))
