"""The model file's priors as the search needs them, with the hyperparameters learnt.

A short pilot chain on a first graph draws the hyperparameters. Those that belong to single edges
keep their priors, since each edge is weighed as if it were new.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import logit

from stretto.models.influence.assemble import Assemble, Floats, Integers

from ..abreast import Abreast
from ..guard import UnsupportedEdit, parents_among
from ..hyperparameters import Point
from .declaration import Declaration
from .family import Priors
from .step import InfluenceStep
from .work import Work

Declare = Callable[[Assemble], pm.Model]

PILOT_TUNE, PILOT_DRAWS = 8, 16
UPDATES = 8  # of the hyperparameters, for each draw of the pilot
MOST_NUMBERS = 20_000_000  # in the mixture of all candidates' priors
WIDEST = 3.0  # A wider member of a mixture does not widen the Normal that stands for it.


class _EveryCandidate(Assemble):
    """Every candidate edge at once, and one row that stands for all interactions."""

    @property
    def n_configurations(self) -> Integers:
        return np.eye(1, len(self.n_topics), dtype=np.int64)[0]


class CandidatePriors:
    """The model, declared with every candidate of an assemble as an edge."""

    def __init__(self, declare: Declare, assemble: Assemble) -> None:
        given = {field.name: getattr(assemble, field.name) for field in fields(assemble)}
        self.assemble = _EveryCandidate(**given | {"edges": assemble.candidates})
        self.declared = declared = Declaration(declare(self.assemble))
        for potential in declared.model.potentials:
            if not parents_among([potential], declared.model.free_RVs):
                raise UnsupportedEdit(
                    f"The Potential '{potential.name}' depends on no variable, so it can change "
                    "nothing. For a prior on graphs, edit the probability that Graph is given."
                )

    def at_start(self) -> Priors:
        """At the hyperparameters' initial values, but with a plain prior on edges, under which a
        first graph shows whatever the model may come to favour."""
        inputs = self.declared.inputs(self.declared.initial_point())
        self._log_odds([inputs])
        neutral = {name: np.reshape([0.0, 1.0], (2, 1, 1)) for name in ("influence", "interaction")}
        return self.declared.priors(inputs | neutral)._replace(log_odds=self._log_odds([{}]))

    def learnt(self, drawn: dict[str, Floats], seed: int) -> Priors:
        """Given the `hyperparameters` of a pilot."""
        declared, rng = self.declared, np.random.default_rng(seed)
        members = self._inputs_at(drawn, rng)
        mean, sigma, mixture = {}, {}, None
        for name, table in declared.tables.items():
            location, scale = [], []
            for inputs in members:
                shaped = inputs[name].reshape(-1, *_padded(inputs[name].shape[1:], table.shape))
                nu = _squeezed(shaped[2])
                nu = np.broadcast_to(nu, (len(nu), *table.shape[1:]))
                location.append(_squeezed(shaped[0]))
                scale.append(_squeezed(shaped[1]) * np.sqrt(table.tails.variance(nu, rng)))
            centres, widths = (
                _squeezed(np.stack(np.broadcast_arrays(*x))) for x in (location, scale)
            )
            capped = np.minimum(widths, np.maximum(WIDEST, np.median(widths, axis=0)))
            spread = np.sqrt((capped**2).mean(axis=0) + centres.var(axis=0))
            mean[name] = np.broadcast_to(centres.mean(axis=0), table.shape)
            sigma[name] = np.broadcast_to(spread, table.shape)
            if name == "influence" and max(len(centres), len(widths)) > 1:
                mixture = centres, widths
        concentration = np.mean([inputs["concentration"] for inputs in members], axis=0)
        index, log_odds = self.assemble.edge_index, self._log_odds(members)
        return Priors(mean, sigma, concentration, index, log_odds, mixture)

    def _inputs_at(self, drawn: dict[str, Floats], rng: np.random.Generator) -> list[Point]:
        declared, point = self.declared, self.declared.initial_point()
        model, shared, local = declared.model, {}, []
        for rv in declared.hyperparameters.rvs:
            name, dims = model.rvs_to_values[rv].name, model.named_vars_to_dims.get(rv.name, ())
            same = name in drawn and drawn[name].shape[1:] == point[name].shape
            if same and {"edge", "configuration"}.isdisjoint(dims):
                shared[rv] = name
            else:
                local.append(rv)
        outcomes = [rv for rv in model.observed_RVs if parents_among([rv], [declared.topics])]
        sampler = Abreast(model, [*declared.latent, *outcomes], {}, list(shared)) if local else None
        size = sum(value.size for value in declared.inputs(point).values())
        every, members = min(size * PILOT_DRAWS * UPDATES // MOST_NUMBERS + 1, UPDATES), []
        for i in range(0, PILOT_DRAWS * UPDATES, every):
            point |= {name: drawn[name][i] for name in shared.values()}
            if sampler:
                for _ in range(2 if i else 20):
                    point = sampler.update(point, {}, rng)
            members.append(declared.inputs(point))
        return members

    def _log_odds(self, members: list[Point]) -> Floats:
        """Of each candidate. A model file with no Graph has the built-in file's."""
        assemble, graph = self.assemble, self.declared.graph
        if graph is None or "graph" not in members[0]:
            possible_parents = (len(assemble.n_topics) - 1) * (assemble.max_lag + 1)
            return np.full(len(assemble.edges), -np.log(max(possible_parents, 1)))
        probability = np.mean([inputs["graph"] for inputs in members], axis=0)
        if not ((probability > 0) & (probability < 1)).all():
            raise UnsupportedEdit(
                f"'{graph.name}' needs probabilities above 0 and below 1. For an edge that is "
                "certain either way, use --require or --forbid."
            )
        return logit(probability)


def run_pilot(
    declare: Declare, assemble: Assemble, topics: Integers, seed: int, work: Work
) -> dict[str, Any]:
    """From `topics` under the assemble's graph: draws of the `hyperparameters`, the last
    `topic_words`, and what any outcomes say of each process's topics."""
    step = InfluenceStep(model=declare(assemble), sweeps=1, pilot=True)
    step.setup_chain(np.random.default_rng(seed), PILOT_TUNE, PILOT_DRAWS)
    declared, outcomes = step.declared, step.declared.outcomes
    point, points = declared.initial_point() | {"topics": topics}, []
    side: dict[str, Floats] = {}
    needed = declared.hyperparameters.updated or outcomes or declared.told_apart.any()
    for i in range(PILOT_TUNE + PILOT_DRAWS if needed else 0):
        step.tune = i < PILOT_TUNE
        point, _ = step.step(point)
        work.reached(i / (PILOT_TUNE + PILOT_DRAWS))
        if step.tune:
            continue
        weights = assemble.stack(declared.tables_at(point, declared.inputs(point)))
        counts, moved = step.emission.counts(point["topics"], weights.shape[1]), point
        for _ in range(UPDATES):
            points.append(moved := step.update_hyperparameters(moved, weights, counts))
        if outcomes:
            for k in np.flatnonzero(outcomes.reads).tolist():
                table = outcomes.log_evidence(point, point["topics"], k, among=outcomes.single)
                side[str(k)] = side.get(str(k), 0) + table / PILOT_DRAWS
    names = declared.hyperparameters.updated
    return {
        "hyperparameters": {name: np.array([each[name] for each in points]) for name in names},
        "topic_words": point["topic_words"],
        "told_apart": declared.told_apart,
        "side_evidence": side,
        "outcomes": np.array(outcomes.names if outcomes else [], str),
        "outcomes_seen": not outcomes or outcomes.single.all(),
    }


def verify_early(declare: Declare, assemble: Assemble) -> Declaration:
    """Hold the model to the kernels on a few edges, before any long work is done."""
    forward = [edge for edge in assemble.candidates if edge.source + 1 == edge.target]
    by_target = {edge.target: edge for edge in forward[::2] + forward[-1:]}
    declared = Declaration(declare(replace(assemble, edges=tuple(by_target.values()))))
    declared.verify()
    return declared


def _padded(shape: tuple[int, ...], whole: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (len(whole) - len(shape)) + shape


def _squeezed(array: Floats) -> Floats:
    """With length 1 along each axis on which it does not vary."""
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        array = first if (array == first).all() else array
    return array
