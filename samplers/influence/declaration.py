"""Read a PyMC influence model: its parts and priors, or the edit that cannot be honoured."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import NormalRV

from stretto.models.influence.assemble import Assemble, Corpus, Edge, Integers
from stretto.models.influence.distributions import TABLES, TopicsRV, TopicWordsRV, WordsRV

from ..guard import UnsupportedEdit, refuse_outside_readers, the_only
from ..hyperparameters import Hyperparameters, Point
from ..step import initial_point
from .family import Priors

Declare = Callable[[Assemble], pm.Model]


class Declaration:
    """The variables that the kernels sample, and the hyperparameters above them."""

    def __init__(self, model: pm.Model, held: Sequence[TensorVariable] = ()) -> None:
        self.model = model
        self.topics = the_only(model, TopicsRV, "Topics")
        self.topic_words = the_only(model, TopicWordsRV, "TopicWords as the prior of 'topic_words'")
        self.words = the_only(model, WordsRV, "Words")
        self.assemble: Assemble = self.topics.owner.op.assemble
        self.tables = dict(zip(TABLES, _parameters(self.topics), strict=False))
        self.latent = [self.topics, self.topic_words, *self.tables.values()]
        self._refuse_rewiring()
        refuse_outside_readers(model, [*self.latent, self.words])

        inputs = {"concentration": _parameters(self.topic_words)[0]}
        for name, table in self.tables.items():
            # Mean and sigma travel together, since the table's density needs both.
            inputs[name] = pt.stack(pt.broadcast_arrays(*_parameters(table)))
        self.hyperparameters = Hyperparameters(model, [*self.latent, self.words], inputs, held)
        empty = self.assemble.unstack(
            np.empty((self.assemble.n_rows, self.assemble.n_topics.max()))
        )
        self.shapes = {name: table.shape for name, table in empty.items()}

    def _refuse_rewiring(self) -> None:
        model = self.model
        for name, table in self.tables.items():
            if table not in model.free_RVs or not isinstance(table.owner.op, NormalRV):
                raise UnsupportedEdit(
                    f"'{table.name or name}' must be a Normal variable, passed to Topics as it is. "
                    "Edit its mu or sigma; a prior on sigma gives heavier tails."
                )
            if list(self.tables.values()).count(table) > 1:
                raise UnsupportedEdit(f"'{table.name}' is passed to Topics twice.")
        named = {**self.tables, "topic_words": self.topic_words, "topics": self.topics}
        for name, variable in named.items():
            if variable.name != name:
                raise UnsupportedEdit(f"'{variable.name}' must keep the name '{name}'.")
        if self.words not in model.observed_RVs:
            raise UnsupportedEdit(f"'{self.words.name}' must be observed.")
        for given, declared in zip(
            _parameters(self.words), (self.topic_words, self.topics), strict=False
        ):
            if given is not declared or declared not in model.free_RVs:
                raise UnsupportedEdit(
                    f"'{declared.name}' must be unobserved and passed to Words as it is."
                )
        for variable in self.latent:
            if model.rvs_to_transforms[variable] is not None:
                raise UnsupportedEdit(f"'{variable.name}' is sampled as it is, with no transform.")
        if any(v.owner.op.assemble is not self.assemble for v in (self.topic_words, self.words)):
            raise UnsupportedEdit("Topics, TopicWords and Words must be given the same assemble.")
        observed = model.rvs_to_values[self.words]
        if not np.array_equal(getattr(observed, "data", ()), self.assemble.corpus.tokens[1]):
            raise UnsupportedEdit(
                f"'{self.words.name}' must observe the assemble's own tokens. Change the events "
                "before the fit instead."
            )

    def priors(self, point: Point) -> Priors:
        """The priors at the hyperparameters of `point`."""
        inputs = self.hyperparameters.inputs(point)
        mean, sigma = (
            {name: np.broadcast_to(inputs[name][i], self.shapes[name]) for name in TABLES}
            for i in (0, 1)
        )
        for name, table in self.tables.items():
            if not (np.isfinite(inputs[name]).all() and (sigma[name] > 0).all()):
                raise UnsupportedEdit(f"'{table.name}' needs a finite mu and a positive sigma.")
        if not (inputs["concentration"] > 0).all():
            raise UnsupportedEdit(f"'{self.topic_words.name}' needs a positive concentration.")
        return Priors(mean, sigma, inputs["concentration"], self._edge_index)

    @property
    def _edge_index(self) -> dict[Edge, int]:
        return {edge: e for e, edge in enumerate(self.assemble.edges)}

    def initial_point(self) -> Point:
        point = initial_point(self.model)
        for name, table in self.tables.items():
            if point[table.name].shape != self.shapes[name]:
                raise UnsupportedEdit(f"'{table.name}' must keep its dims.")
        return point


def _parameters(variable: TensorVariable) -> list[TensorVariable]:
    return list(variable.owner.op.dist_params(variable.owner))


class _Candidates(Assemble):
    """Every candidate edge at once, and one row that stands for all interactions."""

    @property
    def n_configurations(self) -> Integers:
        return np.eye(1, len(self.n_topics), dtype=np.int64)[0]


def search_priors(declare: Declare, corpus: Corpus, width: int, edges: list[Edge]) -> Priors:
    """The priors that a search uses, with each hyperparameter at its initial value."""
    n_topics = np.full(len(corpus.processes), width)
    brief = replace(corpus, counts=tuple(counts[:1] for counts in corpus.counts))
    declaration = Declaration(declare(_Candidates(brief, n_topics, tuple(edges))))
    return declaration.priors(declaration.initial_point())
