"""What each condition's sheets are judged by: its models, its aim, its limits and the spot libraries."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import DecodeError
from sqlalchemy import Connection

from qcd import formats
from qcd.colorimetry.cie import spectra_to_lab, to_sheet
from qcd.errors import InputError
from qcd.ingest.matching import stored_sheet
from qcd.ingest.stored_models import KEPT_MODELS, ModelLost, StoredModels, training_sheets
from qcd.models.stored import UnreadableModel
from qcd.models.training import model_of_aim
from qcd.quality.limits import load_limits
from qcd.quality.standard import OtherCondition, Standard
from qcd.sheet import WAVELENGTHS, Reading, Sheet
from qcd.station import Station
from qcd.store import versions
from qcd.store.records import StoredSheet

# More jobs than any shop has on its presses at once.
_KEPT_OK_SHEETS = 64


class Standards:
    """Reads every file that the configuration names when it is made, so that a bad one stops the start, not a sheet."""

    def __init__(self, station: Station) -> None:
        self.station, self.config = station, station.config
        self.models = StoredModels(station)
        conditions = self.config.conditions.items()
        self.aims = {name: _read_aim(c.aim) for name, c in conditions if c.aim and not c.retired}
        self._limits = {name: load_limits(c.limits) for name, c in conditions if c.limits}
        self._spots = [colour for path in self.config.spots.libraries for colour in formats.read_spot_library(path)]
        self._layouts: dict[Path, Reading] = {}
        self._made: dict[str, tuple[tuple[int | None, int | None], Standard]] = {}
        self._ok_sheets: dict[int | None, Sheet | None] = {}
        for source in self.config.sources.values():
            for path in filter(None, (source.layout, *(route.layout for route in source.routes))):
                self.layout(path)

    def layout(self, path: Path) -> Reading:
        if path not in self._layouts:
            self._layouts[path] = formats.read_layout(path)
        return self._layouts[path]

    def ok_sheet(self, connection: Connection, record: StoredSheet) -> Sheet | None:
        """Parsed once, and not for each of its job's pulls."""
        if (sheet := self._ok_sheets.get(record.judgement_id)) is None:
            if len(self._ok_sheets) >= _KEPT_OK_SHEETS:
                self._ok_sheets = {}
            sheet = self._ok_sheets[record.judgement_id] = stored_sheet(connection, record)
        return sheet

    def of(self, name: str, baseline_version: int | None, active_version: int | None) -> Standard:
        """Made anew when either version changes, which is how a running daemon follows `qcd models`."""
        numbers, made = (baseline_version, active_version), self._made.get(name)
        if made is None or made[0] != numbers:
            made = self._made[name] = numbers, self._make(name, *numbers)
        return made[1]

    def others(self, condition: str) -> Iterator[OtherCondition]:
        """Nothing is read until a sheet fails, and no model until the sheet's paper fits its condition."""
        with self.station.reading() as connection:
            states, papers = versions.condition_states(connection), versions.baseline_papers(connection)
        for name, settings in self.config.conditions.items():
            if name == condition or settings.retired:
                continue
            make = partial(self._unless_lost, name, states[name].baseline_version, states[name].active_version)
            if (paper := papers.get(name)) is not None:
                yield OtherCondition(name, np.array(paper), make)
            elif (standard := make()) is not None and standard.paper is not None:
                yield OtherCondition(name, standard.paper, make)

    def warm(self) -> None:
        """Loads the models of the conditions that are most likely to be needed, ahead of their first new layout."""
        spectra_to_lab(np.ones(len(WAVELENGTHS)))  # imports colour-science
        with self.station.reading() as connection:
            states = versions.condition_states(connection)
        for name in [name for name, settings in self.config.conditions.items() if not settings.retired][:KEPT_MODELS]:
            if standard := self._unless_lost(name, states[name].baseline_version, states[name].active_version):
                standard.warm()
            with suppress(InputError):
                for model in (self.models.current(name, "baseline").loaded, self.models.current(name).loaded):
                    model.predict_patches(np.zeros((1, len(model.inks))))

    def _unless_lost(self, name: str, baseline_version: int | None, active_version: int | None) -> Standard | None:
        """A condition whose model is lost is left out, so that it cannot hide another's failure."""
        with suppress(ModelLost):
            standard = self.of(name, baseline_version, active_version)
            return standard if standard.paper is not None else None
        return None

    def _make(self, name: str, baseline_version: int | None, active_version: int | None) -> Standard:
        condition, aim = self.config.conditions[name], self.aims.get(name)
        make = partial(
            Standard,
            condition,
            aim=aim,
            limits=self._limits.get(name),
            spots=self._spots,
            spot_de00=self.config.spots.de00,
        )
        baseline = None if baseline_version is None else self.models.version(name, baseline_version)
        if baseline is None or active_version is None or baseline.version.mode != condition.mode:
            model = None if aim is None else model_of_aim(aim)
            return make(model, aim, model, baseline_is_aim=aim is not None)
        active = baseline if active_version == baseline_version else self.models.version(name, active_version)
        chart = None
        if baseline.version.base_version is None:
            # Without the chart, only the diagnosis is a little less exact.
            with self.station.reading() as connection, suppress(UnreadableModel, DecodeError):
                (chart,) = training_sheets(connection, baseline.version)
        return make(baseline, chart, active)


def _read_aim(path: Path) -> Sheet:
    reading = formats.read_file(path)[0]
    try:
        formats.require_measurements(reading)
    except formats.FormatError as error:
        raise InputError(f"the aim {path}: {error}") from None
    if reading.tones is None:
        raise InputError(f"the aim {path} has no device values, such as CMYK")
    return to_sheet(reading)
