"""Pictures of a motif fit: each motif as word by lag, and the events coloured by motif."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from stretto.data.events import Events
from stretto.results.plotting import GREY, colour, new_figure, plain

from .summary.tables import peak_lags, words_in_order

MOST_MOTIFS = 12
MOST_WORDS = 24  # in one motif's panel
MOST_LABELS = 80
MOST_LENGTHS = 40  # of a motif, across the raster
MOST_EVENTS = 20_000


def motif_figure(tables: NDArray, summary: pd.DataFrame, words: pd.Index) -> Figure:
    shown = min(len(tables), MOST_MOTIFS)
    if not shown:
        figure = new_figure(6, 1)
        figure.text(0.5, 0.5, "No motif was found.", ha="center", va="center")
        return figure
    columns = min(shown, 4)
    rows = -(-shown // columns)
    figure = new_figure(0.6 + 2.6 * columns, 0.5 + 3.1 * rows)
    for m, about in enumerate(summary[:shown].itertuples()):
        axes = figure.add_subplot(rows, columns, m + 1)
        order = words_in_order(tables[m], MOST_WORDS)
        shades = LinearSegmentedColormap.from_list("motif", ["white", colour(m), "black"])
        norm = PowerNorm(0.7, 0, 1.4 * tables[m].max())
        axes.imshow(tables[m, order], cmap=shades, norm=norm, aspect="auto", interpolation="none")
        axes.set_yticks(range(order.size), [plain(word, 14) for word in words[order]], fontsize=7)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        kind = "coupled" if about.words_coupled else "not coupled"
        axes.set_title(f"Motif {about.motif}: {about.occurrences} times, {kind}", size=9, y=1)
    rest = f"; the first {shown} of {len(tables)} motifs" * (shown < len(tables))
    figure.supxlabel(f"lag in bins; darker is likelier{rest}", fontsize=10)
    figure.supylabel("word", fontsize=10)
    return figure


def word_order(tables: NDArray, summary: pd.DataFrame, totals: NDArray) -> NDArray:
    """Words grouped by the motif that they belong to most, and sorted by their place in it."""
    home, place = np.full(totals.size, len(tables)), np.zeros(totals.size)
    shares = tables.sum(axis=2) * summary["events"].to_numpy()[:, None] / np.maximum(totals, 1)
    # A coupled motif has first claim on a word, even from the motif of that word's own bursts.
    coupled = summary["words_coupled"].to_numpy()
    for group in (np.flatnonzero(~coupled), np.flatnonzero(coupled)):
        if group.size:
            words = np.flatnonzero(shares[group].max(axis=0) >= 0.15)
            home[words] = group[shares[group][:, words].argmax(axis=0)]
            place[words] = peak_lags(tables[home[words], words])
    return np.lexsort((place, home))


def raster_figure(events: Events, order: NDArray, motif: NDArray, length: int) -> Figure:
    """The busiest stretch that stays legible. `motif` has one entry an event, 0 for none."""
    document, time, word = (
        np.repeat(a, events.count) for a in (events.document, events.bin, events.word)
    )
    width = MOST_LENGTHS * length
    stretch = document * (events.spans.max() // width + 1) + time // width
    _, first, place = np.unique(stretch, return_index=True, return_inverse=True)
    best = np.bincount(place, (motif > 0) + 1e-3).argmax()
    shown = np.flatnonzero(place == best)[:MOST_EVENTS]
    x, y = events.time_of(document[shown], time[shown]), np.argsort(order)[word[shown]]

    figure = new_figure(11, np.clip(1.6 + 0.085 * order.size, 3, 8))
    axes, handles = figure.subplots(), []
    size = np.clip(260 / order.size, 2, 6)
    for number in np.unique(motif[shown]):
        mine, shade = motif[shown] == number, colour(number - 1) if number else GREY
        axes.plot(x[mine], y[mine], "|", color=shade, markersize=size, markeredgewidth=1.3)
        label = f"motif {number}" if number else "no motif"
        handles.append(Line2D([], [], color=shade, marker="s", linestyle="", label=label))
    figure.legend(handles=handles[:20], loc="outside right upper", frameon=False, fontsize=9)
    ticks = np.arange(0, order.size, -(-order.size // MOST_LABELS))
    axes.set_yticks(ticks, [plain(word, 20) for word in events.words[order[ticks]]], fontsize=6)
    axes.set(xlabel="time", ylabel="word, by its place in its motif", ylim=(order.size, -1))
    axes.margins(x=0.005)
    if events.timestamps:
        dates = AutoDateLocator(tz=events.timezone)
        axes.xaxis.set_major_locator(dates)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(dates, tz=events.timezone))
    title = "Events by motif"
    if shown.size < motif.size:
        label = plain(events.documents[document[first[best]]])
        title += ": the busiest stretch" + f", in document {label}" * (events.spans.size > 1)
    axes.set_title(title, loc="left", y=1)
    return figure
