"""The tables of a values fit."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from stretto.models.graph import Floats
from stretto.samplers.core.slice_sampler import Point
from stretto.samplers.var.regression import Layout

from ..draws import Draws, summarised
from ..pairs import pairs_table, scores_of, share_won
from ..sampled_graph import Summary, standing
from .components import components_table, mean_baselines
from .problem import ValueProblem

PARAMETERS = ("effect", "own_past", "drive", "noise", "integrated", "loading", "memory")
_LINKED = 0.9
_LEAST_SCORE = -100.0  # Of a pair that the order ruled out in every draw that was looked at.


def summarise(problem: ValueProblem, draws: Draws) -> Summary:
    """The tables, each chosen edge's effect in every draw, and the parameters' means."""
    data, processes, probability = problem.data, problem.processes, draws.probability
    score, chosen = scores_of(probability, draws.log_odds), _chosen(draws)
    edges = tuple(index[np.argsort(-score[chosen], kind="stable")] for index in np.nonzero(chosen))
    source, target, lag = edges
    step, state = draws.step, draws.states[0]
    design = step.design(state, step.level(state))[:, data.rows]
    sd = (
        design[: len(processes)].std(axis=1) + 1e-12 if step.stationary else np.ones(len(processes))
    )
    effect = draws.weights(edges)[..., 0] * sd[source] / sd[target]

    rng, linked = np.random.default_rng(draws.seed), chosen.any(axis=2)
    member = step.member({"edge": chosen})
    won = {
        (i, j): share_won(_lead(step.layout, design, member, i, j), rng)
        for i, j in np.argwhere(linked)
    }
    direction = np.array([won[pair] for pair in zip(source, target, strict=True)])
    # Noisy readings of one signal predict each other, and either may lead by chance.
    mutual = linked[target, source]
    table = {
        "source": processes[source],
        "target": processes[target],
        "lag": lag,
        "delay": lag * problem.events.width,
        **summarised("effect", np.where(effect != 0, effect, np.nan)),
        **standing(draws, edges, score, direction, mutual, may_settle=~mutual),
    }
    either = draws.edge.any(axis=-1).mean(axis=(0, 1))
    ranked = scores_of(either, logsumexp(draws.log_odds, axis=-1))
    ranked = np.where((data.rules >= 0).any(axis=2), np.maximum(ranked, _LEAST_SCORE), ranked)
    tables = {
        "edges": pd.DataFrame(table),
        "pairs": pairs_table(processes, ranked, either, draws.link_probability),
    }
    tables["components"] = components_table(problem, draws)
    arrays = mean_parameters(draws.states) | {"effect": draws.mean_weights[..., 0]}
    return Summary(tables, {"link_effect": effect}, arrays | {"baseline": mean_baselines(draws)})


def mean_parameters(states: list[Point]) -> Point:
    """The autoregression's parameters, each process's under its likelier differencing.

    Hidden drivers can trade places and signs, so their loadings are those of the first state.
    """
    stacked = {
        name: np.array([s[name] for s in states]) for name in PARAMETERS if name in states[0]
    }
    integrated = stacked.get("integrated", 0 * stacked["noise"])
    agrees = integrated == (likelier := integrated.mean(axis=0) > 0.5)
    share = agrees / agrees.sum(axis=0)
    means = {k: np.einsum("sj,sj...->j...", share, stacked[k]) for k in PARAMETERS[1:4]}
    if "loading" in stacked:
        means |= {"integrated": likelier.astype(np.int64), "loading": stacked["loading"][0]}
        means["memory"] = np.asarray(stacked["memory"].mean(axis=0))
    return means | {"effect": stacked["effect"].mean(axis=0)}


def _chosen(draws: Draws) -> np.ndarray:
    """Edges that are likelier than not. So that no link is lost between its directions or its lags,
    a pair that is all but surely linked has at least its likeliest edge."""
    probability = draws.probability
    chosen, some = probability > 0.5, draws.edge.any(axis=-1)
    linked = (some | some.swapaxes(2, 3)).mean(axis=(0, 1)) > _LINKED
    for i, j in np.argwhere(np.triu(linked & ~chosen.any(axis=2) & ~chosen.any(axis=2).T)):
        pair = (i, j) if probability[i, j].max() >= probability[j, i].max() else (j, i)
        chosen[(*pair, probability[pair].argmax())] = True
    return chosen


def _lead(layout: Layout, design: Floats, member: np.ndarray, i: int, j: int) -> Floats:
    """By row, how much better i → j explains the two processes than j → i does.

    Each is given every lag, so that neither wins by a lucky choice of lags or of parents. What is
    left is what the one's past and parents add to the prediction of the other.
    """
    n = len(member)
    own = {k: np.arange(k, n * (layout.own_lags + 1), n) for k in (i, j)}
    parents = {k: np.setdiff1d(layout.column[k, member[k]], [*own[i], *own[j]]) for k in (i, j)}

    def explained(first: int, second: int) -> Floats:
        alone = [*parents[first], *own[first][1:]]
        return sum(
            _log_fit(design[columns].T, design[k])
            for k, columns in (
                (first, alone),
                (second, [*{*alone, *parents[second]}, first, *own[second][1:]]),
            )
        )

    return explained(i, j) - explained(j, i)


def _log_fit(regressors: Floats, values: Floats) -> Floats:
    """By row, with Akaike's price for the regressors."""
    errors = values - regressors @ np.linalg.lstsq(regressors, values)[0]
    variance = np.mean(errors**2) + 1e-12
    return -(errors**2 / variance + np.log(variance)) / 2 - regressors.shape[1] / values.size
