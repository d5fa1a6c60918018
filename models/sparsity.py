"""PyMC models for comparing sparsity conditions, with one outcome per participant.

Each is a design for `multilevel.add_regression`, which states the priors, with named quantities in
the outcome's own units. Each takes the outcome's rough `centre` and `scale`, to which the priors
refer. Condition 0 is always subtracted from condition 1.
"""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from priorlens.models.multilevel import Hierarchy, add_regression

CELLS = ("experiment", "condition")


def two_conditions_model(
    outcome: np.ndarray,
    condition: np.ndarray,
    experiment: np.ndarray,
    *,
    conditions: Sequence[str],
    experiments: Sequence[str],
    centre: float,
    scale: float,
    robust: bool = False,
) -> pm.Model:
    """Compare two conditions with unequal variances, in each experiment separately.

        outcome ~ Normal(mean[experiment, condition], sigma[experiment, condition])

    `effect_size` is `difference` over the root mean square of the two sigmas (Kruschke, 2013).

    Parameters
    ----------
    outcome : (participant,)
    condition, experiment : (participant,)
        Positions in `conditions`, of which there are two, and in `experiments`.
    robust
        Use a Student-t likelihood, whose scale is then `sigma`.
    """
    cell, cells = 2 * experiment + condition, np.arange(2 * len(experiments))
    with pm.Model(coords={"experiment": experiments, "condition": conditions}) as model:
        fit = add_regression(
            outcome, cell, cells, np.eye(len(cells)), centre=centre, scale=scale, robust=robust
        )
        mean = pm.Deterministic("mean", fit.centre + fit.coefficient.reshape((-1, 2)), dims=CELLS)
        sigma = pm.Deterministic("sigma", fit.sigma.reshape((-1, 2)), dims=CELLS)
        difference = pm.Deterministic("difference", mean[:, 1] - mean[:, 0], dims="experiment")
        typical_sigma = pt.sqrt((sigma[:, 0] ** 2 + sigma[:, 1] ** 2) / 2)
        pm.Deterministic("effect_size", difference / typical_sigma, dims="experiment")
    return model


def contrast_model(
    outcome: np.ndarray,
    predictor: np.ndarray,
    nuisance: np.ndarray,
    *,
    centre: float,
    scale: float,
    cauchy_scale: float,
) -> pm.Model:
    """Regress on one predictor of interest, with the JZS prior and one variance.

        outcome ~ Normal(nuisance · coefficients + contrast · predictor, sigma)
        effect_size = contrast / sigma ~ Cauchy(0, cauchy_scale)

    With conditions coded ±½, `contrast` is their difference. With the product of two such codes,
    it is the difference of differences: their interaction.

    Parameters
    ----------
    outcome, predictor : (participant,)
    nuisance : (participant, term)
        The other columns of the design, the intercept included, each of about unit size.
    """
    # People with the same predictors share a row, which shortens every gradient.
    design = np.column_stack([predictor, nuisance])
    _, first, row = np.unique(design.round(12), axis=0, return_index=True, return_inverse=True)
    with pm.Model() as model:
        fit = add_regression(
            outcome,
            row,
            np.zeros_like(first),
            nuisance[first],
            tested=predictor[first],
            cauchy_scale=cauchy_scale,
            centre=centre,
            scale=scale,
        )
        contrast = pm.Deterministic("contrast", fit.contrast[0])
        pm.Deterministic("effect_size", contrast / pm.Deterministic("sigma", fit.sigma[0]))
    return model


def _means_and_errors(values: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's mean and rough squared standard error, for values of unit scale."""
    size = np.bincount(group)
    mean = np.bincount(group, values) / size
    # One imagined extra deviation keeps a tiny or constant group's error above zero.
    return mean, (np.bincount(group, (values - mean[group]) ** 2) + 1) / size**2


def pooled_model(
    outcome: np.ndarray,
    condition: np.ndarray,
    experiment: np.ndarray,
    *,
    conditions: Sequence[str],
    experiments: Sequence[str],
    centre: float,
    scale: float,
    robust: bool = False,
) -> pm.Model:
    """Partially pool the condition difference across experiments.

        difference[experiment] ~ Normal(population_difference, heterogeneity)
        outcome ~ Normal(baseline[experiment] ± difference[experiment] / 2, sigma[cell])

    The parameters are those of `two_conditions_model`. Every cell must have a participant.
    """
    k, cell = len(experiments), 2 * experiment + condition
    z = (outcome - centre) / scale
    means, errors = _means_and_errors(z.clip(-4, 4) if robust else z, cell)
    # The coefficients are each experiment's baseline, then the population's difference.
    baselines = np.kron(np.eye(k, k + 1), [[1], [1]])
    hierarchy = Hierarchy(
        varying=np.kron(np.eye(k), [[-0.5], [0.5]]),
        population=np.eye(k + 1)[[k] * k],
        rough_estimate=means[1::2] - means[::2],
        rough_variance=errors[1::2] + errors[::2],
    )
    with pm.Model(coords={"experiment": experiments, "condition": conditions}) as model:
        fit = add_regression(
            outcome,
            cell,
            np.arange(2 * k),
            baselines,
            hierarchy=hierarchy,
            centre=centre,
            scale=scale,
            robust=robust,
        )
        pm.Deterministic("baseline", fit.centre + fit.coefficient[:-1], dims="experiment")
        pm.Deterministic("difference", fit.effect, dims="experiment")
        pm.Deterministic("heterogeneity", fit.heterogeneity)
        pm.Deterministic("sigma", fit.sigma.reshape((-1, 2)), dims=CELLS)
        population = pm.Deterministic("population_difference", fit.coefficient[-1])
        pm.Deterministic("effect_size", population / pt.sqrt((fit.sigma**2).mean()))
    return model


def domain_model(
    outcome: np.ndarray,
    experiment: np.ndarray,
    domain: np.ndarray,
    *,
    experiments: Sequence[str],
    centre: float,
    scale: float,
) -> pm.Model:
    """Compare two domains when each experiment belongs to one, and has its own mean.

        mean[experiment] ~ Normal(the mean of its domain, heterogeneity)
        outcome ~ Normal(mean[experiment], sigma)

    Parameters
    ----------
    outcome, experiment : (participant,)
    domain : (experiment,)
        0 or 1. `contrast` is domain 1 minus domain 0.
    """
    k = len(experiments)
    rough = _means_and_errors((outcome - centre) / scale, experiment)
    # The coefficients are the domains' means, which act only through the experiments'.
    hierarchy = Hierarchy(np.eye(k), np.eye(2)[np.asarray(domain, dtype=int)], *rough)
    with pm.Model(coords={"experiment": experiments}) as model:
        fit = add_regression(
            outcome,
            experiment,
            np.zeros(k, dtype=int),
            np.zeros((k, 2)),
            hierarchy=hierarchy,
            centre=centre,
            scale=scale,
        )
        pm.Deterministic("mean", fit.centre + fit.effect, dims="experiment")
        pm.Deterministic("heterogeneity", fit.heterogeneity)
        contrast = pm.Deterministic("contrast", fit.coefficient[1] - fit.coefficient[0])
        pm.Deterministic("effect_size", contrast / pm.Deterministic("sigma", fit.sigma[0]))
    return model
