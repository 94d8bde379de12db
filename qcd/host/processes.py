"""Starting a process that yields to the others, and hearing the system's requests to stop or reload."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_LOWEST_PRIORITY = 19


def start_in_background(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """At the lowest priority, with no window, and with pipes for its three streams."""
    pipe = subprocess.PIPE
    if sys.platform == "win32":
        flags = subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, creationflags=flags)
    # In a group of its own, so that a terminal's signals reach only its parent, which then knows why it ended.
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, process_group=0)
    with suppress(ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
    return process


def on_stop(act: Callable[[], object]) -> None:
    """`act` runs in a signal handler, so it may take no lock. SIGBREAK is Windows's Ctrl-Break."""
    _on(("SIGINT", "SIGTERM", "SIGBREAK"), act)


def on_hang_up(act: Callable[[], object]) -> None:
    """Does nothing on Windows, which has no such signal."""
    _on(("SIGHUP",), act)


def stop_as_on_ctrl_c() -> None:
    """For a command that runs until it is stopped, and tidies up on KeyboardInterrupt."""

    def interrupt() -> None:
        raise KeyboardInterrupt

    on_stop(interrupt)
    # Under nohup it is ignored, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        on_hang_up(interrupt)


def _on(names: Sequence[str], act: Callable[[], object]) -> None:
    for name in names:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: act())
