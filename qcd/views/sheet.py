"""One sheet in full: for `check`, `sheets show`, the sheet page and reports."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import isnan
from typing import cast

import msgspec
import numpy as np
from msgspec import UNSET, Struct, UnsetType

from qcd.colorimetry.cie import lab_to_srgb, spectra_to_lab
from qcd.colorimetry.density import Status
from qcd.errors import InputError
from qcd.ingest import matching
from qcd.ingest.stored_models import ModelLost, StoredModel, StoredModels
from qcd.inks import CMYK
from qcd.layout import Floats, Layout, Positions
from qcd.quality.diagnosis.records import InkChange
from qcd.quality.figures import read_whole
from qcd.quality.records import Judgement
from qcd.sheet import WAVELENGTHS, Sheet
from qcd.store import judgements, sheets
from qcd.store.records import PastJudgement, StoredReading, StoredSheet
from qcd.terms import Hold
from qcd.views import plain

WORST_PATCHES = 5

_OF_RECORD = ("source", "measured_at", "received_at", "job", "role", "excluded", "baseline_version", "active_version")
_OF_READING = ("file_name", "file_id", "mode", "instrument", "serial_number")


class Patch(Struct, frozen=True):
    # From 1.
    position: int
    id: str
    cmyk: list[float]
    # By ink. None where the file gives none, as for a spot that is known by its name.
    tones: dict[str, float | None]
    name: str | None
    side: str | None
    zone: int | None
    lab: list[float]
    swatch: str
    de00: float | None
    rmse: float | None
    predicted_lab: list[float] | UnsetType = UNSET
    predicted_swatch: str | UnsetType = UNSET


class PatchInFull(Patch, frozen=True, kw_only=True):
    wavelengths: list[float]
    spectrum: list[float] | None
    predicted_spectrum: list[float] | None
    # Of the whole sheet, by ink and tone.
    predicted_tvi: dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False)
class SheetView:
    condition: str | None
    patches: int
    judgement: Judgement
    # None where it was held before it had a layout.
    sheet: Sheet | None
    # The spectra of the baseline that judged it, with NaN for a spot.
    predicted: Floats | None

    def worst_patches(self, most: int | None = WORST_PATCHES) -> list[Patch]:
        de00 = self.judgement.de00
        return self._patches((np.arange(self.patches) if de00 is None else np.argsort(-de00, kind="stable"))[:most])

    def patch_in_full(self, position: int | None) -> PatchInFull | None:
        """By default the worst."""
        if self.sheet is None:
            return None
        if position is not None and not 1 <= position <= len(self.sheet):
            raise InputError(f"the sheet has no patch at position {position}")
        (patch,) = self.worst_patches(1) if position is None else self._patches(np.array([position - 1]))
        measured, predicted = (_row(spectra, patch.position - 1) for spectra in (self.sheet.spectra, self.predicted))
        return PatchInFull(
            **msgspec.structs.asdict(patch),
            wavelengths=WAVELENGTHS.tolist(),
            spectrum=measured,
            predicted_spectrum=predicted,
            predicted_tvi=self._predicted_tvi(self.sheet),
        )

    def as_json(self, most_patches: int | None = WORST_PATCHES) -> dict[str, object]:
        """In the documented shape, where the findings lie beside the figures."""
        judgement, findings = self.judgement, self.judgement.findings
        return plain({
            "verdict": judgement.verdict,
            "reasons": list(judgement.reasons),
            "condition": self.condition,
            "patches": self.patches,
            **{name: getattr(judgement, name) for name in judgements.FIGURES},
            **msgspec.structs.asdict(findings),
            "reference": findings.reference,
            "inks": self._inks(),
            **{name: [place + 1 for place in getattr(findings, name)] for name in ("misread", "unknown", "set_aside")},
            "worst_patches": self.worst_patches(most_patches),
        })  # fmt: skip

    def _inks(self) -> dict[str, InkChange]:
        """The changes are from the baseline, but `reference_density` is the OK sheet's where there is one."""
        findings, layout = self.judgement.findings, self.sheet.layout if self.sheet else None
        spots = {spot.name for spot in findings.spots}
        printed = CMYK if layout is None else () if layout.is_rgb else [ink for ink in layout.inks if ink not in spots]
        inks = dict.fromkeys(printed, InkChange()) | self.judgement.inks | findings.inks
        signed = findings.from_ok_sheet.inks if findings.from_ok_sheet else {}
        return inks | {
            ink: msgspec.structs.replace(inks[ink], reference_density=signed[ink].reference_density)
            for ink in inks.keys() & signed
        }

    def _patches(self, order: Positions) -> list[Patch]:
        if (sheet := self.sheet) is None:
            return []
        errors = (_errors(values, order) for values in (self.judgement.de00, self.judgement.rmse))
        layout, lab = sheet.layout.select(order), sheet.lab[order]
        tones = [dict(zip(layout.inks, _known(row), strict=True)) for row in layout.tones]
        labels = [own or [None] * len(order) for own in (layout.names, layout.sides, layout.zones)]
        columns = [(order + 1).tolist(), layout.ids, np.nan_to_num(layout.tones_of(CMYK)).tolist(), tones, *labels]
        patches = [Patch(*values) for values in zip(*columns, lab.tolist(), swatches(lab), *errors, strict=True)]
        if self.predicted is None:
            return patches
        expected = spectra_to_lab(self.predicted[order])
        return [
            patch if isnan(lab[0]) else msgspec.structs.replace(patch, predicted_lab=lab, predicted_swatch=swatch)
            for patch, lab, swatch in zip(patches, expected.tolist(), swatches(expected), strict=True)
        ]

    def _predicted_tvi(self, sheet: Sheet) -> dict[str, dict[str, float]]:
        if self.predicted is None or (figures := self.judgement.findings.figures) is None:
            return {}
        expected = Sheet(sheet.layout, spectra_to_lab(self.predicted), self.predicted)
        expected = expected.select(~np.isnan(expected.lab[:, 0]))
        status = cast(Status, figures.density_status)
        return read_whole(expected, status).figures(expected.lab).tvi


@dataclass(frozen=True, eq=False)
class StoredSheetView(SheetView):
    record: StoredSheet
    # The one that was judged, and all of them.
    reading: StoredReading
    readings: list[StoredReading]
    history: list[PastJudgement]

    def as_json(self, most_patches: int | None = WORST_PATCHES) -> dict[str, object]:
        record = self.record
        return {
            "sheet_id": record.id,
            **super().as_json(most_patches),
            **{name: getattr(record, name) for name in (*_OF_RECORD, "ok_mean_de00", "ok_max_de00")},
            **{name: getattr(self.reading, name) for name in _OF_READING},
            "is_ok_sheet": record.ok_marked_at is not None,
            "readings": [{"file_id": r.file_id, "file_name": r.file_name, "mode": r.mode} for r in self.readings],
            "judgements": [plain(past) for past in self.history],
        }


def stored_view(models: StoredModels, sheet_id: int) -> StoredSheetView:
    with models.station.reading() as connection:
        record = sheets.get_sheet(connection, sheet_id)
        readings, reading = sheets.readings_of(connection, sheet_id), matching.judged_reading(connection, record)
        sheet, history = matching.stored_sheet(connection, record), judgements.of_sheet(connection, sheet_id)
        de00, rmse = judgements.patch_errors(connection, record)
        judgement = replace(judgements.stored_judgement(connection, record), de00=de00, rmse=rmse)
    predicted = None
    by_baseline = judgement.findings.against == "baseline" and record.hold in (None, Hold.SCREENING)
    if sheet is not None and record.condition and record.baseline_version and by_baseline:
        # What was measured and judged can still be shown.
        with suppress(ModelLost):
            predicted = _predict(models.version(record.condition, record.baseline_version), sheet.layout)
    return StoredSheetView(
        record.condition, reading.patches, judgement, sheet, predicted, record, reading, readings, history
    )


def swatches(lab: Floats) -> list[str]:
    """(colours, 3), each as sRGB in the form #rrggbb."""
    return [f"#{rgb.tobytes().hex()}" for rgb in lab_to_srgb(np.nan_to_num(lab)).round().astype(np.uint8)]


def _predict(model: StoredModel, layout: Layout) -> Floats:
    """(patches, bands), with NaN for a patch that has no tones, or an ink that the model does not know."""
    others = layout.tones[:, [ink not in model.version.inks for ink in layout.inks]]
    known = ~np.isnan(layout.tones).any(axis=1) & ~others.any(axis=1)
    spectra = np.full((len(layout), len(WAVELENGTHS)), np.nan)
    if known.any():
        spectra[known] = model.predict(layout.tones_of(model.version.inks)[known])
    return spectra


def _known(values: Floats) -> list[float | None]:
    return [None if isnan(value) else value for value in values.tolist()]


def _errors(values: Floats | None, order: Positions) -> list[float | None]:
    return [None] * len(order) if values is None else _known(values[order])


def _row(spectra: Floats | None, row: int) -> list[float] | None:
    return None if spectra is None or np.isnan(spectra[row]).any() else spectra[row].tolist()
