"""Makes the small database of this release that every later one must open. Its sheets are simulated.

python -m tests.operations.make_release_database
"""

import lzma
import tempfile
from pathlib import Path

from qcd.simulator import layouts
from qcd.simulator.press import Fault
from qcd.store.schema import REVISION
from tests.shop import Shop

RELEASES = Path(__file__).with_name("releases")


def fill(shop):
    """The smallest chart that trains, and strips of little more than the four ramps, keep the file small."""
    shop.json("train", shop.chart(patches=100), "--who", "manager")
    shop.configure(source="job_pattern = '^(\\d+)_'")
    bar = layouts.bar(4)
    shop.json("ingest", *(shop.export(name=f"4711_{pull}.txt", cmyk=bar) for pull in range(4)))
    shop.json("sheets", "ok", 2, "--who", "customer")
    shop.json("sheets", "void", 4, "--note", "measured wet", "--who", "operator")
    strips = [shop.export(Fault(tvi={"M": gain}), cmyk=layouts.strip()[:36]) for gain in (0, 0, 4.3, 8, 8, 8)]
    verdicts = [receipt["result"] for receipt in shop.json("ingest", *strips)]
    assert shop.json("retrain", "--who", "manager", "--from", *strips[3:])["event"] == "promoted"
    (alert,) = shop.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")
    shop.json("alerts", "acknowledge", alert, "--note", "washing the blanket", "--who", "operator")
    (shop.exports / "notes.txt").write_text("Not a measurement.\n")
    others = shop.json("ingest", shop.export(cmyk=layouts.strip()[:36], mode="M0"), shop.exports / "notes.txt")
    assert {*verdicts, *(receipt["result"] for receipt in others)} == {"pass", "warn", "fail", "held", "rejected"}


def main():
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        fill(shop)
        data = Path(shop.json("backup")["path"]).read_bytes()
    assert not any(str(place).encode() in data for place in (folder, RELEASES.parents[2]))
    RELEASES.mkdir(exist_ok=True)
    target = RELEASES / f"{REVISION}.db.xz"
    target.write_bytes(lzma.compress(data, preset=9))
    print(f"{target.name}: {target.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
