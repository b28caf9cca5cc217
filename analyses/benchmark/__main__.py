"""Run stretto and its peers side by side, and print accuracy, CPU time and peak memory."""

import argparse

from . import growth, influence, motifs

PARTS = {
    "fits": motifs.whole_fits,
    "million": motifs.million,
    "scaling": growth.scaling,
    "demo": motifs.demo,
    "influence": influence.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m stretto.analyses.benchmark", description=__doc__
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    args = parser.parse_args()
    for name in args.only:
        table = PARTS[name](args.quick).round(3).to_string(index=False, na_rep="")
        print(f"{name}\n{table}\n", flush=True)
