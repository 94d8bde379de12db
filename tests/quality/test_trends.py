import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from qcd.inks import CMYK
from qcd.quality import trends
from qcd.quality.diagnosis.records import Advice, Cause, InkChange, Zone, ZoneInk
from qcd.quality.records import Findings, FromOkSheet, Judgement, Side, Spot
from qcd.quality.trends import Course, Ending, Scope

START = datetime(2027, 1, 5, 6, tzinfo=UTC)
SET_UP = np.array([[0.03], [1.0]])
QUIET, NOISY = (0.01, 0.4), (0.02, 0.8)


class Room:
    """Figures as a judge would give them, with no spectra. The state goes through JSON on every sheet."""

    def __init__(self, noise=QUIET, seed=0, inks=CMYK, zones=0, state=None):
        self.random, self.inks, self.noise = np.random.default_rng(seed), inks, np.array(noise)[:, None]
        self.wander, self.offset = self.draw(), np.zeros((2, len(inks)))
        self.keys = self.random.normal(0, 0.025, (zones, len(inks)))
        self.stored, self.sheets, self.signals, self.opened, self.ended, self.under_alert = state, 0, (), [], [], 0
        self.ok_sheets = {}

    def draw(self):
        return self.random.standard_normal((2, len(self.inks)))

    def set_up(self, baseline=0.0):
        self.offset, self.keys = baseline + SET_UP * self.draw(), self.random.normal(0, 0.025, self.keys.shape)

    def findings(self, density=(), tvi=(), keys=(), **others):
        self.wander = 0.5 * self.wander + 0.75**0.5 * self.draw()
        given = [[dict(cause).get(ink, 0) for ink in self.inks] for cause in (density, tvi)]
        figures = self.offset + self.noise * self.wander + given
        by_zone = figures[0] + self.keys + self.random.normal(0, 0.007, self.keys.shape)
        for (ink, zone), change in dict(keys).items():
            by_zone[zone - 1, self.inks.index(ink)] += change
        zones = tuple(
            Zone(
                None, zone, {ink: ZoneInk(1.4, change, 0.007, 1.4) for ink, change in zip(self.inks, row, strict=True)}
            )
            for zone, row in enumerate(by_zone.tolist(), 1)
        )
        inks = {ink: InkChange(*pair) for ink, pair in zip(self.inks, figures.T.tolist(), strict=True)}
        return Findings(inks=inks, zones=zones, **others)

    def pull(self, sheets=1, job=None, instrument=None, verdict="pass", **fault):
        for _ in range(sheets):
            self.take(self.findings(**fault), job, instrument, verdict)

    def take(self, findings, job=None, instrument=None, verdict="pass"):
        if job in self.ok_sheets:
            ok = self.ok_sheets[job].inks
            inks = {
                ink: InkChange(now.density_change - ok[ink].density_change, now.tvi_change - ok[ink].tvi_change)
                for ink, now in findings.inks.items()
            }
            findings = replace(findings, from_ok_sheet=FromOkSheet(None, inks))
        self.last = findings
        self.record(trends.advance(self.state, Judgement(verdict, findings=findings), self.origin(job, instrument)))
        self.sheets += 1
        self.under_alert += bool(self.signals)

    def mark_ok(self, job):
        self.ok_sheets[job] = self.last
        self.record(trends.mark_ok(self.state, Judgement("pass", findings=self.last), self.origin(job, None)))

    def origin(self, job, instrument):
        return trends.Pull(START + timedelta(minutes=10 * self.sheets), job, instrument)

    def record(self, step):
        assert {end.subject for end in step.ended} == set(self.subjects) - {signal.subject for signal in step.signals}
        self.opened += [signal.subject for signal in step.signals if signal.subject not in self.subjects]
        self.ended += [(end.subject, end.why) for end in step.ended]
        self.stored, self.signals = trends.write_state(step.state), step.signals

    @property
    def state(self):
        return trends.read_state(self.stored)

    @property
    def subjects(self):
        return [signal.subject for signal in self.signals]

    @property
    def signal(self):
        (only,) = self.signals
        return only


@pytest.mark.parametrize("named", [True, False])
def test_jobs_that_are_each_set_up_differently_from_an_imperfect_baseline_raise_next_to_nothing(named):
    rooms = [Room(noise, seed) for seed, noise in enumerate((QUIET, NOISY))]
    for room in rooms:
        baseline = SET_UP * room.draw()
        for job in range(50):
            room.set_up(baseline)
            room.pull(room.random.integers(1, 41), str(job) if named else None)
    sheets = sum(room.sheets for room in rooms)
    assert sum(len(room.opened) for room in rooms) <= sheets / 1000
    assert sum(room.under_alert for room in rooms) <= 0.02 * sheets


@pytest.mark.parametrize(("cyan", "expected"), [(0.07, []), (0.13, [Scope.BASELINE])])
def test_what_the_other_inks_show_of_the_sheet_s_edge_never_makes_a_trend(cyan, expected):
    room = Room((0.001, 0.01))
    for job in range(10):
        others = dict.fromkeys("MYK", 0 if job else -0.05)
        room.pull(8, str(job), density={"C": cyan, **others})
    assert len(room.opened) == len(expected) and [signal.scope for signal in room.signals] == expected
    assert all("from the baseline in every job" in signal.message for signal in room.signals)


def test_a_step_is_named_with_its_size_start_and_remedy(monkeypatch):
    room = Room((0.001, 0.01))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        room.pull(16)
        room.pull(6, tvi={"M": 3.1})
    time.tzset()
    assert (room.signal.ink, room.signal.cause, room.signal.direction) == ("M", "dot_gain", 1)
    assert room.signal.message == (
        "Magenta dot gain +3.1 at 50 %, rising since 05 Jan 09:40, solid steady: check water, temperature, blanket"
    )


@pytest.mark.parametrize(("job", "size"), [("4711", 0.06), (None, 0.12)])
def test_a_step_after_the_fifth_pull_of_the_very_first_job_is_named(job, size):
    named = 0
    for seed in range(20):
        room = Room(seed=seed)
        room.set_up()
        room.pull(5, job)
        room.pull(10, job, density={"C": size})
        named += room.opened == ["C density"]
    assert named >= 17


@pytest.mark.parametrize("noise", [QUIET, NOISY])
@pytest.mark.parametrize(
    ("shifts", "by"),
    [([0] * 60 + [-3] * 200, 70), ([6] * 200, 10), (np.linspace(0, 4, 300), 200)],
    ids=["step", "from the first sheet", "slow ramp"],
)
def test_a_lasting_fault_is_one_alert_and_is_never_learned_as_normal(noise, shifts, by):
    room = Room(noise)
    for shift in shifts:
        room.pull(tvi={"M": shift})
    assert room.opened == ["M tvi"] and room.under_alert >= len(shifts) - by
    assert room.signal.size == pytest.approx(shifts[-1], abs=1.5)


def test_a_fault_that_outlives_its_job_stays_one_alert_through_any_number_of_jobs():
    room = Room()
    for job in range(50):
        room.set_up()
        room.pull(6, str(job), density={"K": 0.15 * (job > 8)})
        room.pull(4, str(job), density={"K": 0.15 * (job >= 8)})
    assert room.opened == room.subjects == ["K density"]


def test_a_fault_ends_with_its_job_and_is_not_said_to_be_back():
    room = Room()
    room.pull(8, "A")
    room.pull(5, "A", density={"C": 0.1})
    room.pull(6, "B")
    assert room.ended == [("C density", Ending.JOB_OVER)] and not room.signals


def test_jobs_that_take_turns_keep_their_own_levels_and_alerts():
    room = Room()
    for turn in range(30):
        room.pull(1, "A", density={"C": 0.04, "M": 0.1 * (turn >= 10)})
        room.pull(2, "B", density={"C": -0.04})
    assert room.opened == ["M density"] and room.signal.job == "A"


def test_a_job_that_is_out_from_its_start_keeps_one_alert_while_it_takes_turns_with_a_good_one():
    room = Room()
    for _ in range(30):
        room.pull(2, "A", density={"M": 0.25})
        room.pull(2, "B")
    assert room.opened == ["M density"] and room.signal.course is Course.OUT


@pytest.mark.parametrize("shifts", [[0] * 50 + [0.9] * 100, [0] * 50 + [40] + [0] * 20], ids=["small", "wild"])
def test_a_small_shift_or_one_wild_sheet_raises_nothing(shifts):
    room = Room((0.001, 0.01))
    for shift in shifts:
        room.pull(tvi={"M": shift})
    assert room.opened == []


def test_a_signal_ends_after_three_good_sheets_and_not_on_a_lull():
    room = Room((0.001, 0.01))
    for shift, sheets in ((0, 40), (3, 10), (0, 1), (3, 5), (0, 2)):
        room.pull(sheets, tvi={"M": shift})
    assert room.signal.course is Course.EASING and "change nothing" in room.signal.message
    room.pull(30)
    assert (room.opened, room.ended, room.under_alert) == (["M tvi"], [("M tvi", Ending.BACK)], 16)


def test_a_fault_that_comes_and_goes_is_not_an_alert_each_time():
    room = Room()
    for faulty in room.random.random(300) < 0.25:
        room.pull(1, "A", tvi={"M": 8 * faulty})
    assert 1 <= len(room.opened) <= 2


@pytest.mark.parametrize("good_sheets", [0, 10], ids=["from the start", "during the run"])
def test_an_overcorrection_turns_the_advice_round_at_once_and_is_never_back(good_sheets):
    room = Room()
    for job in range(6):
        room.pull(5, str(job))
    room.pull(good_sheets, "A")
    room.pull(6, "A", density={"M": 0.10 if good_sheets else 0.18})
    assert room.signal.direction == 1
    for _ in range(20):
        room.pull(1, "A", density={"M": -0.09})
        assert (room.signal.direction, room.signal.course) == (-1, Course.OVERCORRECTED)
        assert room.signal.size == pytest.approx(-0.09, abs=0.03) and "too low" in room.signal.message
    assert (room.opened, room.ended) == (["M density"], [])


def test_a_ramp_that_was_overcorrected_and_put_right_leaves_nothing_learned():
    room = Room()
    for gain in (*[0] * 6, *np.linspace(0, 3.75, 16), *[-3.5] * 6, *[0] * 30):
        room.pull(1, "A", tvi={"K": gain})
    assert (room.opened, room.subjects) == (["K tvi"], [])


def test_following_the_advice_back_to_the_baseline_is_no_trend():
    room = Room()
    room.pull(8, "A", density={"Y": -0.11})
    room.pull(30, "A")
    assert room.opened == []


def test_make_ready_with_no_job_names_is_no_trend():
    room = Room()
    for _ in range(8):
        room.set_up()
        for share in (1, 0.7, 0.4):
            room.pull(verdict="fail", density={"C": 0.4 * share, "K": -0.3 * share}, tvi={"M": 6 * share})
        room.pull(10)
    assert room.opened == []


def test_from_its_mark_the_ok_sheet_is_what_a_job_is_followed_against():
    room = Room()
    room.pull(8, "A")
    room.pull(4, "A", density={"M": 0.15})
    room.mark_ok("A")
    assert room.ended == [("M density", Ending.ACCEPTED)]
    room.pull(20, "A", density={"M": 0.15})
    assert not room.signals
    room.pull(20, "A")
    assert (room.signal.subject, room.signal.size) == ("M density", pytest.approx(-0.15, abs=0.03))


def test_an_ok_sheet_accepts_nothing_of_an_ink_that_its_job_lacks():
    room = Room()
    room.pull(8, "A", density={"M": 0.25})
    black = room.findings()
    room.take(replace(black, inks={"K": black.inks["K"]}), "B")
    room.mark_ok("B")
    assert room.subjects == ["M density"]


@pytest.mark.parametrize(
    ("accepted", "expected"),
    [([0, 0, 0.14, 0, 0, -0.12, 0, 0], []), (np.arange(1, 8) * 0.02, [Scope.OK_SHEETS])],
    ids=["now and then", "one way"],
)
def test_ok_sheets_raise_a_trend_only_if_they_keep_moving_one_way(accepted, expected):
    room = Room()
    for job, change in enumerate(accepted):
        room.pull(1, str(job), density={"M": change})
        room.mark_ok(str(job))
        room.pull(3, str(job), density={"M": change})
    assert len(room.opened) == len(expected) and [signal.scope for signal in room.signals] == expected


@pytest.mark.parametrize("job", ["A", None])
@pytest.mark.parametrize("turns", ["12" * 20, "1" * 20 + "2" * 20], ids=["in turn", "replaced"])
def test_an_instrument_s_offset_is_never_blamed_on_the_press_and_hides_nothing(job, turns):
    room, offsets = Room(), {"1": {}, "2": {"K": -0.2, "C": -0.06}}
    for instrument in turns:
        room.pull(1, job, instrument, density=offsets[instrument])
    assert room.opened == []
    for instrument in turns[-10:]:
        room.pull(1, job, instrument, density=offsets[instrument], tvi={"Y": 3})
    assert room.opened == ["Y tvi"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({17: 0.08}, "in zone 17,"),
        (dict.fromkeys(range(17, 33), 0.2), "in zones 17-32,"),
        (dict.fromkeys(range(1, 25), -0.1), "in zones 1-24,"),
        (dict(enumerate(np.linspace(-0.2, 0.2, 32), 1)), "-32 and -0.2"),
    ],
    ids=["one key", "half", "most", "tilt"],
)
def test_drifting_zones_open_one_alert_that_names_them(keys, words):
    room = Room(zones=32)
    room.pull(8, "A")
    room.pull(5, "A", keys={("C", zone): change for zone, change in keys.items()})
    assert room.opened == ["C density"] and words in room.signal.message
    assert set(room.signal.zones) <= set(keys)
    room.pull(8, "A")
    assert room.opened == ["C density"] and not room.signals


def test_one_key_is_named_on_a_black_only_press_with_no_job_names_and_no_past():
    room = Room((0.005, 0.12), inks=("K",), zones=18)
    room.pull(8)
    room.pull(5, keys={("K", 6): 0.07})
    assert (room.signal.ink, room.signal.zones) == ("K", (6,))


def test_each_side_has_its_own_trends():
    room = Room()
    for sheet in range(16):
        front, back = room.findings(side="front"), room.findings({"K": 0.05 - 0.1 * (sheet >= 10)}, side="back")
        room.take(replace(back, sides=tuple(Side("pass", 1.0, side) for side in (front, back))), "A")
    assert room.opened == ["K density back"] and room.signal.message.startswith("Black density on the back -0.")
    room.take(front, "A")
    room.mark_ok("A")
    assert room.subjects == ["K density back"]


def test_a_cause_that_the_inks_share_is_one_alert_and_a_later_fault_another():
    room, gain = Room(), dict.fromkeys(CMYK, 4)
    room.pull(10, "A")
    room.pull(20, "A", tvi=gain)
    assert (room.signal.ink, room.signal.cause) == (None, "dot_gain")
    room.pull(5, "A", tvi=gain, density={"C": -0.1})
    assert room.opened == ["tvi", "C density"]


LAMINATED = {"tvi": dict.fromkeys(CMYK, 7), "paper_change": (-1.5, 0, 0), "advice": (Advice(None, Cause.SURFACE, 0),)}


@pytest.mark.parametrize("jobs", ["aab", "abc", (None,) * 3])
def test_a_laminate_is_one_alert_and_hides_no_later_fault(jobs):
    room = Room((0.003, 0.1))
    room.pull(8, jobs[0], paper_change=(0, 0, 0))
    for job in jobs[1:]:
        room.pull(8, job, density={"K": 0.07}, **LAMINATED)
    assert room.opened == ["surface"] and "laminate" in room.signal.message
    room.pull(8, jobs[2], density={"K": 0.07, "C": 0.12}, **LAMINATED)
    assert room.opened == ["surface", "C density"]
    room.pull(16, jobs[2], paper_change=(0, 0, 0))
    assert "surface" not in room.subjects


MAGENTA_STAYS = {"tvi": {"M": 4}, "paper_change": (0, 0, 0), "advice": (Advice("M", Cause.DOT_GAIN, 4),)}
BLACK_RISES = LAMINATED | {"density": {"K": 0.22}, "advice": (*LAMINATED["advice"], Advice("K", Cause.DENSITY, 0.2))}


@pytest.mark.parametrize("jobs", ["aaa", "aab", "abc", (None,) * 3])
@pytest.mark.parametrize(("fault", "named"), [(MAGENTA_STAYS, "magenta"), (BLACK_RISES, "black")], ids=["off", "on"])
def test_an_ink_that_moved_with_a_laminate_is_named_once_it_has_a_fault_of_its_own(jobs, fault, named):
    room = Room((0.003, 0.1))
    room.pull(8, jobs[0], paper_change=(0, 0, 0))
    room.pull(12, jobs[1], density={"K": 0.07}, **LAMINATED)
    room.pull(20, jobs[2], **fault)
    assert sum(named in signal.message.lower() for signal in room.signals) == 1
    assert ("surface" in room.subjects) == (fault is BLACK_RISES)


def test_the_dot_gain_that_a_thicker_film_brings_is_not_a_second_alert():
    room = Room()
    room.pull(10, "A")
    room.pull(40, "A", density={"C": 0.15}, tvi={"C": 2.5})
    room.pull(20, "A")
    assert (room.opened, room.subjects) == (["C density"], [])


def spot(density=1.3, b=20.0):
    return (Spot("House Green", 1.0, "pass", lab=(50.0, -60.0, b), density=density, sctv={"50": 54.0}),)


@pytest.mark.parametrize(
    ("inks", "before", "after", "start"),
    [
        (("K", "Cool Violet"), {}, {"tvi": {"Cool Violet": -3}}, "Cool Violet dot gain -"),
        (CMYK, {"spots": spot()}, {"spots": spot(1.4, 22)}, "House Green density +0.10"),
        (CMYK, {"spots": spot()}, {"spots": spot(b=23)}, "House Green colour Δb* +3.0"),
        (CMYK, {"paper_change": (0, 0, 0)}, {"paper_change": (0, 1.5, -3)}, "Paper Δa* +1.5, Δb* -3.0"),
        (CMYK, {"surface_change": 0}, {"surface_change": 1, "density": {"K": -0.2}}, "Surface +1.0 %"),
        ((), {"grey_change": (0, 0, 0)}, {"grey_change": (-2, 0, 0)}, "Lightness ΔL* -2.0"),
        ((), {"grey_change": (0, 0, 0)}, {"grey_change": (0, 2.5, 0)}, "Colour Δa* +2.5"),
    ],
)
def test_any_ink_a_spot_the_paper_the_surface_and_an_rgb_printer_have_trends(inks, before, after, start):
    room = Room(inks=inks)
    room.pull(15, "A", **before)
    room.pull(25, "A", **after)
    assert room.signal.message.startswith(start) and len(room.opened) == 1


def test_the_state_does_not_grow_with_jobs_spots_or_instruments():
    room, sizes = Room(), []
    for job in range(200):
        named = (replace(spot()[0], name=f"Spot {job:03}"),)
        room.pull(1, f"{job:03}", "always", spots=named)
        room.pull(1, f"{job:03}", f"{job:03}")
        sizes.append(len(room.stored))
    assert sizes[-1] < 1.05 * sizes[50] < 50_000


def test_limits_start_wide_and_tighten():
    room, limits, learned = Room(), [], []
    for sheets in (1, 30):
        room.pull(sheets)
        limits.append(trends.control_limits(room.state)["M", "tvi"])
        learned.append(trends.learned(room.state))
    assert limits[0] > 2 * limits[1] > 2 and learned == [False, True]


@pytest.mark.parametrize(("gain", "ended"), [(3, []), (0, [("M tvi", Ending.USUAL)])])
def test_an_alert_of_release_0_1_stands_until_the_sheets_say_otherwise(gain, ended):
    noise = "[38,[3.0,3.1,2.9,3.0,3.1],0.2,0.4]"
    charts = f'"C tvi":[{noise},null,0.1],"M tvi":[{noise},["2027-01-04T09:00:00Z",1,8,0.0,true,3.0],0.0]'
    room = Room(state=f'{{"sheets":38,"newest":"2027-01-04T10:00:00Z","charts":{{{charts}}},"sheet_wide":[]}}')
    room.signals = trends.signals(room.state)
    assert room.subjects == ["M tvi"]
    room.pull(20, tvi={"M": gain})
    assert (room.opened, room.ended) == ([], ended)
