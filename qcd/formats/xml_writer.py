"""CxF3 for measurements and charts, and ISO 18620 for tone curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from qcd.formats.cgats_text import one_line
from qcd.inks import CMYK, RGB, Inks, ink_title
from qcd.layout import Floats, Layout
from qcd.sheet import WAVELENGTHS, Reading

_CXF = "http://colorexchangeformat.com/CxF3-core"
_PRISM = "http://www.xrite.com/products/prism"
_CURVES = "http://www.npes.org/schema/ISO18620/"
_ILLUMINATIONS = {"M0": "M0_Incandescent", "M1": "M1_Daylight", "M2": "M2_UVExcluded", "M3": "M3_Polarized"}
# The schema's bounds, which are exclusive.
_REFLECTANCE = (-0.099999, 2.999999)
# The schema's RGB is in whole numbers, so a measurement's is given finer steps than 255.
_FINE_RGB = 25_500


@dataclass(frozen=True, eq=False)
class Pull:
    """One sheet of an export."""

    name: str
    reading: Reading
    # Further columns: one number for each patch, such as a density.
    figures: Mapping[str, Floats] = field(default_factory=dict)
    # What holds for the whole sheet, such as its job or verdict.
    facts: Mapping[str, str] = field(default_factory=dict)


def write_ted(
    inks: Inks, inputs: Floats, outputs: Floats, press: str | None = None, created: datetime | None = None
) -> bytes:
    """Tone curves for a RIP. `inputs` is (steps,) and `outputs` (steps, inks), both in percent."""
    root = Element("TransferCurveSet", xmlns=_CURVES, Creator="qcd")
    for key, value in (("CreationDate", created and _time(created)), ("PressName", press)):
        if value:
            root.set(key, one_line(value))
    for ink, curve in zip(inks, outputs.T, strict=True):
        pairs = np.column_stack([inputs, curve]).ravel() / 100
        SubElement(root, "TransferCurve", Separation=one_line(ink_title(ink)), Curve=_numbers(pairs))
    return _bytes(root)


def write_pxf(layout: Layout) -> bytes:
    """A patch set, with the elements that i1Profiler's own charts have."""
    now = datetime.now(UTC)
    root, objects, specifications = _cxf(now)
    for at, tones in enumerate(layout.tones):
        target = _add(objects, "Object", ObjectType="Target", Name=f"Target{at + 1}", Id=f"c{at + 1}")
        _add(target, "CreationDate", _time(now))
        _device_values(target, layout.inks, tones, "Unknown", full_rgb=255)
        _tags(target, "Location", _labels(layout, at))
    _measurement_spec(_add(specifications, "ColorSpecification", Id="Unknown"), "Colorimetric_Reflectance")
    if layout.inks in (CMYK, RGB):
        prism = SubElement(_add(root, "CustomResources"), "xrp:Prism", {"xmlns:xrp": _PRISM, "release": "2.0"})
        SubElement(prism, "xrp:CustomAttributes", ColorSpace="".join(layout.inks), numberCorePatches=str(len(layout)))
    return _bytes(root)


def write_cxf(pulls: Sequence[Pull]) -> bytes:
    """An object for each patch, and a colour specification for each pull."""
    from qcd.colorimetry.cie import reading_lab

    now = datetime.now(UTC)
    root, objects, specifications = _cxf(now)
    for number, pull in enumerate(pulls, 1):
        reading, name = pull.reading, f"pull{number}"
        (bands, spectra), lab = _even_spectra(reading), reading_lab(reading)
        _specification(_add(specifications, "ColorSpecification", Id=name), reading, bands)
        for at, label in enumerate(reading.names or reading.ids):
            patch = _add(objects, "Object", ObjectType="Trial", Name=label, Id=f"{name}-{at + 1}")
            _add(patch, "CreationDate", _time(reading.measured_at or now))
            colours = _add(patch, "ColorValues")
            if bands is not None and spectra is not None:
                _add(
                    colours,
                    "ReflectanceSpectrum",
                    _numbers(spectra[at]),
                    StartWL=f"{bands[0]:.0f}",
                    ColorSpecification=name,
                )
            if lab is not None:
                _channels(_add(colours, "ColorCIELab", ColorSpecification=name), "LAB", lab[at].clip([0, -999, -999]))
            if reading.tones is not None and not np.isnan(reading.tones[at]).any():
                _device_values(patch, reading.inks, reading.tones[at], name, _FINE_RGB)
            _tags(patch, "Location", _labels(reading, at))
            _tags(patch, "Pull", {"Sheet": pull.name, **pull.facts})
            figures = {key: f"{values[at]:.4f}" for key, values in pull.figures.items() if np.isfinite(values[at])}
            _tags(patch, "Figures", figures)
    return _bytes(root)


def _even_spectra(reading: Reading) -> tuple[Floats | None, Floats | None]:
    """The schema's bands start at 360 to 400 nm, and go in equal steps of whole nanometres."""
    from qcd.colorimetry.cie import resample

    bands, spectra = reading.wavelengths, reading.spectra
    if bands is None or spectra is None:
        return None, None
    if not 360 <= bands[0] <= 400 or (bands % 1).any() or np.diff(bands, 2).any():
        even = WAVELENGTHS[(bands[0] <= WAVELENGTHS) & (bands[-1] >= WAVELENGTHS)]
        bands, spectra = even, resample(spectra, bands, even)
    return bands, spectra.clip(*_REFLECTANCE)


def _cxf(now: datetime) -> tuple[Element, Element, Element]:
    """The root, and its empty collections of objects and of colour specifications."""
    root = Element("cc:CxF", {"xmlns:cc": _CXF})
    information = _add(root, "FileInformation")
    _add(information, "Creator", "qcd")
    _add(information, "CreationDate", _time(now))
    resources = _add(root, "Resources")
    return root, _add(resources, "ObjectCollection"), _add(resources, "ColorSpecificationCollection")


def _specification(parent: Element, reading: Reading, bands: Floats | None) -> None:
    _texts(_add(parent, "TristimulusSpec"), {"Illuminant": "D50", "Observer": "2_Degree", "Method": "E308_Table5"})
    spec = _measurement_spec(parent, "Colorimetric_Reflectance" if bands is None else "Spectrum_Reflectance")
    if bands is not None:
        _add(spec, "WavelengthRange", StartWL=f"{bands[0]:.0f}", Increment=f"{bands[1] - bands[0]:.0f}")
    _texts(spec, {"Backing": reading.backing})
    device = {"Model": reading.instrument, "SerialNumber": reading.serial_number}
    _texts(_add(spec, "Device"), {**device, "DeviceIllumination": _ILLUMINATIONS.get(reading.mode or "")})


def _measurement_spec(parent: Element, kind: str) -> Element:
    spec = _add(parent, "MeasurementSpec")
    _add(spec, "MeasurementType", kind)
    _add(_add(spec, "GeometryChoice"), "UnknownGeometry", "Unknown")
    return spec


def _device_values(parent: Element, inks: Inks, tones: Floats, specification: str, full_rgb: int) -> None:
    group, tones = _add(parent, "DeviceColorValues"), tones.clip(0, 100)
    if inks == RGB:
        rgb = _add(group, "ColorRGB", ColorSpecification=specification)
        _texts(rgb, {"MaxRange": None if full_rgb == 255 else str(full_rgb)})
        _channels(rgb, RGB, (tones / 100 * full_rgb).round())
        return
    process = len(CMYK) if inks[: len(CMYK)] == CMYK else 0
    if process:
        values = _add(group, "ColorCMYK" if inks == CMYK else "ColorCMYKPlusN", ColorSpecification=specification)
        _channels(values, list(map(ink_title, CMYK)), tones[:process])
    else:
        values = _add(group, "ColorCustom", Name="Inks", ColorSpecification=specification)
    for ink, tone in zip(inks[process:], tones[process:], strict=True):
        _texts(_add(values, "SpotColor"), {"Name": ink_title(ink), "Percentage": _number(tone)})


def _labels(patches: Layout | Reading, at: int) -> dict[str, object]:
    columns = {"SampleID": patches.ids, "SampleName": patches.names, "Side": patches.sides, "Zone": patches.zones}
    return {key: column[at] for key, column in columns.items() if column and column[at] is not None}


def _tags(parent: Element, name: str, tags: Mapping[str, object]) -> None:
    if tags:
        collection = _add(parent, "TagCollection", Name=name)
        for key, value in tags.items():
            _add(collection, "Tag", Name=key, Value=str(value))


def _channels(parent: Element, names: Sequence[str], values: Floats) -> None:
    _texts(parent, dict(zip(names, map(_number, values), strict=True)))


def _texts(parent: Element, texts: Mapping[str, str | None]) -> None:
    for tag, text in texts.items():
        if text:
            _add(parent, tag, text)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    child = SubElement(parent, f"cc:{tag}", {key: one_line(value) for key, value in attributes.items()})
    child.text = text and one_line(text)
    return child


def _number(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _numbers(values: Floats) -> str:
    return " ".join(f"{value:.6f}" for value in values.tolist())


def _time(time: datetime) -> str:
    return time.isoformat(timespec="seconds")


def _bytes(root: Element) -> bytes:
    indent(root, "\t")
    return bytes(tostring(root, encoding="UTF-8", xml_declaration=True)) + b"\n"
