"""The joint model that Little & Shiffrin's Discussion asks for.

The paper regresses one posterior mean on another. Here the response's degree is an ordered
probit outcome of the stimulus's degree, noise and size, and both degrees stay uncertain.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

CUTPOINT_SD = 3.0


@dataclass(frozen=True)
class JointData:
    """What the joint model needs to know of each trial.

    Attributes
    ----------
    response_evidence : ndarray, shape (trial, degree)
        p(response | degree), up to a factor per trial.
    data_probability : ndarray, shape (trial, degree)
        The ideal observer's posterior over k_data.
    covariates : ndarray, shape (trial, covariate)
        Standardised.
    covariate_names : sequence of str
    participant : ndarray of int, shape (trial,)
        Sorted, and indexing `participant_names`.
    participant_names : sequence of str
    """

    response_evidence: np.ndarray
    data_probability: np.ndarray
    covariates: np.ndarray
    covariate_names: Sequence[str]
    participant: np.ndarray
    participant_names: Sequence[str]

    @property
    def centred_degrees(self) -> np.ndarray:
        """The values of k_data as a predictor, shape (degree,)."""
        degrees = np.arange(self.data_probability.shape[1])
        return degrees - self.data_probability.mean(axis=0) @ degrees


def joint_model(data: JointData) -> pm.Model:
    """Build the model.

    ``effect`` (predictor) holds the population's coefficients on the probit scale, ``spread``
    their SDs between people, and ``own_effect`` (participant, predictor) each person's.
    ``degrees_per_unit`` (predictor) is the change in expected degree, averaged over trials.
    """
    n_trials, n_degrees = data.response_evidence.shape
    coords = {
        "participant": list(data.participant_names),
        "predictor": ["intercept", "k_data", *data.covariate_names],
        "cut": np.arange(n_degrees - 1),
        "trial": np.arange(n_trials),
    }
    with pm.Model(coords=coords) as model:
        effect = pm.Normal("effect", dims="predictor")
        spread = pm.HalfNormal("spread", dims="predictor")
        own = pm.Normal("own_effect", effect, spread, dims=("participant", "predictor"))
        cutpoints = pm.Normal(
            "cutpoints",
            0,
            CUTPOINT_SD,
            dims="cut",
            transform=pm.distributions.transforms.ordered,
            initval=np.linspace(-1, 2, n_degrees - 1),
        )
        k_data = pm.Categorical("k_data", data.data_probability, dims="trial")
        centred = pt.as_tensor(data.centred_degrees)[k_data]
        x = pt.concatenate([np.ones((n_trials, 1)), centred[:, None], data.covariates], axis=1)
        eta = (x * own[data.participant]).sum(axis=1)
        k = pm.OrderedProbit("k_response", eta, cutpoints, compute_p=False, dims="trial")
        evidence = pt.as_tensor(data.response_evidence)[np.arange(n_trials), k]
        pm.Potential("evidence", pt.log(evidence))
        # E[k] is Σ Φ(η - cut), so its slope in η is Σ φ(η - cut).
        slope = pt.exp(-((eta - cutpoints[:, None]) ** 2) / 2).sum(axis=0) / np.sqrt(2 * np.pi)
        pm.Deterministic(
            "degrees_per_unit", slope @ own[data.participant] / n_trials, dims="predictor"
        )
    return model
