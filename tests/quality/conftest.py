import pytest

from qcd.simulator import layouts
from tests.quality.support import exact_standard, printed, read_sheet, trained_standard


@pytest.fixture(scope="session")
def exact():
    return exact_standard()


@pytest.fixture(scope="session")
def trained():
    """From a noisy chart that lacks a third of the strip's colours, so with the model error of real use."""
    return trained_standard(printed(cmyk=layouts.chart(300), seed=1))


@pytest.fixture(scope="session", params=["exact", "trained"])
def standard(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def april_standard(real_data):
    return trained_standard(read_sheet(real_data / "charts" / "r2-april.txt"))
