"""The search for motifs, which must accept what the declared model prefers."""

import numpy as np
import pytest

from stretto.models.motifs import MotifData
from stretto.samplers.init.matching import Sketch
from stretto.samplers.init.search import search
from stretto.samplers.neyman_scott.chain import MOVES
from stretto.samplers.neyman_scott.step import NeymanScottStep

pytestmark = pytest.mark.slow

WORDS, LENGTH, APART = 12, 12, 40


def sequence(words, lags=LENGTH, width=0.8):
    table = np.zeros((WORDS, lags))
    centres = np.linspace(0.2, 0.8, len(words))[:, None] * lags
    table[words] = np.exp(-0.5 * ((np.arange(lags) - centres.round()) / width) ** 2)
    return table / table.sum()


FIRST, SECOND = sequence(range(6)), sequence(range(6, 12))


def empty_trial(model, tables, size=25, stray=300):
    """A recording with one occurrence of each table, and the search's start on it."""
    rng, span = np.random.default_rng(0), APART * (len(tables) + 1)
    time, word = [rng.integers(span, size=stray)], [rng.integers(WORDS, size=stray)]
    for n, table in enumerate(tables):
        cells = rng.choice(table.size, rng.poisson(size), p=table.ravel())
        word.append(cells // table.shape[1])
        time.append(APART * n + rng.integers(15) + cells % table.shape[1])
    time, word = np.concatenate(time), np.concatenate(word)
    order = np.lexsort((word, time))
    data = MotifData(0 * time, time[order], word[order], np.array([span]), range(WORDS), LENGTH, 8)
    step = NeymanScottStep(model=model(data))
    return step.trial(step.layout, step.start, rng), step


def counts(trial):
    return sorted(int(one.sketch.occurrences) for one in trial.motifs().values())


def test_two_motifs_that_began_as_one_are_told_apart(edited):
    empty, _ = empty_trial(edited(), [FIRST, SECOND, FIRST] * 15)
    mixed = empty.changed((), [Sketch(12 * (FIRST + SECOND), 45)])
    assert len(counts(mixed)) == 1
    assert counts(search(mixed, np.random.default_rng(1))) == pytest.approx([15, 30], abs=1)


def test_the_halves_of_one_motif_are_joined(edited):
    empty, _ = empty_trial(edited(), [FIRST] * 30, size=40)
    early = np.arange(WORDS)[:, None] < 3
    halves = empty.changed((), [Sketch(40 * FIRST * part, 30) for part in (early, ~early)])
    assert len(counts(halves)) == 2
    assert counts(search(halves, np.random.default_rng(1))) == pytest.approx([30], abs=1)


@pytest.mark.parametrize(
    ("edits", "found"),
    [
        ([], [5, 30]),
        ([("gamma = 1.0", "gamma = 1e-100")], [30]),
        ([("alpha = pm.", "alpha = 1e-40  # ")], []),
    ],
    ids=["default", "gamma", "alpha"],
)
def test_the_declared_priors_decide_which_motifs_are_accepted(edited, edits, found):
    empty, _ = empty_trial(edited(*edits), [FIRST] * 30 + [SECOND] * 5, stray=1000)
    best = search(empty, np.random.default_rng(1))
    assert counts(best) == pytest.approx(found, abs=1)


def test_slack_keeps_a_motif_from_outgrowing_its_length_by_stretching_every_occurrence(edited):
    def mean_log_stretch(*edits):
        table = sequence(range(6), 18, 3.0)
        empty, step = empty_trial(edited(*edits), [table] * 30, size=80, stray=5)
        trial = empty.changed((), [Sketch(80 * table[:, 3:15], 30)])
        trial.chain.moves = MOVES
        trial.chain.advance(300, step.updater(trial.point, trial.chain.rng))
        return trial.chain.state.mean_log_stretch[0]

    held, free = mean_log_stretch(), mean_log_stretch(("stretch_slack=0.008,", ""))
    assert held < 0.1 < 0.2 < free  # A window of 12 would need 0.4 to hold all 18 bins.
