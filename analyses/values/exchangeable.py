"""How often two columns that differ in nothing get an edge whose direction is called settled."""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import stretto


def exchangeable(seed: int, rows: int = 1000) -> dict[str, pd.DataFrame]:
    noise = np.random.default_rng(seed).normal(size=(rows, 5))
    slow = lfilter([0.6], [1, -0.8], noise, axis=0)
    columns = {
        "shared shocks": slow[:, :2] + slow[:, 2:3],
        "one signal in noise": 0.5 * noise[:, 3:] + slow[:, 2:3],
    }
    return {
        name: pd.DataFrame(values, columns=["a", "b"]).rename_axis("time").reset_index()
        for name, values in columns.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    rows = []
    for seed in range(500, 500 + parser.parse_args().seeds):
        for case, table in exchangeable(seed).items():
            fit = stretto.fit_influence(table, wide=True, emission="values", chains=1, quiet=True)
            settled = fit.edges["settled"].any()
            rows.append({"case": case, "linked": len(fit.edges) > 0, "settled": settled})
    print(pd.DataFrame(rows).groupby("case").sum())
