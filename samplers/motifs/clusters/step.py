"""The step method for the cluster process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from stretto.models.motifs import MotifData
from stretto.models.motifs.clusters.distributions import Recording

from ...guard import UnsupportedEdit
from ...hyperparameters import Hyperparameters, Point
from ..chain import OutOfSlots
from ..moves import DEFAULT_MOVES
from ..step import MotifStep
from .chain import MOVES, ClusterChain
from .declaration import ClusterDeclaration
from .density import ClusterDensity
from .points import Points
from .search import Search
from .sketches import from_arrays
from .state import ClusterState, Layout

SKETCHES = "sketches"  # A first point may hold the motifs to begin with under this key.
ROUNDS = 0.3  # of the collapsed sampler in the search, for each draw of warm-up
FIRST_ECHO = 0.02


class ClusterStep(MotifStep):
    """With `compact`, a point holds only as many slots, occurrences and bursts as the chain needs,
    and the statistics describe each slot. PyMC's own traces cannot hold that."""

    observes = Recording
    stats_dtypes_shapes = MotifStep.stats_dtypes_shapes | {
        name: (float, []) for name in ("motif_share", "echo_share", "burst_share")
    }

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        model: pm.Model | None = None,
        moves: Sequence[Any] = DEFAULT_MOVES,
        sweeps: int = 4,
        repair: bool = True,
        draw_phi: bool = True,
        initial_point: Point | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        blocked: bool = True,
        rng: Any = None,
    ) -> None:
        model = pm.modelcontext(model)
        held = self.left_to_others(model, vars)
        self.declared = declared = ClusterDeclaration(model, held)
        self.moves = MOVES if moves is DEFAULT_MOVES else moves
        if not set(self.moves) <= set(MOVES):
            raise UnsupportedEdit(
                f"These moves are for Eqs. 1-8 alone, and '{declared.events.name}' has further "
                "parts. Delete their lines from the model file, or leave out --paper."
            )
        self.sweeps, self.repair, self.compact = sweeps, repair, False
        self.data, self.latent = declared.data, declared.latent
        self.hyperparameters = Hyperparameters(
            model, [*declared.latent, declared.events], declared.inputs, held
        )
        self.layout, self.points = Layout(declared.geometry), Points(model, declared)
        self._chain: ClusterChain | None = None
        self.claim(model, declared.latent, held, rng)

    @property
    def state(self) -> ClusterState:
        """That of the latest draw, with the owners that the point lacks."""
        return self.memory["state"]

    def advance(self, point: Point) -> tuple[Point, dict[str, Any]]:
        point = dict(point)
        sketches = point.pop(SKETCHES, None)
        update = self.updater(point, self.rng)
        chain = self._chain = self._chain_at(point)
        if self.tune and self.repair and not (self.iter_count or chain.state.occurrences.n[0]):
            search = self.search(self.layout, point, self.rng)
            if sketches is None:
                search.explore(self.rounds(self.warm_up))
            else:
                search.begin(from_arrays(sketches))
            chain = search.finish(self.moves)
            self._chain, self.memory["state"] = chain, chain.state
        chain.advance(self.sweeps, update)

        state = chain.state
        room = max(state.slots, default=0) < self.data.slots
        if not (self.compact or (room and self.points.hold(state))):
            raise OutOfSlots(
                f"The posterior needs more than {self.data.slots} motifs at once: raise `slots`."
            )
        self.memory["last"] = point | self.points.of(state, None if self.compact else self.rng)
        log_joint = chain.log_likelihood() - self.layout.log_factorials
        log_joint += ClusterDensity(state).occurrences(chain.inputs)
        n, bursts = self.layout.n_events, state.bursts.events[: state.bursts.n[0]]
        statistics = {
            "log_joint": log_joint + self.hyperparameters.log_prior(point),
            "n_motifs": state.slots.size,
            "n_occurrences": int(state.occurrences.n[0]),
            "motif_share": state.occurrences.events[: state.occurrences.n[0]].sum() / n,
            "echo_share": state.background.echo_counts.sum() / n,
            "burst_share": bursts.sum() / n,
        }
        if self.compact:
            statistics["by_slot"] = state.describe_slots(self.data.slots)
        return dict(self.memory["last"]), statistics

    def search(self, events: Layout | MotifData, point: Point, rng: np.random.Generator) -> Search:
        """On any events with these words and documents. It updates the point's hyperparameters."""
        if isinstance(events, MotifData):
            events = Layout(replace(self.layout.geometry, data=events))
        state = ClusterState(events)
        state.seed(rng)
        state.background.echo[:] = FIRST_ECHO * events.geometry.echoes
        state.background.burst_size[:] = self.declared.fixed.get("burst_size", 1.0)
        chain = ClusterChain(state, self.hyperparameters.inputs(point), rng)
        return Search(chain, self.updater(point, rng))

    @staticmethod
    def usual_sweeps(n_events: int) -> int:
        """Among few events a sweep is cheap, and more is in doubt."""
        return int(np.clip(round(60_000 / n_events), 1, 4))

    @staticmethod
    def rounds(tune: int) -> int:
        return max(12, round(ROUNDS * tune))

    def updater(self, point: Point, rng: np.random.Generator) -> Any:
        def update(density: ClusterDensity) -> Point:
            point.update(self.hyperparameters.update(point, density.terms, rng))
            return self.hyperparameters.inputs(point)

        return update

    def _chain_at(self, point: Point) -> ClusterChain:
        last = self.memory.get("last", {})
        if last and all(
            point[n] is value or np.array_equal(point[n], value) for n, value in last.items()
        ):
            if self._chain and self._chain.state is self.state:
                return self._chain
        else:
            self.memory["state"] = self.points.state(self.layout, point)
            self.state.seed(self.rng)
        return ClusterChain(
            self.state, self.hyperparameters.inputs(point), self.rng, moves=self.moves
        )
