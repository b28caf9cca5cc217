"""Give the topics of every draw the numbers that they have in the search's estimate."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from stretto.models.influence.assemble import Assemble, Floats, Integers
from stretto.samplers.influence.family import Family


def match(assemble: Assemble, words: Floats, reference: Floats) -> Integers:
    """draw × process × topic: which of a draw's topics has the words of each reference topic."""
    n_processes, width = len(assemble.n_topics), assemble.n_topics.max()
    order = np.tile(np.arange(width), (len(words), n_processes, 1))
    for k, n in enumerate(assemble.n_topics):
        own = assemble.corpus.vocabulary(k)
        overlap = np.sqrt(reference[:n, own]) @ np.sqrt(words[:, :n, own]).transpose(0, 2, 1)
        order[:, k, :n] = [linear_sum_assignment(each, maximize=True)[1] for each in overlap]
    return order


def relabel(assemble: Assemble, tables: dict[str, Floats], order: Integers) -> None:
    """Reorder, in place, the model's tables, each of which has a leading axis of draws."""

    def permute(table: Floats, processes: list[int]) -> Floats:
        """The last axes of the table run over the topics of these processes."""
        for axis, k in enumerate(processes, table.ndim - len(processes)):
            others = tuple(i for i in range(1, table.ndim) if i != axis)
            index = np.expand_dims(order[:, k, : table.shape[axis]], others)
            table = np.take_along_axis(table, index, axis)
        return table

    last_rows = assemble.n_configurations.cumsum()
    for k, n in enumerate(assemble.n_topics):
        own = assemble.corpus.vocabulary(k)
        words = tables["topic_words"][:, :, own].transpose(0, 2, 1)
        words[:] = permute(words, [k])
        for name, axes in (("initial", [k]), ("persistence", [k, k]), ("drive", [k])):
            if name in tables:
                tables[name][:, k] = permute(tables[name][:, k], axes)
        if rows := assemble.n_configurations[k]:
            family = Family.of(assemble, k)
            flat = tables["interaction"][:, last_rows[k] - rows : last_rows[k], :n]
            axes = [*(edge.source for edge in family.inputs), k]
            flat[:] = permute(flat.reshape(-1, *family.radix, n), axes).reshape(flat.shape)
    for e, (source, target, _) in enumerate(assemble.edges):
        tables["influence"][:, e] = permute(tables["influence"][:, e], [source, target])
