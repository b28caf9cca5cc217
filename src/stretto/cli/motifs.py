"""`stretto motifs` and `stretto demo`."""

import argparse
from importlib import resources
from typing import Any

from stretto.cli.fit_options import (
    add_fit_options,
    at_least,
    begin_fit,
    end_fit,
)
from stretto.cli.input_options import add_input_options, events_from, reading_options


def register(subparsers: Any) -> None:
    demo = subparsers.add_parser(
        "demo",
        help="find the motifs in a bundled songbird recording",
        description="Fit 22 s of spikes from a singing zebra finch, with a length of 1 s.",
        epilog="example: stretto demo --out song",
    )
    add_fit_options(demo, default_out="stretto-demo")
    demo.set_defaults(run=_demo)

    motifs = subparsers.add_parser(
        "motifs",
        help="find which patterns recur, and when",
        description="Find temporal motifs in a table of events with columns time and word.",
        epilog="example: stretto motifs spikes.csv --word unit --bin 0.2 --length 6 --out fit",
    )
    add = motifs.add_argument
    add("--length", required=True, metavar="L", help="longest duration of interest: 6, 1/2, 60s")
    add("--covariates", metavar="FILE", help="known drivers: a time column and one column each")
    add("--paper", action="store_true", help="use the paper's model and sampler, as printed")
    add("--sweeps", type=at_least(1), metavar="N", help="passes over the events in each draw")
    add(
        "--slots",
        type=at_least(1),
        metavar="N",
        help="storage for motifs to begin with (default: 80)",
    )
    add_input_options(motifs, with_process=False)
    add_fit_options(motifs)
    motifs.set_defaults(run=_motifs)


def _demo(args: argparse.Namespace) -> None:
    options = begin_fit(args, "motifs")
    from stretto.motifs.fitting import fit_motifs

    with resources.as_file(resources.files("stretto") / "examples/songbird/spikes.txt") as spikes:
        end_fit(args, fit_motifs(spikes, length="1s", columns="word,time", **options))


def _motifs(args: argparse.Namespace) -> None:
    options = begin_fit(args, "motifs")
    from stretto.data.covariates import read_covariates

    events = events_from(args, length=args.length)
    if args.covariates:
        options["covariates"] = read_covariates(args.covariates, events, reading_options(args))
    from stretto.motifs.fitting import fit_motifs

    options |= {name: value for name in ("sweeps", "slots") if (value := getattr(args, name))}
    end_fit(args, fit_motifs(events, args.length, paper=args.paper, **options))
