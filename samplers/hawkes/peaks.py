"""The sampler for the correlograms' peaks and common input, which are the first part of the model.

A pair's residuals are normal, so the common input's curve is integrated out exactly, and so is a
peak's height while its shape is drawn. The shares of the urns are integrated out too.
"""

from collections.abc import Callable, Mapping
from math import erfc, exp, log, sqrt
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable
from scipy.special import erfcx, expit, log_expit, log_ndtr

from stretto.models.compiled import compiled
from stretto.models.factorials import log_rising
from stretto.models.graph import EdgesRV, Floats
from stretto.models.rates.peaks import (
    DISPERSIONS,
    CorrelogramsRV,
    HeightsRV,
    PeakLibrary,
    PolyaUrnRV,
)

from ..core.graph_step import summed_terms
from ..core.model_reader import ModelReader, Role, UnsupportedEdit
from ..core.slice_sampler import LogLikelihood, Point

ROLES = {
    "peak": Role(EdgesRV, "Edges"),
    "peak_shape": Role(PolyaUrnRV, "PolyaUrn", {1: "peak"}),
    "height": Role(HeightsRV, "Heights", {0: "peak"}),
    "common_input": Role(PolyaUrnRV, "PolyaUrn"),
    "dispersion": Role(PolyaUrnRV, "PolyaUrn"),
    "correlograms": Role(
        CorrelogramsRV,
        "Correlograms",
        dict(enumerate(("peak_shape", "height", "common_input", "dispersion"))),
        observed=True,
    ),
}
URNS = ("peak_shape", "common_input", "dispersion")
MOVES = ("peak_jump", "common_input", "regroup")
_VISITS = 100  # pairs without a likely peak in each draw, and two more for each process
_SWEPT = 500  # A draw sweeps fewer pairs than this several times.
_UNLIKELY = 30.0  # A pair whose peaks have longer odds against them is visited less often.
_REVIEW_EVERY = 15  # draws of warm-up
_TRIES, _FIRST_TRIES = 6, 150  # of a kind of common input at each visit, and as a chain begins
_NEAREST = 4
_EXPLORE = 0.3  # The share of proposals of common input that ignore the urn.
_TABLED, _STEPS = 8, 256
_TABLE = erfcx(-np.linspace(-_TABLED, _TABLED, 2 * _TABLED * _STEPS + 1) / np.sqrt(2))

# The inner kernels allocate nothing, and counting references to their arrays is slow.
_inner = compiled(error_model="numpy", _nrt=False)
_vectorised = compiled(error_model="numpy", _nrt=False, fastmath=True)


def has_correlograms(model: pm.Model) -> bool:
    """Whether a rates model has its first part. Without it, it is a plain Hawkes process."""
    return any(isinstance(rv.owner.op, CorrelogramsRV) for rv in model.basic_RVs)


def urn_inputs(reader: ModelReader) -> dict[str, TensorVariable]:
    """The concentration of each urn."""
    for name in URNS[1:]:
        if name in reader and not np.all(getattr(reader.parameters(name)[1], "data", False)):
            raise UnsupportedEdit(f"'{name}' must be drawn for every pair: leave `where` out.")
    return {name: reader.parameters(name)[0] for name in URNS if name in reader}


class Likelihood(NamedTuple):
    """The correlograms and the library, as the kernels read them.

    residuals: by pair, direction and bin. Direction 1 is the mirror image of direction 0.
    projected: by kind of common input and raising shape, its precision times that shape.
    norm: the same, times the shape again.
    """

    first: NDArray
    second: NDArray
    residuals: NDArray
    by_pair: NDArray
    by_shape: NDArray
    shapes: NDArray
    means: NDArray
    precision: NDArray
    half_log_det: NDArray
    projected: NDArray
    norm: NDArray
    dispersions: NDArray


class Chain(NamedTuple):
    """The state, and its priors. Each urn holds its concentration plus its counts.

    `left` and `centred` are scratch, as long as a correlogram.
    """

    peak: NDArray
    shape: NDArray
    height: NDArray
    common: NDArray
    dispersion: NDArray
    chance: NDArray
    mu: NDArray
    sigma: NDArray
    shape_urn: NDArray
    common_urn: NDArray
    dispersion_urn: NDArray
    left: NDArray
    centred: NDArray


class PeakSampler:
    """Draws `peak`, `peak_shape`, `height`, `common_input` and `dispersion`, pair by pair.

    A visit to a pair makes one of two moves on its peaks, and then updates the rest.

    - Gibbs: each direction's absence or shape is drawn with its height integrated out, and then
      the height.
    - The jump proposes a kind of common input, then one direction's peak as if the other had none,
      and then the other's. It is accepted by the ratio of the new and the old state's importance
      weights, so it can trade a hump of common input for a peak in one step.
    - The kind of common input takes Metropolis-Hastings steps, proposed mostly from its urn, and
      the dispersion is drawn from its conditional.

    Kinds that the data hardly tell apart would trade pairs only by a slow random walk. So `regroup`
    takes two like kinds, draws the share of the first among their pairs, moves that share by a
    Metropolis-Hastings step with the pairs' kinds summed out, and then draws those again.

    A pair with no peak is visited with a probability v that is learned in warm-up. The moves keep
    the posterior times that probability, which is 1 if there is a peak, so the whole is exact.
    """

    def __init__(self, library: PeakLibrary) -> None:
        self.library, correlograms = library, library.correlograms
        precision, raising = np.linalg.inv(library.covariances), library.shapes[~library.lowers]
        projected = np.ascontiguousarray(raising @ precision)
        self.likelihood = Likelihood(
            correlograms.pairs[0],
            correlograms.pairs[1],
            np.stack([correlograms.observed, correlograms.observed[:, ::-1]], axis=1),
            library.usual_height[0],
            library.usual_height[1],
            library.shapes,
            library.means,
            precision,
            np.linalg.slogdet(library.covariances)[1] / 2,
            projected,
            np.sum(projected * raising, axis=2),
            DISPERSIONS,
        )
        self.sizes = {"peak_shape": len(library.shapes), "common_input": len(precision)}
        self.sizes["dispersion"] = DISPERSIONS.size
        pairs = correlograms.level.size
        self.least_visits = min(1.0, (_VISITS + 2 * correlograms.streams.processes) / pairs)
        self.regroupings = int(np.clip(2000 // pairs, 1, 4))
        # Kinds are alike if one is among the other's nearest, by Jeffreys' divergence.
        gaps = library.means[:, None] - library.means
        divergence = np.einsum("aij,bij->ab", precision, library.covariances, optimize=True)
        divergence += np.sum(gaps @ precision * gaps, axis=2)
        rank = (divergence + divergence.T).argsort(axis=1).argsort(axis=1)
        self.alike = (np.minimum(rank, rank.T) <= _NEAREST) & ~np.eye(len(rank), dtype=bool)
        self.sweeps = int(np.clip(_SWEPT // pairs, 1, 5))

    def advance(
        self,
        state: Point,
        priors: Point,
        memory: dict[str, Any],
        tuning: int | None,
        rng: np.random.Generator,
        count: Callable[[str, int, int], None] = lambda *_: None,
    ) -> None:
        """Update `state` in place. `tuning` is the number of this draw of warm-up, if it is one."""
        chain, pairs = self._chain(state, priors), self.likelihood.first.size
        review = "peak_visits" not in memory or (tuning is not None and tuning < 3)
        visits = np.ones(pairs) if review else memory["peak_visits"]
        tries = _FIRST_TRIES if tuning == 0 else _TRIES
        for _ in range(self.sweeps):
            tally = sweep(self.likelihood, chain, visits, tries, rng)
            for move, row in zip(MOVES, tally, strict=False):
                count(move, *row)
        peakless = self.likelihood.residuals[:, 0] - self.library.peaks(
            state["peak_shape"], state["height"]
        )
        for _ in range(self.regroupings):
            count("regroup", 1, self._regroup(peakless, state, priors, rng))
        if review or (tuning is not None and tuning % _REVIEW_EVERY == 0):
            odds = weigh_peaks(self.likelihood, chain).max(axis=0)
            first, second = self.library.correlograms.pairs
            wanted = _UNLIKELY * expit(np.maximum(odds[first, second], odds[second, first]))
            memory["peak_visits"] = wanted.clip(memory.get("peak_visits", self.least_visits), 1)

    def _regroup(self, peakless: Floats, state: Point, priors: Point, rng: Any) -> bool:
        """Deal the pairs of two like kinds of common input again. Returns whether any moved."""
        given, common = self.likelihood, state["common_input"]
        # The chance of these two depends only on their sum of pairs, which the move keeps.
        one = rng.choice(common)
        if (slot := rng.integers(self.alike.sum(axis=1).max())) >= self.alike[one].sum():
            return False
        kinds = np.array([one, np.flatnonzero(self.alike[one])[slot]])
        members = np.flatnonzero(np.isin(common, kinds))
        centred = peakless[members] - given.means[kinds, None]
        squares = np.sum(centred @ given.precision[kinds] * centred, axis=2)
        logs = (
            -squares / (2 * DISPERSIONS[state["dispersion"][members]])
            - given.half_log_det[kinds, None]
        )

        def logit_beta(shapes: Floats) -> float:
            draws = np.log(rng.standard_gamma(shapes + 1)) - rng.exponential(size=2) / shapes
            return draws[0] - draws[1]

        def mixture(x: float) -> float:
            return np.logaddexp(logs[0] + log_expit(x), logs[1] + log_expit(-x)).sum()

        weight = priors["common_input"][kinds]
        x = logit_beta(weight + np.sum(common == kinds[:, None], axis=1))
        if rng.random() < 0.5:
            proposed, ratio = logit_beta(weight), 0.0
        else:
            proposed = x + 2 * rng.standard_normal()
            ratio = weight @ (log_expit([proposed, -proposed]) - log_expit([x, -x]))
        if rng.exponential() > mixture(x) - mixture(proposed) - ratio:
            x = proposed
        drawn = np.where(rng.logistic(size=members.size) < x + logs[0] - logs[1], *kinds)
        moved, common[members] = (drawn != common[members]).any(), drawn
        return bool(moved)

    def log_odds(self, state: Point, priors: Point) -> Floats:
        """By sign, source and target, the log odds of a peak against none, given all else."""
        return weigh_peaks(self.likelihood, self._chain(state, priors))

    def log_likelihood(self, state: Point) -> float:
        given = self.likelihood
        residuals = given.residuals[:, 0] - self.library.peaks(state["peak_shape"], state["height"])
        variance = DISPERSIONS[state["dispersion"]]
        common = state["common_input"]
        rows = zip(common, residuals - given.means[common], strict=True)
        squares = np.array([_square(given.precision[kind], row) for kind, row in rows])
        constant = (
            residuals.shape[1] / 2 * np.log(2 * np.pi * variance) + given.half_log_det[common]
        )
        return -np.sum(squares / (2 * variance) + constant)

    def common_input(self, state: Point) -> Floats:
        """By pair and bin, the conditional mean of what common input adds."""
        given, common = self.likelihood, state["common_input"]
        curve = given.residuals[:, 0] - self.library.peaks(state["peak_shape"], state["height"])
        for kind in np.unique(common):
            curve[common == kind] -= (curve[common == kind] - given.means[kind]) @ given.precision[
                kind
            ]
        return curve

    def terms(self, state: Point) -> dict[str, LogLikelihood]:
        """The log prior of each variable but `peak`, as a function of its parameters."""
        present = np.nonzero(state["peak"])

        def height(mu: Floats, sigma: Floats) -> Floats:
            z = (state["height"][present] - mu) / sigma
            return -(z**2 + np.log(2 * np.pi)) / 2 - np.log(sigma) - log_ndtr(mu / sigma)

        def urn(counts: NDArray) -> LogLikelihood:
            return lambda weight: (
                np.sum(log_rising(weight, counts) + 0 * np.log(weight))
                - log_rising(weight.sum(), counts.sum())
            )

        terms = {name: urn(counts) for name, counts in self._counts(state).items()}
        return terms | {"height": summed_terms(height, state["peak"].shape, present)}

    def scattered_state(self, priors: Point, peak: NDArray, rng: np.random.Generator) -> Point:
        """Some state with these peaks."""
        for name, size in self.sizes.items():
            if priors[name].shape != (size,):
                raise UnsupportedEdit(f"'{name}' needs {size} concentrations, one for each kind.")
        pairs = self.likelihood.first.size
        return {
            "peak": peak,
            "peak_shape": rng.integers(self.sizes["peak_shape"], size=peak.shape) * peak,
            "height": rng.lognormal(size=peak.shape) * peak,
            **{name: rng.integers(self.sizes[name], size=pairs) for name in URNS[1:]},
        }

    def _counts(self, state: Point) -> dict[str, NDArray]:
        drawn = state | {"peak_shape": state["peak_shape"][state["peak"] > 0]}
        return {name: np.bincount(drawn[name], minlength=n) for name, n in self.sizes.items()}

    def _chain(self, state: Point, priors: Mapping[str, Floats]) -> Chain:
        """`priors["chance"]` is each peak's probability under --require and --forbid."""
        mu, sigma = (np.full(state["peak"].shape, p) for p in priors["height"])
        variables = (state[name] for name in ("peak", "peak_shape", "height", *URNS[1:]))
        urns = (priors[name] + counts for name, counts in self._counts(state).items())
        return Chain(
            *variables,
            priors["chance"],
            mu,
            sigma,
            *urns,
            *np.zeros((2, self.library.means.shape[1])),
        )  # type: ignore[call-arg]


@compiled(error_model="numpy")
def sweep(
    given: Likelihood, chain: Chain, visits: NDArray, tries: int, rng: np.random.Generator
) -> NDArray:
    """Visit the pairs. Returns the tries and acceptances of the first two `MOVES`."""
    tally, work = np.zeros((2, 2), np.int64), np.zeros((3, len(given.shapes) + 1))
    for p in range(visits.size):
        i, j = given.first[p], given.second[p]
        if not (chain.peak[i, j] or chain.peak[j, i] or rng.random() < visits[p]):
            continue
        tally[1, 0] += tries
        tally[1, 1] += _draw_common_input(given, chain, p, tries, rng)
        way = int(rng.random() < 0.5)
        if rng.random() < 0.5:
            tally[0, 0] += 1
            tally[0, 1] += _jump(given, chain, p, way, visits[p], work, rng)
        else:
            for turn in (way, 1 - way):
                _place(given, chain, p, turn, -1, 0.0)
                _weigh(given, chain, p, turn, visits[p], work)
                _draw_peak(given, chain, p, turn, work, rng)
    return tally


@compiled(error_model="numpy")
def weigh_peaks(given: Likelihood, chain: Chain) -> NDArray:
    """The log odds of a raising and of a lowering peak against none. `chain` ends as it began."""
    n, raising = len(chain.peak), given.norm.shape[1]
    odds, work = np.full((2, n, n), -np.inf), np.zeros((3, len(given.shapes) + 1))
    for p in range(given.first.size):
        for way in range(2):
            i, j = _ends(given, p, way)
            shape, height = _place(given, chain, p, way, -1, 0.0)
            total = _weigh(given, chain, p, way, 1.0, work) - log(1 - chain.chance[i, j])
            for sign, weight in enumerate((work[0, :raising], work[0, raising:-1])):
                share = weight.sum() / work[0].sum()
                odds[sign, i, j] = log(share) + total if share else -np.inf
            _place(given, chain, p, way, shape, height)
    return odds


@_inner
def _ends(given: Likelihood, p: int, way: int) -> tuple[int, int]:
    return (given.second[p], given.first[p]) if way else (given.first[p], given.second[p])


@_inner
def _place(
    given: Likelihood, chain: Chain, p: int, way: int, shape: int, height: float
) -> tuple[int, float]:
    """Put a peak of this shape, or none for -1, in one direction. Returns what was there."""
    i, j = _ends(given, p, way)
    before = chain.shape[i, j] if chain.peak[i, j] else -1, chain.height[i, j]
    chain.shape_urn[chain.shape[i, j]] -= chain.peak[i, j]
    chain.peak[i, j], chain.shape[i, j], chain.height[i, j] = shape >= 0, max(shape, 0), height
    chain.shape_urn[chain.shape[i, j]] += chain.peak[i, j]
    return before


@_inner
def _usual(given: Likelihood, p: int, shape: int) -> float:
    by_pair, by_shape = given.by_pair, given.by_shape
    return by_pair[p, 0] * by_shape[0, shape] + by_pair[p, 1] * by_shape[1, shape]


@_inner
def _without_peaks(given: Likelihood, chain: Chain, p: int, way: int) -> None:
    """Fill `left` with the pair's residuals in one direction, less its present peaks."""
    (i, j), left = _ends(given, p, way), chain.left
    forward, backward = chain.shape[i, j], chain.shape[j, i]
    one = chain.height[i, j] * _usual(given, p, forward)
    other = chain.height[j, i] * _usual(given, p, backward)
    for b in range(left.size):
        peaks = one * given.shapes[forward, b] + other * given.shapes[backward, -1 - b]
        left[b] = given.residuals[p, way, b] - peaks


@_inner
def _centre(given: Likelihood, chain: Chain, kind: int, left: NDArray) -> None:
    for b in range(left.size):
        chain.centred[b] = left[b] - given.means[kind, b]


@_vectorised
def _square(precision: NDArray, centred: NDArray) -> float:
    square = 0.0
    for a in range(centred.size):
        row = 0.0
        for b in range(centred.size):
            row += precision[a, b] * centred[b]
        square += row * centred[a]
    return square


@_vectorised
def _total(values: NDArray) -> float:
    total = 0.0
    for k in range(values.size):
        total += values[k]
    return total


@_vectorised
def _project(projected: NDArray, left: NDArray, out: NDArray) -> None:
    for k in range(len(projected)):
        total = 0.0
        for b in range(left.size):
            total += projected[k, b] * left[b]
        out[k] = total


@_vectorised
def _height_posteriors(
    given: Likelihood, p: int, kind: int, variance: float, mu: float, sigma: float, work: NDArray
) -> None:
    """From the projections in row 1: each height's mean over its sd, its mean, and its sd."""
    z, mean, sd, raising = work[0], work[1], work[2], given.norm.shape[1]
    level, structure, norm = given.by_pair[p, 0], given.by_pair[p, 1], given.norm[kind]
    lowering = len(given.shapes) - raising
    for k in range(lowering):
        mean[raising + k] = -mean[k]
    for first, size in ((0, raising), (raising, lowering)):
        for k in range(size):
            usual = level * given.by_shape[0, first + k] + structure * given.by_shape[1, first + k]
            sd[first + k] = 1 / sqrt(usual * usual * norm[k] / variance + 1 / sigma**2)
            z[first + k] = (usual * mean[first + k] / variance + mu / sigma**2) * sd[first + k]
            mean[first + k] = z[first + k] * sd[first + k]


@_inner
def _scaled_erfc(z: float) -> float:
    """exp(z²/2) · erfc(-z/√2), to six digits, from a table or an asymptotic series."""
    if z <= -_TABLED:
        u = 1 / (z * z)
        return sqrt(2 / np.pi) * (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))) / -z
    place = int((z + _TABLED) * _STEPS + 0.5)
    near, value = place / _STEPS - _TABLED, _TABLE[place]
    slope = near * value + sqrt(2 / np.pi)
    return value + (z - near) * (slope + (z - near) / 2 * (value + near * slope))


@_inner
def _weigh(given: Likelihood, chain: Chain, p: int, way: int, visit: float, work: NDArray) -> float:
    """The conditional of one direction, which must hold no peak: Σ prior · Bayes factor, in logs.

    `work` receives the weight of each shape and then of none, and the mean and the standard
    deviation of each shape's height before it is truncated. `visit` weighs a pair with no peak.
    """
    (i, j), kind, size = _ends(given, p, way), chain.common[p], len(given.shapes)
    weight, mean, sd = work[0], work[1], work[2]
    _without_peaks(given, chain, p, way)
    _centre(given, chain, kind, chain.left)
    _project(given.projected[kind], chain.centred, mean)
    variance = given.dispersions[chain.dispersion[p]]
    mu, sigma, chance = chain.mu[i, j], chain.sigma[i, j], chain.chance[i, j]
    _height_posteriors(given, p, kind, variance, mu, sigma, work)
    top = 0.0
    for k in range(size if chance else 0):
        top = max(top, weight[k])
    # The prior's own square is held in `top` too, or a narrow prior would underflow.
    own = (mu / sigma) ** 2 / 2
    top = max(top * top / 2, own)
    constant = chance / erfc(-mu / sigma / sqrt(2)) / sigma / _total(chain.shape_urn)
    scale = exp(-top)
    for k in range(size):
        z = weight[k]
        if not chance:
            scaled = 0.0
        elif z >= _TABLED:
            scaled = 2 * exp(z * z / 2 - top)
        else:
            scaled = scale * _scaled_erfc(z)
        weight[k] = constant * chain.shape_urn[k] * sd[k] * scaled
    weight[size] = (1 - chance) * exp(own - top) * (1.0 if chain.peak[j, i] else visit)
    return log(_total(weight)) + top - own


@_inner
def _pick(weight: NDArray, rng: np.random.Generator) -> int:
    mark = rng.random() * _total(weight)
    for k in range(weight.size - 1):
        mark -= weight[k]
        if mark < 0:
            return k
    return weight.size - 1


@_inner
def _draw_peak(
    given: Likelihood, chain: Chain, p: int, way: int, work: NDArray, rng: np.random.Generator
) -> None:
    """From the conditional that `_weigh` left in `work`."""
    k = _pick(work[0], rng)
    if k < len(given.shapes):
        _place(given, chain, p, way, k, work[2, k] * _positive_normal(work[1, k] / work[2, k], rng))


@_inner
def _positive_normal(mean: float, rng: np.random.Generator) -> float:
    """A draw from Normal(mean, 1) given that it is positive, by rejection."""
    rate = (sqrt(mean * mean + 4) - mean) / 2
    while True:
        if mean > 0:
            x = mean + rng.standard_normal()
            if x > 0:
                return x
        else:  # An exponential envelope serves the tail.
            x = rng.standard_exponential() / rate
            if rng.standard_exponential() > (x - mean - rate) ** 2 / 2:
                return x


@_inner
def _propose_kind(chain: Chain, rng: np.random.Generator) -> int:
    urn = chain.common_urn
    return int(rng.random() * urn.size) if rng.random() < _EXPLORE else _pick(urn, rng)


@_inner
def _kind_weight(given: Likelihood, chain: Chain, p: int, kind: int, left: NDArray) -> float:
    """A kind's prior over its chance of being proposed, times its likelihood: in logs."""
    urn = chain.common_urn
    prior = urn[kind] / _total(urn)
    variance = given.dispersions[chain.dispersion[p]]
    proposal = _EXPLORE / urn.size + (1 - _EXPLORE) * prior
    _centre(given, chain, kind, left)
    square = _square(given.precision[kind], chain.centred)
    return log(prior / proposal) - square / (2 * variance) - given.half_log_det[kind]


@_inner
def _draw_common_input(
    given: Likelihood, chain: Chain, p: int, tries: int, rng: np.random.Generator
) -> int:
    """Then the dispersion. Returns how many proposals were accepted."""
    _without_peaks(given, chain, p, 0)
    left, kind, accepted = chain.left, chain.common[p], 0
    chain.common_urn[kind] -= 1
    weight = _kind_weight(given, chain, p, kind, left)
    for _ in range(tries):
        proposed = _propose_kind(chain, rng)
        other = _kind_weight(given, chain, p, proposed, left)
        if rng.standard_exponential() > weight - other:
            kind, weight, accepted = proposed, other, accepted + 1
    chain.common[p] = kind
    chain.common_urn[kind] += 1

    urn, scale = chain.dispersion_urn, given.dispersions
    urn[chain.dispersion[p]] -= 1
    _centre(given, chain, kind, left)
    square, best = _square(given.precision[kind], chain.centred), -np.inf
    for k in range(scale.size):  # The Gumbel-max trick.
        score = (
            log(urn[k] / rng.standard_exponential())
            - (square / scale[k] + left.size * log(scale[k])) / 2
        )
        if score > best:
            best, chain.dispersion[p] = score, k
    urn[chain.dispersion[p]] += 1
    return accepted


@_inner
def _jump(
    given: Likelihood,
    chain: Chain,
    p: int,
    way: int,
    visit: float,
    work: NDArray,
    rng: np.random.Generator,
) -> bool:
    """Propose the common input and both peaks together. Returns whether that was accepted."""
    kind, residuals = chain.common[p], given.residuals[p, 0]
    chain.common_urn[kind] -= 1
    last = _place(given, chain, p, 1 - way, -1, 0.0)
    old = _weigh(given, chain, p, 1 - way, visit, work)
    first = _place(given, chain, p, way, -1, 0.0)
    old += _weigh(given, chain, p, way, 1.0, work) + _kind_weight(given, chain, p, kind, residuals)

    chain.common[p] = _propose_kind(chain, rng)
    new = _kind_weight(given, chain, p, chain.common[p], residuals)
    new += _weigh(given, chain, p, way, 1.0, work)
    _draw_peak(given, chain, p, way, work, rng)
    new += _weigh(given, chain, p, 1 - way, visit, work)
    accepted = rng.standard_exponential() > old - new
    if accepted:
        _draw_peak(given, chain, p, 1 - way, work, rng)
    else:
        chain.common[p] = kind
        _place(given, chain, p, way, *first)
        _place(given, chain, p, 1 - way, *last)
    chain.common_urn[chain.common[p]] += 1
    return accepted
