"""Starts the retrains that are due, one at a time, each in a process of its own at low priority."""

import logging
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import msgspec

from qcd.host import processes
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.stored_models import ModelLost
from qcd.learning.candidates import Candidate
from qcd.learning.retrain import Attempt, Retrainer
from qcd.store import versions
from qcd.store.records import ConditionState
from qcd.text import has_passed

log = logging.getLogger(__name__)

# The wait after a failure, even where there is no cool-down: at once, it would most likely fail again.
_RETRY = timedelta(minutes=1)


class Trainer:
    """What is due follows from the database alone, so that it survives a restart."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = threading.Event()
        # For each condition, the newest judgement and whether a schedule was due, when nothing was last found to do.
        self._looked_at: dict[str, tuple[int, bool]] = {}
        self._failed_at: dict[str, datetime] = {}

    def run_due(self) -> None:
        with self.pipeline.station.reading() as connection:
            states, newest = versions.condition_states(connection), versions.newest_judgement(connection)
        for name, condition in self.pipeline.config.conditions.items():
            if not condition.retired and condition.retraining.mode != "off" and states[name].active_version:
                self._consider(Retrainer(self.pipeline, name), states[name], newest)

    def stop(self) -> None:
        self._stopping.set()
        if (process := self._process) is not None:
            process.kill()

    def _consider(self, retrainer: Retrainer, state: ConditionState, newest: int) -> None:
        name, settings, now = retrainer.condition, retrainer.settings, datetime.now(UTC)
        cooled = has_passed(timedelta(minutes=settings.cooldown_minutes), state.retrained_at, now)
        if self._stopping.is_set() or not cooled or not has_passed(_RETRY, self._failed_at.get(name), now):
            return
        scheduled = False
        if settings.every_hours is not None:
            last = state.retrained_at or self.pipeline.standards.models.current(name).version.created_at
            scheduled = has_passed(timedelta(hours=settings.every_hours), last, now)
        if self._looked_at.get(name) == (newest, scheduled):
            return
        try:
            attempt = retrainer.if_due(scheduled)
        except ModelLost as error:
            # Caught here, so that the other conditions still get their turn.
            self._fail(retrainer, str(error))
            return
        if attempt is None:
            self._looked_at[name] = newest, scheduled
            return
        log.info("%s: retraining from %s: %s", name, attempt.trained_on, attempt.reason)
        result = self._train(attempt, settings.time_limit_seconds)
        if isinstance(result, Candidate):
            retrainer.decide(attempt, result, settings.mode == "auto", "qcd")
        elif not self._stopping.is_set():
            self._fail(retrainer, result)

    def _fail(self, retrainer: Retrainer, problem: str) -> None:
        self._failed_at[retrainer.condition] = datetime.now(UTC)
        retrainer.fail(problem)

    def _train(self, attempt: Attempt, time_limit: float) -> Candidate | str:
        """The candidate, or why there is none."""
        process = self._process = processes.start_in_background(
            [sys.executable, "-P", "-m", "qcd.learning.candidates"],
            # One thread, which leaves a core for judging.
            os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        with process:
            if self._stopping.is_set():
                process.kill()
            try:
                output, errors = process.communicate(msgspec.msgpack.encode(attempt.order), time_limit)
            except subprocess.TimeoutExpired:
                process.kill()
                return f"it passed its time limit of {time_limit:g} s"
        if process.returncode == 0:
            return msgspec.msgpack.decode(output, type=Candidate)
        if process.returncode < 0:
            return f"its process was killed by signal {-process.returncode}"
        return errors.decode(errors="replace").strip().rpartition("\n")[2] or f"exit code {process.returncode}"
