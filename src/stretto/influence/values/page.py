"""What a fit of values hands to the report."""

from functools import partial
from typing import Any

from stretto.report import render
from stretto.report.contents import Contents, Picture
from stretto.report.wording import Units, listed, number

from ..page import DISPLACES, PAIRS, TERMS, control, edge_claims, graph_pictures, lead, named_edges
from ..pictures import when

_TERMS = {
    "link_effect": "the size of the edge",
    "spread": "how large effects are as a rule",
    "walk_share": "how common random walks are",
    "forgetting": "how fast a long memory fades",
    "restlessness": "how often the volatility changes",
    "own_spread": "how much a process's own past matters as a rule",
    "drive_spread": "how much a known driver matters as a rule",
    "settled": "whether the direction holds when stretches of time are resampled",
}


def page(fit: Any) -> str:
    """report.html."""
    sizes = (f"{number(e.effect, 2)} for {e.title}" for e in named_edges(fit)[:4].itertuples())
    effects = Picture(
        "How far the target moves when the source is one standard deviation higher.",
        f"Each edge's effect as a point on its 95% interval: {listed(sizes)}.",
    )
    found = fit.components["component"].value_counts()
    baselines = Picture(
        "A baseline holds a process's trend, shifts and cycles. Edges explain only what is left.",
        "Each process over time, with its baseline. The fit found "
        f"{listed(f'{name} ({count})' for name, count in found.items()) or 'all steady'}.",
    )
    contents = Contents(
        lead=lead(
            fit, "A helps to predict B, beyond B's baseline, its own past and the other processes"
        ),
        claims=edge_claims(fit, partial(_sentence, units=Units.of(fit))),
        pictures=graph_pictures(fit) | {"effects": effects, "baselines": baselines},
        listings={"pairs": PAIRS},
        terms=TERMS | _TERMS,
        timeline_lead="When each process is in the highest or the lowest third of its values.",
        opening=500 * fit.events.width,
        figures_first=True,
        displaces=DISPLACES,
        control=control(fit),
    )
    return render(fit, contents)


def _sentence(edge: Any, units: Units) -> str:
    sign = 1 if edge.effect > 0 else -1
    low, high = sorted([sign * edge.effect_low, sign * edge.effect_high])
    return (
        f"When {edge.source_name} is one standard deviation (sd) higher, {edge.target_name} is "
        f"{abs(edge.effect):.2f} sd {'higher' if sign > 0 else 'lower'} "
        f"({low:.2f} to {high:.2f}) {when(edge.lag, units)}."
    )
