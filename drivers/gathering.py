"""What the serial protocols' parsers share. A parser is pure: bytes in, documents out, no port and no clock."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from qcd import formats
from qcd.formats.limits import MAX_LINE_LENGTH
from qcd.sheet import Reading

# Bytes that are no reading are handed over in pieces of about this size.
MOST_NOISE = 256 * 1024

_IDLE_BYTES = b" \t\r\n\x00\x02\x03\x04\x0c\x11\x13\x1a"


@dataclass(frozen=True, eq=False)
class Gathered:
    """A sheet as its bytes or as the reading that was built from them, or else noise."""

    content: bytes | Reading
    partial: str | None = None
    is_noise: bool = False


class Gatherer(ABC):
    """Cuts a stream into lines, and gathers those into sheets. Where the chunks were cut changes nothing."""

    line_ends = b"\r\n"

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._pieces = re.compile(b"[^%b]*[%b]|.+" % (self.line_ends, self.line_ends), re.DOTALL)
        self._tail = bytearray()
        self._done: list[Gathered] = []
        # The lines of the sheet in hand.
        self._lines = bytearray()

    def feed(self, chunk: bytes) -> list[Gathered]:
        for piece in self._pieces.findall(chunk):
            self._tail += piece
            while len(self._tail) > MAX_LINE_LENGTH:
                self._take(bytes(self._tail[:MAX_LINE_LENGTH]))
                del self._tail[:MAX_LINE_LENGTH]
            if self._tail[-1] in self.line_ends:
                self._take(bytes(self._tail))
                self._tail.clear()
        return self._hand_over()

    def end(self, interruption: str | None = None) -> list[Gathered]:
        """The stream paused, or else was interrupted for this reason, so nothing more belongs to this sheet."""
        tail, self._tail = bytes(self._tail), bytearray()
        self._end(tail, interruption)
        return self._hand_over()

    def pending(self) -> bytes:
        """The bytes that would bring a new parser to where this one is."""
        return bytes(self._lines + self._tail)

    def pause(self) -> float:
        """The seconds of silence after which `end` is due."""
        return self._pause

    @abstractmethod
    def _take(self, line: bytes) -> None:
        """One line with its last byte. The LF of a CR LF comes as a line of its own."""

    @abstractmethod
    def _end(self, tail: bytes, interruption: str | None) -> None: ...

    def _hand_over(self) -> list[Gathered]:
        done, self._done = self._done, []
        return done

    def _keep_noise(self, noise: bytes | bytearray) -> None:
        if not is_blank(noise):
            reason = f"{len(noise):,} bytes that are no reading: check the protocol, baud rate and cable"
            self._done.append(Gathered(bytes(noise), reason, is_noise=True))


class PatchGatherer(Gatherer):
    """For protocols that send patches rather than documents."""

    def __init__(self, pause: float, expected: int | None) -> None:
        super().__init__(pause)
        self._expected = expected
        # A line from before this sheet that its meaning depends on.
        self._context = b""
        self._noise = bytearray()
        self._damaged = 0

    def pending(self) -> bytes:
        return self._context + super().pending()

    @abstractmethod
    def _count(self) -> int:
        """The patches in hand."""

    @abstractmethod
    def _build(self) -> Reading:
        """The reading of the patches in hand, which are then forgotten."""

    def _note(self, line: bytes, is_noise: bool = False) -> None:
        self._lines += line
        if is_noise:
            self._noise += line
        if len(self._noise) >= MOST_NOISE:
            self._finish("noise took over the line")
        elif len(self._lines) >= formats.MAX_BYTES // 2 or self._count() >= formats.MAX_PATCHES:
            self._finish("the sheet reached the size limit")

    def _end(self, tail: bytes, interruption: str | None) -> None:
        self._noise += tail
        self._finish(interruption)

    def _finish(self, interruption: str | None = None) -> None:
        self._keep_noise(self._noise)
        if count := self._count():
            shortfall = self._shortfall(count, interruption)
            self._done.append(Gathered(self._build(), shortfall))
        self._lines.clear()
        self._noise.clear()
        self._damaged = 0

    def _shortfall(self, count: int, interruption: str | None) -> str | None:
        if self._expected is not None and count >= self._expected:
            return None
        causes = [interruption] if interruption else []
        if self._damaged:
            causes.append(f"damaged lines: {self._damaged}")
        if self._expected is None and not causes:
            return None
        arrived = f"only {count} of {self._expected}" if self._expected else f"only {count}"
        because = f" ({'; '.join(causes)})" if causes else ""
        return f"a partial sheet: {arrived} patches arrived{because}; measure it again"


def is_blank(data: bytes | bytearray) -> bool:
    """Nothing but spaces, line ends, and the control codes that frame or pace a transmission."""
    return not data.strip(_IDLE_BYTES)
