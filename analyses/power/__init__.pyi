from .order import search_order as search_order
from .result import PowerResult as PowerResult
from .simplicity import power_simplicity as power_simplicity
from .sparsity import power_sparsity as power_sparsity
