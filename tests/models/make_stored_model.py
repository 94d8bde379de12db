"""Freezes what this release stores, for test_stored.py. Run it once for each format, with that release's qcd.

python tests/models/make_stored_model.py tests/models/formats/2.npz
"""

import sys

import numpy as np

from qcd.colorimetry.cie import to_sheet
from qcd.models import stored
from qcd.models.training import train
from qcd.simulator import layouts
from qcd.simulator.press import Press

if __name__ == "__main__":
    trained = train([to_sheet(Press(seed=1).chart(layouts.chart(101)))])
    tones = np.vstack([layouts.strip()[::4], (85, 15, 85, 85), (100, 100, 100, 100)])
    prediction = trained.model.predict_patches(tones)
    np.savez(
        sys.argv[1],
        model=np.frombuffer(stored.dump(trained.model), np.uint8),
        chart=np.frombuffer(stored.dump_chart(trained.chart), np.uint8),
        chart_tones=trained.chart.cmyk,
        chart_lab=trained.chart.lab,
        tones=tones,
        spectra=prediction.spectra,
        de00_95=prediction.de00_95,
        outside=prediction.outside,
    )
