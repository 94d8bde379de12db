"""Assertions that the tests of every format share."""

import numpy as np
import pytest

from qcd import formats


def read_one(content, name="", zone=None):
    (reading,) = formats.read(content.encode() if isinstance(content, str) else content, name, zone)
    return reading


def assert_is(reading, chart):
    assert reading.unfit is None
    np.testing.assert_allclose(reading.tones, chart.cmyk, atol=1e-9)
    np.testing.assert_allclose(reading.wavelengths, chart.bands, atol=1e-4)
    np.testing.assert_allclose(reading.spectra, chart.spectra, atol=1e-9)


def refusal(content, kind=formats.FormatError):
    """The error that keeps this content from being judged, which must be exactly of this kind."""
    with pytest.raises(formats.FormatError) as caught:
        formats.require_measurements(read_one(content))
    assert isinstance(caught.value, formats.Incomplete) == (kind is formats.Incomplete)
    return caught.value
