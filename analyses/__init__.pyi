from .result import load as load
