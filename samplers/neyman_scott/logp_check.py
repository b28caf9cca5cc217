"""The log density that the kernels sample, term by term, to be held against PyMC's."""

import numpy as np
from scipy import stats
from scipy.special import gammaln

from stretto.models.factorials import log_rising
from stretto.models.motifs.neyman_scott.process import Clusters

from ..core.slice_sampler import Point
from .chain import NeymanScottChain
from .density import log_dirichlet, log_occurrences
from .points import BY_SLOT
from .state import NeymanScottState

SCATTERED = 12  # occurrences, and as many bursts


def scatter(chain: NeymanScottChain) -> None:
    """Give an empty state some of everything, at random."""
    state, rng, geometry = chain.state, chain.rng, chain.state.layout.geometry
    data, slots = geometry.data, min(2, geometry.data.slots)
    state.make_room(slots=slots)
    state.motifs.bumps[:slots] = rng.dirichlet(np.ones(state.prior.eta.size)).reshape(
        state.prior.eta.shape
    )
    kinds = {"occurrences": (slots, geometry.stretches.size)}
    if geometry.bursts:
        kinds["bursts"] = len(data.words), len(geometry.burst_shapes)
    for name, (kind, form) in kinds.items():
        document = rng.integers(data.spans.size, size=SCATTERED)
        marks = (rng.integers(n, size=SCATTERED) for n in (data.spans[document], kind, form))
        state.write(name, Clusters._make([document, *marks, rng.gamma(2, 2, SCATTERED)]).rows())
    chain.rebuild()
    chain.moves = ()
    chain.advance(1)


def kernel_terms(chain: NeymanScottChain, values: Point) -> dict[str, float]:
    """By role. `values` are the chain's, with the slots that are not in use filled in."""
    state, prior, background = chain.state, chain.state.prior, chain.state.background
    used, slots = state.slots.size, state.layout.geometry.data.slots
    terms = {
        "events": lambda: chain.log_likelihood() - state.layout.log_factorials,
        "occurrences": lambda: log_occurrences(state) - log_rising(slots - used + 1, used),
        "log_phi": lambda: (
            np.sum((prior.eta - 1) * values["log_phi"] - gammaln(prior.eta))
            + slots * gammaln(prior.eta.sum())
        ),
        "effect": lambda: stats.norm.logpdf(values["effect"], *chain.inputs["effect"]),
        "hazard": lambda: stats.gamma.logpdf(
            values["hazard"], prior.hazard[0], scale=1 / prior.hazard[1]
        ),
        "share": lambda: stats.beta.logpdf(background.share, *prior.share),
        "words": lambda: log_dirichlet(background.words, prior.words),
        "drift": lambda: _drift(state),
        "bursts": lambda: _bursts(state),
        "burst_size": lambda: stats.invgamma.logpdf(
            background.burst_size, prior.burst_size[0], scale=prior.burst_size[1]
        ),
    }
    found = {role: term() for role, term in terms.items() if role in values or role == "events"}
    for role in {"echo", "burst_rate"} & set(values):
        shape, rate = getattr(prior, role)
        found[role] = stats.gamma.logpdf(getattr(background, role), shape, scale=1 / rate)
    for role, (mu, sigma) in zip(BY_SLOT, prior.log_normal, strict=True):
        if role in values:
            found[role] = stats.lognorm.logpdf(values[role], sigma, scale=np.exp(mu))
    return {role: float(np.sum(term)) for role, term in found.items()}


def _drift(state: NeymanScottState) -> float:
    (shared, *own), area = state.background.drift, state.background.spline_area
    round_shared = state.prior.steadiness * area.size * shared
    return log_dirichlet(shared, area / area.mean()) + log_dirichlet(np.array(own), round_shared)


def _bursts(state: NeymanScottState) -> float:
    background, geometry = state.background, state.layout.geometry
    document, centre, word, width, size = state.read(state.bursts)
    tick = geometry.clock[document] + centre
    where = geometry.splines.density(background.drift[1:], background.lift, word, tick)
    sizes = stats.expon.logpdf(size, scale=background.burst_size[word]).sum()
    centres = np.log(background.burst_rate[word, width] * where).sum()
    return centres - background.burst_rate.sum() + sizes
