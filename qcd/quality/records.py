"""What judging a sheet gives."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from msgspec import Struct, structs

from qcd.colorimetry.variation import Variation
from qcd.inks import CMYK, ink_title
from qcd.layout import Floats
from qcd.terms import Hold, Verdict

Result = Literal["pass", "warn", "fail", "not evaluated"]
Lab = tuple[float, float, float]


class CheckKind(StrEnum):
    """A condition's tolerances go by their keys in the configuration."""

    MEAN_DE00 = "mean_de00"
    P95_DE00 = "p95_de00"
    MAX_DE00 = "max_de00"
    MEAN_RMSE = "mean_rmse"
    DENSITY = "density_change"
    TVI = "tvi_change"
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

    def __post_init__(self) -> None:
        if self.kind is CheckKind.LIMIT and self.name in _NAMED_IN_0_1:
            for part, value in zip(("kind", "ink"), _NAMED_IN_0_1[self.name], strict=True):
                structs.force_setattr(self, part, value)


class InkChange(Struct, frozen=True):
    """An ink's fitted change from the baseline. None where the layout cannot show it."""

    density_change: float | None = None
    # In points at 50 %.
    tvi_change: float | None = None
    # One standard deviation.
    density_uncertainty: float | None = None
    tvi_uncertainty: float | None = None
    # How much of `tvi_change` the change in density could have brought with it.
    tvi_from_density: float = 0.0


class GreyBalance(Struct, frozen=True):
    """The CMY greys against the baseline (or the aim, where there is no model)."""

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
    # What the sheet's ΔE00 figures are measured against.
    against: Literal["baseline", "aim", "first readings"] = "baseline"
    # What the change is put down to. None where nothing moved, or nothing could be fitted.
    cause: Literal["ink", "paper", "sheet"] | None = None
    figures: Figures | None = None
    # ΔL*, Δa* and Δb* of the paper, fitted from all patches.
    paper_change: Lab | None = None
    limit_set: str | None = None
    from_aim: Variation | None = None
    substrate: Substrate | None = None


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    # Mean ΔE00 above three times its tolerance: such a sheet never trains.
    gross: bool = False
    # The ink to blame, where it is one ink.
    ink: str | None = None
    # For each patch, against the baseline's plain prediction. Where there is no model it is against the aim,
    # and NaN for a patch that the aim lacks.
    de00: Floats | None = None
    rmse: Floats | None = None
    mean_de00: float | None = None
    p95_de00: float | None = None
    max_de00: float | None = None
    mean_rmse: float | None = None
    active_mean_de00: float | None = None
    active_mean_rmse: float | None = None
    inks: dict[str, InkChange] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    hold: Hold | None = None

    @property
    def summary(self) -> str:
        """For an alert. What to do comes first, for whoever reads no further."""
        diagnosis, correction = self.findings.diagnosis, self.findings.correction
        limits = "; ".join(reason for reason in self.reasons if reason != diagnosis)
        return ". ".join(part.rstrip(".") for part in (diagnosis, correction, limits) if part)
