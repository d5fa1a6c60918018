"""Sampling a continuous PyMC model with NUTS, compiling each model's structure only once.

The compiled function takes the model's `pm.Data` and dimension lengths as arguments. A second
model from the same builder therefore reuses it, whatever its data and sizes. Numbers written
straight into a model count as structure: wrap those that change in `pm.Data`.
"""

import ctypes
import time
from collections.abc import Callable, Sequence

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import clone_replace, graph_inputs, vectorize_graph
from pytensor.graph.basic import equal_computations

from priorlens.inference.arithmetic import strict_arithmetic
from priorlens.inference.progress import is_watched
from priorlens.models.errors import InputError, require_between

# The most recent log densities, each as (graph, its arguments, the compiled function).
_compiled: list[tuple[pt.TensorVariable, list[pt.TensorVariable], Callable]] = []
_MAX_COMPILED = 32
_LARGE = 40_000  # numbers in a model's data
# For a graph that runs once, rewriting it takes longer than running it.
_AS_WRITTEN = Mode(linker="py", optimizer=None)
# nutpie's names for the statistics that are kept, and the names that ArviZ looks for.
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
    "maxdepth_reached": "reached_max_treedepth",
}


@strict_arithmetic()
def sample_nuts(
    model: pm.Model,
    *,
    seed: int,
    draws: int = 1000,
    tune: int = 400,
    chains: int = 4,
    cores: int | None = None,
    target_accept: float = 0.9,
    max_depth: int = 10,
    var_names: Sequence[str] | None = None,
) -> xr.DataTree:
    """Sample a model whose free variables are all continuous, with nutpie's NUTS.

    Parameters
    ----------
    model
        Chains start within 1 of its initial point, so give its free variables about unit scale.
    seed
        The same seed gives the same draws on any number of cores.
    draws, tune
        For each chain.
    cores
        By default one for a small model, and otherwise one a chain.
    max_depth
        A draw takes at most 2 ** max_depth steps. It changes the efficiency, not the posterior.
    var_names
        The free variables and deterministics to keep; all of them by default.

    Returns
    -------
    The groups `posterior` (chain, draw, ...), `sample_stats` and `observed_data`. The posterior's
    `sampling_time` attribute is in seconds, with tuning and without compiling.
    """
    require_between("draws", draws, 10, 100_000)
    require_between("tune", tune, 100, 100_000)
    require_between("chains", chains, 1, 64)
    require_between("cores", 1 if cores is None else cores, 1, 1024)
    require_between("target_accept", target_accept, 0.5, 0.999)
    require_between("max_depth", max_depth, 1, 15)
    require_between("seed", seed, 0, 2**64 - 1)
    if model.discrete_value_vars:
        raise InputError("NUTS needs a model whose free variables are all continuous.")

    logp_and_gradient, data = _compile(model)
    with pytensor.config.change_flags(cxx=""):
        point = model.initial_point(seed)
    parts = [point[value.name] for value in model.value_vars]
    start = np.concatenate([part.ravel() for part in parts])

    def unflatten(flat: np.ndarray) -> list[np.ndarray]:
        pieces = np.split(flat, np.cumsum([part.size for part in parts])[:-1], axis=-1)
        return [p.reshape(flat.shape[:-1] + q.shape) for p, q in zip(pieces, parts, strict=True)]

    def make_density() -> Callable:
        # This runs on nutpie's own thread, for which Python would build and destroy a thread state
        # at every gradient. One unreleased hold keeps that state, about 20 kB a fit, alive.
        ctypes.pythonapi.PyGILState_Ensure()
        buffer = start.copy()
        arguments = (*unflatten(buffer), *data)  # views of the buffer, so they are made once

        def density(position: np.ndarray) -> tuple[float, np.ndarray]:
            buffer[:] = position
            logp, *gradients = logp_and_gradient(*arguments)
            return float(logp), np.concatenate(gradients, axis=None)

        return density

    target = from_pyfunc(
        start.size,
        make_density,
        make_expand_fn=lambda *_: lambda position: {"position": position.copy()},
        expanded_dtypes=[start.dtype],
        expanded_shapes=[start.shape],
        expanded_names=["position"],
        make_initial_point_fn=lambda s: start + np.random.default_rng(s).uniform(-1, 1, start.size),
    )
    make_density()(start)  # Numba compiles at the first call, which is not sampling time
    began = time.perf_counter()
    # Each gradient is a Python call, so with few data threads would only queue for the interpreter.
    is_large = sum(array.size for array in data) > _LARGE
    sampler = nutpie.sample(
        target,
        seed=seed,
        draws=draws,
        tune=tune,
        chains=chains,
        target_accept=target_accept,
        maxdepth=max_depth,
        cores=cores or (chains if is_large else 1),  # all at once, so that none runs on alone
        save_warmup=False,
        progress_bar=is_large and is_watched(),
        blocking=False,  # or Ctrl-C would return the draws so far, as if complete
    )
    try:
        raw = sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    seconds = time.perf_counter() - began

    positions = raw["posterior"]["position"].values.reshape(chains * draws, -1)
    values = _evaluate(model, unflatten(positions), var_names)
    trace = az.from_dict(
        {
            "posterior": {k: v.reshape(chains, draws, *v.shape[1:]) for k, v in values.items()},
            "sample_stats": {new: raw["sample_stats"][k].values for k, new in _STATISTICS.items()},
            "observed_data": pm.backends.arviz.find_observations(model),
        },
        coords={dim: list(labels) for dim, labels in model.coords.items() if labels is not None},
        dims={name: list(dims) for name, dims in model.named_vars_to_dims.items()},
    )
    trace["posterior"].attrs.update(sampling_time=seconds, tuning_steps=tune, sampler="nutpie")
    return trace


def _compile(model: pm.Model) -> tuple[Callable, list[np.ndarray]]:
    """Return a function from the free values and data to logp and its gradients, and the data."""
    logp = model.logp()
    shared = [v for v in graph_inputs([logp]) if isinstance(v, SharedVariable)]
    data = [np.asarray(variable.get_value()) for variable in shared]
    placeholders = [variable.type() for variable in shared]
    logp = clone_replace(logp, dict(zip(shared, placeholders, strict=True)))
    arguments = [*model.value_vars, *placeholders]

    for known, known_arguments, function in _compiled:
        same_types = [a.type for a in arguments] == [a.type for a in known_arguments]
        if same_types and equal_computations([logp], [known], arguments, known_arguments):
            return function, data

    stable = pm.pytensorf.rewrite_pregrad(clone_replace(logp))  # it rewrites in place
    outputs = [stable, *pt.grad(stable, model.value_vars)]
    # Numba's own function, as nutpie takes it: PyTensor's wrapper would add a third to each call.
    function = pm.compile(arguments, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn
    function.targetoptions["nogil"] = True  # read when Numba compiles, at the first call
    _compiled.append((logp, arguments, function))
    del _compiled[:-_MAX_COMPILED]
    return function, data


def _evaluate(
    model: pm.Model, unconstrained: list[np.ndarray], var_names: Sequence[str] | None
) -> dict[str, np.ndarray]:
    """Turn the sampler's values (sample, ...) into named variables, all at once in NumPy."""
    names = var_names or [variable.name for variable in model.free_RVs + model.deterministics]
    outputs = model.replace_rvs_by_values([model[name] for name in names])
    batches = [pt.tensor(shape=(None, *value.type.shape)) for value in model.value_vars]
    batched = vectorize_graph(outputs, dict(zip(model.value_vars, batches, strict=True)))
    with pytensor.config.change_flags(cxx=""):  # or a softmax would be compiled in C even so
        function = pytensor.function(batches, batched, mode=_AS_WRITTEN, on_unused_input="ignore")
    n_samples = len(unconstrained[0])
    return {
        # A deterministic of the data alone comes back without the sample axis.
        name: value if value.ndim > output.ndim else np.repeat(value[None], n_samples, axis=0)
        for name, output, value in zip(names, outputs, function(*unconstrained), strict=True)
    }
