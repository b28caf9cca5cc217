"""The verdict on each motif, and on the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stretto.data.durations import as_fraction, format_duration
from stretto.results.diagnostics import MAX_R_HAT, convergence_findings, more_draws, settling
from stretto.results.run import Run
from stretto.results.verdict import Finding, Verdict

from .odd_words import odd_words
from .summary.mixing import LEAST_ESS
from .summary.support import FoundMotif
from .summary.tables import leading_words

MINOR_SHARE = 0.01  # of all events: disagreement on a smaller, uncoupled motif is only a warning
MAJOR_SHARE = 0.1  # an unlisted motif of this share is mentioned, if its occurrences are clusters
CLUSTER_SIZE = 5
LINKED = 0.7  # share of each motif's occurrences that stand at one delay from the other's
FEWEST_LINKED = 5
_IN_WORDS = {
    "motif_rate": "how often it occurs",
    "motif_size": "its size",
    "motif_lag_spread": "its timing",
    "motif_word_entropy": "its words",
    "motif_effects": "the effects on it",
}


@dataclass(frozen=True)
class Judge:
    """`own` holds the diagnostics of `motif_series`, which has `n_own` draws in all."""

    run: Run
    found: Sequence[FoundMotif]
    overall: pd.DataFrame
    own: pd.DataFrame
    n_own: int
    draws: int
    corrected: Sequence[str] = ()  # the user's factors on the occurrences

    @property
    def reported(self) -> list[FoundMotif]:
        return [one for one in self.found if one.reported]

    def doubts(self) -> list[Finding | None]:
        """For each reported motif, why it cannot be trusted."""
        return [self._doubt(number, one) for number, one in enumerate(self.reported, 1)]

    def verdict(self) -> Verdict:
        chains, doubts = self.run.settings["chains"], self.doubts()
        mixing = convergence_findings(self.overall, chains, self.draws)
        findings = [
            *self._agreement(),
            *self._unlisted(),
            *self._window(),
            *odd_words(self.run.events),
        ]
        # Where the fit's own finding has the reason, it is not said again for every motif.
        if chains > 1 and self.overall["r_hat"].notna().any():
            findings += [
                Finding("problem", f"Motif {number}: {doubt.text}", doubt.advice)
                for number, doubt in enumerate(doubts, 1)
                if doubt
            ]
        if loose := [number for number, one in enumerate(self.reported, 1) if not one.coupled]:
            text = f"In {_named(loose)} the words are not shown to keep time with one another."
            findings.append(Finding("note", text, "That takes repeats in both halves of the data."))
        if self.corrected:
            text = (
                f"'{self.corrected[0]}' depends on the occurrences, so a Metropolis test on "
                "PyMC's logp corrects each of their moves. That is exact, and slower."
            )
            findings.append(Finding("note", text))
        if self.run.settings["paper"]:
            text = (
                "The paper's Eqs. 18-22 only approximate the posterior, and it has no background."
            )
            findings.append(
                Finding("warning", text, "Leave out --paper unless you are studying it.")
            )
        verdict = Verdict([*findings, *mixing])
        usable = [number for number, doubt in enumerate(doubts, 1) if not doubt]
        if verdict.trusted or not usable:
            return verdict
        rest = [number for number, doubt in enumerate(doubts, 1) if doubt]
        other = (
            f"do not trust {_named(rest)} yet" if rest else "the rest of the fit has not settled"
        )
        return Verdict(verdict.findings, f"{_named(usable).capitalize()} can be used; {other}.")

    def _doubt(self, number: int, one: FoundMotif) -> Finding | None:
        chains, longer = one.held_by.size, f"--tune {4 * max(self.run.settings['tune'], 100)}"
        rows = self.own[self.own["quantity"].str.contains(rf"^\w+\[{number}[],]")]
        about = rows["quantity"].str.partition("[")[0].map(_IN_WORDS)
        if chains == 1:
            return Finding("problem", "One chain cannot vouch for it.")
        if rows["r_hat"].isna().all():
            return Finding(
                "problem", "Too few draws were kept to judge it.", more_draws(self.draws, 300)
            )
        if not one.held_by.all():
            text = f"Only {one.held_by.sum()} of {chains} chains hold it."
            return Finding("problem", text, f"A longer search may settle that: {longer}.")
        if one.found_by.sum() < 2:
            text = f"Only {one.found_by.sum()} of {chains} chains found it unaided."
            return Finding("problem", text, f"More searches may confirm it: --chains {2 * chains}.")
        worst, fewest = rows["r_hat"].idxmax(), rows["ess_bulk"].idxmin()
        if (r_hat := rows["r_hat"][worst]) > MAX_R_HAT:
            text = f"The chains disagree on {about[worst]} (R-hat {r_hat:.2f})."
            return Finding("problem", text, settling(r_hat, self.draws))
        if (ess := rows["ess_bulk"][fewest]) < min(LEAST_ESS, self.n_own / 4):
            text = f"There are only {ess:.0f} effective draws of {about[fewest]}."
            return Finding("problem", text, more_draws(self.draws, 2 * self.draws))
        return None

    def _agreement(self) -> Iterator[Finding]:
        events, chains = self.run.events, self.run.settings["chains"]
        if everywhere := [n for n, one in enumerate(self.reported, 1) if one.found_by.all()]:
            who = f"All {chains} chains" if chains > 1 else "The chain"
            yield Finding("note", f"{who} found {_named(everywhere)}.")
        disputed = [one for one in self.found if one.supported and not one.common]
        if not disputed and not self.reported:
            other = f"--length {self._lengths(0.25)} or --length {self._lengths(4)}"
            text = "No chain found a motif that the data support beyond chance."
            yield Finding(
                "note",
                text,
                f"If you expected one, try {other}." * (self.run.settings["lags"] >= 4),
            )
        for major in (True, False):
            named = [
                f"an unlisted motif ({one.held_by.sum()} of {chains}; "
                f"words {leading_words(one.phi, events.words)})"
                for one in disputed
                if major == (one.coupled or one.events >= MINOR_SHARE * events.total)
            ]
            more = f", and {len(named) - 4} more" * (len(named) > 4)
            text = f"Only some chains found {', '.join(named[:4])}{more}."
            if named and major:
                yield Finding("problem", text, "Rely only on the listed motifs.")
            elif named:
                yield Finding("warning", text, "Each is uncoupled, with under 1% of the events.")

    def _unlisted(self) -> Iterator[Finding]:
        events = self.run.events
        if doubtful := [
            one
            for one in self.found
            if one.common and not one.reported
            # In noise a CRP holds a motif too, but its occurrences are lone events.
            if one.typical_size >= CLUSTER_SIZE and one.events >= MAJOR_SHARE * events.total
        ]:
            share = sum(one.events for one in doubtful) / events.total
            text = (
                f"{share:.0%} of the events form clusters that are not shown to recur "
                f"(words {leading_words(doubtful[0].phi, events.words)}), so they are not listed."
            )
            yield Finding("warning", text, "A longer recording may settle that.")

    def _window(self) -> Iterator[Finding]:
        coupled = [(number, one) for number, one in enumerate(self.reported, 1) if one.coupled]
        advice = f"The length is probably too short: fit again with --length {self._lengths(2)}."
        if full := [number for number, one in coupled if _fills(one.motif.counts)]:
            yield Finding("warning", f"Activity fills the whole window in {_named(full)}.", advice)
        for (a, first), (b, second) in permutations(coupled, 2):
            if _follows(second, first):
                text = (
                    f"Motif {b} nearly always follows motif {a} at a fixed delay, as if part of it."
                )
                yield Finding("warning", text, advice)

    def _lengths(self, times: float) -> str:
        events = self.run.events
        bins = max(round(times * self.run.settings["lags"]), 1)
        return format_duration(bins * as_fraction(events.width), events.timestamps)


def _fills(counts: NDArray) -> bool:
    """Squares tell a motif's own cells from the stray events that it collects at every lag."""
    profile = np.square(counts).sum(axis=0)
    edge = max(1, profile.size // 15)
    return min(profile[:edge].mean(), profile[-edge:].mean()) >= 0.1 * profile.mean()


def _follows(second: FoundMotif, first: FoundMotif) -> bool:
    earlier, later = (one.occurrences.likely().start + one.extent.onset for one in (first, second))
    length = first.phi.shape[1]
    hits = [np.isin(earlier + delay, later).sum() for delay in range(1, 2 * length)]
    needed = max(FEWEST_LINKED, LINKED * max(earlier.size, later.size))
    return any(count >= needed for count in hits)


def _named(numbers: Sequence[int]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"motifs {numbers[0]} to {numbers[-1]}"
    return f"motif{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
