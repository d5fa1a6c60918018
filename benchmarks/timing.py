"""Time a whole process, with its peak memory."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PRIORLENS = str(Path(sys.executable).with_name("priorlens"))
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - start
print(f"\\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}")
"""


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str


def run(*command, env=None):
    """Run a command to its end. The memory is the peak of its largest process."""
    # A child's recorded peak starts at its parent's size, so a small launcher stands between.
    launch = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, stdout=subprocess.PIPE, text=True, env=env, check=True)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Run(*map(float, figures.split()), output)


@contextmanager
def empty_caches():
    """An environment with new compile caches: the first run in it is cold, later ones warm."""
    with tempfile.TemporaryDirectory() as folder:
        yield os.environ | {
            "PYTENSOR_FLAGS": f"base_compiledir={folder}",
            "NUMBA_CACHE_DIR": folder,
        }
