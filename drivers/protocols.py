"""A serial source's settings, checked and turned into its parser and its dialogue with the instrument."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NoReturn, get_args

from qcd import formats
from qcd.config import Mode, Source
from qcd.drivers import dtp41, spectrolino
from qcd.drivers.cgats_stream import CgatsGatherer
from qcd.drivers.gathering import Gatherer
from qcd.drivers.line_columns import configured_shapes
from qcd.drivers.lines_stream import LinesGatherer
from qcd.drivers.link import Link, Stopped
from qcd.errors import InputError

# Waiting this long after a few bytes gathers more of them for each write to disk.
_GATHER_SECONDS = 0.01


@dataclass(frozen=True)
class SerialProtocol:
    new_gatherer: Callable[[], Gatherer]
    # Returns only by raising: when the port or the instrument fails, or the driver closes.
    run: Callable[[Link], NoReturn]


def protocol_of(source: Source, key: str) -> SerialProtocol:
    pause = source.pause_seconds
    if source.columns and source.protocol != "lines":
        raise InputError(f'{key}.columns is for protocol = "lines" only')
    if source.protocol == "cgats":
        return SerialProtocol(partial(CgatsGatherer, pause), _listen)
    ids = formats.read_layout(source.layout).ids if source.layout else None
    if source.protocol == "lines":
        shapes = configured_shapes(source.columns, f"{key}.columns") if source.columns else []
        return SerialProtocol(partial(LinesGatherer, pause, ids, shapes), _listen)
    if ids is None:
        raise InputError(f"{key}.layout is missing: a {source.protocol} sends no tones and no patch count")
    if source.protocol == "spectrolino":
        _check_rate(source, spectrolino.RATES, key)
        return SerialProtocol(partial(spectrolino.SpectrolinoGatherer, pause, len(ids)), spectrolino.run)
    _check_rate(source, dtp41.RATES, key)
    strip = dtp41.strip_definition(len(ids), source.patch_length_mm, source.gap_mm, key)
    # The reader cannot say whether it has a UV filter.
    mode = source.options.get("mode", "M0")
    if mode not in get_args(Mode):
        raise InputError(f"{key}.options.mode must be one of {', '.join(get_args(Mode))}")
    return SerialProtocol(
        partial(dtp41.Dtp41Gatherer, pause, len(ids), mode), partial(dtp41.run, strip=strip, patches=len(ids))
    )


def _check_rate(source: Source, rates: Collection[int], key: str) -> None:
    if source.baud not in rates:
        raise InputError(f"{key}.baud: a {source.protocol} runs at {', '.join(map(str, sorted(rates)))}")


def _listen(link: Link) -> NoReturn:
    link.listening = True
    try:
        while True:
            if chunk := link.read():
                link.recorder.record(chunk)
                if len(chunk) < 256:
                    link.rest(_GATHER_SECONDS)
    except Stopped:
        # What the system has already received would go with the port.
        with suppress(OSError):
            if chunk := link.drain():
                link.recorder.record(chunk)
        raise
