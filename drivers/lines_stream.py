"""The `lines` protocol: one patch on each line."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from qcd.drivers.gathering import PatchGatherer, is_blank
from qcd.drivers.line_breaks import Breaks, Burst
from qcd.drivers.line_columns import (
    BARE_36_BANDS,
    ID_CMYK_31_BANDS,
    NUMBER,
    USUAL_SHAPES,
    Shape,
    header_shape,
    split_fields,
)
from qcd.formats.limits import MAX_LINE_LENGTH
from qcd.sheet import Reading

_PACING = b"\x00\x02\x03\x11\x13"
_THROUGH_LAST_GARBLE = re.compile(r".*[\x00-\x08\x0e-\x1f\x7f\ufffd]", re.DOTALL)
_DECIMAL_MARK = re.compile(r"[.,]")
# The default pauses: where one may end a whole sheet, and where the sheet in hand is probably not whole yet.
_SHORT_PAUSE_SECONDS, _LONG_PAUSE_SECONDS = 3.0, 10.0
# Starts the comment in which `pending` passes on the last whole strip, so that a restart does not forget it.
_LAST_STRIP = b"# qcd's last whole strip: "


class LinesGatherer(PatchGatherer):
    """A sheet ends at a blank line, a header, the layout's count, a pause, or where the ids start again."""

    def __init__(self, pause: float | None, layout_ids: Sequence[str] | None, shapes: Sequence[Shape]) -> None:
        super().__init__(pause or _LONG_PAUSE_SECONDS, len(layout_ids) if layout_ids else None)
        self._may_shorten_pause = not (pause or layout_ids)
        self._layout_ids = layout_ids
        self._configured = shapes
        self._named: list[Shape] = []
        self._shape: Shape | None = None
        self._rows: list[list[str]] = []
        self._first_line = b""
        self._after_cr = False
        self._breaks = Breaks()
        # Whether the sheet in hand is being ended by silence or an interruption, and not by the sender.
        self._broke_off = False

    def pause(self) -> float:
        """Lines with ids are given longer until they make a known strip, since their ids show where the next starts."""
        if not self._may_shorten_pause:
            return self._pause
        has_ids, known = self._rows and self._label(self._rows[0]) is not None, self._breaks.last_whole
        may_go_on = has_ids and (known is None or len(self._rows) < len(known.tones))
        return self._pause if may_go_on else _SHORT_PAUSE_SECONDS

    def pending(self) -> bytes:
        known = self._breaks.last_whole
        comment = _LAST_STRIP + msgspec.json.encode(known) + b"\n" if known else b""
        return (comment if len(comment) <= MAX_LINE_LENGTH else b"") + super().pending()

    def _take(self, line: bytes) -> None:
        if line.startswith(_LAST_STRIP):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                self._breaks.last_whole = msgspec.json.decode(line.removeprefix(_LAST_STRIP), type=Burst)
            return
        ends_crlf, self._after_cr = self._after_cr and line == b"\n", line.endswith(b"\r")
        text = line.translate(None, _PACING).decode("utf-8-sig", "replace")
        if ends_crlf or text.lstrip().startswith("#"):
            self._note(line)
        elif is_blank(line):
            self._finish()
            self._breaks.note_mark()
        else:
            self._take_fields(line, text)

    def _take_fields(self, line: bytes, text: str) -> None:
        fields = split_fields(text)
        shape = self._fitting(fields)
        if (header := self._header(fields, shape)) is not None:
            self._finish()
            self._breaks.note_mark()
            self._context, self._named = line.rstrip(b"\r\n") + b"\n", [header]
            return
        if not self._rows and (garble := _THROUGH_LAST_GARBLE.match(text)):
            # Noise from before the sheet has no line end of its own.
            fields = split_fields(text[garble.end() :])
            shape = self._fitting(fields)
        if shape and self._shape and len(self._rows) == 1 and shape.width > self._shape.width:
            # The port was opened in the middle of that line.
            self._noise += self._first_line
            self._rows, self._shape, self._damaged = [], None, 0
        if shape is None or (self._shape or shape) != shape:
            self._take_noise(line, fields)
        else:
            self._take_patch(line, fields, shape)

    def _fitting(self, fields: list[str]) -> Shape | None:
        shapes = self._configured or [*self._named, *USUAL_SHAPES]
        return next((shape for shape in shapes if shape.fits(fields)), None)

    @staticmethod
    def _header(fields: list[str], fitting: Shape | None) -> Shape | None:
        """A row of bare wavelengths also fits as a patch, but no patch has a value in the hundreds last."""
        if fitting and fitting.wavelengths and float(fields[fitting.colour[-1]].replace(",", ".")) < 300:
            return None
        return header_shape(fields)

    def _take_noise(self, line: bytes, fields: list[str]) -> None:
        if self._shape and 4 * sum(bool(NUMBER.fullmatch(field)) for field in fields) >= self._shape.width:
            self._damaged += 1
        self._note(line, is_noise=True)
        self._finish_if_full()

    def _take_patch(self, line: bytes, fields: list[str], shape: Shape) -> None:
        if self._starts_again(fields):
            self._finish()
        if not self._rows:
            self._shape, self._first_line = shape, line
        self._rows.append(fields)
        self._note(line)
        self._finish_if_full()

    def _finish_if_full(self) -> None:
        if self._expected and self._rows:
            # Without ids a damaged patch keeps its place, or every later sheet would be read one line late.
            places = len(self._rows) + (self._damaged if self._label(self._rows[0]) is None else 0)
            if places >= self._expected:
                self._finish()

    def _label(self, fields: list[str]) -> str | None:
        if self._shape is None or self._shape.id is None:
            return None
        label = fields[self._shape.id]
        return None if self._may_be_bands(self._shape) and _DECIMAL_MARK.search(label) else label

    def _starts_again(self, fields: list[str]) -> bool:
        if not self._rows:
            return False
        first, last, label = map(self._label, (self._rows[0], self._rows[-1], fields))
        if first is None or last is None or label is None:
            return False
        if self._layout_ids and (last, label) == (self._layout_ids[-1], self._layout_ids[0]):
            return True
        counted_up = first.isdecimal() and last == str(int(first[:9]) + len(self._rows) - 1)
        # An empty id is what is left of one when the port opens just after it.
        return label != last and (label == first or not first or (label == "1" and counted_up))

    def _may_be_bands(self, shape: Shape) -> bool:
        """Whether what looks like an id and CMYK could be the first five of 36 bands."""
        return shape == ID_CMYK_31_BANDS and not self._configured and shape not in self._named

    def _end(self, tail: bytes, interruption: str | None) -> None:
        if tail and interruption is None and self._lacks_digits(tail):
            interruption = "the last line broke off"
        # After an interruption, a last number may have lost digits.
        if tail and interruption is None:
            self._take(tail)
            tail = b""
        self._broke_off = True
        super()._end(tail, interruption)
        self._broke_off = False
        if interruption:
            self._breaks.note_interruption()

    def _lacks_digits(self, line: bytes) -> bool:
        """Whether it ends in fewer decimals than the sheet's other lines, which all agree."""
        fields = split_fields(line.translate(None, _PACING).decode("utf-8", "replace"))
        usual = {_decimals(row[-1]) for row in self._rows}
        return len(usual) == 1 and self._fitting(fields) is not None and _decimals(fields[-1]) < usual.pop()

    def _shortfall(self, count: int, interruption: str | None) -> str | None:
        shortfall = super()._shortfall(count, interruption)
        if self._expected is not None or self._shape is None:
            return shortfall
        tones = tuple(tuple(row[at] for at in self._shape.tones) for row in self._rows)
        if self._label(self._rows[0]) is None and self._may_be_bands(self._shape):
            tones = ((),) * count
        burst = Burst(self._label(self._rows[0]), tones)
        doubt = self._breaks.doubt(burst, self._broke_off, is_short=shortfall is not None)
        return shortfall or doubt

    def _count(self) -> int:
        return len(self._rows)

    def _build(self) -> Reading:
        assert self._shape is not None
        rows, shape = self._rows, self._shape
        self._rows, self._shape = [], None
        if self._may_be_bands(shape):
            labels = {row[0] for row in rows}
            are_ids = len(labels) == len(rows) and not any(map(_DECIMAL_MARK.search, labels))
            if not are_ids and all(map(NUMBER.fullmatch, labels)):
                shape = BARE_36_BANDS
        return shape.reading(rows)


def _decimals(number: str) -> int:
    return len("".join(_DECIMAL_MARK.split(number)[1:]))
