"""The `qcd` command. Each subcommand is imported only when it runs, so that all of them start fast."""

import atexit
import gc
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import click

from qcd.errors import InputError, StoreUnavailable
from qcd.host import console
from qcd.text import printable

# 0, 1 and 3 are verdicts, so nothing that goes wrong may end with one of them.
BAD_INPUT = 2
CRASHED = 70  # sysexits' EX_SOFTWARE
INTERRUPTED = 130
PIPE_CLOSED = 141  # as shells report a program that SIGPIPE ended

# A command's name, and the module that defines it under that name.
COMMANDS = {
    "init": "init",
    "demo": "demo",
    "train": "train",
    "chart": "chart",
    "run": "run",
    "reload": "reload",
    "ingest": "ingest",
    "check": "check",
    "inspect": "inspect",
    "predict": "predict",
    "evaluate": "evaluate",
    "status": "status",
    "drift": "drift",
    "query": "query",
    "report": "report",
    "dashboard": "dashboard",
    "alerts": "alerts",
    "sheets": "sheets",
    "jobs": "jobs",
    "models": "models",
    "retrain": "train",
    "curves": "curves",
    "conditions": "conditions",
    "calibrate": "calibrate",
    "doctor": "doctor",
    "backup": "backup",
    "restore": "backup",
    "systemd": "systemd",
    "service": "service",
    "hub": "hub",
    "simulate": "simulate",
}


@contextmanager
def _quiet_on_a_closed_pipe() -> Iterator[None]:
    """As after `qcd check FILE | head`, where click would exit with 1."""
    try:
        yield
    except BrokenPipeError:
        # Or the last flush would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(PIPE_CLOSED) from None


class _Commands(click.Group):
    @_quiet_on_a_closed_pipe()
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args)

    @_quiet_on_a_closed_pipe()
    def invoke(self, ctx: click.Context) -> object:
        return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"qcd.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="Use this configuration file. Otherwise qcd tries $QCD_CONFIG, ./qcd.toml, and then the usual places.",
)
@click.version_option(package_name="press-qcd", prog_name="qcd")
def qcd(config: Path | None) -> None:
    """qcd judges printed sheets from their measurements, and says which ink has moved.

    Try `qcd demo` first, and then set it up with `qcd init`. Every command explains itself with --help.
    """


def main() -> None:
    # The matrices are small, so that waking a pool of threads costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' imports make a million objects that never become garbage. Looking through them again and
    # again, and once more at the exit, would take a fifth of a quick command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    console.prepare_streams()
    logging.basicConfig(format="%(message)s")
    sys.exit(_exit_code())


def _exit_code() -> int:
    try:
        return int(qcd.main(console.arguments(), prog_name="qcd", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        return _last_word(error.format_message(), BAD_INPUT)
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except click.ClickException as error:
        return _last_word(f"qcd: {printable(error.format_message())}", BAD_INPUT)
    except (InputError, StoreUnavailable, OSError) as error:
        return _last_word(f"qcd: {printable(str(error))}", BAD_INPUT)
    except BaseException as error:
        # Click exits by itself after completing a word for the shell.
        if isinstance(error, SystemExit) and not error.code:
            return 0
        return _last_word(f"{traceback.format_exc()}qcd: this is a fault in qcd itself. Please report it.", CRASHED)


def _last_word(message: str, code: int) -> int:
    with suppress(OSError):
        click.echo(message, err=True)
    return code
