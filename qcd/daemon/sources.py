"""The workers of all sources: started, replaced at a reload, restarted if they die, and asked how they are."""

import time
from collections.abc import Callable, Collection

from qcd.daemon.intake import Intake
from qcd.host.presence import SourceState
from qcd.ingest.documents import Origin
from qcd.ingest.pipeline import Pipeline

RESTART_SECONDS = 10.0
# Longer than a wait for a locked database, and shorter than systemd's patience.
_STOP_SECONDS = 40.0


class Sources:
    """One thread changes it, and others read `intakes`."""

    def __init__(self, after_live: Callable[[], None]) -> None:
        self._after_live = after_live
        self.intakes: dict[str, Intake] = {}

    def use(self, pipeline: Pipeline) -> None:
        """A source whose settings are unchanged keeps running, so that a reload drops no serial bytes."""
        wanted, old = pipeline.config.sources, self.intakes
        _stop([intake for name, intake in old.items() if intake.origin.source != wanted.get(name)])
        for name, source in wanted.items():
            if name in old and not old[name].stopping:
                old[name].pipeline = pipeline
            else:
                self._start(Origin(name, source), pipeline)
        self.intakes = {name: self.intakes[name] for name in wanted}

    def revive(self) -> None:
        for intake in self.intakes.values():
            if not intake.is_alive() and time.monotonic() - intake.progress_at > RESTART_SECONDS:
                intake.progress_at = time.monotonic()
                self._start(intake.origin, intake.pipeline)

    def states(self) -> dict[str, SourceState]:
        return {name: intake.state() for name, intake in self.intakes.items()}

    def stop(self) -> None:
        _stop(self.intakes.values())

    def _start(self, origin: Origin, pipeline: Pipeline) -> None:
        intake = Intake(origin, pipeline, self._after_live)
        intake.start()
        self.intakes = {**self.intakes, origin.name: intake}


def _stop(intakes: Collection[Intake]) -> None:
    """Each finishes the sheets in hand. One that hangs on a dead share is left behind."""
    deadline = time.monotonic() + _STOP_SECONDS
    for intake in intakes:
        intake.stop()
    for intake in intakes:
        intake.join(max(deadline - time.monotonic(), 0))
