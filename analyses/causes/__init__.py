"""Shin & Niv's predictions for a user's sequences: latent causes against error-driven learning."""

import lazy_loader

# Imported on first use, so that `priorlens causes --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
