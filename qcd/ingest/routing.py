"""Which condition and job a file belongs to. Never guesses: no route, or several, is a reason to hold."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from qcd.config import Route, Source


@dataclass(frozen=True)
class Destination:
    condition: str | None
    layout: Path | None = None
    reference: bool = False
    # Why there is no condition.
    problem: str | None = None


def destination(source: Source, name: str, header: str) -> Destination:
    matched = {
        Destination(route.condition, route.layout or source.layout, route.reference)
        for route in source.routes
        if _matches(route, PurePosixPath(name.lower()), header.lower())
    }
    conditions = sorted({str(match.condition) for match in matched})
    if len(conditions) == 1:
        # A reference strip usually lies among its condition's other files.
        matched = {match for match in matched if match.reference} or matched
    if len(matched) == 1:
        return matched.pop()
    if not matched and source.condition is not None:
        return Destination(source.condition, source.layout)
    problem = f"it matches several routes ({', '.join(conditions)})" if matched else "it matches no route"
    return Destination(None, source.layout, problem=f"{problem}: use `qcd sheets rejudge --condition`")


def _matches(route: Route, path: PurePosixPath, header: str) -> bool:
    subfolder = (route.subfolder or "").lower().replace("\\", "/").strip("/")
    return (
        (not subfolder or any(fnmatchcase(str(folder), subfolder) for folder in path.parents))
        and (route.name is None or fnmatchcase(path.name, route.name.lower()))
        and (route.header is None or route.header.lower() in header)
    )


def job_name(source: Source, name: str, header: str) -> str | None:
    """The pattern's group `job`, else its first group, else all of it; from the name before the header."""
    if source.job_pattern is None:
        return None
    pattern = re.compile(source.job_pattern, re.MULTILINE)
    for text in (PurePosixPath(name).name, name, header):
        if found := pattern.search(text):
            return found["job" if "job" in pattern.groupindex else min(pattern.groups, 1)] or None
    return None
