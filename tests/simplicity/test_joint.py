import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from priorlens.inference import summarise
from priorlens.inference.gibbs import Sampling
from priorlens.inference.joint_step import sample_joint
from priorlens.inference.linear_regression import regress
from priorlens.models.joint import CUTPOINT_SD, JointData


def test_the_joint_sampler_matches_importance_sampling_from_the_prior():
    rng, n = np.random.default_rng(0), 400_000
    who = np.repeat([0, 1], 4)
    evidence, data = rng.dirichlet([0.3] * 3, (2, 8))
    joint = JointData(evidence, data, rng.normal(size=(8, 1)), ["noise"], who, ["a", "b"])
    effect, spread = rng.normal(size=(n, 3)), np.abs(rng.normal(size=(n, 3)))
    own = effect[:, None] + spread[:, None] * rng.normal(size=(n, 2, 3))
    cuts = np.sort(rng.normal(0, CUTPOINT_SD, (n, 2)))
    weight = np.ones(n)
    for j, person in enumerate(who):
        b = own[:, person]
        eta = b[:, :1] + b[:, 1:2] * joint.centred_degrees + b[:, 2:] * joint.covariates[j]
        chance = np.diff(ndtr(cuts[:, None] - eta[..., None]), prepend=0, append=1)
        weight *= chance @ evidence[j] @ data[j]
    weight /= weight.mean()
    posterior = sample_joint(joint, Sampling(1, draws=2500))["posterior"]
    exact = {"effect": effect, "spread": spread, "own_effect": own, "cutpoints": cuts}
    for name, draws in exact.items():
        draws = draws.reshape(n, -1)
        mean = weight @ draws / n
        error = (weight[:, None] * (draws - mean)).std(axis=0) / np.sqrt(n)
        ours = summarise(posterior[name])
        assert np.all(np.abs(ours["mean"] - mean) < 4 * np.hypot(ours["mcse_mean"], error))
        np.testing.assert_allclose(ours["sd"], np.sqrt(weight @ (draws - mean) ** 2 / n), rtol=0.08)


def test_the_joint_model_recovers_simulated_effects_through_uncertain_degrees():
    rng, who, degrees = np.random.default_rng(1), np.repeat(np.arange(20), 60), np.arange(4)
    truth = np.array([0, 0.8, -0.4])
    own = (truth + np.array([0.5, 0.1, 0.1]) * rng.normal(size=(20, 3)))[who]
    k_data, noise = rng.integers(4, size=len(who)), rng.normal(size=len(who))
    utility = own[:, 0] + own[:, 1] * (k_data - 1.5) + own[:, 2] * noise + rng.normal(size=len(who))
    k = np.digitize(utility, [-1, 0.2, 1.2])
    seen, drawn = (
        stats.norm.pdf(rng.normal(true, 0.7)[:, None], degrees, 0.7) for true in (k_data, k)
    )
    data = JointData(
        drawn, seen / seen.sum(1, keepdims=True), noise[:, None], ["noise"], who, range(20)
    )
    effect = summarise(sample_joint(data, Sampling(0, draws=500))["posterior"]["effect"])[1:]
    assert np.all(np.abs(effect["mean"] - truth[1:]) < 3 * effect["sd"])
    assert effect["sd"].max() < 0.12


def test_the_multivariate_t_is_the_classical_interval():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 12))
    posterior, line = regress(np.c_[np.ones(12), x], y), stats.linregress(x, y)
    upper = line.slope + stats.t.ppf(0.975, 10) * line.stderr
    assert posterior.quantile(0.975)[1] == pytest.approx(upper)
    below = (posterior.draw(100_000, rng)[:, 1] < upper).mean()
    assert abs(below - 0.975) < 4 * np.sqrt(0.975 * 0.025 / 100_000)
    assert regress(np.c_[x, 2 * x], y) is None
