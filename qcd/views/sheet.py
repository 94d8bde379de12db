"""One sheet in full, as plain values: for `check`, `sheets show`, the sheet page and reports."""

from contextlib import suppress
from typing import Any, cast

import msgspec
import numpy as np

from qcd.colorimetry.cie import lab_to_srgb, spectra_to_lab
from qcd.colorimetry.density import Status
from qcd.errors import InputError
from qcd.ingest import scans
from qcd.ingest.judging import Outcome
from qcd.ingest.stored_models import ModelLost, ModelShelf
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.quality.figures import Readout
from qcd.quality.patches import PatchKinds, Positions
from qcd.quality.records import Findings
from qcd.sheet import WAVELENGTHS, Sheet
from qcd.store import judgements, sheets
from qcd.store.database import Row

View = dict[str, Any]

WORST_PATCHES = 5


def outcome_view(condition: str | None, outcome: Outcome) -> View:
    judgement = outcome.judgement
    inks = {ink: msgspec.to_builtins(change) for ink, change in judgement.inks.items()}
    worst = []
    if (sheet := outcome.sheet) is not None:
        worst = _patches(sheet, judgement.de00, judgement.rmse, _worst_first(sheet, judgement.de00)[:WORST_PATCHES])
    return {
        "verdict": judgement.verdict,
        "reasons": list(judgement.reasons),
        "condition": condition,
        "patches": len(outcome.reading.ids),
        **{name: getattr(judgement, name) for name in judgements.FIGURES},
        "inks": {ink: {"density_change": None, "tvi_change": None} | inks.get(ink, {}) for ink in CMYK},
        **_findings(judgement.findings),
        "worst_patches": worst,
    }


def stored_view(shelf: ModelShelf, sheet_id: int, most_patches: int | None = WORST_PATCHES) -> View:
    """With the worst patches first, each beside the prediction of the baseline that judged it."""
    with shelf.database.reading() as connection:
        record = sheets.get_sheet(connection, sheet_id)
        stored, reading = sheets.readings_of(connection, sheet_id), scans.judged_reading(connection, record)
        sheet = scans.stored_sheet(connection, record)
        history = judgements.of_sheet(connection, sheet_id)
        de00, rmse = judgements.patch_errors(connection, record)
        findings = judgements.findings_of(connection, record) if history else Findings()
    worst = []
    if sheet is not None:
        predicted = _predicted(shelf, record, findings, sheet)
        worst = _patches(sheet, de00, rmse, _worst_first(sheet, de00)[:most_patches], predicted)
    shown = ("condition", "source", "measured_at", "received_at", "job", "role", "excluded", *judgements.FIGURES)
    return {
        "sheet_id": sheet_id,
        "verdict": record["verdict"] or "held",
        "reasons": record["reason"].split("; ")
        if record["reason"]
        else []
        if history
        else ["waiting for the condition's mode"],
        **{
            name: record[name] for name in (*shown, "baseline_version", "active_version", "ok_mean_de00", "ok_max_de00")
        },
        **{name: reading[name] for name in ("file_name", "file_id", "patches", "mode", "instrument", "serial_number")},
        "is_ok_sheet": record["ok_marked_at"] is not None,
        "inks": {
            ink: {f"{cause}_change": record[f"{ink.lower()}_{cause}"] for cause in ("density", "tvi")} for ink in CMYK
        },
        **_findings(findings),
        "worst_patches": worst,
        "readings": [{name: row[name] for name in ("file_id", "file_name", "mode")} for row in stored],
        "judgements": [
            {name: row[name] for name in ("judged_at", "condition", "verdict", "reason", "baseline_version")}
            for row in history
        ],
    }


def spectra_view(shelf: ModelShelf, sheet_id: int, position: int | None) -> View | None:
    """One patch (by default the worst) with its two spectra, and the dot gain that the baseline predicts.

    None where the sheet was held before it had nominal CMYK.
    """
    with shelf.database.reading() as connection:
        record = sheets.get_sheet(connection, sheet_id)
        if (sheet := scans.stored_sheet(connection, record)) is None:
            return None
        findings, (de00, rmse) = judgements.findings_of(connection, record), judgements.patch_errors(connection, record)
    if position is not None and not 1 <= position <= len(sheet):
        raise InputError(f"sheet {sheet_id} has no patch at position {position}")
    order = _worst_first(sheet, de00)[:1] if position is None else np.array([position - 1])
    predicted = _predicted(shelf, record, findings, sheet)
    (patch,) = _patches(sheet, de00, rmse, order, predicted)
    for name, spectra in (("spectrum", sheet.spectra), ("predicted_spectrum", predicted)):
        patch[name] = None if spectra is None else spectra[order[0]].tolist()
    return patch | {"wavelengths": WAVELENGTHS.tolist(), "predicted_tvi": _predicted_tvi(sheet, predicted, findings)}


def _predicted(shelf: ModelShelf, record: Row, findings: Findings, sheet: Sheet) -> Floats | None:
    if record["baseline_version"] and findings.against == "baseline" and record["hold"] in (None, "screening"):
        # What was measured and judged can still be shown.
        with suppress(ModelLost):
            return shelf.version(record["condition"], record["baseline_version"]).predict(sheet.cmyk)
    return None


def _predicted_tvi(sheet: Sheet, predicted: Floats | None, findings: Findings) -> dict[str, dict[str, float]]:
    if predicted is None or findings.figures is None:
        return {}
    expected = Sheet(sheet.layout, spectra_to_lab(predicted), predicted)
    status = cast(Status, findings.figures.density_status)
    return Readout(expected, PatchKinds(sheet.cmyk), np.ones(len(sheet), bool), status).figures(expected.lab).tvi


def _findings(findings: Findings) -> View:
    view = {name: msgspec.to_builtins(value) for name, value in msgspec.structs.asdict(findings).items()}
    return view | {"misread": [position + 1 for position in findings.misread]}


def _worst_first(sheet: Sheet, de00: Floats | None) -> Positions:
    return np.arange(len(sheet)) if de00 is None else np.argsort(-de00, kind="stable")


def _patches(
    sheet: Sheet, de00: Floats | None, rmse: Floats | None, order: Positions, predicted: Floats | None = None
) -> list[View]:
    columns = {"cmyk": sheet.cmyk, "lab": sheet.lab, "de00": de00, "rmse": rmse}
    if predicted is not None:
        columns["predicted_lab"] = spectra_to_lab(predicted)
    listed: View = {name: _values(values, order) for name, values in columns.items()}
    listed["position"], listed["id"] = (order + 1).tolist(), [sheet.ids[n] for n in order]
    for lab, swatch in (("lab", "swatch"), ("predicted_lab", "predicted_swatch")):
        if lab in columns:
            rgb = lab_to_srgb(np.array(listed[lab])).round().astype(np.uint8)
            listed[swatch] = [f"#{colour.tobytes().hex()}" for colour in rgb]
    return [dict(zip(listed, values, strict=True)) for values in zip(*listed.values(), strict=True)]


def _values(values: Floats | None, order: Positions) -> list[Any]:
    if values is None:
        return [None] * len(order)
    return [None if value != value else value for value in values[order].tolist()]
