"""Evaluate a small PyTensor graph as a row of NumPy calls.

A prior is a few dozen scalar operations, evaluated some 30,000 times in a fit. PyTensor's compilers
take seconds for each new data set, and its own interpreter a millisecond for each call.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor import scalar
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import graph_inputs
from pytensor.link.utils import fgraph_to_python
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise
from scipy import special

_OF_FLOATS: dict[type, Callable[..., Any]] = {
    scalar.Add: lambda *terms: reduce(np.add, terms),
    scalar.Mul: lambda *factors: reduce(np.multiply, factors),
    scalar.Sub: np.subtract,
    scalar.TrueDiv: np.divide,
    scalar.Pow: np.power,
    scalar.Neg: np.negative,
    scalar.Sqr: np.square,
    scalar.Exp: np.exp,
    scalar.Log: np.log,
    scalar.Log1p: np.log1p,
    scalar.Sigmoid: special.expit,
    scalar.Softplus: partial(np.logaddexp, 0.0),
    scalar.GammaLn: special.gammaln,
    scalar.Second: lambda shaped, value: np.broadcast_arrays(shaped, value)[1],
    scalar.Switch: np.where,
}
_OF_ANY_TYPE: dict[type, Callable[..., Any]] = {
    scalar.LT: np.less,
    scalar.LE: np.less_equal,
    scalar.GT: np.greater,
    scalar.GE: np.greater_equal,
    scalar.EQ: np.equal,
    scalar.AND: np.bitwise_and,
}


@pytensor.config.change_flags(cxx="")  # or folding a constant would call a C++ compiler
def interpreted(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]
) -> Callable[..., tuple[NDArray, ...]]:
    """A function from the inputs' values to the outputs'. A failed parameter check gives -inf."""
    shared = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable)]
    frozen = clone_replace(list(outputs), {v: pt.constant(v.get_value()) for v in shared})
    graph = FunctionGraph(inputs, frozen, clone=True)
    rewrite_graph(graph, include=["canonicalize", "local_check_parameter_to_ninf_switch"])
    return fgraph_to_python(graph, _as_function)


def _as_function(op: Op, node: Apply, **_: Any) -> Callable[..., Any]:
    kind = type(op.scalar_op if isinstance(op, Elemwise) else op)
    operands = node.inputs[1:] if kind in (scalar.Second, scalar.Switch) else node.inputs
    # NumPy and PyTensor promote narrower types differently.
    if kind in _OF_FLOATS and any(operand.dtype == "float64" for operand in operands[:2]):
        function = _OF_FLOATS[kind]
    else:
        function = _OF_ANY_TYPE.get(kind) or partial(_perform, node)
    return lambda *values: function(*values)  # The generated code needs a function with a name.


def _perform(node: Apply, *values: Any) -> Any:
    """The operation's own Python implementation."""
    arrays = [
        np.asarray(value) if isinstance(variable, TensorVariable) else value
        for variable, value in zip(node.inputs, values, strict=True)
    ]
    results: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, arrays, results)
    return results[0][0] if len(results) == 1 else [result for (result,) in results]
