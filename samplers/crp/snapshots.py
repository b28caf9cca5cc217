"""The whole states that a fit keeps of Eqs. 1-8, and their conversion to a `Draw`.

That model knows neither an occurrence's size nor any stretch. It explains a slow rendition by
several occurrences a few bins apart, and stray events by tiny ones. So the conversion joins
occurrences that stand together far beyond chance, and gives the tiny ones to the background.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln

from stretto.models.factorials import log_rising
from stretto.models.motifs import MotifData, restaurants
from stretto.models.motifs.distributions import draw_log_dirichlet
from stretto.models.motifs.draw import Draw
from stretto.models.motifs.neyman_scott.geometry import Geometry
from stretto.models.motifs.neyman_scott.process import Clusters, Process, Timed
from stretto.models.motifs.pair_correlation import close_pairs, excess_distances, typical_size
from stretto.models.motifs.restaurants import UNUSED

from ..core.motif_step import with_prefix
from ..core.slice_sampler import Point
from .state import compact

WHOLE, PIECE = 0.5, 0.2  # of a motif's typical size: the least for an occurrence, and for a piece
LARGEST_SHAPE = 50.0  # of the Gamma that is matched to the sizes
MOST_SEATED = 200_000  # events, in a check of the sizes: a random sample of more


@dataclass(frozen=True, eq=False)
class Seating:
    """A draw as the collapsed sampler has it. `seat` gives each event's occurrence, or -1."""

    data: MotifData
    seat: NDArray
    occurrences: Clusters
    inputs: Point  # the priors' parameters, and `background_words`

    def counts(self) -> NDArray[np.int64]:
        """The events by motif, word and lag."""
        data, cells, (_, start, motif, *_) = self.data, np.prod(self.data.shape), self.occurrences
        beyond = (motif.max(initial=-1) + 1) * cells
        base = np.append(motif * cells - start, beyond)
        cell = base[self.seat] + data.word * data.length + data.time
        keys = np.where(self.seat < 0, beyond, cell)
        return np.bincount(keys, minlength=beyond + 1)[:beyond].reshape(-1, *data.shape)

    def evidence(self, motif: int, counts: NDArray, word_totals: NDArray) -> float:
        """A lower bound on the log Bayes factor of this motif plus background, to background alone.

        It is the joint of one seating, where the Bayes factor sums over all. The background has
        flat priors, and the motif has its share of α.
        """
        data, eta, mine = self.data, self.inputs["eta"], self.occurrences.kind == motif
        size, document = self.occurrences.size[mine], self.occurrences.document[mine]
        alpha = np.resize(self.inputs["alpha"], data.spans.size) * mine.mean()
        seated, n, used = np.bincount(document, size, alpha.size), size.sum(), counts > 0
        rest = word_totals - counts.sum(axis=1)
        seating = (np.log(alpha / data.starts)[document] + gammaln(size)).sum()
        seating += betaln(n + 1, rest.sum() + 1) - log_rising(alpha, seated).sum()
        table = log_rising(eta[used], counts[used]).sum() - log_rising(eta.sum(), n)
        as_background = log_rising(rest + 1.0, word_totals - rest).sum()
        as_background -= log_rising(rest.sum() + rest.size, n) + size @ np.log(data.spans[document])
        return float(seating + table - as_background)


@dataclass(frozen=True, eq=False)
class SeatedDraw(Draw):
    """A converted draw. Its replicates are still those of Eqs. 1-8, given `seating`."""

    seating: Seating

    @property
    def drawn(self) -> Clusters:
        return self.seating.occurrences

    def replicate_occurrences(self, rng: np.random.Generator, n: int) -> list[Clusters]:
        earliest, spans = 1 - self.data.length, self.data.spans[self.drawn.document]
        return [self.drawn._replace(start=rng.integers(earliest, spans)) for _ in range(n)]

    def replicate_sizes(self, rng: np.random.Generator, n: int) -> tuple[NDArray, list[NDArray]]:
        seat, inputs = self.seating.seat, self.seating.inputs
        sample = np.sort(rng.choice(seat.size, min(seat.size, MOST_SEATED), False))
        prior = inputs["alpha"], inputs["share"], self.data.document[sample]
        seatings = [seat[sample], *(restaurants.draw_occurrences(rng, *prior) for _ in range(n))]
        observed, *replicated = (np.bincount(o + 1)[1:] for o in seatings)
        return observed[observed > 0], [sizes[sizes > 0] for sizes in replicated]

    def replicate(
        self, rng: np.random.Generator, n: int, occurrences: Clusters | None = None
    ) -> Timed:
        data, seating, start = self.data, self.seating, self.drawn.start
        document, spans = data.document[:n], data.spans.copy()
        if n < data.time.size and data.document[n] == document[-1]:  # That one is cut short.
            spans[document[-1]] = data.time[n] + 1
        if occurrences:
            kept = (spans / data.spans)[self.drawn.document]
            start = np.floor(occurrences.start * kept).astype(start.dtype)
        # The generator reads k and ost at o, however the occurrences are numbered.
        word, time = restaurants.draw_timed_words(
            rng,
            seating.seat[:n],
            np.append(self.drawn.kind, 0),
            start,
            draw_log_dirichlet(rng, seating.counts() + seating.inputs["eta"]),
            seating.inputs["background_words"],
            spans[document],
        ).T
        return Timed(document, time, word)


class SeatedSnapshots:
    """The `Snapshots` of a `CollapsedStep`. `data` are its events, with all their documents."""

    def __init__(self, step: Any, data: MotifData) -> None:
        self.step, self.data, self.names = step, data, [step.o, step.k, step.ost, step.log_phi]
        self._geometry = Geometry(data)

    def keep(self, point: Point) -> Point:
        seat, slot, start, first = compact(*(point[name] for name in self.names[:3]))
        latent = {"seat": seat, "slot": slot.astype(np.int32), "start": start, "first": first}
        return latent | {f"point.{name}": point[name] for name in point if name not in self.names}

    def draw(self, kept: Point) -> SeatedDraw:
        data, geometry, seating = self.data, self._geometry, self._seating(kept)
        whole, number = _whole_occurrences(seating.occurrences, geometry)
        owner, counts = np.append(number, -1)[seating.seat], seating.counts()
        tables = counts + seating.inputs["eta"]
        tables /= tables.sum(axis=(1, 2), keepdims=True)

        n, totals = np.bincount(whole.kind), np.bincount(data.word, minlength=len(data.words))
        mean = np.bincount(whole.kind, whole.size) / n
        excess = np.bincount(whole.kind, whole.size**2) / n - mean**2 - mean  # beyond a Poisson's
        by_motif = {
            "size_mean": mean,
            "size_shape": 1 / np.maximum(excess / mean**2, 1 / LARGEST_SHAPE),
            "weight": n / n.sum(),
            "hazard": np.zeros((n.size, 0)),
            "spread": np.ones(n.size),
            "effect": np.zeros((n.size, 0)),
            "evidence": np.array(
                [seating.evidence(k, one, totals) for k, one in enumerate(counts)]
            ),
        }
        share, words = np.mean(owner < 0), seating.inputs["background_words"]
        steady = np.tile(geometry.splines.steady(geometry.lift()), (totals.size, 1))
        background = share * owner.size * words, steady, np.zeros((totals.size, 1))
        process = Process(geometry, whole, tables, *background, Clusters.of(np.zeros((0, 5))))
        shared = {"alpha": np.array(n.sum() / data.spans.size), "share": share, "words": words}
        slots = np.unique(kept["slot"])
        return SeatedDraw(process, owner, whole.size, slots, by_motif, shared, seating)

    def whole_point(self, kept: Point, rng: np.random.Generator) -> Point:
        seating, first = self._seating(kept), kept["first"]
        k, ost = np.full(seating.seat.size, UNUSED), np.zeros(seating.seat.size, np.int64)
        k[first], ost[first] = kept["slot"], kept["start"]
        counts = np.zeros((self.data.slots, *self.data.shape))
        counts[np.unique(kept["slot"])] = seating.counts()
        log_phi = draw_log_dirichlet(rng, counts + seating.inputs["eta"])
        latent = np.append(first, UNUSED)[seating.seat], k, ost, log_phi
        return with_prefix(kept, "point.") | dict(zip(self.names, latent, strict=True))

    def last(self, point: Point) -> Point:
        return {name: value for name, value in point.items() if name != self.step.log_phi}

    def _seating(self, kept: Point) -> Seating:
        motif = np.unique(kept["slot"], return_inverse=True)[1]
        point, words = with_prefix(kept, "point."), self.step.words
        inputs = self.step.hyperparameters.inputs(point)
        if words:
            inputs["background_words"] = words.backward(point[words.name])
        size = np.bincount(kept["seat"] + 1, minlength=motif.size + 1)[1:]
        occurrences = Clusters(
            self.data.document[kept["first"]], kept["start"], motif, 0 * motif, size
        )
        return Seating(self.data, kept["seat"], occurrences, inputs)


def _whole_occurrences(drawn: Clusters, geometry: Geometry) -> tuple[Clusters, NDArray]:
    """Return the whole occurrences, and for each drawn one the whole one that it is in, or -1."""
    start, number = geometry.origins[drawn.document] + drawn.start, np.full(drawn.kind.size, -1)
    parts, n = [np.zeros((5, 0), np.int64)], 0
    for k in np.unique(drawn.kind):
        mine = np.flatnonzero(drawn.kind == k)
        starts, first, place = np.unique(start[mine], return_index=True, return_inverse=True)
        sizes = np.bincount(place, drawn.size[mine])
        leader = _leaders(starts, sizes, _stacking_reach(starts, sizes, geometry.data.length))
        leaders, group = np.unique(leader, return_inverse=True)
        total = np.bincount(group, sizes)
        offset = np.rint(np.bincount(group, sizes * (starts - starts[leader])) / total)
        kept, head = total >= WHOLE * typical_size(total), mine[first[leaders]]
        number[mine] = np.where(kept, n + kept.cumsum() - 1, -1)[group[place]]
        rows = drawn.document[head], drawn.start[head] + offset, k, 0, total
        parts.append(np.array(np.broadcast_arrays(*rows), np.int64)[:, kept])
        n += kept.sum()
    return Clusters(*np.hstack(parts)), number


def _stacking_reach(starts: NDArray, sizes: NDArray, length: int) -> int:
    """The distance up to which one motif's sorted starts stand together beyond chance."""
    excess = excess_distances(starts[sizes >= PIECE * typical_size(sizes)], length)
    # The first gap ends it: beyond lie renditions that follow one another.
    distances = np.append(0, excess[excess <= length // 2])
    return int(distances[np.append(np.diff(distances) > max(1, length // 10), True).argmax()])


def _leaders(start: NDArray, size: NDArray, reach: int) -> NDArray:
    """Non-maximum suppression: each start follows the densest one within reach."""
    pairs, density = list(close_pairs(start, reach)), size.astype(float)
    for earlier, later, distance in pairs:
        density[earlier] += size[later] * (1 - distance / (reach + 1))
        density[later] += size[earlier] * (1 - distance / (reach + 1))
    rank, leader = np.argsort(np.argsort(density, kind="stable")), np.arange(start.size)
    for earlier, later, _ in pairs:
        for one, other in [(earlier, later), (later, earlier)]:
            denser = rank[other] > rank[leader[one]]
            leader[one[denser]] = other[denser]
    while not np.array_equal(further := leader[leader], leader):
        leader = further
    return leader
