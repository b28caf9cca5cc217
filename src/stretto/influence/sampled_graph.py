"""The fit of a graph that is sampled together with its weights: for rates and for values."""

import shlex
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from stretto.data.events import Events
from stretto.data.options import whole_number
from stretto.errors import StrettoError
from stretto.inference.chains import Arrays
from stretto.models.graph import FORBIDDEN, REQUIRED, Floats, Integers
from stretto.results.checks import Check
from stretto.results.diagnostics import MAX_R_HAT, convergence_findings, diagnose, sampling_notes
from stretto.results.predictive import guarded
from stretto.results.run import Run
from stretto.results.verdict import Finding, Verdict
from stretto.samplers.core.graph_step import GraphStep
from stretto.samplers.core.interpreter import interpreted

from . import pictures
from .draws import Draws, Sampler, carried_on, sample, sparse_rows
from .graph_fit import GraphFit
from .pairs import BOTH_WAYS, SETTLED, UNSETTLED

CHAINS_DIFFER, UNCONVERGED = "chains differ", "its size has not converged"
_APART = 0.5  # Chains whose probabilities for an edge differ by more are in different modes.
_DOUBTFUL = 0.9
_BASELINE_DRAWS = 80
_MOST_POINTS = 100


class Summary(NamedTuple):
    """`traced` has, by chain and draw, a quantity for each row of the table of edges."""

    tables: dict[str, pd.DataFrame]
    traced: dict[str, Floats]
    arrays: dict[str, Any]


class SampledGraphFit(GraphFit):
    """A `GraphFit` whose chains hold the graph itself, in the variable `edge`.

    A subclass names its problem and its step method, and gives its tables and its checks.
    """

    # Made from events, settings and side tables. It has the model's `data`, and `findings`.
    _problem_type: ClassVar[Any]
    _step_type: ClassVar[type[GraphStep]]
    _weights: ClassVar[str]  # The variable that holds what each edge does.
    _traced: ClassVar[tuple[str, ...]]  # The keys of `Summary.traced`. The first is diagnosed.

    @classmethod
    @abstractmethod
    def _summarise(cls, problem: Any, draws: Draws) -> Summary: ...

    @classmethod
    @abstractmethod
    def _checked(cls, problem: Any, draws: Draws) -> list[Check]: ...

    @classmethod
    def _problem_of(cls, run: Run, side: Any) -> Any:
        return cls._problem_type(run.events, run.settings, side)

    @classmethod
    def _snapshot(cls, point: Arrays) -> Arrays:
        return {"edges": sparse_rows(point["edge"] > 0, point[cls._weights])}

    @classmethod
    def _posterior(cls, run: Run, side: dict[str, Any] | None = None) -> Self:
        side = run.earlier.arrays["side"] if run.earlier else side
        problem = cls._problem_of(run, side)
        sampler = Sampler(run.source, problem.data, cls._step_type)
        chains = sample(run, sampler, cls._snapshot, cls._traced)
        draws = Draws(sampler.step, chains, run.settings["seed"])
        tables, traced, arrays = cls._summarise(problem, draws)

        links = {"link": pictures.edge_names(tables["edges"])}
        posterior = chains.trace["posterior"].to_dataset().assign_coords(links)
        posterior = posterior.assign({n: (("chain", "draw", "link"), v) for n, v in traced.items()})
        chains.trace["posterior"] = posterior
        # The built-in hyperparameters matter only through the edges. A user's may be the point.
        scalars = [
            rv.name for rv in sampler.step.hyperparameters.rvs if run.source.edited and not rv.ndim
        ]
        quantities = {name: posterior[name] for name in scalars}
        sure = tables["edges"]["probability"].to_numpy() >= _DOUBTFUL  # The rest come and go.
        quantities[cls._traced[0]] = posterior[cls._traced[0]].isel(link=sure)
        diagnostics = diagnose(
            {"edges": chains.trace["sample_stats"].dataset["edges"], **quantities}
        )
        r_hat = diagnostics["r_hat"].to_numpy()[len(diagnostics) - sure.sum() :]
        edges = tables["edges"]
        edges.loc[edges.index[sure][(r_hat > MAX_R_HAT) & (len(draws.edge) > 1)], "note"] = edges[
            "note"
        ].replace("", UNCONVERGED)
        findings = [
            *convergence_findings(diagnostics, *draws.edge.shape[:2]),
            *_about_edges(tables["edges"], draws, problem.data.processes),
            *problem.findings(tables),
            *sampling_notes(sampler.step.sliced),
        ]
        fit = cls(
            events=run.events,
            chains=chains,
            settings=run.settings,
            tables=tables,
            diagnostics=diagnostics,
            verdict=Verdict(findings),
            model_source=run.source,
            arrays=arrays | {"side": problem.side},
        )
        fit._problem, fit._sampler, fit._draws = problem, sampler, draws
        return fit

    @property
    def _edges_can_stand(self) -> bool:
        """Chains that disagree on one edge leave the others sound, since each has its own R-hat."""
        judged = len(self.chains.last_points) > 1 and self.diagnostics["r_hat"].notna().any()
        return judged and all(f.level != "problem" for f in self._problem.findings(self.tables))

    @cached_property
    def model(self) -> pm.Model:
        """The declared model, on the fit's events."""
        return guarded(self.model_source(self._problem.data))

    def complete_draws(self, per_chain: int = 10) -> xr.DataTree:
        """A trace with every free variable of `model`, for `pm.sample_posterior_predictive`.

        `trace` leaves the large ones out. These draws carry the chains on from their ends.

        Args:
            per_chain: How many draws to take from each chain.

        Returns:
            A trace with the one group `posterior`.

        Example:
            pm.sample_posterior_predictive(fit.complete_draws(), fit.model)
        """
        step, each = self._sampler.step, whole_number(per_chain, "per_chain", 1)
        model = step.model
        values = interpreted(model.value_vars, model.replace_rvs_by_values(model.free_RVs))
        drawn = [
            [values(*(point[v.name] for v in model.value_vars)) for point in points]
            for points in carried_on(step, self.chains, self.settings["seed"], each, apart=5)
        ]
        posterior = {
            rv.name: np.array([[draw[k] for draw in chain] for chain in drawn])
            for k, rv in enumerate(model.free_RVs)
        }
        coords, dims = pm.backends.arviz.coords_and_dims_for_inferencedata(model)
        dataset = pm.backends.arviz.dict_to_dataset(posterior, coords=coords, dims=dims)
        return xr.DataTree.from_dict({"posterior": dataset})

    def _points(self, wanted: int) -> list[Arrays]:
        """Whole points from the posterior, the chains in turn. Past `_MOST_POINTS` they recur."""
        each = -(-min(wanted, _MOST_POINTS) // len(self.chains.last_points))
        by_chain = carried_on(self._sampler.step, self.chains, self.settings["seed"], each)
        points = [point for together in zip(*by_chain, strict=True) for point in together]
        return list(islice(cycle(points), wanted))

    def _compute_checks(self) -> list[Check]:
        return self._checked(self._problem, self._draws)

    def _held_out(self, events: Events) -> Events:
        """Without the processes that the fit has not seen."""
        assert events.process is not None
        known = events.keep(np.repeat(events.process < len(self._processes), events.count))
        if not known.total:
            raise StrettoError("The held-out events share no process with the fit.")
        return replace(known, processes=self._processes)

    @cached_property
    def _unlinked(self) -> list[dict[str, Floats]]:
        """Some states of the declared model when no edge is allowed."""
        data = self._problem.data
        step = Sampler(
            self.model_source, replace(data, rules=data.rules * 0 + FORBIDDEN), self._step_type
        ).step
        step.setup_chain(np.random.default_rng(self.settings["seed"]), 0, 0)
        point, states = step.start, []
        for done in range(_BASELINE_DRAWS):
            point, _ = step.step(point)
            if done >= _BASELINE_DRAWS // 2 and done % 4 == 0:
                states.append(step.state_of(point))
        return states

    def __getstate__(self) -> dict[str, Any]:
        """A step method cannot be pickled, and is built again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_draws"}

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self._sampler.step, self.chains, self.settings["seed"])

    @cached_property
    def _problem(self) -> Any:
        return self._problem_type(self.events, self.settings, self.arrays["side"])

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.model_source, self._problem.data, self._step_type)


def standing(
    draws: Draws,
    edges: tuple[Integers, ...],
    score: Floats,
    direction: Floats,
    mutual: np.ndarray,
    may_settle: np.ndarray | bool = True,
) -> dict[str, Any]:
    """The columns that end every table of edges. `mutual` edges have their reverse too."""
    required = draws.step.data.rules[edges] == REQUIRED
    settled = (direction >= SETTLED) & may_settle
    differ = np.ptp(draws.by_chain, axis=0)[edges] > _APART
    cases = [required, differ, mutual & ~settled, ~settled]
    return {
        "score": score[edges],
        "probability": draws.probability[edges],
        "direction": direction,
        "settled": settled,
        "note": np.select(cases, ["required", CHAINS_DIFFER, BOTH_WAYS, UNSETTLED], ""),
    }


def _about_edges(edges: pd.DataFrame, draws: Draws, processes: list[str]) -> Iterator[Finding]:
    def listed(rows: pd.DataFrame) -> str:
        names = pictures.edge_names(rows)
        return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)

    def option(rows: pd.DataFrame) -> str:
        return shlex.quote(rows[["source", "target"]][:1].to_csv(header=False, index=False).strip())

    if (apart := np.argwhere(np.ptp(draws.by_chain, axis=0) > _APART)).size:
        names = np.array(processes)[apart[:, :2]]
        rows = pd.DataFrame(names, columns=["source", "target"]).drop_duplicates()
        yield Finding(
            "problem",
            f"The chains differ on whether there is an edge {listed(rows)}.",
            f"Rely on the other edges, or settle what you know, as with --forbid {option(rows)}.",
        )
    if len(rows := edges[edges["note"] == BOTH_WAYS]):
        text = (
            f"Influence runs both ways for {listed(rows)}, as a hidden common cause would make it."
        )
        yield Finding("warning", text, "If you have recorded one, give it with --covariates.")
    if len(rows := edges[edges["note"] == UNSETTLED]):
        text = f"The direction of {listed(rows)} does not survive resampling of stretches of time."
        advice = f"Read it as a link. If you know its direction, say so: --require {option(rows)}."
        yield Finding("warning", text, advice)
    if len(rows := edges[edges["probability"] < _DOUBTFUL]):
        yield Finding("note", f"The probability is below {_DOUBTFUL} for {listed(rows)}.")
