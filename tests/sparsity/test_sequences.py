import numpy as np
import pytest
from statsmodels.formula.api import ols

from priorlens.analyses import (
    fit_causes,
    fit_sparsity,
    simulate_from_predictions,
    simulate_sequences,
)
from priorlens.models.errors import InputError

RANGE = (1, 300)


@pytest.fixture(scope="module")
def sequences():
    return simulate_sequences("1A", 76, seed=0)


@pytest.fixture(scope="module")
def predictions(sequences):
    return fit_causes(sequences, RANGE, seed=0).predictions


def test_people_who_follow_the_model_have_a_slope_of_one(sequences, predictions):
    people = simulate_from_predictions(predictions, noise=2, seed=1).sample(frac=1, random_state=0)
    result = fit_sparsity(
        people, sequences[sequences["participant"] != "p76"], value_range=RANGE, draws=300
    )
    assert any("omits 1 with no sequence: p76" in note for note in result.notes)
    assert result.diagnostics["divergences"].sum() == 0

    seen = result.participants.dropna()
    sd = np.std(seen["predicted_bias"])
    for name, terms in [("prediction", ""), ("prediction_given_condition", "+ condition")]:
        row = result.contrasts.set_index("contrast").loc[name]
        fitted = ols(f"bias ~ predicted_bias {terms}", seen).fit()
        assert row["t"] == pytest.approx(fitted.tvalues["predicted_bias"])
        assert abs(row["posterior_mean"] - sd) < 3 * row["posterior_sd"]
    assert result.plot_bias().get_xlabel().startswith("Latent-cause")


def test_sequences_must_match_and_have_a_range(sequences, predictions):
    people = simulate_from_predictions(predictions)
    with pytest.raises(InputError, match="--range"):
        fit_sparsity(people, sequences)
    with pytest.raises(InputError, match="identifiers"):
        fit_sparsity(people.assign(participant=range(76)), sequences.head(80), value_range=RANGE)
