"""Fit the cognitive models to people: final estimates, running estimates, and conditioning."""

import lazy_loader

# Imported on first use, so that `--help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
