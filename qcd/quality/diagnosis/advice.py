"""The steps that put a sheet's faults right, in the order of what they gain, and what is said of each."""

from dataclasses import dataclass

import numpy as np

from qcd.colorimetry.cie import delta_e00
from qcd.inks import Inks
from qcd.layout import Floats
from qcd.quality.diagnosis import wording
from qcd.quality.diagnosis.changes import Changes
from qcd.quality.diagnosis.faults import NOTABLE, Fault
from qcd.quality.diagnosis.fit import Fitter
from qcd.quality.diagnosis.gauges import lab_of
from qcd.quality.diagnosis.records import Advice, Cause, Pattern
from qcd.quality.diagnosis.reference import Reference

# Two faults can hide each other, and then curing one makes the sheet worse. A step is advised only if it takes
# this much ΔE00 off. That is little, as a black solid is only a few of a strip's patches.
_LEAST_GAIN = 0.01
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
    faults: list[Fault], lab: Floats, logs: Floats, keys: Floats, weights: Floats, fitter: Fitter, reference: Reference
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
    order = np.argsort(-gains)
    in_turn = np.array([now, alone[order[0]]])
    if len(faults) > 1:
        in_turn = np.vstack([in_turn, de00(cures[order].cumsum(axis=0)[1:])])
    later_gains = (-np.diff(in_turn, axis=0) * shares[order]).sum(axis=1)
    later_gains[0] = gains[order[0]]
    # From the first step that would not help, the forecasts of the rest no longer hold.
    safe = int(np.argmin(np.append(later_gains >= _LEAST_GAIN, False)))
    means = (in_turn @ weights / weights.sum()).tolist()
    steps = [(faults[position], gain) for position, gain in zip(order[:safe], later_gains.tolist(), strict=False)]
    return Forecast(steps, means[0], means[min(safe, SHOWN)], means[-1])


class Teller:
    """Chooses the words for one sheet's faults."""

    def __init__(self, inks: Inks, changes: Changes, side: str | None, zones: list[int]) -> None:
        self._inks, self._changes, self._side, self._zones = inks, changes, side, zones
        self._of = dict(zip(inks, changes.inks, strict=True))

    def advice(self, fault: Fault, gain: float) -> list[Advice]:
        """A cause that only some inks share has an entry for each of them, in the same words."""
        zones = tuple(self._zones[position] for position in fault.zones)
        digits, text = 3 if fault.cause is Cause.DENSITY else 2, self.step(fault)
        changes = {fault.ink: fault.change}
        if len(fault.inks) > 1 and not fault.all_inks:
            changes = {ink: self._of[ink].change(fault.cause) or 0.0 for ink in fault.inks}
        return [
            Advice(ink, fault.cause, round(change, digits), self._side, zones, text, fault.pattern, round(gain, 2))
            for ink, change in sorted(changes.items(), key=lambda pair: -abs(pair[1]))
        ]

    def step(self, fault: Fault) -> str:
        profile, zones = self._changes.profile, [self._zones[position] for position in fault.zones]
        if zones and profile is not None:
            column = self._inks.index(fault.inks[0])
            now, aim = (values[list(fault.zones), column] for values in (profile.density, profile.reference))
            shown = now[[0, -1]] if fault.pattern is Pattern.TILT else now.mean(keepdims=True)
            return wording.keys_step(fault.inks[0], fault.change, zones, shown.tolist(), float(aim.mean()))
        if fault.cause is Cause.DENSITY:
            inks = {ink: self._of[ink] for ink in fault.inks}
            densities = {name: (ink.density or 0.0, ink.reference_density or 0.0) for name, ink in inks.items()}
            return wording.density_step(fault.change, densities)
        if fault.inks:
            return wording.tone_step(fault.inks, fault.cause, fault.change, fault.all_inks)
        checks = {Cause.PAPER: wording.PAPER_ADVICE, Cause.SURFACE: wording.SURFACE_ADVICE}
        return wording.sentence(checks.get(fault.cause, wording.PRINTER_ADVICE))

    def describe(self, fault: Fault, faults: list[Fault]) -> str:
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
        if fault.cause is Cause.DENSITY:
            return wording.describe_density(ink, fault.change, [self._zones[position] for position in fault.zones])
        density = self._of[ink].density_change
        steady = density is not None and abs(density) < NOTABLE[Cause.DENSITY]
        steady &= not any(other.cause is Cause.DENSITY and ink in other.inks for other in faults)
        return wording.describe_tone(ink, fault.cause, fault.change) + ", solid steady" * steady
