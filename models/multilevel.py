"""The one multilevel regression of which every sparsity model is a special case.

    outcome     ~ Normal(fixed · coefficient + varying · effect + tested · contrast, sigma[group])
    coefficient ~ Normal(0, 5)
    effect      ~ Normal(population · coefficient, heterogeneity),  heterogeneity ~ HalfNormal(½)
    contrast    ~ Cauchy(0, cauchy_scale · sigma)
    log sigma   ~ Normal(0, 1.5)

A model leaves a part out by giving its matrix no columns. The graph is then still the same, so a
whole analysis compiles once, and compiling costs more than sampling here.

The priors are in units of the outcome's rough `scale`, about its rough `centre`, so results do not
depend on the units of measurement. Variables named ``*_z`` are in those units.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

MEAN_PRIOR_SD = 5.0
LOG_SIGMA_PRIOR_SD = 1.5
HETEROGENEITY_PRIOR_SD = 0.5


@dataclass(frozen=True)
class Hierarchy:
    """Effects that vary between experiments."""

    varying: np.ndarray  # (row, effect)
    population: np.ndarray  # (effect, coefficient): a 1 at the coefficient it varies around
    # Each effect's estimate from its own data, and that estimate's variance: (effect,), in z
    # units. They only steer the sampler.
    rough_estimate: np.ndarray
    rough_variance: np.ndarray


class Parameters(NamedTuple):
    """The regression's vectors, in the outcome's own units but measured from its centre."""

    centre: Any
    coefficient: Any
    effect: Any
    heterogeneity: Any
    contrast: Any
    sigma: Any


def _steered_normal(name: str, mean: Any, sd: Any, shift: Any, stretch: Any) -> Any:
    """Return a Normal(mean, sd) vector that NUTS explores in units of its rough posterior.

    A centred hierarchy has a funnel when the groups agree, and a non-centred one when they
    differ. Measuring from the rough posterior removes both. The shift and stretch cancel, so the
    prior is exact however rough they are.
    """
    offset = pm.Normal(f"{name}_offset", (mean - shift) / stretch, sd / stretch, dims=name)
    return shift + stretch * offset


def add_regression(
    outcome: np.ndarray,
    row: np.ndarray,
    group: np.ndarray,
    fixed: np.ndarray,
    *,
    centre: float,
    scale: float,
    hierarchy: Hierarchy | None = None,
    tested: np.ndarray | None = None,
    cauchy_scale: float = 1.0,
    robust: bool = False,
) -> Parameters:
    """Add the regression to the current model.

    Parameters
    ----------
    outcome : (participant,)
    row : (participant,)
        Each participant's row of the design. People in one cell share a row.
    group : (row,)
        Which sigma each row has.
    fixed : (row, coefficient)
    tested : (row,), optional
        The predictor with the Cauchy prior, for a model with one sigma.
    robust
        Use a Student-t likelihood, whose scale is then sigma.
    """
    n_rows, n_coefficients = fixed.shape
    none = np.empty(0)
    h = hierarchy or Hierarchy(np.empty((n_rows, 0)), np.empty((0, n_coefficients)), none, none)
    tested = np.empty((n_rows, 0)) if tested is None else tested[:, None]
    lengths = {
        "participant": len(outcome),
        "coefficient": n_coefficients,
        "effect": len(h.population),
        "spread": int(hierarchy is not None),
        "tested": tested.shape[1],
        "group": int(group.max()) + 1,
    }
    for name, length in lengths.items():
        pm.modelcontext(None).add_coord(name, length=length)

    def data(name: str, values: Any, dtype: type = float) -> Any:
        return pm.Data(f"{name}_data", np.array(values, dtype=dtype, order="C"))

    centre, scale = data("centre", centre), data("scale", scale)
    sigma_z = pt.exp(pm.Normal("log_sigma_z", 0, LOG_SIGMA_PRIOR_SD, dims="group"))
    spread_z = pm.HalfNormal("heterogeneity_z", HETEROGENEITY_PRIOR_SD, dims="spread").sum()
    contrast_z = pm.Cauchy(
        "contrast_z", 0, data("cauchy", cauchy_scale) * sigma_z.sum(), dims="tested"
    )

    # A coefficient that effects vary around is roughly their precision-weighted mean.
    members, precision = h.population.sum(axis=0), (1 / h.rough_variance) @ h.population
    variance = 1 / np.where(members, precision, 1)
    shift = data("shift", variance * ((h.rough_estimate / h.rough_variance) @ h.population))
    share = data("share", (members > 0) / np.maximum(members, 1))
    stretch = pt.sqrt(data("variance", variance) + share * spread_z**2)
    coefficient_z = _steered_normal("coefficient", 0, MEAN_PRIOR_SD, shift, stretch)

    # An effect is roughly its own estimate, shrunk towards the population.
    expected = data("population", h.population) @ coefficient_z
    noise = data("rough_variance", h.rough_variance)
    weight = spread_z**2 / (spread_z**2 + noise)
    shift = expected + weight * (data("rough_estimate", h.rough_estimate) - expected)
    effect_z = _steered_normal("effect", expected, spread_z, shift, pt.sqrt(weight * noise))

    mean_z = (
        data("fixed", fixed) @ coefficient_z
        + data("varying", h.varying) @ effect_z
        + data("tested", tested) @ contrast_z
    )
    likelihood = {
        "mu": (centre + scale * mean_z)[data("row", row, int)],
        "sigma": (scale * sigma_z)[data("group", group[row], int)],
        "observed": data("outcome", outcome),
        "dims": "participant",
    }
    if robust:
        # This prior allows both heavy tails and near-normality.
        pm.StudentT("outcome", nu=pm.Gamma("nu", 2, 0.1), **likelihood)
    else:
        pm.Normal("outcome", **likelihood)
    vectors = coefficient_z, effect_z, spread_z, contrast_z, sigma_z
    return Parameters(centre, *(scale * vector for vector in vectors))
