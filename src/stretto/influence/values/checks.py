"""Predictive checks of a values fit, on the errors of one posterior draw.

Under the model those are independent, and their normal scores are standard Normal, as are their
replicates.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtr

from stretto.data.durations import as_fraction, format_duration
from stretto.models.graph import Floats
from stretto.results.checks import MIN_REPLICATES, Check

from ..draws import Draws
from ..trust import ANY, PairCheck, naming_worst
from .problem import ValueProblem

LATER = 3  # The check of longer lags reaches this many beyond the longest.
STRETCHES = 10
_MOST_PRODUCTS = 50_000_000  # Beyond these, only the earlier rows are counted.
_REPLICATES = 2 * MIN_REPLICATES - 1


def predictive_checks(problem: ValueProblem, draws: Draws) -> list[Check]:
    """Three of dependence, which bear on the edges that they touch, and two of sizes."""
    data, names, rng = problem.data, problem.processes, np.random.default_rng(draws.seed)
    errors = _normal_scores(draws)
    n, max_lag, others = len(names), problem.settings["max_lag"], ~np.eye(len(names), dtype=bool)
    rows = min(len(errors), max(1000, _MOST_PRODUCTS // n**2))
    stretch = np.arange(len(errors)) * min(STRETCHES, len(errors)) // len(errors)
    lags = np.arange(max(max_lag, data.own_lags) + LATER + 1)
    soon, late = lags[: max_lag + 1], lags[max_lag + 1 : max_lag + 1 + LATER]

    def statistics(errors: Floats) -> tuple[Floats, ...]:
        unit = errors[:rows] / (np.linalg.norm(errors[:rows], axis=0) + 1e-300)
        correlation = np.abs([unit[: max(rows - lag, 0)].T @ unit[lag:] for lag in lags])
        sizes = np.abs(errors) / (np.abs(errors).mean(axis=0) + 1e-300)
        return (
            correlation[soon].max(axis=0)[others],
            correlation[late].max(axis=0)[others],
            correlation[1:].max(axis=0).diagonal(),
            np.mean(sizes < 0.5, axis=0),
            np.bincount(stretch, sizes.mean(axis=1)) / np.bincount(stretch),
        )

    drawn = [statistics(rng.normal(size=errors.shape)) for _ in range(_REPLICATES)]
    columns = zip(statistics(errors), *drawn, strict=True)
    cross, longer, own, tails, spread = (np.array(column, np.float32) for column in columns)
    document, bin, _ = problem.rows
    limits = [data.rows[stretch == k][[0, -1]] for k in range(stretch[-1] + 1)]
    named = [problem.events.name_of(document[ends], bin[ends]) for ends in limits]
    starts, spans = [first for first, _ in named], list(map(" to ".join, named))

    def dependence(name: str, values: Floats, ends: np.ndarray, among: np.ndarray) -> PairCheck:
        """Its advice begins with the lag and the times that add most to its worst pair."""
        labels = [str(names[i]) if i == j else f"{names[i]} → {names[j]}" for i, j in ends]
        kind, bears_on = "pair", ends
        if ends[0, 0] == ends[0, 1]:
            kind, bears_on = "process", np.column_stack([ends[:, 0], np.full(n, ANY)])
        check = PairCheck(name, values[0], values[1:], labels, kind, bears_on=bears_on)
        i, j = ends[check.misfit.position]
        products = [np.roll(errors[:, i], lag) * errors[:, j] for lag in among]
        worst = np.abs(np.sum(products, axis=1)).argmax()
        where = spans[np.argmax(np.bincount(stretch, products[worst]) * products[worst].sum())]
        return replace(check, advice=f"It is strongest at lag {among[worst]}, and from {where}.")

    def advised(check: Check, y_label: str, advice: str) -> Check:
        named = naming_worst(check, y_label, advice)
        return replace(named, advice=f"{check.advice} {named.advice}".strip())

    pairs, selves = np.argwhere(others), np.argwhere(~others)
    wider = format_duration(2 * as_fraction(problem.events.width), problem.events.timestamps)
    return [
        advised(
            dependence("cross-process dependence", cross, pairs, soon),
            "greatest correlation of errors",
            "The errors of {worst} are {way} alike than the model allows, as when something "
            "moves both, or an effect is not linear: give any known driver with --covariates.",
        ),
        advised(
            dependence("longer lags", longer, pairs, late),
            f"greatest correlation of errors beyond lag {max_lag}",
            f"The errors of {{worst}} are {{way}} alike beyond lag {max_lag} than expected, as "
            f"when an edge is slower: try --max-lag {data.own_lags + LATER}.",
        ),
        advised(
            dependence("own past", own, selves, lags[1:]),
            "greatest autocorrelation of errors",
            "The errors of {worst} follow their own past {way} than the model allows, as when its "
            "memory is long or its cycle wanders: try --period, or "
            f"--max-lag {data.own_lags + LATER}.",
        ),
        advised(
            Check("shape of errors", tails[0], tails[1:], list(names), "process"),
            "share of errors under half the mean size",
            "{worst} has {way} small errors than the model allows, as when it has few distinct "
            f"values or calm spells. Means over --bin {wider} are smoother.",
        ),
        advised(
            Check(
                "noise over time",
                spread[0],
                spread[1:],
                starts,
                "the stretch of time that begins at",
            ),
            "mean size of errors",
            "The tenth of the rows that begins at {worst} is {way} noisy than the model allows, so "
            "probabilities may be too sure. Rely on the trusted edges, or fit those rows apart.",
        ),
    ]


def _normal_scores(draws: Draws) -> Floats:
    """By whole row and process."""
    step, state = draws.step, draws.states[0]
    errors = (step.residuals(state).errors / np.sqrt(step.variance(state))).T[step.data.rows]
    nu = step.nu(step.hyperparameters.inputs(draws.points[0]))
    return -np.sign(errors) * ndtri(stdtr(nu, -np.abs(errors)).clip(1e-300))
