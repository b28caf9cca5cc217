"""Slice sampling (Neal 2003) of hyperparameters, under the user's own priors and Potentials."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable

from .interpreter import interpreted
from .model_reader import UnsupportedEdit, parents_among

Point = dict[str, NDArray]
# From an input's value to its log likelihood: one number, or one for each place on the input's
# trailing axes.
LogLikelihood = Callable[[NDArray], Any]
LogLikelihoods = Mapping[str, LogLikelihood]
Function = Callable[..., tuple[NDArray, ...]]

SLICE_WIDTH = 3.0  # on the unconstrained scale
MAX_STEPS_OUT = 50


class Hyperparameters:
    """The slice sampler for every free variable of a model that the kernels do not draw.

    Coordinates that share no term of the density are drawn together, so a hyperparameter for each
    of 200 processes costs about as many evaluations as a single one.

    Args:
        model: The declared model.
        latent: The variables that the kernels draw or condition on.
        inputs: By name, the expressions through which hyperparameters reach the kernels. The
            collapsed likelihood must be a sum of one term for each input.
        others: Hyperparameters that another step method draws. They are read and left alone.
        given: Latent variables that some of the user's factors depend on.
        apart: Inputs whose term depends on the other inputs too. The variables that move one of
            them are drawn only by `update_apart`, and may move no other.
        brief: Whether to make functions that are quick to build and slow to call.
        reversible: Whether to visit variables and coordinates in a random order. An update is then
            reversible, and so can serve as a proposal.
    """

    def __init__(
        self,
        model: pm.Model,
        latent: Sequence[TensorVariable],
        inputs: Mapping[str, TensorVariable],
        others: Sequence[TensorVariable] = (),
        given: Sequence[TensorVariable] = (),
        brief: bool = False,
        apart: Sequence[str] = (),
        reversible: bool = False,
    ) -> None:
        self.reversible = reversible
        self.rvs = [rv for rv in model.free_RVs if rv not in latent]
        self.value_vars = [model.rvs_to_values[rv] for rv in (*self.rvs, *given)]
        self.updated = [model.rvs_to_values[rv].name for rv in self.rvs if rv not in others]
        for rv in self.rvs:
            if rv not in others and not rv.dtype.startswith("float"):
                raise UnsupportedEdit(
                    f"The hyperparameter '{rv.name}' is discrete; the slice sampler needs it "
                    "continuous. Fix it, or give it a continuous prior."
                )
        for name, expression in inputs.items():
            if read := parents_among([expression], latent):
                raise UnsupportedEdit(
                    f"'{name}' depends on the latent '{read[0].name}'. It may depend on "
                    "hyperparameters only."
                )
        self.apart = {name: parents_among([inputs[name]], self.rvs) for name in apart}
        for name, own in self.apart.items():
            rest = [expression for other, expression in inputs.items() if other != name]
            if shared := [rv for rv in parents_among(rest, self.rvs) if rv in own]:
                raise UnsupportedEdit(
                    f"'{shared[0].name}' enters both the {name} and another part. Let it be a "
                    "parameter of their priors instead, or give each its own variable."
                )
        values = model.replace_rvs_by_values(list(inputs.values()))
        self._simplify = not brief
        self._model, self._values = model, dict(zip(inputs, values, strict=True))
        self._factors = [rv for rv in model.basic_RVs if rv not in latent] + list(model.potentials)
        self._inputs = interpreted(self.value_vars, values, self._simplify)
        self._owners: dict[str, NDArray | None] = {}

    @cached_property
    def _conditionals(self) -> dict[tuple[str, ...], tuple[list[str], Function]]:
        """For each variable, the inputs that it moves, and a function for those and its priors.

        Likewise for two in a row that move one input, such as a horseshoe's scales.
        """
        factors, values = self._factors, self._values
        log_priors = self._model.logp(factors, sum=False) if factors else []
        updated = [variable for variable in self.value_vars if variable.name in self.updated]
        groups: list[tuple[TensorVariable, ...]] = [(variable,) for variable in updated]
        for value in values.values():
            groups += pairwise(parents_among([value], updated))
        conditionals = {}
        for group in dict.fromkeys(groups):
            moved = [name for name, value in values.items() if parents_among([value], group)]
            terms = [term for term in log_priors if parents_among([term], group)]
            outputs = [*(values[name] for name in moved), *terms]
            names = tuple(variable.name for variable in group)
            conditionals[names] = moved, interpreted(self.value_vars, outputs, self._simplify)
        return conditionals

    @cached_property
    def _log_prior(self) -> Function:
        """Without the Jacobian, to report the density of the variables as they are declared."""
        factors = self._factors
        density = self._model.logp(factors, jacobian=False) if factors else pt.constant(0.0)
        return interpreted(self.value_vars, [density], self._simplify)

    @property
    def sliced(self) -> list[str]:
        """The variables that are drawn here for want of a conjugate prior."""
        return [rv.name for own in self.apart.values() for rv in own]

    def _arguments(self, point: Point) -> Point:
        return {v.name: np.asarray(point[v.name], v.dtype) for v in self.value_vars}

    def inputs(self, point: Point) -> Point:
        """The value of each input at `point`."""
        values = map(np.asarray, self._inputs(*self._arguments(point).values()))
        return dict(zip(self._values, values, strict=True))

    def log_prior(self, point: Point) -> float:
        """The log density of the hyperparameters and the user's factors at `point`."""
        with np.errstate(all="ignore"):
            return float(self._log_prior(*self._arguments(point).values())[0])

    def update(self, point: Point, likelihoods: LogLikelihoods, rng: np.random.Generator) -> Point:
        """Draw each hyperparameter in turn, given a log likelihood for each input.

        Two variables that move one input then move against each other, along the ridge on which
        their sum or product stays the same. Returns the new point.
        """
        groups = [
            g for g, (moved, _) in self._conditionals.items() if not self.apart.keys() & moved
        ]
        return self._draw(groups, point, likelihoods, rng)

    def update_apart(
        self, point: Point, name: str, likelihood: LogLikelihood, rng: np.random.Generator
    ) -> Point:
        """Draw the variables that move one of the inputs that are kept apart."""
        groups = [group for group, (moved, _) in self._conditionals.items() if name in moved]
        return self._draw(groups, point, {name: likelihood}, rng)

    def _draw(
        self, groups: list[tuple[str, ...]], point: Point, likelihoods: LogLikelihoods, rng: Any
    ) -> Point:
        values = self._arguments(point)
        with np.errstate(all="ignore"):
            for group in (groups[k] for k in self._order(len(groups), rng)):
                conditional = _Conditional(*self._conditionals[group], likelihoods, values)
                if len(group) == 1:
                    values |= self._draw_variable(conditional, group[0], rng)
                else:
                    values |= _draw_along_ridge(conditional, group[0], group[1], rng)
        return point | values

    def _order(self, size: int, rng: Any) -> NDArray:
        return rng.permutation(size) if self.reversible else np.arange(size)

    def _draw_variable(self, conditional: "_Conditional", name: str, rng: Any) -> Point:
        shape, x = conditional.values[name].shape, conditional.values[name].flatten()

        def terms(y: NDArray) -> NDArray:
            return conditional.terms({name: y.reshape(shape)})

        if name not in self._owners:
            self._owners[name] = _owners(conditional, name)
        if (owner := self._owners[name]) is not None:

            def log_densities(y: NDArray) -> NDArray:
                sums = np.bincount(owner + 1, terms(y), y.size + 1)
                return sums[1:] + sums[0]

            if (drawn := vectorised_slice_draw(log_densities, x, rng)) is not None:
                return {name: drawn.reshape(shape)}
            self._owners[name] = None  # The coordinates share a term after all.

        def log_density(k: int, y: float) -> float:
            x[k] = y
            return terms(x).sum()

        for k in self._order(x.size, rng):
            x[k] = slice_draw(partial(log_density, k), x[k], rng)
        return {name: x.reshape(shape)}


class _Conditional:
    """The terms of the log density that some hyperparameters move, the rest being at `values`."""

    def __init__(
        self, moved: list[str], function: Function, likelihoods: LogLikelihoods, values: Point
    ) -> None:
        self.likelihoods = [likelihoods[name] for name in moved]
        self.function, self.values = function, values

    def parts(self, changes: Point) -> tuple[NDArray, ...]:
        """The inputs, and then the log priors."""
        return self.function(*(self.values | changes).values())

    def by_part(self, changes: Point) -> list[Any]:
        parts, n = self.parts(changes), len(self.likelihoods)
        return [*(f(part) for f, part in zip(self.likelihoods, parts, strict=False)), *parts[n:]]

    def terms(self, changes: Point) -> NDArray:
        return np.concatenate(self.by_part(changes), axis=None)


def _draw_along_ridge(conditional: _Conditional, one: str, other: str, rng: Any) -> Point:
    def shifted(x: float) -> Point:
        values = conditional.values
        return {one: np.asarray(values[one] + x), other: np.asarray(values[other] - x)}

    return shifted(slice_draw(lambda x: conditional.terms(shifted(x)).sum(), 0.0, rng))


def _owners(conditional: _Conditional, name: str) -> NDArray | None:
    """For each term, the one coordinate that moves it, or -1. None if some term has several.

    Each half of the coordinates is moved in turn, for each binary digit of their numbers.
    """
    shape, size = conditional.values[name].shape, conditional.values[name].size
    if size <= 1:
        return None
    one, other = np.random.default_rng(0).normal(size=(2, *shape))
    before, terms = conditional.parts({name: one}), conditional.by_part({})

    def changed(moving: NDArray) -> NDArray:
        after = conditional.parts({name: np.where(moving.reshape(shape), other, one)})
        return np.concatenate(
            [
                np.reshape(a != b, (-1, np.size(term))).any(axis=0)
                for a, b, term in zip(before, after, terms, strict=True)
                if np.size(term)
            ]
        )

    owner = changed(np.ones(size, bool)) - 1
    for digit in range((size - 1).bit_length()):
        half = np.arange(size) >> digit & 1
        by_half = changed(half)
        if (by_half & changed(1 - half)).any():
            return None
        owner += by_half * 2**digit
    return owner


def slice_draw(log_density: Callable[[float], float], x: float, rng: np.random.Generator) -> float:
    """One slice update of a scalar `x`, which leaves `log_density` invariant."""
    drawn = vectorised_slice_draw(lambda y: np.array([log_density(y[0])]), np.array([x]), rng)
    assert drawn is not None
    return float(drawn[0])


def vectorised_slice_draw(
    log_densities: Callable[[NDArray], NDArray], x: NDArray, rng: np.random.Generator
) -> NDArray | None:
    """One slice update of each coordinate of `x`, under a density of its own.

    The interval steps out and then shrinks, as in Figures 3 and 5 of Neal (2003). A density of NaN
    counts as outside the slice. Returns None if a coordinate's density changes with the others.
    """
    reached = log_densities(x)
    if not np.isfinite(reached).all():
        raise UnsupportedEdit("A hyperparameter has no finite density at its current value.")
    level = reached - rng.exponential(size=x.size)
    left = x - SLICE_WIDTH * rng.random(x.size)
    right, leftward = left + SLICE_WIDTH, rng.integers(MAX_STEPS_OUT, size=x.size)
    for end, steps, way in ((left, leftward, -1), (right, MAX_STEPS_OUT - 1 - leftward, 1)):
        while (inside := (steps > 0) & (log_densities(end) > level)).any():
            end += way * SLICE_WIDTH * inside
            steps[:] = (steps - 1) * inside

    drawn, done = x, np.zeros(x.size, bool)
    while not done.all():
        drawn = np.where(done, drawn, left + (right - left) * rng.random(x.size))
        densities = log_densities(drawn)
        if x.size > 1 and (densities != reached)[done | (drawn == x)].any():
            return None
        done = densities >= level
        reached = np.where(done, densities, reached)
        left, right = np.where(drawn < x, drawn, left), np.where(drawn < x, right, drawn)
    return drawn
