"""What a CxF3 document holds, as it stands: its objects, colour specifications and keywords."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from xml.etree.ElementTree import Element

from qcd.formats.errors import FormatError
from qcd.formats.header import Header
from qcd.formats.inks import ink_name, named_inks
from qcd.formats.limits import MAX_HEADER_LINES, MAX_LINE_LENGTH, MAX_PATCHES, enforce
from qcd.formats.markup import closed_elements
from qcd.inks import CMYK, RGB, Inks

_SPOT_INKS = ("SpotInkCharacterisation", "SpotInkCharacterization")
_PARTS = {"Object", "ColorSpecification", "FileInformation", "CustomAttributes", *_SPOT_INKS}
_OBJECT_TYPE = re.compile(r"""ObjectType\s*=\s*["']([^"']{0,64})""")
_MOST_OBJECTS = 5 * MAX_PATCHES  # the targets, and four modes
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
class Colour:
    measure: str
    # Joined by TABs.
    values: str
    specification: str
    start_nm: str | None = None
    date: str | None = None


@dataclass(slots=True)
class Device:
    inks: Inks
    # Joined by TABs.
    tones: str
    full_tone: str = "100"


@dataclass(slots=True)
class Object:
    kind: str
    label: str
    # The Id by which other elements refer to it.
    reference: str
    id: str
    name: str
    location: tuple[str | None, ...] | None
    date: str | None
    side: str = ""
    zone: str = ""
    device: Device | None = None
    colours: list[Colour] = field(default_factory=list)


@dataclass
class Document:
    objects: list[Object] = field(default_factory=list)
    specifications: defaultdict[str, Header] = field(default_factory=lambda: defaultdict(Header))
    keywords: list[tuple[str, str]] = field(default_factory=list)
    # CxF/X-4: what each object is, such as "Gold 50%". One that was printed over black has no such name.
    tints: dict[str, list[str]] = field(default_factory=dict)


def fill(document: Document, text: str) -> None:
    """Raises Incomplete where the text is cut short, leaving in `document` all that came before."""
    if text.count("ObjectType") > MAX_PATCHES:
        kinds = Counter(found[1] for found in islice(_OBJECT_TYPE.finditer(text), _MOST_OBJECTS + 1))
        enforce(max(kinds.values(), default=0), MAX_PATCHES, "patches")
    for element in closed_elements(text, "CxF", _PARTS, "Object", held=2 * _MOST_OBJECTS):
        _take(element, document)


def _take(element: Element, document: Document) -> None:
    if element.tag == "Object":
        document.objects.append(_object(element))
        enforce(len(document.objects), _MOST_OBJECTS, "objects")
    elif element.tag == "ColorSpecification":
        document.specifications[element.get("Id", "")] = _specification(element)
    elif element.tag in _SPOT_INKS:
        _take_tints(element, document.tints)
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


def _take_tints(ink: Element, tints: dict[str, list[str]]) -> None:
    name = ink.get("SpotInkName") or ink.findtext("SpotInkName", "")
    for measurements in ink.iter("MeasurementSet"):
        for measurement in measurements.iter("Measurement"):
            names = tints.setdefault(measurement.get("ObjectRef", ""), [])
            if "black" not in measurements.get("Background", "").lower():
                names.append(f"{name.strip()} {measurement.get('TintLevel', '100').strip(' %')}%")


def _joined(element: Element, channels: Sequence[str]) -> str:
    return "\t".join(["".join(element.findtext(channel, "").split()) for channel in channels])


def _object(element: Element) -> Object:
    kind, label = element.get("ObjectType", ""), element.get("Name", "").strip()
    tags = {tag.get("Name"): tag.get("Value", "").strip() for tag in element.iter("Tag")}
    location = (tags.get("Page"), tags.get("Row"), tags.get("Column"))
    sample_id = tags.get("SampleID", "")
    # i1Profiler names objects after their type, and gives -1 for no id.
    own_name = "" if kind and label.startswith(kind) and label[len(kind) :].isdigit() else label
    found = Object(
        kind=kind,
        label=label or element.get("Id", ""),
        reference=element.get("Id", ""),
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


def _take_value(value: Element, found: Object, is_device: bool) -> None:
    specification = value.get("ColorSpecification", "")
    if value.tag == "ReflectanceSpectrum":
        enforce(len(value.text or ""), MAX_LINE_LENGTH, "characters in a spectrum")
        bands = "\t".join((value.text or "").split())
        found.colours.append(Colour("spectra", bands, specification, value.get("StartWL"), value.get("MeasureDate")))
    elif value.tag in _TRIPLES:
        measure, channels = _TRIPLES[value.tag]
        found.colours.append(Colour(measure, _joined(value, channels), specification))
    elif value.tag in ("ColorCMYK", "ColorCMYKPlusN") or (is_device and value.tag == "ColorCustom"):
        found.device = _inks(value)
    elif is_device and found.device is None and value.tag == "ColorRGB":
        found.device = Device(RGB, _joined(value, RGB), value.findtext("MaxRange") or "255")
    elif value.tag in ("EmissiveSpectrum", "TransmittanceSpectrum"):
        raise FormatError(f"not a measurement of a print: it holds {value.tag} values")


def _inks(value: Element) -> Device:
    inks, tones = ((), []) if value.tag == "ColorCustom" else (CMYK, [_joined(value, _INKS)])
    if value.tag == "ColorCMYK":
        return Device(inks, tones[0])
    spots = value.findall("SpotColor")
    names = [ink_name(spot.findtext("Name", "")) or f"Ink {at}" for at, spot in enumerate(spots, len(inks) + 1)]
    return Device(named_inks([*inks, *names]), "\t".join(tones + [_joined(spot, ["Percentage"]) for spot in spots]))


def quoted(text: str) -> str:
    return '"' + " ".join(text.replace('"', "'").split()) + '"'


def _specification(element: Element) -> Header:
    """A colour specification in the words of CGATS, so that one set of rules reads both."""
    entries = []
    for child in element.iter():
        text = (child.text or "").strip()
        if child.tag in _KEYWORD_OF_ELEMENT:
            entries.append((_KEYWORD_OF_ELEMENT[child.tag], text))
        elif child.tag == "CustomIlluminant":
            entries.append(("ILLUMINANT", "Custom"))
        elif child.tag == "WavelengthRange":
            entries += [("START_NM", child.get("StartWL", "")), ("STEP_NM", child.get("Increment", ""))]
        elif child.tag == "DeviceFilter":
            entries.append(("FILTER", text.removeprefix("Filter_")))
        elif child.tag == "DevicePolarization" and text in ("true", "1"):
            entries.append(("FILTER", "Polarized"))
    return Header().add((key, quoted(text)) for key, text in entries)
