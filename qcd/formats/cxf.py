"""CxF3 (ISO 17972): .cxf, and i1Profiler's .mxf, .cmxf, .txf and .pxf."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from qcd.formats.cxf_document import Colour, Contents, Device, Object, fill, quoted
from qcd.formats.errors import FormatError, Incomplete, excerpt
from qcd.formats.header import Header, mode_in
from qcd.formats.limits import MAX_FIELDS, MAX_PATCHES, MAX_TABLES, enforce
from qcd.formats.patches import Context, Patches, to_reading
from qcd.formats.rows import to_number, to_numbers
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats
from qcd.sheet import Reading

_MOST_CHANNELS = 15  # as in ICC profiles

# Objects with one colour each.
_Series = list[tuple[Object, Colour]]


def read_cxf(text: str, context: Context) -> list[Reading]:
    contents = Contents()
    try:
        fill(contents, text)
    except Incomplete as error:
        with suppress(FormatError):
            error.readings = _readings(contents, context)
        raise
    return _library(contents, context) if context.is_library else _readings(contents, context)


def _library(contents: Contents, context: Context) -> list[Reading]:
    """The standards, if there are any, without their recipes. CxF/X-4 says which objects are tints of which ink."""
    objects = [replace(found, name=found.name or found.label, device=None) for found in contents.objects]
    others = [found for found in objects if found.reference not in contents.tints]
    tints = [replace(found, name=name) for found in objects for name in contents.tints.get(found.reference, ())]
    chosen = tints + ([found for found in others if found.kind != "Trial"] or others)
    readings = []
    for (mode, _), series in _series(chosen, contents.specifications).items():
        alike: defaultdict[tuple[str, int, str, str], _Series] = defaultdict(list)
        for found, colour in series:
            alike[_shape(colour)].append((found, colour))
        for group in alike.values():
            header = _header(contents, group[0][1].specification, mode, None)
            readings.append(to_reading(_measured(group, [], contents.specifications), header, context))
    return readings


def _readings(contents: Contents, context: Context) -> list[Reading]:
    objects = contents.objects
    # Beside trials, standards are what was aimed at and not what was printed.
    if any(found.kind == "Trial" and found.colours for found in objects):
        objects = [found for found in objects if found.kind != "Standard"]
    targets = [found for found in objects if not found.colours and found.device]
    readings = []
    for (mode, _), series in _series(objects, contents.specifications).items():
        first, colour = series[0]
        header = _header(contents, colour.specification, mode, colour.date or first.date)
        readings.append(to_reading(_measured(series, targets, contents.specifications), header, context))
    if not readings and not targets:
        raise FormatError("no measurements: no CxF3 object holds device values, spectra, Lab or XYZ")
    return readings or [to_reading(_patches(targets, targets), _header(contents, "", None, None), context)]


def _series(objects: list[Object], specifications: dict[str, Header]) -> dict[tuple[str | None, int], _Series]:
    """The colours by mode. An object's second spectrum in one mode starts a series of its own."""
    used = {(found.kind, colour.specification) for found in objects for colour in found.colours}
    modes = {
        (kind, name): specifications[name].stated_mode() or mode_in(kind) or specifications[name].implied_mode()
        for kind, name in used
    }
    other_light = {name: bool(specifications[name].other_colorimetry()) for _, name in used}
    series: defaultdict[tuple[str | None, int], _Series] = defaultdict(list)
    for found in objects:
        colours = found.colours
        if len(colours) > 1:
            enforce(len(colours), MAX_TABLES, "colour values in one object")
            colours = sorted(colours, key=lambda colour: (other_light[colour.specification], colour.measure))
        seen: list[str | None] = []
        for colour in colours:
            mode = modes[found.kind, colour.specification]
            if colour.measure == "spectra" or mode not in seen:
                series[mode, seen.count(mode)].append((found, colour))
                seen.append(mode)
    return series


def _header(contents: Contents, specification: str, mode: str | None, date: str | None) -> Header:
    entries = [(key, quoted(value)) for key, value in contents.keywords]
    entries += [(key, rest) for key, rests in contents.specifications[specification].written.items() for rest in rests]
    entries += [(key, quoted(value)) for key, value in (("MODE", mode), ("MEASUREMENT_DATE", date)) if value]
    return Header("\n".join(f"{key}\t{rest}" for key, rest in entries)).add(entries)


def _patches(objects: Sequence[Object], devices: Sequence[Object]) -> Patches:
    """The labels of `objects`, with the device values of `devices`: one for each, or none."""
    enforce(len(objects), MAX_PATCHES, "patches")
    pairs = list(zip(objects, devices or objects, strict=True))
    patches = Patches(
        count=len(objects),
        place=lambda at: f"patch {at + 1} ({excerpt(objects[at].label)})",
        ids=[found.id or device.id for found, device in pairs],
        names=[found.name or device.name for found, device in pairs],
        sides=[found.side or device.side for found, device in pairs],
        zones=[found.zone or device.zone for found, device in pairs],
        grid=_page_grid([found.location or device.location for found, device in pairs]),
    )
    _take_tones(patches, [found.device for found in devices])
    return patches


def _page_grid(locations: Sequence[tuple[str, str, str] | None]) -> tuple[tuple[int, int], ...] | None:
    """Each patch's row and column, where all of them are on one page."""
    places = [location for location in locations if location]
    if len(places) < len(locations) or len({page for page, _, _ in places}) != 1:
        return None
    try:
        grid = tuple((int(row), int(column)) for _, row, column in places)
    except ValueError:
        return None
    return grid if all(0 <= row < MAX_PATCHES and 0 <= column < MAX_PATCHES for row, column in grid) else None


def _take_tones(patches: Patches, devices: Sequence[Device | None]) -> None:
    """Each patch may list only the inks that it uses, or none at all."""
    groups: defaultdict[tuple[Inks, str], dict[int, str]] = defaultdict(dict)
    for row, device in enumerate(devices):
        if device and device.inks:
            groups[device.inks, device.full_tone][row] = device.tones
    if not groups:
        return
    if len(groups) > 1 and any(inks == RGB for inks, _ in groups):
        patches.unfit = "the patches are not all in the same kind of device values"
        return
    inks = tuple(dict.fromkeys(ink for own, _ in groups for ink in own))
    enforce(len(inks), _MOST_CHANNELS, "inks")
    tones = np.full((len(devices), len(inks)), np.nan)
    for (own, full_tone), rows in groups.items():
        values = to_numbers(list(rows.values()), len(own))
        if np.isnan(values).all(axis=1).any() or len(set(own)) < len(own) or not to_number(full_tone) >= 1:
            patches.unfit = f"{patches.place(next(iter(rows)))} or one like it has device values that cannot be read"
            return
        tones[list(rows)] = 0
        tones[np.ix_(list(rows), [inks.index(ink) for ink in own])] = values
        patches.full_tone = to_number(full_tone)
    if inks[: len(CMYK)] == CMYK and not np.nan_to_num(tones[:, len(CMYK) :]).any():
        inks, tones = CMYK, tones[:, : len(CMYK)].copy()  # further inks are listed, and never used
    patches.inks, patches.tones = inks, tones


def _measured(series: _Series, targets: list[Object], specifications: dict[str, Header]) -> Patches:
    objects = [found for found, _ in series]
    has_own = any(found.device for found in objects)
    patches = _patches(objects, objects if has_own else _join(objects, targets))
    if targets and len(targets) != len(objects):
        planned = len(targets) + has_own * len(objects)
        patches.unfit = patches.unfit or f"the chart has {planned} patches, but {len(objects)} were measured"
    shapes = [_shape(colour) for _, colour in series]
    grids = {shape: _grid(*shape[:3], specifications[shape[3]]) for shape in set(shapes)}
    for at, shape in enumerate(shapes if len(grids) > 1 else ()):
        if grids[shape] != grids[shapes[0]]:
            raise FormatError(f"{patches.place(at)} is not measured like the first: its bands or kind of colour differ")
    patches.measure, width, grid = grids[shapes[0]]
    enforce(width, MAX_FIELDS, "bands")
    patches.colour = to_numbers([colour.values for _, colour in series], width)
    if isinstance(grid, tuple):
        patches.wavelengths = _wavelengths(*grid, width)
    return patches


def _shape(colour: Colour) -> tuple[str, int, str, str]:
    return colour.measure, colour.values.count("\t") + 1, colour.start_nm, colour.specification


def _grid(
    measure: str, width: int, start_nm: str, specification: Header
) -> tuple[str, int, tuple[str, str] | str | None]:
    """What must agree for colours to stand in one table: the bands, or else the illuminant and observer."""
    if measure != "spectra":
        return measure, width, specification.other_colorimetry()
    return (
        measure,
        width,
        (start_nm or specification.get("START_NM") or "", specification.get("STEP_NM") or ""),
    )


def _wavelengths(start_nm: str, step_nm: str, count: int) -> Floats:
    start, step = to_number(start_nm), to_number(step_nm)
    if not step_nm and (start, count) in ((380, 36), (400, 31), (380, 41), (360, 43), (360, 39)):
        step = 10  # no other whole step ends these in the visible range
    if not (100 < start < 3000 and 0.1 <= step <= 100):
        raise FormatError("the spectra have no wavelengths: StartWL or Increment is missing or impossible")
    return start + step * np.arange(count, dtype=np.float64)


def _join(objects: list[Object], targets: list[Object]) -> list[Object]:
    """Each measurement's target. No id links them: their place on the page does, or else their order."""
    for key in map(attrgetter, ("location", "id", "name")):
        by_key = {key(target): target for target in targets if key(target)}
        keys = {key(found) for found in objects}
        if len(by_key) == len(targets) and len(keys) == len(objects) and keys <= by_key.keys():
            return [by_key[key(found)] for found in objects]
    return targets if len(targets) == len(objects) else []
