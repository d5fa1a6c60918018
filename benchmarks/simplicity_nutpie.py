"""The peer for the collapsed method: closed-form evidence, and nutpie on the Dirichlet.

Usage: python benchmarks/simplicity_nutpie.py RESPONSES.csv DRAWS

It is written as an expert would for one x grid, with a fixed g-prior. It prints the median
effective sample size of the degree priors.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats

rows = pd.read_csv(sys.argv[1]).sort_values(["participant", "trial", "x"])
x = np.unique(rows["x"])
n, g = len(x), 500
y = rows["y"].to_numpy().reshape(-1, n)
who, names = pd.factorize(rows["participant"].to_numpy()[::n])
y = y - y.mean(axis=1, keepdims=True)
explained = np.cumsum((y @ np.linalg.qr(np.vander(x, 7, increasing=True))[0]) ** 2, axis=1)
r2 = explained / (y**2).sum(axis=1, keepdims=True)
log_evidence = (n - 1 - np.arange(7)) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * (1 - r2))
evidence = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))

with pm.Model():
    p = pm.Dirichlet("p", np.ones((len(names), 7)))
    pm.Potential("evidence", pt.log((p[who] * evidence).sum(axis=1)).sum())
    trace = pm.sample(
        int(sys.argv[2]),
        tune=200,
        chains=4,
        nuts_sampler="nutpie",
        random_seed=0,
        quiet=True,
        compute_convergence_checks=False,
    )
print(np.median(array_stats.ess(trace.posterior["p"].to_numpy(), 0, 1)))
