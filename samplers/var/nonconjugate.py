"""The likelihood of a variable whose prior is not Normal, in the form that the slice sampler wants.

Given the weights behind Student's t, the errors are Normal and linear in any one such variable. So
its log likelihood is a quadratic form, which ties its entries together. A Normal auxiliary variable
cancels those ties (Hubbard and Stratonovich), and all entries can then be sliced at once.
"""

from collections.abc import Callable

import numpy as np

from stretto.models.graph import Floats

from ..core.slice_sampler import LogLikelihood


class Quadratic:
    """Minus half the squares of `errors(value)`, which must be linear.

    Args:
        errors: From the variable to the whitened errors.
        value: Its present value.
        active: Which of its entries move any error.
    """

    def __init__(
        self, errors: Callable[[Floats], Floats], value: Floats, active: np.ndarray
    ) -> None:
        self.origin, self.active = value, np.flatnonzero(np.broadcast_to(active, value.shape))
        present, slopes = errors(value), []
        for k in self.active:
            slopes.append(errors(value + np.eye(1, value.size, k).reshape(value.shape)) - present)
        jacobian = np.reshape(slopes, (self.active.size, present.size))
        self.gradient, self.precision = -jacobian @ present, jacobian @ jacobian.T
        # The least multiple of its diagonal that dominates it, and the root of the difference.
        scale = np.sqrt(self.precision.diagonal()) + 1e-12
        values, vectors = np.linalg.eigh(self.precision / np.outer(scale, scale))
        self.diagonal = values.max(initial=0) * scale**2
        self.root = scale[:, None] * vectors * np.sqrt(values.max(initial=0) - values)

    def decoupled(self, value: Floats, rng: np.random.Generator) -> LogLikelihood:
        """Draw the auxiliary variable at this value. Returns each entry's log density given it."""
        moved = (value - self.origin).ravel()[self.active]
        auxiliary = self.root @ (self.root.T @ moved + rng.normal(size=moved.size))
        slope, curvature = np.zeros((2, *value.shape, 1))
        slope.ravel()[self.active] = self.gradient + auxiliary
        curvature.ravel()[self.active] = self.diagonal

        def term(new: Floats) -> Floats:
            change = new - self.origin
            return change * (slope[..., 0] - curvature[..., 0] * change / 2)

        return term
