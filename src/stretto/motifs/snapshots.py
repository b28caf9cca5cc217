"""The whole latent states that a fit keeps, a few from each chain, and the draws that they hold."""

from collections.abc import Sequence

import numpy as np

from stretto.inference.chains import Arrays
from stretto.samplers.motifs import MotifStep
from stretto.samplers.motifs.step import compact

from .summary.draw import Draw


def snapshot(names: Sequence[str], point: Arrays) -> Arrays:
    """A point without φ and unused slots. `names` are those of o, k, ost and log φ."""
    seat, slot, start, first = compact(*(point[name] for name in names[:3]))
    latent = {"seat": seat, "slot": slot.astype(np.int32), "start": start, "first": first}
    return latent | {f"point.{name}": point[name] for name in point if name not in names}


def hyperparameters_of(kept: Arrays) -> Arrays:
    return {n.removeprefix("point."): v for n, v in kept.items() if n.startswith("point.")}


def as_draw(kept: Arrays, step: MotifStep) -> Draw:
    motif = np.unique(kept["slot"], return_inverse=True)[1]
    point = hyperparameters_of(kept)
    inputs = step.hyperparameters.inputs(point)
    if step.words:
        inputs["background_words"] = step.words.backward(point[step.words.name])
    document = step.data.document[kept["first"]]
    return Draw(step.data, kept["seat"], document, motif, kept["start"], inputs)
