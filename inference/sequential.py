"""Watching a Bayes factor as participants arrive, and stopping once it is decisive."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorlens.inference.bayes_factors import (
    DEFAULT_SCALE,
    MAX_N,
    TStatistic,
    log_bayes_factor,
    t_from_summary,
)
from priorlens.models.errors import InputError, require_between

# Looks evaluated together. Studies that have stopped skip the later blocks.
_BLOCK = 16


class Stop(NamedTuple):
    """Where each study stopped. Each field has the shape of the studies."""

    look: np.ndarray  # the index of the last look taken
    log_bf10: np.ndarray
    decision: np.ndarray  # "effect", "null", "limit", or "continue" if the data ran out first


@dataclass(frozen=True)
class StoppingRule:
    """By default, the rule that Shin & Niv (2021) registered for Experiment 2A-4.

    Once both conditions have `min_n` people, stop when the factor for an effect in
    (`lower`, `upper`) reaches `threshold` or its reciprocal, or when both have `max_n`.
    """

    min_n: int = 50
    max_n: int = 500
    threshold: float = 10.0
    scale: float = DEFAULT_SCALE
    lower: float = 0.0
    upper: float = np.inf

    def __post_init__(self) -> None:
        require_between("min_n", self.min_n, 2, MAX_N)
        require_between("max_n", self.max_n, self.min_n, MAX_N)
        if not self.threshold > 1:
            raise InputError(f"threshold must be above 1, not {self.threshold:g}.")

    def log_bf10(self, test: TStatistic) -> np.ndarray:
        """Return the log of the factor that the rule watches."""
        return log_bayes_factor(test, scale=self.scale, lower=self.lower, upper=self.upper)

    def apply(self, t: ArrayLike, n1: ArrayLike, n2: ArrayLike | None = None) -> Stop:
        """Follow the rule through one study or many.

        Parameters
        ----------
        t : (..., look)
            The t statistic of all the data so far, at each look. Leading axes hold studies.
        n1, n2 : (look,)
            The sample sizes so far. Leave out `n2` for one sample.
        """
        t_from_summary(t, n1, n2)  # refuses bad values, even at looks that are never reached
        t = np.atleast_1d(np.asarray(t, dtype=float))
        n_looks = t.shape[-1]
        sizes = np.array([np.atleast_1d(n) for n in (n1, n2) if np.shape(n) == (n_looks,)])
        if len(sizes) != 1 + (n2 is not None) or not n_looks or np.any(np.diff(sizes) < 0):
            raise InputError("Give the sample sizes at each look; they cannot fall.")
        smaller = sizes.min(axis=0)
        last = min(np.searchsorted(smaller, self.max_n), n_looks - 1)
        first = min(np.searchsorted(smaller, self.min_n), last)

        paths = t.reshape(-1, n_looks)
        look, log_bf10 = np.full(len(paths), last), np.empty(len(paths))
        decision = np.full(len(paths), "limit" if smaller[last] >= self.max_n else "continue", "U8")
        running = np.arange(len(paths))
        for start in range(first, last + 1, _BLOCK):
            looks = np.arange(start, min(start + _BLOCK, last + 1))
            block = self.log_bf10(t_from_summary(paths[np.ix_(running, looks)], *sizes[:, looks]))
            decisive = (np.abs(block) >= np.log(self.threshold)) & (smaller[looks] >= self.min_n)
            stopped = decisive.any(axis=1)
            position = np.where(stopped, decisive.argmax(axis=1), len(looks) - 1)
            look[running] = looks[position]
            log_bf10[running] = block[np.arange(len(running)), position]
            decision[running[stopped]] = np.where(log_bf10[running[stopped]] > 0, "effect", "null")
            running = running[~stopped]
        return Stop(*(field.reshape(t.shape[:-1])[()] for field in (look, log_bf10, decision)))


def running_t(values: ArrayLike, in_first: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pooled t, first group minus second, and both sizes after each arrival.

    Parameters
    ----------
    values : (..., participant)
        In order of arrival. Leading axes hold studies.
    in_first : (participant,)
        True for the first group.

    Returns
    -------
    t : (..., look)
        The looks begin once each group has two people and the values vary within a group.
    n1, n2 : (look,)
    """
    values, in_first = np.asarray(values, dtype=float), np.asarray(in_first, dtype=bool)
    if values.shape[-1:] != in_first.shape or not np.isfinite(values).all():
        raise InputError("Give one finite value and one group for each participant.")
    if min(in_first.sum(), (~in_first).sum()) < 2:
        raise InputError("Each group needs at least two participants.")
    sizes, means, squares = [], [], np.zeros_like(values)
    for member in (in_first, ~in_first):
        # Sums about one of the group's own values keep their digits far from zero.
        origin = values[..., member.argmax(), None]
        deviation = np.where(member, values - origin, 0)
        size, total = member.cumsum(), deviation.cumsum(axis=-1)
        mean = total / np.maximum(size, 1)
        squares += (deviation**2).cumsum(axis=-1) - total * mean
        sizes.append(size)
        means.append(origin + mean)
    usable = (np.minimum(*sizes) >= 2) & (squares > 0).reshape(-1, len(in_first)).all(axis=0)
    if not usable.any():
        raise InputError("The data do not vary, so they have no t statistic.")
    n1, n2 = (size[usable] for size in sizes)
    variance = squares[..., usable] / (n1 + n2 - 2) * (1 / n1 + 1 / n2)
    return (means[0] - means[1])[..., usable] / np.sqrt(variance), n1, n2
