"""A name for each topic, from the words that mark it out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from stretto.results.labels import short_labels

MOST_WORDS = 3
MOST_LETTERS = 40  # in a name of several words
type Names = dict[tuple[Any, int], str]


def topic_names(topic_words: pd.DataFrame) -> Names:
    """By process and topic. Topics of different processes share a name if they share its words.

    A word leads if it is likely in the topic, and likelier there than in the process's others.
    """
    names, short = {}, short_labels(topic_words["word"].unique(), 24)
    for process, rows in topic_words.groupby("process", sort=False, observed=True):
        table = rows["probability"].to_numpy().reshape(rows["topic"].max() + 1, -1)
        lead = rel_entr(table, table.mean(axis=0)) if len(table) > 1 else table
        own = []
        for weights in lead:
            words = np.argsort(-weights, kind="stable")[:MOST_WORDS]
            letters = np.cumsum([len(short[word]) for word in rows["word"].iloc[words]])
            leading = (weights[words] >= weights.max() / 3) & (letters <= MOST_LETTERS)
            words = np.sort(words[: max(leading.sum(), 1)])
            own.append(", ".join(short[word] for word in rows["word"].iloc[words]))
        for topic, name in enumerate(own):
            twins = own[:topic].count(name)
            names[process, topic] = name + f" ({twins + 1})" * bool(twins)
    return names


def legend_of(names: Names) -> pd.Index:
    """Each name once. Its position sets its colour, in every picture."""
    return pd.Index(list(dict.fromkeys(names.values())))
