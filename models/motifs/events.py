"""The lines of a motif model file: its latent variables, and the events that they explain.

Each function adds one variable to the model in context, as a PyMC distribution does. A part whose
argument is left out is not in the model.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable as Tensor

from .data import BURST_WIDTHS, ECHO_SCALES, MotifData
from .distributions import LogDirichlet, unwrapped
from .neyman_scott.distributions import BurstsRV, DriftRV, OccurrencesRV, RecordingRV
from .neyman_scott.geometry import Geometry
from .neyman_scott.process import Timed
from .restaurants import MotifSeating, OccurrenceSeating, Starts, TimedWords

# Where a line is left out. Sizes of so small a shape are like a CRP's: many small, and a few large.
SIZE_MEAN, SIZE_SHAPE, BURST_SIZE = 10.0, 0.5, 5.0


def Tables(
    name: str,
    data: MotifData,
    eta: Any,
    bump_widths: Sequence[float] | None = None,
    bump_shares: Any = None,
) -> Tensor:
    """Declare log φ for every slot, where φ ~ Dirichlet(η) (Eqs. 1 and 2).

    A table is a mixture of bumps: Gaussian basis functions over the lags of one word.

    Args:
        name: The variable's name.
        data: The events.
        eta: The concentration, which is broadcast to word by lag.
        bump_widths: The standard deviations of the bumps, in bins. By default a bump is one cell.
        bump_shares: How each cell's η is shared among those widths; by default evenly.

    Returns:
        The log weights, slot by word by bump. Bump b has its centre at lag b // len(bump_widths).

    Example:
        log_phi = Tables("log_phi", data, 0.01, bump_widths=[0, 1, 2])
    """
    n = len(_widths(bump_widths))
    pm.modelcontext(None).add_coord("bump", length=data.length * n)
    shares = (1 / n if bump_shares is None or bump_widths is None else bump_shares) * pt.ones(n)
    by_bump = (eta * pt.ones(data.shape))[:, :, None] * shares
    by_bump = by_bump.reshape((len(data.words), data.length * n))
    return LogDirichlet(name, by_bump, dims=("slot", "word", "bump"))


def Occurrences(
    name: str,
    data: MotifData,
    *,
    alpha: Any,
    gamma: Any,
    hazard: Tensor | None = None,
    motif_effect: Any = None,
    size_mean: Any = None,
    size_shape: Any = None,
    stretch_spread: Any = None,
    stretch_slack: float = np.inf,
) -> Tensor:
    """Declare the occurrences: each one's document, start, motif, stretch and size (Eqs. 2-4).

    Args:
        name: The variable's name.
        data: The events.
        alpha: The starts that are expected in a document of average length, at a hazard of 1: one
            number, or one for each document.
        gamma: The concentration of the motifs' weights, which are GEM(γ).
        hazard: Slot by gap: a factor on the rate of a motif's starts, by the time since its last.
            The classes of gaps lie between `data.gaps`. Without it, starts are a Poisson process.
        motif_effect: Slot by covariate: that rate is multiplied by exp(effect · covariates).
        size_mean, size_shape: By slot, of the Gamma of an occurrence's expected events.
        stretch_spread: By slot, the standard deviation of an occurrence's log stretch. Without it,
            occurrences are rigid.
        stretch_slack: How far a motif's mean log stretch may lie from 0.

    Returns:
        Rows of document, start, slot, step of stretch and size. Rows of size 0 are unused.

    Example:
        occurrences = Occurrences("occurrences", data, alpha=50, gamma=1, size_mean=20)
    """
    if not (isinstance(stretch_slack, Real) and stretch_slack >= 0):
        raise ValueError("stretch_slack must be a plain number, from 0 up.")
    if pt.as_tensor(alpha).ndim > 1 or _length(alpha) not in (1, data.spans.size):
        raise ValueError(
            f"alpha must be one number, or one for each of the {data.spans.size} documents. For a "
            "rate that varies in time, use motif_effect with --covariates or --period."
        )
    geometry = Geometry(
        data,
        stretched=stretch_spread is not None,
        stretch_slack=np.inf if stretch_spread is None else float(stretch_slack),
        renews=hazard is not None,
    )
    return OccurrencesRV.declare(
        name,
        geometry,
        alpha * pt.ones(data.spans.size),
        gamma,
        _each(size_mean, SIZE_MEAN, data.slots),
        _each(size_shape, SIZE_SHAPE, data.slots),
        _each(stretch_spread, 1.0, data.slots),
        _each(motif_effect, 0.0, (data.slots, _no_effect(data, motif_effect).size)),
        _each(hazard, 1.0, (data.slots, geometry.gaps.size - 1)),
    )


def SlowDrift(name: str, data: MotifData, steadiness: Any, background_effect: Any = None) -> Tensor:
    """Declare the background's slow drift, as weights of linear B-splines over time.

    Args:
        name: The variable's name.
        data: The events.
        steadiness: How closely each word keeps to the drift that all share: the concentration of
            its Dirichlet, for each spline.
        background_effect: By covariate, its effect on the log rate of the background.

    Returns:
        The shared weights in the first row, and then a row for each word.

    Example:
        drift = SlowDrift("drift", data, steadiness=5)
    """
    geometry = Geometry(data, drifts=True)
    return DriftRV.declare(name, geometry, steadiness, _effect(data, background_effect))


def WordBursts(
    name: str,
    data: MotifData,
    burst_rate: Tensor,
    burst_size: Any = None,
    drift: Tensor | None = None,
    background_effect: Any = None,
) -> Tensor:
    """Declare the bursts: clusters of one word round hidden centres, which follow the drift.

    Args:
        name: The variable's name.
        data: The events.
        burst_rate: Word by width: the bursts that are expected in all.
        burst_size: By word: the mean of their exponential sizes.
        drift, background_effect: Those that `Recording` is given.

    Returns:
        Rows of document, centre, word, width and size. Rows of size 0 are unused.

    Example:
        bursts = WordBursts("bursts", data, burst_rate, burst_size=5)
    """
    geometry = Geometry(data, drifts=drift is not None, bursts=True)
    sizes, effect = _each(burst_size, BURST_SIZE, len(data.words)), _effect(data, background_effect)
    burst_rate = _each(burst_rate, 0.0, (len(data.words), BURST_WIDTHS))
    return BurstsRV.declare(name, geometry, burst_rate, sizes, _drift(data, drift), effect)


def Recording(
    name: str,
    data: MotifData,
    occurrences: Tensor,
    log_phi: Tensor,
    *,
    background_share: Any,
    background_words: Any,
    bump_widths: Sequence[float] | None = None,
    drift: Tensor | None = None,
    bursts: Tensor | None = None,
    echo: Tensor | None = None,
    subcritical: bool = False,
    background_effect: Any = None,
) -> Tensor:
    """Declare the observed events, whose counts follow the sum of all rates (Eqs. 5-8).

    Args:
        name: The variable's name.
        data: The events.
        occurrences: From `Occurrences`.
        log_phi, bump_widths: From `Tables`, and the widths that it was given.
        background_share: The steady events that are expected, as a share of all observed ones.
        background_words: Their words' probabilities.
        drift, bursts: From `SlowDrift` and `WordBursts`.
        echo: Word by scale: the further events of its word that one sets off, first in its own
            bin and then at each scale of delay.
        subcritical: Whether to rule out that a word's echoes sum to 1 or more, and never die out.
        background_effect: By covariate, its effect on the log rate of steady events and bursts.

    Returns:
        Rows of word, bin and document. Rows of -1 leave room for a larger replicate.

    Example:
        Recording("events", data, occurrences, log_phi, background_share=0.5, background_words=p)
    """
    if not isinstance(getattr(occurrences.owner, "op", None), OccurrencesRV):
        raise ValueError(f"'{name}' must be given the variable from Occurrences, as it is.")
    geometry = replace(
        occurrences.owner.op.geometry,
        bump_widths=_widths(bump_widths),
        drifts=drift is not None,
        echoes=echo is not None,
        subcritical=bool(subcritical),
        bursts=bursts is not None,
    )
    if len(pm.modelcontext(None).coords.get("bump") or ()) not in (0, geometry.n_bumps):
        raise ValueError(f"'{name}' must be given the same bump_widths as Tables.")
    pm.modelcontext(None).add_coord("event", length=data.word.size)
    observed = RecordingRV(geometry).rows(Timed(data.document, data.time, data.word))
    pm.modelcontext(None).add_coord("event_row", length=len(observed))
    pm.modelcontext(None).add_coord("event_field", ["word", "time", "document"])
    return RecordingRV.declare(
        name,
        geometry,
        occurrences,
        log_phi,
        background_share,
        background_words,
        _drift(data, drift),
        np.zeros((len(data.words), 1))
        if echo is None
        else _each(echo, 0.0, (len(data.words), 1 + ECHO_SCALES)),
        np.zeros((0, 5)) if bursts is None else bursts,
        _effect(data, background_effect),
        observed=observed.astype(float),  # PyMC would cut whole numbers to 32 bits.
        dims=("event_row", "event_field"),
    )


def timed_events(
    name: str,
    data: MotifData,
    *,
    alpha: Any,
    gamma: Any,
    eta: Any,
    background_share: Any,
    background_words: Any,
    size_mean: Any = None,
    size_shape: Any = None,
    bump_widths: Sequence[float] | None = None,
    bump_shares: Any = None,
    stretch_spread: Any = None,
    stretch_slack: float = np.inf,
    steadiness: Any = None,
    echo: Any = None,
    burst_rate: Any = None,
    burst_size: Any = None,
    motif_effect: Any = None,
    background_effect: Any = None,
) -> Tensor:
    """Declare the events and all latent variables in one call, with starts as a Poisson process.

    The keywords are those of `Tables`, `Occurrences`, `SlowDrift`, `WordBursts` and `Recording`.
    Given none beyond `background_words`, it declares the Chinese restaurant process of Eqs. 1-8.

    Returns:
        The observed variable.

    Example:
        timed_events("events", data, alpha=50, gamma=1, eta=0.1, background_share=0.5,
                     background_words=None)
    """
    parts = size_mean, size_shape, bump_widths, stretch_spread, steadiness, echo, burst_rate
    if all(part is None for part in (*parts, motif_effect, background_effect)):
        observed = _observed(data)
        log_phi = LogDirichlet("log_phi", eta * pt.ones(data.shape), dims=("slot", "word", "lag"))
        o = OccurrenceSeating("o", alpha, background_share, data, dims="event")
        k, ost = (
            MotifSeating("k", gamma, o, data, dims="event"),
            Starts("ost", o, data, dims="event"),
        )
        return TimedWords(name, o, k, ost, log_phi, background_words, data, **observed)

    log_phi = Tables("log_phi", data, eta, bump_widths, bump_shares)
    occurrences = Occurrences(
        "occurrences",
        data,
        alpha=alpha,
        gamma=gamma,
        motif_effect=motif_effect,
        size_mean=size_mean,
        size_shape=size_shape,
        stretch_spread=stretch_spread,
        stretch_slack=stretch_slack,
    )
    drift = bursts = None
    if steadiness is not None:
        drift = SlowDrift("drift", data, steadiness, background_effect)
    if burst_rate is not None:
        bursts = WordBursts("bursts", data, burst_rate, burst_size, drift, background_effect)
    return Recording(
        name,
        data,
        occurrences,
        log_phi,
        background_share=background_share,
        background_words=background_words,
        bump_widths=bump_widths,
        drift=drift,
        bursts=bursts,
        echo=echo,
        background_effect=background_effect,
    )


def _observed(data: MotifData) -> dict[str, Any]:
    pm.modelcontext(None).add_coord("event", length=data.word.size)
    return {"observed": unwrapped(data.observed), "dims": ("event", "field")}


def _widths(bump_widths: Sequence[float] | None) -> tuple[float, ...]:
    parts = bump_widths if isinstance(bump_widths, list | tuple) else [bump_widths]
    if any(isinstance(part, Tensor) for part in parts):
        raise ValueError("bump_widths must be plain numbers. To learn them, learn bump_shares.")
    widths = (0.0,) if bump_widths is None else tuple(map(float, bump_widths))
    if not widths or not all(0 <= width < np.inf for width in widths):
        raise ValueError(f"bump_widths must be numbers of bins from 0 up, not {bump_widths}.")
    return widths


def _length(value: Any) -> int:
    return int(pt.as_tensor(value).size.eval(mode="FAST_COMPILE"))


def _no_effect(data: MotifData, effect: Any) -> NDArray:
    if effect is not None and not data.covariates:
        raise ValueError("motif_effect and background_effect need --covariates or --period.")
    return np.zeros(len(data.covariates.names) if data.covariates else 0)


def _effect(data: MotifData, effect: Any) -> Any:
    none = _no_effect(data, effect)
    return none if effect is None else effect * pt.ones(none.size)


def _drift(data: MotifData, drift: Tensor | None) -> Any:
    return DriftRV(Geometry(data)).begin() if drift is None else drift


def _each(value: Any, default: float, size: Any) -> Any:
    """An array of this size as it is; anything else, for every motif or word alike."""
    if not isinstance(value, Tensor):
        return np.full(size, default if value is None else value, float)
    whole = value.ndim == np.size(size) and not any(
        np.array(value.broadcastable) & (np.array(size) > 1)
    )
    return value if whole else value * pt.ones(size)
