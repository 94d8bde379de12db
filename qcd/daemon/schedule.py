"""The daemon's recurring work, which neither an error nor a jump of the clock stops."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from qcd.errors import InputError, StoreUnavailable

log = logging.getLogger(__name__)

TURN_SECONDS = 2.0
_CLOCK_JUMP_SECONDS = 5.0

# It gives the seconds after which to try again, or None where it has succeeded.
Task = Callable[[], float | None]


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


class Loops:
    """Each gets a thread, and a turn every few seconds, in which it decides whether there is anything to do."""

    def __init__(self, problems: Problems, stopping: threading.Event) -> None:
        self._problems, self._stopping = problems, stopping
        self._threads: list[threading.Thread] = []
        self._finished_at: dict[str, float] = {}

    def start(self, name: str, turn: Callable[[], None]) -> None:
        self._finished_at[name] = time.monotonic()
        self._threads.append(threading.Thread(target=self._run, args=(name, turn), name=name, daemon=True))
        self._threads[-1].start()

    def join(self) -> None:
        """Once `stopping` is set."""
        for thread in self._threads:
            thread.join()

    def seconds_since_turn(self, name: str) -> float:
        return time.monotonic() - self._finished_at[name]

    def _run(self, name: str, turn: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            self._problems.attempt(name, turn)
            self._finished_at[name] = time.monotonic()
            self._stopping.wait(TURN_SECONDS)


class _Every(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval would list every run that a jump ahead has skipped."""

    def __init__(self, period: timedelta) -> None:
        self._period = period

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._period


class Schedule:
    """What is due at set times: the chores and the heartbeat."""

    def __init__(self) -> None:
        executors = {"default": ThreadPoolExecutor(1), "in turn": ThreadPoolExecutor(1)}
        defaults = {"misfire_grace_time": None}
        self._scheduler = BackgroundScheduler(timezone=UTC, executors=executors, job_defaults=defaults)
        self._scheduler.start(paused=True)
        self._clock_offset = time.time() - time.monotonic()
        self._stopping = threading.Lock()

    def add(self, name: str, task: Task, first: datetime, period: timedelta, in_turn: bool = False) -> None:
        """Those that are `in_turn` run one at a time, and in order of name where they are due together."""
        executor = "in turn" if in_turn else "default"
        arguments = (name, task, period)
        self._scheduler.add_job(self._run, _Every(period), arguments, id=name, next_run_time=first, executor=executor)

    def clear(self) -> None:
        """Nothing more runs until `resume`."""
        self._scheduler.pause()
        self._scheduler.remove_all_jobs()

    def resume(self) -> None:
        self._scheduler.resume()

    def stop(self) -> None:
        """Waits for the tasks that are running."""
        self._stopping.acquire()
        self._scheduler.shutdown()

    def has_clock_jumped(self) -> bool:
        """Since the last call. APScheduler goes by the wall clock, and would sleep through an hour that is put back."""
        offset, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if has_jumped := abs(self._clock_offset - offset) > _CLOCK_JUMP_SECONDS:
            log.warning("the clock jumped by %+.0f s", self._clock_offset - offset)
        return has_jumped

    def _run(self, name: str, task: Task, period: timedelta) -> None:
        # While it shuts down, the scheduler holds the lock that a change needs, and waits for this task.
        if (seconds := task()) is not None and self._stopping.acquire(timeout=1):
            try:
                with suppress(JobLookupError):
                    again = datetime.now(UTC) + min(timedelta(seconds=seconds), period)
                    self._scheduler.modify_job(name, next_run_time=again)
            finally:
                self._stopping.release()
