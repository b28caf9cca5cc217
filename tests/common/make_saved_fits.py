"""Write the small fits in saved/, which every later release must still open.

    python tests/common/make_saved_fits.py [FOLDER]

Run it without a folder only to add the fits of a new format: a released one is never remade.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import stretto
from stretto.results.output import FORMAT

AWKWARD_WORDS = ["<script>", "$x^$", "=1+1", "007", "NA"]


def motif_events(rng):
    """One sequence of five words, 25 times over, in noise."""
    starts = 30 * np.arange(25) + rng.integers(0, 20, 25)
    planted = [(start + lag, word) for start in starts for lag, word in enumerate(AWKWARD_WORDS)]
    noise = zip(rng.integers(0, 750, 30), rng.choice(AWKWARD_WORDS, 30), strict=True)
    return pd.DataFrame([*planted, *planted, *noise], columns=["time", "word"])


def influence_events(rng, slices=400):
    """The topic of "follower" mostly repeats that of "leader" one slice later."""
    leader = np.cumsum(rng.random(slices) < 0.3) % 2
    follower = np.roll(leader, 1) ^ (rng.random(slices) < 0.1)
    rows = [
        (time, process, AWKWARD_WORDS[2 * topic + rng.integers(3)])
        for process, topics in {"leader": leader, "follower": follower}.items()
        for time, topic in enumerate(topics)
        for _ in range(4)
    ]
    return pd.DataFrame(rows, columns=["time", "process", "word"])


def alarms(rng, n=150):
    """Each alarm of the first kind sets off one of the second, a second later."""
    time = {word: rng.uniform(0, 3000, n) for word in AWKWARD_WORDS}
    time["$x^$"] = time["<script>"] + rng.normal(1, 0.1, n)
    return pd.DataFrame(time).melt(var_name="process", value_name="time")


def measurements(rng, n=200):
    """The second column follows the first one row later."""
    table = pd.DataFrame(rng.normal(size=(n, 5)), columns=AWKWARD_WORDS)
    table["$x^$"] += np.roll(table["<script>"], 1)
    return table.rename_axis("time").reset_index()


if __name__ == "__main__":
    where = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "saved"
    rng = np.random.default_rng(0)
    short = {"chains": 2, "draws": 20, "tune": 60, "cores": 1}
    for fit in (
        stretto.fit_motifs(motif_events(rng), length=8, sweeps=2, **short),
        stretto.fit_influence(influence_events(rng), topics=2, **short),
        stretto.fit_influence(alarms(rng), max_delay=3, **short),
        stretto.fit_influence(measurements(rng), wide=True, emission="values", **short),
    ):
        folder = where / f"format-{FORMAT}-{fit.kind}"
        fit.save(folder, overwrite=True)
        for unneeded in [*folder.glob("*.png"), folder / "report.html"]:
            unneeded.unlink()
        print(fit)
