"""Faults as they are typed after `qcd simulate --fault`."""

import re
from collections.abc import Sequence

from qcd.errors import InputError
from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.simulator.faults import Fault, tilt

# The largest change that each kind of fault may ask for: about what the simulated press can print.
_LIMITS = {"density": 0.8, "tilt": 0.4, "tvi": 20.0, "highlights": 10.0, "shadows": 10.0, "b": 10.0, "surface": 5.0}
_FORMS = "C:density=-0.2, C:density=+0.2@17-32, M:tilt=0.1, M:tvi=+6, K:highlights=-5, K:shadows=+5, K:missing, "
_FORMS += "paper:b=-3 or paper:surface=+1"
_FAULT = re.compile(r"(.+):(?:missing|([a-z]+)=([-+]?\d*[.,]?\d+)(?:@(\d{1,4})(?:-(\d{1,4}))?)?)")


def parse_faults(texts: Sequence[str], layout: Layout) -> Fault:
    return sum((_parse(text, layout) for text in texts), Fault())


def _parse(text: str, layout: Layout) -> Fault:
    found = _FAULT.fullmatch(text.strip().lower())
    if found is None or found[2] not in (None, *_LIMITS) or (found[4] and found[2] != "density"):
        raise InputError(f"--fault {text!r} is not of the form {_FORMS}")
    subject, kind, typed_size, first, last = found.groups()
    size = float((typed_size or "0").replace(",", "."))
    if kind and abs(size) > _LIMITS[kind]:
        raise InputError(f"--fault {text!r} is past the limit of {_LIMITS[kind]:g} either way")
    if (subject == "paper") != (kind in ("b", "surface")):
        raise InputError(f"--fault {text!r} is not of the form {_FORMS}")
    if subject == "paper":
        # No surface turns back less than no light, and the simulated one starts from 0.4 %.
        return Fault(paper_b=size) if kind == "b" else Fault(surface=max(size, -0.4) / 100)

    inks = CMYK if layout.is_rgb else layout.inks
    ink = next((ink for ink in inks if ink.lower() == subject), None)
    if ink is None:
        raise InputError(f"--fault {text!r} names none of the inks, which are {', '.join(inks)}")
    if first or kind == "tilt":
        zones = sorted({zone for zone in layout.zones or () if zone})
        chosen = [zone for zone in zones if not first or int(first) <= zone <= int(last or first)]
        if len(chosen) < (1 if first else 2):
            raise InputError(f"--fault {text!r} needs a bar that has those zones: see --zones")
        changes = [size] * len(chosen) if first else tilt(len(chosen), size).values()
        return Fault(keys={ink: dict(zip(chosen, changes, strict=True))})
    return Fault(**{kind: {ink: size}}) if kind else Fault(missing=(ink,))  # type: ignore[arg-type]
