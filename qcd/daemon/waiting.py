"""A source's documents that are not stored yet: the live ones in front, and any long queue behind them."""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress

from qcd.drivers.base import Arrival

# A shorter queue is about a second's work, so it is stored in order and nothing overtakes it.
LONG_QUEUE = 200
# More files than this at once are a bulk copy: no instrument is that quick.
_FLOOD_FILES, _FLOOD_SECONDS = 20, 0.5
# Most bulk copies keep their files' old times, which sets a live export apart even in the midst of one.
_FRESH_SECONDS = 5.0


@dataclass(slots=True, eq=False)
class Waiting:
    arrival: Arrival
    # There when the source first saw its folder.
    backlog: bool
    # By the monotonic clock, as a share's file times follow another machine's.
    since: float
    look_at: float = 0.0
    unreadable: bool = False

    @property
    def key(self) -> Hashable:
        return (self.arrival.name, self.arrival.stamp) if self.arrival.replaced else self.arrival.name


class Lane:
    def __init__(self) -> None:
        self.entries: dict[Hashable, Waiting] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def soonest(self) -> float:
        return min((waiting.look_at for waiting in self.entries.values()), default=math.inf)

    def ready(self) -> list[Waiting]:
        """Oldest first."""
        now = time.monotonic()
        ready = [waiting for waiting in self.entries.values() if waiting.look_at <= now]
        return sorted(ready, key=lambda waiting: (waiting.arrival.modified, waiting.arrival.name))


class Queue:
    def __init__(self, is_just_measured: Callable[[Arrival], bool]) -> None:
        """`is_just_measured` reads the file, so it is asked only about a flood of files with fresh times."""
        self.front, self.behind = Lane(), Lane()
        self._is_just_measured = is_just_measured
        # When the latest files came, for those with a fresh time and for the others.
        self._came_at = {fresh: deque[float](maxlen=_FLOOD_FILES + 1) for fresh in (True, False)}

    def __len__(self) -> int:
        return len(self.front) + len(self.behind)

    def __contains__(self, waiting: Waiting) -> bool:
        return any(lane.entries.get(waiting.key) is waiting for lane in (self.front, self.behind))

    def add(self, arrivals: Sequence[Arrival], backlog: bool) -> None:
        now, wall_clock = time.monotonic(), time.time()
        is_fresh = [abs(wall_clock - arrival.modified) < _FRESH_SECONDS for arrival in arrivals]
        came_at = [self._came_at[fresh] for fresh in is_fresh]
        for times in came_at:
            times.append(now)
        was_behind = bool(self.behind)
        for arrival, times in zip(arrivals, came_at, strict=True):
            in_flood = len(times) > _FLOOD_FILES and now - times[0] < _FLOOD_SECONDS
            self._add(Waiting(arrival, backlog and not arrival.final, now), was_behind and in_flood)
        if len(self.front) > LONG_QUEUE:
            self.behind.entries |= self.front.entries
            self.front.entries = {}
        if not backlog:
            self._bring_forward(list(compress(arrivals, is_fresh)))

    def remove(self, waiting: Waiting) -> None:
        for lane in (self.front, self.behind):
            if lane.entries.get(waiting.key) is waiting:
                del lane.entries[waiting.key]

    def has_backlog(self) -> bool:
        return any(waiting.backlog for lane in (self.front, self.behind) for waiting in lane.entries.values())

    def _bring_forward(self, fresh: Sequence[Arrival]) -> None:
        """A copy may give old files fresh times. Only the time of measurement then sets a live export apart."""
        live = [each.name for each in fresh if each.name in self.behind.entries and self._is_just_measured(each)]
        if len(live) <= _FLOOD_FILES:
            self.front.entries |= {name: self.behind.entries.pop(name) for name in dict.fromkeys(live)}

    def _add(self, waiting: Waiting, behind: bool) -> None:
        arrival = waiting.arrival
        earlier = self.front.entries.get(arrival.name) or self.behind.entries.get(arrival.name)
        if earlier is not None and earlier.arrival.stamp == arrival.stamp:
            # The same bytes, of which the driver now knows more.
            waiting.backlog, waiting.since = earlier.backlog, earlier.since
            behind = arrival.name in self.behind.entries
            self.remove(earlier)
        elif earlier is not None and not arrival.replaced:
            self.remove(earlier)
        (self.behind if behind else self.front).entries[waiting.key] = waiting
