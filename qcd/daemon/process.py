"""The daemon as a process: its log, its signals and its exit codes."""

import faulthandler
import logging
import os
import signal
import sys

from qcd.daemon.service import Daemon
from qcd.errors import StoreUnavailable
from qcd.host import access
from qcd.store.database import StoreDamaged
from qcd.text import printable

log = logging.getLogger(__name__)

# sysexits' EX_TEMPFAIL, which systemd restarts. What needs a person exits 2, which it does not.
TRY_AGAIN = 75

_SYSLOG_LEVELS = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class _ForJournal(_OneLine):
    """journald adds the time, and takes each line's level from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        level = _SYSLOG_LEVELS.get(record.levelno, 7)
        return "\n".join(f"<{level}>{line}" for line in super().format(record).splitlines())


def _stderr_is_journal() -> bool:
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    dated = _OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_ForJournal() if _stderr_is_journal() else dated)
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("qcd").setLevel(logging.INFO)
    # It warns of each turn that a job skips while a retrain is running.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # The watchdog's SIGABRT then shows where each thread was.
    faulthandler.enable()


def run_to_exit(daemon: Daemon) -> int:
    for name, flag in (("SIGTERM", "stop_asked"), ("SIGINT", "stop_asked"), ("SIGHUP", "reload_asked")):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_, flag=flag: setattr(daemon, flag, True))
    try:
        if daemon.config.state_dir.is_dir() and access.is_shared(daemon.config.state_dir):
            # Someone who runs the daemon by hand must leave a spool that the service can write.
            os.umask(0o007)
        daemon.run()
    except StoreDamaged:
        raise
    except (StoreUnavailable, OSError) as error:
        log.error("cannot run: %s", error)
        return TRY_AGAIN
    return 0
