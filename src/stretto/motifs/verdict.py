"""The verdict on a motif fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stretto.results.diagnostics import convergence_findings
from stretto.results.verdict import Finding, Verdict

from .summary.support import FoundMotif
from .summary.tables import leading_words

MINOR_SHARE = 0.01  # of all events: disagreement on a smaller, uncoupled motif is only a warning
MAJOR_SHARE = 0.1  # an unlisted motif of this share is mentioned, if its occurrences are clusters
CLUSTER_SIZE = 5
LINKED = 0.7  # share of each motif's occurrences that stand at one delay from the other's
FEWEST_LINKED = 5


def judge(
    found: Sequence[FoundMotif],
    diagnostics: pd.DataFrame,
    words: pd.Index,
    n_events: int,
    chains: int,
    draws: int,
    paper: bool,
) -> Verdict:
    mixing = convergence_findings(diagnostics, chains, draws)
    doubtful = [one for one in found if not one.reported and _weighty(one, n_events)]
    nothing = not doubtful and not any(one.supported for one in found)
    if nothing and chains > 1 and diagnostics["r_hat"].notna().any():
        why = "With no motif, lone events and the background explain the same data, so they wander."
        mixing = [
            replace(finding, level="warning", advice=why) if finding.level != "note" else finding
            for finding in mixing
        ]
    reported = [one for one in found if one.reported]
    findings = [*_agreement(found, words, n_events, chains), *mixing, *_window(reported)]
    if doubtful := [one for one in doubtful if one.common]:
        share = sum(one.events for one in doubtful) / n_events
        text = (
            f"{share:.0%} of the events form clusters that are not shown to recur beyond chance "
            f"(words {leading_words(doubtful[0].phi, words)}), so they are not listed."
        )
        findings.append(Finding("warning", text, "A longer recording may settle that."))
    if loose := [number for number, one in enumerate(reported, 1) if not one.coupled]:
        text = f"In {_named(loose)} the words are not shown to keep time with one another."
        reason = "Single words' bursts can explain that much, or make up most of the events."
        findings.append(Finding("note", text, reason))
    if paper:
        text = "The paper's Eqs. 18-22 only approximate the posterior, and it has no background."
        findings.append(Finding("warning", text, "Leave out --paper unless you are studying it."))
    return Verdict(findings)


def _weighty(one: FoundMotif, n_events: int) -> bool:
    """In noise the chains hold a motif too, but its occurrences are lone events."""
    return one.typical_size >= CLUSTER_SIZE and one.events >= MAJOR_SHARE * n_events


def _agreement(
    found: Sequence[FoundMotif], words: pd.Index, n_events: int, chains: int
) -> Iterator[Finding]:
    numbered = [(number, one) for number, one in enumerate(found, 1) if one.supported]
    if everywhere := [number for number, one in numbered if one.reported and one.found_by.all()]:
        who = f"All {chains} chains" if chains > 1 else "The chain"
        yield Finding("note", f"{who} found {_named(everywhere)}.")
    disputed = [(number, one) for number, one in numbered if not one.found_by.all()]
    if not disputed and not everywhere:
        text = "No chain found a motif that the data support beyond chance."
        yield Finding("note", text, "If you expected one, try another --bin or --length.")
    for major in (True, False):
        named = [
            f"{f'motif {number}' if one.reported else 'an unlisted motif'} "
            f"({one.found_by.sum()} of {chains}; words {leading_words(one.phi, words)})"
            for number, one in disputed
            if major == (one.coupled or one.events >= MINOR_SHARE * n_events)
        ]
        if named:
            more = f", and {len(named) - 4} more" * (len(named) > 4)
            text = f"Only some chains found {', '.join(named[:4])}{more}."
            if major:
                yield Finding(
                    "problem", text, "Rely only on motifs that all found, or raise --tune."
                )
            else:
                yield Finding("warning", text, "Each is uncoupled, with under 1% of the events.")


def _window(reported: Sequence[FoundMotif]) -> Iterator[Finding]:
    coupled = [(number, one) for number, one in enumerate(reported, 1) if one.coupled]
    advice = "The length is probably too short: fit again with a larger --length."
    if full := [number for number, one in coupled if _fills(one.motif.counts)]:
        yield Finding("warning", f"Activity fills the whole window in {_named(full)}.", advice)
    for (a, first), (b, second) in permutations(coupled, 2):
        if _follows(second, first):
            text = f"Motif {b} nearly always follows motif {a} at a fixed delay, as if part of it."
            yield Finding("warning", text, advice)


def _fills(counts: NDArray) -> bool:
    """Squares tell a motif's own cells from the stray events that it collects at every lag."""
    profile = np.square(counts).sum(axis=0)
    edge = max(1, profile.size // 15)
    return min(profile[:edge].mean(), profile[-edge:].mean()) >= 0.1 * profile.mean()


def _follows(second: FoundMotif, first: FoundMotif) -> bool:
    earlier, later = (one.occurrences.likely().start + one.motif.onset for one in (first, second))
    length = first.phi.shape[1]
    hits = [np.isin(earlier + delay, later).sum() for delay in range(1, 2 * length)]
    needed = max(FEWEST_LINKED, LINKED * max(earlier.size, later.size))
    return any(count >= needed for count in hits)


def _named(numbers: Sequence[int]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"motifs {numbers[0]} to {numbers[-1]}"
    return f"motif{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
