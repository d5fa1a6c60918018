"""A Gibbs sampler for the joint model, on Albert and Chib's (1993) latent normal variables."""

import numpy as np
import pymc as pm
import xarray as xr
from pymc.step_methods.compound import BlockedStep
from scipy.special import ndtr, ndtri

from priorlens.inference.draws import draw_category, normalise
from priorlens.inference.gibbs import Sampling, sample_steps
from priorlens.inference.indicator import Point
from priorlens.models.joint import CUTPOINT_SD, JointData, joint_model

TINY = 1e-300


def sample_joint(data: JointData, sampling: Sampling) -> xr.DataTree:
    """Sample `joint_model`, keeping all but the per-trial degrees."""
    model = joint_model(data)
    keep = ("effect", "spread", "own_effect", "cutpoints", "degrees_per_unit")
    step = JointStep(model=model, data=data)
    return sample_steps(model, [step], sampling, keep=keep, is_large=len(data.participant) > 200)


class JointStep(BlockedStep):
    """Updates every variable of `joint_model`.

    A trial's *utility* is its linear predictor η plus standard normal noise, and its degree is
    the number of cutpoints below that. Given utilities, the rest is a linear regression.
    """

    def __init__(self, *, model: pm.Model, data: JointData) -> None:
        self.vars, self.data = model.value_vars, data
        self.degrees = data.centred_degrees
        self.evidence = np.ascontiguousarray(data.response_evidence.T)
        self.log_data = np.log(np.maximum(data.data_probability.T, TINY), order="C")
        self.starts = np.flatnonzero(np.diff(data.participant, prepend=-1))

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        """Take this chain's generator, and forget the last chain: PyMC reuses the step."""
        super().setup_chain(rng, tune, draws)
        self.iteration, self.n_tune = 0, tune
        self.log_jump = np.full(len(self.degrees) - 1, -1.5)

    def step(self, point: Point) -> tuple[Point, list[dict]]:
        """One sweep."""
        rng, who = self.rng, self.data.participant
        self.iteration += 1
        gaps = point["cutpoints_ordered__"]
        cuts = np.cumsum(np.r_[gaps[0], np.exp(gaps[1:])])
        spread, own = np.exp(point["spread_log__"]), point["own_effect"]
        x = np.vstack([np.ones(len(who)), self.degrees[point["k_data"]], self.data.covariates.T])
        by_trial = own.T.take(who, axis=1)
        eta = (x * by_trial).sum(axis=0)

        below = self._move_cutpoints(cuts, eta)
        k = draw_category(np.diff(below, axis=0) * self.evidence + TINY, rng)
        low, high = np.take_along_axis(below, np.stack([k, k + 1]), axis=0)
        edges = np.r_[-np.inf, cuts, np.inf]
        noise = ndtri(np.clip(low + (high - low) * rng.random(len(k)), 1e-16, 1 - 1e-16))
        utility = np.clip(eta + noise, edges[k], edges[k + 1])

        unexplained = utility - eta + by_trial[1] * (x[1] - self.degrees[:, None])
        k_data = draw_category(normalise(self.log_data - unexplained**2 / 2), rng)
        x[1] = self.degrees[k_data]
        effect, spread, own = self._regress(x, utility, point["effect"], spread)

        # Utilities and cutpoints hold each other in place, so stretch and shift them together.
        residual = utility - (x * own.T.take(who, axis=1)).sum(axis=0)
        held = np.concatenate([residual, cuts / CUTPOINT_SD, effect, spread])
        stretch = np.sqrt(rng.chisquare(len(held)) / (held @ held))
        cuts, effect, spread, own = (stretch * part for part in (cuts, effect, spread, own))
        precision = 1 + len(cuts) / CUTPOINT_SD**2
        shift = rng.normal(-(effect[0] + cuts.sum() / CUTPOINT_SD**2) / precision, precision**-0.5)
        effect[0] += shift
        own[:, 0] += shift
        return point | {
            "effect": effect,
            "spread_log__": np.log(spread),
            "own_effect": own,
            "cutpoints_ordered__": np.r_[cuts[0] + shift, np.log(np.diff(cuts))],
            "k_data": k_data,
            "k_response": k,
        }, [{}]

    def _move_cutpoints(self, cuts: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Metropolis on each cutpoint, in place, with the response's degree summed out.

        Returns P(k < c) for c = 0..K + 1, shape (degree + 1, trial).
        """
        below = np.vstack([np.zeros(len(eta)), ndtr(cuts[:, None] - eta), np.ones(len(eta))])
        for c, jump in enumerate(self.rng.normal(0, np.exp(self.log_jump))):
            new, accepted = cuts[c] + jump, False
            if (cuts[:c] < new).all() and (new < cuts[c + 1 :]).all():
                moved = below.copy()
                moved[c + 1] = ndtr(new - eta)
                before, after = (
                    np.einsum("kj,kj->j", np.diff(table, axis=0), self.evidence) + TINY
                    for table in (below, moved)
                )
                prior = (cuts[c] ** 2 - new**2) / (2 * CUTPOINT_SD**2)
                accepted = np.log(after / before).sum() + prior > -self.rng.standard_exponential()
                if accepted:
                    cuts[c], below = new, moved
            if self.iteration <= self.n_tune:
                self.log_jump[c] += (accepted - 0.44) / np.sqrt(self.iteration)
        return below

    def _regress(
        self, x: np.ndarray, utility: np.ndarray, effect: np.ndarray, spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw the hierarchical regression of utilities on x (predictor, trial).

        The population is drawn twice, given people's z-scores and then given their coefficients:
        the first mixes well when people are alike, the second when they differ.
        """
        rng, n = self.rng, len(effect)
        xx = np.add.reduceat(x[:, None] * x, self.starts, axis=2).transpose(2, 0, 1)
        xu = np.add.reduceat(x * utility, self.starts, axis=1).T
        z = self._normal(xx * np.outer(spread, spread) + np.eye(n), spread * (xu - xx @ effect))
        # A half-normal spread is the size of a normal one, which is conjugate here.
        loading = np.concatenate([np.ones_like(z), z], axis=1)
        precision = np.einsum("si,sij,sj->ij", loading, np.tile(xx, (1, 2, 2)), loading)
        both = self._normal(precision + np.eye(2 * n), (loading * np.tile(xu, 2)).sum(axis=0))
        own, spread = both[:n] + both[n:] * z, np.abs(both[n:])

        weight = len(own) / spread**2 + 1
        effect = rng.normal(own.sum(axis=0) / spread**2 / weight, weight**-0.5)
        # Propose from the likelihood under a log-uniform prior, and correct to the half-normal.
        proposal = np.sqrt(((own - effect) ** 2).sum(axis=0) / rng.chisquare(len(own), n))
        log_ratio = np.log(proposal / spread) + (spread**2 - proposal**2) / 2
        return effect, np.where(log_ratio > -rng.standard_exponential(n), proposal, spread), own

    def _normal(self, precision: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """Draw from Normal(precision⁻¹ shift, precision⁻¹), batched over leading axes."""
        noise = np.linalg.cholesky(precision) @ self.rng.standard_normal((*shift.shape, 1))
        return np.linalg.solve(precision, shift[..., None] + noise)[..., 0]
