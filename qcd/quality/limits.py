"""Limit sets, which are TOML data, and holding a sheet against one."""

import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from qcd.colorimetry.aim_curves import g7_reflectance, g7_weight, iso_tvi
from qcd.colorimetry.cie import delta_e00, delta_eab, lab_to_xyz, xyz_to_lab
from qcd.colorimetry.variation import variation
from qcd.errors import InputError
from qcd.layout import Floats, Mask
from qcd.quality.figures import Readout
from qcd.quality.records import Check, Result

_SHIPPED = Path(__file__).with_name("limit_sets")
_MAX_BYTES = 100_000
# A sheet with more patches than this is a chart.
_STRIP_PATCHES = 200

Figure = Literal["de00", "deab", "dh", "dch", "tvi", "mid_tone_spread", "g7_dl_cmy", "g7_dl_k", "g7_dch"]
Patches = Literal["all", "paper", "solids", "cmy_solids", "black_solid", "overprints", "greys"]
Tone = Annotated[float, Meta(ge=0, le=100)]
# The figures that compare patches with the aim's colours. The others bring their own patches and aims.
COLOUR_FIGURES = ("de00", "deab", "dh", "dch")
_FEWEST_GREYS = 3
_C, _M, _Y, _K = 100 * np.eye(4)
_REQUIRED = {
    "paper": [0 * _K],
    "solids": [_C, _M, _Y, _K],
    "cmy_solids": [_C, _M, _Y],
    "black_solid": [_K],
    "overprints": [_M + _Y, _C + _Y, _C + _M],
}
# Stands among a limit's values for one that it needs and the sheet cannot give.
_LACKING = np.array([np.nan])


class Limit(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    figure: Figure
    limit: Annotated[float, Meta(gt=0, le=1e6)]
    patches: Patches = "all"
    statistic: Literal["max", "mean", "p95"] = "max"
    # For `tvi`: the nominal tones that it covers, ends included.
    tones: tuple[Tone, Tone] = (0, 100)
    sheets: Literal["all", "strips", "charts"] = "all"
    binding: bool = True

    def __post_init__(self) -> None:
        if self.patches != "all" and self.figure not in COLOUR_FIGURES:
            raise ValueError(f"`patches` does not apply to the figure {self.figure}")
        if self.tones != (0, 100) and (self.figure != "tvi" or self.tones[0] > self.tones[1]):
            raise ValueError("`tones` is the lowest and the highest tone of a tvi limit")


class LimitSet(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    limits: Annotated[tuple[Limit, ...], Meta(min_length=1)]
    source: str = ""
    # The ISO 12647-2:2013 curve that `tvi` is measured against.
    tvi_curve: Literal["A", "B", "C", "D", "E"] = "A"

    def applying(self, patches: int) -> list[Limit]:
        skipped = "strips" if patches > _STRIP_PATCHES else "charts"
        return [limit for limit in self.limits if limit.sheets != skipped]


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


class AimComparison:
    """A sheet beside the colours of an aim, which are NaN where there is none."""

    def __init__(self, readout: Readout, aim_lab: Floats) -> None:
        self._readout, self._kinds, self._lab = readout, readout.kinds, readout.lab
        self._aim_lab = aim_lab

    @cached_property
    def de00(self) -> Floats:
        return delta_e00(self._lab, self._aim_lab)

    def checks(self, limits: LimitSet) -> list[Check]:
        """One for each of the limits that apply to a sheet of this size."""
        return [
            _check(f"{limits.title}: {limit.name}", limit, self._values(limit, limits.tvi_curve))
            for limit in limits.applying(len(self._lab))
        ]

    def _values(self, limit: Limit, tvi_curve: str) -> Floats:
        if limit.figure in COLOUR_FIGURES:
            return self._of_patches(self._differences(limit.figure), limit.patches)
        if limit.figure == "tvi":
            return self._tvi_deviations(limit.tones, tvi_curve)
        if limit.figure == "mid_tone_spread":
            return np.array([self._readout.mid_tone_spread], float)
        if limit.figure == "g7_dch":
            return self._g7_cast()
        return self._g7_lightness("K" if limit.figure == "g7_dl_k" else "CMY")

    def _differences(self, figure: str) -> Floats:
        if figure == "de00":
            return self.de00
        if figure == "deab":
            return delta_eab(self._lab, self._aim_lab)
        dch = np.hypot(*(self._lab - self._aim_lab)[:, 1:].T)
        if figure == "dch":
            return np.asarray(dch)
        dc = np.hypot(*self._lab[:, 1:].T) - np.hypot(*self._aim_lab[:, 1:].T)
        return np.asarray(np.sqrt(np.maximum(dch**2 - dc**2, 0)))

    def _of_patches(self, values: Floats, patches: str) -> Floats:
        if patches in _REQUIRED:
            groups = [values[self._kinds.exactly(*cmyk)] for cmyk in _REQUIRED[patches]]
            return np.concatenate([group if len(group) else _LACKING for group in groups])
        read = ~np.isnan(self._lab[:, 0])
        return values[read & self._kinds.greys if patches == "greys" else read]

    def _tvi_deviations(self, band: tuple[float, float], curve: str) -> Floats:
        ramps = self._readout.ramps
        within = self._readout.is_tint & (ramps.tones >= band[0]) & (ramps.tones <= band[1])
        deviations = np.abs(self._readout.tvi - iso_tvi(curve, ramps.tones))[within]
        return deviations if len(set(ramps.inks[within])) == 4 else np.append(deviations, _LACKING)

    def _g7_steps(self, scale: Mask, ink: int) -> tuple[Floats, Floats]:
        """The tones and Lab of a grey scale's tints; none, if there are too few to call it a scale."""
        tones = self._kinds.cmyk[:, ink]
        steps = scale & (tones < 99) & ~np.isnan(self._lab[:, 0])
        steps &= len(set(tones[steps])) >= _FEWEST_GREYS
        return tones[steps], self._lab[steps]

    def _g7_cast(self) -> Floats:
        tones, lab = self._g7_steps(self._kinds.g7_greys, 0)
        if self._readout.paper is None:
            return _LACKING
        aim = self._readout.paper[1:] * (1 - tones[:, None] / 100)
        return np.asarray(g7_weight(tones) * np.hypot(*(lab[:, 1:] - aim).T))

    def _g7_lightness(self, scale: Literal["CMY", "K"]) -> Floats:
        patches, ink = (self._kinds.black_scale, 3) if scale == "K" else (self._kinds.g7_greys, 0)
        tones, lab = self._g7_steps(patches, ink)
        solids = self._lab[patches & (self._kinds.cmyk[:, ink] >= 99.5)]
        if self._readout.paper is None or not len(solids) or not len(tones):
            return _LACKING
        paper, solid = lab_to_xyz(np.array([self._readout.paper, solids.mean(axis=0)]))
        aim = xyz_to_lab(paper * g7_reflectance(scale, tones, solid[1] / paper[1])[:, None])
        return np.asarray(g7_weight(tones) * np.abs(lab[:, 0] - aim[:, 0]))


def _check(name: str, limit: Limit, values: Floats) -> Check:
    """The patches that are there can fail a limit, but only all of them can pass it."""
    present = values[~np.isnan(values)]
    if len(present):
        spread = variation(present)
        value = {"mean": spread.mean_de00, "max": spread.max_de00, "p95": spread.p95_de00}[limit.statistic]
        if value > limit.limit or len(present) == len(values):
            result: Result = "fail" if value > limit.limit else "pass"
            return Check(name, round(value, 3), limit.limit, limit.binding, result)
    return Check(name, None, limit.limit, limit.binding, "not evaluated")
