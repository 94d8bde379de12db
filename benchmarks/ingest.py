"""`qcd ingest` for each sheet, start-up included, beside ArgyllCMS's `colverify -k -i D50` on the same patches.

Without `-i D50`, colverify reads ready-made colour columns and never touches the spectra. Both are shown.

python -m benchmarks.ingest
"""

import shutil
from collections.abc import Iterator

from benchmarks import bench
from qcd import formats
from tests.shop import Shop

# Patches, and how many such sheets.
RUNS = ((10, 2_000), (72, 200), (72, 2_000), (1_617, 100), (1_617, 1_000), (16_000, 30))


def rows(trained: Shop) -> Iterator[tuple[str, ...]]:
    for patches, count in RUNS:
        shop = Shop(trained.folder / "ingest").copy_state(trained)
        shop.press, cmyk = trained.press, bench.layout(patches)
        shop.write(trained.press.chart(cmyk), "aim.txt", shop.folder)
        # Everything on: an aim, a limit set and jobs, beside the diagnosis and trends.
        shop.configure(condition='aim = "aim.txt"\nlimits = "iso12647-2"', source="job_pattern = '^(job\\d+)'")
        for number in range(count):
            shop.export(name=f"job{number // 50}_{number}.txt", cmyk=cmyk)
        pair = [shop.folder / name for name in ("reference.ti3", "measured.ti3")]
        for path in pair:
            path.write_bytes(formats.write_ti3(shop.reading(cmyk=cmyk)))
        database = shop.state / "qcd.db"
        empty = database.stat().st_size
        seconds, memory = bench.run(bench.qcd(shop, "ingest", shop.exports))
        assert shop.column("SELECT count(*) FROM drift WHERE verdict != 'held'")[0] >= 0.99 * count
        ours, repeats = seconds / count, 21 if patches < 5000 else 3
        theirs, bare = (
            bench.median_seconds(["colverify", "-k", *more, *pair], repeats) for more in (["-i", "D50"], [])
        )
        disk = (database.stat().st_size - empty) / count
        yield (
            f"{count:,} of {patches:,} patches",
            *(f"{each * 1e3:,.1f}" for each in (ours, theirs, bare)),
            f"{theirs / ours:.1f}",
            f"{memory:.0f}",
            f"{disk / 1e3:,.1f}",
        )
        shutil.rmtree(shop.folder)


def main() -> None:
    if not shutil.which("colverify"):
        raise SystemExit("This benchmark needs ArgyllCMS's colverify.")
    with bench.trained_shop() as shop:
        bench.table(
            (
                "Sheets",
                "qcd, ms each",
                "colverify, ms",
                "Without spectra, ms",
                "Times as fast",
                "Peak MB",
                "Disk, kB each",
            ),
            rows(shop),
        )


if __name__ == "__main__":
    main()
