"""The six models of `fit_sparsity` in Bambi. Prints each one's least ESS and sampling time."""

import json
import sys

import arviz as az
import bambi as bmb
import pandas as pd

path, sampler = sys.argv[1:]
data = pd.read_csv(path)
data["outcome"], data["bias"] = data.estimate - data.guess, data.estimate - data.true_mean
for name in ("outcome", "bias", "guess"):
    data[name] = (data[name] - data[name].mean()) / data[name].std()
data["cell"] = data.experiment + data.condition
data["high"] = (data.condition == "sparse_high") - 0.5
data["interaction"] = data.high * ((data.domain == "social") - 0.5)

wide = bmb.Prior("Normal", mu=0, sigma=5)
# Bambi cannot tie a prior's scale to sigma, which is about 1 here.
cauchy = bmb.Prior("Cauchy", alpha=0, beta=0.5**0.5)
varying = bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfNormal", sigma=0.5))
one_sigma = {"sigma": bmb.Prior("LogNormal", mu=0, sigma=1.5)}
cell_sigmas = {"sigma": {"cell": bmb.Prior("Normal", mu=0, sigma=1.5)}}
MODELS = {
    "comparison": (["outcome ~ 0 + cell", "sigma ~ 0 + cell"], {"cell": wide} | cell_sigmas),
    "pooled": (
        ["outcome ~ 0 + experiment + high + (0 + high | experiment)", "sigma ~ 0 + cell"],
        {"experiment": wide, "high": wide, "high|experiment": varying} | cell_sigmas,
    ),
    "bias": (["bias ~ 0 + cell", "sigma ~ 0 + cell"], {"cell": wide} | cell_sigmas),
    "effect": (
        ["outcome ~ 0 + experiment + high"],
        {"experiment": wide, "high": cauchy} | one_sigma,
    ),
    "domain": (
        ["outcome ~ 0 + experiment + high + interaction"],
        {"experiment": wide, "high": wide, "interaction": cauchy} | one_sigma,
    ),
    "guess": (
        ["guess ~ 0 + domain + (1 | experiment)"],
        {"domain": wide, "1|experiment": varying} | one_sigma,
    ),
}
fits = {}
for name, (formulas, priors) in MODELS.items():
    trace = bmb.Model(bmb.Formula(*formulas), data, priors=priors).fit(
        draws=1000, tune=250, chains=4, inference_method=sampler, random_seed=0, progressbar=False
    )
    least_ess = az.summary(trace)["ess_bulk"].astype(float).min()
    fits[name] = float(least_ess), trace["posterior"].attrs["sampling_time"]
print(json.dumps(fits))
