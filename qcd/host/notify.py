"""systemd's notify protocol: one datagram to $NOTIFY_SOCKET. Without that variable, it does nothing."""

import logging
import os
import socket
import time

from qcd.text import printable

log = logging.getLogger(__name__)


class Notifier:
    def __init__(self) -> None:
        address, period = os.environ.get("NOTIFY_SOCKET", ""), os.environ.get("WATCHDOG_USEC", "")
        # A leading @ stands for the abstract namespace.
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        watched = period.isdecimal() and int(period) and os.environ.get("WATCHDOG_PID") in (None, str(os.getpid()))
        self._feed_seconds = int(period) / 3e6 if watched else None
        self._fed_at = float("-inf")
        self._status = self._failure = ""

    def ready(self) -> None:
        self._send("READY=1")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def status(self, text: str) -> None:
        if text != self._status:
            self._status = text
            self._send(f"STATUS={printable(text)[:500]}")

    def feed_watchdog(self) -> None:
        if self._feed_seconds is not None and time.monotonic() - self._fed_at >= self._feed_seconds:
            self._fed_at = time.monotonic()
            self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1)
                channel.sendto(message.encode(), self._address)
        except OSError as error:
            if str(error) != self._failure:
                log.warning("cannot notify systemd: %s", error)
            self._failure = str(error)
