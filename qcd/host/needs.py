"""The files and folders that a service must be let into, on any system."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import qcd
from qcd.config import Config, Secret
from qcd.errors import InputError


class Needs:
    """Each path is the real one, with its links followed."""

    def __init__(self, config: Config, config_path: Path) -> None:
        sources = config.sources.values()
        self.state = config.state_dir.resolve()
        self.program = _real(map(Path, (sys.prefix, sys.base_prefix, *qcd.__path__)))
        self.inputs = _real([config_path, *_named_files(config)])
        self.exports = _real(source.path for source in sources)
        self.outputs = _real([config.backup.folder, config.reports.folder, *(source.archive for source in sources)])
        # Archiving removes each export from its folder.
        self.written = [*self.outputs, *_real(source.path for source in sources if source.archive)]
        self.used = [self.state, *self.program, *self.inputs, *self.exports, *self.outputs]

    def check_state_is_apart(self, others: Iterable[Path]) -> None:
        """The service gets all that is in its state folder, which must hold neither qcd nor any of these."""
        if any(path.is_relative_to(self.state) for path in (*self.program, *others)):
            raise InputError(
                f"the service takes over its state folder: give state_dir one of its own, not {self.state}"
            )


def named_paths(config: Config) -> list[Path]:
    """Every path that the configuration names, with no link followed."""
    folders = [folder for source in config.sources.values() for folder in (source.path, source.archive)]
    paths = (config.state_dir, config.backup.folder, config.reports.folder, *folders, *_named_files(config))
    return [path for path in paths if path is not None]


def secret_variables(config: Config) -> list[str]:
    return [secret.env for secret in _secrets(config) if secret.env]


def _secrets(config: Config) -> list[Secret]:
    channels = (channel.url for channel in config.channels.values())
    return [secret for secret in (config.heartbeat.url, config.web.password, config.hub.url, *channels) if secret]


def _named_files(config: Config) -> Iterator[Path | None]:
    for condition in config.conditions.values():
        yield condition.aim
        yield Path(condition.limits) if condition.limits and condition.limits.lower().endswith(".toml") else None
    for source in config.sources.values():
        yield from (source.layout, *(route.layout for route in source.routes))
    yield from config.spots.libraries
    yield from (secret.file for secret in _secrets(config))


def _real(paths: Iterable[Path | None]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths if path is not None))
