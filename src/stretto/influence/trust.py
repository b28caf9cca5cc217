"""Which edges can be trusted: the negative control, and the checks that bear on each pair.

A posterior probability is only as good as the model. So a fit also looks for edges where none can
be true, and checks the model's predictions. An edge is trusted only if it survives both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from stretto.models.graph import Floats, Integers
from stretto.results.checks import LEVEL, Check
from stretto.results.verdict import Finding

LIKELY = 0.9  # The least probability of a trusted edge.
ANY = -1  # In `PairCheck.bears_on`, every process.
WITHIN_CONTROL = "the negative control gave as strong an edge"
_CONTROL_QUANTILE = 0.95


@dataclass(frozen=True, eq=False)
class NegativeControl:
    """The fit's own evidence for edges, on data in which no edge can be true.

    Args:
        description: What was done to the data, to complete the sentence "With ..., the fit
            finds 2 edges".
        scores: For each replicate of the control, the log posterior odds of an edge for each
            ordered pair, as in the column `score` of pairs.csv. NaN marks a pair to leave out.

    Example:
        NegativeControl("each source shifted in time", scores)  # replicate × source × target
    """

    description: str
    scores: Floats

    @property
    def edges(self) -> float:
        """How many edges a replicate gives on average."""
        return float(np.sum(self.scores > 0) / len(self.scores))

    @property
    def threshold(self) -> float:
        """The score that a pair must pass: the highest of a replicate, in 95% of them.

        If most replicates find an edge, the model lacks something, and the fit's own edges have
        taken up part of it before the control saw it. The usual highest score is then added.
        """
        by_replicate = self.scores.reshape(len(self.scores), -1)
        highest = np.sort(np.fmax.reduce(by_replicate, axis=1, initial=-np.inf))
        usual = max(highest[(highest.size - 1) // 2], 0)
        return float(highest[int(np.ceil(_CONTROL_QUANTILE * highest.size)) - 1] + usual)


@dataclass(frozen=True, eq=False, repr=False)
class PairCheck(Check):
    """A check whose failure casts doubt on some edges. That of a plain `Check` casts it on none.

    Args:
        bears_on: For each statistic, the numbers of two processes. If the statistic is among those
            that make the check fail, no edge between them is trusted. `ANY` stands for every
            process, so (3, ANY) bears on all the edges of process 3.
    """

    bears_on: Integers = field(kw_only=True)

    def doubted(self, n_processes: int) -> np.ndarray:
        """By source and target, whether a failure of this check bears on the pair."""
        doubted = np.zeros((n_processes, n_processes), bool)
        if self.passed:
            return doubted
        # A statistic is at fault if it lies further out than a replicate's worst seldom does.
        observed, replicated = np.abs(self._deviations[0]), np.abs(self._deviations[1:])
        limit = min(np.quantile(replicated.max(axis=1), 1 - LEVEL), observed.max())
        for pair in np.asarray(self.bears_on)[observed >= limit]:
            doubted[tuple(slice(None) if k == ANY else k for k in pair)] = True
        return doubted | doubted.T


def naming_worst[C: Check](check: C, y_label: str, advice: str) -> C:
    """The check with its label and advice filled in.

    `advice` may name the statistic that is furthest out as {worst}, and its side as {way}.
    """
    worst, way = check.misfit.label, "more" if check.misfit.size > 0 else "less"
    return replace(check, y_label=y_label, advice=advice.format(worst=worst, way=way))


def judged_edges(
    edges: pd.DataFrame,
    pairs: pd.DataFrame,
    processes: pd.Index,
    control: NegativeControl | None,
    checks: Sequence[Check],
    fit_trusted: bool,
) -> pd.DataFrame:
    """The table of edges, with the columns `link_probability` and `trusted`.

    An edge is trusted if the fit allows any to be, and it is likely, has no `note`, stands out
    from the control and has no failed check against it. The last two reasons become its note.
    """
    ends = ["source", "target"]
    of_pair = pairs.set_index(ends).reindex(pd.MultiIndex.from_frame(edges[ends]))
    cells = processes.get_indexer(edges["source"]), processes.get_indexer(edges["target"])
    reasons: dict[str, Any] = {}
    if control:
        reasons[WITHIN_CONTROL] = of_pair["score"].to_numpy() <= control.threshold
    for check in checks:
        if isinstance(check, PairCheck):
            reasons[f"the check of {check.name} failed"] = check.doubted(len(processes))[cells]
    note, likely = edges["note"].astype(str), edges["probability"] >= LIKELY
    for reason, applies in reasons.items():
        note = note.mask(likely & (note == "") & applies, reason)
    return edges.assign(
        note=note,
        link_probability=of_pair["link_probability"].to_numpy(float),
        trusted=likely & (note == "") & fit_trusted & (control is not None),
    )


def expected_false_edges(edges: pd.DataFrame, control: NegativeControl | None) -> float:
    """How many of the edges are false, by their probabilities or by the control: the larger.

    Both estimate the same number if the model is right. An edge with no probability counts half.
    """
    by_posterior = float((1 - edges["probability"].fillna(0.5)).sum())
    return max(by_posterior, min(control.edges, len(edges)) if control else 0.0)


def control_finding(edges: pd.DataFrame, control: NegativeControl) -> Finding:
    """What the control gave, and what that means for the edges."""
    count = f"{control.edges:.0f}" if control.edges >= 10 else f"{control.edges:.2g}"
    found = f"{count} edge{'s' * (count != '1')}" if control.edges else "no edge"
    text = f"The negative control, with {control.description}, gave {found}."
    if not len(edges):
        return Finding("note", text)
    advice = f"Expect about {expected_false_edges(edges, control):.1f} of the edges to be false."
    if within := int((edges["note"] == WITHIN_CONTROL).sum()):
        text += f" It matches the evidence for {within} of the {len(edges)} found here."
        return Finding("warning", text, f"{advice} Rely on those that are marked as trusted.")
    return Finding("note", text, advice)
