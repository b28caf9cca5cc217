"""Rank plots for simulation-based calibration."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from stretto.results.plotting import GREY, colour, new_figure

BINS = 10


def rank_figure(ranks: pd.DataFrame, draws: int) -> Figure:
    """A histogram of each column, which holds the ranks of true values among so many draws."""
    figure = new_figure(11, 2.6)
    band = stats.binom.interval(0.99, len(ranks), 1 / BINS)
    panels = figure.subplots(1, ranks.shape[1], sharey=True)
    for axes, (name, own) in zip(panels, ranks.items(), strict=True):
        axes.axhspan(*band, color=GREY, alpha=0.4)
        counts = axes.hist(own, np.linspace(0, draws + 1, BINS + 1), color=colour(0), rwidth=0.8)[0]
        axes.set_title(f"{name}\np = {stats.chisquare(counts).pvalue:.2f}", size=10)
    label = f"rank of the true value among {draws} draws; grey holds 99% of uniform counts"
    figure.supxlabel(label, size=10)
    figure.supylabel("simulations", size=10)
    return figure
