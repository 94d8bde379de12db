"""Inks by name. No numpy: the quick commands import this."""

Inks = tuple[str, ...]

CMYK: Inks = ("C", "M", "Y", "K")
# The channels of a printer that is driven in RGB. They are no inks: 100 % of all three is bare paper.
RGB: Inks = ("R", "G", "B")
MOST_INKS = 8

_TITLES = {"C": "Cyan", "M": "Magenta", "Y": "Yellow", "K": "Black"}


def ink_title(ink: str) -> str:
    """At the start of a sentence. Any ink but the four process inks goes by the name that its file gave it."""
    return _TITLES.get(ink, ink)


def ink_word(ink: str) -> str:
    """Inside a sentence."""
    return _TITLES[ink].lower() if ink in _TITLES else ink


def ink_named(text: str) -> str:
    """As a person typed it: "black" and "k" are K."""
    text = text.strip()
    return next((ink for ink, title in _TITLES.items() if text.lower() in (ink.lower(), title.lower())), text)
