"""The predictive probability of new words, with every topic summed out."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stretto.models.influence.assemble import Assemble, Floats

from .block import Block, Parameters, operations_per_slice
from .emission import WordEmission
from .family import Family
from .kernels import scale_evidence
from .particles import filter_particles

MOST_OPERATIONS = 50_000  # a slice, for the exact filter
PARTICLES = 100


def log_predictive(assemble: Assemble, words: Floats, weights: Floats, seed: int) -> Floats:
    """log p(a slice's words | earlier words). Exact for each small connected part of the graph."""
    corpus, n = assemble.corpus, len(assemble.n_topics)
    emission = WordEmission(corpus)
    families = [Family.of(assemble, k) for k in range(n)]
    parameters = [
        Parameters(emission.log_words(words, f.process, f.radix[0]), weights[f.cells(assemble)])
        for f in families
    ]
    source, target, _ = np.array(assemble.edges, np.int64).reshape(-1, 3).T
    _, part = connected_components(coo_array((source + 1, (source, target)), (n, n)), False)
    total, large = np.zeros(len(corpus.age)), []
    for members in (np.flatnonzero(part == label) for label in np.unique(part)):
        own = [families[k] for k in members]
        if operations_per_slice(own) > MOST_OPERATIONS:
            large += members.tolist()
        else:
            block = Block(own, np.zeros((n, len(total)), np.int64), exact=True)
            total += block.expect([parameters[k] for k in block.members]).by_slice
    if large:
        evidence = np.ones((n, len(total), assemble.n_topics.max()))
        for k in large:
            total += scale_evidence(emission.log_evidence(k, parameters[k].log_words), evidence[k])
        odds, drive = assemble.odds(weights)
        predictive = filter_particles(assemble.wiring, odds, drive, evidence, PARTICLES, seed)
        total += np.log(predictive[large]).sum(axis=0)
    return total
