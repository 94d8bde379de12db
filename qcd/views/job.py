"""One job under one condition, from its own record alone: for `qcd jobs show`, its page and its report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from qcd.errors import InputError
from qcd.quality.diagnosis.records import InkChange, Lab
from qcd.quality.records import Findings
from qcd.quality.run_rule import RunRule, run_rule
from qcd.station import Station
from qcd.store import jobs, pages, sheets
from qcd.store.selection import Selection

_read_findings = msgspec.json.Decoder(Findings).decode


class InkOverJob(Struct, frozen=True):
    """An ink's or a spot's solid, as the mean of the job's production pulls. None where no pull had the figure."""

    name: str
    side: str | None
    is_spot: bool
    lab: Lab | None
    aim_lab: Lab | None
    # From the aim.
    mean_de00: float | None
    max_de00: float | None
    # Absolute. The reference is the OK sheet from its mark on.
    density: float | None
    reference_density: float | None
    # In points at 50 %, from the reference.
    tvi_change: float | None


class LaterPulls(Struct, frozen=True):
    """Those that came after an OK sheet, on its side."""

    judged: int
    against_it: int


class JobView(Struct, frozen=True):
    row: pages.ListedJob
    # The names of the aims' files. With none, the inks' aims are the baseline's.
    aims: list[str]
    limit_sets: list[str]
    run_rule: RunRule | None
    inks: list[InkOverJob]
    # Release 0.1 marked OK sheets, but judged no pull against them.
    judged_against_ok_sheet: bool
    # By the id of each OK sheet.
    later_pulls: dict[int, LaterPulls]


class _Name(NamedTuple):
    name: str
    side: str | None
    is_spot: bool


class _Pull(NamedTuple):
    lab: Lab | None
    aim_lab: Lab | None
    de00: float | None
    density: float | None
    reference_density: float | None = None
    tvi_change: float | None = None


def job_views(station: Station, job: str, condition: str | None = None) -> list[JobView]:
    """One for each condition that the job was printed under, or for the one given."""
    with station.reading() as connection:
        rows = [row for row in jobs.job_rows(connection, job) if condition in (None, row.condition)]
        if not rows:
            raise unknown_job(job)
        return [_view(connection, row) for row in rows]


def unknown_job(job: str) -> InputError:
    return InputError(f"no sheets of the job {job!r} were found: `qcd jobs list` has the jobs' names")


def _view(connection: Connection, row: jobs.JobRow) -> JobView:
    newest_first = pages.findings_used(connection, Selection(row.condition, row.job)) if row.condition else ()
    pulls = list(map(_read_findings, newest_first))[::-1]
    by_name = defaultdict(list)
    for pull in pulls:
        for side in [side.findings for side in pull.sides] or [pull]:
            for name, solid in _solids(side):
                by_name[name].append(solid)
    return JobView(
        pages.with_ok_sheets(connection, row),
        sorted({pull.aim for pull in pulls if pull.aim}),
        sorted({pull.limit_set for pull in pulls if pull.limit_set}),
        run_rule(pulls),
        [_over_job(name, solids) for name, solids in by_name.items()],
        any(pull.reference == "ok sheet" for pull in pulls),
        _later_pulls(connection, row) if row.ok_sheet_id else {},
    )


def _later_pulls(connection: Connection, row: jobs.JobRow) -> dict[int, LaterPulls]:
    pulls, counts = sheets.of_job(connection, row.condition, row.job), {}
    for mark in (pull for pull in pulls if pull.ok_marked_at):
        later = [pull for pull in pulls if pull.is_judged and pull.comes_after(mark) and mark.side in (None, pull.side)]
        counts[mark.id] = LaterPulls(len(later), sum(pull.ok_sheet_id == mark.id for pull in later))
    return counts


def _solids(findings: Findings) -> Iterator[tuple[_Name, _Pull]]:
    changes = (findings.from_ok_sheet or findings).inks
    read = findings.figures.solids if findings.figures else {}
    spots = {spot.name for spot in findings.spots}
    for ink in dict.fromkeys(ink for ink in (*changes, *findings.solids, *read) if ink not in spots):
        solid, change = findings.solids.get(ink), changes.get(ink, InkChange())
        lab, aim_lab, de00 = (solid.lab, solid.aim_lab, solid.de00) if solid else (None, None, None)
        density = read.get(ink) if change.density is None else change.density
        pull = _Pull(lab, aim_lab, de00, density, change.reference_density, change.tvi_change)
        # An ink that the job does not print has no figure at all.
        if any(figure is not None for figure in pull):
            yield _Name(ink, findings.side, False), pull
    for spot in findings.spots:
        yield _Name(spot.name, findings.side, True), _Pull(spot.lab, spot.reference_lab, spot.de00, spot.density)


def _over_job(name: _Name, pulls: Sequence[_Pull]) -> InkOverJob:
    return InkOverJob(
        *name,
        _mean_lab(pull.lab for pull in pulls),
        _mean_lab(pull.aim_lab for pull in pulls),
        _mean(pull.de00 for pull in pulls),
        max((pull.de00 for pull in pulls if pull.de00 is not None), default=None),
        _mean(pull.density for pull in pulls),
        _mean(pull.reference_density for pull in pulls),
        _mean(pull.tvi_change for pull in pulls),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _mean_lab(colours: Iterable[Lab | None]) -> Lab | None:
    if not (known := list(filter(None, colours))):
        return None
    lightness, a, b = map(fmean, zip(*known, strict=True))
    return lightness, a, b
