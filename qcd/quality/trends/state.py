"""All that the trends remember of one condition, and its form as JSON."""

from binascii import a2b_base64, b2a_base64
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from qcd.layout import Floats
from qcd.quality.diagnosis.records import Cause
from qcd.quality.trends.drifts import Drift, Scope
from qcd.quality.trends.figures import SCALES, Figure
from qcd.quality.trends.tracks import Track

_STORED = np.dtype("<f4")


class TrendState(Struct, frozen=True):
    sheets: int = 0
    # The one with the newest sheet comes last.
    tracks: tuple[Track, ...] = ()
    # What stood in release 0.1, which knew no instruments. The next sheet's track takes it over.
    inherited: tuple[Drift, ...] = ()


class _Excursion01(Struct, array_like=True):
    since: datetime
    direction: int
    sheets: int
    total: float
    signalled: bool
    depth: float


class _Trend01(Struct, array_like=True):
    noise: msgspec.Raw
    excursion: _Excursion01 | None


class _Stored(TrendState, frozen=True):
    # Only from release 0.1, by subject and cause: "M tvi", "b* paper".
    charts: dict[str, _Trend01] = {}


def _packed(values: Floats) -> tuple[tuple[int, ...], str]:
    """A bar's history is thousands of numbers, and is stored with every sheet: as text it would take too long."""
    return values.shape, b2a_base64(values.astype(_STORED).tobytes(), newline=False).decode()


def _unpacked(_: type, packed: Any) -> Floats:
    return np.ndarray(packed[0], _STORED, a2b_base64(packed[1])).astype(float)


_encode = msgspec.json.Encoder(enc_hook=_packed).encode
_decode = msgspec.json.Decoder(_Stored, dec_hook=_unpacked).decode


def write_state(state: TrendState) -> str:
    return _encode(state).decode()


def read_state(text: str | None) -> TrendState:
    stored = _decode(text or "{}")
    if not stored.charts:
        return TrendState(stored.sheets, stored.tracks, stored.inherited)
    standing = {key: old.excursion for key, old in stored.charts.items() if old.excursion and old.excursion.signalled}
    return TrendState(0, (), tuple(_inherited(*each) for each in standing.items()))


def _inherited(key: str, excursion: _Excursion01) -> Drift:
    subject, cause = key.split()
    if cause == "paper":
        figure = Figure(Cause.PAPER, axis=("L*", "a*", "b*").index(subject))
    else:
        figure = Figure(Cause.DENSITY if cause == "density" else Cause.DOT_GAIN, subject)
    size = excursion.direction * max(excursion.depth, SCALES[figure.cause].least) / SCALES[figure.cause].set_up
    return Drift(figure, Scope.JOBS, 0, excursion.since, 0, 0.0, size, size)
