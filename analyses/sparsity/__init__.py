"""Shin & Niv's (2021) comparison of sparsity conditions, from one estimate per participant."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "fit": ["fit_sparsity"],
        "result": ["SparsityResult"],
        "simulate": ["simulate_estimates", "simulate_from_predictions"],
    },
)
