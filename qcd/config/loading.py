"""Reads a configuration file. Every mistake is an error that names its key."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from qcd.config import Config, Hub, Secret, Source, Table
from qcd.errors import InputError
from qcd.text import read_text

SYSTEM_CONFIG = Path("/etc/qcd/config.toml")

# Names end up in file names, URLs and unit files.
_NAME = re.compile(r"\w[\w .+-]{0,63}")
_BACKSLASH_IN_DOUBLE_QUOTES = re.compile(r"""[^#']*"[^"]*\\""")
_BACKSLASH_ADVICE = (
    "between double quotes a backslash starts a special character, so put a Windows path or a pattern "
    r"in single quotes, as in 'C:\Users\press\exports' or '\\server\exports'"
)


def find_config(given: Path | None) -> Path:
    if chosen := given or os.environ.get("QCD_CONFIG"):
        return Path(chosen)
    for path in _usual_places():
        if os.path.lexists(path):
            return path
    raise InputError(f"no configuration in {', '.join(map(str, _usual_places()))}: run `qcd init`, or give --config")


def _usual_places() -> Iterator[Path]:
    """The machine's comes before the user's, so that a command finds the one that the service uses."""
    yield Path("qcd.toml")
    if SYSTEM_CONFIG.is_absolute():
        yield SYSTEM_CONFIG
    from platformdirs import PlatformDirs  # rarely reached, and every command would wait for it

    folders = PlatformDirs("qcd", appauthor=False)
    yield from (folder / "config.toml" for folder in (folders.site_config_path, folders.user_config_path))


def load_config(path: Path) -> Config:
    text = read_text(path, "the configuration")
    try:
        config: Config = _table(Config, _parse(text), "", path.absolute().parent)
        _check_references(config)
        _check_hub(config.hub)
    except (InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return config


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14, only the message has the line.
        place = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")
        number = int(place[1]) if place else len(lines)
        if _BACKSLASH_IN_DOUBLE_QUOTES.match(lines[number - 1]):
            raise InputError(f"line {number}: {_BACKSLASH_ADVICE} ({error})") from None
        raise InputError(str(error)) from None


def nearest(word: object, choices: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0)
    return f"the nearest valid one is {by_lower_case[matches[0]]!r}" if matches else "none is defined"


def check_name(name: str, key: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"{key}: the name {name!r} may hold only letters, digits, spaces and . + - _")


def _table(kind: type[Table], given: object, key: str, folder: Path) -> Any:
    if not isinstance(given, dict):
        raise InputError(f"{key} must be a table")
    prefix = f"{key}." if key else ""
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    if unknown := [name for name in given if name not in fields]:
        raise InputError(f"unknown key {prefix}{unknown[0]}; {nearest(unknown[0], fields)}")
    values = {}
    for name, field in fields.items():
        if name in given:
            values[name] = _value(field.type, given[name], prefix + name, folder)
        elif field.required:
            raise InputError(f"{prefix}{name} is missing")
        elif isinstance(field.default, Path):
            values[name] = folder / field.default
    return kind(**values)


def _value(kind: Any, given: object, key: str, folder: Path) -> Any:
    arguments = get_args(kind)
    if type(None) in arguments:
        return _value(arguments[0], given, key, folder)
    if kind is Secret and isinstance(given, str):
        return Secret(value=given)
    if kind is Path:
        return _path(_value(str, given, key, folder), key, folder)
    if get_origin(kind) is None and issubclass(kind, Table):
        return _table(kind, given, key, folder)
    if get_origin(kind) is dict and arguments[1] is not Any and isinstance(given, dict):
        for name in given:
            check_name(name, key)
        return {name: _table(arguments[1], table, f"{key}.{name}", folder) for name, table in given.items()}
    if get_origin(kind) is tuple and isinstance(given, list):
        return tuple(_value(arguments[0], item, f"{key}[{n}]", folder) for n, item in enumerate(given))
    if get_origin(kind) is Literal and given not in arguments:
        raise InputError(f"{key} cannot be {given!r}; {nearest(given, arguments)} of {', '.join(arguments)}")
    try:
        value = msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{key} has a bad value: {error}") from None
    # A limit set is named, or is a file.
    return str(_path(value, key, folder)) if key.endswith(".limits") and value.lower().endswith(".toml") else value


def _path(text: str, key: str, folder: Path) -> Path:
    if "\0" in text:
        raise InputError(f"{key} is not a path: it holds a NUL")
    # "D:\temp\new" is valid TOML, for a name with a tab and a line break. "\\nas" loses a backslash.
    if re.search(r"[\x01-\x1f]|^\\(?!\\)", text):
        raise InputError(f"{key} was read as {text!r}: {_BACKSLASH_ADVICE}")
    # Explorer's "Copy as path" brings quotes of its own.
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1]
    # Unlike Path's, this one leaves the ~ of an unknown user alone, and the missing file is reported.
    return folder / os.path.expanduser(text)  # noqa: PTH111


def _check_references(config: Config) -> None:
    named = {
        f"channels.{name}.conditions[{n}]": condition
        for name, channel in config.channels.items()
        for n, condition in enumerate(channel.conditions)
    }
    for name, source in config.sources.items():
        key = f"sources.{name}"
        _check_source(source, key)
        named |= {f"{key}.routes[{n}].condition": route.condition for n, route in enumerate(source.routes)}
        if source.condition is not None:
            named[f"{key}.condition"] = source.condition
    for key, condition in named.items():
        if condition not in config.conditions:
            raise InputError(f"{key}: no condition {condition!r}; {nearest(condition, config.conditions)}")


def _check_hub(hub: Hub) -> None:
    if (hub.url is None) != (hub.station is None):
        raise InputError(f"hub.{'url' if hub.url is None else 'station'} is missing")
    if hub.station is not None:
        check_name(hub.station, "hub.station")


def _check_source(source: Source, key: str) -> None:
    if source.condition is None and not source.routes:
        raise InputError(f"{key}.condition is missing: give it, or routes")
    for driver, needed in (("folder", "path"), ("serial", "port")):
        if source.driver == driver and getattr(source, needed) is None:
            raise InputError(f"{key}.{needed} is missing")
    if source.driver not in ("folder", "serial"):
        _check_driver(source.driver, key)
    if source.timezone is not None:
        try:
            ZoneInfo(source.timezone)
        except (KeyError, ValueError, OSError):
            hint = nearest(source.timezone, available_timezones())
            raise InputError(f"{key}.timezone: no zone {source.timezone!r}; {hint}") from None
    try:
        re.compile(source.job_pattern or "")
    except (re.error, OverflowError) as error:
        raise InputError(f"{key}.job_pattern is not a regular expression: {error}") from None


def _check_driver(driver: str, key: str) -> None:
    from importlib.metadata import entry_points  # slow to import, and rarely needed

    installed = {"folder", "serial", *entry_points(group="qcd.drivers").names}
    if driver not in installed:
        raise InputError(f"{key}.driver: no driver {driver!r}; {nearest(driver, installed)}")
