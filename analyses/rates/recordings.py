"""Score the result folder of a recording against its known graph, beside calling every pair one."""

import argparse
from pathlib import Path

import pandas as pd

from stretto.analyses.graphs import pairs_of, scored

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    parser.add_argument("truth", help="a table with the columns source and target")
    args = parser.parse_args()
    true = {(a, b) for a, b in pairs_of(pd.read_csv(args.truth)) if a != b}
    edges, pairs = (pairs_of(pd.read_csv(args.result / f"{n}.csv")) for n in ("edges", "pairs"))
    rows = {"stretto": scored(true, set(edges), pairs), "every pair": scored(true, set(pairs), [])}
    print(pd.DataFrame.from_dict(rows, "index").round(3).to_string(na_rep=""))
