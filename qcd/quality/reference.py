"""What a job adds to its condition's standard."""

from dataclasses import dataclass

from qcd.inks import Inks
from qcd.sheet import Sheet


@dataclass(frozen=True, eq=False)
class JobSetup:
    ok_sheet: Sheet | None = None
    # The only inks that the job prints, spots among them. Empty for all.
    inks: Inks = ()
