"""Fit daily discharge at river gauges, and compare the strongest links with the river itself.

    python -m stretto.analyses.influence.river DISCHARGE.csv STRETCHES.csv --out DIR

DISCHARGE has a date and one column a gauge. STRETCHES has columns source and target, upstream to
downstream.
"""

import argparse

import pandas as pd

import stretto

STRONGEST = 40


def against_the_river(edges: pd.DataFrame, stretches: pd.DataFrame) -> str:
    """A pair of gauges counts once, in the direction of its strongest edge."""
    ends = edges.sort_values("score", ascending=False)[["source", "target"]]
    strongest = ends[~ends.agg(frozenset, axis=1).duplicated()][:STRONGEST]
    turned = strongest.rename(columns={"source": "target", "target": "source"})
    downstream, upstream = (len(stretches.merge(links)) for links in (strongest, turned))
    return (
        f"The {len(strongest)} strongest links hold {downstream + upstream} of the "
        f"{len(stretches)} stretches, and {downstream} of those point downstream."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("discharge")
    parser.add_argument("stretches")
    parser.add_argument("--out", required=True)
    parser.add_argument("--cores", type=int)
    args = parser.parse_args()
    fit = stretto.fit_influence(args.discharge, wide=True, levels=10, cores=args.cores)
    fit.save(args.out, overwrite=True)
    print(fit, *fit.checks(), sep="\n")
    print(fit.diagnostics[["r_hat", "ess_bulk"]].describe().round(2))
    print(against_the_river(fit.edges, pd.read_csv(args.stretches)))
