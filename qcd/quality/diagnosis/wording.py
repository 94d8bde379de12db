"""The operator's words for what moved, and for what to do about it."""

from qcd.inks import ink_title


def describe_density(ink: str, change: float) -> str:
    return f"{ink_title(ink)} density {change:+.2f}"


def describe_tvi(ink: str, change: float) -> str:
    return f"{ink_title(ink)} dot gain {change:+.1f} at 50 %"


def tvi_advice(change: float) -> str:
    return "check water, temperature, blanket" if change > 0 else "check water, packing, plate wear"


def density_advice(change: float) -> str:
    return "check ink keys, ink feed" if change > 0 else "check ink feed, ink keys, water"


PAPER_ADVICE = "check the paper lot and the backing"
SHEET_ADVICE = "check paper, coating, impression and the instrument"
