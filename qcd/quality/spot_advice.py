"""What to do about the spots that are off: start the unit, move the whole ink, move some keys, or check the ink."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from qcd.quality.checks import result_of
from qcd.quality.diagnosis import wording
from qcd.quality.diagnosis.advice import SHOWN
from qcd.quality.diagnosis.faults import NOTABLE
from qcd.quality.diagnosis.records import Advice, BestMatch, Cause, Pattern
from qcd.quality.diagnosis.zones import KeyGroup, key_groups
from qcd.quality.records import Judgement, Spot
from qcd.terms import Verdict

# A process ink's key warns at about the first change in density. A pale or a very dark spot's may warn at as little
# as the second, so its changes are scaled up before they are grouped.
_WARNING_KEY, _LEAST_KEY = 0.12, 0.03

# What to say, and the steps to take. Not every fault has a step.
_Told = tuple[list[str], list[Advice]]


def with_spot_advice(judgement: Judgement, tolerance: float) -> Judgement:
    """The judgement has its spots, and still the verdict of its process inks."""
    findings = judgement.findings
    told = [_advise(spot, tolerance) for spot in findings.spots]
    words, steps = [text for said, _ in told for text in said], tuple(step for _, own in told for step in own)
    # What brought the verdict about comes first.
    first = judgement.verdict != Verdict.FAIL
    findings = structs.replace(
        findings,
        advice=steps + findings.advice if first else findings.advice + steps,
        correction=_joined(*words, findings.correction) if first else _joined(findings.correction, *words),
    )
    return _with_missing(replace(judgement, findings=findings))


def _with_missing(judgement: Judgement) -> Judgement:
    """A spot that did not print comes before everything else."""
    findings = judgement.findings
    lost = {spot.name: _lost(spot) for spot in findings.spots if spot.missing}
    if not lost:
        return judgement
    step, what = wording.missing_step(tuple(lost)), wording.describe_missing(tuple(lost), ())
    diagnosis = f"{what}. {findings.diagnosis}" if findings.diagnosis else what
    reasons = (diagnosis, *(reason for reason in judgement.reasons if reason != findings.diagnosis))
    advice = (*(Advice(name, Cause.DENSITY, change, text=step) for name, change in lost.items()), *findings.advice)
    findings = structs.replace(
        findings, diagnosis=diagnosis, correction=_joined(step, findings.correction), advice=advice
    )
    return replace(judgement, reasons=reasons, findings=findings)


def _lost(spot: Spot) -> float:
    if spot.density is None or spot.reference_density is None:
        return 0.0
    return round(spot.density - spot.reference_density, 3)


def _joined(*sentences: str | None) -> str | None:
    return ". ".join(filter(None, sentences)) or None


def _advise(spot: Spot, tolerance: float) -> _Told:
    match = spot.best_match
    if match is None or result_of(spot.de00, tolerance) == "pass":
        return [], []
    whole = _whole_step(spot.name, match, tolerance)
    if match.best_de00 > tolerance:
        return [whole.text], []
    for position, key in enumerate(spot.keys):
        if key.best_match is not None:
            return _by_keys(spot, whole, match, position, key.best_match, tolerance)
    # With no zones, one of several solids may be off while the ink is right.
    has_moved = result_of(match.de00, tolerance) != "pass" or abs(whole.change) >= NOTABLE[Cause.DENSITY]
    return ([whole.text], [whole]) if has_moved else ([], [])


def _whole_step(name: str, match: BestMatch, tolerance: float) -> Advice:
    change, gain = round(match.density - match.best_density, 3), round(match.de00 - match.best_de00, 2)
    return Advice(name, Cause.DENSITY, change, text=wording.best_match_text(name, match, tolerance), gain=gain)


def _by_keys(spot: Spot, whole: Advice, match: BestMatch, worst: int, of_worst: BestMatch, tolerance: float) -> _Told:
    """`match` is the whole ink's, and `worst` the worst key's position."""
    changes = np.array([key.density for key in spot.keys]) - match.best_density
    # Off in a way that no film explains. A key that is very far out is beyond the films that were tried.
    is_marked = of_worst.best_de00 > tolerance and abs(changes[worst]) <= wording.DOUBTFUL_KEY
    positions = np.delete(np.arange(len(changes)), [worst] if is_marked else [])
    scale = 1.0 if is_marked else _WARNING_KEY / float(np.clip(abs(changes[worst]), _LEAST_KEY, _WARNING_KEY))
    found = key_groups(scale * changes[positions], np.zeros(len(positions)), NOTABLE[Cause.DENSITY])
    groups = [KeyGroup(group.pattern, positions[group.zones], group.change / scale) for group in found]
    if not is_marked and not any(worst in group.zones for group in groups):
        # Too small a change to stand out, but it is what takes the spot over its limit.
        everywhere = not groups and result_of(match.de00, tolerance) != "pass"
        pattern = Pattern.WHOLE_SHEET if everywhere else Pattern.KEYS
        groups.append(KeyGroup(pattern, np.array([worst]), float(changes[worst])))
    steps = [whole if group.pattern is Pattern.WHOLE_SHEET else _keys_step(spot, group, match) for group in groups]
    steps.sort(key=lambda step: -step.gain)
    mark = [wording.marked_zone(spot.name, spot.keys[worst].zone, of_worst)] if is_marked else []
    return [*mark, *(step.text for step in steps)][:SHOWN], steps


def _keys_step(spot: Spot, group: KeyGroup, match: BestMatch) -> Advice:
    keys = [spot.keys[position] for position in group.zones]
    zones, densities = tuple(key.zone for key in keys), np.array([key.density for key in keys])
    change = wording.as_shown(group.change, float(densities.mean()), match.best_density)
    text = wording.keys_step(spot.name, change, zones, densities, match.best_density, group.pattern)
    gain = sum(key.de00 or 0 for key in keys) / len(keys) - match.best_de00
    return Advice(spot.name, Cause.DENSITY, round(group.change, 3), None, zones, text, group.pattern, round(gain, 2))
