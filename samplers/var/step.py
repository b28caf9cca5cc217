"""The PyMC step method for a structural vector autoregression on a random graph."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pytensor.tensor.random.basic import InvGammaRV
from scipy.special import gammaln

from stretto.models.graph import REQUIRED, EdgesRV, Floats
from stretto.models.values import distributions
from stretto.models.values.distributions import OF_SERIES, SeriesRV
from stretto.models.values.stationarity import is_stationary, lag_matrices, loops_are_stable

from ..core.graph_step import GraphStep
from ..core.model_reader import Role, UnsupportedEdit
from ..core.slice_sampler import LogLikelihood, Point
from . import cells, graph_moves, regression
from .graph_moves import Graph
from .log_priors import log_normal, regression_terms
from .nonconjugate import Quadratic
from .residuals import Residuals

HYPERPARAMETERS_EVERY = 4  # draws
_ORDER_MOVES = 8  # for each process, between two sweeps over the edges
_PINNED = 1e-5  # The spread of the Normal prior under which the kernels hold a variable fixed.
_STAND_IN = np.array([0.0, 1.0])  # The Normal prior under which a chain finds its start instead.
_LOOSE = "loose"  # Priors with this key hold those stand-ins.
_SLICES, _FIRST_SLICES, _NEAR = 3, 20, 0.01


class ValueStep(GraphStep):
    """Samples every free variable of a values model, the graph included.

    A draw updates the hyperparameters by slice sampling, then the missing cells, and then the edges
    and the order, with the coefficients and the noise. That is all for a model that observes a
    plain `Series`. For one that observes `Measurements`, as the built-in model does, this class
    gives a `MeasurementsStep`, which adds the other parts. A variable whose prior is not conjugate
    is slice sampled, and the other moves hold it fixed. The arguments are those of `GraphStep`.

    Example:
        with fit.model:
            trace = pm.sample(step=ValueStep())
    """

    name = "values"
    variable_type = SeriesRV
    roles: ClassVar[dict[str, Role]] = {
        "order": Role(distributions.OrderRV, "Order"),
        "edge": Role(EdgesRV, "Edges", {1: "order"}),
        "noise": Role(InvGammaRV, "pm.InverseGamma", any_prior=True),
        "effect": Role(
            distributions.EffectsRV, "Effects", {2: "noise", 3: "edge"}, any_prior=True, mask="edge"
        ),
        "own_past": Role(
            distributions.CoefficientsRV, "Coefficients", {2: "noise"}, any_prior=True
        ),
        "drive": Role(distributions.CoefficientsRV, "Coefficients", {2: "noise"}, any_prior=True),
        "missing": Role(distributions.MissingRV, "Missing"),
        "observed": Role(
            SeriesRV, "Series", dict(enumerate(OF_SERIES)), named=False, observed=True
        ),
    }
    untraced: ClassVar[tuple[str, ...]] = ("missing",)
    counted_moves: ClassVar[tuple[str, ...]] = ("parents", "order", "stable_loops", "missing")
    realised: ClassVar[tuple[str, ...]] = ("missing", "order")
    signed: ClassVar[tuple[str, ...]] = ("effect", "own_past", "drive")
    driven_by: ClassVar[tuple[str, ...]] = ("drive",)  # The coefficients of shared regressors.
    stationary: ClassVar[bool] = False  # Whether the model rules out other coefficients.

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        declared = pm.modelcontext(kwargs.get("model")).observed_RVs
        for kind in cls.__subclasses__():
            if any(isinstance(rv.owner.op, kind.variable_type) for rv in declared):
                return kind.__new__(kind, *args, **kwargs)
        return super().__new__(cls, *args, **kwargs)

    def prepare(self) -> None:
        data, start = self.data, self.start
        at_once = self.chance(self.hyperparameters.inputs(start))[:, :, 0]
        if (at_once[data.rules[:, :, 0] != REQUIRED] == 1).any():
            raise UnsupportedEdit(
                "'edge' has a probability of 1 at lag 0, which the order must follow: give that "
                "edge with --require instead."
            )
        self.begin_with(self.state_of(start))
        self.whole = (data.age >= data.own_lags).astype(float)  # 1 in the rows with a whole past
        self.sd = np.ones(self.layout.n)  # of the levels in the other rows
        self.non_normal = [name for name in self.signed if name in self.reader.expressions]

    def begin_with(self, state: Point) -> None:
        """Take the variables' shapes from this state."""
        data, shared = self.data, sum(state[name][0].size for name in self.driven_by)
        self.first = state
        self.layout = regression.Layout(
            len(data.processes), data.rules.shape[2], data.own_lags, shared
        )

    def masked(self, name: str, value: Floats, state: Point) -> Floats:
        return value * state["edge"] if name == "effect" else value

    def advance(self, point: Point) -> tuple[Point, dict[str, Any]]:
        state, starting = self.state_of(point), self.tune and self.iter_count == 0
        if starting:
            self.start_chain(state, self.loosened(self.hyperparameters.inputs(point)))
            point = self._near(point, state)
        residuals = self.residuals(state)
        if self.iter_count % HYPERPARAMETERS_EVERY == 0 and not starting:
            point = self.hyperparameters.update(point, self.terms(state, residuals), self.rng)
        if "noise" not in self.latent:
            point = self.update_nonconjugate(
                point, state, "noise", self.noise_term(point, state, residuals)
            )
            residuals = self.residuals(state)
        for name in self.sliced_now():
            point = self.update_linear(point, state, name, residuals.errors)
            residuals = self.residuals(state) if self.active(name, state).any() else residuals
        priors = self.hyperparameters.inputs(point)
        weight = self.update_components(state, priors, residuals)
        design = self.update_regressions(state, priors, residuals.level, weight)
        errors = self.layout.errors(design, self.stacked(state))
        by_row = self.log_likelihood_by_row(state, priors, residuals.level, errors)
        return self.finish(point, state, priors, np.bincount(self.data.block, by_row))

    def start_chain(self, state: Point, priors: Point) -> None:
        """Give the chain an order of its own, and only the edges that are certain."""
        state["order"] = self.latent["order"].owner.op.draw(self.rng)
        state["edge"] = (self._chance(priors, state) == 1).astype("int8")

    def _near(self, point: Point, state: Point) -> Point:
        """Bring the variables that have no Normal prior near the state's, and then take theirs."""
        if not self.non_normal:
            return point
        moved = point
        for name in self.non_normal * _FIRST_SLICES:
            near = partial(_log_near, state[name], self.active(name, state))
            moved = self.hyperparameters.update_apart(moved, name, near, self.rng)
        found = self.state_of(moved | self.point_of(state))
        if not self.allows(found):  # The chain then begins as if nothing had been found.
            moved, found = point, self.state_of(point)
            ValueStep.start_chain(self, found, self.hyperparameters.inputs(point))
        state |= found
        return moved

    def fold_in(self, parameters: Point, priors: Point) -> list[Point]:
        """Some states for these data, under the `parameters` of a fit to others."""
        return [self.state_of(self.start) | parameters]

    # What follows from a state.

    def level(self, state: Point) -> Floats:
        """By process and row, the scores with their gaps filled."""
        scores = self.data.observed.copy()
        scores[self.data.gaps] = state["missing"]
        return np.ascontiguousarray(scores.T)

    def design(self, state: Point, level: Floats) -> Floats:
        """The design matrix of `layout`. Its first rows are the series that the edges act on."""
        return self.layout.design(level, self.data.drivers.T)

    def residuals(self, state: Point) -> Residuals:
        """The state as the moves on levels take it, with every weight at 1."""
        level = self.level(state)
        errors = self.layout.errors(self.design(state, level), self.stacked(state)) * self.whole
        filter = -lag_matrices(state["effect"], state["own_past"])
        filter[0] += np.eye(len(level))
        precision, age = self.whole / self.variance(state), self.data.age.astype(np.int64)
        return Residuals(level, errors, precision, filter, self.carried(state), self.sd, age)

    def carried(self, state: Point) -> Floats:
        """For each process, the share of its last level that x leaves out."""
        return np.zeros(self.layout.n)

    def allows(self, state: Point) -> bool:
        """Whether the model gives these coefficients any density."""
        return not self.stationary or is_stationary(state["effect"], state["own_past"])

    def active(self, name: str, state: Point) -> np.ndarray:
        """Which entries of a variable move the errors."""
        return state["edge"] > 0 if name == "effect" else np.array(True)

    def normal(self, priors: Point, name: str) -> Any:
        """The mean and the spread of a variable's prior, as the kernels take it."""
        pinned = name in self.non_normal and _LOOSE not in priors
        return (priors[name], _PINNED) if pinned else priors[name]

    def loosened(self, priors: Point) -> Point:
        """The priors, with a plain Normal in place of each that is not one. It is for searches."""
        return priors | dict.fromkeys((*self.non_normal, _LOOSE), _STAND_IN)

    def nu(self, priors: Point) -> Floats:
        """Each process's degrees of freedom, which are infinite for Normal errors."""
        return np.full(self.layout.n, np.inf)

    def variance(self, state: Point) -> Floats:
        """By process and row, the square of each error's scale. It may broadcast along the rows."""
        return state["noise"][:, None]

    def member(self, state: Point) -> np.ndarray:
        """By process and regressor, whether it is used."""
        return self.layout.stacked(state["edge"], 1, 1) > 0

    def stacked(self, parts: Point) -> Floats:
        """By process and regressor: the coefficients, or parameters that broadcast to them."""
        shared = [np.full(self.first[name].shape, parts[name]) for name in self.driven_by]
        drive = np.hstack([part.reshape(self.layout.n, -1) for part in shared])
        return self.layout.stacked(parts["effect"], parts["own_past"], drive)

    def graph_of(self, state: Point) -> Graph:
        """A copy of the state, as the moves on the graph take it."""
        order, noise = state["order"].copy(), state["noise"].copy()
        return Graph(order, self.member(state), self.stacked(state), noise)

    def state_of_graph(self, graph: Graph) -> Point:
        """The inverse of `graph_of`."""
        effect, own_past, shared = self.layout.unstacked(graph.coefficients)
        edge = self.layout.unstacked(graph.member)[0].astype(np.int8)
        state = {"order": graph.order, "edge": edge, "noise": graph.noise}
        for name in self.driven_by:
            size, shape = self.first[name][0].size, self.first[name].shape
            state[name], shared = shared[:, :size].reshape(shape), shared[:, size:]
        return state | {"effect": effect, "own_past": own_past}

    def regression_priors(self, priors: Point, chance: Floats) -> regression.Priors:
        """The priors as the kernels take them, with this `chance` of each edge."""
        layout, names = self.layout, ("effect", "own_past", *self.driven_by)
        mean, spread = (
            self.stacked({name: self.normal(priors, name)[k] for name in names}) for k in (0, 1)
        )
        noise = priors["noise"] if "noise" in self.latent else (np.inf, priors["noise"])
        alpha, beta = (np.full(layout.n, p, float) for p in noise)
        chance, own = layout.stacked(chance, 1, 1), layout.own[:, : None if self.stationary else 0]
        with np.errstate(divide="ignore"):
            odds = np.log(chance), np.log1p(-chance)
        shape = alpha + self.data.rows.size / 2
        return regression.Priors(mean, spread**-2.0, shape, beta, *odds, own.copy())

    # The moves.

    def draw_weights(self, state: Point, priors: Point, errors: Floats) -> Floats:
        """By process and row, how much an error counts in its regression."""
        return np.tile(self.whole, (len(errors), 1))

    def sliced_now(self) -> list[str]:
        """The variables that `update_linear` is to draw in this step."""
        return self.non_normal

    def update_linear(self, point: Point, state: Point, name: str, errors: Floats) -> Point:
        """Slice sample a variable in which the errors are linear: see `nonconjugate.py`."""
        active, first = self.active(name, state), self.whole == 0
        if not active.any():
            return self.update_nonconjugate(point, state, name, np.zeros_like, self.allows)
        weight = self.draw_weights(state, self.hyperparameters.inputs(point), errors)
        root = np.sqrt(weight / state["noise"][:, None])

        def whitened(value: Floats) -> Floats:
            residuals = self.residuals(state | {name: self.masked(name, value, state)})
            return np.append(residuals.errors * root, residuals.level[:, first] / self.sd[:, None])

        quadratic = Quadratic(whitened, self.nonconjugate(point)[name], active)
        for _ in range(min(_SLICES, quadratic.origin.size)):
            term = quadratic.decoupled(self.nonconjugate(point)[name], self.rng)
            point = self.update_nonconjugate(point, state, name, term, self.allows)
        return point

    def update_components(self, state: Point, priors: Point, residuals: Residuals) -> Floats:
        """Sample what makes up the levels, in place. Returns the errors' weights."""
        self.update_missing(state, residuals)
        return self.draw_weights(state, priors, residuals.errors)

    def update_missing(self, state: Point, residuals: Residuals) -> None:
        """Sample each process's missing cells: see `cells.draw_missing`."""
        rows, process = self.data.gaps
        for j in np.unique(process).tolist():
            gaps = rows[own := process == j]
            normal = self.rng.normal(size=gaps.size)
            state["missing"][own] += cells.draw_missing(residuals, j, gaps, normal)
            self.count("missing", 1, 1)

    def update_regressions(
        self, state: Point, priors: Point, level: Floats, weight: Floats
    ) -> Floats:
        """Sample the graph and the coefficients, in place. Returns the design matrix."""
        design, given = (
            self.design(state, level),
            self.regression_priors(priors, self.chance(priors)),
        )
        state |= self.state_of_graph(self.update_graph(design, weight, given, self.graph_of(state)))
        return design

    def update_graph(
        self, design: Floats, weight: Floats, given: regression.Priors, graph: Graph
    ) -> Graph:
        """Three sweeps over the edges, with moves on the order between them: see `graph_moves`.

        The sequence reads the same backwards, so it is reversible as a whole. It is accepted if
        the loops of the result are stable.
        """
        gram = regression.gram_of(self.layout, design, weight, graph.member)
        moved, n = graph.copy(), self.layout.n
        arguments, moves = (gram, given, moved, graph.copy()), _ORDER_MOVES * n
        for sweep in range(3):
            if sweep:
                self.count("order", moves, graph_moves.update_order(*arguments, moves, self.rng))
            self.count("parents", n, graph_moves.update_edges(*arguments, self.rng))
        self.count("stable_loops", 1, stable := self.is_stable(moved))
        return moved if stable else graph

    def is_stable(self, graph: Graph) -> bool:
        """Whether the model allows the graph's loops."""
        effect, own_past, _ = self.layout.unstacked(graph.coefficients)
        return not self.stationary or loops_are_stable(effect, own_past)

    # The densities.

    def log_density(self, state: Point, priors: Point, level: Floats, errors: Floats) -> Floats:
        """By process and row, the log density of a cell given those before it."""
        density = log_normal(errors, 0.0, 1.0, state["noise"][:, None])
        return np.where(self.whole, density, log_normal(level, 0.0, 1.0))

    def log_joint_of_cells(self, state: Point, priors: Point) -> float:
        residuals = self.residuals(state)
        density = self.log_density(state, priors, residuals.level, residuals.errors).sum()
        return density if self.allows(state) else -np.inf

    def log_likelihood_by_row(
        self, state: Point, priors: Point, level: Floats, errors: Floats
    ) -> Floats:
        """Of a row's measured cells, given the rows before with their missing cells as drawn."""
        by_row, noise = self.log_density(state, priors, level, errors).sum(axis=0), state["noise"]
        if state["missing"].size:
            standard = np.where(self.whole, errors / np.sqrt(noise)[:, None], level).T
            by_row -= cells.log_density_of_gaps(
                self.data, standard, state["effect"][:, :, 0], noise
            )
        return by_row

    def log_marginal(self, state: Point, priors: Point, level: Floats) -> Floats:
        """By row, the log density of the measured cells at these levels, for comparing models."""
        errors = self.layout.errors(self.design(state, level), self.stacked(state))
        density = self.log_density(state, priors, level, errors)
        return density.sum(axis=0, where=~np.isnan(self.data.scores.T))

    def log_priors(self, state: Point, priors: Point) -> dict[str, float]:
        terms = {name: term(priors[name]).sum() for name, term in self.terms(state).items()}
        return terms | {"order": -gammaln(state["order"].size + 1), "missing": 0.0}

    def terms(self, state: Point, residuals: Residuals | None = None) -> dict[str, LogLikelihood]:
        """The log density as a function of each prior; with `residuals`, of every input."""
        order = state["order"]
        possible = (order[:, None] < order)[:, :, None] | (np.arange(state["edge"].shape[2]) > 0)
        terms = regression_terms(state, ("own_past", *self.driven_by))
        terms = {name: term for name, term in terms.items() if name in self.latent}
        return terms | {"edge": self.edge_terms(state["edge"], possible)}

    def noise_term(self, point: Point, state: Point, residuals: Residuals) -> LogLikelihood:
        """By process, the log density of its cells and its coefficients, given its noise."""
        priors, names = self.hyperparameters.inputs(point), ("effect", "own_past", *self.driven_by)
        mean, spread = (
            self.stacked({name: self.normal(priors, name)[k] for name in names}) for k in (0, 1)
        )
        conjugate = self.stacked({name: np.array(name in self.latent) for name in names}) > 0
        coefficients, member = self.stacked(state), self.member(state) & conjugate

        def term(noise: Floats) -> Floats:
            given = state | {"noise": noise}
            cells = self.log_density(given, priors, residuals.level, residuals.errors)
            scaled = log_normal(coefficients, mean, spread, noise[:, None])
            return cells.sum(axis=1) + scaled.sum(axis=1, where=member)

        return term

    def scattered_state(self, priors: Point, rng: np.random.Generator) -> Point:
        data, state = self.data, {"order": self.latent["order"].owner.op.draw(rng)}
        chance, n = self._chance(priors, state), state["order"].size
        edge = rng.random(chance.shape) < np.where(chance > 0, np.maximum(chance, 1 / n), 0)
        parents = edge.sum(axis=(0, 2)).clip(1)[:, None]
        return state | {
            "edge": edge.astype(np.int8),
            "noise": rng.lognormal(size=n),
            # Coefficients this small are stationary.
            "effect": rng.uniform(-0.4, 0.4, edge.shape) * edge / parents,
            "own_past": rng.uniform(-0.5, 0.5, (n, data.own_lags)) / data.own_lags,
            "drive": rng.normal(size=(n, len(data.driver_names))),
            "missing": rng.normal(size=data.gaps[0].size),
        }

    def evidence(self, point: Point) -> Floats:
        state, priors = self.state_of(point), self.hyperparameters.inputs(point)
        chance = np.where(self.data.rules == REQUIRED, 0.5, self.chance(priors))
        given, graph = self.regression_priors(priors, chance), self.graph_of(state)
        residuals = self.residuals(state)
        weight = self.draw_weights(state, priors, residuals.errors)
        design, odds = self.design(state, residuals.level), np.full(graph.member.shape, -np.inf)
        gram = regression.gram_of(self.layout, design, weight, graph.member)
        for j, own in enumerate(odds):
            graph_moves.edge_odds(gram, given, graph, j, False, own, self.rng)
        odds = np.where(np.eye(len(odds))[:, :, None], -np.inf, self.layout.unstacked(odds)[0])
        return np.where(self._chance(priors, state) * (chance == 1) > 0, np.inf, odds)

    def _kernel_terms(self, point: Point) -> dict[str, float]:
        state, priors = self.state_of(point), self.hyperparameters.inputs(point)
        observed = {self.observed.name: self.log_joint_of_cells(state, priors)}
        return self.log_priors(state, priors) | observed

    def _chance(self, priors: Point, state: Point) -> Floats:
        return self.latent["edge"].owner.op.chance(np, priors["edge"][0], state["order"])


def _log_near(found: Floats, active: np.ndarray, value: Floats) -> Floats:
    return -((active * (value - found) / _NEAR) ** 2) / 2


STEP_METHODS.append(ValueStep)
