from .fit import fit_causes as fit_causes
from .result import CausesResult as CausesResult
from .simulate import simulate_sequences as simulate_sequences
