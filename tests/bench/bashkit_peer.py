"""bashkit's own package. It runs each line of input in a new shell, and prints the seconds that this took."""

import sys
import time
from pathlib import Path

from bashkit import Bash

for line in sys.stdin:
    started = time.perf_counter()
    result = Bash(files={"/work/short.py": Path("short.py").read_text()}).execute_sync(f"cd /work; {line}")
    print(time.perf_counter() - started, flush=True)
    assert result.stdout == "2\n", result
