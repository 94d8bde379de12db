"""The daemon as a whole: it starts its parts, reloads them, shows how they are, and stops them."""

import errno
import gc
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial

from qcd.alerts.channels import Message, Sender
from qcd.alerts.logs import AlertLogs
from qcd.config import Config
from qcd.daemon import heartbeat, schedule
from qcd.daemon.chores import Chores
from qcd.daemon.delivery import Delivery
from qcd.daemon.intake import STUCK_SECONDS
from qcd.daemon.schedule import Loops, Problems, Schedule
from qcd.daemon.sources import Sources
from qcd.daemon.watch import Watch
from qcd.daemon.web_side import DashboardKeeper, WebSide
from qcd.errors import InputError, StoreUnavailable
from qcd.host import access, presence, reloading
from qcd.host.notify import Notifier
from qcd.hub.forwarder import Forwarder
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.rejudging import follow_abandoned
from qcd.learning.worker import Trainer
from qcd.station import Station
from qcd.store.database import Database, StoreDamaged, StoreLost, StoreMigrated
from qcd.store.opening import open_database
from qcd.store.restoring import rescue

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
# How long the start waits for its sources. One on a dead share must not hold up the others.
_LISTENING_SECONDS = 10.0
# The parts whose failure could keep a sheet from being judged, or an alert from being raised or heard.
_VITAL = frozenset({"watch", "waiting sheets", "workers", "alert logs"})
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Plan:
    """All that a configuration gives. Making it changes nothing that runs, and finds every mistake but a driver's."""

    def __init__(self, config: Config, database: Database) -> None:
        self.senders = {name: Sender(name, channel) for name, channel in config.channels.items()}
        self.pulse = heartbeat.Pulse(config.heartbeat)
        self.forwarder = Forwarder(config, database)
        self.pipeline = Pipeline(Station(config, database))
        self.station = self.pipeline.station
        self.follow_abandoned = partial(follow_abandoned, self.pipeline.standards, set())
        self.station.write_logs()


class Daemon:
    def __init__(self, read_config: Callable[[], Config], web: WebSide | None = None) -> None:
        self._read_config, self._web = read_config, web
        self.config = read_config()
        self.ready = threading.Event()
        # Plain flags, since a signal handler may not take a lock.
        self.stop_asked = self.reload_asked = False
        self._problems, self._notifier, self._stopping = Problems(), Notifier(), threading.Event()
        self.sources = Sources(lambda: self._delivery.wake())
        self._loops, self._dashboard = Loops(self._problems, self._stopping), DashboardKeeper(web, self._problems)
        self._is_planned = False
        self._published: presence.Presence | None = None

    def run(self) -> None:
        """Until `stop_asked`. Bad configuration raises InputError."""
        self.config.state_dir.mkdir(parents=True, exist_ok=True)
        with presence.sole_daemon(self.config.state_dir), ExitStack() as started:
            access.share_own_files(self.config.state_dir)
            if database := self._open_when_possible():
                started.callback(database.close)
                self._start(database, started)
                while not self.stop_asked:
                    self._tick()
            self._notifier.stopping()

    def _open_when_possible(self) -> Database | None:
        """A locked database or a full disk is waited out. None if the daemon is stopped first."""
        while not self.stop_asked:
            try:
                database = open_database(self.config.state_dir, as_daemon=True)
            except StoreDamaged:
                raise
            except (StoreUnavailable, OSError) as error:
                if isinstance(error, OSError) and error.errno not in _NO_ROOM:
                    raise
                self._problems.note("database", f"{error}; waiting")
                self._notifier.status(f"Waiting: {error}")
                with suppress(OSError):
                    presence.publish(self.config.state_dir, presence.Presence(problems=self._problems.standing()))
                self._stopping.wait(1)
            else:
                self._problems.note("database", None)
                return database
        return None

    def _start(self, database: Database, started: ExitStack) -> None:
        """`started` stops the parts in the opposite order."""
        plan = self._plan = _Plan(self.config, database)
        self._delivery, self._trainer = Delivery(plan.station), Trainer(plan.pipeline)
        self._watch, self._schedule = Watch(self._delivery.tell), Schedule()
        # It stores predictions, so it must have ended before the database is closed.
        self._warming = started.enter_context(ThreadPoolExecutor(1, "warming"))
        for stop in (self._delivery.stop, self._dashboard.stop, self._schedule.stop, self._loops.join):
            started.callback(stop)
        for stop in (self.sources.stop, self._trainer.stop, self._stopping.set, lambda: self._plan.forwarder.stop()):
            started.callback(stop)
        self._use(plan)
        deadline = time.monotonic() + _LISTENING_SECONDS
        # Whatever arrives once the daemon is ready is live, and not taken for an old file.
        while self._any_source("starting") and time.monotonic() < deadline and not self.stop_asked:
            self._problems.attempt("status", self._publish)
            self._stopping.wait(0.02)
        self._loops.start("watch", self._look)
        self._loops.start("waiting sheets", self._judge_waiting)
        self._loops.start("corrections", lambda: self._plan.follow_abandoned())
        self._loops.start("retraining", self._trainer.run_due)
        self._loops.start("alert logs", AlertLogs(self.config.state_dir, database).write)
        self._problems.attempt("status", self._publish)
        log.info("ready%s", f"; the dashboard is at {self._dashboard.url}" if self._dashboard.url else "")
        self._notifier.ready()
        self.ready.set()

    def _use(self, plan: _Plan) -> None:
        self.sources.use(plan.pipeline)
        self._plan.forwarder.stop()
        plan.forwarder.start()
        self._is_planned = False
        self.config, self._plan, self._trainer.pipeline = plan.pipeline.config, plan, plan.pipeline
        self._chores = Chores(
            plan.station, self._problems, self._web.write_report if self._web else None, self._stopping
        )
        self._delivery.use(plan.senders)
        # Its errors are dropped: whatever is wrong with a model shows when a sheet needs it.
        self._warming.submit(plan.pipeline.standards.warm)
        self._dashboard.use(plan.station)

    def _tick(self) -> None:
        by_command = reloading.take(self.config.state_dir)
        if by_command or self.reload_asked:
            self.reload_asked = False
            self._notifier.reloading()
            self._notifier.feed_watchdog()
            if self._problems.attempt("reload", self._reload):
                log.info("the configuration was reloaded")
            # The old plan's models lie in cycles, and the command makes full collections rare.
            gc.collect()
            self._notifier.ready()
        self._check_database()
        if self._schedule.has_clock_jumped() or not self._is_planned:
            self._is_planned = self._problems.attempt("schedule", self._plan_schedule)
        self._dashboard.keep_up(self._plan.station)
        self._problems.attempt("workers", self.sources.revive)
        self._problems.attempt("status", self._publish)
        if by_command:
            reloading.answer(self.config.state_dir)
        if self._makes_progress():
            self._notifier.feed_watchdog()
        self._stopping.wait(_TICK_SECONDS)

    def _plan_schedule(self) -> None:
        self._schedule.clear()
        try:
            if self.config.heartbeat.url is not None:
                self._schedule.add("heartbeat", self._beat, datetime.now(UTC), self._plan.pulse.period)
            self._problems.note("heartbeat", None)
            self._chores.plan(self._schedule)
        finally:
            self._schedule.resume()

    def _check_database(self) -> None:
        """The daemon stops if its database is gone, or a newer qcd has migrated it. What waits is left in place."""
        database = self._plan.station.database
        try:
            database.check_file()
            with database.reading() as connection:
                database.check_revision(connection)
        except StoreLost as error:
            saved = rescue(database, datetime.now(UTC))
            problem = f"{error}; what qcd still had open is saved as {saved}" if saved else str(error)
            self._delivery.tell(Message("critical", "qcd has stopped: its database is gone", problem))
            raise StoreLost(problem) from None
        except StoreMigrated as error:
            raise InputError(str(error)) from None
        except StoreUnavailable:
            pass  # the sources report it

    def _reload(self) -> None:
        old = self._plan
        with ExitStack() as on_failure:
            try:
                config = self._read_config()
                if config.state_dir != self.config.state_dir:
                    raise InputError("a change of state_dir needs a restart")
                plan = _Plan(config, old.station.database)
                on_failure.callback(partial(self._use, old))
                self._use(plan)
            except InputError as error:
                raise InputError(f"keeping the old configuration: {error}") from None
            on_failure.pop_all()

    def _publish(self) -> None:
        channels = {f"channel {name}": failure for name, failure in self._delivery.failures().items()}
        problems = self._problems.standing() | channels
        if hub := self._plan.forwarder.state().problem:
            problems["hub"] = hub
        now = presence.Presence(os.getpid(), self._dashboard.url, self.sources.states(), problems)
        if now != self._published:
            states = [
                f"{name} is {'catching up' if each.catching_up else each.state}" for name, each in now.sources.items()
            ]
            self._notifier.status("; ".join([*states, *map(": ".join, problems.items())]) or "No source")
            presence.publish(self.config.state_dir, now)
            self._published = now

    def _any_source(self, *states: str) -> bool:
        return any(source.state in states for source in self.sources.states().values())

    def _makes_progress(self) -> bool:
        """Waiting for a locked database counts, since a restart would not help."""
        stuck = any(intake.is_stuck() for intake in self.sources.intakes.values())
        return not stuck and self._loops.seconds_since_turn("watch") < STUCK_SECONDS

    def _beat(self) -> float | None:
        """Not while something is wrong that could keep an alert from being raised or heard."""
        unwell = self._any_source("starting", "down") or _VITAL & self._problems.standing().keys()
        if unwell or self._delivery.failures() or not self._makes_progress():
            return schedule.TURN_SECONDS
        self._problems.note("heartbeat", failure := self._plan.pulse.beat())
        return heartbeat.RETRY_SECONDS if failure else None

    def _look(self) -> None:
        plan = self._plan
        self._watch.look(plan.station, self.sources.intakes, plan.forwarder.state())

    def _judge_waiting(self) -> None:
        pipeline = self._plan.pipeline
        # A sheet may be waiting for a file that is still in the queue.
        if not any(intake.busy for intake in self.sources.intakes.values()):
            for receipt in pipeline.settle():
                log.warning("%s", receipt)
            pipeline.end_quiet_jobs()
        for receipt in pipeline.judge_waiting_for_model():
            log.info("%s", receipt)
