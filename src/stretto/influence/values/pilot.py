"""Short chains before the fit itself, which choose its number of hidden drivers."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.special import betaln

from stretto.inference.model_file import ModelSource
from stretto.inference.progress import progress_bar
from stretto.models.values import ValueData
from stretto.samplers.core.slice_sampler import Point
from stretto.samplers.var import MeasurementsStep, ValueStep
from stretto.samplers.var.hidden_drivers import log_marginal

MOST_HIDDEN_DRIVERS = 5
_LAGS = (2, 4)  # Drivers act at once and one step later, or else up to three steps later.
_WARM_UP, _KEPT = 20, 10  # draws
_NORMAL = 1e6  # degrees of freedom
_FEW = (0.3, 3.0)  # the Beta prior on the share of processes that one source moves at one lag
_DRIVEN = 0.04  # of a process's surprises, beyond what chance gives
_DRIVER_PRICE = 5.0  # nats


def short_chain(step: ValueStep, seed: int) -> list[Point]:
    """A few points after a short warm-up."""
    step.setup_chain(np.random.default_rng(seed), _WARM_UP, _KEPT)
    points = [step.start]
    for _ in range(_WARM_UP + _KEPT):
        points.append(step.step(points[-1])[0])
    return points[-_KEPT:]


def choose_hidden_drivers(
    source: ModelSource, data: ValueData, seed: int, quiet: bool
) -> tuple[int, int]:
    """The number of hidden drivers, and of the lags at which they act.

    Drivers join the declared model for as long as that raises its BIC. They must move more than
    twice their number of processes, or they could not be told from edges. All candidates share
    their baselines' curves, so that chance differences between those do not decide. Each draws
    their sizes anew, or a driver would gain by mending sizes that were found with no edge.
    """
    most, chosen = min(MOST_HIDDEN_DRIVERS, (len(data.processes) - 1) // 2), (0, _LAGS[0])
    if not most:
        return chosen
    recording = data.recording._replace(hidden_drivers=most, hidden_lags=_LAGS[-1])
    step = ValueStep(model=source(replace(data, recording=recording)), rng=seed, pilot=True)
    if not isinstance(step, MeasurementsStep) or step.first["loading"].shape[1:] != (
        most,
        _LAGS[-1],
    ):
        return chosen  # The model file has no place for them, or sets their number itself.

    with progress_bar("Looking for hidden drivers", most + 1, quiet) as show:
        priors = step.loosened(step.hyperparameters.inputs(step.start))
        priors = {name: p.copy() for name, p in priors.items()}
        priors["hidden"][1] = _NORMAL
        plain, state, own = _narrowed(step, step.state_of(step.start), priors, *chosen)
        plain.start_chain(state, own)
        residuals, no_edge = plain.residuals(state), state["edge"] * (step.chance(own) == 1)
        state["edge"], weight = no_edge, plain.huber_weights(residuals.errors)
        plain.update_given_levels(
            state, own, residuals.level, weight, plain.regression_priors(own, no_edge)
        )
        state |= {name: step.first[name] for name in ("hidden", "loading")}
        best = _bic(*_narrowed(step, state, priors, *chosen))
        for count in range(1, most + 1):
            show(count)
            for lags in _LAGS:
                if (score := _bic(*_narrowed(step, state, priors, count, lags))) > best:
                    best, chosen = score, (count, lags)
            if chosen[0] < count:
                break
        show(most + 1)
    return chosen


def _narrowed(
    step: MeasurementsStep, state: Point, priors: Point, count: int, lags: int
) -> tuple[MeasurementsStep, Point, Point]:
    """Copies for fewer drivers and lags, which spares declaring the model again."""
    loading = np.array([np.full(state["loading"].shape, p) for p in priors["loading"]])
    priors = priors | {
        "loading": loading[:, :, :count, :lags],
        "hidden": priors["hidden"][:, :count].copy(),
    }
    fewer = {"hidden": state["hidden"][:, :count], "loading": state["loading"][:, :count, :lags]}
    step = copy(step)
    step.begin_with(step.first | fewer)
    return step, {name: value.copy() for name, value in (state | fewer).items()}, priors


def _bic(step: MeasurementsStep, state: Point, priors: Point) -> float:
    """Its mean over some posterior draws, with the price of naming the edges and the drivers.

    Errors are Normal with fixed weights here, so that the drivers can be integrated out exactly.
    A draw's log likelihood is half a nat a parameter below the maximum.
    """
    given = step.regression_priors(priors, step.chance(priors))
    weight = step.huber_weights(step.residuals(state).errors)
    step.find_hidden(state, priors)
    scores, rows = [], step.data.rows.size
    edge_price = max(np.log(rows) - 1, 2) / 2
    # A driver is hidden, so a row tells about half as much of a loading as of an effect.
    loadings_price = np.maximum(np.log1p(rows * priors["loading"][1] ** 2 / 2) - 1, 1).sum() / 2
    for done in range(_WARM_UP + _KEPT):
        hidden = state["hidden"]
        priors["hidden"][0] = (np.sum(hidden[1:] * hidden[:-1], 0) / np.sum(hidden**2, 0)).clip(0)
        level = step.update_sizes(state, priors, weight)
        step.update_given_levels(state, priors, level, weight, given)
        if done >= _WARM_UP and done % 2:
            errors = step.residuals(state).errors
            variance, nu = state["noise"][:, None] / (weight + 1e-300), np.full(len(level), _NORMAL)
            drivers = state["hidden"], state["loading"], priors["hidden"], step.data.age
            density = log_marginal(errors, weight > 0, variance, nu, *drivers).sum() + _log_chance(
                state
            )
            if "noise" in step.latent:
                density += step.terms(state)["noise"](priors["noise"]).sum()
            scores.append(density - state["edge"].sum() * edge_price - loadings_price)
    _, count, lags = state["loading"].shape
    driven = np.sum(step.driven_share(state) > _DRIVEN + 3 * count * lags / rows)
    return float(np.mean(scores)) if driven > 2 * count or not count else -np.inf


def _log_chance(state: Point) -> float:
    """Each source has its own share of children, so that one which moves many is cheap to name.

    Otherwise a copy of that source, as a hidden driver, would be the cheaper account.
    """
    children, others = state["edge"].sum(axis=1), len(state["edge"]) - 1
    graph = betaln(_FEW[0] + children, _FEW[1] + others - children) - betaln(*_FEW)
    return graph.sum() - _DRIVER_PRICE * state["hidden"].shape[1]
