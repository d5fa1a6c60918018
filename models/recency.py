"""Shin & Niv's Figure 3A as a hierarchical regression of an estimate on the latest values.

    estimate[t] = intercept + Σ weight[lag] × value[t - lag] + Normal(0, σ²)

Each person has their own σ and coefficients, and each coefficient is normal across people.
"""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from priorlens.models.likelihoods import Array


@dataclass(frozen=True)
class LagSums:
    """Each person's X'X (participant, term, term), X'y (participant, term), y'y and n."""

    xx: Array
    xy: Array
    yy: Array
    n: Array

    @classmethod
    def of(cls, design: Array, estimates: Array, participant: Array) -> "LagSums":
        """Sum rows of `design` (row, term) and `estimates` (row,), sorted by participant."""
        cuts = np.flatnonzero(np.diff(participant)) + 1
        people = zip(np.split(design, cuts), np.split(estimates, cuts), strict=True)
        sums = [(x.T @ x, x.T @ y, y @ y, y.size) for x, y in people]
        return cls(*map(np.array, zip(*sums, strict=True)))

    def squares(self, coefficients: Array) -> Array:
        """(participant,) the residual sum of squares, for arrays or tensors (participant, term)."""
        explained = (coefficients[:, None] * self.xx).sum(axis=2) - 2 * self.xy
        return (coefficients * explained).sum(axis=1) + self.yy


@dataclass(frozen=True)
class LagPriors:
    """In units of the values' SD: Normal means, half-normal spreads, inverse-gamma variances."""

    mean_sd: float = 1.0
    spread_sd: float = 0.25
    noise_shape: float = 0.5
    noise_rate: float = 1e-4


def recency_model(sums: LagSums, priors: LagPriors) -> pm.Model:
    """Build the model, with variables ``mean``, ``spread``, ``coefficient`` and ``variance``."""
    people, terms = sums.xy.shape
    with pm.Model(coords={"participant": np.arange(people), "term": np.arange(terms)}) as model:
        mean = pm.Normal("mean", 0, priors.mean_sd, dims="term")
        spread = pm.HalfNormal("spread", priors.spread_sd, dims="term", default_transform=None)
        coefficient = pm.Normal("coefficient", mean, spread, dims=("participant", "term"))
        variance = pm.InverseGamma(
            "variance",
            priors.noise_shape,
            priors.noise_rate,
            dims="participant",
            default_transform=None,
        )
        misfit = sums.squares(coefficient) / variance
        pm.Potential("estimates", -(sums.n * pt.log(2 * np.pi * variance) + misfit) / 2)
    return model
