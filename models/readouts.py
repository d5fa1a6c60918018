"""From a partition to an estimate: the mean of the causes' means, weighted by distorted counts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from priorlens.models.errors import InputError, require_between

type Weighting = str | float
"""How a cause of n events counts: "log1p", "log", "count", "equal", or a power of n."""

_NAMED: dict[Weighting, Callable] = {
    "log1p": np.log1p,
    "log": np.log,
    "count": np.positive,
    "equal": np.ones_like,
}


def count_weights(weighting: Weighting, largest: int) -> NDArray[np.float64]:
    """Tabulate the weight of a cause of 0, 1, ..., `largest` events. An empty cause weighs 0."""
    counts = np.arange(1.0, largest + 1)
    if weighting in _NAMED:
        return np.append(0.0, _NAMED[weighting](counts))
    try:
        power = float(weighting)
    except ValueError:
        raise InputError(
            f"A weighting must be {', '.join(map(str, _NAMED))} or a power of n, not {weighting!r}."
        ) from None
    require_between("A weighting's power", power, 0, 10)
    return np.append(0.0, counts**power)


def read_out(
    weights: NDArray[np.float64],
    counts: NDArray[np.intp],
    totals: NDArray[np.float64],
    bounds: NDArray[np.intp],
) -> NDArray[np.float64]:
    """Estimate the average event under each of several partitions.

    Parameters
    ----------
    weights : (weighting, count)
        Tables from `count_weights`.
    counts, totals : (cause,)
        The number and the sum of each cause's events, one partition after another.
    bounds : (partition + 1,)
        Where each partition's causes begin, and the last one's end.

    Returns
    -------
    (weighting, partition)
        Under log n, a partition of singletons has no weight at all. Its causes are all the same
        size, so they count equally, as they do under every other weighting.
    """

    def weighted_sum(values: NDArray[np.float64]) -> NDArray[np.float64]:
        by_count = csr_array((values, counts, bounds), (len(bounds) - 1, weights.shape[1]))
        return (by_count @ weights.T).T

    means = totals / np.maximum(counts, 1)
    weighted, total_weight = weighted_sum(means), weighted_sum(np.ones_like(means))
    plain_mean = np.add.reduceat(totals, bounds[:-1]) / np.add.reduceat(counts, bounds[:-1])
    estimates = np.tile(plain_mean, (len(weights), 1))
    return np.divide(weighted, total_weight, out=estimates, where=total_weight > 0)
