"""From finished chains to all that a motif fit holds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stretto.inference.chains import Arrays, Chains
from stretto.results.checks import Check
from stretto.results.diagnostics import diagnose
from stretto.results.run import Run
from stretto.results.trace import build_trace

from .checks import predictive_checks
from .effects import effect_tables
from .fixed import FixedMotifs
from .problem import Problem, by_epoch
from .rates import rates_by_condition, rates_by_document
from .summary import groups, tables
from .summary.gaps import gap_table
from .summary.mixing import motif_series
from .summary.support import event_motifs, find
from .verdict import Judge

# The sampler's statistics that the posterior holds too, and that are diagnosed.
LABEL_FREE = "log_joint", "n_motifs", "n_occurrences", "motif_share", "echo_share", "burst_share"


def outcome(
    run: Run, problem: Problem, chains: Chains, witnesses: list[list[Arrays]]
) -> tuple[dict[str, Any], list[Check]]:
    """Summarise and judge the chains.

    Args:
        run, problem: The fit.
        chains: As the runner returned them.
        witnesses: If those share a start, the kept states of chains that do not.

    Returns:
        The fields of the fit, and its predictive checks.
    """
    events, settings = run.events, run.settings | {"sweeps": problem.step.sweeps}
    draws, others = (
        [[problem.snapshots.draw(kept) for kept in chain] for chain in each]
        for each in (chains.snapshots, witnesses)
    )
    found = find(problem.propose, draws, others, settings["seed"], run.workers)
    reported = [one for one in found if one.reported]
    rng = np.random.default_rng(settings["seed"])
    checks = predictive_checks([chain[-1] for chain in draws], by_epoch(events), rng)

    statistics = chains.trace["sample_stats"].to_dataset().drop_dims("motif", errors="ignore")
    posterior = chains.trace["posterior"].to_dataset()
    posterior = posterior.assign(
        {name: statistics[name] for name in LABEL_FREE if name in statistics}
    )
    series = motif_series(reported, draws, statistics.get("by_slot"))
    sliced = problem.step.hyperparameters.sliced
    # Chains give a motif different slots, so only its own series can be compared.
    overall = diagnose(posterior.drop_dims("slot", errors="ignore"))
    own = diagnose(series.drop_vars("motif_rate"))
    judge = Judge(run, reported, overall, own, chains.draws, checks, problem.corrected, sliced)
    if series.sizes["draw"] == chains.draws:
        statistics = statistics.assign(series)
    by_block = {}
    if "by_block" in statistics:
        by_block[problem.step.events.name] = statistics["by_block"].values
        statistics = statistics.drop_dims(statistics["by_block"].dims[-1:])
    further = groups.data_groups(events, event_motifs(reported, draws))
    further["motifs"] = groups.aligned_group(events, reported, draws, settings["keep_every"])

    result = tables.result_tables(
        by_epoch(events), reported, judge.reasons(), judge.converged(), settings["lags"]
    )
    if draws[0][0].process.geometry.renews:
        result["gaps"] = gap_table(reported, draws, events.width)
    rates = rates_by_document(result["occurrences"], events, result["summary"]["motif"])
    if len(events.documents) > 1:
        result["rates"] = rates
    if "conditions" in settings:
        conditions = pd.Series(settings["conditions"], events.documents)
        result["conditions"] = rates_by_condition(rates, conditions)
    if covariates := problem.data.covariates:
        effects = series["motif_effects"].transpose("motif", ...).values
        pooled = [np.unique([match.chain for match in one.motif.matches]) for one in reported]
        by_motif = [np.concatenate(x[own]) for x, own in zip(effects, pooled, strict=True)]
        background = np.array([d.shared.get("background_effect", 0) for c in draws for d in c])
        result |= effect_tables(events, settings["period"], covariates.names, by_motif, background)
    scaled = list(problem.step.scaled_priors.values())
    fields = {
        "events": events,
        "chains": replace(
            chains,
            trace=build_trace(
                problem.model, posterior, statistics, by_block, None, scaled, **further
            ),
        ),
        "settings": settings,
        "tables": result,
        "diagnostics": pd.concat([overall, own], ignore_index=True) if len(own) else overall,
        "verdict": judge.verdict(),
        "model_source": run.source,
        "arrays": {
            "fixed": FixedMotifs.of(found, draws).to_arrays(),
            "starts": tables.likely_starts(events, reported, settings["lags"]),
        },
    }
    return fields, checks
