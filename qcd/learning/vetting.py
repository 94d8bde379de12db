"""Which stored sheets a retrain may learn from, and why it passes over the others."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from itertools import takewhile

import numpy as np
from sqlalchemy import Connection

from qcd.quality.records import Findings
from qcd.quality.retraining import Vetted, is_full_chart
from qcd.sheet import Sheet
from qcd.store import jobs, layouts, sheets, versions
from qcd.store.records import ModelVersion
from qcd.store.sheets import MeasuredSheet
from qcd.terms import JobStage, Role

# Far enough back to find a chart that came during the cool-down.
_RECENT_SHEETS = 100


class Unfit(StrEnum):
    HELD = "held"
    EXCLUDED = "excluded or void"
    MAKE_READY = "make-ready"
    GROSS = "grossly faulty"
    NO_SPECTRA = "no spectra"
    REFERENCE = "a reference strip"
    EARLIER = "from before the present make-ready"


class Recent:
    """A condition's sheets since its active model's chart, newest first."""

    def __init__(self, connection: Connection, trained: ModelVersion, asked: bool) -> None:
        self._connection, self._state = connection, versions.condition_state(connection, trained.condition)
        self._trained_patches = trained.patches
        self._sheets = sheets.since_training(connection, trained, _RECENT_SHEETS)
        self._unfit = {sheet.id: why for sheet in self._sheets if (why := _unfit(sheet))}
        if asked:
            self._take_present_make_ready()

    def vetted(self) -> list[Vetted]:
        fit = [sheet for sheet in self._sheets if sheet.id not in self._unfit]
        # Counting colours takes reading the layout, which is spared where there are too few patches for a chart.
        layout_ids = {s.layout_id for s in fit if s.layout_id and is_full_chart(s.patches, self._trained_patches)}
        colours = {number: layouts.get_layout(self._connection, number).colours for number in layout_ids}
        return [
            Vetted(
                sheet.id,
                colours.get(sheet.layout_id or 0, sheet.patches),
                sheet.active_mean_de00 or 0.0,
                sheet.active_mean_rmse or 0.0,
                (sheet.judgement_id or 0) > (self._state.retrained_through or 0),
                sheet.active_version == self._state.active_version,
            )
            for sheet in fit
        ]

    def passed_over(self, chosen: Sequence[int], count: int) -> str:
        """A sentence that names the unfit sheets among the newest `count` or after the oldest chosen one, if any."""
        by_reason: dict[Unfit, list[int]] = defaultdict(list)
        for number, sheet in enumerate(self._sheets):
            if sheet.id in self._unfit and (number < count or sheet.id > min(chosen, default=sheet.id)):
                by_reason[self._unfit[sheet.id]].insert(0, sheet.id)
        parts = [f"sheet{'s' * (len(ids) > 1)} {', '.join(map(str, ids))} ({why})" for why, ids in by_reason.items()]
        return f". Passed over: {'; '.join(parts)}" if parts else ""

    def _take_present_make_ready(self) -> None:
        """On a new paper lot no job can come in, so a person who asks for a retrain means those very pulls."""
        sound = (sheet for sheet in self._sheets if self._unfit.get(sheet.id) in (None, Unfit.MAKE_READY))
        present = {sheet.id for sheet in takewhile(self._has_not_come_in, sound)}
        if present:
            earlier = {sheet.id: Unfit.EARLIER for sheet in self._sheets} | self._unfit
            self._unfit = {sheet_id: why for sheet_id, why in earlier.items() if sheet_id not in present}

    def _has_not_come_in(self, sheet: MeasuredSheet) -> bool:
        job = jobs.find_job(self._connection, sheet.condition, sheet.job)
        return job is not None and job.stage != JobStage.RUNNING


def sound_part(sheet: Sheet, findings: Findings) -> Sheet:
    """Without the patches that judging found misread or set aside."""
    return sheet.select(np.delete(np.arange(len(sheet)), [*findings.misread, *findings.set_aside]))


def _unfit(sheet: MeasuredSheet) -> Unfit | None:
    reasons = {
        Unfit.EXCLUDED: sheet.excluded is not None,
        Unfit.HELD: not sheet.is_judged or sheet.active_mean_de00 is None,
        Unfit.GROSS: sheet.gross,
        Unfit.NO_SPECTRA: not sheet.has_spectra,
        Unfit.MAKE_READY: sheet.role == Role.MAKE_READY,
    }
    return next((why for why, holds in reasons.items() if holds), None)
