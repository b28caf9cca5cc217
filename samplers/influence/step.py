"""The PyMC step method for the influence model, given its graph."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pytensor.tensor import TensorVariable

from stretto.models.influence.assemble import Floats, Integers
from stretto.models.influence.distributions import AssembleRV

from ..hyperparameters import Point
from ..step import KernelStep
from .alone import fill_in, fit_alone
from .declaration import Declaration
from .emission import WordEmission
from .family import Family, Priors
from .softmax import WeightPrior, hamiltonian_draw, maximise, predict, redraw_levels
from .topic_draws import draw_topics

SWEPT_TOPICS = 30_000  # A draw of a small model takes two sweeps, if they hold no more.


class InfluenceStep(KernelStep):
    """Gibbs sampling of every free variable of an influence model.

    A draw updates the hyperparameters, with the topics' words integrated out. Each sweep then
    draws the words from their Dirichlet, each process's topics by forward filtering and backward
    sampling, and each process's log-odds by Hamiltonian Monte Carlo.
    """

    name = "influence"
    variable_type = AssembleRV
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "log_joint": (float, []),
        "acceptance_rate": (float, []),
    }

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        model: pm.Model | None = None,
        sweeps: int | None = None,
        initial_point: Point | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        blocked: bool = True,
        rng: Any = None,
    ) -> None:
        model = pm.modelcontext(model)
        held = self.left_to_others(model, vars)
        self.declared = declared = Declaration(model, held)
        self.assemble, self.corpus = declared.assemble, declared.assemble.corpus
        self.families = [Family.of(self.assemble, k) for k in range(len(self.corpus.counts))]
        self.cells = [family.cells(self.assemble) for family in self.families]
        size = len(self.families) * len(self.corpus.age)
        self.sweeps = sweeps or int(np.clip(SWEPT_TOPICS // size, 1, 2))
        self.emission = WordEmission(self.corpus)
        self.claim(model, declared.latent, held, rng)

    def advance(self, point: Point) -> tuple[Point, dict[str, Any]]:
        declared, assemble, emission = self.declared, self.assemble, self.emission
        topics = point[declared.topics.name].astype(np.int64)
        weights = assemble.stack({name: point[rv.name] for name, rv in declared.tables.items()})
        if not self.memory:
            self.memory["momentum"] = self.rng.normal(size=weights.shape)
            if self.tune and not self.iter_count:
                self._warm_start(topics, weights, declared.priors(point))
            self.memory["reference"] = weights.copy()  # Where HMC's curvature is taken.
        elif self.tune:
            self.memory["reference"] += (weights - self.memory["reference"]) / 5

        counts = emission.counts(topics, weights.shape[1])
        likelihoods = {n: partial(_normal_logp, t) for n, t in assemble.unstack(weights).items()}
        likelihoods["concentration"] = partial(emission.log_marginal, counts)
        point = declared.hyperparameters.update(point, likelihoods, self.rng)
        priors = declared.priors(point)

        accepted = []
        for _ in range(self.sweeps):
            words = emission.draw(counts, priors.concentration, self.rng)
            odds = assemble.odds(weights)
            for k in range(len(topics)):
                log_words = emission.log_words(words, k, assemble.n_topics[k])
                draw_topics(assemble, odds, log_words, topics, k, self.rng)
            weights, topics_logp, acceptance = self._draw_weights(topics, weights, priors)
            accepted += acceptance
            counts = emission.counts(topics, weights.shape[1])

        tables, concentration = assemble.unstack(weights), priors.concentration
        log_joint = (
            declared.hyperparameters.log_prior(point)
            + sum(_normal_logp(t, (priors.mean[n], priors.sigma[n])) for n, t in tables.items())
            + emission.log_density(words, concentration)
            + emission.log_likelihood(counts, words)
            + topics_logp
        )
        drawn = {declared.tables[name].name: table for name, table in tables.items()}
        drawn |= {declared.topics.name: topics, declared.topic_words.name: words}
        return {**point, **drawn}, {"log_joint": log_joint, "acceptance_rate": np.mean(accepted)}

    def _warm_start(self, topics: Integers, weights: Floats, priors: Priors) -> None:
        """Replace PyMC's blank topics by EM's, and move the log-odds to their mode."""
        if not topics.any():
            seed = int(self.rng.integers(2**31))
            for k, n in enumerate(self.assemble.n_topics):
                topics[k] = fill_in(self.corpus, fit_alone(self.corpus, k, n, priors, seed), seed)
        for family, cells in zip(self.families, self.cells, strict=True):
            prior, (design, counts, _) = family.prior(priors), family.tabulate(topics)
            weights[cells] = maximise(design, counts, prior, prior.mean)[0]

    def _draw_weights(
        self, topics: Integers, weights: Floats, priors: Priors
    ) -> tuple[Floats, float, list[bool]]:
        """New log-odds, the log density of the topics under them, and which processes moved."""
        momentum, reference = self.memory["momentum"], self.memory["reference"]
        mean, sigma = self.assemble.stack(priors.mean), self.assemble.stack(priors.sigma)
        drawn, accepted = self.rng.normal(mean, sigma), []  # Unused entries keep this draw.
        logp = 0.0
        for family, cells in zip(self.families, self.cells, strict=True):
            design, counts, _ = family.tabulate(topics)
            prior = WeightPrior(mean[cells], sigma[cells] ** -2.0)
            state = weights[cells], momentum[cells], reference[cells]
            drawn[cells], momentum[cells], moved = hamiltonian_draw(
                design, counts, prior, *state, self.rng
            )
            accepted.append(moved)
            logp += np.vdot(counts, np.log(predict(design, drawn[cells])))
        return redraw_levels(WeightPrior(mean, sigma**-2.0), drawn, self.rng), logp, accepted


def _normal_logp(values: Floats, parameters: Any) -> float:
    mean, sigma = parameters
    return np.sum(-0.5 * ((values - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi)))


STEP_METHODS.append(InfluenceStep)
