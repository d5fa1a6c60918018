"""Consequential regions: a cause is an unknown interval that emits its values uniformly.

Values lie on a grid of cells, one measurement resolution wide. A region is a run of s cells that
overlaps the response range, and is not clipped to it. Its prior is proportional to the Erlang
density of its size, s^(shape - 1) exp(-s / scale). Under strong sampling each of n events has
probability 1/s, and s - d regions of size s cover events whose extremes are d cells apart, so
the events' probability is proportional to

    Z(n, d) = sum over s > d of (s - d) s^(-n) p(s).

An event that stretches a cause from d to d' has probability Z(n + 1, d') / Z(n, d). The paper
prints Z(n, d') / Z(n, d), the chance that the cause's region covers the event.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc

from priorlens.models.errors import InputError, require_between
from priorlens.models.likelihoods import (
    LARGEST_VALUE,
    Array,
    Statistics,
    per_sequence,
    require_values,
)

FORMS = ("predictive", "printed")
MAX_CELLS = 1e15
"""Whole numbers stay exact in floating point up to about here."""
MAX_TABLE = 200_000_000


def require_range(value_range: tuple[float, float]) -> tuple[float, float]:
    """Check the ends of a response scale."""
    low, high = map(float, value_range)
    if not -LARGEST_VALUE <= low < high <= LARGEST_VALUE:
        raise InputError(
            f"The range must be two finite numbers, the lower first, not {low:g} and {high:g}."
        )
    return low, high


def infer_resolution(values: ArrayLike, value_range: tuple[float, float]) -> float:
    """Find the coarsest grid that holds all the values, or failing that their smallest gap."""
    low, high = value_range
    distinct = np.unique(values)
    if distinct.size < 10:  # a few stimulus levels do not show how finely values are measured
        distinct = np.union1d(distinct, value_range)
    gaps = np.diff(distinct)
    # Gaps such as that between 0.1 + 0.2 and 0.3 are rounding error, not measurement.
    gaps = gaps[gaps > 1e-14 * np.abs(distinct[1:])]
    smallest = gaps.min(initial=high - low)
    resolution = smallest
    for parts in range(1, 1001):
        steps = gaps[:1000] * (parts / smallest)
        if np.abs(steps - np.rint(steps)).max(initial=0) < 1e-4:
            resolution = smallest / parts
            break
    return float(max(resolution, (high - low) / MAX_CELLS))


class ConsequentialRegions:
    """Shin & Niv's likelihood.

    Parameters
    ----------
    value_range
        The lowest and highest possible values.
    scale
        The Erlang scale in the values' units; one number, or one a sequence. The paper uses the
        range of the training values. The default is the width of `value_range`.
    shape
        The Erlang shape. A region's mean size is about `shape * scale`.
    resolution
        The step in which values are measured. The default is `infer_resolution` of the data.
    form
        "predictive" is a density, in the values' units. "printed" is the paper's formula, which
        is not one, so that its "evidence" cannot be compared with another likelihood's.
    """

    def __init__(
        self,
        value_range: tuple[float, float],
        scale: ArrayLike | None = None,
        *,
        shape: float = 2,
        resolution: float | None = None,
        form: str = "predictive",
    ) -> None:
        self.low, self.high = require_range(value_range)
        width = self.high - self.low
        require_between("The size prior's shape", shape, 1, 10)
        if resolution is not None:
            require_between("resolution", resolution, width / MAX_CELLS, width)
        if form not in FORMS:
            raise InputError(f"form must be {' or '.join(FORMS)}, not {form!r}.")
        self.scale = width if scale is None else scale
        self.shape, self.resolution, self.form = shape, resolution, form

    def start(self, sequences: Sequence[Array]) -> tuple[Sequence[Array], Statistics]:
        require_values(sequences, self.low, self.high)
        width, count = self.high - self.low, len(sequences)
        scale = per_sequence(
            "The size prior's scale", self.scale, count, 1e-15 * width, 1e6 * width
        )
        step = self.resolution or infer_resolution(np.concatenate(sequences), (self.low, self.high))
        # Just over a half, so that values midway between two cells all round the same way.
        cells = [((values - self.low) / step + 0.501).astype(np.int64) for values in sequences]
        last_cell = int(width / step + 0.501)

        scales, which = np.unique(scale / step, return_inverse=True)
        longest = max(map(len, sequences))
        widest = max(int(np.ptp(sequence)) for sequence in cells)
        self._log_z = RegionSums(scales, self.shape, longest, widest, step)
        row = which * (longest + 1)
        # With no events, Z counts all the s + last_cell regions of size s that touch the range.
        point = np.zeros_like(row)
        log_z = np.logaddexp(
            self._log_z(row, point), self._log_z(row + 1, point) + np.log(last_cell * step)
        )
        return cells, (np.full(count, last_cell), point, row, log_z)

    def log_predictive(self, statistics: Statistics, event: Array) -> Array:
        lowest, highest, row, log_z = statistics
        span = np.maximum(highest, event) - np.minimum(lowest, event)
        return self._log_z(row + 1 if self.form == "predictive" else row, span) - log_z

    def update(self, statistics: Statistics, event: Array) -> Statistics:
        lowest, highest, row, _ = statistics
        lowest, highest, row = np.minimum(lowest, event), np.maximum(highest, event), row + 1
        return lowest, highest, row, self._log_z(row, highest - lowest)


class RegionSums:
    """A table of log Z(n, d), with a row for each scale and n = 0, ..., `longest`.

    It has a column for every span d where that is affordable. On a fine grid, columns are evenly
    spaced in log(d + 1) and interpolated, to about 1e-6. Z is divided by `step` for each event,
    which turns the probability of a cell into a density.
    """

    SPACING = 0.1

    def __init__(self, scales: Array, shape: float, longest: int, widest: int, step: float) -> None:
        n = np.arange(longest + 1)
        self.exact = widest <= 2_000 and scales.size * n.size * widest <= 2**24
        if self.exact:
            spans = np.arange(widest + 1.0)
        else:
            spans = np.expm1(self.SPACING * np.arange(-1, np.log1p(widest) / self.SPACING + 3))
        if scales.size * n.size * spans.size > MAX_TABLE:
            raise InputError(
                "There are too many different size priors for sequences this long. "
                "Give one scale for all, or split the data."
            )

        # With s = d + j, each term is taken relative to that of the tightest region, j = 1.
        # What remains is smooth in d, cannot overflow, and factors into a matrix product.
        j, weights = _summation_rule(1 + (40 + 3 * shape) * scales.max())
        decay = np.exp(-np.outer(1 / scales, j - 1))
        shrink = (spans + 1) / (spans + j[:, None])
        terms = (weights * j)[:, None] * shrink ** (1 - shape)
        table = np.empty((scales.size, n.size, spans.size))
        for count in n:
            table[:, count] = np.log(decay @ terms) - count * np.log(step)
            terms = np.maximum(terms * shrink, 1e-100)  # subnormal numbers are slow

        self.table = table.reshape(-1, spans.size)
        self.power = np.tile(shape - 1 - n, scales.size)
        self.rate = np.repeat(1 / scales, n.size)
        if self.exact:
            self.table += np.outer(self.power, np.log1p(spans)) - np.outer(self.rate, spans)

    def __call__(self, row: Array, span: Array) -> Array:
        first = row * self.table.shape[1]
        if self.exact:
            return self.table.take(first + span)
        log_size = np.log(span + 1.0)
        position = log_size / self.SPACING
        column = position.astype(np.intp)
        t = position - column
        first += column
        a, b, c, d = (self.table.ravel()[shift:].take(first) for shift in range(4))
        # The cubic through four columns, between the middle two.
        smooth = b + t * (
            c - b + (t - 1) / 6 * (3 * (a - 2 * b + c) + (t + 1) * (d - a + 3 * (b - c)))
        )
        return smooth + self.power.take(row) * log_size - self.rate.take(row) * span


def _summation_rule(last: float) -> tuple[Array, Array]:
    """Nodes and weights that sum a smooth function over 1, 2, ..., `last`, to about 1e-8.

    The first terms are added one by one. Later ones vary slowly, so their sum is an integral,
    taken in log j. A gradual handover between the two leaves no edge to correct for.
    """
    spacing, handover, softness = 0.125, 8.5, 1.6
    single = np.arange(1.0, 2 * handover)
    spread = np.exp(np.arange(0, np.log(max(last, 40)), spacing))
    single_weights = erfc((single - handover) / softness) / 2
    spread_weights = erfc((handover - spread) / softness) / 2 * spread * spacing
    return np.append(single, spread), np.append(single_weights, spread_weights)
