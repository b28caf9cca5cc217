"""The Hawkes process's distributions, which PyMC lacks."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions.dist_math import check_parameters
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.random.basic import GammaRV

from ..graph import Dims, WholeArray, fitting
from .data import RateData
from .intensity import TINY, Parameters, draw_events, log_density, weights_of
from .stability import is_subcritical

_MOST_REDRAWS = 10_000


class ResponsesRV(WholeArray):
    dtype = "float64"

    def live(self, edge: Any) -> Any:
        return edge[:, :, None] * self.data.open > 0

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        edge, alpha, scale = parameters
        return np.maximum(rng.gamma(alpha, scale, self.extent), TINY) * self.live(edge)

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        edge, alpha, scale = parameters
        present = pm.Gamma.logp(value, alpha, scale)
        density = pt.switch(self.live(edge), present, pt.switch(pt.eq(value, 0), 0.0, -np.inf))
        return check_parameters(density.sum(), alpha > 0, scale > 0, msg="alpha > 0, beta > 0")

    def start(self, *parameters: Any) -> Any:
        edge, alpha, scale = parameters
        return self.live(edge) * alpha * scale


class BurstsRV(WholeArray):
    dtype = "float64"

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        """By rejection, for each process."""
        drawn = np.full(self.extent, np.inf)
        for _ in range(_MOST_REDRAWS):
            if not (again := self.data.repeats(drawn) >= 1).any():
                return np.maximum(drawn, TINY)
            drawn[again] = rng.gamma(parameters[0], parameters[1], self.extent)[again]
        raise ValueError("The prior of Bursts gives next to no weight to bursts that die out.")

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        return pm.Gamma.logp(value, *parameters).sum()

    def start(self, *parameters: Any) -> Any:
        return np.ones(self.extent) * parameters[0] * parameters[1]


class TimedEventsRV(WholeArray):
    dtype = "int64"
    subcritical = False

    def parameters(self, response: Any, burst: Any, level: Any, base: Any, gain: Any) -> Parameters:
        weight = weights_of(self.data.streams, response * self.data.open, burst)
        return Parameters(weight, level, base, gain)

    def allows(self, weight: NDArray) -> bool:
        return not self.subcritical or is_subcritical(self.data.streams, weight)

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        *given, alpha = parameters
        background, rows = self.data.background, np.full(self.extent, -1)
        gain_shape = alpha / background.knots
        process = self.parameters(*given)
        # The model gives such weights no density, but PyMC's forward draws cannot go back.
        while not self.allows(process.weight):
            process = process._replace(weight=process.weight / 2)
        drawn = draw_events(rng, background, process, gain_shape, len(rows))
        rows[: drawn.time.size] = np.column_stack([drawn.process, drawn.document, drawn.time])
        return rows

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        def density(rows: NDArray, *given: NDArray) -> NDArray:
            events = self.data.streams.with_events(*rows[rows[:, 0] >= 0].T)
            if not self.allows((process := self.parameters(*given)).weight):
                return np.asarray(-np.inf)
            return np.asarray(log_density(self.data.background, events, process))

        inputs = [value, *parameters[:-1]]
        return pytensor.wrap_py([x.type for x in inputs], [pt.dscalar])(density)(*inputs)


class SubcriticalEventsRV(TimedEventsRV):
    subcritical = True
    _print_name = TimedEventsRV._print_name

    @classmethod
    def title(cls) -> str:
        return TimedEventsRV.title()


def Responses(
    name: str, edge: Tensor, alpha: Any, beta: Any, data: RateData, *, dims: Dims = None
) -> Tensor:
    """Declare how many events one event sets off, in each window of delay along each edge.

    Args:
        name: The variable's name.
        edge: The indicators from `Edges`. A response is 0 where there is no edge.
        alpha, beta: Any other is Gamma(alpha, beta). They broadcast to source, target and window.
        data: The argument of the model's function.
        dims: The variable's dimensions.

    Returns:
        The responses, by source, target and window.

    Example:
        response = Responses("response", direct, 0.1, 8.0, data)
    """
    extent = (*data.rules.shape, data.windows)
    alpha, beta = (fitting(p, extent, f"A parameter of '{name}'") for p in (alpha, beta))
    return ResponsesRV.declare(name, [edge, alpha, 1 / beta], data, extent, dims=dims)


def Bursts(name: str, alpha: Any, beta: Any, data: RateData, *, dims: Dims = None) -> Tensor:
    """Declare how many events of its own process one event sets off, in each window of delay.

    They are Gamma(alpha, beta). A process's draws sum to under 1, and `TimedEvents` with
    `subcritical=True` gives all others no density.

    Args:
        name: The variable's name.
        alpha, beta: They broadcast to process and window.
        data: The argument of the model's function.
        dims: The variable's dimensions.

    Returns:
        The bursts, by process and window.

    Example:
        burst = Bursts("burst", 0.1, 4.0, data)
    """
    extent = len(data.processes), data.streams.own_windows.size
    alpha, beta = (fitting(p, extent, f"A parameter of '{name}'") for p in (alpha, beta))
    return BurstsRV.declare(name, [alpha, 1 / beta], data, extent, dims=dims)


def TimedEvents(
    name: str,
    response: Tensor,
    burst: Tensor,
    level: Tensor,
    base: Tensor,
    gain: Tensor,
    data: RateData,
    *,
    subcritical: bool = False,
    observed: Any = None,
) -> Tensor:
    """Declare the events, at the rate that the model file states.

    Args:
        name: The variable's name.
        response: From `Responses`, or any positive array times `direct[:, :, None]`.
        burst, level, base: Positive arrays, by process and then by window, document and driver.
        gain: A `pm.Gamma` for each of `data.knots`.
        data: The argument of the model's function.
        subcritical: Whether to restrict the joint prior to responses and bursts under which every
            cascade dies out. A forward draw by PyMC cannot reject those that it is handed, so it
            halves them until that is so.
        observed: `data.observed`.

    Returns:
        Rows of process, document and tick.

    Example:
        TimedEvents("events", response, burst, level, base, gain, data, observed=data.observed)
    """
    if not (gain.owner and isinstance(gain.owner.op, GammaRV)):
        raise ValueError(f"'{gain.name or 'gain'}' must be a pm.Gamma, passed on as it is.")
    # To draw events, the mean gain of quiet knots is shared out among them by its own shape.
    parameters = [response, burst, level, base, gain, gain.owner.op.dist_params(gain.owner)[0]]
    kind = SubcriticalEventsRV if subcritical else TimedEventsRV
    return kind.declare(name, parameters, data, data.observed.shape, observed=observed)
