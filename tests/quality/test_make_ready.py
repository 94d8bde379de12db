from datetime import UTC, datetime, timedelta

import pytest

from qcd.quality.jobs import JobPull, replay

EVENING = datetime(2027, 1, 4, 17, tzinfo=UTC)


@pytest.mark.parametrize(
    ("hours", "failing", "has_ended", "excused"),
    [(11, 3, False, 0), (13, 3, False, 3), (13, 12, False, 10), (13, 1, True, 0)],
)
def test_a_signed_job_that_is_set_up_again_hides_no_lasting_fault(hours, failing, has_ended, excused):
    later = [JobPull(EVENING + timedelta(hours=hours, minutes=minute), "fail") for minute in range(failing)]
    _, roles = replay([JobPull(EVENING, "pass", is_ok_sheet=True), *later], has_ended)
    assert roles[1:] == ["make-ready"] * excused + ["production"] * (failing - excused)
