"""Read a PyMC model as a step method's kernels need it, or refuse the edit by name.

A step method lists its variables in a table of `Role`s. `ModelReader` finds each in the model, and
checks that it is wired as the kernels assume. `logp_check` then compares the densities themselves.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import LogTransform
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable


class UnsupportedEdit(ValueError):
    """A model that the samplers cannot honour. The message names the variable and the reason."""


@dataclass(frozen=True)
class Role:
    """What the kernels take one variable of a model to be.

    Args:
        distribution: The type of its random variable, or several.
        title: That distribution's name in a model file.
        parents: By position, the roles that are passed as its parameters, each as it is.
        named: Whether the variable must have the role's name. It is then found by that name. Any
            other is found as the parameter of a child, or as the only one of its distribution.
        observed: Whether it must be observed. If not, it must be a free variable.
        optional: Whether a model may do without it. A child's parameter is then any expression of
            hyperparameters, as it is if that variable has another distribution or another reader.
        any_prior: Whether its children may be passed any expression of hyperparameters instead.
            The kernels then hold it fixed, and the slice sampler draws what it is made of.
        mask: The role of the indicators by which such an expression is to be multiplied.
        transforms: The transforms that the step can undo. A variable may always have none.
        outside_readers: Whether the user's own variables and Potentials may depend on it, since
            the step corrects for them.

    Example:
        Role(EffectsRV, "Effects", parents={2: "noise", 3: "edge"})
    """

    distribution: type | tuple[type, ...]
    title: str
    parents: Mapping[int, str] = field(default_factory=dict)
    named: bool = True
    observed: bool = False
    optional: bool = False
    any_prior: bool = False
    mask: str | None = None
    transforms: tuple[type, ...] = (LogTransform,)
    outside_readers: bool = False


class ModelReader:
    """A model's variables by their roles. `reader[role]` is one, and `role in reader` asks for it.

    Args:
        model: The declared model.
        roles: The table of roles, by name.
        others: Variables that another step method draws. They fill no optional role.
        given: Variables that the caller has found for some roles by its own means.
        sliced: Roles with `any_prior` that the caller knows the kernels cannot draw.

    Attributes:
        variables: The variable of each role that the model fills, in the order of the table.
        latent: Those that the kernels draw.
        expressions: By role with `any_prior`, what the model passes in place of such a variable,
            with its mask at 1.
        outside_readers: The user's variables and Potentials that depend on any of them.

    Raises:
        UnsupportedEdit: If the model is wired otherwise than the table says.

    Example:
        reader = ModelReader(model, {"edge": Role(EdgesRV, "Edges"), ...})
        Hyperparameters(model, reader.known, {"edge": reader.prior("edge")})
    """

    def __init__(
        self,
        model: pm.Model,
        roles: Mapping[str, Role],
        others: Sequence[TensorVariable] = (),
        given: Mapping[str, TensorVariable] | None = None,
        sliced: Iterable[str] = (),
    ) -> None:
        self.model, self.roles, self._others = model, roles, others
        self._found: dict[str, TensorVariable | None] = dict(given or {})
        self._masks: dict[str, TensorVariable] = {}
        self._sliced, self.expressions = set(sliced), dict[str, TensorVariable]()
        self.variables = {name: rv for name in roles if (rv := self._find(name)) is not None}
        self.known = list(self.variables.values())
        self.latent = [rv for name, rv in self.variables.items() if not roles[name].observed]
        for name in self.variables:
            self._check(name)
        allowed = [rv for name, rv in self.variables.items() if roles[name].outside_readers]
        refuse_outside_readers(model, self.known, allowed)
        self.outside_readers = [
            *(term for term in model.potentials if parents_among([term], self.known)),
            *(
                rv
                for rv in model.basic_RVs
                if rv not in self.known and parents_among(rv.owner.inputs, self.known)
            ),
        ]

    def __getitem__(self, role: str) -> TensorVariable:
        return self.variables[role]

    def __contains__(self, role: str) -> bool:
        return role in self.variables

    def parameters(self, role: str) -> list[TensorVariable]:
        """The parameters of a role's variable, apart from those that other roles fill."""
        parents = self.roles[role].parents.items()
        filled = {k for k, parent in parents if parent in self or parent in self.expressions}
        return [p for place, p in enumerate(parameters_of(self[role])) if place not in filled]

    def prior(self, role: str) -> TensorVariable:
        """Those parameters, broadcast to one shape and stacked on a first axis."""
        return pt.stack(pt.broadcast_arrays(*(p.astype("float64") for p in self.parameters(role))))

    def require_observed(self, role: str, values: Any, what: str, advice: str) -> None:
        """Refuse a variable that observes other `values`. The message calls them `what`."""
        if not np.array_equal(getattr(self.model.rvs_to_values[self[role]], "data", ()), values):
            raise UnsupportedEdit(f"'{self[role].name}' must observe {what}. {advice}")

    def _find(self, name: str) -> TensorVariable | None:
        if name not in self._found:
            self._found[name] = self._look_for(name)
        return self._found[name]

    def _look_for(self, name: str) -> TensorVariable | None:
        model, role = self.model, self.roles[name]
        children = {
            child: place
            for other, its in self.roles.items()
            for place, parent in its.parents.items()
            if parent == name and (child := self._find(other)) is not None
        }
        passed = [p for child, k in children.items() for p in parameters_of(child)[k : k + 1]]
        passed += [self._masks[name]] if name in self._masks else []
        if role.any_prior and passed:
            if any(other is not passed[0] for other in passed):
                raise UnsupportedEdit(f"'{name}' must be the same wherever it is passed.")
            if self._is_conjugate(name, passed[0], list(children)):
                return passed[0]
            self.expressions[name] = self._unmasked(name, passed[0])
            return None
        if role.named:
            candidates = [model[name]] if name in model.named_vars else []
        elif any(name in its.parents.values() for its in self.roles.values()):
            candidates = passed[:1]  # None, if the model lacks the part that would take it.
        else:
            candidates = [rv for rv in model.basic_RVs if _is(rv, role.distribution)]
        found = [rv for rv in candidates if rv in model.basic_RVs and _is(rv, role.distribution)]
        if role.optional and found and children and not role.named:
            found = [rv for rv in found if self._is_private(rv, list(children))]
        if len(found) == 1 or (role.optional and not found and not (role.named and candidates)):
            return found[0] if found else None

        if role.named:
            if not candidates and passed and passed[0].name and _is(passed[0], role.distribution):
                raise UnsupportedEdit(f"'{passed[0].name}' must keep the name '{name}'.")
            raise UnsupportedEdit(
                f"'{name}' must keep its name, and stay a {role.title}. Edit its parameters, "
                "which may have priors of their own."
            )
        if children:
            sources = [v.name for v in (*passed, *parents_among(passed, model.basic_RVs)) if v.name]
            raise UnsupportedEdit(
                f"'{(sources or [name])[0]}' must reach '{next(iter(children)).name}' as a plain "
                f"{role.title}. Edit its parameters, which may have priors of their own."
            )
        names = ", ".join(f"'{rv.name}'" for rv in found) or "none"
        raise UnsupportedEdit(f"The sampler needs exactly one {role.title}, and found {names}.")

    def _unmasked(self, name: str, expression: TensorVariable) -> TensorVariable:
        if not (mask := self.roles[name].mask):
            return expression
        read = parents_among([expression], self.model.basic_RVs)
        masks = [rv for rv in read if _is(rv, self.roles[mask].distribution)]
        if len(masks) != 1:
            raise UnsupportedEdit(
                f"'{name}' must be passed on as it comes from {self.roles[name].title}, or else be "
                f"'{mask}' times any expression of hyperparameters."
            )
        self._masks[mask] = masks[0]
        ones = pt.constant(np.ones(masks[0].owner.op.extent, masks[0].dtype))
        return cast(TensorVariable, graph_replace(expression, {masks[0]: ones}, strict=False))

    def _is_conjugate(self, name: str, rv: TensorVariable, children: list[TensorVariable]) -> bool:
        role = self.roles[name]
        return (
            _is(rv, role.distribution)
            and name not in self._sliced
            and (rv.name == name or not role.named)
            and self._is_private(rv, children)
            and isinstance(self.model.rvs_to_transforms[rv], (type(None), *role.transforms))
            and len(children)
            == sum(
                rv in parents_among([parameter], self.model.basic_RVs)
                for child in children
                for parameter in parameters_of(child)
            )
        )

    def _is_private(self, rv: TensorVariable, children: list[TensorVariable]) -> bool:
        """Whether it is ours to draw, and nothing but these children depends on it."""
        model = self.model
        readers = [
            x for other in model.basic_RVs if other not in children for x in other.owner.inputs
        ]
        read = parents_among([*readers, *model.potentials], model.basic_RVs)
        return rv in model.free_RVs and rv not in (*read, *self._others)

    def _check(self, name: str) -> None:
        model, role, rv = self.model, self.roles[name], self[name]
        if self.known.count(rv) > 1:
            raise UnsupportedEdit(f"'{rv.name}' serves two parts: give each its own variable.")
        if role.observed and rv not in model.observed_RVs:
            raise UnsupportedEdit(f"'{rv.name}' must be observed.")
        if not role.observed and rv not in model.free_RVs:
            raise UnsupportedEdit(f"'{rv.name}' must be a free variable: the kernels draw it.")
        if not isinstance(model.rvs_to_transforms.get(rv), (type(None), *role.transforms)):
            raise UnsupportedEdit(
                f"'{rv.name}' has a transform that the kernels would not keep to: leave it out."
            )
        parameters = parameters_of(rv)
        for place, parent in role.parents.items():
            if parent in self and (
                place >= len(parameters) or parameters[place] is not self[parent]
            ):
                raise UnsupportedEdit(
                    f"'{self[parent].name}' must be passed to '{rv.name}' as it is, in its own "
                    "place. Edit its prior instead."
                )


def _is(variable: TensorVariable, distribution: type | tuple[type, ...]) -> bool:
    return isinstance(getattr(variable.owner, "op", None), distribution)


def parameters_of(rv: TensorVariable) -> list[TensorVariable]:
    """The parameters of a random variable, in the order of its distribution."""
    return list(rv.owner.op.dist_params(rv.owner))


def parents_among(
    expressions: Iterable[TensorVariable], candidates: Sequence[TensorVariable]
) -> list[TensorVariable]:
    """The candidates that the expressions read, without looking through any candidate."""
    reached = set(ancestors(expressions, blockers=candidates))
    return [variable for variable in candidates if variable in reached]


def the_only(model: pm.Model, kind: type, description: str) -> TensorVariable:
    """The model's one random variable with the distribution `kind`."""
    found = [rv for rv in model.basic_RVs if isinstance(rv.owner.op, kind)]
    if len(found) != 1:
        names = ", ".join(f"'{rv.name}'" for rv in found) or "none"
        raise UnsupportedEdit(f"The sampler needs exactly one {description}, and found {names}.")
    return found[0]


def refuse_outside_readers(
    model: pm.Model, latent: Sequence[TensorVariable], except_of: Sequence[TensorVariable] = ()
) -> None:
    """The kernels know no factor on `latent` but the distributions of `latent` themselves.

    The step corrects for any factor on the variables `except_of`.
    """
    readers = [("Potential", potential, [potential]) for potential in model.potentials]
    readers += [("variable", rv, rv.owner.inputs) for rv in model.basic_RVs if rv not in latent]
    allowed = " and ".join(["hyperparameters", *(f"'{rv.name}'" for rv in except_of)])
    for role, reader, inputs in readers:
        if read := [rv for rv in parents_among(inputs, latent) if rv not in except_of]:
            raise UnsupportedEdit(
                f"The {role} '{reader.name}' depends on '{read[0].name}', which the kernels sample "
                f"without it. A new {role} may depend on {allowed} only."
            )


def refuse_name_clashes(model: pm.Model, ours: Iterable[str]) -> None:
    """`ours` are the variables and dimensions that a fit adds to the trace."""
    for name in ours:
        if name in model.named_vars:
            raise UnsupportedEdit(
                f"The fit keeps a quantity of its own named '{name}' in the trace. Give the "
                f"model's variable another name, such as 'my_{name}'."
            )


def data_of(model: pm.Model) -> dict[str, np.ndarray]:
    """The present value of each `pm.Data`."""
    return {variable.name: variable.get_value() for variable in model.data_vars}


def refuse_changed_data(used: Mapping[str, np.ndarray], *models: pm.Model | None) -> None:
    """Chains that were drawn with the values `used` cannot go on under others."""
    for name, value in (pair for model in models if model for pair in data_of(model).items()):
        if name in used and not np.array_equal(used[name], value, value.dtype.kind == "f"):
            raise UnsupportedEdit(
                f"The pm.Data '{name}' has changed since the chains were drawn, and more draws "
                "would mix two posteriors. Give it the new value in the model file, and fit again."
            )
