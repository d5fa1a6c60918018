"""Little & Shiffrin's simplicity bias: people's priors over the degree of a function."""

import lazy_loader

# Imported on first use, so that `priorlens simplicity --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
