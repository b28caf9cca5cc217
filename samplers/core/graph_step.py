"""The base of the step methods that sample a graph with its weights: for rates and for values."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable
from scipy.special import xlog1py, xlogy

from stretto.models.graph import FREE, Floats, WholeArray

from .logp_check import STATES, check_logp, dispersed
from .model_reader import ModelReader, Role, UnsupportedEdit
from .slice_sampler import Hyperparameters, LogLikelihood, Point
from .step import KernelStep, initial_point


class GraphStep(KernelStep):
    """A step method for a model with edge indicators, `edge`, and one observed variable.

    It reads the model by its table of `roles`, and refuses one whose logp differs from the density
    that the kernels sample. A subclass writes `advance`, and the methods that are left open here.

    A "state" holds the latent variables by role, untransformed. "Priors" hold, for each role that
    has a conjugate prior, its parameters stacked on a first axis; and for each of the reader's
    `expressions`, its value.

    Args:
        vars: The variables to sample; by default all. Only hyperparameters may be left out.
        model: The declared model; by default the one in context.
        rng: A seed or a generator.
        pilot: For a short run ahead of the fit's own: quick to build, with no logp check.
    """

    roles: ClassVar[dict[str, Role]]  # The observed variable's is "observed".
    variable_type: ClassVar[type[WholeArray]]
    untraced: ClassVar[tuple[str, ...]]  # The variables that grow with the data or the pairs.
    realised: ClassVar[tuple[str, ...]] = ()  # Those that hold a value for each stretch of time.
    signed: ClassVar[tuple[str, ...]] = ()  # The roles with `any_prior` that may be negative.
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "edges": (int, []),
        "log_likelihood": (object, []),  # An array, by block of time.
        "log_prior": (object, []),  # An array, for the variables of `scaled_priors`.
    }

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        model: pm.Model | None = None,
        rng: Any = None,
        pilot: bool = False,
        **_: Any,  # PyMC's options for compiling
    ) -> None:
        self.model = model = pm.modelcontext(model)
        held = self.left_to_others(model, vars)
        self.reader = reader = ModelReader(model, self.roles_in(model), held)
        self.observed = reader["observed"]
        self.data = self.observed.owner.op.data
        advice = "To fit other data, change the input."
        reader.require_observed("observed", self.data.observed, "data.observed", advice)
        self.latent = {name: rv for name, rv in reader.variables.items() if rv in reader.latent}
        self._keys = {name: model.rvs_to_values[rv].name for name, rv in self.latent.items()}
        inputs = self.kernel_inputs() | reader.expressions
        self.hyperparameters = Hyperparameters(
            model,
            reader.known,
            inputs,
            held,
            apart=list(reader.expressions),
            brief=pilot,
            reversible=True,
        )
        self.claim(model, reader.latent, held, rng)
        self.start = initial_point(model)
        self.prepare()
        self._require_valid_start()
        scatter = np.random.default_rng(0)
        states = [self._scattered(scatter) for _ in range(STATES)]
        if not pilot:
            check_logp(model, states, self._kernel_terms)

    @classmethod
    def roles_in(cls, model: pm.Model) -> dict[str, Role]:
        """The table of roles by which to read this model."""
        return cls.roles

    def kernel_inputs(self) -> dict[str, TensorVariable]:
        """The expressions through which the hyperparameters reach the kernels: the priors."""
        reader = self.reader
        return {name: reader.prior(name) for name in self.latent if reader.parameters(name)}

    @property
    def sliced(self) -> list[str]:
        """The user's variables that stand where a conjugate prior would be faster."""
        apart = self.hyperparameters.apart.items()
        return [
            rv.name for role, own in apart if self.reader.roles[role].distribution for rv in own
        ]

    def prepare(self) -> None:
        """Work out, once, what every draw needs of the data."""

    def scattered_state(self, priors: Point, rng: np.random.Generator) -> Point:
        """Some state of positive density, with a few edges."""
        raise NotImplementedError

    def log_priors(self, state: Point, priors: Point) -> dict[str, float]:
        """The log density of each latent variable, as the kernels take it to be."""
        raise NotImplementedError

    def log_likelihood(self, state: Point) -> float:
        """The log density of the data given the whole state, as the kernels take it to be."""
        raise NotImplementedError

    def evidence(self, point: Point) -> Floats:
        """Each edge's log odds given all else. Those of a required one start from even odds."""
        raise NotImplementedError

    def state_of(self, point: Point) -> Point:
        """Copies of a point's latent variables, on their own scales."""
        state = {
            name: np.array(point[key]) if key == self.latent[name].name else np.exp(point[key])
            for name, key in self._keys.items()
        }
        values = self.nonconjugate(point).items()
        return state | {name: self.masked(name, value, state) for name, value in values}

    def nonconjugate(self, point: Point) -> Point:
        """The roles that the kernels hold fixed, since their priors are not conjugate."""
        inputs = self.hyperparameters.inputs(point) if self.reader.expressions else {}
        return {name: np.array(inputs[name], float) for name in self.reader.expressions}

    def masked(self, name: str, value: Floats, state: Point) -> Floats:
        """One of those as the state holds it: 0 where its role's mask is."""
        return value

    def update_nonconjugate(
        self,
        point: Point,
        state: Point,
        name: str,
        term: LogLikelihood,
        allows: Callable[[Point], bool] | None = None,
    ) -> Point:
        """Slice sample one of those, given its log likelihood. `state` gets its new value.

        A slice is reversible, so it may be rejected: it is kept only if `allows` takes its state.
        """

        def positive(value: NDArray) -> NDArray:
            return np.where(value > 0, term(np.where(value > 0, value, 1.0)), -np.inf)

        in_range = term if name in self.signed else positive
        after = self.hyperparameters.update_apart(point, name, in_range, self.rng)
        moved = {name: self.masked(name, self.nonconjugate(after)[name], state)}
        if allows and not allows(state | moved):
            return point
        state |= moved
        return after

    def point_of(self, state: Point) -> Point:
        """The inverse of `state_of`."""
        return {
            key: state[name] if key == self.latent[name].name else np.log(state[name])
            for name, key in self._keys.items()
        }

    def edges(self, state: Point) -> NDArray:
        """The indicator of each edge."""
        return state["edge"]

    @property
    def scaled_priors(self) -> dict[str, str]:
        roles = (role for role in self.latent if self.start[self._keys[role]].size)
        return {role: self.latent[role].name for role in roles if role not in self.realised}

    def reported_priors(self, state: Point, priors: Point) -> dict[str, float]:
        """The log priors as `az.psense_summary` is to scale them."""
        return self.log_priors(state, priors)

    def finish(
        self, point: Point, state: Point, priors: Point, by_block: Floats
    ) -> tuple[Point, dict[str, Any]]:
        """The result of `advance`. `by_block` is the log likelihood that ArviZ will read."""
        logs = {} if self.tune else self.reported_priors(state, priors)
        statistics = {
            "edges": int(self.edges(state).sum()),
            "log_likelihood": by_block,
            "log_prior": np.array([logs.get(role, np.nan) for role in self.scaled_priors]),
        }
        return point | self.point_of(state), statistics

    def edge_terms(self, edge: NDArray, possible: Any = True) -> LogLikelihood:
        """The log probability of the edges that are free and `possible`."""
        return bernoulli_terms(edge, (self.data.rules == FREE) & possible)

    def chance(self, priors: Point, role: str = "edge") -> Floats:
        """Each edge's prior probability under the rules."""
        return self.reader[role].owner.op.chance(np, priors[role][0])

    def _scattered(self, rng: np.random.Generator) -> Point:
        hyperparameters = self.hyperparameters
        point = dispersed(self.start, hyperparameters.value_vars, rng)
        if not np.isfinite(hyperparameters.log_prior(point)):
            point = self.start
        state = self.scattered_state(hyperparameters.inputs(point), rng)
        for name, value in self.state_of(self.start).items():
            if value.shape != state[name].shape:
                raise UnsupportedEdit(f"'{name}' must keep the shape {state[name].shape}.")
        return point | self.point_of(state)

    def _kernel_terms(self, point: Point) -> dict[str, float]:
        state = self.state_of(point)
        terms = self.log_priors(state, self.hyperparameters.inputs(point))
        terms["observed"] = self.log_likelihood(state)
        return {self.reader[role].name: term for role, term in terms.items()}

    def _require_valid_start(self) -> None:
        priors = self.hyperparameters.inputs(self.start)
        state = self.scattered_state(priors, np.random.default_rng(0))
        for name, value in self.nonconjugate(self.start).items():
            if name not in self.signed and not np.all(value > 0):
                raise UnsupportedEdit(f"'{name}' must start above 0: give its prior an initval.")
        with np.errstate(all="ignore"):
            terms = self.log_priors(state, priors)
        if invalid := [name for name, term in terms.items() if not np.isfinite(term)]:
            raise UnsupportedEdit(
                f"'{self.reader[invalid[0]].name}' has no finite density: keep its parameters in "
                "their range."
            )


def bernoulli_terms(edge: NDArray, free: NDArray) -> LogLikelihood:
    """The log probability of the `free` indicators, given their probabilities."""
    counts: list[NDArray] = []

    def terms(prior: NDArray) -> NDArray:
        (probability,) = prior
        if not counts:
            cell = cells(prior, edge.shape)
            counts.extend(
                np.bincount(cell[free & (edge == on)], minlength=probability.size) for on in (1, 0)
            )
        p = probability.ravel()
        return np.where((p >= 0) & (p <= 1), xlogy(counts[0], p) + xlog1py(counts[1], -p), -np.inf)

    return terms


def cells(prior: NDArray, shape: tuple[int, ...]) -> NDArray:
    """For each place in a variable of this shape, which of its prior's places governs it."""
    return np.broadcast_to(np.arange(prior[0].size).reshape(prior.shape[1:]), shape)


def summed_terms(term: Any, shape: tuple[int, ...], where: Any = ...) -> LogLikelihood:
    """`term` takes the prior's parameters at the places `where` of a variable of this shape."""

    def terms(prior: NDArray) -> NDArray:
        cell = cells(prior, shape)[where]
        values = term(*prior.reshape(len(prior), -1)[:, cell])
        return np.bincount(cell.ravel(), values.ravel(), prior[0].size)

    return terms
