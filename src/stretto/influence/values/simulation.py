"""Replicates, forecasts, fitted means and impulse responses of a values fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from stretto.data.options import whole_number
from stretto.errors import StrettoError
from stretto.models.graph import Floats, Integers
from stretto.models.values.components import (
    UNUSED,
    VOLATILITIES,
    VOLATILITY_CHANCES,
    baseline,
)
from stretto.models.values.distributions import OF_MEASUREMENTS, OF_SERIES
from stretto.models.values.stationarity import lag_matrices
from stretto.results.predictive import COVARIATES_END, FITTED_DRAWS, Drawn
from stretto.samplers.core.slice_sampler import Point

from ..draws import summarised
from .problem import normal_scores

_RESPONSE_DRAWS = 100


def replicates(fit: Any, draws: int, rng: np.random.Generator) -> Iterator[Drawn]:
    """New errors under a draw's baselines and hidden drivers. Missing cells stay missing."""
    step = fit._sampler.step
    for parts in _parts(fit, draws):
        given = (parts[name] for name in (OF_MEASUREMENTS if step.stationary else OF_SERIES))
        yield _measured(fit, step.observed.owner.op.draw(rng, *given))


def expected_values(fit: Any, steps: Integers, rng: np.random.Generator) -> Floats:
    """By posterior draw, step and process, the mean of each value's prediction from its parents."""
    step = fit._sampler.step
    fitted = (step.data.observed - step.residuals(p).errors.T for p in _parts(fit, FITTED_DRAWS))
    return np.array([fit._totals(_measured(fit, scores), steps) for scores in fitted])


def forecasts(
    fit: Any, bins: Integers, hold: dict[int, float], draws: int, rng: np.random.Generator
) -> Iterator[Drawn]:
    """Each document's autoregression goes on from its last rows."""
    documents = fit._problem.rows[0]
    futures = [_Future(fit, d, bins[d], hold) for d in np.unique(documents)]
    for parts in _parts(fit, draws):
        level = fit._sampler.step.level(parts).T
        each = [future.draw(parts, level, rng) for future in futures]
        document, bin, process, value = map(np.concatenate, zip(*each, strict=True))
        yield Drawn(document, bin, process, None, value)


def impulse_responses(fit: Any, lags: int = 20) -> pd.DataFrame:
    """Follow a shock to one measurement through the graph, by every path.

    It takes the edges to be causal. Sizes are in each column's own unit, near its usual values.

    Args:
        lags: For how many rows after the shock.

    Returns:
        For each `source`, each `target` that it reaches in most draws, and each `lag` and `delay`:
        the `response` to a shock of 1, and its 95% interval (`response_low`, `response_high`).

    Example:
        fit.impulse_responses(10).query("source == 'rain' and target == 'flow'")
    """
    fit._require_draws()
    lags, processes, drawn = whole_number(lags, "lags", 0), fit._processes, []
    scores = fit._sampler.step.data.observed
    above, below = (_values(fit, scores + step, slice(None)) for step in (0.25, -0.25))
    unit = np.maximum(np.median(above - below, axis=0) * 2, 1e-12)
    for parts in _parts(fit, _RESPONSE_DRAWS):
        matrices, n = lag_matrices(parts["effect"], parts["own_past"]), len(processes)
        shocks = np.zeros((lags + 1, n, n))
        shocks[0] = np.eye(n)
        x = _recursion(matrices, np.zeros((len(matrices) - 1, n, n)), shocks)
        level = _levels(x, fit._sampler.step.carried(parts), 0.0)
        drawn.append((level * unit / unit[:, None]).astype(np.float32).transpose(1, 2, 0))
    responses = np.array(drawn)
    source, target = np.nonzero((np.abs(responses) > 1e-12).any(axis=3).mean(axis=0) > 0.5)
    pairs = pd.DataFrame({"source": processes[source], "target": processes[target]})
    table = pairs.merge(pd.Series(range(lags + 1), name="lag"), how="cross")
    sizes = summarised("response", responses[:, source, target].reshape(1, len(responses), -1))
    return table.assign(delay=table["lag"] * fit.events.width, **sizes)


class _Future:
    """The rows that follow one document's last, up to so many bins past its end."""

    def __init__(self, fit: Any, document: int, bins: int, hold: dict[int, float]) -> None:
        problem, step = fit._problem, fit._sampler.step
        self.fit, self.step, self.document, self.hold = fit, step, document, hold
        self.last = last = np.searchsorted(problem.rows[0], document, "right") - 1
        self.bin = np.arange(problem.rows[1][last] + 1, fit.events.spans[document] + bins)
        where = np.full(self.bin.size, document), self.bin
        if "covariates" in problem.side and problem.covariates_at(*where).iloc[-1].isna().any():
            raise StrettoError(COVARIATES_END)
        self.drivers = problem.drivers_at(*where, ranked=not step.stationary).to_numpy(float)
        own, ahead = step.data.recording, np.arange(1, self.bin.size + 1)
        self.pace = np.diff(own.elapsed)[step.data.age[1:] > 0][0]
        self.elapsed = own.elapsed[last] + self.pace * ahead
        self.time = own.time[last] + ahead
        self.rows = np.full(self.bin.size, last)

    def draw(self, parts: Point, level: Floats, rng: np.random.Generator) -> tuple[Any, ...]:
        """The document, bin, process and value of each cell. `level` is by row and process."""
        data, last, held = self.step.data, self.last, list(self.hold)
        carried = self.step.carried(parts)
        # A stretch that is shorter than the lags is taken to have stood at its first row.
        rows = np.maximum(np.arange(last - data.own_lags, last + 1), last - data.age[last])
        past = level[rows[1:]] - carried * level[rows[:-1]]
        base, shocks = self._baseline(parts, rng), self._shocks(parts, rng)
        matrices = lag_matrices(parts["effect"], parts["own_past"])
        if held:
            fixed = self._held_scores() - base
            steps = fixed - carried * np.vstack([level[last], fixed[:-1]])
            shocks[:, held], matrices[:, :, held] = steps[:, held], 0
        x = _recursion(matrices, past, shocks)
        scores = base + _levels(x, carried, level[last])
        values = _values(self.fit, scores, self.rows, self.elapsed)
        values[:, held] = list(self.hold.values())
        kept = (self.bin >= self.fit.events.spans[self.document])[:, None] & np.ones_like(x, bool)
        row, process = np.nonzero(kept)
        return np.full(row.size, self.document), self.bin[row], process, values[kept]

    def _shocks(self, parts: Point, rng: np.random.Generator) -> Floats:
        """The errors, and what the known and the hidden drivers add."""
        shape, known = (self.bin.size, parts["noise"].size), self.drivers @ parts["drive"].T
        if not self.step.stationary:
            return known + rng.normal(size=shape) * np.sqrt(parts["noise"])
        (change,), (persistence, nu) = (parts["priors"][name] for name in ("volatility", "hidden"))
        fresh = rng.choice(VOLATILITIES.size, shape[0], p=VOLATILITY_CHANCES)
        changed = np.maximum.accumulate(
            np.arange(1, shape[0] + 1) * (rng.random(shape[0]) < change)
        )
        volatility = VOLATILITIES[np.append(parts["volatility"][self.last], fresh)[changed]]
        errors = rng.standard_t(parts["nu"], shape) * np.sqrt(np.outer(volatility, parts["noise"]))
        lags = parts["loading"].shape[2]
        hidden = list(parts["hidden"][np.arange(self.last - lags + 1, self.last + 1).clip(0)])
        for row in errors:
            hidden.append(persistence * hidden[-1] + rng.standard_t(nu, hidden[-1].shape))
            row += np.einsum("jkl,lk->j", parts["loading"], hidden[: -lags - 1 : -1])
        return known + errors

    def _baseline(self, parts: Point, rng: np.random.Generator) -> Floats:
        """Lines and cycles go on, and a drift stays where it ended. Shifts and bends come as often
        as the draw has had them, with sizes like theirs."""
        data, n = self.step.data, self.bin.size
        if not self.step.stationary:
            return np.zeros((n, len(data.processes)))
        own, first = data.recording, self.last + 1
        longer = own._replace(
            document=np.append(own.document[:first], own.document[self.rows]),
            time=np.append(own.time[:first], self.time),
            elapsed=np.append(own.elapsed[:first], self.elapsed),
        )
        extended = replace(
            data, scores=np.zeros((first + n, len(data.processes))), recording=longer
        )
        arches = data.arches[:, np.append(np.arange(first), self.rows)]
        vars(extended).update(sd=data.sd, step_sd=data.step_sd, arches=arches)
        parts = dict(parts)
        for name in ("shift", "bend"):
            at, sizes = parts[f"{name}_at"], parts[name]
            process, slot = np.nonzero(at != UNUSED)
            again = np.repeat(np.arange(slot.size), rng.poisson(n / data.age.size, slot.size))
            new_at, new = np.full((len(at), again.size), UNUSED), np.zeros((len(at), again.size))
            cells = process[again], np.arange(again.size)
            new_at[cells] = first + rng.integers(n, size=again.size)
            new[cells] = sizes[process, slot][again] * rng.choice([-1, 1], again.size)
            parts[f"{name}_at"] = np.hstack([np.where(at < first, at, UNUSED), new_at])
            parts[name] = np.hstack([sizes, new])
        return baseline(extended, parts)[first:]

    def _held_scores(self) -> Floats:
        problem, own = self.fit._problem, self.step.data.recording
        values = np.zeros((self.bin.size, len(problem.processes)))
        values[:, list(self.hold)] = list(self.hold.values())
        if self.step.stationary:
            return own.scale.scores(values, own.document[self.rows], self.elapsed)
        scores = normal_scores(pd.DataFrame(values), problem.table).to_numpy()
        return scores - _rank_levels(problem)[self.rows]


def _parts(fit: Any, draws: int) -> Iterator[Point]:
    """Each draw's state, with its `priors` and its `nu`."""
    step = fit._sampler.step
    for point in fit._points(draws):
        priors = step.hyperparameters.inputs(point)
        yield step.state_of(point) | {"priors": priors, "nu": step.nu(priors)}


def _recursion(matrices: Floats, past: Floats, shocks: Floats) -> Floats:
    """The rows that follow `past`. The last axis is the process."""
    (at_once, *lagged), x = matrices, list(past)
    spreading = np.linalg.inv(np.eye(len(at_once)) - at_once)
    for shock in shocks:
        x.append((shock + sum(x[-lag] @ m for lag, m in enumerate(lagged, 1))) @ spreading)
    return np.array(x[len(past) :])


def _levels(x: Floats, carried: Floats, last: Any) -> Floats:
    """Each row's level is its x, plus the share that is carried over from the row before."""
    return np.array([last := carried * last + row for row in x])


def _measured(fit: Any, scores: Floats) -> Drawn:
    row, process = np.nonzero(~np.isnan(fit._sampler.step.data.scores))
    document, bin, _ = fit._problem.rows
    values = _values(fit, scores, slice(None))
    return Drawn(document[row], bin[row], process, None, values[row, process])


def _values(fit: Any, scores: Floats, rows: Any, elapsed: Floats | None = None) -> Floats:
    """From scores to each column's own scale, in the documents of these rows."""
    problem, own = fit._problem, fit._sampler.step.data.recording
    if fit._sampler.step.stationary:
        elapsed = own.elapsed[rows] if elapsed is None else elapsed
        return own.scale.values(scores, own.document[rows], elapsed)
    shares = ndtr(scores + _rank_levels(problem)[rows])
    columns = zip(own.values.T, shares.T, strict=True)
    return np.transpose([np.nanquantile(column, share) for column, share in columns])


def _rank_levels(problem: Any) -> Floats:
    """By row, the mean normal score of its document, which a model of ranks takes away."""
    scores = normal_scores(problem.table, problem.table)
    means = scores.groupby(problem.rows[0]).transform("mean").fillna(0).to_numpy()
    return means * (len(problem.events.documents) > 1)
