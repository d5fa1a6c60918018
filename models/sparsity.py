"""PyMC models for comparing sparsity conditions, with one outcome per participant.

Each builder takes the outcome's rough `centre` and `scale`, and states its priors in those units,
so results do not depend on the units of measurement. Variables named ``*_z`` are in those units;
the others are in the outcome's own. Condition 0 is always subtracted from condition 1.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

# Prior standard deviations, in units of the outcome's scale.
MEAN_PRIOR_SD = 5.0
LOG_SIGMA_PRIOR_SD = 1.5
HETEROGENEITY_PRIOR_SD = 0.5


def _units(centre: float, scale: float) -> tuple[Any, Any]:
    return pm.Data("centre", np.float64(centre)), pm.Data("scale", np.float64(scale))


def _sigma(scale: Any, dims: str | tuple[str, ...] | None = None) -> Any:
    log_sigma_z = pm.Normal("log_sigma_z", 0, LOG_SIGMA_PRIOR_SD, dims=dims)
    return pm.Deterministic("sigma", scale * pt.exp(log_sigma_z), dims=dims)


def _observe(outcome: np.ndarray, mean: Any, sigma: Any, robust: bool = False) -> None:
    observed = pm.Data("outcome_data", np.asarray(outcome, dtype=float), dims="participant")
    if robust:
        # The prior of Juárez & Steel (2010): it allows both heavy tails and near-normality.
        nu = pm.Gamma("nu", 2, 0.1)
        pm.StudentT("outcome", nu=nu, mu=mean, sigma=sigma, observed=observed, dims="participant")
    else:
        pm.Normal("outcome", mean, sigma, observed=observed, dims="participant")


def _index(name: str, codes: np.ndarray) -> Any:
    return pm.Data(name, np.asarray(codes, dtype="int32"), dims="participant")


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
    cells = ("experiment", "condition")
    with pm.Model(coords={"experiment": experiments, "condition": conditions}) as model:
        model.add_coord("participant", length=len(outcome))
        centre, scale = _units(centre, scale)
        cell = _index("cell", 2 * np.asarray(experiment) + condition)

        mean_z = pm.Normal("mean_z", 0, MEAN_PRIOR_SD, dims=cells)
        mean = pm.Deterministic("mean", centre + scale * mean_z, dims=cells)
        sigma = _sigma(scale, cells)
        _observe(outcome, mean.ravel()[cell], sigma.ravel()[cell], robust)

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
    with pm.Model(coords={"term": range(nuisance.shape[1])}) as model:
        model.add_coord("participant", length=len(outcome))
        centre, scale = _units(centre, scale)
        predictor = pm.Data("predictor", predictor.astype(float), dims="participant")
        nuisance = pm.Data("nuisance", nuisance.astype(float), dims=("participant", "term"))
        cauchy_scale = pm.Data("cauchy_scale", np.float64(cauchy_scale))

        coefficient_z = pm.Normal("coefficient_z", 0, MEAN_PRIOR_SD, dims="term")
        sigma = _sigma(scale)
        contrast_z = pm.Cauchy("contrast_z", 0, cauchy_scale * sigma / scale)
        mean_z = (nuisance * coefficient_z).sum(axis=1) + contrast_z * predictor
        _observe(outcome, centre + scale * mean_z, sigma)

        contrast = pm.Deterministic("contrast", scale * contrast_z)
        pm.Deterministic("effect_size", contrast / sigma)
    return model


def _guided_normal(
    name: str, mean: Any, sd: Any, estimate: Any, variance: Any, dims: str | None = None
) -> Any:
    """Return a Normal(mean, sd) variable that NUTS explores around its shrinkage estimate.

    A centred hierarchy has a funnel when the groups agree, and a non-centred one when they
    differ. Measuring from the rough posterior, given a rough `estimate` and its `variance`,
    removes both. The shift and stretch cancel, so the prior is exact however rough they are.
    """
    weight = sd**2 / (sd**2 + variance)
    shift, stretch = mean + weight * (estimate - mean), pt.sqrt(weight * variance)
    offset = pm.Normal(f"{name}_offset", (mean - shift) / stretch, sd / stretch, dims=dims)
    return shift + stretch * offset


def _heterogeneity(scale: Any, estimate: np.ndarray, variance: np.ndarray) -> tuple[Any, Any, Any]:
    """Add the spread between experiments, and a rough estimate of each with its variance."""
    heterogeneity_z = pm.HalfNormal("heterogeneity_z", HETEROGENEITY_PRIOR_SD)
    pm.Deterministic("heterogeneity", scale * heterogeneity_z)
    return (
        heterogeneity_z,
        pm.Data("rough_estimate", estimate, dims="experiment"),
        pm.Data("rough_variance", variance, dims="experiment"),
    )


def _weighted_mean(estimate: Any, precision: Any) -> tuple[Any, Any]:
    return (precision * estimate).sum() / precision.sum(), 1 / precision.sum()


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
    cell_codes = 2 * np.asarray(experiment) + condition
    means, errors = _means_and_errors((outcome - centre) / scale, cell_codes)
    rough = means[1::2] - means[::2], errors[1::2] + errors[::2]
    with pm.Model(coords={"experiment": experiments, "condition": conditions}) as model:
        model.add_coord("participant", length=len(outcome))
        centre, scale = _units(centre, scale)
        cell = _index("cell", cell_codes)

        spread_z, estimate, variance = _heterogeneity(scale, *rough)
        overall = _weighted_mean(estimate, 1 / (spread_z**2 + variance))
        population_z = _guided_normal("population_difference", 0, MEAN_PRIOR_SD, *overall)
        difference_z = _guided_normal(
            "difference", population_z, spread_z, estimate, variance, "experiment"
        )
        baseline_z = pm.Normal("baseline_z", 0, MEAN_PRIOR_SD, dims="experiment")
        mean = centre + scale * (baseline_z[:, None] + difference_z[:, None] * [-0.5, 0.5])
        sigma = _sigma(scale, ("experiment", "condition"))
        _observe(outcome, mean.ravel()[cell], sigma.ravel()[cell], robust)

        pm.Deterministic("difference", scale * difference_z, dims="experiment")
        population = pm.Deterministic("population_difference", scale * population_z)
        pm.Deterministic("effect_size", population / pt.sqrt((sigma**2).mean()))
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
    means, errors = _means_and_errors((outcome - centre) / scale, experiment)
    with pm.Model(coords={"experiment": experiments}) as model:
        model.add_coord("participant", length=len(outcome))
        centre, scale = _units(centre, scale)
        experiment = _index("experiment_index", experiment)
        in_second = pm.Data("in_second", np.asarray(domain, dtype=float), dims="experiment")

        spread_z, estimate, variance = _heterogeneity(scale, means, errors)
        precision = 1 / (spread_z**2 + variance)
        first_z, second_z = (
            _guided_normal(name, 0, MEAN_PRIOR_SD, *_weighted_mean(estimate, member * precision))
            for name, member in (("first_mean", 1 - in_second), ("second_mean", in_second))
        )
        contrast_z = second_z - first_z
        expected_z = first_z + contrast_z * in_second
        mean_z = _guided_normal("mean", expected_z, spread_z, estimate, variance, "experiment")
        sigma = _sigma(scale)
        _observe(outcome, (centre + scale * mean_z)[experiment], sigma)

        contrast = pm.Deterministic("contrast", scale * contrast_z)
        pm.Deterministic("effect_size", contrast / sigma)
    return model
