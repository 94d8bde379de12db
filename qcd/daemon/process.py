"""The daemon as a process: the requests that stop or reload it, and its exit codes."""

import logging
import os
import threading

from qcd.daemon.service import Daemon
from qcd.errors import StoreUnavailable
from qcd.host import access, processes
from qcd.store.database import StoreDamaged

log = logging.getLogger(__name__)

# sysexits' EX_TEMPFAIL, which systemd restarts. What needs a person exits 2, which it does not.
TRY_AGAIN = 75


def run_to_exit(daemon: Daemon, stop: threading.Event | None = None) -> int:
    """Signals stop it, or else `stop`: a Windows service gets no signals, and does not run on the main thread."""

    def ask_to_stop() -> None:
        if stop is not None:
            stop.wait()
        daemon.stop_asked = True

    if stop is None:
        processes.on_stop(ask_to_stop)
        processes.on_hang_up(lambda: setattr(daemon, "reload_asked", True))
    else:
        threading.Thread(target=ask_to_stop, name="stop", daemon=True).start()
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
