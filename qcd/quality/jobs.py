"""Which of a job's pulls are make-ready, and whether the job ever came in. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from qcd.terms import JobStage, Role, Verdict

# Past either of these, failing pulls are no longer excused, or a make-ready could hide a fault for ever.
MAKE_READY_SHEETS = 10
MAKE_READY_TIME = timedelta(minutes=30)
# A job in make-ready that sends no pull for this long has been given up.
QUIET = timedelta(minutes=30)
# After this long, the press has been washed up or has run other work. It is set up again, even for a signed job.
_BETWEEN_RUNS = timedelta(hours=12)


@dataclass(frozen=True)
class JobPull:
    measured_at: datetime
    verdict: Verdict
    is_ok_sheet: bool = False
    side: str | None = None


def after_pull(stage: JobStage, earlier: Sequence[JobPull], pull: JobPull) -> tuple[JobStage, Role]:
    """Make-ready ends at the first pass or warn. `earlier` matters only until then."""
    if pull.verdict != Verdict.FAIL:
        return JobStage.RUNNING, Role.PRODUCTION
    in_time = not earlier or pull.measured_at - earlier[0].measured_at <= MAKE_READY_TIME
    excused = stage == JobStage.MAKE_READY and in_time and len(earlier) < MAKE_READY_SHEETS
    return stage, Role.MAKE_READY if excused else Role.PRODUCTION


def replay(pulls: Sequence[JobPull], has_ended: bool) -> tuple[JobStage, list[Role]]:
    """A job's stage, and the role of each pull. Each side must come in, and has a make-ready of its own."""
    stages, roles = {JobStage.RUNNING if pulls else JobStage.MAKE_READY}, dict[int, Role]()
    for side in {pull.side for pull in pulls}:
        numbers = [number for number, pull in enumerate(pulls) if pull.side == side]
        stage, of_side = _replay_side([pulls[number] for number in numbers], has_ended)
        stages.add(stage)
        roles.update(zip(numbers, of_side, strict=True))
    return next(iter(stages - {JobStage.RUNNING}), JobStage.RUNNING), [roles[number] for number in range(len(pulls))]


def _replay_side(pulls: Sequence[JobPull], has_ended: bool) -> tuple[JobStage, list[Role]]:
    """The stage is that of the last run. A reprint has a make-ready of its own."""
    starts = [number for number, pull in enumerate(pulls) if number and is_new_run(pulls[number - 1], pull)]
    stage, roles = JobStage.MAKE_READY, list[Role]()
    for start, end in pairwise([0, *starts, len(pulls)]):
        stage, of_run = _replay_run(pulls[start:end], has_ended or end < len(pulls))
        roles += of_run
    return stage, roles


def is_new_run(last: JobPull, pull: JobPull) -> bool:
    return pull.measured_at - last.measured_at > _BETWEEN_RUNS


def _replay_run(pulls: Sequence[JobPull], has_ended: bool) -> tuple[JobStage, list[Role]]:
    """The OK mark ends make-ready too, however long that took."""
    stage, roles = JobStage.MAKE_READY, list[Role]()
    for number, pull in enumerate(pulls):
        if stage == JobStage.MAKE_READY and number and pull.measured_at - pulls[number - 1].measured_at > QUIET:
            # The make-ready was given up, so its last pull counts even though the job is taken up again.
            roles[-1] = Role.PRODUCTION
        stage, role = after_pull(stage, pulls[: min(number, MAKE_READY_SHEETS)], pull)
        roles.append(role)
        if pull.is_ok_sheet and stage == JobStage.MAKE_READY:
            stage, roles = JobStage.RUNNING, [Role.MAKE_READY] * len(roles)
    if has_ended and pulls and stage == JobStage.MAKE_READY:
        # Its last pull is what was delivered, for all that anyone knows.
        return JobStage.ABANDONED, [*roles[:-1], Role.PRODUCTION]
    return stage, roles
