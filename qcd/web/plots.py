"""Figures for plotly.js, as plain values. The pages and the reports draw the same ones."""

import html
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import cycle
from typing import Any

from qcd.inks import ink_title
from qcd.quality.records import Findings
from qcd.views.sheet import Patch, PatchInFull
from qcd.web.colours import ink_lab, line_colour
from qcd.web.series import Series, ZoneMap
from qcd.web.trends import Marker

# JSON in plotly's own schema.
Figure = dict[str, Any]

_TEXT, _GRID, _GREY, _RED, _AMBER = "#222222", "#e3e3e3", "#6b6b6b", "#b3261e", "#a86400"
# Each differs in shape as well as in colour.
_VERDICT_MARKS = {"warn": ("triangle-up", _AMBER), "fail": ("x", _RED)}
# With a height each, since an approval comes at the same moment as its promotion.
_EVENT_MARKS = {
    "alert": ("triangle-down", _RED, 0.96),
    "approved": ("star", _TEXT, 0.84),
    "noted": ("square-open", _TEXT, 0.78),
}
_RETRAIN_MARK = ("diamond", _GREY, 0.9)
_INK_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "star", "hexagram")
# Too little ink is blue, and too much is red, which colour-blind eyes tell apart too.
_KEY_COLOURS = [[0, "#1f4e9c"], [0.5, "#f6f6f6"], [1, _RED]]
# Fixed margins line the plots up, and spare plotly drawing each of them twice.
_TREND_MARGIN = {"l": 50, "r": 14, "t": 6, "b": 40}
# More than this would hide the series behind them.
_MOST_RULES = 30
# Several times quicker than textwrap, over a year's alerts.
_LINE = re.compile(r"\S.{0,59}(?!\S)|\S{60}")


def trend(series: Series, markers: Sequence[Marker], is_overall: bool) -> Figure:
    """The overall plot has every verdict and marker, and any other only the alerts about its own figure."""
    limit, values, is_few = series.tolerance, series.values, len(series.values) < 100
    line = {
        "x": [_clock(time) for time in series.times],
        "y": values,
        "customdata": series.sheet_ids,
        "text": series.verdicts,
        "mode": "lines+markers",
        "line": {"color": series.colour, "width": 1.25 if is_few else 0.5},
        "marker": {"color": series.colour, "size": 6 if is_few else 3},
        "hovertemplate": "<b>%{y:.3~r}</b>, sheet %{customdata} (%{text})<br>%{x|%Y-%m-%d %H:%M}<extra></extra>",
    }
    own = [marker for marker in markers if is_overall or marker.belongs_on(series)]
    changes = [_clock(marker.time) for marker in markers if marker.event != "alert"]
    shapes = [_level(height) for height in ((limit, -limit) if series.is_signed else (limit,))]
    shapes += [_rule(time) for time in changes if len(changes) <= _MOST_RULES]
    if series.control_limit:
        shapes.append(_band(series.control_limit))
    reach = 1.25 * max(limit, *map(abs, values), series.control_limit or 0)
    extent = [-reach if series.is_signed else 0, reach]
    return _figure(
        [line, *(_verdict_marks(line) if is_overall else ()), _event_marks(own)],
        margin=_TREND_MARGIN,
        xaxis=_axis(type="date", automargin=False),
        yaxis=_axis(range=extent, fixedrange=True, zeroline=series.is_signed, automargin=False),
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        shapes=shapes,
    )


def zones_over_time(keys: ZoneMap) -> Figure:
    """A column for each sheet, all as wide, so that a pause does not stretch the sheet before it."""
    columns = [f"sheet {sheet_id}" for sheet_id in keys.sheet_ids]
    ticks = sorted({int(share * len(columns)) for share in (0.15, 0.8)})
    labels = [f"{keys.times[tick].astimezone():%Y-%m-%d %H:%M}" for tick in ticks]
    cells = {
        "type": "heatmap",
        "x": columns,
        "y": keys.zones,
        "z": keys.changes,
        "zmin": -keys.tolerance,
        "zmax": keys.tolerance,
        "colorscale": _KEY_COLOURS,
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": "<b>%{z:+.2f}</b> in zone %{y}, %{x}<extra></extra>",
    }
    sheets = _axis(type="category", tickvals=ticks, ticktext=labels, tickangle=0, fixedrange=True)
    return _figure([cells], margin=_TREND_MARGIN | {"b": 26}, xaxis=sheets, yaxis=_axis("Zone", tickformat="d"))


def spectra(patch: PatchInFull) -> Figure:
    curves = (("Predicted", patch.predicted_spectrum, _GREY, "dash"), ("Measured", patch.spectrum, _TEXT, "solid"))
    traces = [
        {
            "name": name,
            "x": patch.wavelengths,
            "y": spectrum,
            "mode": "lines",
            "line": {"color": colour, "dash": dash, "width": 2.25},
        }
        for name, spectrum, colour, dash in curves
        if spectrum is not None
    ]
    # Every instrument measures these bands. Beyond them a spectrum may only repeat its ends.
    bands = _axis("Wavelength, nm", range=[400, 700])
    reflectance = _axis("Reflectance", rangemode="tozero", hoverformat=".4f")
    return _figure(traces, xaxis=bands, yaxis=reflectance, showlegend=True, hovermode="x unified")


def tone_curves(findings: Findings, predicted: Mapping[str, Mapping[str, float]]) -> Figure:
    measured = findings.figures.tvi if findings.figures else {}
    traces = [
        {
            "name": _plain(ink_title(ink)) + ("" if is_measured else ", predicted"),
            "x": [0, *map(float, gains), 100],
            "y": [0, *gains.values(), 0],
            "mode": "lines+markers" if is_measured else "lines",
            "showlegend": is_measured,
            "line": {"color": line_colour(ink_lab(ink, findings)), "width": 2 if is_measured else 1.25, "dash": dash},
            "marker": {"symbol": symbol, "size": 7},
        }
        for is_measured, dash, curves in ((False, "dot", predicted), (True, "solid", measured))
        for (ink, gains), symbol in zip(curves.items(), cycle(_INK_SYMBOLS))
    ]
    return _figure(traces, xaxis=_axis("Nominal tone, %", dtick=25), yaxis=_axis("Dot gain, points"), showlegend=True)


def ab_plane(patches: Sequence[Patch]) -> Figure:
    """Each measured colour, on a line from its prediction."""
    moved = [(patch.predicted_lab, patch.lab) for patch in patches if patch.predicted_lab]
    a, b = ([value for start, end in moved for value in (start[n], end[n], None)] for n in (1, 2))
    shifts = {"x": a, "y": b, "mode": "lines", "line": {"color": _TEXT, "width": 1}, "hoverinfo": "skip"}
    size = 9 if len(patches) < 200 else 5
    predicted = {
        **shifts,
        "name": "Predicted",
        "x": a[::3],
        "y": b[::3],
        "mode": "markers",
        "marker": {"symbol": "cross-thin", "size": size - 2, "line": {"color": _GREY, "width": 1}},
    }
    measured = {
        "name": "Measured",
        "x": [patch.lab[1] for patch in patches],
        "y": [patch.lab[2] for patch in patches],
        "customdata": [patch.position for patch in patches],
        "text": [_plain(patch.id) for patch in patches],
        "mode": "markers",
        "marker": {"color": [p.swatch for p in patches], "size": size, "line": {"color": _TEXT, "width": 0.75}},
        "hovertemplate": "Patch %{text}<br>a* %{x:.1f}, b* %{y:.1f}<extra></extra>",
    }
    axes = {"xaxis": _axis("a*", zeroline=True), "yaxis": _axis("b*", zeroline=True, scaleanchor="x")}
    return _figure([shifts | {"showlegend": False}, predicted, measured], showlegend=True, **axes)


def _verdict_marks(line: Figure) -> list[Figure]:
    traces = []
    for verdict, (symbol, colour) in _VERDICT_MARKS.items():
        places = [n for n, found in enumerate(line["text"]) if found == verdict]
        points = {key: [line[key][n] for n in places] for key in ("x", "y", "customdata", "text")}
        marker = {"symbol": symbol, "color": colour, "size": 10 if len(places) < 50 else 7}
        traces.append({**line, **points, "mode": "markers", "marker": marker})
    return traces


def _event_marks(markers: Sequence[Marker]) -> Figure:
    """Near the top of the plot."""
    marks = [_EVENT_MARKS.get(marker.event, _RETRAIN_MARK) for marker in markers]
    size = 11 if len(markers) < 50 else 7
    return {
        "x": [_clock(marker.time) for marker in markers],
        "y": [mark[2] for mark in marks],
        "yaxis": "y2",
        "text": [_plain(marker.message) for marker in markers],
        "mode": "markers",
        "marker": {"symbol": [mark[0] for mark in marks], "color": [mark[1] for mark in marks], "size": size},
        "hovertemplate": "%{text}<br>%{x|%Y-%m-%d %H:%M}<extra></extra>",
    }


def _level(height: float) -> Figure:
    line = {"color": _RED, "width": 1.25, "dash": "dash"}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": height, "y1": height, "line": line}


def _rule(time: str) -> Figure:
    line = {"color": _GREY, "width": 1, "dash": "dot"}
    return {"type": "line", "yref": "paper", "x0": time, "x1": time, "y0": 0, "y1": 1, "line": line}


def _band(reach: float) -> Figure:
    fill = {"fillcolor": "rgba(0,0,0,0.09)", "line": {"width": 0}, "layer": "below"}
    return {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -reach, "y1": reach, **fill}


def _axis(text: str | None = None, **settings: object) -> Figure:
    named = {"title": {"text": text, "standoff": 6}, "fixedrange": True} if text else {}
    lines = {"gridcolor": _GRID, "zeroline": False, "zerolinecolor": "#9a9a9a"}
    return {"automargin": True, "ticklabelstandoff": 4, **lines, **named, **settings}


def _figure(traces: list[Figure], **layout: object) -> Figure:
    look = {
        "margin": {"l": 48, "r": 14, "t": 6, "b": 28},
        "font": {"family": "system-ui, sans-serif", "color": _TEXT},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "#ffffff",
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "#ffffff", "bordercolor": _GREY, "font": {"color": _TEXT}, "align": "left"},
    }
    return {"data": traces, "layout": look | layout}


def _clock(time: datetime) -> str:
    """plotly knows no time zones, so it is given what this machine's clock showed."""
    return time.astimezone().isoformat(" ", "milliseconds")[:23]


def _plain(text: str) -> str:
    """plotly reads tags and entities in a label."""
    return "<br>".join(html.escape(line, quote=False) for line in _LINE.findall(text[:400]))
