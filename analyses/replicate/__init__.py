"""Both papers' claims beside our figures."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"claims": ["replicate"], "published": ["published_figures"]}
)
