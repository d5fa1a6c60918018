"""Time both samplers against their peers, on 5 × 108 simulated trials.

Usage: python benchmarks/simplicity.py [JAGS_BASELINE.R]

The JAGS script takes a responses file, and prints effective draws per second of sampling.
"""

import sys
import tempfile
from pathlib import Path

from timing import empty_caches, run

from priorlens.analyses import fit_simplicity
from priorlens.models import simulate_function_task

OURS = """
import sys
from priorlens.analyses import fit_simplicity
print(fit_simplicity(sys.argv[1], draws=int(sys.argv[2])).degree_priors["ess_bulk"].median())
"""
PEER = Path(__file__).with_name("simplicity_nutpie.py")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "responses.csv")
    simulate_function_task(seed=11).responses.to_csv(path, index=False)

    if len(sys.argv) > 1:
        jags = float(run("Rscript", sys.argv[1], path).output)
        for cores in (1, 2):
            fit = fit_simplicity(path, method="carlin-chib", cores=cores)
            seconds = fit.data["posterior"].attrs["sampling_time"]
            rate = fit.degree_priors["ess_bulk"].median() / seconds
            print(
                f"Carlin–Chib, {cores} cores: {rate:.0f}/s; JAGS {jags:.1f}/s; {rate / jags:.0f}×"
            )

    # Each gets the fewest draws a chain, in fifties, that reach 1,000 effective draws.
    times = {}
    for name, command in {"priorlens": ("-c", OURS), "nutpie": (PEER,)}.items():
        draws = 100
        while float(run(sys.executable, *command, path, draws).output) < 1000:
            draws += 50
        with empty_caches() as env:
            runs = [run(sys.executable, *command, path, draws, env=env) for _ in range(4)]
        times[name] = runs[0].seconds, min(r.seconds for r in runs[1:])
        print(f"{name}: {draws} draws, cold {times[name][0]:.1f} s, warm {times[name][1]:.1f} s")
    for index, state in enumerate(("cold", "warm")):
        print(f"Collapsed, {state}: {times['nutpie'][index] / times['priorlens'][index]:.1f}×")
