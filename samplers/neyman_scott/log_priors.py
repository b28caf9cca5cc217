"""The log priors of the parameters that the kernels draw, for `az.psense_summary`."""

import numpy as np

from ..core.power_scaling import centred_log_gamma, centred_log_normal
from .chain import NeymanScottChain
from .points import BY_MOTIF, BY_SLOT

ROLES = *BY_MOTIF, "words", "echo", "burst_rate", "burst_size"


def log_prior(chain: NeymanScottChain, role: str) -> float:
    """Of one of the `ROLES`, which must have its conjugate prior. Empty slots do not count."""
    state, prior = chain.state, chain.state.prior
    if role == "words":
        return float(prior.words @ np.log(state.background.words))
    if role in BY_MOTIF:
        value = getattr(state.motifs, role)[state.slots]
    else:
        value = getattr(state.background, role) ** (-1.0 if role == "burst_size" else 1.0)
    if role in (*BY_SLOT, "effect"):
        normal = np.log(value) if role in BY_SLOT else value
        return float(centred_log_normal(normal, *chain.inputs[role]).sum())
    shape, rate = getattr(prior, role)
    return float(centred_log_gamma(value, shape, 1 / rate).sum())
