"""The base of stretto's random variables, by which a step method knows its models."""

from collections import defaultdict
from typing import Any
from weakref import WeakSet

import pymc as pm
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

_declared_in: dict[type, WeakSet[pm.Model]] = defaultdict(WeakSet)


class KernelVariable(RandomVariable):
    """A variable that one of stretto's step methods samples or conditions on."""

    def make_node(self, *arguments: Any) -> Apply:
        if model := pm.Model.get_context(error_if_none=False):
            _declared_in[type(self)].add(model.root)
        return super().make_node(*arguments)

    @classmethod
    def shares_model_with(cls, variable: TensorVariable) -> bool:
        """PyMC asks a step method about a variable without saying whose it is."""
        models = [m for kind, known in _declared_in.items() if issubclass(kind, cls) for m in known]
        if current := pm.Model.get_context(error_if_none=False):
            models.append(current)
        company = [rv for m in models if variable in m.free_RVs for rv in m.basic_RVs]
        return any(isinstance(rv.owner.op, cls) for rv in [variable, *company])
