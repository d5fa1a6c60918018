"""An input table for `fit_causes`, from reconstructions of Shin & Niv's stimuli."""

import numpy as np
import pandas as pd

from priorlens.models.errors import require_between
from priorlens.models.experiments import generate_stimuli


def simulate_sequences(experiment: str, participants: int, seed: int) -> pd.DataFrame:
    """Tabulate what simulated participants see in Experiment "1A", "1B", "2A", "2B" or "2C".

    Participants alternate between the two conditions. Each mirrored pair gets its own
    reconstruction, so that no conclusion rests on one guess at the unpublished values.

    Returns
    -------
    pandas.DataFrame
        A row for each event: participant, condition, phase, trial and value.
    """
    require_between("participants", participants, 1, 100_000)
    rng = np.random.default_rng(seed)
    pairs = [generate_stimuli(experiment, rng) for _ in range((participants + 1) // 2)]
    conditions, seen = zip(
        *[item for pair in pairs for item in pair.items()][:participants], strict=True
    )
    names = [f"p{number:0{len(str(participants))}}" for number in range(1, participants + 1)]
    trials = np.arange(1, seen[0].test.size + 1)
    return pd.DataFrame(
        {
            "participant": np.repeat(names, 2 * trials.size),
            "condition": np.repeat(conditions, 2 * trials.size),
            "phase": np.tile(np.repeat(["training", "test"], trials.size), participants),
            "trial": np.tile(trials, 2 * participants),
            "value": np.ravel([[stimuli.training, stimuli.test] for stimuli in seen]),
        }
    )
