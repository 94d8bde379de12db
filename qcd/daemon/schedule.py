"""The daemon's recurring jobs, which neither an error nor a jump of the clock stops."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from qcd.errors import InputError, StoreUnavailable

log = logging.getLogger(__name__)

TURN = timedelta(seconds=2)
_CLOCK_JUMP_SECONDS = 5.0


class Problems:
    """What is not working, by part. Each is logged when it changes, and not each time that it is tried."""

    def __init__(self) -> None:
        self._standing: dict[str, str] = {}

    def standing(self) -> dict[str, str]:
        return self._standing.copy()

    def note(self, part: str, problem: str | None, error: Exception | None = None) -> None:
        if problem is None:
            self._standing.pop(part, None)
        elif self._standing.get(part) != problem:
            self._standing[part] = problem
            log.error("%s: %s", part, problem, exc_info=error)

    def attempt(self, part: str, work: Callable[[], object]) -> bool:
        """Whether it worked."""
        try:
            work()
        except (StoreUnavailable, InputError, OSError) as error:
            self.note(part, str(error))
        except Exception as error:
            self.note(part, f"qcd failed ({type(error).__name__}: {error}); please report it", error)
        else:
            self.note(part, None)
        return part not in self._standing


class _FromNow(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval would list every turn that a jump ahead has skipped: 16 million for a year."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now if previous_fire_time is None else now + TURN


class Jobs:
    """Each job gets a turn every few seconds, and itself decides whether there is anything to do."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._finished_at: dict[str, float] = {}
        self._clock_offset = time.time() - time.monotonic()

    def add(self, name: str, job: Callable[[], None]) -> None:
        self._finished_at[name] = time.monotonic()
        self._scheduler.add_job(self._run, _FromNow(), (name, job), name=name)

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        """Waits for the jobs that are running."""
        if self._scheduler.running:
            self._scheduler.shutdown()

    def seconds_since_turn(self, name: str) -> float:
        return time.monotonic() - self._finished_at[name]

    def follow_clock(self) -> None:
        """APScheduler goes by the wall clock, and would sleep through the hour that it was put back."""
        offset, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if abs(self._clock_offset - offset) > _CLOCK_JUMP_SECONDS:
            log.warning("the clock jumped by %+.0f s", self._clock_offset - offset)
            for job in self._scheduler.get_jobs():
                job.modify(next_run_time=datetime.now(UTC))

    def _run(self, name: str, job: Callable[[], None]) -> None:
        self._problems.attempt(name, job)
        self._finished_at[name] = time.monotonic()
