from .causes.fit import fit_causes as fit_causes
from .causes.simulate import simulate_sequences as simulate_sequences
from .result import load as load
from .simplicity.fit import fit_simplicity as fit_simplicity
from .simplicity.public_data import load_drawn_functions as load_drawn_functions
from .sparsity.fit import fit_sparsity as fit_sparsity
from .sparsity.simulate import simulate_estimates as simulate_estimates
from .workflow import plot_predictive as plot_predictive
