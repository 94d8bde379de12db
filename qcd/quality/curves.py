"""Tone curves for the RIP that bring the press, as it prints now, to a target. Tones are in percent."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from qcd.colorimetry.aim_curves import TVI_CURVES, GreyScale, g7_aim, g7_errors, g7_magenta, iso_tvi
from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import Status, read_ramps
from qcd.errors import InputError
from qcd.inks import CMYK, RGB, Inks, ink_word
from qcd.layout import Floats, Layout
from qcd.models.base import PressModel

# For each ink, the tone to put on the plate for each of STEPS in the file.
Curves = dict[str, Floats]

STEPS: Floats = np.arange(0.0, 101.0, 5.0)
# A ramp is read this finely before it is inverted.
_FINE: Floats = np.arange(0.0, 101.0, 2.5)
# Added to a ramp so that it rises everywhere and can be inverted.
_RISE = 1e-6
# The search for a grey: its rounds, the step that gives a slope, and the most that one round moves a tone.
_ROUNDS, _NUDGE, _STRIDE = 8, 1.0, 10.0
# Keeps the search steady in the shadows, where a tone hardly moves the colour.
_DAMPING = 1e-3
# The three solids together are seldom neutral, and no curve can change them. The grey takes on their cast
# gradually from this tone, or the curves would break off just below 100 %.
_CAST_FROM = 75.0
# It heads for no more cast than this ΔCh, which G7's weighting still lets through. Beyond it, the curves must bend.
_MOST_CAST = 8.0


def tone_curves(press: PressModel, target: PressModel | str, status: Status = "T") -> Curves:
    """The target is another model, "g7", or the letter of an ISO 12647-2:2013 curve.

    G7 and those curves are for the process inks. Any other ink is made linear in SCTV, as ISO 20654 has it.
    """
    inks = press.inks
    if inks == RGB:
        raise InputError("a printer that is driven in RGB has no tone curves: make a new profile for it")
    if not isinstance(target, str):
        if target.inks != inks:
            raise InputError("the active model and the baseline have different inks")
        wanted = _tone_values(target, STEPS, status)
    elif target.upper() in TVI_CURVES:
        wanted = np.array([STEPS + (ink in CMYK) * iso_tvi(target.upper(), STEPS) for ink in inks])
    elif target.lower() == "g7":
        return tone_curves(press, "A", status) | _g7_curves(press)
    else:
        raise InputError(f"no target {target!r}; the targets are g7, {', '.join(TVI_CURVES)}")
    printing = _tone_values(press, _FINE, status)
    return {ink: _from_end_to_end(np.interp(wanted[i], printing[i], _FINE)) for i, ink in enumerate(inks)}


def on_plate(tones: Floats, curves: Curves) -> Floats:
    """Tones (patches, inks) as the RIP passes them on."""
    return np.column_stack([np.interp(column, STEPS, c) for column, c in zip(tones.T, curves.values(), strict=True)])


def _from_end_to_end(curve: Floats) -> Floats:
    """Paper stays bare, a solid stays solid, and no tone prints lighter than the one below it."""
    return np.concatenate([[0.0], np.maximum.accumulate(curve[1:-1].clip(0, 100)), [100.0]])


def _tone_values(model: PressModel, tones: Floats, status: Status) -> Floats:
    """(inks, tones), made to rise."""
    values = read_ramps(model.predict, model.inks, tones, status)[1]
    for ink, ramp in zip(model.inks, values, strict=True):
        if np.isnan(ramp).any():
            raise InputError(f"the model has almost no {ink_word(ink)} ink, so it has no tone curve")
    return np.asarray(np.maximum.accumulate(values.clip(0, 100), axis=1) + _RISE * tones)


@dataclass(frozen=True, eq=False)
class Greys:
    """One of G7's two scales as a press prints it: Lab (steps, 3) for each of STEPS, from paper to solid."""

    scale: GreyScale
    lab: Floats
    # The model does not know most of these colours.
    guessed: bool

    @property
    def aim(self) -> Floats:
        return g7_aim(self.scale, STEPS, self.lab[0], self.lab[-1])

    @property
    def strong_cast(self) -> float | None:
        """The ΔCh of the darkest patch, where it is more than curves can lead up to smoothly."""
        cast = float(np.hypot(*self.lab[-1, 1:]))
        return cast if self.scale == "CMY" and cast > _MOST_CAST else None

    @property
    def errors(self) -> Floats:
        """wΔL* and wΔCh of the tints: (2, steps - 2)."""
        return g7_errors(STEPS, self.lab, self.aim)[:, 1:-1]


def g7_greys(press: PressModel, curves: Curves | None = None) -> list[Greys]:
    """The scales that the press has the inks for, printed through these curves."""
    scales = []
    for scale in _scales(press.inks):
        tones = _scale_tones(scale, STEPS, press.inks)
        predicted = press.predict_patches(on_plate(tones, curves) if curves else tones)
        scales.append(Greys(scale, spectra_to_lab(predicted.spectra), bool(predicted.outside.mean() > 0.5)))
    return scales


def _scales(inks: Inks) -> list[GreyScale]:
    scales: list[GreyScale] = ["CMY", "K"]
    if not (scales := [scale for scale in scales if set(scale) <= set(inks)]):
        raise InputError("G7 needs black, or cyan, magenta and yellow")
    return scales


def _scale_tones(scale: GreyScale, tones: Floats, inks: Inks) -> Floats:
    columns = [tones] if scale == "K" else [tones, g7_magenta(tones).clip(0, 100), g7_magenta(tones).clip(0, 100)]
    return Layout.of(np.column_stack(columns), tuple(scale)).tones_of(inks)


def _g7_curves(press: PressModel) -> Curves:
    curves = {}
    for greys in g7_greys(press):
        aim = greys.aim
        # The step of the press's own scale that is as light as the aim.
        darkness = np.maximum.accumulate(-greys.lab[:, 0]) + _RISE * STEPS
        as_light = np.interp(-aim[:, 0], PchipInterpolator(STEPS, darkness)(_FINE), _FINE)
        if greys.scale == "K":
            curves["K"] = _from_end_to_end(as_light)
            continue
        cast, share = greys.lab[-1, 1:], ((STEPS - _CAST_FROM) / (100 - _CAST_FROM)).clip(0) ** 3
        aim[:, 1:] += np.outer(share, cast) * _MOST_CAST / max(np.hypot(*cast), _MOST_CAST)
        plates = _match(press, aim, _scale_tones("CMY", as_light, CMYK[:3]))
        for ink, in_file, plate in zip("CMY", _scale_tones("CMY", STEPS, CMYK[:3]).T, plates.T, strict=True):
            curves[ink] = _from_end_to_end(PchipInterpolator(in_file, _from_end_to_end(plate))(STEPS))
    return curves


def _match(press: PressModel, aim: Floats, start: Floats) -> Floats:
    """The CMY (colours, 3) that print nearest to each Lab of `aim`, by Gauss-Newton steps."""
    cmy = start
    for _ in range(_ROUNDS):
        nudges = np.where(cmy > 50, -_NUDGE, _NUDGE)
        trials = np.vstack([cmy, *(cmy + nudges * ink for ink in np.eye(3))])
        lab = spectra_to_lab(press.predict(Layout.of(trials, CMYK[:3]).tones_of(press.inks))).reshape(4, -1, 3)
        slopes = (lab[1:] - lab[0]).transpose(1, 0, 2) / nudges[:, :, None]
        normal = slopes @ slopes.transpose(0, 2, 1) + _DAMPING * np.eye(3)
        step = np.linalg.solve(normal, slopes @ (aim - lab[0])[:, :, None])[:, :, 0]
        cmy = (cmy + step.clip(-_STRIDE, _STRIDE)).clip(0, 100)
    return cmy
