"""The steps that put a sheet's faults right, in the order of what they gain, and what is said of each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from qcd.colorimetry.cie import delta_e00
from qcd.inks import RGB, Inks
from qcd.layout import Floats
from qcd.quality.diagnosis import wording
from qcd.quality.diagnosis.changes import Changes
from qcd.quality.diagnosis.faults import NOTABLE, Fault
from qcd.quality.diagnosis.fit import Fitter
from qcd.quality.diagnosis.gauges import lab_of
from qcd.quality.diagnosis.records import Advice, Cause, Diagnosis, Pattern
from qcd.quality.diagnosis.target import FitTarget

# Two faults can hide each other, and then curing one makes the sheet worse. A step is advised only if it takes
# this much ΔE00 off. That is little, as a black solid is only a few of a strip's patches.
_LEAST_GAIN = 0.01
# A step that adds less than this does no harm.
_HARMLESS = 0.03
# Papers whose densities are this near have the same aims.
_SAME_PAPER = 0.02
# The cosine from which two changes in Lab go the same way.
_SAME_HUE = 0.9
# The operator is shown no more steps than this.
SHOWN = 2


@dataclass(frozen=True)
class Forecast:
    # With what each gains, the most useful first.
    steps: list[tuple[Fault, float]]
    # The mean ΔE00 now, after the steps that are shown, and with every fault put right.
    now: float
    after_shown: float
    unexplained: float


def forecast(
    faults: list[Fault], lab: Floats, logs: Floats, keys: Floats, weights: Floats, fitter: Fitter, reference: FitTarget
) -> Forecast:
    """`lab` and `logs` are the sheet's, `keys` its zones' amounts, and `weights` how much each patch counts."""
    rows = np.array([fitter.in_zone[list(f.zones)].any(axis=0) if f.zones else np.ones(len(lab), bool) for f in faults])
    effects = [
        fitter.effect(f.amounts, None if f.keys is None else (keys - keys.mean(axis=0)) * f.keys) for f in faults
    ]
    cures = fitter.to_logs(np.array(effects)) * rows[..., None]
    shares = rows * weights / np.maximum(rows @ weights, 1e-9)[:, None]

    def de00(undone: Floats) -> Floats:
        moved = lab + lab_of(logs[:, :3] - undone.clip(-9, 9)) - lab_of(logs)
        return delta_e00(moved, np.broadcast_to(reference.lab, moved.shape))

    # A step is credited with the lesser of its two forecasts.
    unsure = [position for position, fault in enumerate(faults) if fault.with_tints is not None]
    others = [fitter.to_logs(fitter.effect(f.with_tints)) for f in faults if f.with_tints is not None]
    now, *alone = de00(np.array([0 * cures[0], *cures, *others]))
    both = ((now - alone) * np.vstack([shares, shares[unsure]])).sum(axis=1)
    gains = both[: len(faults)]
    gains[unsure] = np.minimum(gains[unsure], both[len(faults) :])
    # A step that brings a figure back within its tolerance is worth more than any that only improves the colour.
    order = np.lexsort((-gains, [fault.of_limit <= 1 for fault in faults], gains < _LEAST_GAIN))
    in_turn = np.array([now, alone[order[0]]])
    if len(faults) > 1:
        in_turn = np.vstack([in_turn, de00(cures[order].cumsum(axis=0)[1:])])
    later_gains = (-np.diff(in_turn, axis=0) * shares[order]).sum(axis=1)
    # The first step must help by itself.
    later_gains[0] = gains[order[0]] if gains.max() >= _LEAST_GAIN else -np.inf
    # A step that changes next to nothing is passed over. After one that would do harm, the forecasts no longer hold.
    taken = np.flatnonzero((later_gains >= _LEAST_GAIN) & np.logical_and.accumulate(later_gains > -_HARMLESS)).tolist()
    means = (in_turn @ weights / weights.sum()).tolist()
    steps = [(faults[order[turn]], float(later_gains[turn])) for turn in taken]
    return Forecast(steps, means[0], means[taken[:SHOWN][-1] + 1 if taken else 0], means[-1])


class Teller:
    """Chooses the words for one sheet's faults."""

    def __init__(self, inks: Inks, changes: Changes, side: str | None, zones: list[int]) -> None:
        self._inks, self._changes, self._side, self._zones = inks, changes, side, zones
        self._of = dict(zip(inks, changes.inks, strict=True))

    def tell(self, figures: Diagnosis, faults: list[Fault], ahead: Forecast) -> Diagnosis:
        """The figures, with what moved and what to do."""
        advised = [fault for fault, _ in ahead.steps]
        # What is near its tolerance is said first, whatever the order of the steps.
        in_order = sorted([*advised, *(f for f in faults if f not in advised)], key=lambda fault: not fault.near_limit)
        correction = _first([self._step(fault) for fault in advised])
        if not advised and len(faults) > 1 and ahead.unexplained < ahead.now / 2:
            correction = wording.together([self._step(fault) for fault in faults[:SHOWN]])
        elif not advised and in_order[0].near_limit:
            correction = wording.MADE_UP_FOR
        cause, ink = _blame(faults)
        return replace(
            figures,
            cause=cause,
            ink=ink,
            text=_first([self._describe(fault, faults) for fault in in_order]),
            correction=correction,
            de00_after_correction=round(ahead.after_shown, 2) if advised else None,
            advice=tuple(step for fault, gain in ahead.steps for step in self._advice(fault, gain)),
        )

    def with_missing(self, told: Diagnosis, on_sheet: list[bool]) -> Diagnosis:
        """An ink that did not print comes before everything else."""
        missing = tuple(name for name, ink in self._of.items() if ink.missing)
        printing = tuple(name for name, on in zip(self._inks, on_sheet, strict=True) if on and name not in missing)
        lost = {ink: round(self._of[ink].density_change or 0.0, 3) for ink in missing}
        text = wording.missing_step(missing)
        advice = (*(Advice(ink, Cause.DENSITY, lost[ink], self._side, text=text) for ink in missing), *told.advice)
        return replace(
            told,
            cause="ink",
            ink=missing[0] if len(missing) == 1 else None,
            text=". ".join(filter(None, (wording.describe_missing(missing, printing), told.text))),
            correction=_first([step.text for step in advice]),
            de00_after_correction=None,
            advice=advice,
        )

    def _advice(self, fault: Fault, gain: float) -> list[Advice]:
        """A cause that only some inks share has an entry for each of them, in the same words."""
        zones = tuple(self._zones[position] for position in fault.zones)
        digits, text = 3 if fault.cause is Cause.DENSITY else 2, self._step(fault)
        changes = {fault.ink: fault.change}
        if len(fault.inks) > 1 and not fault.all_inks:
            changes = {ink: self._of[ink].change(fault.cause) or 0.0 for ink in fault.inks}
        return [
            Advice(ink, fault.cause, round(change, digits), self._side, zones, text, fault.pattern, round(gain, 2))
            for ink, change in sorted(changes.items(), key=lambda pair: -abs(pair[1]))
        ]

    def _step(self, fault: Fault) -> str:
        profile, zones = self._changes.profile, [self._zones[position] for position in fault.zones]
        if zones and fault.cause is Cause.DOT_GAIN:
            return wording.zone_tone_step(fault.inks[0], fault.change, zones)
        if zones and profile is not None:
            column = self._inks.index(fault.inks[0])
            now, aim = (values[list(fault.zones), column] for values in (profile.density, profile.reference))
            wanted = _aim(now.mean(), aim.mean(), fault.change)
            return wording.keys_step(fault.inks[0], fault.change, zones, now, wanted, fault.pattern)
        if fault.cause is Cause.DENSITY:
            return wording.density_step(fault.change, {ink: self._density_and_aim(ink) for ink in fault.inks})
        if fault.inks:
            return wording.tone_step(fault.inks, fault.cause, fault.change, fault.all_inks)
        if fault.cause is Cause.PAPER and (ink := self._scumming()):
            return wording.paper_or_scumming(ink)
        return wording.STEPS[fault.cause]

    def _density_and_aim(self, name: str) -> tuple[float, float]:
        ink = self._of[name]
        return ink.density or 0.0, _aim(ink.density or 0.0, ink.reference_density or 0.0, ink.density_change or 0.0)

    def _scumming(self) -> str | None:
        """The ink whose hue the paper has taken on. A plate that prints where it should not reads as other paper."""
        if self._changes.paper is None or self._inks == RGB:
            return None
        likeness = self._changes.tint_ways @ self._changes.paper / np.linalg.norm(self._changes.paper)
        return self._inks[likeness.argmax()] if likeness.max() > _SAME_HUE else None

    def _describe(self, fault: Fault, faults: list[Fault]) -> str:
        changes = self._changes
        if len(fault.inks) > 1:
            figures = {ink: self._of[ink].change(fault.cause) or 0.0 for ink in fault.inks}
            alone = any(other.cause is fault.cause for other in faults if other is not fault)
            return wording.describe_shared(fault.cause, figures, fault.all_inks and not alone)
        if fault.ink is not None:
            return self._describe_ink(fault.ink, fault, faults)
        if fault.cause is Cause.PAPER and changes.paper is not None:
            return wording.describe_paper(changes.paper) + ", inks steady" * (len(faults) == 1)
        if fault.cause is Cause.SURFACE:
            return wording.describe_surface(fault.change if abs(fault.change) >= NOTABLE[Cause.SURFACE] else None)
        if fault.cause is Cause.LIGHTNESS:
            return wording.describe_lightness(fault.change)
        return wording.describe_cast(*changes.grey[1:])

    def _describe_ink(self, ink: str, fault: Fault, faults: list[Fault]) -> str:
        if fault.pattern is Pattern.TILT and self._changes.profile is not None:
            ends = self._changes.profile.density[[0, -1], self._inks.index(ink)].tolist()
            return wording.describe_tilt(ink, (self._zones[0], ends[0]), (self._zones[-1], ends[1]))
        if fault.cause is Cause.DENSITY and not fault.zones:
            return wording.describe_density(ink, wording.as_shown(fault.change, *self._density_and_aim(ink)))
        if fault.cause is Cause.DENSITY:
            return wording.describe_density(ink, fault.change, [self._zones[position] for position in fault.zones])
        if fault.zones:
            zones = [self._zones[position] for position in fault.zones]
            return wording.in_zones(wording.describe_tone(ink, fault.cause, fault.change), zones)
        density = self._of[ink].density_change
        steady = density is not None and abs(density) < NOTABLE[Cause.DENSITY]
        steady &= not any(other.cause is Cause.DENSITY and ink in other.inks for other in faults)
        return (
            wording.describe_tone(ink, fault.cause, self._of[ink].change(fault.cause) or 0.0)
            + ", solid steady" * steady
        )


def _blame(faults: list[Fault]) -> tuple[Literal["ink", "paper", "sheet"], str | None]:
    """The ink is that of the largest fault, if no other cause comes near it."""
    largest = max(faults, key=lambda fault: fault.size)
    if all(fault.cause is Cause.PAPER for fault in faults):
        return "paper", None
    if max((f for f in faults if f.cause is not Cause.PAPER), key=lambda fault: fault.size).ink is None:
        return "sheet", None
    alone = all(fault.ink == largest.ink or fault.size < largest.size / 2 for fault in faults)
    return "ink", largest.ink if alone else None


def _aim(density: float, reference: float, change: float) -> float:
    """The reference's absolute density, unless this sheet's paper moves the density that gives the same film."""
    return float(reference if abs(density - change - reference) < _SAME_PAPER else density - change)


def _first(sentences: list[str]) -> str | None:
    return ". ".join(list(dict.fromkeys(sentences))[:SHOWN]) or None
