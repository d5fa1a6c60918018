"""The multivariate-t posterior of a linear regression under the noninformative prior."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class MultivariateT:
    """β | y ~ t_df(β̂, s² (XᵀX)⁻¹), with σ² integrated out.

    Attributes
    ----------
    location : ndarray, shape (coefficient,)
    root : ndarray, shape (coefficient, coefficient)
        Times its transpose, it is the scale matrix.
    df : int
    """

    location: np.ndarray
    root: np.ndarray
    df: int

    def quantile(self, probability: float) -> np.ndarray:
        """Each coefficient's marginal quantile, exactly."""
        return self.location + np.linalg.norm(self.root, axis=1) * stats.t.ppf(probability, self.df)

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Independent draws, shape (size, coefficient)."""
        normal = rng.standard_normal((size, len(self.location))) @ self.root.T
        return self.location + normal * np.sqrt(self.df / rng.chisquare(self.df, (size, 1)))


def regress(x: np.ndarray, y: np.ndarray) -> MultivariateT | None:
    """The posterior for predictors (n, coefficient) and outcomes (n,).

    None if the predictors are collinear, or leave under three degrees of freedom, with which the
    posterior would have no variance.
    """
    df = len(y) - x.shape[1]
    if df < 3 or np.linalg.matrix_rank(x, rtol=1e-8) < x.shape[1]:
        return None
    q, r = np.linalg.qr(x)
    inverse = np.linalg.inv(r)
    location = inverse @ q.T @ y
    return MultivariateT(location, inverse * np.linalg.norm(y - x @ location) / np.sqrt(df), df)
