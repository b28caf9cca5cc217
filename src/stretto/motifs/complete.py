"""Kept states turned back into draws of every variable that the model declares."""

from typing import Any

import numpy as np
import xarray as xr
from arviz_base import dict_to_dataset
from pymc.backends.arviz import coords_and_dims_for_inferencedata, find_observations

from stretto.inference.chains import Arrays, Chains

from .problem import Problem


def complete_draws(
    problem: Problem, chains: Chains, settings: dict[str, Any], per_chain: int
) -> xr.DataTree:
    model, rng = problem.model, np.random.default_rng(settings["seed"])
    n_kept = len(chains.snapshots[0])
    chosen = np.unique(np.linspace(n_kept - 1, 0, min(per_chain, n_kept)).astype(int))
    declared = model.compile_fn(
        model.replace_rvs_by_values(model.free_RVs),
        inputs=model.value_vars,
        on_unused_input="ignore",
        mode="FAST_COMPILE",
    )
    arrays: Arrays = {}
    for c, chain in enumerate(chains.snapshots):
        for d, kept in enumerate(chosen):
            point = problem.snapshots.whole_point(chain[kept], rng)
            for rv, value in zip(model.free_RVs, declared(point), strict=True):
                shape = len(chains.snapshots), chosen.size, *value.shape
                if rv.name not in arrays:
                    arrays[rv.name] = np.empty(shape, value.dtype)
                arrays[rv.name][c, d] = value
    coords, dims = coords_and_dims_for_inferencedata(model)
    posterior = dict_to_dataset(arrays, coords=coords, dims=dims, check_conventions=False)
    observed = dict_to_dataset(find_observations(model), coords=coords, dims=dims, sample_dims=[])
    draw = (chosen + 1) * settings["keep_every"] - 1
    groups = {"posterior": posterior.assign_coords(draw=draw), "observed_data": observed}
    return xr.DataTree.from_dict(groups)
