"""The log joint of seating and events with φ integrated out, as one term for each parameter."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlog1py, xlogy

from stretto.models.factorials import log_rising

from .state import State


class Density:
    """Holds a state's sufficient statistics, so that each term is cheap to evaluate again."""

    def __init__(self, state: State) -> None:
        self.state = state
        motifs = state.motifs
        counts = state.tables.counts[:, motifs]
        self.cells, columns = np.nonzero(counts)
        self.cell_counts = counts[self.cells, columns]
        self.motif_events = state.tables.total[motifs]
        self.motif_occurrences = state.tables.occupancy[motifs]
        self.n_occurrences = state.n_occurrences
        first = state.seating.first[: self.n_occurrences]
        self.by_document = np.diff(np.searchsorted(first, state.stream.bounds))  # occurrences
        self.seated = state.seating.seated.copy()
        self.background = state.background_counts

    @property
    def terms(self) -> dict[str, Callable[[NDArray], float]]:
        names = "alpha", "gamma", "eta", "share", "background_words", "background_prior"
        return {name: getattr(self, name) for name in names}

    def alpha(self, alpha: NDArray) -> float:
        return (self.by_document * np.log(alpha) - log_rising(alpha, self.seated)).sum()

    def gamma(self, gamma: NDArray) -> float:
        return self.motif_events.size * np.log(gamma) - log_rising(gamma, self.n_occurrences)

    def eta(self, eta: NDArray) -> float:
        if not eta.min() > 0:
            return -np.inf
        cells = log_rising(eta.ravel()[self.cells], self.cell_counts).sum()
        return cells - log_rising(eta.sum(), self.motif_events).sum()

    def share(self, share: NDArray) -> float:
        if not 0 <= share < 1:
            return -np.inf
        return xlogy(self.background.sum(), share) + xlog1py(self.seated.sum(), -share)

    def background_words(self, words: NDArray) -> float:
        return xlogy(self.background, words).sum()

    def background_prior(self, concentration: NDArray) -> float:
        """The previous term, with Dirichlet words integrated out."""
        if not concentration.min() > 0:
            return -np.inf
        whole = log_rising(concentration.sum(), self.background.sum())
        return log_rising(concentration, self.background).sum() - whole

    @property
    def parameter_free(self) -> dict[str, float]:
        """The rest, by the variable that it belongs to. Motifs count as unlabelled."""
        stream = self.state.stream
        return {
            "o": gammaln(self.state.sizes).sum(),
            "k": gammaln(self.motif_occurrences).sum(),
            "ost": -(self.by_document * np.log(stream.spans + stream.length - 1)).sum(),
            "events": -((np.diff(stream.bounds) - self.seated) * np.log(stream.spans)).sum(),
        }

    def total(self, parameters: dict[str, NDArray]) -> float:
        terms, rest = self.terms, sum(self.parameter_free.values())
        return float(rest + sum(terms[n](v) for n, v in parameters.items()))
