"""The step method for the Neyman-Scott process."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable

from stretto.models.motifs import MotifData
from stretto.models.motifs.neyman_scott.distributions import RecordingRV

from ..core.logp_check import STATES, check_logp, dispersed
from ..core.model_reader import UnsupportedEdit, parents_among
from ..core.motif_step import REPAIRED_SHARE, MotifStep, OutOfSlots, require_in_range
from ..core.slice_sampler import Hyperparameters, Point
from ..core.step import initial_point
from ..init import settings
from ..init.matching import Sketch
from ..init.proposals import pursue
from ..init.search import search
from . import log_priors
from .arrays import COUNTED
from .chain import MOVES, NeymanScottChain, Update
from .declaration import NeymanScottDeclaration
from .density import CollapsedDensity, log_occurrences
from .log_likelihood import BlockLikelihood
from .logp_check import kernel_terms, scatter
from .moves import joint_shift
from .nonconjugate import OF_MOTIFS, VALUE_OF, likelihood_of, write_values
from .outcomes import Outcomes
from .points import PointCodec
from .snapshots import NeymanScottSnapshots
from .state import SPARE_SLOTS, Layout, NeymanScottState
from .warm_start import NeymanScottTrial, weed

SEARCHED = "searched"  # A first point with this key needs no search.
FIRST_ECHO = 0.02
# A draw's fixed cost, in cells. Weak occurrences are the slowest to mix, so on few events it pays
# to spend as much again on births and deaths.
DRAW_COST = 100_000


class NeymanScottStep(MotifStep):
    """Sample the Neyman-Scott process: motifs, occurrences, background and hyperparameters.

    A sweep first changes the occurrences, the bursts and the tables by Metropolis-Hastings moves,
    with each event's owner summed out. It then draws the owners, and given them the tables, the
    sizes and the background. The last sweep of a draw also updates the hazards and the effects, and
    slice samples the hyperparameters with tables, words and drift integrated out. Each file in
    `moves/` gives its move's proposal and ratio, and `nonconjugate.py` the update for a
    variable with any other prior.

    The first draw of warm-up searches for the motifs, with `samplers/init`. The first half of
    warm-up also drops occurrences that only stand in for bursts. Neither is an exact move.

    The arguments are those of `MotifStep`.

    Example:
        with motif_model(data):
            trace = pm.sample(100, tune=50, step=NeymanScottStep(sweeps=2), var_names=["alpha"])
    """

    observes = RecordingRV
    counted_moves = COUNTED
    stats_dtypes_shapes = MotifStep.stats_dtypes_shapes | {
        name: (float, []) for name in ("motif_share", "echo_share", "burst_share")
    }

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        model: pm.Model | None = None,
        moves: Sequence[Any] = MOVES,
        sweeps: int = 4,
        repair: bool = True,
        draw_phi: bool = True,
        initial_point: Point | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        blocked: bool = True,
        rng: Any = None,
    ) -> None:
        model = pm.modelcontext(model)
        others = self.left_to_others(model, vars)
        self.declared = declared = NeymanScottDeclaration(model, others)
        self.moves = moves
        if not set(self.moves) <= set(MOVES):
            raise UnsupportedEdit(
                f"These moves are for Eqs. 1-8 alone, and '{declared.events.name}' has further "
                "parts. Leave out --paper, or --model."
            )
        self.sweeps, self.repair, self.compact, self.describes = sweeps, repair, False, False
        self.data, self.latent, self.events = declared.data, declared.latent, declared.events
        given = [declared.variables["occurrences"]] if declared.outcomes else []
        apart = [VALUE_OF + role for role in declared.nonconjugate]
        self.hyperparameters = Hyperparameters(
            model, [*declared.latent, declared.events], declared.inputs, others, given, apart=apart
        )
        arguments = self.hyperparameters.value_vars
        self.outcomes = Outcomes(model, declared.outcomes, arguments) if given else None
        self.layout, self.points = Layout(declared.geometry), PointCodec(model, declared)
        self._chain: NeymanScottChain | None = None
        self.claim(model, declared.latent, others, rng)
        self._start_subcritical()
        self._check_logp()

    def _start_subcritical(self) -> None:
        """A wide prior's own starting value may sum to more than the model allows."""
        echo = self.declared.inputs.get(VALUE_OF + "echo")
        if echo in self.model.free_RVs and self.model.rvs_to_initial_values[echo] is None:
            start = self.hyperparameters.inputs(initial_point(self.model))[VALUE_OF + "echo"]
            if (summed := start.sum(axis=1).max()) >= self.layout.geometry.most_echoes:
                self.model.set_initval(echo, start / (2 * summed))

    def _check_logp(self) -> None:
        """Of PyMC's logp with the kernels' terms, in a few scattered states."""
        rng, points, terms = np.random.default_rng(0), [], []
        names = {role: rv.name for role, rv in self.declared.variables.items()}
        names["events"] = self.declared.events.name
        moved = self.hyperparameters.value_vars[: len(self.hyperparameters.rvs)]
        for turn in range(STATES - 1):
            point = dispersed(self._read(self.start), moved * turn, rng)
            if not turn:
                require_in_range(self.events, self.hyperparameters.inputs(point))
                if why := self._out_of_range(point):
                    raise UnsupportedEdit(f"{why}: change its prior, or give it an initval.")
            elif not np.isfinite(self.hyperparameters.log_prior(point)) or self._out_of_range(
                point
            ):
                continue
            scatter(chain := self._empty_chain(self.layout, point, rng))
            values = self.points.filled(self.points.of(chain.state), chain.inputs, rng)
            points.append(point | self.points.point(values))
            own = kernel_terms(chain, {role: values[role] for role in self.declared.variables})
            terms.append({names[role]: term for role, term in own.items()})
            if self.outcomes:
                self.outcomes.refuse_other_readings(points[-1], rng)
        by_point = dict(zip(map(id, points), terms, strict=True))
        check_logp(self.model, points, lambda point: by_point[id(point)])

    def _out_of_range(self, point: Point) -> str:
        """Which nonconjugate variable has no density at this point, if any."""
        inputs = self.hyperparameters.inputs(point)
        for role in self.declared.nonconjugate:
            value = inputs[VALUE_OF + role]
            if not np.all(np.isfinite(value) & ((value > 0) | (role == "effect"))):
                return f"'{role}' must start finite" + " and above 0" * (role != "effect")
        echo = inputs.get(VALUE_OF + "echo", np.zeros((1, 1)))
        if echo.sum(axis=1).max() >= self.layout.geometry.most_echoes:
            return "'echo' must start with a sum under 1 for each word"
        return ""

    def serve_fit(self, data: MotifData) -> NeymanScottSnapshots:
        self.describes = True
        self.compact = not parents_among(self.model.deterministics, self.points.of_any_size)
        return NeymanScottSnapshots(self)

    def inputs_for_fold_in(self, point: Point) -> dict[str, TensorVariable]:
        # An alpha that differs by document says nothing of a new one.
        names = (
            ["share"] if np.ptp(self.hyperparameters.inputs(point)["alpha"]) else ["alpha", "share"]
        )
        return {name: self.declared.inputs[name] for name in names if name in self.declared.inputs}

    @property
    def scaled_priors(self) -> dict[str, str]:
        variables = self.declared.variables.items()
        return {role: rv.name for role, rv in variables if role in log_priors.ROLES}

    @cached_property
    def _blocks(self) -> BlockLikelihood:
        return BlockLikelihood(self.layout)

    @property
    def state(self) -> NeymanScottState:
        """That of the latest draw, with the owners that the point lacks."""
        return self.memory["state"]

    def advance(self, point: Point) -> tuple[Point, dict[str, Any]]:
        point = dict(point)
        searched, chain = point.pop(SEARCHED, False), self._chain_at(point)
        self._chain = chain
        if self.tune and self.repair and self.iter_count < REPAIRED_SHARE * self.warm_up:
            if not (self.iter_count or searched or chain.state.occurrences.n[0]):
                chain = self._search(point)
            weed(chain)
        state, update = chain.state, self.updater(point, self.rng)
        if outcomes := self.outcomes:  # The factors may tell the slots apart, so all take part.
            state.make_room(slots=self.data.slots - SPARE_SLOTS - state.slots.size)
            chain.outcome = lambda now: outcomes.logp(point, now.rows())
        state.rates.moved[:] = 0
        chain.least_cells = DRAW_COST / self.sweeps
        chain.advance(self.sweeps, update)
        for move, (tries, accepted) in zip(COUNTED, state.rates.moved, strict=True):
            self.count(move, tries, accepted)

        return self._point(chain, point), self._statistics(chain, point)

    def _point(self, chain: NeymanScottChain, point: Point) -> Point:
        state = chain.state
        room = max(state.slots, default=0) < self.data.slots
        by_slot = self.outcomes or set(OF_MOTIFS) & set(self.declared.nonconjugate)
        if not ((self.compact and not by_slot) or (room and self.points.hold(state))):
            raise OutOfSlots(
                f"The posterior needs more than {self.data.slots} motifs at once: raise `slots`."
            )
        values = self.points.of(state)
        if not self.compact:
            values = self.points.filled(values, chain.inputs, self.rng)
        self.memory["last"] = point | self.points.point(values)
        return dict(self.memory["last"])

    def _statistics(self, chain: NeymanScottChain, point: Point) -> dict[str, Any]:
        state, n = chain.state, self.layout.n_events
        log_joint = chain.log_likelihood() - self.layout.log_factorials + log_occurrences(state)
        statistics = {
            "log_joint": log_joint + self.hyperparameters.log_prior(point),
            "n_motifs": state.slots.size,
            "n_occurrences": int(state.occurrences.n[0]),
            "motif_share": state.occurrences.events[: state.occurrences.n[0]].sum() / n,
            "echo_share": state.background.echo_counts.sum() / n,
            "burst_share": state.bursts.events[: state.bursts.n[0]].sum() / n,
        }
        if self.describes and not self.tune:
            statistics["by_slot"] = state.describe_slots(self.data.slots)
            statistics["by_block"] = self._blocks.log_likelihood(state).astype(np.float32)
            logs = [log_priors.log_prior(chain, role) for role in self.scaled_priors]
            statistics["log_prior"] = np.array(logs)
        return statistics

    def _search(self, point: Point) -> NeymanScottChain:
        """Return a chain with the motifs that a search finds, and update the point to match."""
        total, rng = self.layout.n_events, self.rng
        if (n := max(settings.SEGMENT_EVENTS, total // 16)) < total:
            segment = self.data.segment(rng.integers(total - n + 1), n)
            found = search(self.trial(segment, point, rng), rng).motifs().values()
            sketches = [
                one.sketch._replace(occurrences=one.sketch.occurrences * total / n) for one in found
            ]
            best = self.trial(self.layout, point, rng).changed((), sketches)
        else:
            best = search(self.trial(self.layout, point, rng), rng)
        point |= best.point
        best.chain.moves = self.moves
        self._chain, self.memory["state"] = best.chain, best.chain.state
        return best.chain

    def searched_point(self, rng: np.random.Generator) -> Point:
        """Search for motifs as warm-up would, and return a point from which a chain can begin."""
        self.setup_chain(rng, 0, 0)
        point = dict(self.start)
        return self._point(self._search(point), point) | {SEARCHED: np.array(True)}

    def load_kernels(self) -> None:
        """Compile or load every kernel, on a few events, so that forked workers inherit them."""
        rng = np.random.default_rng(0)
        trial = self.trial(self.data.segment(0, 100), dict(self.start), rng)
        chain = trial.changed((), [Sketch(np.full(self.data.shape, 1 / self.data.length), 2)]).chain
        scatter(chain)
        chain.moves = self.moves
        chain.advance(1)
        chain.state.roots()
        joint_shift.shift_motif(chain.state.arrays, 0)
        log_occurrences(chain.state)

    def trial(
        self, events: Layout | MotifData, point: Point, rng: np.random.Generator
    ) -> NeymanScottTrial:
        """Fit the background alone, to the model's events or any with its words and documents."""
        if isinstance(events, MotifData):
            events = Layout(replace(self.layout.geometry, data=replace(events, covariates=None)))
        point = self._read(point)
        return NeymanScottTrial(
            self._empty_chain(events, point, rng), point, partial(self.updater, rng=rng)
        )

    def propose(self, data: MotifData, rng: np.random.Generator) -> NDArray:
        residual = self.trial(data, dict(self.start), rng).residual()
        return np.array(
            [one.sketch.table * one.sketch.occurrences for one in pursue(residual, rng)]
        )

    def _empty_chain(
        self, events: Layout, point: Point, rng: np.random.Generator
    ) -> NeymanScottChain:
        state = NeymanScottState(events)
        state.seed(rng)
        state.background.echo[:] = FIRST_ECHO * events.geometry.echoes
        state.background.burst_size[:] = self.declared.fixed.get("burst_size", 1.0)
        return NeymanScottChain(state, self.hyperparameters.inputs(point), rng)

    def _read(self, point: Point, state: NeymanScottState | None = None) -> Point:
        """The point with the state's occurrences, or with none, for the factors that read them."""
        if not self.outcomes:
            return point
        rows = state.rows() if state else np.zeros((0, 5))
        return point | {self.hyperparameters.value_vars[-1].name: rows}

    @staticmethod
    def usual_sweeps(n_events: int) -> int:
        """Among few events a sweep costs less than the rest of a draw, so they get more."""
        return int(np.clip(round(20_000 / n_events), 1, 4))

    def updater(self, point: Point, rng: np.random.Generator) -> Update:
        """Return the function that draws this point's hyperparameters, in place."""

        def update(density: CollapsedDensity) -> Point:
            state, slicer = density.state, self.hyperparameters
            for role in self.declared.nonconjugate:
                term = likelihood_of(role, state, slicer.inputs(point)["alpha"])
                point.update(
                    slicer.update_apart(self._read(point, state), VALUE_OF + role, term, rng)
                )
                write_values(state, slicer.inputs(point))
            if "effect" in self.declared.nonconjugate:
                density.starts = state.start_statistics()
            terms = density.terms
            if self._hazard_prior_is_fixed:
                terms["alpha"] = density.alpha_without_hazards
            point.update(slicer.update(self._read(point, state), terms, rng))
            return slicer.inputs(point)

        return update

    @cached_property
    def _hazard_prior_is_fixed(self) -> bool:
        prior = self.declared.inputs.get("hazard")
        return prior is not None and not parents_among([prior], self.model.free_RVs)

    def _chain_at(self, point: Point) -> NeymanScottChain:
        last = self.memory.get("last", {})
        goes_on = last and all(
            point[n] is x or np.array_equal(point[n], x) for n, x in last.items()
        )
        if goes_on and self._chain and self._chain.state is self.state:
            return self._chain
        if not goes_on:
            self.memory["state"] = self.points.state(self.layout, point)
            self.state.seed(self.rng)
        chain = NeymanScottChain(
            self.state, self.hyperparameters.inputs(point), self.rng, self.moves
        )
        if not goes_on:
            chain.draw_weights()
        return chain
