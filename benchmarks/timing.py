"""Time a whole process, with its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PRIORLENS = str(Path(sys.executable).with_name("priorlens"))


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str


def run(*command, env=None):
    """Run a command to its end. The memory is the peak of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=env)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


@contextmanager
def empty_caches():
    """An environment with new compile caches: the first run in it is cold, later ones warm."""
    with tempfile.TemporaryDirectory() as folder:
        yield os.environ | {
            "PYTENSOR_FLAGS": f"base_compiledir={folder}",
            "NUMBA_CACHE_DIR": folder,
        }
