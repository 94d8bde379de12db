"""The press view's figures, for Prometheus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from qcd.config import Severity
from qcd.store.selection import VERDICTS
from qcd.terms import Verdict
from qcd.web.press import LastSheet, PressPage

_FIGURES = {"mean_de00": "mean ΔE00", "max_de00": "maximum ΔE00", "mean_rmse": "mean spectral RMSE"}


@dataclass
class PressMetrics(Collector):
    press: PressPage

    def collect(self) -> Iterator[Metric]:
        press = self.press
        open_alerts = Counter(alert.severity for alert in press.open_alerts)
        yield _gauge("daemon_up", "1 while the daemon runs", [], [(press.daemon.running,)])
        sources = [(name, source.state == "up") for name, source in press.sources.items()]
        yield _gauge("source_up", "1 while the source is listening", ["source"], sources)
        alerts = [(severity, open_alerts[severity]) for severity in get_args(Severity)]
        yield _gauge("open_alerts", "Alerts that are not resolved", ["severity"], alerts)
        versions = [
            (name, role, version)
            for name, condition in press.conditions.items()
            for role, version in (("baseline", condition.baseline_version), ("active", condition.active_version))
        ]
        yield _gauge("model_version", "The baseline's and the active version's number", ["condition", "role"], versions)
        yield from _last_sheets({name: c.last_sheet for name, c in press.conditions.items() if c.last_sheet})


def _last_sheets(last: dict[str, LastSheet]) -> Iterator[Metric]:
    times = [(name, sheet.measured_at.timestamp()) for name, sheet in last.items()]
    yield _gauge("last_sheet_timestamp_seconds", "When the last sheet was measured", ["condition"], times)
    verdicts = [(name, verdict, sheet.verdict == verdict) for name, sheet in last.items() for verdict in VERDICTS]
    yield _gauge("last_sheet_verdict", "1 for the last sheet's verdict", ["condition", "verdict"], verdicts)
    judged = {name: sheet for name, sheet in last.items() if sheet.verdict != Verdict.HELD}
    for figure, words in _FIGURES.items():
        values = [(name, getattr(sheet, figure)) for name, sheet in judged.items()]
        yield _gauge(f"last_sheet_{figure}", f"The last sheet's {words}", ["condition"], values)
    inks = [(name, ink, change) for name, sheet in judged.items() for ink, change in sheet.inks.items()]
    densities = [(name, ink, change.density.value) for name, ink, change in inks]
    yield _gauge("last_sheet_density_change", "The change in solid density", ["condition", "ink"], densities)
    gains = [(name, ink, change.tvi.value) for name, ink, change in inks]
    yield _gauge("last_sheet_tvi_change", "The change in dot gain at 50 %", ["condition", "ink"], gains)
    panels = [(name, panel.side or "", panel) for name, sheet in judged.items() for panel in sheet.panels]
    solids = [(name, side, row.ink, row.density) for name, side, panel in panels for row in panel.inks]
    yield _gauge("last_sheet_density", "The solid's absolute density", ["condition", "side", "ink"], solids)
    spots = [(name, side, spot.name, spot.de00) for name, side, panel in panels for spot in panel.spots]
    yield _gauge("last_sheet_spot_de00", "The ΔE00 of a spot's solid", ["condition", "side", "spot"], spots)


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sequence[str | float | None]]) -> Metric:
    """A sample is its labels, then its value. An unknown value is left out."""
    gauge = GaugeMetricFamily(f"qcd_{name}", meaning, labels=labels)
    for *names, value in samples:
        if value is not None:
            gauge.add_metric(list(map(str, names)), float(value))
    return gauge
