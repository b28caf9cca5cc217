"""Events that raise or lower the rates of others, among common input that nobody recorded.

An edge must pass two tests, which are the two parts of this model.

1. It stands out from its surroundings in the pair's cross-correlogram, where common input of any
   time scale makes a hump or a wave across lag 0, and an edge makes a peak on one side:

       correlogram[i, j](lag) = peak[i, j](lag) + peak[j, i](-lag) + common input(lag) + noise

2. If it raises a rate, it does so directly, and not by way of others, in a Hawkes process:

       rate[j, d, t] = level[j, d] · Σ_f base[j, f] · driver[f, d, t]
                     + Σ_b burst[j, b] · (events of j in window b before t) / width[b]
                     + Σ_i Σ_b response[i, j, b] · (events of i in window b before t) / width[b]

   The drivers are a hidden drive at two time scales, each a line through its gains; the curves of
   --period and --covariates; and the constant 1.

Edit the priors freely: their parameters may be any expressions of continuous hyperparameters, with
Potentials on those. `data.pair("a", "b")` picks out one edge. The sampler refuses other edits by
name.
"""

import numpy as np
import pymc as pm

from stretto.models.rates import (
    Bursts,
    Correlograms,
    Edges,
    Heights,
    PolyaUrn,
    RateData,
    Responses,
    TimedEvents,
)


def rate_model(data: RateData) -> pm.Model:
    data = data.with_drive(4, 32)  # The hidden drive's knots lie so many longest delays apart.
    library, pairs = data.peak_library, ("source", "target")
    with pm.Model(coords=data.coords) as model:
        # 1. The graph: about one parent each. Some processes send more edges, some receive more.
        density = pm.Normal("density", -np.log(len(data.processes)), 1.5)
        sends = pm.Normal("sends", 0.0, 1.0, dims="source")
        receives = pm.Normal("receives", 0.0, 1.0, dims="target")
        probability = pm.math.sigmoid(density + sends[:, None] + receives)
        peak = Edges("peak", probability, data, dims=pairs)

        # Edges tend to share their signs and delays, and most of them raise a rate.
        weights = np.where(library.lowers, 2 / library.lowers.sum(), 10 / np.sum(~library.lowers))
        shape = PolyaUrn("peak_shape", weights, where=peak, dims=pairs)
        # A height of 1 is that of a usual peak. A faint swell on a hump is seldom an edge.
        height = Heights("height", peak, 1.0, 0.35, data, dims=pairs)

        # Pairs tend to share their common input: most often none, which is the first kind, or a
        # smooth hump. Likewise their noise, of which the first kind is Poisson's.
        weights = np.where(library.humps, 4 / library.humps.sum(), 0.5 / np.sum(~library.humps))
        common_input = PolyaUrn("common_input", [5.0, *weights[1:]], dims="pair")
        dispersion = PolyaUrn("dispersion", [2.0, 0.5, 0.3, 0.2, 0.1, 0.1, 0.1], dims="pair")

        observed = data.correlograms.observed
        Correlograms(
            "correlograms", shape, height, common_input, dispersion, data, observed=observed
        )

        # 2. The candidates are the pairs to which part 1 gives any chance of raising a rate.
        direct_share = pm.Beta("direct_share", 2.0, 1.0)
        direct = Edges("direct", direct_share * data.candidates, data, dims=pairs)

        # How many events one event sets off in each window. Edges share their usual delays.
        # The profile's sum has mean 2.5, and one variance whatever the number of windows.
        sigma = np.sqrt(np.log1p(data.windows / 2))
        mu = np.log(2.5 / data.windows) - sigma**2 / 2
        profile = pm.LogNormal("profile", mu, sigma, dims="window")
        weakness = pm.Gamma("weakness", 8.0, 1.0)  # The responses' Gamma rate.
        response = Responses("response", direct, profile, weakness, data, dims=(*pairs, "window"))
        burst = Bursts("burst", 0.1, 4.0, data, dims=("process", "own_window"))

        # What no event causes. A level has mean 1, and stays there if there is one document.
        base = pm.Gamma("base", 0.5, 0.5 / data.even_split, dims=("process", "driver"))
        likeness = pm.LogNormal("likeness", 0.0, 1.5) if len(data.documents) > 1 else 1e6
        level = pm.Gamma("level", likeness, likeness, dims=("process", "document"))

        # Each knot's gain is Gamma(gain_shape, gain_shape). Quiet knots appear as their mean.
        gain_shape = 0.2
        gain = pm.Gamma("gain", gain_shape * data.knots, gain_shape * data.knots)

        # The responses and bursts are restricted to those under which every cascade dies out.
        observed = data.observed
        TimedEvents(
            "events", response, burst, level, base, gain, data, subcritical=True, observed=observed
        )

        # The edges that a fit reports.
        lowers = pm.math.constant(library.lowers)[shape]
        edge = peak * pm.math.maximum(lowers, direct)
        pm.Deterministic("edge", edge, dims=pairs)
    return model
