"""The plots of `qcd curves`, as one HTML page that needs no network."""

from collections.abc import Sequence
from html import escape

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from qcd.colorimetry.cie import lab_to_xyz
from qcd.inks import ink_title
from qcd.layout import Floats
from qcd.quality.curves import STEPS, Curves, Greys

_INKS = {"C": "#0090c8", "M": "#d6007f", "Y": "#b89a00", "K": "#222222"}
_LINES = {
    "Aim": {"color": "#888888", "dash": "dot"},
    "Before": {"color": "#c4511b", "dash": "dash"},
    "After": {"color": "#1b62c4"},
}


def page(curves: Curves, before: Sequence[Greys], after: Sequence[Greys]) -> str:
    figures = [_corrections(curves), *map(_grey_scale, before, after)]
    body = "".join(
        figure.update_xaxes(title="Tone in the file, %")
        .update_layout(template="plotly_white")
        .to_html(full_html=False, include_plotlyjs=figure is figures[0], config={"displaylogo": False})
        for figure in figures
    )
    return f'<!doctype html><html lang="en"><meta charset="utf-8"><title>qcd curves</title>{body}</html>'


def _corrections(curves: Curves) -> go.Figure:
    figure = go.Figure(layout={"title": "What the curves add to each tone", "yaxis_title": "Points"})
    for ink, curve in curves.items():
        # Plotly reads tags in a name.
        figure.add_scatter(x=STEPS, y=curve - STEPS, name=escape(ink_title(ink)), line_color=_INKS.get(ink))
    return figure


def _grey_scale(before: Greys, after: Greys) -> go.Figure:
    titles = ["Neutral print density", "a*", "b*"][: 3 if before.scale == "CMY" else 1]
    figure = make_subplots(cols=len(titles), subplot_titles=titles)
    for name, lab in (("Aim", before.aim), ("Before", before.lab), ("After", after.lab)):
        for column, values in enumerate((_print_density(lab), lab[:, 1], lab[:, 2])[: len(titles)], 1):
            figure.add_scatter(
                x=STEPS, y=values, name=name, line=_LINES[name], showlegend=column == 1, row=1, col=column
            )
    scale = "The grey of cyan, magenta and yellow" if before.scale == "CMY" else "Black"
    return figure.update_layout(title=f"{scale} against G7, before the curves and as predicted after them")


def _print_density(lab: Floats) -> Floats:
    light = lab_to_xyz(lab)[:, 1]
    return np.asarray(-np.log10(light / light[0]))
