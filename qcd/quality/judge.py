"""A sheet's verdict. Each side is sorted into process patches and spots, and the worst of them decides."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from msgspec import structs

from qcd.colorimetry.cie import delta_eab
from qcd.inks import CMYK, RGB, split_pairs
from qcd.layout import Floats
from qcd.quality import screening, sides, wording
from qcd.quality.checks import verdict_of, worst_of
from qcd.quality.patches import bare_paper
from qcd.quality.process import judge_by_limits, judge_process
from qcd.quality.records import BadMeasurement, Findings, Judgement
from qcd.quality.reference import JobSetup
from qcd.quality.sorting import COLOURED, OtherInks, Sorted, false_paper, ink_names, plain_name, sort_patches
from qcd.quality.spot_advice import with_spot_advice
from qcd.quality.spots import judge_spots, paper_of
from qcd.quality.standard import OtherCondition, Standard
from qcd.sheet import Sheet
from qcd.terms import Hold, Verdict

# Two conditions whose papers are this far apart, in ΔE*ab, print on different stock.
_OTHER_PAPER = 1.0
# A sheet can be another condition's only if its paper is within this ΔE*ab of that one's. Of those, only the
# nearest few are tried, since each may have a model to load.
_FITTING_PAPER, _MOST_TRIED = 3.0, 3
_NO_JOB = JobSetup()


def judge(
    sheet: Sheet, standard: Standard, others: Iterable[OtherCondition] = (), job: JobSetup = _NO_JOB
) -> Judgement:
    """`others` are consulted only when the sheet fails."""
    if fault := screening.unreadable(sheet):
        return Judgement.held(wording.screened(fault))
    if job.inks:
        job = replace(job, inks=split_pairs(job.inks, ink_names(sheet.layout, standard.library)))
    judgement = _judge_sides(sheet, standard, job)
    if judgement.verdict == Verdict.FAIL and (name := _other_condition(sheet, judgement, standard, others, job)):
        return Judgement.held(wording.other_condition(name))
    return judgement


def _judge_sides(sheet: Sheet, standard: Standard, job: JobSetup) -> Judgement:
    parts = sides.split(sheet)
    judged = [_judge_side(part.sheet, standard, job, sides.same_side(job.ok_sheet, part.name)) for part in parts]
    return sides.joined(parts, judged)


def _judge_side(sheet: Sheet, standard: Standard, job: JobSetup, ok_side: Sheet | None) -> Judgement:
    """`ok_side` is the same side of the job's OK sheet."""
    patches = _sorted(sheet, standard, job)
    if isinstance(patches, OtherInks):
        if standard.baseline is None:
            return Judgement.held(wording.no_model(standard.condition.mode), Hold.MODEL)
        return Judgement.held(wording.other_inks(patches.sheet, patches.condition), Hold.LAYOUT)
    signed = ok_side and _sorted(ok_side, standard, job)
    ok_sheet = _with_false_paper(signed, standard) if isinstance(signed, Sorted) else None
    if cut := screening.cut_short(sheet.layout, ok_side, standard.chart, job.bar_is_stated):
        return Judgement.held(wording.screened(cut))

    with_spots = _with_false_paper(patches, standard, ok_sheet)
    judgement = _judge_patches(with_spots, standard, ok_sheet, job)
    if with_spots is not patches and judgement.verdict in (Verdict.FAIL, Verdict.HELD):
        # A strip that was read in the wrong order also has colours where its paper should be.
        as_given = _judge_patches(patches, standard, ok_sheet, job)
        return as_given if as_given.hold else judgement
    return judgement


def _sorted(sheet: Sheet, standard: Standard, job: JobSetup) -> Sorted | OtherInks:
    own = RGB if sheet.layout.is_rgb else tuple(ink for ink in sheet.layout.inks if ink in CMYK) or CMYK
    return sort_patches(sheet, standard.baseline.inks if standard.baseline else own, job.inks, standard.library)


def _with_false_paper(patches: Sorted, standard: Standard, ok_sheet: Sorted | None = None) -> Sorted:
    if standard.paper is None or not len(patches.process):
        return patches
    coloured = false_paper(patches.process, standard.paper, ok_sheet.spots if ok_sheet else ())
    return patches.with_false_paper(coloured) if np.count_nonzero(coloured) else patches


def _judge_patches(patches: Sorted, standard: Standard, ok_sheet: Sorted | None, job: JobSetup) -> Judgement:
    process = patches.process
    if (patches.spots and bare_paper(process.layout).all()) or not len(process) or not patches.inks:
        found: Judgement | BadMeasurement = Judgement(Verdict.PASS, findings=Findings())
        if not patches.spots:
            return Judgement.held(wording.NOTHING_TO_JUDGE, Hold.PATCHES)
    elif standard.baseline is not None:
        found = judge_process(patches, standard, ok_sheet.process if ok_sheet and len(ok_sheet.process) else None)
    elif standard.limits is not None and not standard.limits.needs_aim:
        found = judge_by_limits(patches, standard)
    else:
        return Judgement.held(wording.no_model(standard.condition.mode), Hold.MODEL)
    if not isinstance(found, Judgement):
        return Judgement.held(wording.screened(found))
    if ok_sheet and (lacking := [spot.name for key, spot in ok_sheet.spots.items() if key not in patches.spots]):
        verdict = worst_of((found.verdict, Verdict.WARN))
        found = replace(found, verdict=verdict, reasons=(*found.reasons, wording.signed_spots_lacking(lacking)))
    if patches.process is patches.whole:
        return found
    return _with_job_inks(
        _with_spots(_on_whole_sheet(found, patches), patches, standard, ok_sheet), patches, standard, job
    )


def _on_whole_sheet(judgement: Judgement, patches: Sorted) -> Judgement:
    def spread_out(values: Floats | None) -> Floats | None:
        if values is None:
            return None
        whole = np.full(len(patches.whole), np.nan)
        whole[patches.rows] = values
        return whole

    findings = structs.replace(judgement.findings, set_aside=tuple(patches.set_aside.tolist()))
    return replace(judgement, de00=spread_out(judgement.de00), rmse=spread_out(judgement.rmse), findings=findings)


def _with_spots(judgement: Judgement, patches: Sorted, standard: Standard, ok_sheet: Sorted | None) -> Judgement:
    if not patches.spots:
        return judgement
    spots, checks = judge_spots(patches, standard, ok_sheet)
    findings, own = judgement.findings, verdict_of(checks)
    unjudged = [printed for printed, spot in zip(patches.spots.values(), spots, strict=True) if spot.de00 is None]
    doubts = wording.unjudged_spots(
        [s.name for s in unjudged if not s.as_paper], [s.name for s in unjudged if s.as_paper]
    )
    findings = structs.replace(findings, checks=(*findings.checks, *checks), spots=tuple(spots))
    judgement = with_spot_advice(replace(judgement, findings=findings), standard.spot_de00)
    verdict = worst_of((judgement.verdict, *(spot.verdict for spot in spots)))
    return replace(judgement, verdict=verdict, reasons=(*judgement.reasons, *wording.breaches(checks, own), *doubts))


def _with_job_inks(judgement: Judgement, patches: Sorted, standard: Standard, job: JobSetup) -> Judgement:
    """A job's declaration must not hide an ink that prints all the same, or a spot that was never measured."""
    if not job.inks or patches.whole.layout.is_rgb:
        return judgement
    on_sheet = {*map(plain_name, patches.inks), *patches.spots}
    doubts = [wording.not_on_sheet(ink) for ink in job.inks if plain_name(ink) not in on_sheet]
    if paper := paper_of(patches, standard):
        for ink, solids in patches.absent.items():
            if len(solids) and np.median(delta_eab(patches.whole.lab[solids], paper.lab)) > COLOURED:
                doubts.append(wording.undeclared(ink))
    findings = judgement.findings
    if findings.set_aside:
        findings = structs.replace(findings, notices=(*findings.notices, wording.set_aside(len(findings.set_aside))))
    verdict = worst_of((judgement.verdict, Verdict.WARN)) if doubts else judgement.verdict
    return replace(judgement, verdict=verdict, reasons=(*judgement.reasons, *doubts), findings=findings)


def _other_condition(
    sheet: Sheet, failed: Judgement, standard: Standard, others: Iterable[OtherCondition], job: JobSetup
) -> str | None:
    """The condition with other paper that the sheet fits best, among those under which it would not fail.

    A fault in the inks can look like another condition, but it leaves the paper alone.
    """
    paper, here = _paper(failed.findings, standard), standard.paper
    # Nearer than this to its own paper, the sheet cannot be nearer to any other stock.
    if paper is None or here is None or (off := float(np.linalg.norm(paper - here))) < _OTHER_PAPER / 2:
        return None
    distances = {
        other: distance
        for other in others
        if (distance := float(np.linalg.norm(paper - other.paper))) < min(off, _FITTING_PAPER)
        and np.linalg.norm(other.paper - here) >= _OTHER_PAPER
    }
    fitting = []
    for other in sorted(distances, key=distances.__getitem__)[:_MOST_TRIED]:
        if (there := other.standard()) is not None and not there.condition.retired:
            found = _judge_sides(sheet, there, JobSetup(inks=job.inks, bar_is_stated=True))
            if found.verdict in (Verdict.PASS, Verdict.WARN) and found.mean_de00 is not None:
                fitting.append((found.mean_de00, other.name))
    # Its colours must really fit there, and not merely be unknown there.
    return min(fitting)[1] if fitting and min(fitting)[0] < (failed.mean_de00 or 0) else None


def _paper(findings: Findings, standard: Standard) -> Floats | None:
    """The Lab of the sheet's paper, as measured or else as fitted."""
    if findings.figures is not None and findings.figures.paper is not None:
        return np.array(findings.figures.paper)
    return None if findings.paper_change is None or standard.paper is None else standard.paper + findings.paper_change
