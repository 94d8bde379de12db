"""The paper's figures as one HTML page that needs no network."""

from collections.abc import Mapping
from html import escape

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots
from scipy.spatial.distance import cdist

from qcd.colorimetry.cie import rmse
from qcd.models.charts import coverage_of, spectra_of, tones_text
from qcd.models.paper.evaluation import Trial
from qcd.sheet import WAVELENGTHS, Sheet

# The paper's twelve: four solids, red, green, blue, four midtones and a midtone red.
_COLOURS = np.vstack(
    [100 * np.eye(4), [(0, 100, 100, 0), (100, 0, 100, 0), (100, 100, 0, 0)], 50 * np.eye(4), [(0, 55, 55, 0)]]
)


def page(trials: Mapping[str, Trial]) -> str:
    """Trials of any models on one test set."""
    colours = dict(zip(trials, qualitative.D3, strict=False))
    spectral = all(trial.test.spectra is not None for trial in trials.values())
    figures = [_histograms(trials, colours, spectral), *([_spectra(trials, colours)] if spectral else [])]
    body = "".join(
        figure.update_layout(template="plotly_white").to_html(
            full_html=False, include_plotlyjs=figure is figures[0], config={"displaylogo": False}
        )
        for figure in figures
    )
    return f'<!doctype html><html lang="en"><meta charset="utf-8"><title>qcd evaluate</title>{body}</html>'


def _histograms(trials: Mapping[str, Trial], colours: Mapping[str, str], spectral: bool) -> go.Figure:
    titles = ("RMSE", "ΔE00 (D50)") if spectral else ("ΔE00 (D50)",)
    figure = make_subplots(cols=len(titles), specs=[[{"secondary_y": True}] * len(titles)], horizontal_spacing=0.15)
    for column, title in enumerate(titles, 1):
        for name, trial in trials.items():
            errors = np.sort(trial.de00 if title == titles[-1] else rmse(spectra_of(trial.test), trial.predicted))
            bars = go.Histogram(
                x=errors, bingroup=title, opacity=0.5, marker_color=colours[name], showlegend=column == 1
            )
            share = np.arange(1, len(errors) + 1) / len(errors)
            line = go.Scatter(x=errors, y=share, mode="lines", line_color=colours[name], showlegend=False)
            for trace in (bars, line):
                figure.add_trace(trace.update(name=name, legendgroup=name), 1, column, secondary_y=trace is line)
        figure.update_xaxes(title=title, row=1, col=column)
    figure.update_yaxes(title="Patches", secondary_y=False)
    figure.update_yaxes(
        title="Cumulative share",
        tickformat=".0%",
        tickmode="linear",
        dtick=0.2,
        range=(0, 1.02),
        showgrid=False,
        secondary_y=True,
    )
    return figure.update_layout(title="Errors on the test patches", barmode="overlay", height=450)


def _nearest(test: Sheet) -> list[int]:
    """The solids always train, so the test patch nearest to each of the twelve stands in for it."""
    rows: list[int] = []
    # Other inks take the place of C, M, Y and K in their order.
    colours = np.pad(_COLOURS, ((0, 0), (0, len(test.layout.inks))))[:, : len(test.layout.inks)]
    for distances in cdist(colours, 100 * coverage_of(test))[: len(test)]:
        distances[rows] = np.inf
        rows.append(int(distances.argmin()))
    return rows


def _spectra(trials: Mapping[str, Trial], colours: Mapping[str, str]) -> go.Figure:
    first = next(iter(trials.values()))
    rows, measured = _nearest(first.test), spectra_of(first.test)
    de00, inks = first.de00, first.test.layout.inks
    titles = [f"{escape(tones_text(first.test.tones[row], inks))}: {de00[row]:.2f}" for row in rows]
    figure = make_subplots(3, 4, subplot_titles=titles, x_title="Wavelength (nm)", y_title="Reflectance")
    curves = {"measured": measured} | {name: trial.predicted for name, trial in trials.items()}
    for place, row in enumerate(rows):
        for name, spectra in curves.items():
            line = {"color": colours.get(name, "black"), "dash": "dash" if name in trials else "solid"}
            trace = go.Scatter(x=WAVELENGTHS, y=spectra[row], mode="lines", line=line, name=name)
            figure.add_trace(trace.update(legendgroup=name, showlegend=place == 0), place // 4 + 1, place % 4 + 1)
    figure.update_yaxes(range=(0, max(1, measured[rows].max())))
    figure.update_annotations(font_size=13)
    return figure.update_layout(title=f"Twelve test patches, with the ΔE00 of {next(iter(trials))}", height=800)
