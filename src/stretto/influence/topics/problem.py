"""Events and settings, as the arrays that the model takes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stretto.data.events import Events, Integers
from stretto.models.influence.assemble import Assemble, Corpus, Edge

from .covariates import covariate_table
from .slices import Slices, build_corpus, lay_out, vocabulary_of


@dataclass(frozen=True, eq=False)
class Problem:
    events: Events
    settings: dict[str, Any]
    drivers: Events | None
    fitted: Events | None = None  # For held-out events: the ones whose vocabulary to use.

    @cached_property
    def slices(self) -> Slices:
        return lay_out(self.events)

    @cached_property
    def vocabulary(self) -> Integers:
        return vocabulary_of(self.fitted or self.events)

    @cached_property
    def corpus(self) -> Corpus:
        table = covariate_table(self.events, self.slices, self.settings["period"], self.drivers)
        return build_corpus(self.events, self.slices, self.vocabulary, table)

    def assemble(self, n_topics: Integers, edges: Integers) -> Assemble:
        """`edges` has a row of source, target and lag for each."""
        graph = tuple(Edge(*row) for row in edges.tolist())
        return Assemble(self.corpus, n_topics, graph, self.settings["full_tables"])
