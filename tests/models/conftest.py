import numpy as np
import pytest

from qcd.colorimetry.cie import to_sheet
from qcd.models.sesp import Sesp
from qcd.simulator import layouts
from qcd.simulator.press import Press


@pytest.fixture(scope="session")
def chart():
    return to_sheet(Press(seed=1).chart(layouts.chart(250)))


@pytest.fixture(scope="session")
def unseen():
    return to_sheet(Press(seed=2).chart(np.random.default_rng(2).uniform(-20, 105, (600, 4)).clip(0, 100)))


@pytest.fixture(scope="session")
def sesp(chart):
    return Sesp().fit(chart.tones, chart.spectra)
