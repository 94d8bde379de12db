"""Whatever a sheet holds, it gets a verdict that can be stored, and never passes by default."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qcd.inks import CMYK
from qcd.layout import Layout
from qcd.quality.judge import judge
from qcd.quality.limits import load_limits, shipped_limits
from qcd.quality.records import Findings
from qcd.quality.reference import JobSetup
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.quality.support import STRIP, exact_standard, lab_only, printed

WHOLE = [layouts.with_spots(layout, ("Red",)) for layout in (Layout.of(STRIP), layouts.bar(4, sides=("front", "back")))]
FAULTS = [None, Fault(tvi={"M": 9}), Fault(missing=("K", "Red")), Fault(paper_b=-8)]


@cache
def standard_with(limits, corrected, modelled):
    standard = exact_standard(
        None, lab_only(printed(noise=0)), limits and load_limits(limits), substrate_correction=corrected
    )
    return standard if modelled else replace(standard, baseline=None, active=None, aim=None)


@st.composite
def sheets(draw):
    whole = printed(draw(st.sampled_from(FAULTS)), draw(st.sampled_from(WHOLE)))
    share, random = draw(st.sampled_from([0.02, 0.1, 0.5, 1])), np.random.default_rng(draw(st.integers(0, 99)))
    sheet = whole.select(np.union1d(np.flatnonzero(random.random(len(whole)) < share), random.integers(len(whole))))
    if draw(st.booleans()):
        tones = np.where(sheet.tones[:, 4:] > 0, draw(st.sampled_from([0, np.nan])), sheet.cmyk)
        sheet = replace(sheet, layout=replace(sheet.layout, inks=CMYK, tones=tones))
    return lab_only(sheet) if draw(st.booleans()) else sheet


@settings(max_examples=100)
@given(
    sheets(),
    st.builds(JobSetup, st.none() | sheets(), st.sampled_from([(), (), ("K",), ("K", "Red"), ("Red",)]), st.booleans()),
    st.builds(
        standard_with, st.sampled_from([None, *shipped_limits()]), st.booleans(), st.sampled_from([True, True, False])
    ),
)
def test_any_part_of_a_strip_or_a_bar(sheet, job, standard):
    found = judge(sheet, standard, job=job)
    assert msgspec.json.decode(msgspec.json.encode(found.findings), type=Findings) == found.findings
    assert (found.verdict == "held") == (found.hold is not None)
    assert found.de00 is None or len(found.de00) == len(sheet)
    if found.verdict == "pass":
        assert any(check.binding and check.result == "pass" for check in found.findings.checks)
    else:
        assert found.reasons
