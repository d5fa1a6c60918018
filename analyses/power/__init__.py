"""Design analysis: what a study can show, worked out before any data are collected."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
