"""Templates, which escape everything, and how they write numbers and times."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from qcd.inks import ink_title
from qcd.quality.diagnosis.records import Advice
from qcd.quality.wording import check_title, on_side
from qcd.text import local_time
from qcd.web import plots
from qcd.web.colours import swatch

STATIC = Path(__file__).with_name("static")

_UNKNOWN = "–"
_AGES = ((2 * 86400, 86400, "days"), (2 * 3600, 3600, "hours"), (60, 60, "min"))


class Frame(NamedTuple):
    """What every page needs to know of its dashboard."""

    token: str
    # With no password nobody signs in, so each form asks.
    asks_name: bool
    has_hub: bool


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def plotly_script() -> Path:
    """In the installed package, found without importing it."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def _number(value: float | None, decimals: int = 2) -> str:
    return _UNKNOWN if value is None else f"{value:z,.{decimals}f}".replace("-", "−")


def _signed(value: float | None, decimals: int = 2) -> str:
    return "+" * (round(value or 0, decimals) > 0) + _number(value, decimals)


def _percent(share: float | None) -> str:
    """Rounded down, so that a run with a failure never reads 100 %. The nudge keeps 0.29 from reading 28.9 %."""
    return _UNKNOWN if share is None else f"{int(1000 * share + 1e-9) / 10:g} %"


def _share(part: int, whole: int) -> str:
    return _percent(part / whole if whole else None)


def _tones(tones: Mapping[str, float | None]) -> str:
    if None in tones.values():
        return "no tones"
    return ", ".join(f"{ink}\N{NO-BREAK SPACE}{round(tone, 1):g}" for ink, tone in tones.items() if tone) or "no ink"


def _prose(message: str) -> Markup:
    """A message is written for the terminal too, with its commands in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _age(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    return next((f"{seconds // unit:.0f} {name} ago" for least, unit, name in _AGES if seconds >= least), "just now")


def link(path: str, **arguments: object) -> str:
    given = {name: v.isoformat() if isinstance(v, datetime) else v for name, v in arguments.items() if v}
    return f"{path}?{urlencode(given)}" if given else path


def _first_steps(advice: Sequence[Advice]) -> list[str]:
    """Several inks may share one step."""
    return list(dict.fromkeys(on_side(step.side, step.text) for step in advice))[:2]


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(plots=plots, link=link, first_steps=_first_steps, share=_share)
_TEMPLATES.filters.update(
    number=_number,
    signed=_signed,
    age=_age,
    time=lambda time: local_time(time)[:16] if time else _UNKNOWN,
    time_field=lambda time: local_time(time)[:16].replace(" ", "T") if time else "",
    text=lambda text: _UNKNOWN if text is None else text,
    percent=_percent,
    tones=_tones,
    lab=lambda lab: " / ".join(_number(value, 1) for value in lab) if lab else _UNKNOWN,
    ink_title=ink_title,
    check_title=check_title,
    colour=swatch,
    json=lambda value: msgspec.json.encode(value).decode(),
    sentence=lambda text: _prose(text[:1].upper() + text[1:]),
    prose=_prose,
)
