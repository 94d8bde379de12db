"""What the benchmarks of the installed command share: a trained pressroom, a stopwatch and a table."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qcd.layout import Floats
from qcd.simulator import layouts
from qcd.simulator.press import Press
from tests.shop import Shop

SIZES = (10, 72, 1_617, 16_000)

# A small process starts the command, since a child's peak memory is never less than its parent's was.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, file=open(sys.argv[1], "w"), flush=True)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def layout(patches: int) -> Floats:
    """None of them is the chart that the model is trained on."""
    return layouts.strip()[:patches] if patches <= 72 else layouts.chart(patches, seed=patches)


@contextmanager
def trained_shop() -> Iterator[Shop]:
    """With the default settings and dashboard, a press with real noise, and a model from 1,617 patches."""
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        shop.press = Press(seed=7)
        shop.configure(web='listen = "127.0.0.1:0"')
        shop.run("train", shop.chart(patches=1_617), check=True)
        yield shop


def seconds(command: Sequence[object]) -> float:
    """A whole process's wall time."""
    words = [shutil.which(str(command[0])), *command[1:]]
    start = time.perf_counter()
    result = subprocess.run(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    taken = time.perf_counter() - start
    # 1 and 3 are verdicts and states; 2 and a traceback are failures, which must not be timed.
    assert result.returncode in (0, 1, 3) and b"Traceback" not in result.stderr, (command, result.stderr)
    return taken


def run(command: Sequence[object]) -> tuple[float, float]:
    """Wall time, and peak memory in MB. The meter adds a millisecond, so it is not for a peer's short runs."""
    with tempfile.NamedTemporaryFile() as figures:
        seconds([sys.executable, "-S", "-c", _METER, figures.name, *command])
        taken, memory = map(float, figures.read().split())
    return taken, memory


def median_seconds(command: Sequence[object], runs: int = 7) -> float:
    return statistics.median(seconds(command) for _ in range(runs))


def qcd(shop: Shop, *arguments: object) -> list[object]:
    return [Path(sys.executable).with_name("qcd"), "--config", shop.config_path, *arguments]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
