"""One sheet in full: for `check`, `sheets show`, the sheet page and reports."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import msgspec
import numpy as np
from msgspec import UNSET, Struct, UnsetType

from qcd.colorimetry.cie import lab_to_srgb, spectra_to_lab
from qcd.colorimetry.density import Status
from qcd.errors import InputError
from qcd.ingest import matching
from qcd.ingest.stored_models import ModelLost, StoredModels
from qcd.inks import CMYK
from qcd.layout import Floats, Positions
from qcd.quality.figures import Readout
from qcd.quality.patches import PatchKinds
from qcd.quality.records import InkChange, Judgement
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
    # The spectra of the baseline that judged it.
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
        inks = dict.fromkeys(self.sheet.layout.inks if self.sheet else CMYK, InkChange()) | judgement.inks
        return plain({
            "verdict": judgement.verdict,
            "reasons": list(judgement.reasons),
            "condition": self.condition,
            "patches": self.patches,
            **{name: getattr(judgement, name) for name in judgements.FIGURES},
            **msgspec.structs.asdict(findings),
            "inks": inks,
            "misread": [position + 1 for position in findings.misread],
            "worst_patches": self.worst_patches(most_patches),
        })  # fmt: skip

    def _patches(self, order: Positions) -> list[Patch]:
        if (sheet := self.sheet) is None:
            return []
        errors = (_errors(values, order) for values in (self.judgement.de00, self.judgement.rmse))
        columns = [(order + 1).tolist(), [sheet.ids[n] for n in order], sheet.cmyk[order].tolist()]
        columns += [*_colours(sheet.lab[order]), *errors]
        if self.predicted is not None:
            columns += _colours(spectra_to_lab(self.predicted[order]))
        return [Patch(*values) for values in zip(*columns, strict=True)]

    def _predicted_tvi(self, sheet: Sheet) -> dict[str, dict[str, float]]:
        if self.predicted is None or (figures := self.judgement.findings.figures) is None:
            return {}
        expected = Sheet(sheet.layout, spectra_to_lab(self.predicted), self.predicted)
        status = cast(Status, figures.density_status)
        return Readout(expected, PatchKinds(sheet.tones), np.ones(len(sheet), bool), status).figures(expected.lab).tvi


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
            predicted = models.version(record.condition, record.baseline_version).predict(sheet.tones)
    return StoredSheetView(
        record.condition, reading.patches, judgement, sheet, predicted, record, reading, readings, history
    )


def _colours(lab: Floats) -> tuple[list[list[float]], list[str]]:
    """Each one's Lab, and its swatch."""
    return lab.tolist(), [f"#{rgb.tobytes().hex()}" for rgb in lab_to_srgb(lab).round().astype(np.uint8)]


def _errors(values: Floats | None, order: Positions) -> list[float | None]:
    return [None] * len(order) if values is None else [None if v != v else v for v in values[order].tolist()]


def _row(spectra: Floats | None, row: int) -> list[float] | None:
    return None if spectra is None else spectra[row].tolist()
