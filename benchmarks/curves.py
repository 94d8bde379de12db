"""G7 curves from one noisy P2P chart, seeded: `python -m benchmarks.curves`.

Beside the simulator, each press is a real chart, interpolated by splines that are none of qcd's models.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator

from benchmarks.bench import table
from qcd import formats
from qcd.colorimetry.cie import spectra_to_lab, to_sheet
from qcd.config import Condition
from qcd.layout import Floats, Layout
from qcd.models.training import train
from qcd.quality.curves import on_plate, tone_curves
from qcd.quality.judge import judge
from qcd.quality.limits import load_limits
from qcd.quality.patches import lookup
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.simulator.press import Fault, Press

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Of a patch's square-root reflectance: about 0.25 in L*.
NOISE = 0.002


def presses() -> Iterator[tuple[str, Callable[[Floats], Floats]]]:
    fault = Fault({"Y": 0.1}, {"C": 6, "M": -4, "K": 8})
    yield "simulator, out of balance", lambda cmyk: Press().spectra(cmyk, fault)
    for name in ("fogra51", "aptec-pc11", "r2-april", "spectropad"):
        chart = to_sheet(formats.read_file(DATA / "charts" / f"{name}.txt")[0])
        assert chart.spectra is not None
        tones = np.unique(chart.tones, axis=0)
        roots = np.sqrt(lookup(tones, chart.tones, chart.spectra).clip(0))
        spline = RBFInterpolator(tones / 100, roots, kernel="cubic", smoothing=1e-3)
        yield name, lambda cmyk, spline=spline: spline(cmyk / 100) ** 2  # type: ignore[misc]


def sheet_of(cmyk: Floats, spectra: Floats) -> Sheet:
    return Sheet(Layout.of(cmyk), spectra_to_lab(spectra), spectra)


def figures(sheet: Sheet) -> str:
    found = judge(sheet, Standard(Condition(), limits=load_limits("g7-grayscale")))
    return f"{found.verdict}: " + " / ".join(f"{check.value:.2f}" for check in found.findings.checks[::2])


def main() -> None:
    p2p, random = formats.read_layout(DATA / "layouts" / "p2p51.txt").tones, np.random.default_rng(0)
    assert p2p is not None
    rows = []
    for name, press in presses():
        measured = (np.sqrt(press(p2p)) + random.normal(0, NOISE, (len(p2p), 3)).repeat(12, axis=1)) ** 2
        curves = tone_curves(train([sheet_of(p2p, measured)]).model, "g7")
        rows.append((name, figures(sheet_of(p2p, press(p2p))), figures(sheet_of(p2p, press(on_plate(p2p, curves))))))
    table(("Press", "Mean CMY wΔL* / black wΔL* / wΔCh", "With the curves"), rows)


if __name__ == "__main__":
    main()
