"""Slice updates of hyperparameters, with all coordinates that share no term drawn at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable

from .guard import UnsupportedEdit, parents_among
from .hyperparameters import Hyperparameters, Point
from .interpreter import interpreted

type Terms = Callable[[NDArray], NDArray]

SLICE_WIDTH = 4.0  # on the unconstrained scale


class Abreast(Hyperparameters):
    """Each input stacks a prior's parameters on its first axis, and its likelihood gives a term
    for each place on the others.

    So a hyperparameter for each of 200 processes costs as few evaluations as a single one.
    """

    def __init__(
        self,
        model: pm.Model,
        latent: Sequence[TensorVariable],
        inputs: Mapping[str, TensorVariable],
        held: Sequence[TensorVariable] = (),
    ) -> None:
        super().__init__(model, latent, inputs, held)
        self._owners: dict[str, NDArray | None] = {}

    @cached_property
    def _parts(self) -> dict[str, tuple[list[str], Callable[..., tuple[NDArray, ...]]]]:
        """For each variable, the inputs that it moves, and a function for those and its priors."""
        log_priors = self._model.logp(self._factors, sum=False) if self._factors else []
        parts = {}
        for variable in self.value_vars:
            moved = [n for n, value in self._values.items() if parents_among([value], [variable])]
            terms = [term for term in log_priors if parents_among([term], [variable])]
            outputs = [*(self._values[name] for name in moved), *terms]
            parts[variable.name] = moved, interpreted(self.value_vars, outputs)
        return parts

    def update(self, point: Point, likelihoods: Mapping[str, Any], rng: Any) -> Point:
        arguments = self._arguments(point)
        with np.errstate(all="ignore"):
            for place, variable in enumerate(self.value_vars):
                if variable.name in self.updated:
                    arguments[place] = self._redrawn(arguments, place, likelihoods, rng)
        return {**point, **{v.name: x for v, x in zip(self.value_vars, arguments, strict=True)}}

    def _redrawn(
        self, arguments: list[NDArray], place: int, likelihoods: Mapping[str, Terms], rng: Any
    ) -> NDArray:
        name, shape = self.value_vars[place].name, arguments[place].shape
        moved, function = self._parts[name]

        def parts(x: NDArray) -> list[NDArray]:
            results = function(*arguments[:place], x.reshape(shape), *arguments[place + 1 :])
            return [*results[: len(moved)], *(np.array([r]) for r in results[len(moved) :])]

        def terms(x: NDArray) -> NDArray:
            values = parts(x)
            values[: len(moved)] = [likelihoods[n](v) for n, v in zip(moved, values, strict=False)]
            return np.concatenate([np.ravel(value) for value in values])

        x = arguments[place].ravel().copy()
        if name not in self._owners:
            self._owners[name] = _owners(parts, x.size)
        if (owner := self._owners[name]) is not None:

            def densities(y: NDArray) -> NDArray:
                sums = np.bincount(owner + 1, terms(y), y.size + 1)
                return sums[1:] + sums[0]

            if (drawn := _slices(densities, x, rng, name)) is not None:
                return drawn.reshape(shape)
            self._owners[name] = None  # The coordinates share a term after all.
        for k in range(x.size):

            def density(y: NDArray, k: int = k) -> NDArray:
                x[k] = y[0]
                return terms(x).sum(keepdims=True)

            density(np.asarray(_slices(density, x[k : k + 1].copy(), rng, name)))
        return x.reshape(shape)


def _owners(parts: Callable[[NDArray], list[NDArray]], size: int) -> NDArray | None:
    """The one coordinate that moves each term, or -1. None if some term has several.

    Each half of the coordinates is moved in turn, for each binary digit of their numbers.
    """
    if size == 1:
        return None
    one, other = np.random.default_rng(0).normal(size=(2, size))
    before = parts(one)

    def changed(moving: NDArray) -> NDArray:
        after = zip(before, parts(np.where(moving, other, one)), strict=True)
        return np.concatenate([(a != b).any(axis=0).ravel() for a, b in after])

    owner = changed(np.ones(size, bool)) - 1
    for digit in range((size - 1).bit_length()):
        half = np.arange(size) >> digit & 1
        by_half = changed(half)
        if (by_half & changed(1 - half)).any():
            return None
        owner += by_half * 2**digit
    return owner


def _slices(log_densities: Terms, x: NDArray, rng: Any, name: str) -> NDArray | None:
    """A slice update by shrinkage (Neal 2003) of each coordinate, under a density of its own.

    None if a coordinate's density turns out to change with the others.
    """
    reached = log_densities(x)
    if not np.isfinite(reached).all():
        raise UnsupportedEdit(f"'{name}' has no finite density at its current value.")
    level = reached - rng.exponential(size=x.size)
    left = x - SLICE_WIDTH * rng.random(x.size)
    right, drawn, done = left + SLICE_WIDTH, x, np.zeros(x.size, bool)
    while not done.all():
        drawn = np.where(done, drawn, left + (right - left) * rng.random(x.size))
        densities = log_densities(drawn)
        if (densities != reached)[done | (drawn == x)].any():
            return None
        reached, done = np.where(densities >= level, densities, reached), densities >= level
        left, right = np.where(drawn < x, drawn, left), np.where(drawn < x, right, drawn)
    return drawn
