"""Posterior draws given the graph, and the trace that holds them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from stretto.errors import StrettoError
from stretto.inference.chains import Arrays, Chains
from stretto.inference.model_file import ModelSource
from stretto.models.influence.assemble import Assemble, Floats
from stretto.models.influence.distributions import TABLES
from stretto.results.diagnostics import diagnose
from stretto.results.run import Run
from stretto.samplers.guard import parents_among
from stretto.samplers.influence.declaration import Declaration
from stretto.samplers.influence.step import InfluenceStep

from .quantities import label_free
from .relabelling import match, relabel

SNAPSHOTS = 25  # of the hidden topics, from each chain
MOST_PLOTTED = 40  # scalars: ArviZ refuses to draw more at once
MAX_TRACED = 500_000_000  # numbers
PARAMETERS = (*TABLES, "topic_words")


def build(source: ModelSource, assemble: Assemble) -> tuple[pm.Model, InfluenceStep]:
    model = source(assemble)
    with model:
        return model, InfluenceStep()


def draw(run: Run, assemble: Assemble, found: dict[str, Any]) -> tuple[Chains, pd.DataFrame]:
    """The chains, with the trace in its final form, and their diagnostics."""
    source, after = run.source, run.earlier.chains if run.earlier else None
    refuse_large_trace(assemble, run.settings)
    declared = Declaration(source(assemble))
    hyperparameters = _hyperparameters(declared)
    names = ["topic_words", *(name for name, shape in declared.shapes.items() if all(shape))]
    if after:
        groups = {"posterior": after.trace["tables"], "sample_stats": after.trace["sample_stats"]}
        after = replace(after, trace=xr.DataTree.from_dict(groups))
    chains = run.sample(
        partial(build, source, assemble),
        after,
        var_names=[*hyperparameters, *names],
        initvals=[{"topics": topics.astype(np.int64)} for topics in found["starts"]],
        snapshot=partial(_aligned_topics, assemble, found["mode"]["topic_words"]),
    )

    trace = chains.trace
    drawn = trace["posterior"].to_dataset()
    tables = flat_tables(drawn)  # Views, so that `drawn` is aligned too.
    relabel(assemble, tables, match(assemble, tables["topic_words"], found["mode"]["topic_words"]))
    shape = drawn.sizes["chain"], drawn.sizes["draw"], -1
    derived = {
        name: (("chain", "draw", dimension), values.reshape(shape))
        for name, (dimension, values) in label_free(assemble, tables).items()
    }
    drawn = drawn.assign(derived).assign(log_joint=trace["sample_stats"]["log_joint"])
    free = drawn[["log_joint", *hyperparameters, *derived]]
    trace["tables"], trace["posterior"] = drawn, _with_means(free)
    trace["observed_data"] = xr.Dataset({"words": ("token", assemble.corpus.tokens[1])})
    return chains, diagnose(free)


def refuse_large_trace(assemble: Assemble, settings: dict[str, Any]) -> None:
    size = (assemble.n_rows + len(assemble.corpus.terms)) * int(assemble.n_topics.max())
    if (traced := size * settings["draws"] * settings["chains"]) > MAX_TRACED:
        raise StrettoError(
            f"The trace would take {traced * 8e-9:.0f} GB; the limit is {MAX_TRACED * 8e-9:.0f}. "
            "Lower --draws or the number of words, or keep the search alone with --draws 0."
        )


def flat_tables(drawn: xr.Dataset) -> dict[str, Floats]:
    """The model's tables that are not empty, with chains and draws on one axis."""
    present = (name for name in PARAMETERS if name in drawn)
    return {name: drawn[name].values.reshape(-1, *drawn[name].shape[2:]) for name in present}


def _hyperparameters(declared: Declaration) -> list[str]:
    """With the Deterministics that depend on them alone."""
    model = declared.model
    derived = [v for v in model.deterministics if not parents_among([v], declared.latent)]
    return [variable.name for variable in (*declared.hyperparameters.rvs, *derived)]


def _with_means(free: xr.Dataset) -> xr.Dataset:
    """Every variable that varies; and the mean of each that ArviZ could not plot with the rest."""
    kept, room = {}, MOST_PLOTTED - len(free)
    for name, values in free.items():
        size, varies = values[0, 0].size, (values != values[0, 0]).any(("chain", "draw"))
        if varies.any():
            kept[name] = values
        if size - 1 <= room and varies.all():
            room -= size - 1
        elif varies.any():
            kept[f"mean_{name}"] = values.mean(values.dims[2:])
    return xr.Dataset(kept, attrs=free.attrs)


def _aligned_topics(assemble: Assemble, reference: Floats, point: Arrays) -> Arrays:
    new_number = match(assemble, point["topic_words"][None], reference)[0].argsort(axis=1)
    return {"topics": np.take_along_axis(new_number, point["topics"], axis=1).astype(np.int8)}
