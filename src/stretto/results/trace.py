"""Build a fit's trace, with the groups that `az.loo`, `az.compare` and `az.psense_summary` read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorVariable

from stretto.inference.chains import Chains
from stretto.samplers.core.interpreter import interpreted
from stretto.samplers.core.model_reader import data_of, parents_among, refuse_changed_data

from .record import Record

FEWEST_BLOCKS, MOST_BLOCKS = 100, 1_000


def build_trace(
    model: pm.Model,
    posterior: xr.Dataset,
    sample_stats: xr.Dataset,
    log_likelihood: Mapping[str, np.ndarray],
    priors_at: xr.Dataset | None = None,
    scaled: Sequence[str] = (),
    **groups: xr.Dataset,
) -> xr.DataTree:
    """Put a fit's draws together as an ArviZ trace.

    Args:
        model: The declared model. Its `pm.Data` join the group `constant_data`.
        posterior: That group.
        sample_stats: That group.
        log_likelihood: By the name of an observed variable, its log likelihood by chain, draw and
            block of time. It may be empty.
        priors_at: The draws whose variables' priors make the group `log_prior`; by default
            `posterior`.
        scaled: The variables whose log priors are in the statistic `log_prior`, if there is one.
            They move to that group.
        groups: Further groups, by name.

    Returns:
        The trace.

    Example:
        build_trace(model, posterior, statistics, {"events": by_block}, observed_data=events)
    """
    groups = {"posterior": posterior, "sample_stats": sample_stats} | groups
    if log_likelihood:
        by_variable = [log_likelihood_group(*each) for each in log_likelihood.items()]
        groups["log_likelihood"] = xr.merge(by_variable)
    groups["log_prior"] = log_prior_group(model, posterior if priors_at is None else priors_at)
    if (logs := sample_stats.get("log_prior")) is not None:
        groups["sample_stats"] = sample_stats.drop_dims(logs.dims[2:])
        columns = {name: (logs.dims[:2], logs.values[..., k]) for k, name in enumerate(scaled)}
        groups["log_prior"] = groups["log_prior"].assign(columns)
    if model.data_vars:
        own = groups.get("constant_data", xr.Dataset())
        groups["constant_data"] = own.merge(constant_data_group(model))
    return xr.DataTree.from_dict(groups)


def chains_to_continue(
    earlier: Record,
    model: pm.Model,
    drawn: str = "posterior",
    by_block: str | None = None,
    scaled: Sequence[str] = (),
) -> Chains:
    """A fit's chains as the runner returned them, for `Run.sample` to continue.

    Args:
        earlier: The fit.
        model: The model that the chains will go on under. A changed `pm.Data` is refused.
        drawn: The group of the trace that holds the traced variables.
        by_block: The statistic in which the step method gives the log likelihood, if it does.
        scaled: As for `build_trace`.
    """
    trace = earlier.chains.trace
    used = trace["constant_data"].data_vars if "constant_data" in trace else data_of(model)
    values = {str(name): np.asarray(value) for name, value in used.items()}
    refuse_changed_data(values, model, vars(earlier).get("model"))
    statistics = trace["sample_stats"].to_dataset()
    if by_block and "log_likelihood" in trace:
        (statistics[by_block],) = trace["log_likelihood"].data_vars.values()
    if scaled and "log_prior" in trace and set(scaled) <= set(trace["log_prior"].data_vars):
        logs = trace["log_prior"].to_dataset()[list(scaled)]
        statistics["log_prior"] = logs.to_dataarray().transpose("chain", "draw", ...)
    groups = {"posterior": trace[drawn].to_dataset(), "sample_stats": statistics}
    return replace(earlier.chains, trace=xr.DataTree.from_dict(groups))


def count_blocks(n_parameters: int, n_bins: int) -> int:
    """Leaving a block out must move the posterior little, or `az.loo`'s weights go wild."""
    return min(n_bins, int(np.clip(2 * n_parameters, FEWEST_BLOCKS, MOST_BLOCKS)))


def log_likelihood_group(name: str, by_block: np.ndarray) -> xr.Dataset:
    """`by_block` is chain × draw × block of time, and `name` that of the observed variable."""
    coords = dict(zip(("chain", "draw", "block"), map(np.arange, by_block.shape), strict=True))
    return xr.Dataset({name: (tuple(coords), by_block)}, coords)


def log_prior_group(model: pm.Model, drawn: xr.Dataset) -> xr.Dataset:
    """PyMC's log density of each free variable that `drawn` holds along with its parents."""
    held = [rv for rv in model.free_RVs if rv.name in drawn]
    terms = {
        rv.name: pm.logp(rv, rv, warn_rvs=False).sum()
        for rv in held
        if set(parents_among(rv.owner.inputs, model.basic_RVs)) <= set(held)
    }
    return at_each_draw(model, terms, drawn, {})


def deterministics_of(model: pm.Model, drawn: xr.Dataset) -> xr.Dataset:
    """The Deterministics that read only what `drawn` holds, as after its labels are aligned.

    Name any other to `Run.sample`, which evaluates it at each whole point.
    """
    held = [rv for rv in model.free_RVs if rv.name in drawn]
    known = [v for v in model.deterministics if reads_only(model, v, held)]
    return at_each_draw(model, {v.name: v for v in known}, drawn, model.named_vars_to_dims)


def reads_only(model: pm.Model, expression: TensorVariable, free: Sequence[TensorVariable]) -> bool:
    return set(parents_among([expression], model.basic_RVs)) <= set(free)


def constant_data_group(model: pm.Model) -> xr.Dataset:
    """Each `pm.Data` as the chains saw it, for `refuse_changed_data` when they go on."""
    return xr.Dataset(
        {
            name: (_dims(name, value.ndim, model.named_vars_to_dims), value)
            for name, value in data_of(model).items()
        }
    )


def at_each_draw(
    model: pm.Model,
    expressions: Mapping[str, TensorVariable],
    drawn: xr.Dataset,
    dims: Mapping[str, Sequence[str | None]],
) -> xr.Dataset:
    """Evaluate expressions of the free variables that `drawn` holds."""
    variables = [rv for rv in model.free_RVs if rv.name in drawn]
    group = xr.Dataset(coords={name: drawn[name] for name in ("chain", "draw")})
    if not expressions:
        return group
    stand_ins = {rv: rv.type() for rv in variables}
    outputs = clone_replace(list(expressions.values()), stand_ins)
    shape = drawn.sizes["chain"], drawn.sizes["draw"]
    function = interpreted(list(stand_ins.values()), outputs, simplify=shape[0] * shape[1] > 500)
    values = [drawn[rv.name].values for rv in variables]
    with np.errstate(all="ignore"):
        rows = [function(*(value[index] for value in values)) for index in np.ndindex(shape)]
    for name, column in zip(expressions, map(np.array, zip(*rows, strict=True)), strict=True):
        own = _dims(name, column.ndim - 1, dims)
        group[name] = ("chain", "draw", *own), column.reshape(*shape, *column.shape[1:])
    return group


def _dims(name: str, n: int, dims: Mapping[str, Sequence[str | None]]) -> list[str]:
    return [dim or f"{name}_dim_{i}" for i, dim in enumerate(dims.get(name, [None] * n))]
