"""Measurements that act on one another: a structural vector autoregression on a random graph.

    score[t, j]    = baseline[t, j] + glitch[t, j] + level[t, j]
    baseline[t, j] = data.sd[j] · (a line + a smooth drift + shifts + bends + cycles)
    x[t, j]        = level[t, j] - level[t - 1, j] if integrated[j], and otherwise level[t, j]
    x[t, j]        = Σ_i Σ_l effect[i, j, l] · x[t - l, i] + Σ_l own_past[j, l] · x[t - l, j]
                     + Σ_f drive[j, f] · driver[t, f] + Σ_k Σ_l loading[j, k, l] · hidden[t - l, k]
                     + √(noise[j] · volatility[t]) · StudentT(nu[j])

The coefficients are restricted to those that make x stationary. Edges act on x alone, so what
processes share in their baselines is no evidence for one.

Edit the priors freely: each parameter may be any expression of continuous hyperparameters, with
Potentials on those. A probability of 0 switches a part off. `data.pair("a", "b")` picks out one
pair's edges. The sampler refuses other edits by name.
"""

import numpy as np
import pymc as pm

from stretto.models.values import (
    ChangePoints,
    Coefficients,
    Edges,
    Effects,
    Glitches,
    HiddenDrivers,
    Measurements,
    Missing,
    Order,
    OwnPast,
    Periods,
    ValueData,
    Volatility,
)


def value_model(data: ValueData) -> pm.Model:
    data = data.standardised  # Each column is unskewed, and its usual error is about 1.
    with pm.Model(coords=data.all_coords) as model:
        # The graph: about one parent each. Edges at lag 0 follow an order, so they form no loop.
        density = pm.Normal("density", -np.log(data.rules[0].size), 1.0)
        order = Order("order", data, dims="process")
        probability = pm.math.sigmoid(density)
        edge = Edges("edge", probability, data, order=order, dims=("source", "target", "lag"))

        # The errors. Their tails may be heavy, and all may be large at the same times.
        noise = pm.InverseGamma("noise", 2.0, 1.0, dims="process")
        nu = data.least_nu + pm.Gamma("extra_nu", 2.0, 0.1, dims="process")
        restlessness = pm.Normal("restlessness", -5.0, 3.0)
        volatility = Volatility("volatility", pm.math.sigmoid(restlessness), data)

        # Each coefficient is Normal(mu, spread · √noise), with the noise of the process it moves.
        spread = pm.LogNormal("spread", np.log(0.5), 0.5)
        effect = Effects("effect", edge, 0.0, spread, noise, data, dims=("source", "target", "lag"))
        own_spread = pm.LogNormal("own_spread", np.log(0.5), 0.5) / data.coords["own_lag"]
        own_past = OwnPast("own_past", 0.0, own_spread, noise, dims=("process", "own_lag"))
        drive_spread = pm.LogNormal("drive_spread", np.log(0.5), 1.0)
        drive = Coefficients("drive", 0.0, drive_spread, noise, dims=("process", "driver"))

        # Random walks and running totals act, and are acted on, through their steps.
        walk_share = pm.Beta("walk_share", 1.0, 2.0)
        integrated = pm.Bernoulli("integrated", walk_share, dims="process")

        # Drivers that were not recorded. The fit chooses their number, which may be 0.
        persistence = pm.Beta("persistence", 1.0, 1.0, dims="hidden_driver")
        hidden = HiddenDrivers("hidden", persistence, 6.0, data)
        fading = 0.7 / np.maximum(data.all_coords["hidden_lag"], 1)
        loading = Coefficients(
            "loading", 0.0, fading, noise, dims=("process", "hidden_driver", "hidden_lag")
        )

        # The baseline: a line, a smooth drift, shifts in its level, and bends in its slope.
        trend = pm.Normal("trend", 0.0, 3.0, dims=("process", "term"))
        drifts = pm.Bernoulli("drifts", 0.2, dims="process")
        drift = pm.Normal(
            "drift", 0.0, 1.5 / data.all_coords["arch"] ** 1.5, dims=("process", "arch")
        )
        shift_at = ChangePoints("shift_at", 0.02, data, dims=("process", "shift_slot"))
        shift = pm.Normal("shift", 0.0, 2.0, dims=("process", "shift_slot"))
        bend_at = ChangePoints("bend_at", 0.02, data, dims=("process", "bend_slot"))
        bend = pm.Normal("bend", 0.0, 3.0, dims=("process", "bend_slot"))

        # Cycles of any period, which processes may share. A season with a shape takes several.
        period = Periods("period", data, dims="cycle")
        follows = pm.Bernoulli("follows", 0.02, dims=("process", "cycle"))
        amplitude = pm.Normal("amplitude", 0.0, 0.5, dims=("process", "cycle", "wave"))

        # Single cells that are wrong, and those that are empty.
        glitch = Glitches("glitch", 0.002, 5.0, data)
        missing = Missing("missing", data)

        Measurements(
            "scores",
            data,
            observed=data.observed,
            effect=effect,
            own_past=own_past,
            drive=drive,
            noise=noise,
            nu=nu,
            volatility=volatility,
            integrated=integrated,
            hidden=hidden,
            loading=loading,
            trend=trend,
            drifts=drifts,
            drift=drift,
            shift_at=shift_at,
            shift=shift,
            bend_at=bend_at,
            bend=bend,
            period=period,
            follows=follows,
            amplitude=amplitude,
            glitch=glitch,
            missing=missing,
        )
    return model
