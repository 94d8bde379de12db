"""What `sesp` is compared with: ArgyllCMS, and the paper's recipe written plainly."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR
from xgboost import XGBRegressor

from qcd import formats
from qcd.colorimetry.cie import delta_e00
from qcd.inks import CMYK
from qcd.layout import Layout, Positions
from qcd.models.charts import distinct, spectra_of
from qcd.models.neugebauer import demichel
from qcd.models.paper.evaluation import Split
from qcd.sheet import WAVELENGTHS, Reading
from qcd.simulator.layouts import SEVEN_INKS

# How each tool fits, and how its result is looked up as Lab.
ARGYLL = {
    "mppprof": ("mppprof -s -m -qm chart", "mpplu -ff -pl chart.mpp"),
    "colprof": ("colprof -qh -bn chart", "xicclu -ff -ia -pl chart.icc"),
}


def argyll(tool: str, data: Split) -> tuple[float, float]:
    """The mean ΔE00 on the test patches, and the CPU seconds that fitting took."""
    fit, look_up = ARGYLL[tool]
    train = data.train
    # mppprof -s refuses a file that names no instrument, which it wants only for optional brightener compensation.
    reading = Reading(train.ids, instrument="GretagMacbeth SpectroScan").laid_out(train.layout)
    if len(reading.inks) == len(SEVEN_INKS):
        # Argyll sorts channels by their letters, and these names keep them in the chart's order.
        reading = replace(reading, inks=SEVEN_INKS)
    # With seven inks, its spectral fit takes minutes.
    if train.spectra is None or len(reading.inks) > len(CMYK):
        reading, fit = replace(reading, lab=train.lab), fit.replace(" -s", "")
    else:
        reading = replace(reading, wavelengths=WAVELENGTHS, spectra=train.spectra)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "chart.ti3").write_bytes(formats.write_ti3(reading))
        seconds = cpu_seconds(fit.split(), folder)
        colours = "".join(" ".join(map(str, row)) + "\n" for row in data.test.tones / 100)
        answer = subprocess.run(look_up.split(), input=colours, cwd=folder, capture_output=True, text=True, check=True)
    # Each line ends "-> L a b [Lab]".
    lab = np.array([line.split()[-4:-1] for line in answer.stdout.splitlines() if "->" in line], float)
    return float(delta_e00(data.test.lab, lab).mean()), seconds


def cpu_seconds(command: Sequence[object], folder: str) -> float:
    started = sum(os.times()[2:4])
    subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, check=True)
    return sum(os.times()[2:4]) - started


def targen(layout: Layout, patches: int) -> Positions:
    """Argyll's CMYK chart of that size, each patch replaced by the layout's nearest that is still free."""
    with tempfile.TemporaryDirectory() as folder:
        cpu_seconds(["targen", "-d4", "-e1", "-B0", f"-f{patches}", "chart"], folder)
        wanted = formats.read_layout(Path(folder, "chart.ti1")).tones
    first, _ = distinct(layout.tones)
    return first[linear_sum_assignment(cdist(wanted, layout.tones[first], "sqeuclidean"))[1]]


def plain_recipe(data: Split) -> Pipeline:
    """One scikit-learn stack for each band from 400 to 700 nm, with the libraries' default trees."""
    learners = [
        ("svr", SVR(epsilon=0.005)),
        ("rf", RandomForestRegressor(random_state=0)),
        ("xgboost", XGBRegressor(n_jobs=1)),
    ]
    meta = make_pipeline(FunctionTransformer(lambda y: np.hstack([y, y**2, np.exp(y)])), Ridge(1e-3))
    # Only its predictions are timed, and the number of folds does not change their cost.
    stack = StackingRegressor(learners, meta, cv=KFold(2, shuffle=True, random_state=0))
    model = make_pipeline(FunctionTransformer(lambda tones: demichel(tones / 100)), MultiOutputRegressor(stack))
    return model.fit(data.train.tones, spectra_of(data.train)[:, 2:33])
