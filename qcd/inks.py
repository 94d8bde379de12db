"""Inks by name. No numpy: the quick commands import this."""

from collections.abc import Iterable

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


def inks_named(names: Iterable[str], known: Inks = ()) -> Inks:
    """As a person typed them: "black" and "k" are K, and "mk" is two inks unless one of `known` is called so."""
    by_name = {title.upper(): ink for ink, title in _TITLES.items()} | {ink.upper(): ink for ink in known}
    inks: list[str] = []
    for name in map(str.strip, names):
        letters = name.upper()
        if letters in by_name:
            inks.append(by_name[letters])
        else:
            # With a letter twice, as in KK for a second black, it is a name.
            inks += letters if set(letters) <= set(CMYK) and len(set(letters)) == len(letters) else [name]
    return tuple(dict.fromkeys(inks))
