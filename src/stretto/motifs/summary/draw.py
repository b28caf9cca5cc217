"""One posterior draw as a summary reads it, whatever sampler made it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln

from stretto.models.motifs import MotifData
from stretto.models.motifs.densities import log_rising


@dataclass(frozen=True)
class Draw:
    """Occurrences are numbered by first event, and motifs from 0 without gaps."""

    data: MotifData
    seat: NDArray  # by event; -1 in the background
    document: NDArray  # by occurrence, like the next two
    motif: NDArray
    start: NDArray  # a bin of its own document
    inputs: dict[str, NDArray]  # alpha, gamma, eta, share and background_words

    @cached_property
    def size(self) -> NDArray:
        """The events of each occurrence."""
        return np.bincount(self.seat + 1, minlength=self.motif.size + 1)[1:]

    @property
    def n_motifs(self) -> int:
        return int(self.motif.max(initial=-1)) + 1

    def counts(self) -> NDArray[np.int64]:
        """Motif by word by lag."""
        data, cells = self.data, np.prod(self.data.shape)
        beyond = self.n_motifs * cells
        base = np.append(self.motif * cells - self.start, beyond)
        keys = np.where(
            self.seat < 0, beyond, base[self.seat] + data.word * data.length + data.time
        )
        return np.bincount(keys, minlength=beyond + 1)[:beyond].reshape(-1, *data.shape)

    def phi(self, counts: NDArray) -> NDArray:
        """The mean of φ, given these counts."""
        weights = counts + self.inputs["eta"]
        return weights / weights.sum(axis=(-2, -1), keepdims=True)

    def evidence(self, motif: int, counts: NDArray, word_totals: NDArray) -> float:
        """A lower bound on the log Bayes factor of this motif plus background, to background alone.

        It is the joint of one seating, where the Bayes factor sums over all. The background has
        flat priors, and the motif has its share of α.
        """
        data, eta, mine = self.data, self.inputs["eta"], self.motif == motif
        size, document = self.size[mine], self.document[mine]
        alpha = self.inputs["alpha"] * mine.mean()
        seated, n, used = np.bincount(document, size), size.sum(), counts > 0
        rest = word_totals - counts.sum(axis=1)
        seating = (np.log(alpha / data.starts[document]) + gammaln(size)).sum()
        seating += betaln(n + 1, rest.sum() + 1) - log_rising(alpha, seated).sum()
        table = log_rising(eta[used], counts[used]).sum() - log_rising(eta.sum(), n)
        as_background = log_rising(rest + 1.0, word_totals - rest).sum()
        as_background -= log_rising(rest.sum() + rest.size, n) + size @ np.log(data.spans[document])
        return float(seating + table - as_background)
