"""Slice updates of hyperparameters under the user's own priors and Potentials."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable

from .guard import UnsupportedEdit, parents_among
from .interpreter import interpreted

Point = dict[str, NDArray]
LogLikelihoods = Mapping[str, Callable[[NDArray], float]]
Conditional = Callable[..., tuple[NDArray, ...]]

SLICE_WIDTH = 1.0  # on the unconstrained scale
MAX_STEPS_OUT = 50


class Hyperparameters:
    """Every free variable of a model outside `latent`.

    `inputs` names the expressions through which they reach the kernels. The collapsed likelihood
    must be a sum of one term an input, so that a variable pays only for the terms that it moves.
    Those `held` belong to another step method, and are read but not updated. So are the latent
    variables `given`, for the factors that depend on them. For `brief` use, functions are
    quick to make and slow to call.
    """

    def __init__(
        self,
        model: pm.Model,
        latent: Sequence[TensorVariable],
        inputs: Mapping[str, TensorVariable],
        held: Sequence[TensorVariable] = (),
        given: Sequence[TensorVariable] = (),
        brief: bool = False,
    ) -> None:
        self.rvs = [rv for rv in model.free_RVs if rv not in latent]
        self.value_vars = [model.rvs_to_values[rv] for rv in (*self.rvs, *given)]
        self.updated = [model.rvs_to_values[rv].name for rv in self.rvs if rv not in held]
        for rv in self.rvs:
            if rv not in held and not rv.dtype.startswith("float"):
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
        values = model.replace_rvs_by_values(list(inputs.values()))
        self._simplify = not brief
        self._model, self._values = model, dict(zip(inputs, values, strict=True))
        self._factors = [rv for rv in model.basic_RVs if rv not in latent] + list(model.potentials)
        self._inputs = interpreted(self.value_vars, values, self._simplify)

    @cached_property
    def _conditionals(self) -> dict[tuple[str, ...], tuple[list[str], Conditional]]:
        """For each variable, the inputs that it moves, and a function for its prior and those.

        Likewise for two in a row that move one input, such as a horseshoe's scales.
        """
        factors, values = self._factors, self._values
        log_priors = [t.sum() for t in self._model.logp(factors, sum=False)] if factors else []
        updated = [variable for variable in self.value_vars if variable.name in self.updated]
        groups: list[tuple[TensorVariable, ...]] = [(variable,) for variable in updated]
        for value in values.values():
            groups += pairwise(parents_among([value], updated))
        conditionals = {}
        for group in dict.fromkeys(groups):
            moved = [name for name, value in values.items() if parents_among([value], group)]
            terms = [term for term in log_priors if parents_among([term], group)]
            outputs = [pt.add(0.0, *terms), *(values[name] for name in moved)]
            names = tuple(variable.name for variable in group)
            conditionals[names] = moved, interpreted(self.value_vars, outputs, self._simplify)
        return conditionals

    @cached_property
    def _log_prior(self) -> Conditional:
        """Without the Jacobian, to report the density of the variables as they are declared."""
        factors = self._factors
        density = self._model.logp(factors, jacobian=False) if factors else pt.constant(0.0)
        return interpreted(self.value_vars, [density], self._simplify)

    def _arguments(self, point: Point) -> list[NDArray]:
        return [np.asarray(point[v.name], v.dtype) for v in self.value_vars]

    def inputs(self, point: Point) -> Point:
        """The value of each input at `point`."""
        values = map(np.asarray, self._inputs(*self._arguments(point)))
        return dict(zip(self._values, values, strict=True))

    def log_prior(self, point: Point) -> float:
        with np.errstate(all="ignore"):
            return float(self._log_prior(*self._arguments(point))[0])

    def update(self, point: Point, likelihoods: LogLikelihoods, rng: np.random.Generator) -> Point:
        """A new point, with each coordinate of each hyperparameter redrawn in turn.

        Two variables that move one input then trade against each other, along the ridge on which
        their sum or product stays.
        """
        arguments = [value.copy() for value in self._arguments(point)]
        by_name = {v.name: value for v, value in zip(self.value_vars, arguments, strict=True)}

        def log_density(group: tuple[str, ...]) -> float:
            moved, conditional = self._conditionals[group]
            log_prior, *inputs = conditional(*arguments)
            if not np.isfinite(log_prior):
                return -np.inf
            return log_prior + sum(likelihoods[n](v) for n, v in zip(moved, inputs, strict=True))

        def at(name: str, index: tuple[int, ...], x: float) -> float:
            by_name[name][index] = x
            return log_density((name,))

        def along(pair: tuple[str, ...], start: list[NDArray], x: float) -> float:
            by_name[pair[0]][...], by_name[pair[1]][...] = start[0] + x, start[1] - x
            return log_density(pair)

        with np.errstate(all="ignore"):
            for name in self.updated:
                for index in np.ndindex((value := by_name[name]).shape):
                    value[index] = slice_draw(partial(at, name, index), float(value[index]), rng)
            for pair in (group for group in self._conditionals if len(group) == 2):
                ridge = partial(along, pair, [by_name[name].copy() for name in pair])
                ridge(slice_draw(ridge, 0.0, rng))
        return {**point, **by_name}


def slice_draw(log_density: Callable[[float], float], x: float, rng: np.random.Generator) -> float:
    """One slice update: stepping out, then shrinkage. A NaN density counts as outside."""
    level = log_density(x) - rng.exponential()
    if not np.isfinite(level):
        raise UnsupportedEdit("A hyperparameter has no finite density at its current value.")
    left = x - SLICE_WIDTH * rng.random()
    right = left + SLICE_WIDTH
    steps_left = rng.integers(MAX_STEPS_OUT)
    for _ in range(steps_left):
        if not log_density(left) > level:
            break
        left -= SLICE_WIDTH
    for _ in range(MAX_STEPS_OUT - 1 - steps_left):
        if not log_density(right) > level:
            break
        right += SLICE_WIDTH
    while True:
        proposal = left + (right - left) * rng.random()
        if log_density(proposal) >= level:
            return proposal
        left, right = (proposal, right) if proposal < x else (left, proposal)
