"""A finished motif fit."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stretto.data.durations import Duration
from stretto.data.events import Events
from stretto.data.options import whole_number
from stretto.data.reading import read_events
from stretto.errors import StrettoError
from stretto.inference.chains import Chains
from stretto.inference.workers import Workers
from stretto.report import render
from stretto.results.checks import Check
from stretto.results.diagnostics import diagnose
from stretto.results.fit import Fit
from stretto.results.run import Run
from stretto.results.score import Score

from . import plots
from .apply import Applied, apply_in_pieces, joined
from .checks import predictive_checks
from .complete import complete_draws
from .fixed import FixedMotifs
from .posterior import label_free, sample
from .problem import Problem
from .processes import as_processes
from .scoring import completion_score
from .snapshots import as_draw
from .summary import tables
from .summary.support import event_motifs, find, from_onset
from .verdict import judge


class MotifFit(Fit):
    """The motifs in some events: tables, an ArviZ `trace`, a `verdict`, and the PyMC `model`."""

    kind = "motifs"
    main_table = "summary"
    _page = render

    @classmethod
    def _infer(cls, run: Run) -> Self:
        problem = Problem.of(run.events, run.source, run.settings)
        return cls._summarise(run, problem, sample(run, problem))

    @classmethod
    def _summarise(cls, run: Run, problem: Problem, chains: Chains) -> Self:
        events, settings = run.events, run.settings
        draws = [[as_draw(kept, problem.step) for kept in chain] for chain in chains.snapshots]
        found = find(problem.refit, draws, settings["seed"], run.workers)
        reported = [one for one in found if one.reported]

        trace = chains.trace
        statistics, free = trace["sample_stats"].to_dataset(), label_free(chains)
        # ArviZ cannot draw a constant, so those stay in sample_stats alone.
        constant = [n for n, values in statistics.items() if n != "log_joint" and not values.std()]
        trace["posterior"] = free.drop_vars(constant)
        trace["motifs"] = tables.aligned_group(events, reported, draws, settings["keep_every"])
        owners = event_motifs(reported, draws)
        for name, group in tables.data_groups(events, draws[0][0], owners).items():
            trace[name] = group

        diagnostics = diagnose(free)
        fit = cls(
            events=events,
            chains=chains,
            settings=settings,
            tables=tables.result_tables(events, reported, settings["lags"]),
            diagnostics=diagnostics,
            verdict=judge(
                found,
                diagnostics,
                events.words,
                events.total,
                len(draws),
                chains.draws,
                problem.paper,
            ),
            model_source=run.source,
            arrays={
                "fixed": vars(FixedMotifs.of(found, draws)),
                "starts": tables.likely_starts(events, reported, settings["lags"]),
            },
        )
        fit._problem = problem
        return fit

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
        per_chain = whole_number(per_chain, "per_chain", 1)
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
        draws = [as_draw(chain[-1], self._problem.step) for chain in self.chains.snapshots]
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
        moved = [from_onset(*pair) for pair in zip(fixed.phi[:, :-1], fixed.onsets, strict=False)]
        return np.array(moved).reshape(-1, len(self.events.words), fixed.length)

    @cached_property
    def _word_order(self) -> NDArray:
        totals = np.bincount(self.events.word, self.events.count, len(self.events.words))
        return plots.word_order(self._tables, self.summary, totals)
