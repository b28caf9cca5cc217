"""The step method for the whole values model, with baselines, heavy tails and hidden drivers."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BernoulliRV, NormalRV
from scipy.special import logit

from stretto.models.graph import Floats
from stretto.models.values import components
from stretto.models.values.distributions import (
    OF_MEASUREMENTS,
    OF_SERIES,
    CoefficientsRV,
    MeasurementsRV,
)

from ..core.graph_step import summed_terms
from ..core.model_reader import Role
from ..core.power_scaling import centred_log_normal
from ..core.slice_sampler import LogLikelihood, Point
from . import baseline, cells, hidden_drivers, regression, volatility
from .differencing import size_proposal
from .log_priors import component_terms, log_bernoulli, log_normal
from .residuals import Residuals, log_student
from .step import HYPERPARAMETERS_EVERY, ValueStep

_SIZES = ("trend", "drift", "shift", "bend", "amplitude")  # in the order of a baseline's curves
_SLOTS = ("shift_at", "bend_at", "follows", "drifts")
_TURNS = 4  # After warm-up, baselines and differencing are each updated once in so many draws.
_SLOTS_VISITED, _PERIOD_MOVES = 0.25, 4  # in one update: a share of the slots, and a number
_FOLDED_IN = 8  # states
_FEWEST_ROUNDS, _MOST_ROUNDS = 10, 30  # of the search for baselines, at the start of a chain
_FLIPPING_ROUNDS = 6  # that follow


class MeasurementsStep(ValueStep):
    """The `ValueStep` for a model that observes `Measurements`.

    A draw takes these steps, each of which leaves the posterior invariant:

    1. the hyperparameters and `memory`, by slice sampling;
    2. the glitches, and then a weight for each error, given which Student's t is Normal;
    3. the volatility, the baselines, their periods, the missing cells and the hidden drivers;
    4. whether one process, chosen at random, is integrated;
    5. the edges and the order, with the coefficients and the noise.

    The hyperparameters, the baselines and the differencing move the edges little, and take turns.
    """

    variable_type = MeasurementsRV
    roles: ClassVar[dict[str, Role]] = ValueStep.roles | {
        **dict.fromkeys(_SIZES, Role(NormalRV, "pm.Normal", transforms=(), any_prior=True)),
        **dict.fromkeys(("shift_at", "bend_at"), Role(components.ChangePointsRV, "ChangePoints")),
        **dict.fromkeys(("follows", "drifts", "integrated"), Role(BernoulliRV, "pm.Bernoulli")),
        "period": Role(components.PeriodsRV, "Periods"),
        "glitch": Role(components.GlitchesRV, "Glitches"),
        "hidden": Role(components.HiddenDriversRV, "HiddenDrivers"),
        "volatility": Role(components.VolatilityRV, "Volatility"),
        "loading": Role(CoefficientsRV, "Coefficients", {2: "noise"}, any_prior=True),
        "memory": Role((), "an expression", any_prior=True),
        "observed": Role(
            MeasurementsRV,
            "Measurements",
            dict(enumerate(OF_MEASUREMENTS[:-1])),
            named=False,
            observed=True,
        ),
    }
    # Slots and hidden drivers can trade places, so they mean nothing across draws.
    untraced = tuple(
        {*OF_MEASUREMENTS} - {*OF_SERIES[:4], "trend", "drifts", "integrated", "memory", "nu"}
    )
    counted_moves = (
        *ValueStep.counted_moves,
        *("glitch", "change_point", "curve_switch", "cycle_birth_death", "period", "hidden"),
        *("volatility", "differencing"),
    )
    realised = (*ValueStep.realised, "glitch", "hidden", "volatility", "period")
    signed = (*ValueStep.signed, "loading", *_SIZES)
    driven_by = ("drive", "loading")
    stationary = True

    def kernel_inputs(self) -> dict[str, TensorVariable]:
        """The priors, and the errors' degrees of freedom."""
        return super().kernel_inputs() | {"nu": self.reader.prior("observed")}

    def prepare(self) -> None:
        super().prepare()
        data, own = self.data, self.data.recording
        times = own.document, own.time, own.elapsed, components.longest_period(data)
        self.sd, self.clock = data.sd, baseline.Clock(*times, data.arches, data.step_sd)

    def start_chain(self, state: Point, priors: Point) -> None:
        """Find baselines, differencing and hidden drivers before there is any edge.

        An edge that had taken up a shared trend would hide the evidence for that trend. Edges do
        tell a walk from a slow stationary series, so the differencing is then sampled with them.
        """
        super().start_chain(state, priors)
        self.find_baselines(state, priors)
        self.find_hidden(state, priors)
        given, residuals = (
            self.regression_priors(priors, self.chance(priors)),
            self.residuals(state),
        )
        level, weight = residuals.level, self.huber_weights(residuals.errors)
        for _ in range(_FLIPPING_ROUNDS):
            self.update_given_levels(state, priors, level, weight, given)
            for j in range(self.layout.n):
                self.flip_differencing(j, state, priors, level, weight, given)

    def find_baselines(self, state: Point, priors: Point) -> None:
        """Search with the edges as they are, for as long as new cycles turn up.

        Errors count as Normal meanwhile, or a level shift could hide as one heavy-tailed error.
        """
        self._start_cells(state, priors)
        state["own_past"][:, 0], state["drifts"][:] = 0.9, priors["drifts"][0] > 0
        given, n, cycles = self.regression_priors(priors, state["edge"]), self.layout.n, [0, 0]
        level, weight = self.level(state), np.tile(self.whole, (n, 1))
        for done in range(_MOST_ROUNDS):
            for j in [*range(n)] * 2 if done % 3 == 2 else ():
                self.flip_differencing(j, state, priors, level, weight, given)
            self._update_regressions(state, level, weight, given)
            level = self._search_round(state, priors)
            cycles.append(int(state["follows"].any(axis=0).sum()))
            if done >= _FEWEST_ROUNDS and cycles[-1] <= cycles[-3]:
                break

    def find_hidden(self, state: Point, priors: Point) -> None:
        """Start the hidden drivers from principal components, with the edges as they are."""
        if count := state["hidden"].shape[1]:
            residuals, given = self.residuals(state), self.regression_priors(priors, state["edge"])
            x, lags = (
                self.design(state, residuals.level)[: self.layout.n],
                state["loading"].shape[2],
            )
            state["hidden"] = hidden_drivers.principal_components(x, residuals.errors, count, lags)
            weight = self.huber_weights(residuals.errors)
            for _ in range(_FEWEST_ROUNDS):
                self.update_given_levels(state, priors, residuals.level, weight, given)

    def huber_weights(self, errors: Floats) -> Floats:
        """Fixed weights, under which no error counts for more than three standard deviations."""
        sizes = np.abs(errors) + 1e-300
        limit = 3 * np.sqrt(np.pi / 2) * sizes[:, self.data.rows].mean(axis=1, keepdims=True)
        return np.minimum(limit / sizes, 1) ** 2 * self.whole

    def update_given_levels(
        self, state: Point, priors: Point, level: Floats, weight: Floats, given: regression.Priors
    ) -> None:
        """Sample the graph under the priors `given`, and the hidden drivers, and nothing else."""
        design = self._update_regressions(state, level, weight, given)
        errors = self.layout.errors(design, self.stacked(state))
        self.update_hidden(state, priors, errors, weight / state["noise"][:, None])

    def fold_in(self, parameters: Point, priors: Point) -> list[Point]:
        """They are draws of these data's own baselines, glitches, volatility and hidden drivers."""
        (state,), states = super().fold_in(parameters, priors), []
        priors = self.loosened(priors)
        self._start_cells(state, priors)
        for _ in range(_FEWEST_ROUNDS):
            self._search_round(state, priors)
            self.update_components(state, priors, self.residuals(state))
        for done in range(_FOLDED_IN * _TURNS):
            self.iter_count = done
            self.update_components(state, priors, self.residuals(state))
            states.append({name: value.copy() for name, value in state.items()})
        return states[_TURNS - 1 :: _TURNS]

    def _start_cells(self, state: Point, priors: Point) -> None:
        data = self.data
        filled = pd.DataFrame(data.despiked).interpolate(limit_direction="both").fillna(0)
        state["missing"] = filled.to_numpy()[data.gaps]
        state["glitch"] = np.nan_to_num(data.scores - data.despiked) * (priors["glitch"][0] > 0)

    def _search_round(self, state: Point, priors: Point) -> Floats:
        residuals = self.residuals(state)
        self.update_glitches(state, priors, residuals)
        self.update_baselines(state, priors, residuals, searching=True)
        self.update_missing(state, residuals)
        return residuals.level

    # What follows from a state.

    def level(self, state: Point) -> Floats:
        """By process and row, the scores with their gaps filled, less baselines and glitches."""
        level = super().level(state)
        level -= components.baseline(self.data, state).T + state["glitch"].T
        return level

    def design(self, state: Point, level: Floats) -> Floats:
        x, carried = level.copy(), self.carried(state)
        for j in np.flatnonzero(state["integrated"]):
            x[j, 1:] -= carried[j] * level[j, :-1]
            x[j] *= self.data.age > 0
        hidden = hidden_drivers.lagged(state["hidden"], state["loading"].shape[2])
        return self.layout.design(x, np.vstack([self.data.drivers.T, hidden]))

    def carried(self, state: Point) -> Floats:
        return state["integrated"] * state["memory"]

    def allows(self, state: Point) -> bool:
        return super().allows(state) and bool(
            np.all((state["memory"] > 0) & (state["memory"] <= 1))
        )

    def active(self, name: str, state: Point) -> np.ndarray:
        used = {
            "memory": state["integrated"] if state["memory"].ndim else state["integrated"].max(),
            "drift": state["drifts"][:, None],
            "shift": state["shift_at"] != components.UNUSED,
            "bend": state["bend_at"] != components.UNUSED,
            "amplitude": state["follows"][:, :, None],
        }
        return used[name] > 0 if name in used else super().active(name, state)

    def nu(self, priors: Point) -> Floats:
        return np.full(self.layout.n, priors["nu"][0])

    def variance(self, state: Point) -> Floats:
        return np.outer(state["noise"], components.VOLATILITIES[state["volatility"]])

    def driven_share(self, state: Point) -> Floats:
        """For each process, the hidden drivers' share of what its regressors leave unexplained."""
        pull = self.hidden_pull(state).var(axis=1)
        return pull / (pull + self.residuals(state).errors.var(axis=1) + 1e-300)

    def hidden_pull(self, state: Point) -> Floats:
        """By process and row, what the hidden drivers add to the mean of x."""
        loading = state["loading"]
        lagged = hidden_drivers.lagged(state["hidden"], loading.shape[2])
        return loading.reshape(len(loading), -1) @ lagged * self.whole

    # The moves.

    def sliced_now(self) -> list[str]:
        due = self.tune or self.iter_count % HYPERPARAMETERS_EVERY == 0
        return self.non_normal + ["memory"] * bool(due and self.hyperparameters.apart["memory"])

    def draw_weights(self, state: Point, priors: Point, errors: Floats) -> Floats:
        """A Gibbs draw of the Gamma weights behind Student's t, divided by the volatility."""
        weight = _student_weights(
            errors**2 / self.variance(state), self.nu(priors)[:, None], self.rng
        )
        return weight * (self.whole / components.VOLATILITIES[state["volatility"]])

    def update_components(self, state: Point, priors: Point, residuals: Residuals) -> Floats:
        self.update_glitches(state, priors, residuals)
        weight = self.draw_weights(state, priors, residuals.errors)
        weight = self.update_volatility(state, priors, residuals.errors, weight)
        residuals.precision[:] = weight / state["noise"][:, None]
        if self.iter_count % (2 if self.tune else _TURNS) == 1:
            self.update_baselines(state, priors, residuals)
        self.update_missing(state, residuals)
        self.update_hidden(state, priors, residuals.errors, residuals.precision)
        return weight

    def update_volatility(
        self, state: Point, priors: Point, errors: Floats, weight: Floats
    ) -> Floats:
        """Sample it: see `volatility.draw_volatility`. Returns the weights over the new one."""
        factors, chances = components.VOLATILITIES, components.VOLATILITY_CHANCES
        weight, change = weight * factors[state["volatility"]], float(priors["volatility"][0])
        squares, counts = 1 / state["noise"] @ (weight * errors**2), self.whole * len(errors)
        state["volatility"] = volatility.draw_volatility(
            squares, counts, factors, chances, change, self.rng
        )
        self.count("volatility", 1, 1)
        return weight / factors[state["volatility"]]

    def update_glitches(self, state: Point, priors: Point, residuals: Residuals) -> None:
        """Sample every cell's glitch: see `cells.update_glitches`."""
        glitch, allowed = state["glitch"].T.copy(), self.data.may_glitch.T.copy()
        prior = np.array([np.full(len(glitch), p) for p in priors["glitch"]])
        arguments = residuals, glitch, allowed, prior, self.nu(priors), self.variance(state)
        self.count("glitch", *cells.update_glitches(*arguments, self.rng))
        state["glitch"] = glitch.T

    def update_baselines(
        self, state: Point, priors: Point, residuals: Residuals, searching: bool = False
    ) -> None:
        """Sample the baselines: see `baseline.update_baselines` and `baseline.update_period`.

        While `searching`, at the start of a chain, more slots are visited, and a new cycle is
        proposed at the present errors' highest peak. That is not reversible.
        """
        rng, clock, unused = self.rng, self.clock, ~state["follows"].any(axis=0)
        state["period"][unused] = self.latent["period"].owner.op.draw(rng)[unused]
        baselines = self._baselines(state, priors)
        proposal, share = self._frequency_proposal, _SLOTS_VISITED
        if searching:
            peaks = baseline.periodogram(residuals.errors, residuals.precision, clock.time, 32)
            proposal, share = baseline.frequency_proposal(peaks, 0.01), 0.5
        counts = baseline.update_baselines(residuals, baselines, clock, proposal, share, rng)
        for move, own in zip(
            ("change_point", "curve_switch", "cycle_birth_death"), counts, strict=True
        ):
            self.count(move, *own)
        if (followed := np.flatnonzero(state["follows"].any(axis=0))).size:
            for c in rng.choice(followed, 4 * followed.size if searching else _PERIOD_MOVES):
                self.count("period", 1, baseline.update_period(residuals, baselines, clock, c, rng))
        self._keep_baselines(state, baselines)

    def update_sizes(self, state: Point, priors: Point, weight: Floats) -> Floats:
        """A Gibbs draw of the baselines' sizes, with their curves as they are. Returns levels."""
        residuals, baselines = self.residuals(state), self._baselines(state, priors)
        residuals.precision[:] = weight / state["noise"][:, None]
        proposal = self._frequency_proposal
        baseline.update_baselines(residuals, baselines, self.clock, proposal, 0.0, self.rng)
        self._keep_baselines(state, baselines)
        return residuals.level

    def _baselines(self, state: Point, priors: Point) -> baseline.Baselines:
        """The state as the kernels take it."""

        def stacked(names: Iterable[str], parameter: int | None = None) -> Any:
            parts = {k: state[k] for k in names}
            if parameter is not None:
                parts = {k: self.normal(priors, k)[parameter] for k in names}
            return np.hstack(
                [np.full(state[k].shape, parts[k]).reshape(self.layout.n, -1) for k in names]
            )

        period, used, time = state["period"], state["follows"].any(axis=0), self.clock.time
        waves = np.empty((period.size, 2, time.size))
        waves[used] = components.waves(period[used], time)
        return baseline.Baselines(
            size=stacked(_SIZES),
            drifts=state["drifts"],
            change_at=stacked(_SLOTS[:2]),
            follows=state["follows"],
            period=period,
            waves=waves,
            mean=stacked(_SIZES, 0),
            precision=stacked(_SIZES, 1) ** -2.0,
            log_odds=logit(stacked(_SLOTS, 0)),
            shifts=state["shift"].shape[1],
        )

    def _keep_baselines(self, state: Point, baselines: baseline.Baselines) -> None:
        """The inverse of `_baselines`, whose other arrays are the state's own."""
        sizes = baselines.size
        for name in _SIZES:
            count = state[name][0].size
            state[name], sizes = sizes[:, :count].reshape(state[name].shape), sizes[:, count:]
        state["shift_at"], state["bend_at"] = np.split(baselines.change_at, [baselines.shifts], 1)

    @cached_property
    def _frequency_proposal(self) -> Floats:
        """From the data alone: the peaks in what each process's own past leaves unexplained."""
        layout, whole = self.layout, self.whole
        design = layout.design(np.nan_to_num(self.data.despiked.T), self.data.drivers.T) * whole
        errors = design[: layout.n].copy()
        for j, own in enumerate(np.take_along_axis(layout.column, layout.own, axis=1)):
            errors[j] -= np.linalg.lstsq(design[own].T, errors[j])[0] @ design[own]
        precision = whole / (errors.var(axis=1, keepdims=True) + 1e-12)
        peaks = baseline.periodogram(errors, precision, self.clock.time, 4)
        return baseline.frequency_proposal(np.minimum(peaks, 10), 0.3)

    def update_hidden(self, state: Point, priors: Point, errors: Floats, precision: Floats) -> None:
        """Sample the hidden drivers: see `hidden_drivers.draw_hidden`. The errors go stale."""
        if (hidden := state["hidden"]).size:
            persistence, nu = priors["hidden"]
            squares = hidden_drivers.shocks_of(hidden, persistence, self.data.age) ** 2
            state["hidden"], _ = hidden_drivers.draw_hidden(
                errors + self.hidden_pull(state),
                precision,
                state["loading"],
                persistence,
                _student_weights(squares, nu, self.rng),
                self.data.age,
                self.rng.normal(size=hidden.shape),
            )
            self.count("hidden", 1, 1)

    def update_regressions(
        self, state: Point, priors: Point, level: Floats, weight: Floats
    ) -> Floats:
        given = self.regression_priors(priors, self.chance(priors))
        if self.tune or self.iter_count % _TURNS == 2:
            self.flip_differencing(
                int(self.rng.integers(self.layout.n)), state, priors, level, weight, given
            )
        return self._update_regressions(state, level, weight, given)

    def _update_regressions(
        self, state: Point, level: Floats, weight: Floats, given: regression.Priors
    ) -> Floats:
        design = self.design(state, level)
        state |= self.state_of_graph(self.update_graph(design, weight, given, self.graph_of(state)))
        return design

    def flip_differencing(
        self,
        j: int,
        state: Point,
        priors: Point,
        level: Floats,
        weight: Floats,
        given: regression.Priors,
    ) -> None:
        """Sample whether process j is integrated, by Metropolis-Hastings. It changes `level` too.

        It proposes the other differencing; half the time the other choice of whether there is a
        drift; the baseline's sizes from `differencing.size_proposal`; and the coefficients and
        noise of j and its children from their conjugate posterior. The acceptance ratio is that of
        the priors and of those processes' marginal likelihoods, times that of the reverse to the
        forward proposal of sizes. It is 0 if the result is not stationary. Differencing has a
        Jacobian of 1.
        """
        layout, rng, graph, sd = self.layout, self.rng, self.graph_of(state), self.sd[j]
        children = graph.member[:, j : layout.n * layout.lags : layout.n].any(axis=1)
        touched = sorted({j, *np.flatnonzero(children).tolist()})
        baselines, design = self._baselines(state, priors), self.design(state, level)
        others = np.setdiff1d(np.flatnonzero(graph.member[j]), layout.own[j])
        others = design[layout.column[j, others]]
        flipped = {name: state[name].copy() for name in ("integrated", "drifts")}
        flipped["integrated"][j] ^= 1
        flipped["drifts"][j] ^= rng.integers(2)
        moved, sizes, log_ratio = level.copy(), baselines.size[j].copy(), 0.0

        for sign, own in ((-1, state), (1, state | flipped)):
            present, curves = baseline.curves_of(
                baselines._replace(drifts=own["drifts"]), self.clock, j, sd
            )
            mean, precision = baselines.mean[j], baselines.precision[j]
            if sign < 0:
                scores = level[j] + sizes[present] @ curves
            prior, rows = (mean[present], precision[present]), (self.data.age, layout.own_lags, sd)
            proposal = size_proposal(
                scores, curves, prior, self.carried(own)[j], others, weight[j], *rows
            )
            if sign > 0:
                sizes = rng.normal(mean, precision**-0.5)
                sizes[present] = proposal.draw(rng)
                moved[j] = scores - sizes[present] @ curves
                design = self.design(own, moved)
            gram = regression.gram_of(layout, design, weight, graph.member, touched)
            log_ratio += sign * (
                sum(regression.log_evidence(gram, given, k, graph.member) for k in touched)
                + log_normal(moved[j, self.whole == 0], 0.0, sd).sum()
                + log_normal(sizes[present], prior[0], prior[1] ** -0.5).sum()
                - proposal.log_density(sizes[present])
                + sum(log_bernoulli(own[name], priors[name][0])[j] for name in flipped)
            )
        accepted = (
            rng.standard_exponential() > -log_ratio
            and all(regression.draw_regression(gram, given, k, *graph[1:], rng) for k in touched)
            and self.is_stable(graph)
        )
        self.count("differencing", 1, accepted)
        if accepted:
            level[j], baselines.size[j] = moved[j], sizes
            self._keep_baselines(state, baselines)
            state |= flipped | self.state_of_graph(graph)

    # The densities.

    def log_density(self, state: Point, priors: Point, level: Floats, errors: Floats) -> Floats:
        variance, first = self.variance(state), self.whole == 0
        density = log_student(errors**2 / variance, self.nu(priors)[:, None]) - np.log(variance) / 2
        density[:, first] = log_normal(level[:, first], 0.0, self.sd[:, None])
        return density

    def log_likelihood_by_row(
        self, state: Point, priors: Point, level: Floats, errors: Floats
    ) -> Floats:
        """The terms of a row's measured cells, with the hidden drivers integrated out. The other
        latent variables are as drawn."""
        measured, first = ~np.isnan(self.data.scores.T), self.whole == 0
        tails, drivers = (
            (self.variance(state), self.nu(priors)),
            (state["hidden"], state["loading"]),
        )
        by_row = hidden_drivers.log_marginal(
            errors, measured * self.whole, *tails, *drivers, priors["hidden"], self.data.age
        )
        by_row[first] += (
            log_normal(level[:, first], 0.0, self.sd[:, None]) * measured[:, first]
        ).sum(axis=0)
        return by_row

    def log_marginal(self, state: Point, priors: Point, level: Floats) -> Floats:
        errors = self.layout.errors(self.design(state, level), self.stacked(state))
        return self.log_likelihood_by_row(state, priors, level, errors)

    def log_priors(self, state: Point, priors: Point) -> dict[str, float]:
        span = np.log(self.clock.longest / components.SHORTEST_PERIOD)
        return super().log_priors(state, priors) | {"period": -np.log(state["period"] * span).sum()}

    def reported_priors(self, state: Point, priors: Point) -> dict[str, float]:
        terms, logs = self.terms(state), {}
        for name in self.scaled_priors:
            if name in _SIZES:
                centred = centred_log_normal(state[name], *priors[name])
                logs[name] = np.sum(self.active(name, state) * centred)
            else:
                logs[name] = terms[name](priors[name]).sum()
        return logs

    def terms(self, state: Point, residuals: Residuals | None = None) -> dict[str, LogLikelihood]:
        terms = super().terms(state) | component_terms(self.data, state)
        terms = {name: term for name, term in terms.items() if name in self.latent}
        if residuals:
            squares = (residuals.errors**2 / self.variance(state))[:, self.data.rows]
            terms["nu"] = summed_terms(
                lambda nu: log_student(squares, nu[:, None]).sum(axis=1), state["noise"].shape
            )
        return terms

    def scattered_state(self, priors: Point, rng: np.random.Generator) -> Point:
        data, start, n = self.data, self.first, len(self.data.processes)
        count, cycles = start["hidden"].shape[1], start["period"].size
        shapes = {
            "trend": (n, 2),
            "drift": (n, len(data.arches)),
            **{name: (n, start[f"{name}_at"].shape[1]) for name in ("shift", "bend")},
            "amplitude": (n, cycles, 2),
            "hidden": (data.age.size, count),
            "loading": (n, count, np.clip(start["loading"].shape[-1], 2, data.own_lags + 1)),
        }
        state = super().scattered_state(priors, rng)
        state |= {name: rng.normal(size=shape) for name, shape in shapes.items()}
        for name, shape in (("integrated", (n,)), ("drifts", (n,)), ("follows", (n, cycles))):
            p = priors[name][0]
            state[name] = (rng.random(shape) < np.where(p > 0, np.maximum(p, 0.3), 0)).astype(int)
        for name in ("shift_at", "bend_at", "glitch", "volatility"):
            p, *others = priors[name]
            state[name] = self.latent[name].owner.op.draw(rng, 0.3 * (p > 0), *others)
        return state | {
            "period": self.latent["period"].owner.op.draw(rng),
            "memory": priors["memory"],
        }


def _student_weights(squares: Floats, nu: Any, rng: np.random.Generator) -> Floats:
    return 2 * rng.standard_gamma((nu + 1) / 2, squares.shape) / (nu + squares)
