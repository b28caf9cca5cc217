"""The whole latent states that a fit keeps, a few from each chain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln

from stretto.inference.chains import Arrays
from stretto.models.motifs import MotifData
from stretto.samplers.motifs import MotifStep
from stretto.samplers.motifs.density import log_rising
from stretto.samplers.motifs.step import compact


def snapshot(names: Sequence[str], point: Arrays) -> Arrays:
    """A point without φ and unused slots. `names` are those of o, k, ost and log φ."""
    seat, slot, start, first = compact(*(point[name] for name in names[:3]))
    latent = {"seat": seat, "slot": slot.astype(np.int32), "start": start, "first": first}
    return latent | {f"point.{name}": point[name] for name in point if name not in names}


@dataclass(frozen=True)
class Draw:
    """One kept state. Occurrences are numbered by first event, and motifs from 0 without gaps."""

    data: MotifData
    seat: NDArray  # by event; -1 in the background
    first: NDArray  # by occurrence, like the next three
    motif: NDArray
    start: NDArray  # a bin of its own document
    size: NDArray
    slots: NDArray  # by motif
    point: Arrays  # the hyperparameters
    inputs: Arrays  # alpha, gamma, eta, share and background_words

    @classmethod
    def of(cls, kept: Arrays, step: MotifStep) -> "Draw":
        slots, motif = np.unique(kept["slot"], return_inverse=True)
        size = np.bincount(kept["seat"] + 1, minlength=motif.size + 1)[1:]
        point = {n.removeprefix("point."): v for n, v in kept.items() if n.startswith("point.")}
        inputs = step.hyperparameters.inputs(point)
        if step.words:
            inputs["background_words"] = step.words.backward(point[step.words.name])
        seat, first, start = kept["seat"], kept["first"], kept["start"]
        return cls(step.data, seat, first, motif, start, size, slots, point, inputs)

    @property
    def document(self) -> NDArray:
        return self.data.document[self.first]

    def counts(self) -> NDArray[np.int64]:
        """Motif by word by lag."""
        data, cells = self.data, np.prod(self.data.shape)
        beyond = self.slots.size * cells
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
