"""What judging a sheet gives."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Literal

from msgspec import Struct, structs

from qcd.colorimetry.variation import Variation
from qcd.inks import CMYK, ink_title
from qcd.layout import Floats
from qcd.quality.diagnosis.records import Advice, BestMatch, InkChange, Lab, Zone
from qcd.terms import Hold, Verdict

Result = Literal["pass", "warn", "fail", "not evaluated"]
ReferenceKind = Literal["ok sheet", "baseline", "aim", "first readings"]


class CheckKind(StrEnum):
    """A condition's tolerances go by their keys in the configuration."""

    MEAN_DE00 = "mean_de00"
    P95_DE00 = "p95_de00"
    MAX_DE00 = "max_de00"
    MEAN_RMSE = "mean_rmse"
    DENSITY = "density_change"
    TVI = "tvi_change"
    HIGHLIGHTS = "highlights_change"
    SHADOWS = "shadows_change"
    # A spot's solid as ΔE00, and its tints as SCTV. The check's ink is the spot.
    SPOT = "spot_de00"
    SPOT_TONE = "spot_sctv"
    # Of a limit set, and of a kept strip.
    LIMIT = "limit"


# Release 0.1 stored a check with its name alone.
_NAMED_IN_0_1: dict[str, tuple[CheckKind, str | None]] = {
    "Mean ΔE00": (CheckKind.MEAN_DE00, None),
    "95th percentile ΔE00": (CheckKind.P95_DE00, None),
    "Maximum ΔE00": (CheckKind.MAX_DE00, None),
    "Mean RMSE": (CheckKind.MEAN_RMSE, None),
    **{f"{ink_title(ink)} density change": (CheckKind.DENSITY, ink) for ink in CMYK},
    **{f"{ink_title(ink)} dot gain change": (CheckKind.TVI, ink) for ink in CMYK},
}


class Check(Struct, frozen=True, omit_defaults=True):
    """One limit and how the sheet stood against it. A signed value is limited either way."""

    # For display only.
    name: str
    value: float | None
    limit: float
    binding: bool
    result: Result
    # Where `value` is substrate-corrected, what it would be without that.
    absolute: float | None = None
    kind: CheckKind = CheckKind.LIMIT
    ink: str | None = None
    # Where the value is that of one side, or of the worst zone.
    side: str | None = None
    zone: int | None = None

    def __post_init__(self) -> None:
        if self.kind is CheckKind.LIMIT and self.name in _NAMED_IN_0_1:
            for part, value in zip(("kind", "ink"), _NAMED_IN_0_1[self.name], strict=True):
                structs.force_setattr(self, part, value)


class GreyBalance(Struct, frozen=True):
    """The CMY greys against the reference."""

    mean_dch: float
    max_dch: float
    # The mean cast.
    da: float
    db: float


class Figures(Struct, frozen=True, omit_defaults=True):
    """What a handheld would read from the sheet's own patches. Whatever is absent was not evaluated."""

    density_status: str | None = None
    # Absolute, by ink.
    solids: dict[str, float] = {}
    # By ink, then by nominal tone: Murray-Davies tone value less the nominal, and SCTV itself.
    tvi: dict[str, dict[str, float]] = {}
    sctv: dict[str, dict[str, float]] = {}
    mid_tone_spread: float | None = None
    grey_balance: GreyBalance | None = None
    paper: Lab | None = None


class Substrate(Struct, frozen=True):
    """The verdict with the paper's own change counted, and with it taken out."""

    absolute: Verdict
    corrected: Verdict
    corrected_mean_de00: float


class SpotKey(Struct, frozen=True, omit_defaults=True):
    """A spot's solid in one zone of a bar."""

    zone: int
    # Absolute.
    density: float
    de00: float | None = None
    # Only for the worst zone, and only where that warns or fails.
    best_match: BestMatch | None = None


class Spot(Struct, frozen=True, omit_defaults=True):
    """An ink judged by itself. With nothing to judge it by, `de00` is None and its verdict is `warn`."""

    name: str
    de00: float | None
    verdict: Verdict
    reference: Literal["library", "ok sheet"] | None = None
    side: str | None = None
    # Of the solid, as measured and as it should be. Of several solids the median counts, but for `de00` the worst.
    lab: Lab | None = None
    reference_lab: Lab | None = None
    # Absolute, at the ink's peak absorption.
    density: float | None = None
    # By nominal tone.
    sctv: dict[str, float] = {}
    best_match: BestMatch | None = None
    # In order across the sheet. Empty unless it has spectra in several zones.
    keys: tuple[SpotKey, ...] = ()
    # Only where the reference has a spectrum.
    reference_density: float | None = None
    # Every one of its solids reads as bare paper.
    missing: bool = False


class Solid(Struct, frozen=True, omit_defaults=True):
    """A process ink's solid beside the aim's, or the baseline's where the condition has no aim."""

    lab: Lab
    aim_lab: Lab | None = None
    de00: float | None = None
    # Only where it lies well off.
    best_match: BestMatch | None = None


class FromOkSheet(Struct, frozen=True, omit_defaults=True):
    """The figures against the job's OK sheet, under the names that Findings has for those against the baseline."""

    de00: Variation
    inks: dict[str, InkChange] = {}
    zones: tuple[Zone, ...] = ()
    paper_change: Lab | None = None
    surface_change: float | None = None
    grey_change: Lab | None = None
    # The limit set's limits for a run, and the percentage of a job's sheets that must meet them: see `run_rule`.
    run_checks: tuple[Check, ...] = ()
    run_share: float | None = None


class Side(Struct, frozen=True):
    """One side of a sheet that was measured on both. Its findings name it."""

    verdict: Verdict
    mean_de00: float | None
    findings: "Findings"


class Findings(Struct, frozen=True, omit_defaults=True):
    """The rest of a judgement, stored as JSON with the sheet: a field may be added, but never renamed."""

    checks: tuple[Check, ...] = ()
    # What moved, in the operator's words, and what to do about it.
    diagnosis: str | None = None
    correction: str | None = None
    de00_after_correction: float | None = None
    # Positions, from 0, of the patches left out as misread.
    misread: tuple[int, ...] = ()
    notices: tuple[str, ...] = ()
    # What the stored ΔE00 and ink figures are measured against. An OK sheet never changes them.
    against: Literal["baseline", "aim", "first readings"] = "baseline"
    # What the change is put down to. None where nothing moved, or nothing could be fitted.
    cause: Literal["ink", "paper", "sheet"] | None = None
    figures: Figures | None = None
    # ΔL*, Δa* and Δb* of the paper, fitted from all patches.
    paper_change: Lab | None = None
    limit_set: str | None = None
    from_aim: Variation | None = None
    substrate: Substrate | None = None
    inks: dict[str, InkChange] = {}
    zones: tuple[Zone, ...] = ()
    surface_change: float | None = None
    # Of an RGB printer: ΔL*, Δa* and Δb* of a middle grey.
    grey_change: Lab | None = None
    # Checks, diagnosis, cause and advice are against the reference, which is the OK sheet where this is set.
    from_ok_sheet: FromOkSheet | None = None
    advice: tuple[Advice, ...] = ()
    spots: tuple[Spot, ...] = ()
    solids: dict[str, Solid] = {}
    # The name of the aim's file.
    aim: str | None = None
    # Positions, from 0, of the colours that the baseline does not know, and of the patches that were not judged.
    unknown: tuple[int, ...] = ()
    set_aside: tuple[int, ...] = ()
    side: str | None = None
    # Where both sides were measured. The figures above are then the worse side's, with the checks, zones, advice
    # and spots of both.
    sides: tuple[Side, ...] = ()

    @property
    def reference(self) -> ReferenceKind:
        return self.against if self.from_ok_sheet is None else "ok sheet"


class Unsound(Enum):
    NO_READING = auto()
    LIGHT = auto()
    OTHER_LAYOUT = auto()


@dataclass(frozen=True)
class Misorder:
    # None for a reversal.
    shift: int | None
    # The first and the last, from 1. None for the whole strip.
    patches: tuple[int, int] | None = None


@dataclass(frozen=True)
class CutShort:
    zones: int
    # Of the bar that it is part of. None where it merely ends within a zone.
    whole_zones: int | None


# Why screening takes a sheet for a bad measurement.
BadMeasurement = Unsound | Misorder | CutShort


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    # Mean ΔE00 above three times its tolerance: such a sheet never trains.
    gross: bool = False
    # The ink to blame, where it is one ink.
    ink: str | None = None
    # For each patch, against the baseline's plain prediction. NaN for a spot, and for a patch that was set aside.
    de00: Floats | None = None
    rmse: Floats | None = None
    mean_de00: float | None = None
    p95_de00: float | None = None
    max_de00: float | None = None
    mean_rmse: float | None = None
    active_mean_de00: float | None = None
    active_mean_rmse: float | None = None
    findings: Findings = field(default_factory=Findings)
    hold: Hold | None = None

    @classmethod
    def held(cls, reason: str, hold: Hold = Hold.SCREENING) -> "Judgement":
        return cls(Verdict.HELD, (reason,), hold=hold)

    @property
    def inks(self) -> dict[str, InkChange]:
        return self.findings.inks

    @property
    def reference(self) -> ReferenceKind:
        return self.findings.reference

    @property
    def summary(self) -> str:
        """For an alert. What to do comes first, for whoever reads no further."""
        diagnosis, correction = self.findings.diagnosis, self.findings.correction
        limits = "; ".join(reason for reason in self.reasons if reason != diagnosis)
        return ". ".join(part.rstrip(".") for part in (diagnosis, correction, limits) if part)
