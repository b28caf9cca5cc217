"""How well default fits recover planted motifs.

python -m stretto.analyses.motifs.recovery [SEEDS]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.signal import correlate
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

import stretto

from .simulate import SCENARIOS, Truth, simulate

WHOLE = 0.9  # cosine between a planted table and a fitted one


def matched(these: NDArray, those: NDArray, tolerance: float) -> int:
    """How many of these times pair off with one of those, within the tolerance."""
    if not (these.size and those.size):
        return 0
    near = KDTree(these[:, None]).sparse_distance_matrix(
        KDTree(those[:, None]), tolerance, output_type="ndarray"
    )
    graph = csr_array((np.ones(near.size), (near["i"], near["j"])), (these.size, those.size))
    return int(np.count_nonzero(maximum_bipartite_matching(graph) >= 0))


def pair_up(planted: NDArray, fitted: NDArray) -> list[tuple[int, int, float, int]]:
    """Planted motif, fitted motif, their cosine, and the fitted lag of the planted lag 0."""
    cosine, shift = np.zeros((2, len(planted), len(fitted)))
    for a, b in np.ndindex(cosine.shape):
        margin = planted.shape[2] - 1
        padded = np.pad(fitted[b], ((0, 0), (margin, margin)))
        products = correlate(padded, planted[a], "valid").ravel()
        cosine[a, b] = products.max() / np.linalg.norm(planted[a]) / np.linalg.norm(fitted[b])
        shift[a, b] = products.argmax() - margin
    pairs = zip(*linear_sum_assignment(cosine, maximize=True), strict=True)
    return [(a, b, cosine[a, b], int(shift[a, b])) for a, b in pairs]


def recovery(truth: Truth, motifs: pd.DataFrame, occurrences: pd.DataFrame) -> dict[str, Any]:
    """Motifs that came back whole, others reported, and F1 of likely starts to within a bin."""
    motif, word, lag = (motifs[name].to_numpy(int) for name in ("motif", "word", "lag"))
    fitted = np.zeros((motif.max(initial=0), truth.tables.shape[1], lag.max(initial=0) + 1))
    fitted[motif - 1, word, lag] = motifs["probability"]
    likely = occurrences[occurrences["probability"] >= 0.5]

    def starts(table: pd.DataFrame, motif: int) -> NDArray:
        mine = table[table["motif"] == motif]
        return (mine["document"].astype(int) * 2**32 + mine["start"]).to_numpy(float)

    pairs = pair_up(truth.tables, fitted)
    hits = sum(
        matched(starts(truth.occurrences, a), starts(likely, b + 1) + shift, 1.0)
        for a, b, _, shift in pairs
    )
    whole = int(sum(cosine >= WHOLE for _, _, cosine, _ in pairs))
    f1 = 2 * hits / (len(likely) + len(truth.occurrences)) if len(truth.occurrences) else np.nan
    return {"planted": len(truth.tables), "whole": whole, "spurious": len(fitted) - whole, "f1": f1}


def mixing(fit: "stretto.MotifFit") -> dict[str, Any]:
    """The worst figures among the quantities that do not depend on labels."""
    return {"r_hat": fit.diagnostics["r_hat"].max(), "ess": fit.diagnostics["ess_bulk"].min()}


def run(name: str, seed: int) -> dict[str, Any]:
    truth = simulate(SCENARIOS[name], seed)
    fit = stretto.fit_motifs(truth.events, SCENARIOS[name].length, seed=seed, quiet=True)
    coupled = {"coupled": fit.summary["words_coupled"].sum()}
    return {"scenario": name} | recovery(truth, fit.motifs, fit.occurrences) | coupled | mixing(fit)


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
    runs = pd.DataFrame([run(name, seed) for name in SCENARIOS for seed in seeds])
    counts = dict.fromkeys(["planted", "whole", "coupled", "spurious"], "sum")
    worst = {"f1": "min", "r_hat": "max", "ess": "min"}
    print(runs.groupby("scenario", sort=False).agg(counts | worst).round(3).to_string())
