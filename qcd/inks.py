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


def inks_named(names: Iterable[str]) -> Inks:
    """As a person typed them: "black" and "k" are K, and "cmyk" is four inks. A pair is left to `split_pairs`."""
    by_title = {title.upper(): ink for ink, title in _TITLES.items()}
    inks: list[str] = []
    for name in map(str.strip, names):
        letters = by_title.get(name.upper(), name.upper())
        if not _are_process_letters(letters):
            inks.append(name)
        else:
            inks += [letters] if len(letters) == 2 else letters
    return tuple(dict.fromkeys(inks))


def split_pairs(inks: Inks, known: Iterable[str]) -> Inks:
    """MK is matte black where that name is known, and otherwise magenta and black."""
    pairs = {ink for ink in inks if len(ink) == 2 and _are_process_letters(ink)}
    if pairs:
        pairs -= {name.upper() for name in known}
    return tuple(dict.fromkeys(each for ink in inks for each in (ink if ink in pairs else [ink])))


def _are_process_letters(name: str) -> bool:
    """Each only once: KK is a second black."""
    return set(name) <= set(CMYK) and len(set(name)) == len(name)
