from .fit import fit_simplicity as fit_simplicity
from .public_data import load_drawn_functions as load_drawn_functions
from .result import SimplicityResult as SimplicityResult
