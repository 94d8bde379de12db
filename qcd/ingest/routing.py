"""Which condition, job and side a file belongs to. Never guesses: no route, or several, is a reason to hold."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from qcd.config import Route, Source
from qcd.inks import Inks, inks_named

# As a part of its own, so that "Back to school" and "storefront" name no side.
_SIDE_IN_NAME = re.compile(r"(?:^|[_. -])(?:(?P<front>front|recto)|(?P<back>back|verso))(?=$|[_.]|-?\d| \d|-m\d|-pull)")


@dataclass(frozen=True)
class Destination:
    condition: str | None
    layout: Path | None = None
    reference: bool = False
    # Why there is no condition.
    problem: str | None = None
    side: str | None = None
    # The only inks that its job prints. Empty for all.
    inks: Inks = ()
    keys: int | None = None
    reverse_zones: bool = False


def destination(source: Source, name: str, header: str) -> Destination:
    path = PurePosixPath(name.lower())
    routes = [route for route in source.routes if _matches(route, path, header.lower())]
    conditions: list[str | None] = [*sorted({route.condition for route in routes})] or [source.condition]
    if len(conditions) == 1:
        # A reference strip usually lies among its condition's other files.
        routes = [route for route in routes if route.reference] or routes
    # One route may give the side and another the inks, but two may not differ.
    layouts, sides = {route.layout for route in routes} - {None}, {route.side for route in routes} - {None}
    inks = {inks_named(route.inks) for route in routes} - {()}
    problem = None
    if conditions == [None] or max(map(len, (conditions, layouts, sides, inks))) > 1:
        matches = f"several routes ({', '.join(map(str, conditions))})" if routes else "no route"
        problem = f"it matches {matches}: use `qcd sheets rejudge SHEET --condition NAME`"
    named = _SIDE_IN_NAME.search(path.stem)
    return Destination(
        None if problem else conditions[0],
        layouts.pop() if len(layouts) == 1 else source.layout,
        not problem and any(route.reference for route in routes),
        problem,
        sides.pop() if len(sides) == 1 else named.lastgroup if named else None,
        inks.pop() if len(inks) == 1 else (),
        source.keys,
        source.reverse_zones,
    )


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
