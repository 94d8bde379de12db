"""Templates, which escape everything, and how they write numbers and times."""

from datetime import UTC, datetime
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlencode

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from qcd.inks import CMYK, ink_title
from qcd.text import local_time
from qcd.web import charts

STATIC = Path(__file__).with_name("static")

_UNKNOWN = "–"
_AGES = ((2 * 86400, 86400, "days"), (2 * 3600, 3600, "hours"), (60, 60, "min"))


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def plotly_script() -> Path:
    """In the installed package, found without importing it."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def _number(value: float | None, decimals: int = 2) -> str:
    return _UNKNOWN if value is None else f"{value:z,.{decimals}f}".replace("-", "−")


def _signed(value: float | None, decimals: int = 2) -> str:
    return "+" * (round(value or 0, decimals) > 0) + _number(value, decimals)


def _share(part: int, whole: int) -> str:
    """Rounded down, so that a run with a failure never reads 100 %."""
    return f"{1000 * part // whole / 10:g} %" if whole else _UNKNOWN


def _age(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    return next((f"{seconds // unit:.0f} {name} ago" for least, unit, name in _AGES if seconds >= least), "just now")


def link(path: str, **arguments: object) -> str:
    given = {name: v.isoformat() if isinstance(v, datetime) else v for name, v in arguments.items() if v}
    return f"{path}?{urlencode(given)}" if given else path


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(charts=charts, link=link, share=_share, ink_names={ink: ink_title(ink) for ink in CMYK})
_TEMPLATES.filters.update(
    number=_number,
    signed=_signed,
    age=_age,
    time=lambda time: local_time(time)[:16] if time else _UNKNOWN,
    time_field=lambda time: local_time(time)[:16].replace(" ", "T") if time else "",
    text=lambda text: _UNKNOWN if text is None else text,
    cmyk=lambda values: "/".join(f"{round(value, 1):g}" for value in values),
    json=lambda value: msgspec.json.encode(value).decode(),
    sentence=lambda text: text[:1].upper() + text[1:],
)
