"""The autoregression of the values model: each distribution with its density and its generator."""

from typing import Any

import networkx as nx
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable as Tensor
from scipy.special import gammaln

from ..graph import REQUIRED, Dims, Floats, WholeArray, fitting
from .components import VOLATILITIES, baseline, baseline_graph, extent_of
from .data import ValueData
from .stationarity import is_stationary, lag_matrices, loops_are_stable, own_past_is_stationary

# The parameters of `Series` and of `Measurements`, in their order.
OF_SERIES = ("effect", "own_past", "drive", "noise", "missing")
OF_MEASUREMENTS = (
    *OF_SERIES,
    *("trend", "drifts", "drift", "shift_at", "shift", "bend_at", "bend"),
    *("period", "follows", "amplitude", "glitch", "integrated", "hidden", "loading", "volatility"),
    *("memory", "nu"),
)

_SHUFFLES = 50
_MOST_REDRAWS = 10_000


class OrderRV(WholeArray):
    dtype = "int64"

    @property
    def required(self) -> NDArray:
        return self.data.rules[:, :, 0] == REQUIRED

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        """Exact with no required edge at lag 0. With some, by Gibbs sampling of places in 0..1."""
        required, place = self.required, (self.start() + 0.5) / self.extent[0]
        for k in np.tile(np.arange(place.size), _SHUFFLES if required.any() else 1):
            place[k] = rng.uniform(
                place[required[:, k]].max(initial=0), place[required[k]].min(initial=1)
            )
        return place.argsort().argsort()

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        """Required edges leave fewer orders, which adds a constant that is left out."""
        source, target = np.nonzero(self.required)
        valid = pt.eq(pt.sort(value), np.arange(self.extent[0])).all()
        valid &= (value[source] < value[target]).all()
        return pt.switch(valid, -gammaln(self.extent[0] + 1), -np.inf)

    def start(self, *parameters: Any) -> Any:
        return np.argsort(list(nx.topological_sort(nx.DiGraph(self.required))))


class CoefficientsRV(WholeArray):
    dtype = "float64"

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        mu, spread, noise = parameters
        return rng.normal(mu, spread * self._by_process(np.sqrt(noise)), self.extent)

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        mu, spread, noise = parameters
        return pm.Normal.logp(value, mu, spread * self._by_process(pt.sqrt(noise))).sum()

    def _by_process(self, values: Any) -> Any:
        return values[:, *[None] * (len(self.extent) - 1)]


class OwnPastRV(CoefficientsRV):
    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        """By rejection, for each process."""
        drawn = super().draw(rng, *parameters)
        for _ in range(_MOST_REDRAWS):
            if (kept := np.array([own_past_is_stationary(row) for row in drawn])).all():
                return drawn
            drawn[~kept] = super().draw(rng, *parameters)[~kept]
        raise ValueError("The prior of OwnPast gives next to no weight to stationary coefficients.")


class EffectsRV(WholeArray):
    dtype = "float64"

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        mu, spread, noise, edge = parameters
        return rng.normal(mu, spread * np.sqrt(noise)[:, None], self.extent) * edge

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        mu, spread, noise, edge = parameters
        present = pm.Normal.logp(value, mu, spread * pt.sqrt(noise)[:, None])
        return pt.switch(edge, present, pt.switch(pt.eq(value, 0), 0.0, -np.inf)).sum()


class MissingRV(WholeArray):
    dtype = "float64"

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        return np.full(self.extent, np.nan)

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        return pt.zeros_like(value).sum()


class SeriesRV(WholeArray):
    dtype = "float64"

    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        effect, own_past, drive, noise, _ = parameters
        first = rng.normal(size=self.extent)
        shocks = first * np.sqrt(noise) + self.data.drivers @ drive.T
        return _recursion(self.data, effect, own_past, first, shocks)

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        effect, own_past, drive, noise, missing = parameters
        data, scores = self.data, self._completed(value, missing)
        mean = self._predicted(scores, effect, own_past, drive)
        first = pm.Normal.logp(scores[np.flatnonzero(data.age < data.own_lags)], 0.0, 1.0)
        return first.sum() + pm.Normal.logp(scores[data.rows], mean, pt.sqrt(noise)).sum()

    def _completed(self, value: Tensor, missing: Tensor) -> Tensor:
        return value[self.data.gaps].set(missing) if self.data.gaps[0].size else value

    def _predicted(self, x: Tensor, effect: Tensor, own_past: Tensor, drive: Tensor) -> Tensor:
        data, rows = self.data, self.data.rows
        mean = data.drivers[rows] @ drive.T
        for lag in range(data.rules.shape[2]):
            mean += x[rows - lag] @ effect[:, :, lag]
        for lag in range(data.own_lags):
            mean += x[rows - lag - 1] * own_past[:, lag]
        return mean


class MeasurementsRV(SeriesRV):
    def draw(self, rng: np.random.Generator, *parameters: Any) -> NDArray:
        data, given = self.data, dict(zip(OF_MEASUREMENTS, parameters, strict=True))
        effect, own_past, integrated = given["effect"], given["own_past"], given["integrated"] > 0
        # The model gives unstable loops no density, but PyMC's forward draws cannot go back.
        while is_stationary(0 * effect, own_past) and not loops_are_stable(effect, own_past):
            effect = effect / 2
        variance = np.outer(VOLATILITIES[given["volatility"]], given["noise"])
        shocks = rng.standard_t(given["nu"], self.extent) * np.sqrt(variance)
        shocks += data.drivers @ given["drive"].T
        for lag in range(given["loading"].shape[2]):
            shocks += np.roll(given["hidden"], lag, axis=0) @ given["loading"][:, :, lag].T
        level = rng.normal(size=self.extent) * data.sd  # Only the first rows keep these.
        carried = integrated * given["memory"]
        steps = (level - carried * np.roll(level, 1, axis=0)) * (data.age > 0)[:, None]
        x = _recursion(data, effect, own_past, np.where(integrated, steps, level), shocks)
        for t in data.rows:
            level[t] = carried * level[t - 1] + x[t]
        return level + baseline(data, given) + given["glitch"]

    def logp(self, value: Tensor, *parameters: Any) -> Tensor:
        data, given = self.data, dict(zip(OF_MEASUREMENTS, parameters, strict=True))
        rows, coefficients = data.rows, [given[name] for name in OF_SERIES[:3]]
        level = self._completed(value, given["missing"]) - given["glitch"]
        level -= baseline_graph(data, given)
        steps = (level - given["memory"] * level[np.arange(data.age.size) - 1]) * (data.age > 0)[
            :, None
        ]
        x = pt.switch(given["integrated"], steps, level)
        mean = self._predicted(x, *coefficients)
        earlier = given["hidden"][rows[:, None] - pt.arange(given["loading"].shape[2])]
        mean += pt.sum(earlier[:, None] * given["loading"].transpose(0, 2, 1), axis=(2, 3))
        first = pm.Normal.logp(level[np.flatnonzero(data.age < data.own_lags)], 0.0, data.sd)
        variance = pt.as_tensor(VOLATILITIES)[given["volatility"][rows], None] * given["noise"]
        later = pm.StudentT.logp(x[rows], given["nu"], mean, pt.sqrt(variance))
        bounded = [given[name] for name in ("effect", "own_past", "memory")]
        stationary = pytensor.wrap_py([each.type for each in bounded], [pt.dscalar])(_allowed)
        return first.sum() + later.sum() + stationary(*bounded)


def _allowed(effect: Floats, own_past: Floats, memory: Floats) -> Floats:
    fades = np.all((memory > 0) & (memory <= 1))
    return np.array(0.0 if fades and is_stationary(effect, own_past) else -np.inf)


def _recursion(
    data: ValueData, effect: Floats, own_past: Floats, first: Floats, shocks: Floats
) -> Floats:
    """The autoregression's series, which begin with the rows of `first` that have no whole past."""
    (at_once, *lagged), x = lag_matrices(effect, own_past), first.copy()
    spreading, past = np.linalg.inv(np.eye(len(at_once)) - at_once), np.vstack(lagged[::-1])
    for t in data.rows:
        x[t] = (x[t - data.own_lags : t].ravel() @ past + shocks[t]) @ spreading
    return x


def Order(name: str, data: ValueData, *, dims: Dims = None) -> Tensor:
    """Declare a random order of the processes, uniform among those that --require allows.

    Args:
        name: The variable's name.
        data: The argument of the model's function.
        dims: The process.

    Returns:
        Each process's place, from 0.

    Example:
        order = Order("order", data, dims="process")
    """
    return OrderRV.declare(name, [], data, (len(data.processes),), dims=dims)


def Coefficients(
    name: str, mu: Any, spread: Any, noise: Tensor, *, dims: tuple[str, ...]
) -> Tensor:
    """Declare regression coefficients for each process, Normal(mu, spread · √noise).

    Args:
        name: The variable's name.
        mu, spread: Numbers, or arrays that broadcast to `dims`.
        noise: The variable of that name. Scaling by it lets the sampler integrate both out.
        dims: The process, and then the regressors.

    Returns:
        The coefficients.

    Example:
        drive = Coefficients("drive", 0.0, 2.0, noise, dims=("process", "driver"))
    """
    return _coefficients(CoefficientsRV, name, mu, spread, noise, dims)


def OwnPast(name: str, mu: Any, spread: Any, noise: Tensor, *, dims: tuple[str, str]) -> Tensor:
    """Declare each process's coefficients on its own past: `Coefficients` that are stationary.

    Its draws are stationary, and `Measurements` gives all others no density. The arguments and the
    result are those of `Coefficients`.

    Example:
        own_past = OwnPast("own_past", 0.0, 0.5, noise, dims=("process", "own_lag"))
    """
    return _coefficients(OwnPastRV, name, mu, spread, noise, dims)


def _coefficients(
    kind: type[WholeArray], name: str, mu: Any, spread: Any, noise: Tensor, dims: tuple[str, ...]
) -> Tensor:
    prior = [fitting(p, extent_of(dims), f"A parameter of '{name}'") for p in (mu, spread)]
    return kind.declare(name, [*prior, noise], None, extent_of(dims), dims=dims)


def Effects(
    name: str,
    edge: Tensor,
    mu: Any,
    spread: Any,
    noise: Tensor,
    data: ValueData,
    *,
    dims: Dims = None,
) -> Tensor:
    """Declare the edges' coefficients, with a spike-and-slab prior.

    Args:
        name: The variable's name.
        edge: The graph. A coefficient is 0 where it has no edge.
        mu, spread: Any other is Normal(mu, spread · √noise). They broadcast to the graph's shape.
        noise: The variable of that name. The target's counts.
        data: The argument of the model's function.
        dims: The source, the target and the lag.

    Returns:
        The coefficients.

    Example:
        effect = Effects("effect", edge, 0.0, 0.5, noise, data)
    """
    prior = [fitting(p, data.rules.shape, f"A parameter of '{name}'") for p in (mu, spread)]
    return EffectsRV.declare(name, [*prior, noise, edge], data, data.rules.shape, dims=dims)


def Missing(name: str, data: ValueData) -> Tensor:
    """Declare the cells that were not measured. The observed variable holds their density.

    Args:
        name: The variable's name.
        data: The argument of the model's function.

    Returns:
        Their scores, in the order of `data.gaps`.

    Example:
        missing = Missing("missing", data)
    """
    return MissingRV.declare(name, [], data, data.gaps[0].shape)


def Series(
    name: str,
    effect: Tensor,
    own_past: Tensor,
    drive: Tensor,
    noise: Tensor,
    missing: Tensor,
    data: ValueData,
    *,
    observed: Any = None,
) -> Tensor:
    """Declare scores that follow a plain structural vector autoregression, with Normal errors.

    It suits the normal scores of ranks, for series that are known to be stationary.

    Args:
        name: The variable's name.
        effect, own_past, drive, noise, missing: The variables of those names.
        data: The argument of the model's function.
        observed: `data.observed`.

    Returns:
        The scores, by row and process.

    Example:
        Series("scores", effect, own_past, drive, noise, missing, data, observed=data.observed)
    """
    parameters = [effect, own_past, drive, noise, missing]
    return SeriesRV.declare(name, parameters, data, data.scores.shape, observed=observed)


def Measurements(
    name: str, data: ValueData, *, memory: Any = 1.0, observed: Any = None, **parts: Any
) -> Tensor:
    """Declare scores that are a baseline, plus glitches, plus a stationary autoregression or its
    running total, as the model file states.

    The joint prior is restricted to stationary coefficients. A forward draw by PyMC cannot reject
    those that it is handed, so it halves the effects of an unstable loop until that dies down.

    Args:
        name: The variable's name.
        data: `data.standardised`.
        memory: The share of its last level that an integrated process keeps, above 0 and up to 1:
            a number, or one for each process.
        observed: Its `observed`.
        parts: Each variable that the model file passes, by its name; and `nu`, the degrees of
            freedom of the errors, as a number or as one for each process.

    Returns:
        The scores, by row and process. `data.recording.scale.values` turns them into values.

    Example:
        Measurements("scores", data, observed=data.observed, nu=4.0, effect=effect, ...)
    """
    parts["memory"] = fitting(memory, (len(data.processes),), f"The memory of '{name}'")
    if odd := sorted(set(parts) ^ set(OF_MEASUREMENTS)):
        raise TypeError(
            f"Measurements {'takes no' if odd[0] in parts else 'needs the'} '{odd[0]}'."
        )
    parts["nu"] = fitting(parts["nu"], (len(data.processes),), f"The nu of '{name}'")
    parameters = [parts[part] for part in OF_MEASUREMENTS]
    return MeasurementsRV.declare(name, parameters, data, data.scores.shape, observed=observed)
