"""The PyMC step method for the rates model."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.step_methods import STEP_METHODS
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import GammaRV
from scipy.special import gammaln, log_expit, logit

from stretto.models.factorials import log_rising
from stretto.models.graph import REQUIRED, EdgesRV, Floats
from stretto.models.rates.distributions import BurstsRV, ResponsesRV, TimedEventsRV
from stretto.models.rates.intensity import TINY, Parameters, weights_of
from stretto.models.rates.stability import cascades
from stretto.models.rates.streams import ECHOES

from ..core.graph_step import GraphStep, summed_terms
from ..core.model_reader import Role, UnsupportedEdit
from ..core.power_scaling import centred_log_gamma
from ..core.slice_sampler import LogLikelihood, Point
from ..core.step import initial_point
from . import kernels, marginal, peaks, reallocation, subcritical
from .design_matrix import design_matrix

_WEIGHTS = ("response", "burst")
_FACTORS = ("level", "base", "gain")
_SETTLING = 5  # draws of warm-up before the first edge is offered
_UNLIKELY = 6.0  # An edge with longer log odds against it is not offered at every draw.
_HYPERPARAMETERS_EVERY = 4  # draws, after warm-up: from afar, a slice may land anywhere.
_MOST_REALLOCATIONS = 8  # of one link in one draw
_ENTRIES_A_PAIR = 200  # What offering an edge costs, besides its entries.


class RateStep(GraphStep):
    """Samples every free variable of a rates model, the graph included.

    `PeakSampler` draws the correlograms' part, if the model has one. For the Hawkes process, a draw
    makes these moves:

    1. Each event is given a cause, in proportion to that cause's part of its rate. Every weight and
       factor is then Gamma (Linderman and Adams 2014), and is drawn after the hyperparameters,
       which see the weights integrated out.
    2. `rescale`: each process's `level` and `base` move against each other, by a Metropolis step
       that only their priors judge.
    3. `birth` and `death`: with the causes summed out, each direct edge is offered either, by the
       reversible jump of `kernels.toggle_edges`.
    4. `reallocation`: a crowded link trades expected events with its target's background.

    In a subcritical model, a change of weights that would leave that region is rejected: one
    link's at a time where it can be, and with the hyperparameters' where it follows from theirs.

    A `response`, `burst`, `level` or `base` with another prior than a Gamma is slice sampled given
    the causes, and the other moves hold it fixed. As in PyTensor, a Gamma's prior is held as its
    shape and its scale.

    Args:
        vars: The variables to sample; by default all. Only hyperparameters may be left out.
        model: The declared model; by default the one in context.
        rng: A seed or a generator.

    Example:
        with fit.model:
            trace = pm.sample(step=RateStep())
    """

    name = "rates"
    variable_type = TimedEventsRV
    roles: ClassVar[dict[str, Role]] = {
        "direct": Role(EdgesRV, "Edges", named=False),
        "response": Role(ResponsesRV, "Responses", {0: "direct"}, any_prior=True, mask="direct"),
        "burst": Role((BurstsRV, GammaRV), "Bursts", any_prior=True),
        **{name: Role(GammaRV, "pm.Gamma", any_prior=True) for name in ("level", "base")},
        "gain": Role(GammaRV, "pm.Gamma"),
        "observed": Role(
            TimedEventsRV,
            "TimedEvents",
            dict(enumerate((*_WEIGHTS, *_FACTORS))),
            named=False,
            observed=True,
        ),
    }
    untraced = ("response", "gain", "height", *peaks.URNS)
    realised = ("gain",)
    counted_moves = (*peaks.MOVES, "rescale", "birth", "death", "reallocation", "subcritical")

    @classmethod
    def roles_in(cls, model: pm.Model) -> dict[str, Role]:
        if "edge" not in model.named_vars:
            raise UnsupportedEdit("'edge' must keep its name: the results are read from it.")
        return cls.roles | (peaks.ROLES if peaks.has_correlograms(model) else {})

    def kernel_inputs(self) -> dict[str, TensorVariable]:
        return super().kernel_inputs() | peaks.urn_inputs(self.reader)

    def prepare(self) -> None:
        self.streams, self.background = streams, background = (
            self.data.streams,
            self.data.background,
        )
        self.peaks = None
        if "correlograms" in self.reader:
            observed, advice = self.data.correlograms.observed, "Change the input instead."
            self.reader.require_observed("correlograms", observed, "the data's own", advice)
            self.peaks = peaks.PeakSampler(self.data.peak_library)
        possible = self.chance(self.hyperparameters.inputs(self.start), "direct") > 0
        self.design = design_matrix(streams, possible | possible.T)
        self.patch, self.height = background.over(streams.document, streams.time)
        self.block_exposure = streams.exposure(background.event_block, background.pieces.blocks)
        self.exposure = self.block_exposure.sum(axis=0)
        self.open = self.data.open
        # Unlikely edges take turns, at a cost below that of the rest of a draw.
        entries = self.design.last - self.design.first
        cost = entries[possible].sum() + _ENTRIES_A_PAIR * (1 + possible.sum())
        self.least_visits = min(1.0, (streams.time.size / 2 + 60_000) / cost)
        # The more of a link's windows hold a cause at a usual event, the more moves it needs.
        filled = entries / np.diff(streams.first).clip(1) - len(ECHOES) * np.eye(streams.processes)
        self.reallocations = (2 * filled).astype(np.int64).clip(2 * possible, _MOST_REALLOCATIONS)
        self.process = self.observed.owner.op
        self._start_subcritical()

    def _start_subcritical(self) -> None:
        """A wide prior's own starting value may sum to more than the model allows."""
        model, burst = self.model, self.reader.expressions.get("burst", self.latent.get("burst"))
        start = self.state_of(self.start)
        if not self.process.allows(self.parameters(start).weight):
            if burst in model.free_RVs and model.rvs_to_initial_values[burst] is None:
                model.set_initval(
                    burst, start["burst"] / 4 / self.data.repeats(start["burst"]).max()
                )
                self.start = initial_point(model)
            if not self.process.allows(self.parameters(self.state_of(self.start)).weight):
                raise UnsupportedEdit(
                    "'burst' and 'response' must start so small that cascades die out: give their "
                    "priors an initval."
                )

    def masked(self, name: str, value: Floats, state: Point) -> Floats:
        return value * self.open * state["direct"][:, :, None] if name == "response" else value

    def advance(self, point: Point) -> tuple[Point, dict[str, Any]]:
        state = self.state_of(point)
        known = self.memory.get("of") is point[self._keys["direct"]]
        rate = self.memory["rate"] if known else self.rates(state)[1]
        point = self._draw_weights(point, state, rate)
        priors = self.hyperparameters.inputs(point)
        (floor, rate), reached = self.rates(state), self._cascades(state)
        if not (self.tune and self.iter_count < min(_SETTLING, self.warm_up // 2)):
            self._offer_edges(state, priors, floor, rate, reached)
        self._reallocate(state, priors, floor, rate, reached)
        if self.peaks:
            tuning = self.iter_count if self.tune else None
            given = priors | {"chance": self.chance(priors, "peak")}
            self.peaks.advance(state, given, self.memory, tuning, self.rng, self.count)
        self.memory |= {"of": state["direct"], "rate": rate}
        if self.tune:  # Warm-up is not kept, so its likelihood is not worth the time.
            return self.finish(point, state, priors, np.full(self.background.pieces.blocks, np.nan))
        return self.finish(point, state, priors, self.by_block(state, priors, rate - floor))

    def edges(self, state: Point) -> NDArray:
        if not self.peaks:
            return state["direct"]
        return state["peak"] * (self.peaks.library.lowers[state["peak_shape"]] | state["direct"])

    def parameters(self, state: Point) -> Parameters:
        weight = weights_of(self.streams, state["response"], state["burst"])
        return Parameters(weight, *(state[name] for name in _FACTORS))

    def background_rates(self, state: Point) -> Floats:
        return kernels.background_rates(*self._background(state))

    def rates(self, state: Point) -> tuple[Floats, Floats]:
        """At each event, the background's rate and the whole."""
        floor = self.background_rates(state)
        rate = floor.copy()
        kernels.add_links(rate, *self._links(state))
        return floor, rate

    def log_likelihood(self, state: Point) -> float:
        weight, level, base, gain = self.parameters(state)
        expected = self._pull(level, base) @ self.background.with_known(gain)
        expected += np.sum(self.exposure * weight.sum(axis=1))
        density = np.log(self.rates(state)[1]).sum() - expected
        return density if self.process.allows(weight) else -np.inf

    def by_block(self, state: Point, priors: Point, linked: Floats) -> Floats:
        """The log likelihood with the gains integrated out. `linked` is the rate from events.

        What events are expected to set off counts in their own block.
        """
        background, (weight, level, base, gain) = self.background, self.parameters(state)
        shape, scale = (np.full(gain.shape, p) for p in priors["gain"])
        expected, blocks = self._pull(level, base), background.pieces.blocks
        exposed = expected[: gain.size] * scale
        expected[: gain.size] = shape * np.log1p(exposed)
        over = self.streams.first, self.streams.document, self.patch, self.height, background.driver
        gains = shape, scale / (1 + exposed)
        return (
            marginal.log_rates(linked, background.event_block, blocks, *gains, *over, level, base)
            - np.bincount(background.block, expected, blocks)
            - np.einsum("kib,ib->k", self.block_exposure, weight.sum(axis=1))
        )

    def log_priors(self, state: Point, priors: Point) -> dict[str, float]:
        return self._log_priors(state, priors, _log_gamma, (*_WEIGHTS, *_FACTORS))

    def reported_priors(self, state: Point, priors: Point) -> dict[str, float]:
        return self._log_priors(state, priors, centred_log_gamma, self.scaled_priors)

    def _log_priors(self, state: Point, priors: Point, gamma: Any, names: Any) -> dict[str, float]:
        terms = {**self._peak_terms(state), "direct": self.edge_terms(state["direct"])}
        logs = {name: term(priors[name]).sum() for name, term in terms.items()}
        for name in (name for name in names if name in self.latent and name not in terms):
            where = self._live(state["direct"]) if name == "response" else ...
            prior = (np.broadcast_to(p, state[name].shape)[where] for p in priors[name])
            logs[name] = gamma(state[name][where], *prior).sum()
        return logs

    def _kernel_terms(self, point: Point) -> dict[str, float]:
        terms = super()._kernel_terms(point)
        if self.peaks:
            terms["correlograms"] = self.peaks.log_likelihood(self.state_of(point))
        return terms

    def scattered_state(self, priors: Point, rng: np.random.Generator) -> Point:
        def some(role: str) -> NDArray:
            chance = self.chance(priors, role)
            raised = np.where(chance > 0, np.maximum(chance, 1 / len(chance)), 0)
            return (rng.random(chance.shape) < raised).astype(np.int8)

        edge, streams = some("direct"), self.streams
        sizes = streams.own_windows.size, streams.spans.size, self.background.drivers
        shapes = dict(zip(("burst", "level", "base"), sizes, strict=True))
        state = {name: rng.lognormal(-2, 1, (len(edge), size)) for name, size in shapes.items()}
        state["base"] *= self.data.even_split
        response = rng.lognormal(-4, 1, self.open.shape) * self.open * edge[:, :, None]
        gain = rng.lognormal(0, 0.1, self.data.knots.size)
        state |= self.peaks.scattered_state(priors, some("peak"), rng) if self.peaks else {}
        state |= {"direct": edge, "response": response, "gain": gain}
        while not self.process.allows(self.parameters(state).weight):
            state |= {name: state[name] / 2 for name in _WEIGHTS}
        return state

    def evidence(self, point: Point) -> Floats:
        state, priors = self.state_of(point), self.hyperparameters.inputs(point)
        required, chance = self.data.rules == REQUIRED, self.chance(priors, "direct")
        odds = np.where(required, 0.0, logit(chance))
        pairs = np.argwhere(np.isfinite(odds))
        odds[tuple(pairs.T)] = self._toggle(state, priors, *self.rates(state), pairs, odds)
        if not self.peaks:
            return odds
        even = np.where(required, 0.5, self.chance(priors, "peak"))
        raises, lowers = self.peaks.log_odds(state, priors | {"chance": even})
        # A pair that is no candidate is ranked by its correlogram alone.
        odds = np.where(self.data.candidates, odds, 0.0)
        against = np.logaddexp(0, np.where(odds < np.inf, raises, 0) + log_expit(-odds))
        return np.logaddexp(lowers, np.where(odds > -np.inf, raises, 0) + log_expit(odds)) - against

    def _peak_terms(self, state: Point) -> dict[str, LogLikelihood]:
        if not self.peaks:
            return {}
        return {"peak": self.edge_terms(state["peak"]), **self.peaks.terms(state)}

    def _draw_weights(self, point: Point, state: Point, rate: Floats) -> Point:
        """Given a cause for each event: the hyperparameters, and then `state` but for its edges."""
        rng, streams, live = self.rng, self.streams, self._live(state["direct"])
        mark, links = rate * rng.random(rate.size), self._links(state)
        children = np.zeros(streams.open.shape)
        children[tuple(links[1].T)] = kernels.credit_links(mark, *links)
        by_gain, by_level, by_base = kernels.credit_background(mark, *self._background(state))
        own = np.arange(streams.processes)[:, None]
        counts = {
            "response": children[live],
            "burst": children[own, own, streams.own_windows],
            "level": by_level,
            "base": by_base,
            "gain": by_gain[: self.data.knots.size],
        }

        for name in self.reader.expressions:
            point = self._slice(point, state, name, counts.pop(name), live)
        # The factors multiply, so only one at a time can be integrated out. It is drawn first.
        first, *others = rng.permutation([name for name in _FACTORS if name in counts])
        weights = [name for name in _WEIGHTS if name in counts]
        exposures = {name: self._exposure(name, state, live) for name in (*weights, first)}

        def drawn(name: str, priors: Point) -> Floats:
            where, value = live if name == "response" else ..., state[name].copy()
            alpha, scale = (np.broadcast_to(p, value.shape)[where] for p in priors[name])
            exposure = self._exposure(name, state, live) if name in others else exposures[name]
            value[where] = np.maximum(
                rng.gamma(alpha + counts[name], 1 / (1 / scale + exposure)), TINY
            )
            return value

        priors = self.hyperparameters.inputs(point)
        if self.tune or self.iter_count % _HYPERPARAMETERS_EVERY == 0:
            terms = {"direct": self.edge_terms(state["direct"]), **self._peak_terms(state)}
            for name, count in counts.items():
                term = partial(_log_gamma, state[name])
                if name in exposures:
                    term = partial(_log_negative_binomial, count, exposures[name])
                where = live if name == "response" else ...
                terms[name] = summed_terms(term, state[name].shape, where)
            # Without the restriction this is reversible, so it is a proposal under it.
            moved = self.hyperparameters.update(point, terms, rng)
            after = self.hyperparameters.inputs(moved)
            offered = {n: drawn(n, after) for n in weights if np.any(after[n] != priors[n])}
            if self._allowed(state | offered):
                point, priors = moved, after
                state |= offered

        offered = state | {name: drawn(name, priors) for name in weights}
        change = self.parameters(offered).weight - self.parameters(state).weight
        change = change[tuple(links[1].T)] @ streams.fan_out
        source, target = links[1][subcritical.in_turn(self._cascades(state), links[1], change)].T
        self.count("subcritical", change.size, source.size)
        own = target[source == target]
        state["response"][source, target] = offered["response"][source, target]
        state["burst"][own] = offered["burst"][own]
        for name in (first, *others):
            state[name] = drawn(name, priors)
        if {"level", "base"} <= set(counts):
            self._rescale(state, priors)
        return point

    def _slice(
        self, point: Point, state: Point, name: str, count: Floats, live: tuple[NDArray, ...]
    ) -> Point:
        """Update a variable that has no conjugate prior, given its events."""
        exposure = self._exposure(name, state, live)
        if name == "response":
            by_cell = np.zeros((2, *self.open.shape))
            by_cell[0][live], by_cell[1][live] = count, exposure
            count, exposure = by_cell
        term = partial(_log_poisson, count, exposure)
        allows = self._allowed if name in _WEIGHTS else None
        return self.update_nonconjugate(point, state, name, term, allows)

    def _allowed(self, state: Point) -> bool:
        self.count("subcritical", 1, allowed := self.process.allows(self.parameters(state).weight))
        return allowed

    def _cascades(self, state: Point) -> Floats:
        """As `subcritical` takes them."""
        if not self.process.subcritical:
            return np.zeros((0, 0))
        return cascades(self.streams, self.parameters(state).weight)

    def _rescale(self, state: Point, priors: Point) -> None:
        """A Metropolis move along the ridge on which their product, and so the rate, is fixed."""
        level, base = state["level"], state["base"]
        step = self.rng.normal(size=(len(level), 1)) * 10 ** self.rng.uniform(-1.5, 0)
        ratio = np.zeros(len(level))
        for name, change in (("level", step), ("base", -step)):
            alpha, scale = priors[name]
            ratio += np.sum(alpha * change - state[name] * np.expm1(change) / scale, axis=1)
        factor = np.exp(step * (self.rng.exponential(size=ratio.size) > -ratio)[:, None])
        self.count("rescale", factor.size, np.sum(factor != 1))
        level *= factor
        base /= factor

    def _reallocate(
        self, state: Point, priors: Point, floor: Floats, rate: Floats, reached: Floats
    ) -> None:
        streams, (design, links, weight, widths) = self.streams, self._links(state)
        links = links.repeat(self.reallocations[tuple(links.T)], axis=0)
        for name, other in zip(_WEIGHTS, (np.equal, np.not_equal), strict=True):
            if name not in self.latent:
                links, priors = links[other(*links.T)], priors | {name: np.ones(2)}
        if not len(links) or "base" not in self.latent:
            return
        source, target = links.T
        own, prior = source == target, np.zeros((2, len(links), widths.size))
        for rows, edges, bursts in zip(prior, priors["response"], priors["burst"], strict=True):
            edges = np.broadcast_to(edges, self.open.shape)[source[~own], target[~own]]
            rows[~own, : streams.edge_windows] = edges
            bursts = np.broadcast_to(bursts, state["burst"].shape)[target[own]]
            rows[np.ix_(own, streams.own_windows)] = bursts
        is_open = streams.open[source, target]
        is_open[~own, : streams.edge_windows] = self.open[source[~own], target[~own]]
        alpha, beta = prior[0] * is_open, 1 / np.where(is_open, prior[1], np.inf)
        base, shape, scale = np.broadcast_arrays(state["base"], *priors["base"])
        expected = base * self._exposure("base", state, ())
        background = np.column_stack([x.sum(axis=1) for x in (expected, shape, base / scale)])
        given = alpha, beta, self.exposure, widths, background, streams.fan_out, reached, self.rng
        factor, accepted = reallocation.reallocate(
            rate, floor, streams.first, design, links, weight, *given
        )
        self.count("reallocation", len(links), accepted)
        state["base"] *= factor[:, None]
        state["response"][source[~own], target[~own]] = weight[
            source[~own], target[~own], : streams.edge_windows
        ]
        state["burst"][target[own]] = weight[target[own], target[own]][:, streams.own_windows]

    def _exposure(self, name: str, state: Point, live: tuple[NDArray, ...]) -> Floats:
        """How many events a variable would account for if it were 1."""
        if name == "response":
            return self.exposure[live[0], live[2]]
        if name == "burst":
            return self.exposure[:, self.streams.own_windows]
        if name == "gain":
            return self._pull(state["level"], state["base"])[: self.data.knots.size]
        areas = self.background.exposure(state["gain"])
        return state["level"] @ areas if name == "base" else state["base"] @ areas.T

    def _pull(self, level: Floats, base: Floats) -> Floats:
        """How many events each patch would give at a gain of 1."""
        background = self.background
        return (level.T @ base).ravel()[background.cell] * background.area

    def _offer_edges(
        self, state: Point, priors: Point, floor: Floats, rate: Floats, reached: Floats
    ) -> None:
        """How often a birth is offered is learned in warm-up, and then fixed.

        Death is always offered, so the odds of a birth are raised by as much as it is rarer.
        """
        review = "visits" not in self.memory or (self.tune and self.iter_count % 30 == 0)
        odds = logit(self.chance(priors, "direct"))
        visits = np.ones(odds.shape) if review else self.memory["visits"]
        offered = np.isfinite(odds) & (
            (self.rng.random(odds.shape) < visits) | (state["direct"] > 0)
        )
        pairs, raised = self.rng.permutation(np.argwhere(offered)), -np.log(visits)
        before = state["direct"][tuple(pairs.T)] > 0
        ratios = self._toggle(state, priors, floor, rate, pairs, odds + raised, reached)
        after = state["direct"][tuple(pairs.T)] > 0
        self.count("birth", np.sum(~before), np.sum(after & ~before))
        self.count("death", np.sum(before), np.sum(before & ~after))
        if review:
            visits = self.memory["visits"] = np.full(odds.shape, self.least_visits)
        if review or self.tune:
            visits[tuple(pairs[ratios - raised[tuple(pairs.T)] > -_UNLIKELY].T)] = 1.0

    def _toggle(
        self,
        state: Point,
        priors: Point,
        floor: Floats,
        rate: Floats,
        pairs: NDArray,
        odds: Floats,
        reached: Floats | None = None,
    ) -> Floats:
        """The edges move only if the cascades are given."""
        pairs, weight = np.ascontiguousarray(pairs), self.parameters(state).weight
        where, fixed, gamma = tuple(pairs.T), np.zeros((0, 0)), priors["response"]
        if "response" not in self.latent:
            fixed, gamma = (priors["response"] * self.open)[where], np.ones(2)
        alpha, scale = (np.broadcast_to(p, self.open.shape)[where] for p in gamma)
        prior = odds, alpha * self.open[where], np.ascontiguousarray(1 / scale)
        limits = (np.zeros((0, 0)), False) if reached is None else (reached, True)
        given = self.exposure, self.streams.widths, fixed, self.streams.fan_out, *limits, self.rng
        edges = pairs, state["direct"], weight
        ratios = kernels.toggle_edges(rate, floor, self.design, *edges, *prior, *given)
        state["response"][where] = weight[where][:, : self.streams.edge_windows]
        return ratios

    def _live(self, edge: NDArray) -> tuple[NDArray, ...]:
        source, target = np.nonzero(edge)
        link, window = np.nonzero(self.open[source, target])
        return source[link], target[link], window

    def _links(self, state: Point) -> tuple[Any, ...]:
        links = np.ascontiguousarray(np.argwhere(state["direct"] + np.eye(self.streams.processes)))
        return self.design, links, self.parameters(state).weight, self.streams.widths

    def _background(self, state: Point) -> tuple[Any, ...]:
        over = self.streams.first, self.streams.document, self.patch, self.height
        gain = self.background.with_known(state["gain"])
        return *over, self.background.driver, gain, state["level"], state["base"]


def _log_gamma(value: Floats, alpha: Floats, scale: Floats) -> Floats:
    return (alpha - 1) * np.log(value) - value / scale - alpha * np.log(scale) - gammaln(alpha)


def _log_poisson(count: Floats, exposure: Floats, value: Floats) -> Floats:
    return count * np.log(value) - exposure * value


def _log_negative_binomial(count: Floats, exposure: Floats, alpha: Floats, scale: Floats) -> Floats:
    """The Poisson likelihood with its Gamma weight integrated out."""
    rising = log_rising(alpha, count) + np.where(alpha > 0, 0.0, -np.inf)
    return rising + count * np.log(scale) - (alpha + count) * np.log1p(exposure * scale)


STEP_METHODS.append(RateStep)
