"""What each condition's sheets are judged by: its models, its aim and its limits."""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError

from qcd import formats
from qcd.colorimetry.cie import to_sheet
from qcd.errors import InputError
from qcd.ingest.stored_models import StoredModels, training_sheets
from qcd.models.stored import UnreadableModel
from qcd.quality.limits import load_limits
from qcd.quality.standard import Standard
from qcd.sheet import Reading, Sheet
from qcd.station import Station


class Standards:
    """Reads every aim, limit set and layout when it is made, so that a bad one stops the start and not a sheet."""

    def __init__(self, station: Station) -> None:
        self.station, self.config = station, station.config
        self.models = StoredModels(station)
        conditions = self.config.conditions.items()
        self.aims = {name: _read_aim(c.aim) for name, c in conditions if c.aim and not c.retired}
        self._limits = {name: load_limits(c.limits) for name, c in conditions if c.limits}
        self._layouts: dict[Path, Reading] = {}
        self._made: dict[str, tuple[tuple[int | None, int | None], Standard]] = {}
        for source in self.config.sources.values():
            for path in filter(None, (source.layout, *(route.layout for route in source.routes))):
                self.layout(path)

    def layout(self, path: Path) -> Reading:
        if path not in self._layouts:
            self._layouts[path] = formats.read_layout(path)
        return self._layouts[path]

    def of(self, name: str, baseline_version: int | None, active_version: int | None) -> Standard:
        """Made anew when either version changes, which is how a running daemon follows `qcd models`."""
        numbers, made = (baseline_version, active_version), self._made.get(name)
        if made is None or made[0] != numbers:
            made = self._made[name] = numbers, self._make(name, *numbers)
        return made[1]

    def _make(self, name: str, baseline_version: int | None, active_version: int | None) -> Standard:
        condition, aim, limits = self.config.conditions[name], self.aims.get(name), self._limits.get(name)
        baseline = None if baseline_version is None else self.models.version(name, baseline_version)
        if baseline is None or active_version is None or baseline.version.mode != condition.mode:
            return Standard(condition, None, None, None, aim, limits)
        active = baseline if active_version == baseline_version else self.models.version(name, active_version)
        chart = None
        if baseline.version.base_version is None:
            # Without the chart, only the diagnosis is a little less exact.
            with self.station.reading() as connection, suppress(UnreadableModel, DecodeError):
                (chart,) = training_sheets(connection, baseline.version)
        return Standard(condition, baseline, chart, active, aim, limits)


def _read_aim(path: Path) -> Sheet:
    reading = formats.read_file(path)[0]
    try:
        formats.require_measurements(reading)
    except formats.FormatError as error:
        raise InputError(f"the aim {path}: {error}") from None
    if reading.tones is None:
        raise InputError(f"the aim {path} has no CMYK values")
    return to_sheet(reading)
