"""The operator's words for what moved, and for what to do about it."""

from collections.abc import Sequence
from itertools import groupby

from qcd.inks import Inks, ink_title, ink_word
from qcd.layout import Floats
from qcd.quality.diagnosis.records import BestMatch, Cause, Lab, Pattern

# For the causes that are no ink's.
STEPS = {
    Cause.PAPER: "Check the paper lot and the backing",
    Cause.SURFACE: "Check the varnish, coating or laminate, and that the sheet is dry",
    Cause.LIGHTNESS: "Let the print dry and measure again, then calibrate the printer",
    Cause.CAST: "Check the nozzles, then calibrate the printer",
}
SHEET_STEP = "Check paper, coating, impression and the instrument"
MADE_UP_FOR = "Other changes make up for this, so correcting it alone would not bring the colour nearer"
PARTLY_EXPLAINED = f"Density and dot gain explain only part of the difference: {SHEET_STEP.lower()}"
OVERPRINTS = "Overprints have moved, single inks steady"
OVERPRINTS_TOO = "Overprints have moved far more than the single inks"
TRAPPING_STEP = "Check the trapping: ink tack, sequence and water"
UNEXPLAINED = "A change across the whole sheet, not one ink"

# One key seldom stands this far in density from both its neighbours, as the rollers spread its ink sideways.
DOUBTFUL_KEY = 0.4
# A hickey that bares a two-hundredth of a black solid takes this much off it, and looks just like a thin film.
_BLACK_HICKEY = 0.12
_TONE_NAMES = {Cause.DOT_GAIN: "dot gain", Cause.HIGHLIGHTS: "highlights", Cause.SHADOWS: "shadows"}
_TONE_AT = {Cause.DOT_GAIN: 50, Cause.HIGHLIGHTS: 10, Cause.SHADOWS: 80}


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def ink_list(inks: Inks) -> str:
    return _listed([ink_word(ink) for ink in inks])


def zone_list(zones: Sequence[int]) -> str:
    """Such as "zone 5", or "zones 1-3 and 17-32"."""
    runs = [[zone for _, zone in run] for _, run in groupby(enumerate(zones), lambda pair: pair[1] - pair[0])]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"zone{'s' * (len(zones) > 1)} {_listed(spans)}"


def describe_density(ink: str, change: float, zones: Sequence[int] = ()) -> str:
    return f"{ink_title(ink)} density {change:+.2f}" + (f" in {zone_list(zones)}" if zones else "")


def describe_tone(ink: str, cause: Cause, change: float) -> str:
    return f"{ink_title(ink)} {_TONE_NAMES[cause]} {change:+.1f} at {_TONE_AT[cause]} %"


def describe_tilt(ink: str, first: tuple[int, float], last: tuple[int, float]) -> str:
    """Each end is a zone and its density."""
    return f"{ink_title(ink)} runs from {first[1]:.2f} in zone {first[0]} to {last[1]:.2f} in zone {last[0]}"


def describe_shared(cause: Cause, changes: dict[str, float], all_inks: bool) -> str:
    most = max(changes, key=lambda ink: abs(changes[ink]))
    name, figure = "density", f"{changes[most]:+.2f}"
    if cause is not Cause.DENSITY:
        name, figure = _TONE_NAMES[cause], f"{changes[most]:+.1f} at {_TONE_AT[cause]} %"
    where = "all inks" if all_inks else ink_list(tuple(changes))
    return f"{sentence(name)} {'rose' if changes[most] > 0 else 'fell'} on {where}, most on {ink_word(most)} ({figure})"


def describe_paper(change: Lab) -> str:
    return "Paper ΔL* {:+.1f}, Δa* {:+.1f}, Δb* {:+.1f}".format(*change)


def describe_surface(gloss: float | None) -> str:
    """`gloss` is None for a film that darkens or lightens the tints."""
    if gloss is None:
        return "The surface has changed, as a laminate or a varnish changes it"
    surface, darks = ("more matt", "lighter") if gloss > 0 else ("glossier", "darker")
    return f"The surface is {surface}, so dark colours read {darks}"


def describe_lightness(change: float) -> str:
    return f"Mid-tones print {'lighter' if change > 0 else 'darker'}, ΔL* {change:+.1f}"


def describe_cast(da: float, db: float) -> str:
    hue = ("red" if da > 0 else "green") if abs(da) > abs(db) else ("yellow" if db > 0 else "blue")
    return f"Greys have a {hue} cast, Δa* {da:+.1f}, Δb* {db:+.1f}"


def describe_missing(missing: Inks, printing: Inks) -> str:
    if len(missing) > 1 and 0 < len(printing) < len(missing):
        return f"Only {ink_list(printing)} printed"
    subject = ink_title(missing[0]) if len(missing) == 1 else sentence(ink_list(missing))
    return f"{subject} {'is' if len(missing) == 1 else 'are'} missing"


def describe_unseparated(ink: str, heavier: bool) -> str:
    return f"{ink_title(ink)} prints {'heavier' if heavier else 'lighter'}, by density or by dot gain"


def tvi_advice(change: float) -> str:
    return "check water, temperature, blanket" if change > 0 else "check water, packing, plate wear"


def tone_advice(cause: Cause, change: float, shared: bool = False) -> str:
    if cause is Cause.HIGHLIGHTS and change < 0:
        return "check plate exposure, development and wear"
    if shared:
        return "check the plate curves"
    if cause is Cause.SHADOWS and change > 0:
        return "check water, impression, the plate curve"
    return tvi_advice(change)


def _move(change: float) -> str:
    return "Lower" if change > 0 else "Raise"


def density_step(change: float, densities: dict[str, tuple[float, float]]) -> str:
    """`densities` has each ink's absolute density and its aim."""
    readings = "; ".join(f"{ink_title(ink)} {now:.2f}, aim {aim:.2f}" for ink, (now, aim) in densities.items())
    if len(densities) > 1:
        return f"{_move(change)} each density to its aim ({readings})"
    ((ink, (now, aim)),) = densities.items()
    return f"{_move(change)} {ink_word(ink)} density by {abs(as_shown(change, now, aim)):.2f} ({readings})"


def as_shown(change: float, density: float, aim: float) -> float:
    """A fitted change as the operator would work it out from the two densities that are shown."""
    apart = round(density, 2) - round(aim, 2)
    return apart if apart * change > 0 else change


def keys_step(ink: str, change: float, zones: Sequence[int], each: Floats, aim: float, pattern: Pattern) -> str:
    """`each` is the zones' densities. Their mean is shown, or the ends of a tilt."""
    densities = [each[0], each[-1]] if pattern is Pattern.TILT else [each.mean()]
    reading = " to ".join(f"{density:.2f}" for density in densities)
    move = f"{'close' if change > 0 else 'open'} the key{'s' * (len(zones) > 1)}"
    doubtful = abs(change) > DOUBTFUL_KEY or (ink == "K" and change < -_BLACK_HICKEY)
    check = ", but look for a scratch first" * (len(zones) == 1 and doubtful)
    how = f"by {abs(change):.2f}" if len(densities) == 1 else "most at the edge"
    return f"{ink_title(ink)}, {zone_list(zones)}: {reading}, aim {aim:.2f} ({move} {how}{check})"


def tone_step(inks: Inks, cause: Cause, change: float, all_inks: bool) -> str:
    subject, shared = "the inks'" if all_inks else ink_list(inks), len(inks) > 1
    amount = f"{'about ' * shared}{abs(change):.1f}"
    return f"{_move(change)} {subject} {_TONE_NAMES[cause]} by {amount}: {tone_advice(cause, change, shared)}"


def in_zones(text: str, zones: Sequence[int]) -> str:
    return f"{text} in {zone_list(zones)}"


def zone_tone_step(ink: str, change: float, zones: Sequence[int]) -> str:
    return f"{in_zones(f'{_move(change)} {ink_word(ink)} dot gain by {abs(change):.1f}', zones)}: {tvi_advice(change)}"


def paper_or_scumming(ink: str) -> str:
    return f"{STEPS[Cause.PAPER]}, and that {ink_word(ink)} is not scumming"


def together(steps: Sequence[str]) -> str:
    return ". ".join(["These hide each other, so make both changes at once", *steps])


def missing_step(missing: Inks) -> str:
    if len(missing) == 1:
        return f"Check that the {ink_word(missing[0])} unit is printing"
    return f"Check that the {ink_list(missing)} units are printing, or declare the job's inks"


def unseparated_step(ink: str) -> str:
    return f"Measure a {ink_word(ink)} solid and tint to tell which"


def cannot_separate(ink: str | None) -> str:
    """None is the paper."""
    if ink is None:
        return "This layout cannot separate the paper from the inks"
    return f"This layout cannot separate {ink_word(ink)}'s density from its dot gain or the other inks"


def cannot_show_dot_gain(ink: str) -> str:
    return f"This layout cannot show {ink_word(ink)}'s dot gain"


def uneven_ramp(ink: str, points: float) -> str:
    return (
        f"{ink_title(ink)}'s ramp is uneven: its dot gain is given at 50 %, "
        f"and a tint near that differs by {points:.1f} points"
    )


def marked_zone(ink: str, zone: int, match: BestMatch) -> str:
    return (
        f"{ink_title(ink)}, {zone_list([zone])}: no density brings it nearer than ΔE00 {match.best_de00:.1f} "
        "(look for a scratch or dirt)"
    )


def best_match_text(ink: str, match: BestMatch, tolerance: float) -> str:
    if match.best_de00 > tolerance:
        return f"No density brings {ink_word(ink)} nearer than ΔE00 {match.best_de00:.1f}: check the ink"
    return f"{ink_title(ink)} {match.density:.2f}: run it at {match.best_density:.2f}, for ΔE00 {match.best_de00:.1f}"
