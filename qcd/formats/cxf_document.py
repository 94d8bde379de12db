"""What a CxF3 file holds, as it stands: its objects, colour specifications and keywords."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from xml.etree.ElementTree import Element

from msgspec import Struct

from qcd.formats.errors import FormatError
from qcd.formats.header import Header
from qcd.formats.inks import ink_name, named_inks
from qcd.formats.limits import MAX_HEADER_LINES, MAX_LINE_LENGTH, MAX_PATCHES, enforce
from qcd.formats.markup import closed_elements, require_safe
from qcd.formats.stencils import Texts, take_leading_run
from qcd.inks import CMYK, RGB, Inks

_SPOT_INKS = ("SpotInkCharacterisation", "SpotInkCharacterization")
_PARTS = {"Object", "ColorSpecification", "FileInformation", "CustomAttributes", *_SPOT_INKS}
_OBJECT_TYPE = re.compile(r"""ObjectType\s*=\s*["']([^"']{0,64})""")
_MOST_OBJECTS = 5 * MAX_PATCHES  # the targets, and four modes
_TAGS = ("Page", "Row", "Column", "SampleID", "SampleName", "Side", "Zone")
_PROCESS_INKS = ("Cyan", "Magenta", "Yellow", "Black")
# The children that are read of each kind of value.
_CHANNELS: dict[str, Sequence[str]] = {
    "ColorCIELab": "LAB",
    "ColorCIEXYZ": "XYZ",
    "ColorRGB": (*RGB, "MaxRange"),
    "ColorCMYK": _PROCESS_INKS,
    "ColorCMYKPlusN": _PROCESS_INKS,
}
_MEASURES = {"ColorCIELab": "Lab", "ColorCIEXYZ": "XYZ"}
_KEYWORD_OF_ELEMENT = {
    "Illuminant": "ILLUMINANT",
    "Observer": "OBSERVER",
    "DeviceIllumination": "MEASUREMENT_CONDITION",
    "Model": "INSTRUMENTATION",
    "SerialNumber": "SERIAL",
    "Backing": "SAMPLE_BACKING",
}


# A chart has thousands of these three. They form no cycles, and a Struct is quicker to make than a dataclass.
class Colour(Struct, gc=False):
    measure: str
    # Joined by TABs.
    values: str
    specification: str
    start_nm: str = ""
    date: str = ""


class Device(Struct, gc=False):
    inks: Inks
    # Joined by TABs.
    tones: str
    full_tone: str = "100"


class Object(Struct, gc=False):
    kind: str
    label: str
    # The Id by which other elements refer to it.
    reference: str
    id: str
    name: str
    # Its page, row and column.
    location: tuple[str, str, str] | None
    date: str
    side: str
    zone: str
    device: Device | None = None
    colours: list[Colour] = []


@dataclass
class Contents:
    objects: list[Object] = field(default_factory=list)
    specifications: defaultdict[str, Header] = field(default_factory=lambda: defaultdict(Header))
    keywords: list[tuple[str, str]] = field(default_factory=list)
    # CxF/X-4: what each object is, such as "Gold 50%". One that was printed over black has no such name.
    tints: dict[str, list[str]] = field(default_factory=dict)

    def add_object(self, texts: Texts) -> None:
        self.objects.append(_object(texts))
        enforce(len(self.objects), _MOST_OBJECTS, "objects")


def fill(contents: Contents, text: str) -> None:
    """Raises Incomplete where the text is cut short, leaving in `contents` all that came before."""
    if text.count("ObjectType") > MAX_PATCHES:
        kinds = Counter(found[1] for found in islice(_OBJECT_TYPE.finditer(text), _MOST_OBJECTS + 1))
        enforce(max(kinds.values(), default=0), MAX_PATCHES, "patches")
    require_safe(text)
    rest = take_leading_run(text, "Object", _object_texts, contents.add_object)
    for element in closed_elements(rest, "CxF", _PARTS, held=2 * _MOST_OBJECTS):
        _take(element, contents)


def _take(element: Element, contents: Contents) -> None:
    if element.tag == "Object":
        contents.add_object(_object_texts(element))
    elif element.tag == "ColorSpecification":
        contents.specifications[element.get("Id", "")] = _specification(element)
    elif element.tag in _SPOT_INKS:
        _take_tints(element, contents.tints)
    elif element.tag == "FileInformation":
        names = {"Creator": "ORIGINATOR", "CreationDate": "CREATED", "Description": "DESCRIPTOR"}
        for child in element:
            key = names.get(child.tag) or child.get("Name") or child.tag
            contents.keywords.append((key, child.get("Value") or child.text or ""))
    else:
        names = {
            "MeasurementDevice": "DEVICE",
            "MeasurementDeviceSerialNumber": "INSTRUMENT_SN",
            "Paper": "PAPER",
        }
        contents.keywords += [(key, element.attrib[name]) for name, key in names.items() if name in element.attrib]
    enforce(len(contents.keywords), MAX_HEADER_LINES, "header lines")


def _take_tints(ink: Element, tints: dict[str, list[str]]) -> None:
    name = ink.get("SpotInkName") or ink.findtext("SpotInkName", "")
    for measurements in ink.iter("MeasurementSet"):
        for measurement in measurements.iter("Measurement"):
            names = tints.setdefault(measurement.get("ObjectRef", "").strip(), [])
            if "black" not in measurements.get("Background", "").lower():
                names.append(f"{name.strip()} {measurement.get('TintLevel', '100').strip(' %')}%")


def _object_texts(element: Element) -> Texts:
    """What `_object` needs, as it stands: first the object's own labels, then a group for each of its values."""
    tags = {tag.get("Name"): tag.get("Value", "") for tag in element.iter("Tag")}
    labels = [element.get(name, "") for name in ("ObjectType", "Name", "Id")]
    texts = [(*labels, element.findtext("CreationDate", ""), *(tags.get(name, "") for name in _TAGS))]
    for group in element:
        if group.tag in ("ColorValues", "DeviceColorValues"):
            texts += [(group.tag, each.tag, each.get("ColorSpecification", ""), *_value_texts(each)) for each in group]
    return texts


def _value_texts(value: Element) -> list[str]:
    if value.tag == "ReflectanceSpectrum":
        return [value.text or "", value.get("StartWL", ""), value.get("MeasureDate", "")]
    texts = [value.findtext(channel, "") for channel in _CHANNELS.get(value.tag, ())]
    if value.tag in ("ColorCMYKPlusN", "ColorCustom"):
        texts += [spot.findtext(part, "") for spot in value.findall("SpotColor") for part in ("Name", "Percentage")]
    return texts


def _object(texts: Texts) -> Object:
    kind, label, reference, date, page, row, column, sample_id, name, side, zone = map(str.strip, texts[0])
    # i1Profiler names objects after their type, and gives -1 for no id.
    if not name and not (kind and label.startswith(kind) and label[len(kind) :].isdigit()):
        name = label
    sample_id = "" if sample_id == "-1" else sample_id
    location = (page, row, column) if row and column else None
    found = Object(kind, label or reference, reference, sample_id, name, location, date, side, zone)
    for value in texts[1:]:
        _take_value(found, value)
    if len(found.colours) > 1 and (spectra := [colour for colour in found.colours if colour.measure == "spectra"]):
        found.colours = spectra
    return found


def _take_value(found: Object, value: tuple[str, ...]) -> None:
    is_device, tag, specification, texts = value[0] == "DeviceColorValues", value[1], value[2], value[3:]
    if tag == "ReflectanceSpectrum":
        bands, start_nm, date = texts
        enforce(len(bands), MAX_LINE_LENGTH, "characters in a spectrum")
        found.colours.append(Colour("spectra", "\t".join(bands.split()), specification, start_nm, date))
    elif tag == "ColorCMYK":
        found.device = Device(CMYK, _joined(texts))
    elif tag in _MEASURES:
        found.colours.append(Colour(_MEASURES[tag], _joined(texts), specification))
    elif tag == "ColorCMYKPlusN" or (is_device and tag == "ColorCustom"):
        found.device = _with_spots(() if tag == "ColorCustom" else CMYK, texts)
    elif is_device and found.device is None and tag == "ColorRGB":
        found.device = Device(RGB, _joined(texts[:-1]), texts[-1] or "255")
    elif tag in ("EmissiveSpectrum", "TransmittanceSpectrum"):
        raise FormatError(f"not a measurement of a print: it holds {tag} values")


def _joined(numbers: Sequence[str]) -> str:
    return "\t".join(["".join(number.split()) for number in numbers])


def _with_spots(inks: Inks, texts: Sequence[str]) -> Device:
    """`texts` are the tones of `inks`, and then each further ink's name and tone."""
    tones, spots = texts[: len(inks)], texts[len(inks) :]
    names = [ink_name(name) or f"Ink {at}" for at, name in enumerate(spots[::2], len(inks) + 1)]
    return Device(named_inks([*inks, *names]), _joined([*tones, *spots[1::2]]))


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
