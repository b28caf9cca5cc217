"""`stretto influence`."""

import argparse
import csv
from typing import Any

from stretto.cli.fit_options import add_fit_options, at_least, begin_fit, end_fit
from stretto.cli.input_options import add_input_options, reading_options
from stretto.influence import EMISSIONS

_OPTIONS = [
    "emission",
    "max_delay",
    "neighbours",
    "topics",
    "max_lag",
    "period",
    "covariates",
    "full_tables",
]
_OPTIONS += ["require", "forbid", "max_parents", "method"]


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "influence",
        help="learn which processes influence which",
        description="Learn a graph of influence: from events with columns time and process "
        "(rates), from those with a word too (words), or from measurements (values).",
        epilog="example: stretto influence alarms.csv --max-delay 10min --out graph",
    )
    add = parser.add_argument
    add(
        "--emission",
        choices=list(EMISSIONS),
        help="what is influenced (default: as the input shows)",
    )
    add(
        "--max-delay",
        metavar="D",
        help="rates: the longest that an edge may take, such as 5 or 10min",
    )
    add("--neighbours", metavar="FILE", help="rates: pairs of documents that act on one another")
    add(
        "--topics",
        type=at_least(1),
        metavar="S",
        help="words: of each process (default: BIC chooses)",
    )
    add("--max-lag", type=at_least(0), metavar="N", help="bins that an edge may take (default: 1)")
    add("--period", metavar="P", help="of a clock that drives the processes, such as 24 or 1d")
    add("--covariates", metavar="FILE", help="known drivers: a time column and one column each")
    add(
        "--full-tables",
        action="store_true",
        help="words: let parents interact; the default is additive",
    )
    edge: dict[str, Any] = {"type": _edge, "action": "append", "metavar": "A,B[,LAG]"}
    add("--require", **edge, help="keep the edge from A to B, at lag 0 if none is given")
    add("--forbid", **edge, help="leave it out, at any lag if none is given; * is every process")
    add(
        "--max-parents",
        type=at_least(0),
        metavar="N",
        help="words: the most parents of one process",
    )
    add("--method", choices=["default", "poster"], help="words: poster is the poster's own search")
    add_input_options(parser, with_process=True)
    add_fit_options(parser)
    parser.set_defaults(run=_influence)


def _edge(text: str) -> list[Any]:
    fields: list[Any] = [field.strip() for field in next(csv.reader([text]), [])]
    if len(fields) not in (2, 3):
        raise argparse.ArgumentTypeError(f"needs SOURCE,TARGET or SOURCE,TARGET,LAG, not {text}")
    return [*fields[:2], *map(at_least(0), fields[2:])]


def _influence(args: argparse.Namespace) -> None:
    emission = args.emission or ("rates" if args.max_delay else "words")
    options = begin_fit(args, EMISSIONS[emission]) | reading_options(args)
    options |= {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    from stretto.influence.fitting import fit_influence

    events = args.events[0] if len(args.events) == 1 else args.events
    end_fit(args, fit_influence(events, **options))
