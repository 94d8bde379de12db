"""The lines of a trend: each figure over the chosen sheets, by ink, spot and side, and the zones against time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from qcd.config import Tolerances
from qcd.inks import CMYK, ink_title
from qcd.layout import Floats, Positions
from qcd.quality.records import Findings
from qcd.store import pages
from qcd.store.selection import VERDICTS, Selection
from qcd.store.series import SheetSeries
from qcd.terms import Verdict
from qcd.web.colours import ink_lab, line_colour
from qcd.web.thinning import thin

# Zones, sides, spots and any inks but CMYK are kept only in each sheet's findings, which are slow to read. So they
# are drawn for the latest sheets: about a thousand strips, or a hundred bars of seven inks.
_MOST_FINDINGS_CHARACTERS = 3_000_000
# Plotting one sheet of the period takes about as long as reading this many characters of findings.
_CHARACTERS_A_SHEET = 30
_FEWEST_FINDINGS_CHARACTERS = 100_000
# Of plain CMYK strips, the findings give only the colours in which the inks are drawn.
_SHEETS_FOR_COLOURS = 5
_COLOUR_FIGURES = {"mean_de00": "Mean ΔE00", "max_de00": "Maximum ΔE00", "mean_rmse": "Mean spectral RMSE"}
_PLAIN = "#444444"

Measure = Literal["density", "tvi", "spot"]
_WORDS: dict[Measure, str] = {"density": "density", "tvi": "dot gain", "spot": "ΔE00"}


class _Outline(Struct):
    """Enough of a sheet's findings for `_has_more`, and much quicker to read than all of them."""

    zones: tuple[msgspec.Raw, ...] = ()
    spots: tuple[msgspec.Raw, ...] = ()
    side: str | None = None
    sides: tuple[msgspec.Raw, ...] = ()
    inks: dict[str, msgspec.Raw] = {}


_read_findings, _read_outline = msgspec.json.Decoder(Findings).decode, msgspec.json.Decoder(_Outline).decode


class Line(NamedTuple):
    """Which figure of which ink or spot."""

    ink: str
    measure: Measure
    side: str | None

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.ink.lower() if self.ink in CMYK else self.ink, self.measure, self.side)))

    @property
    def title(self) -> str:
        return f"{ink_title(self.ink)} {_WORDS[self.measure]}" + (f", {self.side}" if self.side else "")


class Series(Struct, frozen=True, kw_only=True):
    title: str
    colour: str
    # None for a figure of the whole sheet's colour.
    ink: str | None
    measure: Measure | None
    side: str | None
    tolerance: float
    control_limit: float | None = None
    # Of every sheet, and not only of those drawn.
    count: int
    mean: float | None
    worst: float | None
    beyond_tolerance: int
    sheet_ids: list[int]
    times: list[datetime]
    values: list[float]
    verdicts: list[Verdict]

    @property
    def is_signed(self) -> bool:
        return self.measure in ("density", "tvi")


class ZoneMap(Struct, frozen=True):
    """One ink's change in density from the baseline."""

    title: str
    ink: str
    side: str | None
    tolerance: float
    zones: list[int]
    sheet_ids: list[int]
    times: list[datetime]
    # (zones, sheets)
    changes: list[list[float | None]]


class Detail(NamedTuple):
    """One side of one sheet."""

    # In the SheetSeries.
    place: int
    findings: Findings


def read_details(connection: Connection, chosen: Selection, table: SheetSeries) -> list[Detail]:
    """The findings of all of a job's sheets, or of a period's latest sheets. Oldest first."""
    texts = []
    room = max(_MOST_FINDINGS_CHARACTERS - _CHARACTERS_A_SHEET * len(table.times), _FEWEST_FINDINGS_CHARACTERS)
    for text in pages.findings_used(connection, chosen):
        texts.append(text)
        room -= len(text)
        if room < 0 and not chosen.job:
            break
    if not chosen.job and not any(_has_more(_read_outline(text)) for text in texts):
        del texts[_SHEETS_FOR_COLOURS:]
    details: list[Detail] = []
    for place, findings in zip(range(len(table.times))[::-1], map(_read_findings, texts), strict=False):
        details += [Detail(place, side.findings) for side in findings.sides[::-1]] or [Detail(place, findings)]
    return details[::-1]


def sheets_in_detail(table: SheetSeries, details: Sequence[Detail]) -> int | None:
    """How many sheets have their zones, sides, spots and further inks drawn, where that is not all of them."""
    is_cut = details and details[0].place > 0 and any(_has_more(detail.findings) for detail in details)
    return len(table.times) - details[0].place if is_cut else None


def _has_more(findings: Findings | _Outline) -> bool:
    """Whether they hold anything to plot that the SheetSeries lacks."""
    return bool(findings.zones or findings.spots or findings.side or findings.sides or findings.inks.keys() - CMYK)


def all_series(
    table: SheetSeries, details: Sequence[Detail], tolerances: Tolerances, spot_de00: float
) -> dict[str, Series]:
    """By name: the colour figures, each ink's density and dot gain against the baseline, and each spot."""
    series = {
        name: _series(table, table.figures[name], getattr(tolerances, name), title, _PLAIN)
        for name, title in _COLOUR_FIGURES.items()
    }
    if table.mean_de00 is not None:
        series["mean_de00"] = msgspec.structs.replace(series["mean_de00"], mean=table.mean_de00)
    limits = {"density": tolerances.density_change, "tvi": tolerances.tvi_change, "spot": spot_de00}
    for line, values in _ink_values(table, details).items():
        newest = next((d.findings for d in details[::-1] if line.ink in _names(d.findings)), Findings())
        colour = line_colour(ink_lab(line.ink, newest))
        series[line.name] = _series(table, values, limits[line.measure], line.title, colour, line)
    return series


def _names(findings: Findings) -> set[str]:
    return {*findings.inks, *(spot.name for spot in findings.spots)}


def _ink_values(table: SheetSeries, details: Sequence[Detail]) -> dict[Line, Floats]:
    found: dict[Line, Floats] = defaultdict(lambda: np.full(len(table.times), np.nan))
    for place, findings in details if any(_has_more(detail.findings) for detail in details) else ():
        for line, value in _figures(findings):
            if value is not None:
                found[line][place] = value
    # The table has every sheet's CMYK, but of two sides only the worse. It gives way where all have their sides drawn.
    whole = {Line(ink, m, None): table.figures[f"{ink.lower()}_{m}"] for ink in CMYK for m in ("density", "tvi")}
    if any(line.side for line in found) and sheets_in_detail(table, details) is None:
        # Spots last, so that each ink's two plots stand side by side.
        return dict(sorted(found.items(), key=lambda item: (item[0].measure == "spot", item[0].side != "front")))
    return whole | {line: values for line, values in found.items() if line not in whole}


def _figures(findings: Findings) -> Iterator[tuple[Line, float | None]]:
    for ink, change in findings.inks.items():
        yield Line(ink, "density", findings.side), change.density_change
        yield Line(ink, "tvi", findings.side), change.tvi_change
    for spot in findings.spots:
        yield Line(spot.name, "spot", findings.side), spot.de00


def _series(
    table: SheetSeries, values: Floats, limit: float, title: str, colour: str, line: Line | None = None
) -> Series:
    kept, known = thin(table.times, values, limit), values[~np.isnan(values)]
    return Series(
        title=title,
        colour=colour,
        ink=line.ink if line else None,
        measure=line.measure if line else None,
        side=line.side if line else None,
        tolerance=limit,
        count=len(known),
        mean=float(known.mean()) if len(known) else None,
        worst=float(known[np.abs(known).argmax()]) if len(known) else None,
        beyond_tolerance=int((np.abs(known) > limit).sum()),
        sheet_ids=table.sheet_ids[kept].tolist(),
        times=_times(table, kept),
        values=values[kept].tolist(),
        verdicts=[VERDICTS[number] for number in table.verdicts[kept].tolist()],
    )


def zone_maps(table: SheetSeries, details: Sequence[Detail], limit: float) -> list[ZoneMap]:
    """One for each side and ink."""
    # By side and ink, then by the sheet's place, then by zone.
    found: dict[tuple[str | None, str], dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for place, findings in details:
        for zone in findings.zones:
            for ink, figures in zone.inks.items():
                found[zone.side or findings.side, ink][place][zone.zone] = round(figures.density_change, 3)
    maps = []
    for (side, ink), sheets in found.items():
        zones, places = sorted(set().union(*sheets.values())), np.array(list(sheets))
        changes = [[sheet.get(zone) for sheet in sheets.values()] for zone in zones]
        title = f"{ink_title(ink)} keys" + (f", {side}" if side else "")
        maps.append(
            ZoneMap(title, ink, side, limit, zones, table.sheet_ids[places].tolist(), _times(table, places), changes)
        )
    return maps


def _times(table: SheetSeries, places: Positions) -> list[datetime]:
    return [datetime.fromtimestamp(time, UTC) for time in table.times[places].tolist()]
