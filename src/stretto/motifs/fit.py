"""A finished motif fit."""

from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stretto.data.durations import Duration
from stretto.data.events import Events
from stretto.data.reading import read_events
from stretto.errors import StrettoError
from stretto.inference.workers import Workers
from stretto.results.checks import Check
from stretto.results.comparison import Score
from stretto.results.fit import Fit

from . import plots
from .apply import Applied, apply_in_pieces, joined
from .checks import predictive_checks
from .complete import complete_draws
from .fixed import FixedMotifs
from .problem import Problem
from .processes import as_processes
from .scoring import completion_score
from .summary.draw import Draw
from .summary.findings import from_onset


class MotifFit(Fit):
    """The motifs in some events: tables, an ArviZ `trace`, a `verdict`, and the PyMC `model`."""

    kind = "motifs"
    main_table = "summary"

    @property
    def summary(self) -> pd.DataFrame:
        """One row a motif, the coupled ones first."""
        return self.tables["summary"]

    @property
    def motifs(self) -> pd.DataFrame:
        """motif, word, lag, probability."""
        return self.tables["motifs"]

    @property
    def occurrences(self) -> pd.DataFrame:
        """document, motif, start, events, probability."""
        return self.tables["occurrences"]

    @property
    def model(self) -> pm.Model:
        """The declared model, on the fit's events."""
        return self._problem.model

    def describe(self) -> str:
        n, coupled = len(self.summary), self.summary["words_coupled"].sum()
        if not n:
            return "Found no motif."
        return f"Found {n} motif{'s' * (n > 1)}, {coupled} with words that keep time together."

    def assignments(self) -> pd.DataFrame:
        """One row an event: document, time, word, and its likeliest motif, if any."""
        frame = self.events.to_frame()
        frame = frame.loc[frame.index.repeat(frame.pop("count"))].reset_index(drop=True)
        return frame.assign(motif=pd.Series(self._event_motif, dtype="Int16").replace(0, pd.NA))

    def complete_draws(self, per_chain: int = 10) -> xr.DataTree:
        """A trace with every variable of `model`, for `pm.sample_posterior_predictive`.

        `trace` leaves out the seating and φ, which are large, and PyMC would redraw from the prior
        whatever a trace lacks.
        """
        if per_chain < 1:
            raise StrettoError(f"per_chain must be at least 1, not {per_chain}.")
        return complete_draws(self._problem, self.chains, self.settings, per_chain)

    def apply(
        self,
        events: Any,
        *,
        seed: int = 0,
        cores: int | None = None,
        scheduler: Any = None,
        quiet: bool = True,
        **reading: Any,
    ) -> Applied:
        """Hold the motifs fixed; find their occurrences and each bin's surprise in new events."""
        workers = Workers(cores, scheduler, quiet)
        return joined(
            list(apply_in_pieces(self._fixed, self.events, events, seed, workers, **reading))
        )

    def score(self, held_out: Any, **reading: Any) -> Score:
        events = read_events(held_out, like=self.events, **reading)
        return completion_score(self._fixed, events, self.settings["seed"])

    def to_processes(self, bin: Duration | None = None) -> Events:
        """One process for each motif, "on" in the slices in which it starts, for `fit_influence`.

        A slice lasts `bin`, by default the fit's length.
        """
        if not len(self.summary):
            raise StrettoError("This fit found no motif, so it has no processes.")
        bins = self.settings["lags"] if bin is None else self.events.bins_in(bin, "bin")
        return as_processes(self.events, self.arrays["starts"], bins)

    def sample_more(
        self,
        draws: int,
        *,
        cores: int | None = None,
        scheduler: Any = None,
        checkpoint: Any = None,
        quiet: bool = False,
    ) -> Self:
        from .fitting import run

        settings = self.settings | {"draws": self.chains.draws + draws}
        workers = Workers(cores, scheduler, quiet)
        return cast(
            Self, run(self.events, self.model_source, settings, workers, checkpoint, self.chains)
        )

    def figures(self) -> dict[str, Figure]:
        lags = self.settings["lags"]
        return {
            "motifs": plots.motif_figure(self._tables, self.summary, self.events.words),
            "raster": plots.raster_figure(self.events, self._word_order, self._event_motif, lags),
        }

    def timeline(self) -> pd.DataFrame:
        events, names = self.events, [f"motif {m}" for m in self.summary["motif"]]
        rows = np.repeat(np.arange(events.count.size), events.count)
        place = np.argsort(self._word_order)[events.word[rows]]
        return pd.DataFrame(
            {
                "document": pd.Categorical.from_codes(events.document[rows], events.documents),
                "time": events.time_of(events.document[rows], events.bin[rows]),
                "row": pd.Categorical.from_codes(place, events.words[self._word_order]),
                "group": pd.Categorical.from_codes(self._event_motif - 1, pd.Index(names)),
            }
        )

    def _compute_checks(self) -> list[Check]:
        draws = [Draw.of(chain[-1], self._problem.step) for chain in self.chains.snapshots]
        rng = np.random.default_rng(self.settings["seed"])
        return predictive_checks(draws, self.events.words, rng)

    @cached_property
    def _problem(self) -> Problem:
        return Problem.of(self.events, self.model_source, self.settings)

    @property
    def _fixed(self) -> FixedMotifs:
        return FixedMotifs(**self.arrays["fixed"])

    @property
    def _event_motif(self) -> NDArray:
        return self.trace["assignments"]["motif"].to_numpy()

    @cached_property
    def _tables(self) -> NDArray:
        fixed = self._fixed
        tables = [from_onset(*pair) for pair in zip(fixed.phi[:, :-1], fixed.onsets, strict=False)]
        return np.array(tables).reshape(-1, len(self.events.words), fixed.length)

    @cached_property
    def _word_order(self) -> NDArray:
        totals = np.bincount(self.events.word, self.events.count, len(self.events.words))
        return plots.word_order(self._tables, self.summary, totals)
