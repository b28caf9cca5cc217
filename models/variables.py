"""The bases of stretto's distributions and variables, by which a step method knows its models."""

from collections import defaultdict
from inspect import Parameter, signature
from typing import Any
from weakref import WeakSet

import pymc as pm
from pymc.distributions.distribution import Distribution, DistributionMeta
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

_declared_in: dict[type, WeakSet[pm.Model]] = defaultdict(WeakSet)


class KernelVariable(RandomVariable):
    """A variable that one of stretto's step methods samples or conditions on."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        name = cls.__name__.removesuffix("RV")  # What `str_repr` shows.
        cls._print_name = vars(cls).get("_print_name", (name, rf"\operatorname{{{name}}}"))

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


class _Inheriting(DistributionMeta):
    """PyMC gives a subclass no variable, and registers its logp for all who share the one it names.

    Here a subclass gets a variable of its own, so that its logp counts, and for it alone.
    """

    def __new__(cls, name: str, bases: tuple[Any, ...], members: dict[str, Any]) -> Any:
        parent = bases[0]
        op = members.get("rv_op", parent.rv_op)
        if parent.rv_type and parent.rv_type is (getattr(op, "__self__", None) or type(op)):
            own: Any = type(f"{name}RV", (parent.rv_type,), {"__module__": __name__})
            # The operation is an instance, or a class method that makes one.
            op = getattr(own, op.__name__) if hasattr(op, "__self__") else own()
            members |= {"rv_type": own, "rv_op": op}
        return super().__new__(cls, name, bases, members)


class KernelDistribution(Distribution, metaclass=_Inheriting):
    """The distribution of a `KernelVariable`. It passes over no keyword."""

    def __new__(cls, name: str, *args: Any, **kwargs: Any) -> Any:
        dists = [vars(each)["dist"].__func__ for each in cls.__mro__ if "dist" in vars(each)]
        known = {"size"} | {
            parameter.name
            for function in (Distribution.__new__, *dists)
            for parameter in signature(function).parameters.values()
            if parameter.kind is not Parameter.VAR_KEYWORD
        }
        if unknown := [keyword for keyword in kwargs if keyword not in known]:
            raise TypeError(
                f"{cls.__name__}('{name}') takes no keyword '{unknown[0]}'. "
                f"Its parameters are {', '.join(list(signature(cls.dist).parameters)[:-1])}."
            )
        return super().__new__(cls, name, *args, **kwargs)
