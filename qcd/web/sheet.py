"""The data of a sheet's page and of its report."""

from dataclasses import dataclass

from msgspec import Struct

from qcd.errors import InputError
from qcd.quality.records import CheckKind
from qcd.store import jobs
from qcd.terms import Role
from qcd.views.sheet import Patch, PatchInFull, StoredSheetView, stored_view
from qcd.web.gauges import InkGauges, Panel, ink_gauges, limit_used, panels
from qcd.web.site import Site

# Of a larger chart, the worst are shown. Any patch can still be asked for by its position.
MOST_PATCHES = 2000


@dataclass(frozen=True)
class SheetPage:
    view: StoredSheetView
    worst_patches: list[Patch]
    # The one that was asked for, or the worst.
    patch: PatchInFull | None
    patch_tolerance: float
    # Against the baseline, while the panels are against the reference.
    ink_bars: dict[str, InkGauges]
    panels: list[Panel]
    corrections: list[jobs.CorrectionRow]

    @property
    def job(self) -> str | None:
        """Release 0.1 gave a reference strip a job too."""
        return None if self.view.record.role == Role.REFERENCE else self.view.record.job

    def as_json(self) -> dict[str, object]:
        """That of `qcd sheets show`, and what the page adds."""
        added = ("worst_patches", "patch", "patch_tolerance", "ink_bars", "panels", "corrections", "job")
        return self.view.as_json(0) | {name: getattr(self, name) for name in added}


class PatchPage(Struct, frozen=True):
    sheet_id: int
    patch: PatchInFull


def sheet_page(site: Site, sheet_id: int, position: int | None = None) -> SheetPage:
    with site.models() as models:
        view = stored_view(models, sheet_id)
    with site.database.reading() as connection:
        corrections = jobs.corrections_of(connection, sheet_id=sheet_id)
    judgement, tolerances = view.judgement, site.tolerances(view.condition)
    return SheetPage(
        view,
        view.worst_patches(MOST_PATCHES),
        view.patch_in_full(position),
        limit_used(CheckKind.MAX_DE00, judgement.findings.checks, tolerances),
        ink_gauges(judgement.inks, judgement.findings.checks, tolerances),
        panels(judgement, tolerances),
        corrections,
    )


def patch_page(site: Site, sheet_id: int, position: int) -> PatchPage:
    with site.models() as models:
        patch = stored_view(models, sheet_id).patch_in_full(position)
    if patch is None:
        raise InputError(f"sheet {sheet_id} has no patches with nominal tones")
    return PatchPage(sheet_id, patch)
