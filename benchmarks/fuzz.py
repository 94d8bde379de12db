"""Feed each file reader damaged files. Anything but a sound reading or a FormatError is a finding.

python -m benchmarks.fuzz [--seconds 120] [--seed 0] [READER...]
"""

import argparse
import faulthandler
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from io import BytesIO
from zipfile import ZipFile

import numpy as np

from qcd import formats
from qcd.sheet import Reading
from tests.formats import samples

HANG_SECONDS = 20
TOKENS = [
    *b'" "" , ; # % . - < > & </ NaN inf 1e999 -0 0 [ null 99999999999999999999999 12:00+99 1/2/3 M2'.split(),
    *b"BEGIN_DATA END_DATA BEGIN_DATA_FORMAT END_DATA_FORMAT NUMBER_OF_SETS CREATED CTI1 SPECTRAL_NM".split(),
    *b"SPECTRAL_DEC SPEC_383 LAB_L XYZ_X RGB_R CMYK_K Mode Date Object ColorCIELab ColorRGB".split(),
    *b"7CLR_1 CMYKOG_O Orange ZONE Key MaxRange SpotColor XFD1048576".split(),
    *(b"", b" ", b"\t", b"\n", b"\r", b"\0", b"\xff\xfe", "²٣\u2028".encode()),
]
WORD = re.compile(rb"[\w.:+-]+")


def mutate(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        start = rng.randint(0, len(data))
        end = start + rng.choice((0, 1, 1, 4, 40, 400))
        kind = rng.randrange(7)
        if kind < 3 and (word := WORD.search(data, start)):
            start, end = word.span()
        if kind == 0:
            data = data.replace(data[start:end] or b"0", rng.choice(TOKENS))
        elif kind in (1, 2, 3):
            data = data[:start] + rng.choice(TOKENS) * rng.choice((1, 1, 1, 2, 2000)) + data[end:]
        elif kind == 4:
            data = data[:start] + rng.randbytes(end - start) + data[end:]
        elif kind == 5:
            lines = data.split(b"\n")
            moved = rng.choice(lines) if rng.random() < 0.5 else lines.pop(rng.randrange(len(lines)))
            lines.insert(rng.randint(0, len(lines)), moved)
            data = b"\n".join(lines)
        else:
            data = data[:start] + data[rng.choice((end, len(data))) :]
    return data


def mutate_workbook(data: bytes, rng: random.Random) -> bytes:
    """Mostly inside the zip, since its checksums would otherwise stop nearly everything."""
    if rng.random() < 0.2:
        return mutate(data, rng)
    file = BytesIO()
    with ZipFile(BytesIO(data)) as source, ZipFile(file, "w") as target:
        chosen = rng.choice(source.namelist() + ["xl/worksheets/sheet1.xml"] * 9)
        for name in source.namelist():
            target.writestr(name, mutate(source.read(name), rng) if name == chosen else source.read(name))
    return file.getvalue()


def readers() -> dict[str, tuple[list[bytes], Callable[[bytes, random.Random], bytes]]]:
    chart = samples.chart(4, bands=samples.BANDS[::3])
    fine = samples.chart(2, bands=np.linspace(380, 730, 106))
    pairs = samples.cgats(["SPECTRAL_NM", "SPECTRAL_DEC"] * 2, [["400", "0,5", "410", "0,6"]] * 2)
    dated = ["LGOROWLENGTH 2", 'CREATED "11/14/2014" # Time: 16:45', "ILLUMINANT D50"]
    xyz = samples.cgats([*samples.CMYK_FIELDS, "XYZ_X", "XYZ_Y", "XYZ_Z"], [["50"] * 7] * 2, dated)
    export, ti3, mxf = samples.i1profiler(chart), samples.ti3(chart), samples.mxf(chart, ("M0", "M2"))
    by_mode = "Job: 1\nID;Mode;Date;L*;a*;b*\n1;M0;25.3.2024 9:00;50,1;1;2\n1;M1;25.3.2024 9:00;50,2;1;2\n"
    lab = samples.cxf_values("ColorCIELab", "LAB", (50, 1, 2))
    plain = samples.cxf([samples.cxf_object("Trial", "A1", f"<cc:ColorValues>{lab}</cc:ColorValues>")] * 2)
    names = ["LGOMCCHANNEL01 \"InkName = 'Gold'\"", 'PROCESSCOLOR_ID "2 2 Black"', "MAX_DEVICE_VALUE 255"]
    inks = samples.cgats(["ZONE", "2CLR_1", "2CLR_2", "LAB_L", "LAB_A", "LAB_B"], [["1", "255", *"0500"]] * 5, names)
    bar = "Name,Side,K,House Green,L,a,b\n" + "A,back,100,0,20,0,0\nB,,0,100,50,-60,20\nGold,,,,60,5,40\n" * 4
    spots = formats.write_pulls([formats.Pull("1", formats.read(bar.encode())[0])], ".cxf").decode()
    texts = {
        "CGATS": [export, ti3, samples.ti3(fine), pairs, xyz, export + export.replace("=M1", "=M2"), inks],
        "tables": [samples.table(chart), samples.table(chart, "\t"), by_mode, bar],
        "CxF3": [mxf, plain, spots],
    }
    return {name: ([text.encode() for text in seeds], mutate) for name, seeds in texts.items()} | {
        "xlsx": ([samples.xlsx(chart)], mutate_workbook),
        "ICC": ([samples.profile(samples.targ_tag(ti3)), samples.profile(samples.cxf_tag(mxf))], mutate),
    }


def damaged_files(reader: str, seed: int) -> Iterator[bytes]:
    seeds, damage = readers()[reader]
    rng = random.Random(seed)
    while True:
        yield damage(rng.choice(seeds), rng)


def require_sound(reading: Reading) -> None:
    assert reading.ids
    assert reading.measured_at is None or reading.measured_at.utcoffset() is not None
    for values in (reading.tones, reading.spectra, reading.lab, reading.zones, reading.sides, reading.grid):
        assert values is None or len(values) == len(reading.ids)
    for values in (reading.spectra, reading.lab):
        assert values is None or reading.unfit or np.isfinite(values).all()
    if reading.tones is not None and not reading.unfit:
        assert reading.tones.shape[1] == len(set(reading.inks))
        assert (np.isfinite(reading.tones).all(axis=1) | np.isnan(reading.tones).all(axis=1)).all()
        formats.placed(reading, keys=23, reverse=True)
    if reading.spectra is not None:
        assert reading.wavelengths is not None and reading.wavelengths.shape == reading.spectra.shape[1:]
        assert (np.diff(reading.wavelengths) > 0).all()


def outcome(data: bytes) -> str:
    """Whether the file was read or refused. Raises on a finding."""
    with warnings.catch_warnings(action="error"):
        try:
            readings, result = formats.read(data), "read"
            assert readings
        except formats.FormatError as error:
            readings, result = error.readings, "refused"
            assert len(str(error).splitlines()) == 1 and len(str(error)) < 400
    for reading in readings:
        require_sound(reading)
    return result


def fuzz(reader: str, seconds: float, seed: int) -> int:
    counts: Counter[str] = Counter()
    slowest, deadline = 0.0, time.process_time() + seconds
    for data in damaged_files(reader, seed):
        if (start := time.process_time()) > deadline:
            break
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            counts[outcome(data)] += 1
        except Exception:
            counts["findings"] += 1
            if counts["findings"] <= 3:
                keep_finding(data)
        slowest = max(slowest, time.process_time() - start)
    faulthandler.cancel_dump_traceback_later()
    figures = " | ".join(f"{counts[key]:,}" for key in ("read", "refused", "findings"))
    print(f"| {reader} | {figures} | {slowest * 1e3:.0f} |", flush=True)
    return counts["findings"]


def keep_finding(data: bytes) -> None:
    with tempfile.NamedTemporaryFile(prefix="qcd-fuzz-", delete=False) as file:
        file.write(data)
    print(f"{file.name}:\n{traceback.format_exc(limit=-3)}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(readers()))
    parser.add_argument("--seconds", type=float, default=120, help="CPU time for each reader")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Reader | Read | Refused | Findings | Slowest, ms |\n|---|--:|--:|--:|--:|")
    findings = sum(fuzz(reader, options.seconds, options.seed) for reader in options.readers or readers())
    sys.exit(1 if findings else 0)


if __name__ == "__main__":
    main()
