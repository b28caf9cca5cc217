"""One Markov chain of the Neyman-Scott process: which moves a sweep makes, and how often."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ..core.slice_sampler import Point
from .arrays import OWNER, Arrays, Prior
from .density import CollapsedDensity
from .moves import (
    background,
    birth_death,
    bursts,
    edges,
    hazards,
    joint_shift,
    owners,
    reallocation,
    relocation,
    sizes,
    split_merge,
    tables,
)
from .moves.effects import draw_effects, draw_spare_effects, retilt
from .nonconjugate import write_values
from .outcomes import Density, corrected
from .rates import log_likelihood, refresh
from .state import NeymanScottState

# The effort of a sweep. Any values leave it exact.
EFFORT = {
    "births": 2.0,  # tries, for each window's worth of events
    "splits": 6.0,  # likewise
    "edges": 10.0,  # tries, for each motif
    "visits": 0.3,  # to each occurrence
    "shifts": 0.5,  # tries in all
    "reallocations": 1.0,  # a factor on the tries for each word of a motif, given the owners
    "summed_reallocations": 0.25,  # the chance of such tries with the owners summed out
    "burst_rounds": 2,
    "bursts": 3.0,  # tries in a round, for each burst that is expected
    "echoes": 0.5,  # the chance of a try for each word
}
MOST_SCRATCH = 2**25  # lags times cells, past which reallocation does not sum the owners out
MOST_CORRECTED = 4  # tries of a move for each window's worth, if each needs PyMC's logp
TRY_COST = 30  # of a try, beside the cells that it looks at

# It redraws the hyperparameters, and gives the kernels' new inputs.
Update = Callable[[CollapsedDensity], Point]


def births_and_deaths(chain: "NeymanScottChain", new_motifs: bool = True) -> None:
    """See `moves/birth_death.py`."""
    state, new_motifs = chain.state, new_motifs and chain.state.prior.gamma > 0
    if new_motifs or state.slots.size:
        state.make_room(occurrences=(tries := ceil(EFFORT["births"] * chain.windows)))
        if chain.has_effects and new_motifs:
            draw_spare_effects(state, chain.inputs["effect"], chain.rng)
        chain.attempt(partial(birth_death.births_and_deaths, new_motifs=new_motifs), tries)


def births_at_edges(chain: "NeymanScottChain") -> None:
    """See `moves/edges.py`."""
    chain.state.make_room(occurrences=(tries := ceil(EFFORT["edges"] * chain.state.slots.size)))
    chain.attempt(edges.births_at_edges, tries)


def relocate(chain: "NeymanScottChain") -> None:
    """See `moves/relocation.py`."""
    chain.attempt(relocation.relocate, ceil(EFFORT["visits"] * chain.state.occurrences.n[0]))


def split_or_merge(chain: "NeymanScottChain") -> None:
    """See `moves/split_merge.py`."""
    chain.state.make_room(occurrences=(tries := ceil(EFFORT["splits"] * chain.windows)))
    chain.attempt(split_merge.split_or_merge, tries)


def shift_motif(chain: "NeymanScottChain") -> None:
    """See `moves/joint_shift.py`."""
    slots, rng = chain.state.slots, chain.rng
    if chain.lags_alike and slots.size and not chain.outcome:
        for k in rng.choice(slots, rng.poisson(EFFORT["shifts"])):
            joint_shift.shift_motif(chain.state.arrays, k)


def reallocate_bumps(chain: "NeymanScottChain") -> None:
    """See `moves/reallocation.py`."""
    layout = chain.state.layout
    lags, cells = layout.axis.length, layout.cells.time.size
    possible = any(layout.geometry.bump_widths) and lags * cells <= MOST_SCRATCH
    if possible and chain.rng.random() < EFFORT["summed_reallocations"]:
        scratch = np.empty((lags, cells + 1)), np.empty((2, cells), np.int32)
        reallocation.reallocate_bumps(chain.state.arrays, *scratch)


def move_share(chain: "NeymanScottChain") -> None:
    """See `moves/background.py`."""
    if chain.state.prior.share.size:
        background.move_share(chain.state.arrays)


def reallocate_echoes(chain: "NeymanScottChain") -> None:
    """See `moves/background.py`."""
    prior = chain.state.prior
    conjugate = prior.share.size and prior.words.size and prior.echo.shape[2] > 1
    if conjugate and chain.rng.random() < EFFORT["echoes"]:
        background.reallocate_echoes(chain.state.arrays)


def move_bursts(chain: "NeymanScottChain") -> None:
    """See `moves/bursts.py`. Bursts and their rates move each other slowly, so they take turns."""
    state = chain.state
    for turn in range(int(EFFORT["burst_rounds"]) * state.layout.geometry.bursts):
        if turn:  # A sweep ends by drawing them.
            background.draw_burst_priors(state.arrays)
        before = np.append(0, state.background.burst_rate.cumsum())
        state.make_room(bursts=(tries := ceil(EFFORT["bursts"] * before[-1])))
        bursts.move_bursts(state.arrays, tries, before)


Move = Callable[["NeymanScottChain"], None]
MOVES: tuple[Move, ...] = (
    births_and_deaths,
    births_at_edges,
    relocate,
    split_or_merge,
    shift_motif,
    reallocate_bumps,
    move_bursts,
    move_share,
    reallocate_echoes,
)


class NeymanScottChain:
    """A sweep makes the `moves` with the owners summed out, draws the owners, and then all else.

    Args:
        state: What the chain changes.
        inputs: The priors' parameters, named as in the declaration. One that is missing leaves its
            variable as it is.
        rng: For all that is drawn outside the kernels.
        moves: Those of `MOVES` that a sweep makes.

    Attributes:
        outcome: The log density of the user's factors on the occurrences, if there are any.
        least_cells: A sweep makes as many tries as if there were at least so many cells.
    """

    outcome: Density | None = None
    least_cells = 0.0

    def __init__(
        self,
        state: NeymanScottState,
        inputs: Point,
        rng: np.random.Generator,
        moves: Sequence[Move] = MOVES,
    ) -> None:
        self.state, self.rng, self.moves, layout = state, rng, moves, state.layout
        n_bumps, length = layout.geometry.n_bumps, layout.axis.length
        self._scratch = np.zeros((n_bumps, length), np.int32), np.zeros(2 * n_bumps + 1, np.int32)
        self.take(inputs)
        self.rebuild()

    @property
    def windows(self) -> float:
        """How many tries on one window cost as much as a pass over all the cells."""
        layout = self.state.layout
        cells = max(layout.cells.time.size, 0 if self.outcome else self.least_cells)
        return (cells + TRY_COST) / (layout.crowd + TRY_COST)

    def take(self, inputs: Point) -> None:
        """Hand new parameters of the priors to the kernels."""
        state, self.inputs, layout = self.state, inputs, self.state.layout
        starts, eta = layout.geometry.data.starts, np.array(inputs["eta"], float, order="C")
        by_lag = eta.reshape(*layout.geometry.data.shape, -1)
        self.lags_alike = not state.n_fixed and bool((by_lag == by_lag[:, :1]).all())

        def given(name: str, *none: int) -> NDArray:
            return np.array(inputs.get(name, np.zeros(none)), float, order="C")

        state.prior = Prior(
            rate=inputs["alpha"] / starts.mean() * np.ones(starts.size),
            gamma=float(inputs["gamma"]),
            eta=eta,
            eta_before=np.append(0, eta.cumsum()),
            log_normal=np.array(
                [inputs.get(name, (0, -1)) for name in ("size_mean", "size_shape", "spread")], float
            ),
            steadiness=float(inputs["steadiness"]) if layout.geometry.drifts else 0.0,
            most_echoes=layout.geometry.most_echoes,
            hazard=given("hazard", 2, 0),
            share=given("share_prior", 0),
            words=given("background_prior", 0),
            echo=given("echo", 2, 0, 0),
            burst_rate=given("burst_rate", 2, 0, 0),
            burst_size=given("burst_size", 2, 0),
        )
        state.background.share[:] = inputs.get("share", state.background.share)
        state.background.words[:] = inputs.get("background_words", state.background.words)
        write_values(state, inputs)
        self.has_effects = bool(state.motifs.effect.size) and "effect" in inputs
        retilt(state)
        if layout.geometry.covariates.names:
            background, splines = state.background, layout.geometry.splines
            background.lift[:] = layout.geometry.lift(inputs.get("background_effect"))
            background.spline_area[:] = splines.areas(background.lift)
            if not layout.geometry.drifts:
                background.drift[:] = splines.steady(background.lift)

    def attempt(self, kernel: Callable[[Arrays, int], None], tries: int) -> None:
        """Run a kernel that changes the occurrences, corrected for any `outcome`."""
        if self.outcome:
            corrected(
                self.state,
                kernel,
                min(tries, ceil(MOST_CORRECTED * self.windows)),
                self.outcome,
                self.rng,
            )
        else:
            kernel(self.state.arrays, tries)

    def rebuild(self) -> None:
        """Compute all that follows from the state, after a change from outside."""
        tables.render_all(self.state.arrays)
        refresh(self.state.arrays)

    def advance(self, sweeps: int, update: Update | None = None) -> None:
        """Make these sweeps. The last also draws the priors of starts, and makes the `update`."""
        for left in range(sweeps, 0, -1):
            for move in self.moves:
                move(self)
            self.draw_owners()
            self.draw_bumps()
            if left == 1:
                self._draw_priors(update)
            self.draw_tables()
            arrays = self.state.arrays
            sizes.draw_sizes(arrays, not self.state.n_fixed)
            background.draw_background(arrays)
            background.draw_burst_priors(arrays)
            refresh(arrays)

    def _draw_priors(self, update: Update | None) -> None:
        """It runs while the tables, the words and the drift are integrated out."""
        state, rng = self.state, self.rng
        if self.has_effects:
            draw_effects(state, self.inputs["effect"], rng)
        starts = state.start_statistics()
        exposure = starts.at(self.inputs["alpha"])[1]
        logs = hazards.draw_weights(state.motifs, state.prior.gamma, exposure, rng)
        if update:
            self.take(update(density := CollapsedDensity(state, starts, logs[-1])))
            starts = density.starts
            exposure = starts.at(self.inputs["alpha"])[1]
        if state.prior.hazard.size:
            hazards.draw_hazards(
                state.motifs, state.prior, state.rates, starts, exposure, logs, rng
            )

    def draw_weights(self) -> None:
        """Draw the motifs' weights, which a point of the model does not hold."""
        exposure = self.state.start_statistics().at(self.inputs["alpha"])[1]
        hazards.draw_weights(self.state.motifs, self.state.prior.gamma, exposure, self.rng)

    def draw_bumps(self) -> None:
        """Draw the bumps of the motifs' events. The tables are stale until they are drawn."""
        if not self.state.n_fixed:
            reallocation.reallocate_given_owners(self.state.arrays, EFFORT["reallocations"])
            tables.count_bumps(self.state.arrays, *self._scratch)

    def draw_tables(self) -> None:
        """Draw the tables given their events' bumps, unless they are held fixed."""
        if not self.state.n_fixed:
            tables.draw_tables(self.state.arrays)

    def draw_owners(self) -> None:
        """Draw each event's owner (Eq. 9), and count the events of everything."""
        for counts in (self.state.motifs.counts, *self.state.background[-3:]):
            counts.fill(0)
        owners.draw_owners(self.state.arrays)
        self.state.rates.moved[OWNER] += self.state.layout.n_events

    def log_likelihood(self) -> float:
        """That of the events, without the n! of each cell."""
        drawn = self.state.background
        expected = drawn.level.sum() + np.vdot(drawn.echo, self.state.layout.axis.exposure)
        return log_likelihood(self.state.arrays) - expected
