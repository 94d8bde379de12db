"""Every interface that users call, each in a process of its own.

python -m benchmarks
"""

import subprocess
import sys

for name in ("commands", "ingest", "daemon", "pages", "formats", "hub"):
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
