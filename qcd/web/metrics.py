"""The press view's figures, for Prometheus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from qcd.config import Severity
from qcd.store.selection import VERDICTS
from qcd.web.site import Page

_FIGURES = {"mean_de00": "mean ΔE00", "max_de00": "maximum ΔE00", "mean_rmse": "mean spectral RMSE"}


@dataclass
class PressMetrics(Collector):
    press: Page

    def collect(self) -> Iterator[Metric]:
        press = self.press
        open_alerts = Counter(alert.severity for alert in press["open_alerts"])
        yield _gauge("daemon_up", "1 while the daemon runs", [], [(press["daemon"]["running"],)])
        sources = [(name, source["state"] == "up") for name, source in press["sources"].items()]
        yield _gauge("source_up", "1 while the source is listening", ["source"], sources)
        alerts = [(severity, open_alerts[severity]) for severity in get_args(Severity)]
        yield _gauge("open_alerts", "Alerts that are not resolved", ["severity"], alerts)
        versions = [
            (name, role, condition[f"{role}_version"])
            for name, condition in press["conditions"].items()
            for role in ("baseline", "active")
        ]
        yield _gauge("model_version", "The baseline's and the active version's number", ["condition", "role"], versions)
        yield from _last_sheets({name: c["last_sheet"] for name, c in press["conditions"].items() if c["last_sheet"]})


def _last_sheets(last: dict[str, Page]) -> Iterator[Metric]:
    times = [(name, sheet["measured_at"].timestamp()) for name, sheet in last.items()]
    yield _gauge("last_sheet_timestamp_seconds", "When the last sheet was measured", ["condition"], times)
    verdicts = [(name, verdict, sheet["verdict"] == verdict) for name, sheet in last.items() for verdict in VERDICTS]
    yield _gauge("last_sheet_verdict", "1 for the last sheet's verdict", ["condition", "verdict"], verdicts)
    judged = {name: sheet for name, sheet in last.items() if sheet["verdict"] != "held"}
    for figure, words in _FIGURES.items():
        values = [(name, sheet[figure]) for name, sheet in judged.items()]
        yield _gauge(f"last_sheet_{figure}", f"The last sheet's {words}", ["condition"], values)
    for cause, words in (("density", "solid density"), ("tvi", "dot gain at 50 %")):
        inks = [(name, ink, bars[cause]["value"]) for name, s in judged.items() for ink, bars in s["inks"].items()]
        yield _gauge(f"last_sheet_{cause}_change", f"The change in {words}", ["condition", "ink"], inks)


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sequence[Any]]) -> Metric:
    """A sample is its labels, then its value. An unknown value is left out."""
    gauge = GaugeMetricFamily(f"qcd_{name}", meaning, labels=labels)
    for *names, value in samples:
        if value is not None:
            gauge.add_metric(names, float(value))
    return gauge
