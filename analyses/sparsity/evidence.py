"""Bayes factors in words."""

import math
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

# The labels of Lee & Wagenmakers (2013), after Jeffreys.
_GRADES = ((100, "extreme"), (30, "very strong"), (10, "strong"), (3, "moderate"), (0, "weak"))


def format_factor(log_factor: float) -> str:
    """Print a factor from its log, even one beyond the range of floats."""
    if abs(log_factor) > 700:
        huge = Context(prec=3, Emax=MAX_EMAX, Emin=MIN_EMIN).exp(Decimal(float(log_factor)))
        return f"{huge:.2e}"
    factor = math.exp(log_factor)
    return f"{factor:,.0f}" if 999 <= factor < 1e6 else f"{factor:.3g}"


def grade(log_factor: float, claim: str) -> str:
    """Say how strongly a factor speaks for a claim, or against it."""
    strength = next(word for bar, word in _GRADES if not bar or abs(log_factor) >= math.log(bar))
    return f"{strength} evidence {'for' if log_factor >= 0 else 'against'} {claim}"
