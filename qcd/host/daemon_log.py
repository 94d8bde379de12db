"""Where the daemon's own log goes: stderr, systemd's journal, or a file."""

import faulthandler
import logging
import os
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

from qcd.host import access, files
from qcd.text import printable

ROTATE_BYTES = 10_000_000
ROTATED_FILES = 5

_SYSLOG_LEVELS = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class _ForJournal(_OneLine):
    """journald adds the time, and takes each line's level from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        level = _SYSLOG_LEVELS.get(record.levelno, 7)
        return "\n".join(f"<{level}>{line}" for line in super().format(record).splitlines())


class _LogFile(RotatingFileHandler):
    def doRollover(self) -> None:
        """The standard one drops every line for as long as a viewer on Windows holds the file."""
        if self.stream:
            self.stream.close()
        files.rotate(Path(self.baseFilename), ROTATED_FILES)
        self.stream = self._open()


_DATED = _OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")


def to_stderr() -> None:
    status = os.fstat(sys.stderr.fileno())
    is_journal = os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
    _use(logging.StreamHandler(), _ForJournal() if is_journal else _DATED)
    # The watchdog's SIGABRT then shows where each thread was.
    faulthandler.enable()


def to_file(path: Path) -> None:
    access.make_folder(path.parent)
    _use(_LogFile(access.create(path), "a", ROTATE_BYTES, ROTATED_FILES, "utf-8"), _DATED)
    logging.captureWarnings(True)


def _use(handler: logging.Handler, formatter: logging.Formatter) -> None:
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("qcd").setLevel(logging.INFO)
    # It warns of each turn that a job skips while a retrain is running.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
