"""What a file's keywords say about the measurement, wherever each vendor puts it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

# What spreadsheets pad lines with.
PADDING = " \t,;"

_MODE_KEYS = ("MEASUREMENT_CONDITION", "MEASUREMENT_MODE", "MODE", "CONDITION")
_SOURCE_KEYS = ("MEASUREMENT_SOURCE", "FILTER", "INSTRUMENT_FILTER", "MEASUREMENT_GEOMETRY")
_INSTRUMENT_KEYS = ("INSTRUMENTATION", "TARGET_INSTRUMENT", "INSTRUMENT", "DEVICE", "MEASURING_DEVICE")
_SERIAL_KEYS = ("SERIAL", "INSTRUMENT_SN", "SERIAL_NUMBER")
_TIME_KEYS = ("MEASUREMENT_DATE", "MEASURED_AT", "MEASURED", "CREATED", "DATE")
_BACKING_KEYS = ("SAMPLE_BACKING", "BACKING")
_ILLUMINANT_KEYS = ("ILLUMINATION_NAME", "ILLUMINANT")
_OBSERVER_KEYS = ("OBSERVER_ANGLE", "OBSERVER")
_WEIGHTING_KEYS = ("WEIGHTING_FUNCTION", "COMPUTATIONAL_PARAMETER", "MEASUREMENT_SOURCE")
INTERPRETED = frozenset(
    _MODE_KEYS + _SOURCE_KEYS + _INSTRUMENT_KEYS + _SERIAL_KEYS + _TIME_KEYS + _BACKING_KEYS
) | frozenset(_ILLUMINANT_KEYS + _OBSERVER_KEYS + _WEIGHTING_KEYS)

# Separators and empty cells.
_BETWEEN = r'(?:[\s,;:=]|""(?![^\s,;]))*'
_KEYWORD = re.compile(r'[\s",;]*([A-Za-z][\w.-]*)"?' + _BETWEEN + "(.*)")
_CAPTION = re.compile(r'[\s",;#]*([A-Za-z][\w ]{0,40})"?[\t,;:=]' + _BETWEEN + "(.*)")
_QUOTED = re.compile(r'"+([^"]*)')
_MODE = re.compile(r"(?<![A-Z0-9])M[0-3](?![A-Z0-9])")
_MODE_IN_PROSE = re.compile(r"(?:CONDITION ?[=:]? ?|13655[^M]{0,30}|[,;(] ?)(M[0-3])(?![A-Z0-9])")
_SERIAL_NUMBER = re.compile(
    r"\b(?:Serial(?: ?(?:number|no\.?))?|G?SN|S/N)\b[ :=#.]*((?:(?!Spectral)[\w-])+)", re.IGNORECASE
)
_ILLUMINANT = re.compile(
    r"\b(?:D ?\d\d|[ABCE]|FL? ?\d{1,2}|TL ?8\d|UL? ?[345]\d|9300|CUSTOM|CWF|HOR\w*|LED\w*|ID\d\d)\b"
)
# A Spectrolino's own export has the model and the number alone.
_BARE_SERIAL_NUMBER = re.compile(r"(.*\S)\s([0-9]{3,})")
_MEASURETOOL_DATE = re.compile(r'"*\d\d?/\d\d?/\d{4}\W{0,20}# ?Time:', re.IGNORECASE)
_PLACEHOLDERS = ("", "0", "unknown", "none", "n/a")


@lru_cache(maxsize=256)
def keyword(line: str) -> tuple[str, str]:
    """A CGATS header line as its keyword in capitals and the rest. A comment has no keyword."""
    found = _KEYWORD.match(line)
    return (found[1].upper(), found[2].rstrip(PADDING)) if found else ("", "")


def caption(line: str) -> tuple[str, str]:
    """As `keyword`, for a line that a person typed above a table, such as "Serial number: 12"."""
    found = _CAPTION.match(line)
    return ("_".join(found[1].upper().split()), found[2].rstrip(PADDING)) if found else keyword(line)


@lru_cache(maxsize=256)
def _value(rest: str) -> str:
    quoted = _QUOTED.match(rest)
    return (quoted[1] if quoted else rest.partition("#")[0].rstrip(PADDING + '"')).strip()


@dataclass
class Header:
    text: str = ""
    # Each keyword's values as written, with their quotes and comments. Keywords repeat.
    written: dict[str, list[str]] = field(default_factory=dict)

    def add(self, entries: Iterable[tuple[str, str]]) -> "Header":
        for key, rest in entries:
            self.written.setdefault(key, []).append(rest)
        return self

    def values(self, *keys: str) -> list[str]:
        return [_value(rest) for key in keys for rest in self.written.get(key, ())]

    def get(self, *keys: str) -> str | None:
        """The first value that is no placeholder."""
        for key in keys:
            for value in map(_value, self.written.get(key, ())):
                if value.lower() not in _PLACEHOLDERS:
                    return value
        return None

    def stated_mode(self) -> str | None:
        for value in self.values(*_MODE_KEYS, *_SOURCE_KEYS):
            if mode := mode_in(value):
                return mode
        prose = self.values(*_INSTRUMENT_KEYS, *(key for key in self.written if "_INFO" in key))
        found = _MODE_IN_PROSE.search("\n".join(prose).upper())
        return found[1] if found else None

    def implied_mode(self) -> str | None:
        """The mode that the lamp or filter implies. "Filter=No" and a D50 calculation imply none."""
        sources = [value.upper() for value in self.values("MEASUREMENT_SOURCE")]
        filters = [value.upper() for value in self.values("FILTER", "INSTRUMENT_FILTER", "POLARIZATION")]
        # A Spectrolino has a tungsten lamp, so there no filter does mean M0.
        if (fitted := self._conditions()[3]) in ("NO", "NONE", "U"):
            return "M0"
        filters.append(fitted)
        filters += re.findall(r"FILTER ?= ?(\w+)", " ".join(sources)) + sources
        if any(name.startswith("POL") for name in filters):
            return "M3"
        if any(re.fullmatch(r"UV[ _-]?(CUT|EXCLUDED)?", name) for name in filters):
            return "M2"
        if "D50" in filters:
            return "M1"
        return "M0" if "A" in sources else None

    def instrument(self) -> tuple[str | None, str | None]:
        """The model and the serial number."""
        model, serial = self.get(*_INSTRUMENT_KEYS), self.get(*_SERIAL_KEYS)
        if model and (found := _SERIAL_NUMBER.search(model)):
            if serial is None and found[1].lower() not in _PLACEHOLDERS:
                serial = found[1]
            model = model[: found.start()].rstrip(PADDING + "|(") or None
        elif (
            model
            and model == self.get("MEASURING_DEVICE")
            and (found := _BARE_SERIAL_NUMBER.fullmatch(" ".join(model.split())))
        ):
            model, serial = found[1], serial or found[2]
        return model, serial

    def _conditions(self) -> list[str]:
        """Illuminant, observer, density status, filter and white base, which GretagMacbeth lists in brackets."""
        listed = (self.get("MEASURING_CONDITIONS") or "").upper().strip("[]")
        return [*(part.strip() for part in re.split("[,;\t]", listed)), *[""] * 4]

    def date_order(self) -> str | None:
        """MeasureTool, known by the time in a comment, writes the month first on every system."""
        return "mdy" if _MEASURETOOL_DATE.match(self.written.get("CREATED", [""])[-1]) else None

    def backing(self) -> str | None:
        return self.get(*_BACKING_KEYS)

    def time(self) -> str | None:
        # Of two CREATED lines the last is the measurement's. MeasureTool puts the time in a comment.
        for key in _TIME_KEYS:
            if rest := self.written.get(key, [""])[-1]:
                date, *clock = re.split(r"(?i)\bTime:", rest, maxsplit=1)
                date = _value(date).rstrip(" #")
                clock = [] if ":" in date else clock or self.values("TIME")[:1]
                return " ".join([date, *map(_value, clock)]).strip() if date else None
        return self.get("TIME")

    def other_colorimetry(self) -> str | None:
        """The illuminant or observer of the file's Lab and XYZ, where it is not D50 or 2°."""
        weighting = "\n".join(self.values(*_WEIGHTING_KEYS)).upper()
        lights = self.values(*_ILLUMINANT_KEYS) + re.findall(r"ILLUMINA(?:NT|TION)\W{1,4}(\w+)", weighting)
        angles = self.values(*_OBSERVER_KEYS) + re.findall(r"OBSERVER(?:ANGLE)?\W{1,4}(\w+)", weighting)
        lights, angles = lights + self._conditions()[:1], angles + self._conditions()[1:2]
        named = [light for value in lights for light in _ILLUMINANT.findall(value.upper().replace("_", " "))]
        others = [f"illuminant {light}" for light in named if light.replace(" ", "") != "D50"][:1]
        if not others and self.get("ILLUMINANT_WHITE_POINT_XYZ"):
            others = ["an illuminant of its own"]
        if re.search(r"(?<!\d)(10|1964)(?!\d)", " ".join(angles + lights)):
            others.append("the 10° observer")
        elif "CUSTOM" in " ".join(angles).upper():
            others.append("an observer of its own")
        return " and ".join(others) or None


def mode_in(text: str) -> str | None:
    found = _MODE.search(text.upper())
    return found[0] if found else None
