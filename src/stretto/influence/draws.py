"""Sampling a graph together with its weights, and reading those chains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm

from stretto.inference.chains import Arrays, Chains
from stretto.inference.model_file import ModelSource
from stretto.models.graph import Floats, Integers
from stretto.results.run import Run
from stretto.results.trace import build_trace, chains_to_continue
from stretto.samplers.core.graph_step import GraphStep
from stretto.samplers.core.model_reader import refuse_name_clashes

_MOST_TRACED = 2_000  # Larger latent variables are left out of the trace, but for the graph.
_STATES_A_CHAIN = 3


@dataclass(eq=False)
class Sampler:
    """Call it for the model and its step. Each process builds those once."""

    source: ModelSource
    data: Any
    step_type: type[GraphStep]

    @cached_property
    def step(self) -> Any:
        return self.step_type(model=self.source(self.data))

    def __call__(self) -> tuple[pm.Model, Any]:
        return self.step.model, self.step

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "step"}


def sample(
    run: Run, sampler: Sampler, snapshot: Callable[[Arrays], Arrays], reserved: tuple[str, ...]
) -> Chains:
    """Each draw's `snapshot` holds the weights of its edges. The trace gains the groups that
    `az.loo` and `az.psense_summary` read. `reserved` are the names that the fit will add to it."""
    model, step = sampler()
    refuse_name_clashes(model, [*reserved, *step.stats_dtypes_shapes, "block", "link"])
    after, scaled = None, list(step.scaled_priors.values())
    if run.earlier:
        after = chains_to_continue(run.earlier, model, by_block="log_likelihood", scaled=scaled)
    large = {n for n, value in step.state_of(step.start).items() if value.size > _MOST_TRACED}
    left_out = (large - {"edge"}) | set(step.untraced)
    traced = [v.name for v in (*model.free_RVs, *model.deterministics) if v.name not in left_out]
    if {"effect", "response"} & set(step.reader.expressions):
        snapshot = partial(_of_state, sampler, snapshot)
    chains = run.sample(sampler, after, var_names=traced, snapshot=snapshot)

    posterior, statistics = (chains.trace[g].to_dataset() for g in ("posterior", "sample_stats"))
    by_block = statistics["log_likelihood"]
    hyperparameters = posterior.drop_vars([rv.name for rv in step.latent.values()], errors="ignore")
    statistics, observed = statistics.drop_dims([by_block.dims[2]]), step.observed.name
    trace = build_trace(
        model, posterior, statistics, {observed: by_block.values}, hyperparameters, scaled
    )
    return replace(chains, trace=trace)


def _of_state(sampler: Sampler, snapshot: Callable[[Arrays], Arrays], point: Arrays) -> Arrays:
    """For a model whose weights are no variable of their own, and so are not in the point."""
    return snapshot(sampler.step.state_of(point))


def sparse_rows(present: np.ndarray, *weights: np.ndarray) -> np.ndarray:
    """For a snapshot: each edge that is present as its flat index, and then its weights."""
    rows = np.column_stack([np.flatnonzero(present), *(weight[present] for weight in weights)])
    return rows.astype(np.float32 if present.size < 2**24 else float)


def carried_on(
    step: Any, chains: Chains, seed: int, each: int, apart: int = 1
) -> list[list[Arrays]]:
    """For each chain, its last point and some further ones: the trace keeps no whole state."""
    points = []
    for chain, point in enumerate(chains.last_points):
        step.setup_chain(np.random.default_rng([seed, chain]), 0, 0)
        points.append([point])
        for done in range(1, (each - 1) * apart + 1):
            point, _ = step.step(point)
            points[-1] += [point] * (done % apart == 0)
    return points


@dataclass(frozen=True, eq=False)
class Draws:
    """What the summaries read. Arrays over edges have the shape of the model's `edge`."""

    step: Any
    chains: Chains
    seed: int

    @cached_property
    def points(self) -> list[Arrays]:
        by_chain = carried_on(self.step, self.chains, self.seed, _STATES_A_CHAIN)
        return [point for points in by_chain for point in points]

    @cached_property
    def states(self) -> list[Arrays]:
        return [self.step.state_of(point) for point in self.points]

    @cached_property
    def log_odds(self) -> Floats:
        """Of each edge given all else, in each of `points`."""
        return np.array([self.step.evidence(point) for point in self.points])

    @property
    def edge(self) -> np.ndarray:
        """By chain and draw first."""
        return self.chains.trace["posterior"].dataset["edge"].values

    @cached_property
    def by_chain(self) -> Floats:
        return self.edge.mean(axis=1)

    @property
    def probability(self) -> Floats:
        return self.by_chain.mean(axis=0)

    @cached_property
    def link_probability(self) -> Floats:
        """By source and target, the share of draws with any edge between the two."""
        n = self.edge.shape[2]
        linked = [chain.reshape(len(chain), n, n, -1).any(axis=-1) for chain in self.edge]
        return np.mean([(own | own.swapaxes(1, 2)).mean(axis=0) for own in linked], axis=0)

    def mean(self, name: str) -> Floats:
        posterior = self.chains.trace["posterior"].dataset
        if name in posterior:
            return posterior[name].values.mean(axis=(0, 1))
        return np.mean([state[name] for state in self.states], axis=0)

    @cached_property
    def mean_weights(self) -> Floats:
        """With a last axis for the weights of one edge, which count as 0 where it is absent."""
        snapshots = [snapshot["edges"] for chain in self.chains.snapshots for snapshot in chain]
        total = np.zeros((self.probability.size, snapshots[0].shape[1] - 1))
        for rows in snapshots:
            total[rows[:, 0].astype(np.int64)] += rows[:, 1:]
        return total.reshape(*self.probability.shape, -1) / len(snapshots)

    def weights(self, edges: tuple[Integers, ...], of: str = "edges") -> Floats:
        """By chain, draw, edge and weight, from the rows that the snapshots keep under `of`."""
        place = np.full(self.probability.shape, -1)
        place[edges] = np.arange(edges[0].size)
        weights = np.zeros(
            (*self.edge.shape[:2], edges[0].size, self.chains.snapshots[0][0][of].shape[1] - 1)
        )
        for chain, draw in np.ndindex(weights.shape[:2]):
            rows = self.chains.snapshots[chain][draw][of]
            own = place.ravel()[rows[:, 0].astype(np.int64)]
            weights[chain, draw, own[own >= 0]] = rows[own >= 0, 1:]
        return weights


def summarised(name: str, values: Floats) -> dict[str, Floats]:
    """The mean and the 95% interval, over the chains and draws that are not NaN."""
    pooled = values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])
    low, high = np.nanquantile(pooled, [0.025, 0.975], axis=0) if pooled.size else pooled[[0, 0]]
    return {name: np.nanmean(pooled, axis=0), f"{name}_low": low, f"{name}_high": high}
