"""What every step method shares: its contract with PyMC."""

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fn
from pymc.step_methods.compound import BlockedStep, Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_value_vars_from_user_vars
from pytensor.tensor import TensorVariable

from stretto.models.variables import KernelVariable

from .model_reader import UnsupportedEdit


def initial_point_function(model: pm.Model) -> Callable[[Any], dict[str, Any]]:
    """PyMC's, without the seconds that compiling it would take. It takes a seed."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        return make_initial_point_fn(model=model, return_transformed=True)


def initial_point(model: pm.Model, seed: int = 0) -> dict[str, Any]:
    return initial_point_function(model)(seed)


@dataclass_state
class KernelStepState(StepMethodState):
    tune: bool
    iter_count: int
    warm_up: int
    memory: dict[str, Any] = field(default_factory=dict)


class KernelStep(BlockedStep):
    """Samples the latent variables of one kind of model together, and its hyperparameters.

    A subclass calls `claim` from `__init__`, and writes `advance`. Whatever a draw leaves to the
    next, beyond the point, goes in `memory`, which is empty when a chain begins or is resumed.

    For each name in `counted_moves`, a draw's statistics hold NAME_tries and NAME_accepted: the
    sums of what `advance` gave to `count`. A Gibbs update accepts every try.
    """

    variable_type: ClassVar[type[KernelVariable]]  # A model that holds one is this step's.
    default_tune_steps = 100
    counted_moves: ClassVar[tuple[str, ...]] = ()
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}
    _state_class = KernelStepState

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.stats_dtypes_shapes = cls.stats_dtypes_shapes | dict.fromkeys(
            cls._counters(), (int, [])
        )

    @classmethod
    def _counters(cls) -> list[str]:
        return [f"{move}_{what}" for move in cls.counted_moves for what in ("tries", "accepted")]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Unblocked, PyMC would make a whole step for each variable. One already takes them in turn.
        return super().__new__(cls, *args, **kwargs | {"blocked": True})

    @classmethod
    def competence(cls, var: TensorVariable, has_grad: bool) -> Competence | int:
        # Above IDEAL, to win the hyperparameters from NUTS: uncollapsed, they would barely move.
        ours = cls.variable_type.shares_model_with(var)
        return Competence.IDEAL + 1 if ours else Competence.INCOMPATIBLE

    @staticmethod
    def left_to_others(
        model: pm.Model, vars: Sequence[TensorVariable] | None
    ) -> list[TensorVariable]:
        """The free variables outside `vars`, which this step must hold as they come."""
        ours = model.value_vars if vars is None else get_value_vars_from_user_vars(vars, model)
        return [rv for rv in model.free_RVs if model.rvs_to_values[rv] not in ours]

    def claim(
        self,
        model: pm.Model,
        latent: Sequence[TensorVariable],
        held: Sequence[TensorVariable],
        rng: Any,
    ) -> None:
        """Take every free variable but those `held`, which may not be among the `latent`."""
        if taken := [rv.name for rv in latent if rv in held]:
            raise UnsupportedEdit(
                f"{type(self).__name__} draws '{taken[0]}' together with the other latent "
                "variables: give other step methods only hyperparameters."
            )
        self.vars = [model.rvs_to_values[rv] for rv in model.free_RVs if rv not in held]
        self.setup_chain(np.random.default_rng(rng), 0, 0)

    @property
    def scaled_priors(self) -> dict[str, str]:
        """By role, the names of the parameters whose priors are in the statistic `log_prior`."""
        return {}

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        """To resume a chain, give its whole warm-up here, and then set `iter_count` and `tune`."""
        self.rng, self.tune, self.warm_up, self.iter_count = rng, tune > 0, tune, 0
        self.memory: dict[str, Any] = {}
        self._counts = dict.fromkeys(self._counters(), 0)

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """One draw, as PyMC asks for it: the new point, and a list of one dict of statistics."""
        self._counts = dict.fromkeys(self._counts, 0)
        point, statistics = self.advance(point)
        self.iter_count += 1
        return point, [statistics | self._counts]

    def count(self, move: str, tries: int, accepted: int) -> None:
        """Add to this draw's record of one of `counted_moves`."""
        self._counts[f"{move}_tries"] += int(tries)
        self._counts[f"{move}_accepted"] += int(accepted)

    def advance(self, point: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """One draw: the new point, and the sampler's statistics."""
        raise NotImplementedError
