"""Time every feature, as a command and as a Python call, and print the manual's table.

    python benchmarks/suite.py [PART ...]

The parts are the analyses' names, `real` (other people's files, from a folder `shared` beside
the checkout), `other` (the commands without input) and `limits`. By default all but the last run.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import PRIORLENS, empty_caches, run

SHARED = Path(__file__).parents[2] / "shared" / "data"
# Participants in a small study, a typical one, and ten times that. Then files and options.
ANALYSES = {
    "simplicity": ((1, 5, 50), "responses.csv", {"stimuli": "{}/stimuli.csv"}),
    "causes": ((20, 808, 8080), "sequences.csv", {"range": (1, 500)}),
    "sparsity": ((76, 808, 8080), "estimates.csv", {}),
    "observers": ((4, 20, 200), "estimates.csv", {"range": (1, 100)}),
    "tracking": ((4, 20, 200), "estimates.csv", {"range": (1, 100)}),
    "conditioning": ((4, 20, 200), "trials.csv", {}),
}
DRAWINGS = "{0}/drawn_functions/responses.dat --columns participant,trial,x,y"
REAL = {
    "simplicity": DRAWINGS,
    "simplicity --stimuli": DRAWINGS + " --stimuli {0}/drawn_functions/stimuli.dat",
    "simplicity --method carlin-chib": DRAWINGS + " --method carlin-chib",
    "tracking": "{0}/running_average.csv --columns "
    "participant=pid,sequence=trial,trial=observation,estimate=response",
    "conditioning": "{0}/extinction.csv --columns participant=subID",
}
OTHER = (
    "--help",
    "bf --t 2.7 --n1 34 --n2 42",
    "simulate",
    "demo",
    "replicate",
    "power sparsity --effect 0.3",
    "power order",
    "power simplicity",
    "calibrate collapsed",
)
# A first fit, on other data, pays for imports and compiling.
SECOND_FIT = """
import ast, sys, time
from priorlens import analyses
fit = getattr(analyses, f"fit_{sys.argv[1]}")
for source, options in map(ast.literal_eval, sys.argv[2:]):
    start = time.perf_counter()
    fit(source, **options)
print(time.perf_counter() - start)
"""


def row(name, size, cold, warm, python=None):
    times = cold and cold.seconds, warm.seconds, python
    cells = ["" if time is None else f"{time:.{(time < 1) + (time < 10)}f}" for time in times]
    print(f"| `{name}` | {size} | {' | '.join(cells)} | {warm.megabytes:,.0f} |", flush=True)


def command(*words, env):
    with tempfile.TemporaryDirectory() as out:
        writes = words[0] not in ("--help", "bf")
        return run(PRIORLENS, *words, *(["--out", out] if writes else []), env=env)


def simulated(name, participants, folder, seed=21):
    """The command's words, and the Python call's arguments, for a new simulated study."""
    _, file, options = ANALYSES[name]
    place = Path(folder, f"{participants}-{seed}")
    run(PRIORLENS, "simulate", name, "--participants", participants, "--seed", seed, "--out", place)
    options = {k: v.format(place) if isinstance(v, str) else v for k, v in options.items()}
    words = [name, place / file]
    for option, value in options.items():
        words += [f"--{option}", *([value] if isinstance(value, str) else value)]
    arguments = {key.replace("range", "value_range"): value for key, value in options.items()}
    return words, repr((str(place / file), arguments))


def analysis(name):
    small, typical, large = ANALYSES[name][0]
    with tempfile.TemporaryDirectory() as folder, empty_caches() as env:
        _, first = simulated(name, small, folder, seed=22)
        for size in typical, small, large:
            words, second = simulated(name, size, folder)
            cold = command(*words, env=env) if size == typical else None
            warm = command(*words, env=env)
            python = None
            if size != large:
                done = run(sys.executable, "-c", SECOND_FIT, name, first, second, env=env)
                python = float(done.output)
            row(name, f"{size:,}", cold, warm, python)


def real():
    for name, words in REAL.items():
        with empty_caches() as env:
            words = name.split()[0], *(word.format(SHARED) for word in words.split())
            row(name, "real", command(*words, env=env), command(*words, env=env))


def other():
    for words in OTHER:
        with empty_caches() as env:
            cold = command(words, env=env) if words == "demo" else None  # no other compiles
            row(words, "", cold, command(*words.split(), env=env))


def limits():
    for name, size in ("causes", 10_000), ("simplicity", 1_000):
        with tempfile.TemporaryDirectory() as folder:
            words = simulated(name, size, folder)[0]
            words = words[:2] if name == "simplicity" else words  # without the stimuli
            row(name, f"{size:,}", None, command(*words, env=None))


if __name__ == "__main__":
    print("| Command | Participants | Cold, s | Warm, s | Python, s | Peak MB |")
    print("| --- | --- | --- | --- | --- | --- |")
    parts = {name: partial(analysis, name) for name in ANALYSES} | {"real": real, "other": other}
    for part in sys.argv[1:] or parts:
        (parts | {"limits": limits})[part]()
