"""A posterior predictive check: a vector of statistics, observed against replicated."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stretto.results.plotting import colour, new_figure, plain_labels

LEVEL = 0.02
MIN_REPLICATES = 50  # With fewer, the tail probability could never fall below LEVEL.
RUNAWAY = 10  # A replicate with so many times the events has run away.
_MOST_DRAWN = 30


class Misfit(NamedTuple):
    """The statistic that lies furthest out, and how many lie beyond 95% of the replicates.

    `size` is its distance in the replicates' standard deviations: positive if the data have more.
    """

    label: str
    observed: float
    expected: float
    size: float
    above: int
    below: int
    statistics: int
    position: int = 0  # among the statistics

    def __str__(self) -> str:
        if not self.size:
            return "no statistic deviates"
        observed, expected = (
            f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}" for x in (self.observed, self.expected)
        )
        text = (
            f"'{self.label}' is {observed} where the fit expects {expected}, "
            f"{abs(self.size):.1f} sd too {'high' if self.size > 0 else 'low'}"
        )
        counts = f"of {self.statistics} statistics, {self.above} are high and {self.below} low"
        return f"{text}; {counts}" if self.above + self.below > 1 else text


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Does the fitted model reproduce these statistics of the data?

    Args:
        name: Short, such as "word counts".
        observed: By statistic. For a latent one, its value in one posterior draw.
        replicated: By replicate and statistic, at least 50 rows. NaN stands for undefined,
            and a row of infinities for a replicate that ran away.
        labels: One for each statistic. `x_label` says what they are, `y_label` what is measured.
        advice: What a failure means, and what to change.

    Example:
        failed = [check for check in fit.checks() if not check.passed]
    """

    name: str
    observed: np.ndarray
    replicated: np.ndarray
    labels: Sequence[Any]
    x_label: str = ""
    y_label: str = ""
    advice: str = ""

    def __post_init__(self) -> None:
        if len(self.replicated) < MIN_REPLICATES:
            raise ValueError(f"A check needs {MIN_REPLICATES} replicates to be able to fail.")

    @cached_property
    def _deviations(self) -> np.ndarray:
        """Standardised statistics, the observed in row 0, all rows treated alike."""
        pooled = np.ma.masked_invalid(np.vstack([self.observed, self.replicated]).astype(float))
        variance = pooled.var(axis=0).filled(0)
        if not variance.any():
            return np.zeros(pooled.shape)
        # The floor keeps a count that is nearly always zero from outweighing all the others.
        scale = np.sqrt(variance + np.median(variance[variance > 0]) / 10)
        return ((pooled - pooled.mean(axis=0)) / scale).filled(0)

    @property
    def tail_probability(self) -> float:
        """The share of data sets, observed included, at least as far out as the observed one.

        A rank among exchangeable rows, so calibrated however the statistics are correlated. The
        fourth power notices both one large deviation and many small ones.
        """
        distance = np.sum(self._deviations**4, axis=1)
        return float(np.mean(distance >= distance[0]))

    @property
    def runaways(self) -> int:
        """How many replicates ran away. They would widen the rest until anything passed."""
        return int(np.isposinf(np.asarray(self.replicated, float)).all(axis=1).sum())

    @property
    def passed(self) -> bool:
        return self.tail_probability > LEVEL and not self.runaways

    @property
    def _finite(self) -> pd.DataFrame:
        return pd.DataFrame(np.ma.masked_invalid(np.asarray(self.replicated, float)))

    @cached_property
    def misfit(self) -> Misfit:
        """Its size and direction, which a tail probability at its floor cannot give."""
        replicated = np.ma.masked_invalid(np.asarray(self.replicated, float))
        expected, variance = replicated.mean(axis=0), replicated.var(axis=0).filled(0)
        excess = np.ma.masked_invalid(np.asarray(self.observed, float) - expected).filled(0)
        floor = np.median(variance[variance > 0]) / 10 if variance.any() else 0
        with np.errstate(all="ignore"):
            sizes = np.where(excess == 0, 0, excess / np.sqrt(np.maximum(variance, floor)))
        if not sizes.any():
            return Misfit("", np.nan, np.nan, 0.0, 0, 0, sizes.size)
        worst, n = int(np.abs(sizes).argmax()), replicated.count(axis=0)
        above, below = (
            int(np.sum(beyond.sum(axis=0).filled(0) > 0.975 * n))
            for beyond in (replicated < self.observed, replicated > self.observed)
        )
        observed, mean, size = (float(x[worst]) for x in (self.observed, expected, sizes))
        label = str(self.labels[worst])
        return Misfit(label, observed, mean, size, above, below, sizes.size, worst)

    def outliers(self, most: int = 10) -> pd.DataFrame:
        """List the statistics that lie furthest out.

        Args:
            most: How many.

        Returns:
            Each `statistic` with its `observed` value, and the mean (`expected`) and the 95% range
            (`low`, `high`) of its replicates.

        Example:
            fit.checks()[0].outliers()
        """
        shown = np.argsort(-np.abs(self._deviations[0]), kind="stable")[:most]
        replicated = self._finite[shown].set_axis(range(shown.size), axis=1)
        table = pd.DataFrame({"statistic": [str(self.labels[i]) for i in shown]})
        return table.assign(
            observed=np.asarray(self.observed, float)[shown],
            expected=replicated.mean(),
            low=replicated.quantile(0.025),
            high=replicated.quantile(0.975),
        ).dropna()

    def __repr__(self) -> str:
        outcome = "passed" if self.passed else "failed"
        text = f"{self.name}: {outcome} (tail probability {self.tail_probability:.2f})."
        text += f" Furthest out, {self.misfit}." * bool(self.misfit.size)
        if self.runaways:
            return f"{text} {self.runaways} replicates ran away: keep the model subcritical."
        return text if self.passed else f"{text} {self.advice}".strip()

    def to_datatree(self) -> xr.DataTree:
        """Groups `observed_data` and `posterior_predictive`, for ArviZ's `plot_ppc_*`.

        Returns:
            A tree with those two groups.

        Example:
            arviz.plot_ppc_interval(fit.checks()[0].to_datatree())
        """
        coords = {"statistic": [str(label) for label in self.labels]}
        replicated = (("chain", "draw", "statistic"), np.asarray(self.replicated, float)[None])
        observed = ("statistic", np.asarray(self.observed, float))
        return xr.DataTree.from_dict(
            {
                "observed_data": xr.Dataset({"value": observed}, coords),
                "posterior_predictive": xr.Dataset({"value": replicated}, coords),
            }
        )

    def figure(self) -> Figure:
        """`plot`, in a figure of its own.

        Returns:
            The figure.

        Example:
            fit.checks()[0].figure().savefig("check.pdf")
        """
        figure = new_figure(6.5, 3.2)
        self.plot(figure.subplots())
        return figure

    def plot(self, ax: Axes | None = None) -> Axes:
        """Observed points on the replicates' intervals: of many, those that deviate most.

        Args:
            ax: Where to draw; by default in a new figure.

        Returns:
            The axes.

        Example:
            fit.checks()[0].plot()
        """
        shown = np.sort(np.argsort(-np.abs(self._deviations[0]), kind="stable")[:_MOST_DRAWN])
        axes, place = ax or new_figure(6.5, 3.2).subplots(), np.arange(len(shown))
        replicated = self._finite[shown].set_axis(range(shown.size), axis=1)
        for tail, width in ((0.025, 1.5), (0.25, 5)):
            low, high = replicated.quantile([tail, 1 - tail]).to_numpy()
            axes.vlines(place, low, high, colour(0), linewidth=width, alpha=0.6)
        axes.plot(place, np.asarray(self.observed, float)[shown], "o", color="black", markersize=3)
        axes.set_xlim(-0.7, len(shown) - 0.3)
        labels = plain_labels([self.labels[i] for i in shown], 28)
        crowded = len(labels) * max(map(len, labels)) > 65
        axes.set_xticks(range(len(shown)), labels, rotation=90 * crowded, fontsize=8)
        part = f" (the {len(shown)} of {len(self.labels)} that deviate most)"
        axes.set_xlabel(self.x_label + part * (len(shown) < len(self.labels)))
        axes.set_ylabel(textwrap.fill(self.y_label, 24))
        axes.set_title(f"{self.name}: {'passed' if self.passed else 'failed'}", loc="left", y=1)
        axes.set_title("black: observed\nblue: 50% and 95% of replicates", loc="right", size=7, y=1)
        return axes


def marking_runaways(replicated: Any, sizes: Any, observed: int) -> np.ndarray:
    """Statistics as `Check` takes them, given each replicate's events and the recording's."""
    ran_away = np.array(sizes) > RUNAWAY * max(observed, 100)
    return np.where(ran_away[:, None], np.inf, replicated)
