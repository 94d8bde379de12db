"""Limit sets: TOML data, shipped or the user's own."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from qcd.errors import InputError
from qcd.layout import Layout

_SHIPPED = Path(__file__).with_name("limit_sets")
_MAX_BYTES = 100_000
# A sheet with more patches than this is a chart, unless it is a bar.
_STRIP_PATCHES = 200

Figure = Literal["de00", "deab", "dh", "dch", "tvi", "mid_tone_spread", "g7_dl_cmy", "g7_dl_k", "g7_dch"]
Patches = Literal["all", "paper", "solids", "cmy_solids", "black_solid", "overprints", "greys"]
Tone = Annotated[float, Meta(ge=0, le=100)]
# The figures that compare patches with the aim's colours. The others bring their own patches.
COLOUR_FIGURES = ("de00", "deab", "dh", "dch")


class Limit(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    figure: Figure
    limit: Annotated[float, Meta(gt=0, le=1e6)]
    patches: Patches = "all"
    statistic: Literal["max", "mean", "p95"] = "max"
    # For `tvi`: the nominal tones that it covers, ends included.
    tones: tuple[Tone, Tone] = (0, 100)
    # For `tvi` and `solids`: the inks that it covers. Empty for all.
    inks: tuple[str, ...] = ()
    sheets: Literal["all", "strips", "charts"] = "all"
    binding: bool = True

    def __post_init__(self) -> None:
        if self.patches != "all" and self.figure not in COLOUR_FIGURES:
            raise ValueError(f"`patches` does not apply to the figure {self.figure}")
        if self.tones != (0, 100) and (self.figure != "tvi" or self.tones[0] > self.tones[1]):
            raise ValueError("`tones` is the lowest and the highest tone of a tvi limit")
        if self.inks and self.figure != "tvi" and self.patches != "solids":
            raise ValueError("`inks` applies only to tvi and to solids")


def applying(limits: Iterable[Limit], layout: Layout) -> list[Limit]:
    is_chart = len(layout) > _STRIP_PATCHES and not layout.zones
    return [limit for limit in limits if limit.sheets != ("strips" if is_chart else "charts")]


class LimitSet(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    limits: Annotated[tuple[Limit, ...], Meta(min_length=1)]
    source: str = ""
    # The ISO 12647-2:2013 curve that `tvi` is measured against. With none it is the aim's own, or else A.
    tvi_curve: Literal["A", "B", "C", "D", "E"] | None = None
    # For a job's pulls against its OK sheet, and the percentage of them that must be within.
    run_limits: tuple[Limit, ...] = ()
    run_share: Annotated[float, Meta(gt=0, le=100)] = 68.0

    @property
    def needs_aim(self) -> bool:
        """Whether it cannot give a verdict without an aim. A set with no binding limit never can."""
        binding = [limit for limit in self.limits if limit.binding]
        return not binding or any(limit.figure in COLOUR_FIGURES for limit in binding)


def shipped_limits() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_limits(name_or_path: str) -> LimitSet:
    """A shipped set by its name, in which case, spaces and hyphens do not count, or any .toml file."""
    path = Path(name_or_path)
    if path.suffix.lower() != ".toml":
        names = {_plain(name): name for name in shipped_limits()}
        if _plain(name_or_path) not in names:
            choices = ", ".join(names.values())
            raise InputError(f"no limit set {name_or_path!r}: name a .toml file or one of {choices}")
        path = _SHIPPED / f"{names[_plain(name_or_path)]}.toml"
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"the limit set {path} is larger than {_MAX_BYTES:,} bytes")
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), LimitSet)
    except OSError as error:
        raise InputError(f"cannot read the limit set {path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"the limit set {path} is not valid: {error}") from None


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
