"""ISO 12647-2's rule for a run: at least 68 % of a job's pulls lie within limits around its OK sheet.

Public sources do not say whether that counts limit by limit or sheet by sheet, so both are given.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from qcd.quality.records import Findings
from qcd.quality.wording import check_title


class Criterion(Struct, frozen=True):
    """One limit, on one ink if it is held ink by ink."""

    name: str
    ink: str | None
    limit: float
    binding: bool
    # The pulls on which it could be evaluated, and those of them that were within it.
    sheets: int
    within: int


class RunRule(Struct, frozen=True):
    # The percentage that must be within.
    share: float
    sheets: int
    # Within every binding limit that could be evaluated.
    sheets_within: int
    criteria: tuple[Criterion, ...]
    # False where a binding limit could be evaluated on no pull: the rule is then not shown to be met.
    complete: bool
    met_by_sheet: bool
    met_by_criterion: bool


def run_rule(pulls: Iterable[Findings]) -> RunRule | None:
    """From the findings of a job's production pulls. None unless some were held against an OK sheet's run limits."""
    runs = [pull.from_ok_sheet for pull in pulls if pull.from_ok_sheet and pull.from_ok_sheet.run_checks]
    if not runs:
        return None
    evaluated: Counter[tuple[str, str | None, float, bool]] = Counter()
    within: Counter[tuple[str, str | None, float, bool]] = Counter()
    sheets_within = 0
    for run in runs:
        for check in run.run_checks:
            key = check_title(check), check.ink, check.limit, check.binding
            evaluated[key] += check.result != "not evaluated"
            within[key] += check.result == "pass"
        results = {check.result for check in run.run_checks if check.binding}
        sheets_within += "pass" in results and "fail" not in results
    criteria = tuple(Criterion(*key, sheets, within[key]) for key, sheets in evaluated.items())
    share, binding = runs[-1].run_share or 0, [criterion for criterion in criteria if criterion.binding]
    complete = all(criterion.sheets for criterion in binding)
    by_sheet = complete and 100 * sheets_within >= share * len(runs)
    by_criterion = complete and all(100 * criterion.within >= share * criterion.sheets for criterion in binding)
    return RunRule(share, len(runs), sheets_within, criteria, complete, by_sheet, by_criterion)
