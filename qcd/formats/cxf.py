"""CxF3 (ISO 17972): .cxf, and i1Profiler's .mxf, .cmxf, .txf and .pxf."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from xml.etree.ElementTree import Element

import numpy as np

from qcd.formats.errors import FormatError, Incomplete, excerpt
from qcd.formats.header import Header, mode_in
from qcd.formats.inks import ink_name, named_inks
from qcd.formats.limits import MAX_FIELDS, MAX_HEADER_LINES, MAX_LINE_LENGTH, MAX_PATCHES, MAX_TABLES, enforce
from qcd.formats.markup import closed_elements
from qcd.formats.patches import Origin, Patches, to_reading
from qcd.formats.rows import to_number, to_numbers
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats
from qcd.sheet import Reading

_PARTS = {"Object", "ColorSpecification", "FileInformation", "CustomAttributes"}
_OBJECT_TYPE = re.compile(r"""ObjectType\s*=\s*["']([^"']{0,64})""")
_MOST_OBJECTS = 5 * MAX_PATCHES  # the targets, and four modes
_MOST_CHANNELS = 15  # as in ICC profiles
_INKS = ("Cyan", "Magenta", "Yellow", "Black")
_TRIPLES = {"ColorCIELab": ("Lab", "LAB"), "ColorCIEXYZ": ("XYZ", "XYZ")}
_KEYWORD_OF_ELEMENT = {
    "Illuminant": "ILLUMINANT",
    "Observer": "OBSERVER",
    "DeviceIllumination": "MEASUREMENT_CONDITION",
    "Model": "INSTRUMENTATION",
    "SerialNumber": "SERIAL",
    "Backing": "SAMPLE_BACKING",
}


@dataclass(slots=True)
class _Colour:
    measure: str
    # Joined by TABs.
    values: str
    specification: str
    start_nm: str | None = None
    date: str | None = None


@dataclass(slots=True)
class _Device:
    inks: Inks
    # Joined by TABs.
    tones: str
    full_tone: str = "100"


@dataclass(slots=True)
class _Object:
    kind: str
    label: str
    id: str
    name: str
    location: tuple[str | None, ...] | None
    date: str | None
    side: str = ""
    zone: str = ""
    device: _Device | None = None
    colours: list[_Colour] = field(default_factory=list)


@dataclass
class _Document:
    objects: list[_Object] = field(default_factory=list)
    specifications: defaultdict[str, Header] = field(default_factory=lambda: defaultdict(Header))
    keywords: list[tuple[str, str]] = field(default_factory=list)


# Objects with one colour each.
_Series = list[tuple[_Object, _Colour]]


def read_cxf(text: str, origin: Origin) -> list[Reading]:
    if text.count("ObjectType") > MAX_PATCHES:
        kinds = Counter(found[1] for found in islice(_OBJECT_TYPE.finditer(text), _MOST_OBJECTS + 1))
        enforce(max(kinds.values(), default=0), MAX_PATCHES, "patches")
    document = _Document()
    try:
        for element in closed_elements(text, "CxF", _PARTS, held=2 * _MOST_OBJECTS):
            _take(element, document)
    except Incomplete as error:
        with suppress(FormatError):
            error.readings = _readings(document, origin)
        raise
    return _readings(document, origin)


def _take(element: Element, document: _Document) -> None:
    if element.tag == "Object":
        document.objects.append(_object(element))
        enforce(len(document.objects), _MOST_OBJECTS, "objects")
    elif element.tag == "ColorSpecification":
        document.specifications[element.get("Id", "")] = _specification(element)
    elif element.tag == "FileInformation":
        names = {"Creator": "ORIGINATOR", "CreationDate": "CREATED", "Description": "DESCRIPTOR"}
        for child in element:
            key = names.get(child.tag) or child.get("Name") or child.tag
            document.keywords.append((key, child.get("Value") or child.text or ""))
    else:
        names = {
            "MeasurementDevice": "DEVICE",
            "MeasurementDeviceSerialNumber": "INSTRUMENT_SN",
            "Paper": "PAPER",
        }
        document.keywords += [(key, element.attrib[name]) for name, key in names.items() if name in element.attrib]
    enforce(len(document.keywords), MAX_HEADER_LINES, "header lines")


def _joined(element: Element, channels: Sequence[str]) -> str:
    return "\t".join(["".join(element.findtext(channel, "").split()) for channel in channels])


def _object(element: Element) -> _Object:
    kind, label = element.get("ObjectType", ""), element.get("Name", "").strip()
    tags = {tag.get("Name"): tag.get("Value", "").strip() for tag in element.iter("Tag")}
    location = (tags.get("Page"), tags.get("Row"), tags.get("Column"))
    sample_id = tags.get("SampleID", "")
    # i1Profiler names objects after their type, and gives -1 for no id.
    own_name = "" if kind and label.startswith(kind) and label[len(kind) :].isdigit() else label
    found = _Object(
        kind=kind,
        label=label or element.get("Id", ""),
        id="" if sample_id == "-1" else sample_id,
        name=tags.get("SampleName") or own_name,
        location=location if location[1] and location[2] else None,
        date=element.findtext("CreationDate"),
        side=tags.get("Side", ""),
        zone=tags.get("Zone", ""),
    )
    for group in element:
        if group.tag in ("ColorValues", "DeviceColorValues"):
            for value in group:
                _take_value(value, found, is_device=group.tag == "DeviceColorValues")
    if len(found.colours) > 1 and (spectra := [c for c in found.colours if c.measure == "spectra"]):
        found.colours = spectra
    return found


def _take_value(value: Element, found: _Object, is_device: bool) -> None:
    specification = value.get("ColorSpecification", "")
    if value.tag == "ReflectanceSpectrum":
        enforce(len(value.text or ""), MAX_LINE_LENGTH, "characters in a spectrum")
        bands = "\t".join((value.text or "").split())
        found.colours.append(_Colour("spectra", bands, specification, value.get("StartWL"), value.get("MeasureDate")))
    elif value.tag in _TRIPLES:
        measure, channels = _TRIPLES[value.tag]
        found.colours.append(_Colour(measure, _joined(value, channels), specification))
    elif value.tag in ("ColorCMYK", "ColorCMYKPlusN") or (is_device and value.tag == "ColorCustom"):
        found.device = _inks(value)
    elif is_device and found.device is None and value.tag == "ColorRGB":
        found.device = _Device(RGB, _joined(value, RGB), value.findtext("MaxRange") or "255")
    elif value.tag in ("EmissiveSpectrum", "TransmittanceSpectrum"):
        raise FormatError(f"not a measurement of a print: it holds {value.tag} values")


def _inks(value: Element) -> _Device:
    inks, tones = ((), []) if value.tag == "ColorCustom" else (CMYK, [_joined(value, _INKS)])
    if value.tag == "ColorCMYK":
        return _Device(inks, tones[0])
    spots = value.findall("SpotColor")
    names = [ink_name(spot.findtext("Name", "")) or f"Ink {at}" for at, spot in enumerate(spots, len(inks) + 1)]
    return _Device(named_inks([*inks, *names]), "\t".join(tones + [_joined(spot, ["Percentage"]) for spot in spots]))


def _quoted(text: str) -> str:
    return '"' + " ".join(text.replace('"', "'").split()) + '"'


def _specification(element: Element) -> Header:
    """A colour specification in the words of CGATS, so that one set of rules reads both."""
    entries = []
    for child in element.iter():
        text = (child.text or "").strip()
        if child.tag in _KEYWORD_OF_ELEMENT:
            entries.append((_KEYWORD_OF_ELEMENT[child.tag], text))
        elif child.tag == "WavelengthRange":
            entries += [("START_NM", child.get("StartWL", "")), ("STEP_NM", child.get("Increment", ""))]
        elif child.tag == "DeviceFilter":
            entries.append(("FILTER", text.removeprefix("Filter_")))
        elif child.tag == "DevicePolarization" and text in ("true", "1"):
            entries.append(("FILTER", "Polarized"))
    return Header().add((key, _quoted(text)) for key, text in entries)


def _readings(document: _Document, origin: Origin) -> list[Reading]:
    objects = document.objects
    # Beside trials, standards are what was aimed at and not what was printed.
    if any(found.kind == "Trial" and found.colours for found in objects):
        objects = [found for found in objects if found.kind != "Standard"]
    targets = [found for found in objects if not found.colours and found.device]
    readings = []
    for (mode, _), series in _series(objects, document.specifications).items():
        first, colour = series[0]
        header = _header(document, colour.specification, mode, colour.date or first.date)
        readings.append(to_reading(_measured(series, targets, document.specifications), header, origin))
    if not readings and not targets:
        raise FormatError("no measurements: no CxF3 object holds device values, spectra, Lab or XYZ")
    return readings or [to_reading(_patches(targets, targets), _header(document, "", None, None), origin)]


def _series(objects: list[_Object], specifications: dict[str, Header]) -> dict[tuple[str | None, int], _Series]:
    """The colours by mode. An object's second spectrum in one mode starts a series of its own."""
    used = {(found.kind, colour.specification) for found in objects for colour in found.colours}
    modes = {
        (kind, name): specifications[name].stated_mode() or mode_in(kind) or specifications[name].implied_mode()
        for kind, name in used
    }
    other_light = {name: bool(specifications[name].other_colorimetry()) for _, name in used}
    series: defaultdict[tuple[str | None, int], _Series] = defaultdict(list)
    for found in objects:
        seen: list[str | None] = []
        enforce(len(found.colours), MAX_TABLES, "colour values in one object")
        for colour in sorted(found.colours, key=lambda c: (other_light[c.specification], c.measure)):
            mode = modes[found.kind, colour.specification]
            if colour.measure == "spectra" or mode not in seen:
                series[mode, seen.count(mode)].append((found, colour))
                seen.append(mode)
    return series


def _header(document: _Document, specification: str, mode: str | None, date: str | None) -> Header:
    entries = [(key, _quoted(value)) for key, value in document.keywords]
    entries += [(key, rest) for key, rests in document.specifications[specification].written.items() for rest in rests]
    entries += [(key, _quoted(value)) for key, value in (("MODE", mode), ("MEASUREMENT_DATE", date)) if value]
    return Header("\n".join(f"{key}\t{rest}" for key, rest in entries)).add(entries)


def _patches(objects: Sequence[_Object], devices: Sequence[_Object]) -> Patches:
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
    )
    _take_tones(patches, [found.device for found in devices])
    return patches


def _take_tones(patches: Patches, devices: Sequence[_Device | None]) -> None:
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


def _measured(series: _Series, targets: list[_Object], specifications: dict[str, Header]) -> Patches:
    objects = [found for found, _ in series]
    has_own = any(found.device for found in objects)
    patches = _patches(objects, objects if has_own else _join(objects, targets))
    if targets and len(targets) != len(objects):
        planned = len(targets) + has_own * len(objects)
        patches.unfit = patches.unfit or f"the chart has {planned} patches, but {len(objects)} were measured"
    shapes = [(c.measure, c.values.count("\t") + 1, c.start_nm, c.specification) for _, c in series]
    grids = {shape: _grid(*shape[:3], specifications[shape[3]]) for shape in set(shapes)}
    for at, shape in enumerate(shapes):
        if grids[shape] != grids[shapes[0]]:
            raise FormatError(f"{patches.place(at)} is not measured like the first: its bands or kind of colour differ")
    patches.measure, width, grid = grids[shapes[0]]
    enforce(width, MAX_FIELDS, "bands")
    patches.colour = to_numbers([colour.values for _, colour in series], width)
    if isinstance(grid, tuple):
        patches.wavelengths = _wavelengths(*grid, width)
    return patches


def _grid(
    measure: str, width: int, start_nm: str | None, specification: Header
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


def _join(objects: list[_Object], targets: list[_Object]) -> list[_Object]:
    """Each measurement's target. No id links them: their place on the page does, or else their order."""
    for key in map(attrgetter, ("location", "id", "name")):
        by_key = {key(target): target for target in targets if key(target)}
        keys = {key(found) for found in objects}
        if len(by_key) == len(targets) and len(keys) == len(objects) and keys <= by_key.keys():
            return [by_key[key(found)] for found in objects]
    return targets if len(targets) == len(objects) else []
