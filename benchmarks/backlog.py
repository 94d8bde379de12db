"""From a live failing strip to its alert, while a first start works through a backlog of many conditions.

python -m benchmarks.backlog [FILES]
"""

import os
import re
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks import bench
from qcd import formats
from qcd.host import presence
from qcd.simulator.press import Fault
from tests.shop import Shop, wait_for

CONDITIONS, FILES, STRIPS = 50, 50_000, 10
_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_LAST_VALUE = re.compile(rb"\t[\d.]+(?=\s+END_DATA\s*$)")


def prepare(shop: Shop, files: int) -> None:
    names = [f"paper{number}" for number in range(CONDITIONS)]
    routes = ", ".join(f'{{ subfolder = "{name}", condition = "{name}" }}' for name in names)
    tables = "".join(f'[conditions.{name}]\nretraining = {{ mode = "off" }}\n' for name in names)
    shop.configure(tables, source=f"routes = [{routes}]", web='listen = "127.0.0.1:0"')
    for number, name in enumerate(names):
        shop.invoke("train", shop.chart(Fault(paper_b=number / 10 - 2.5), patches=150), "--condition", name)
    # Simulating every pull would take longer than the benchmark, so each gets its own time and one value of its own.
    pulls = [formats.write_cgats(shop.reading(Fault(paper_b=number / 10 - 2.5))) for number in range(CONDITIONS)]
    for number in range(files):
        turn, paper = divmod(number, CONDITIONS)
        shop.clock += timedelta(minutes=1)
        data, count = _TIME.subn(f"{shop.clock:%Y-%m-%dT%H:%M:%S}".encode(), pulls[paper], 1)
        data, rows = _LAST_VALUE.subn(b"\t%.4f" % (0.02 + turn / 10_000), data, 1)
        assert count == rows == 1
        (path := shop.exports / names[paper] / f"pull-{number}.txt").parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (shop.clock.timestamp(),) * 2)


def seconds_to_alert(shop: Shop, daemon: psutil.Process, number: int) -> tuple[float, float]:
    """Each in a condition of its own, and of a layout that qcd has not met. By the clock, and the daemon's CPU."""
    condition, log = f"paper{number}", shop.state / "alerts.jsonl"
    reading = shop.reading(Fault(tvi={"M": 12}), bench.layout(72)[: 71 - number], measured_at=datetime.now(UTC))
    with log.open("rb") as events:
        events.seek(0, os.SEEK_END)
        path, start, text = shop.write(reading, f"live-{number}.txt", shop.exports / condition), time.monotonic(), b""
        cpu = sum(daemon.cpu_times()[:2])
        while path.name.encode() not in text:
            assert time.monotonic() - start < 600, "no alert came"
            time.sleep(0.005)
            text += events.read()
    return time.monotonic() - start, sum(daemon.cpu_times()[:2]) - cpu


def left(shop: Shop) -> int:
    daemon = presence.look(shop.state)
    return daemon.sources["isis"].catching_up if daemon and daemon.sources else 0


def main() -> None:
    files, rows = int(sys.argv[1]) if len(sys.argv) > 1 else FILES, []
    with tempfile.TemporaryDirectory() as folder:
        prepare(shop := Shop(Path(folder)), files)
        with shop.daemon(wait=False) as process:
            daemon = psutil.Process(process.pid)
            for phase, (stage, limit) in enumerate((("their dates are read", files + 1), ("they are stored", files))):
                wait_for(lambda limit=limit: 0 < left(shop) < limit, 3600)
                taken = [seconds_to_alert(shop, daemon, phase * STRIPS + number) for number in range(STRIPS)]
                figures = [f"{statistics.median(each):.2f} / {max(each):.2f} s" for each in zip(*taken, strict=True)]
                rows.append((f"While {stage}", *figures, f"{left(shop):,}"))
    bench.table((f"Median / slowest, with {files:,} old files", "Clock", "CPU", "Files left"), rows)


if __name__ == "__main__":
    main()
