"""A command's arguments and output streams, and commands written out for a person to paste."""

import glob
import io
import os
import re
import shlex
import sys
from collections.abc import Iterable

# PowerShell takes typographic quotes for plain ones.
_POWERSHELL_QUOTES = re.compile("['‘’‚‛]")
_POWERSHELL_WORD = re.compile(r"[\w:\\/.-]+", re.ASCII)


def prepare_streams() -> None:
    """Afterwards stdout and stderr exist, and no character can make writing to them fail."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8", errors="replace"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe or a file its old code page, which has no Δ.
            unset = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if unset else None, errors="backslashreplace")


def is_windowless() -> bool:
    """As under pythonw, where whatever is written to stderr is lost."""
    return sys.__stderr__ is None


def arguments() -> list[str]:
    """Windows's shells leave *.txt to the program. Click would also expand the %WORD% in a query or a note."""
    if sys.platform != "win32":
        return sys.argv[1:]
    words = []
    for word in sys.argv[1:]:
        if word.startswith(("~/", "~\\")):
            word = os.path.expanduser(word)  # noqa: PTH111
        # Brackets are common in job names, and are no wildcard on Windows.
        matches = glob.glob(word.replace("[", "[[]")) if {"*", "?"} & set(word) else []  # noqa: PTH207
        words += sorted(matches) or [word]
    return words


def command_line(words: Iterable[object]) -> str:
    """Quoted for the system's usual shell, which on Windows is PowerShell."""
    texts = list(map(str, words))
    return powershell_line(texts) if sys.platform == "win32" else shlex.join(texts)


def powershell_line(words: list[str]) -> str:
    def quoted(word: str) -> str:
        return word if _POWERSHELL_WORD.fullmatch(word) else "'" + _POWERSHELL_QUOTES.sub(r"\g<0>\g<0>", word) + "'"

    line = " ".join(map(quoted, words))
    # A quoted program would be taken for text.
    return f"& {line}" if line.startswith("'") else line
