"""Records the estimator's arithmetic as a graph of scalar operations, and differentiates it.

The step that flies is run once with Symbols for numbers. Zeros and repeated terms drop out as it
runs, which leaves a fraction of the work of its dense matrices.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partialmethod
from types import ModuleType
from typing import Any, ClassVar, Union
from unittest.mock import patch

import numpy as np

Value = Union["Symbol", float]
_ON_NUMBERS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "gt": operator.gt,
    "min": min,
    "max": max,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
}


class Symbol:
    """An operation on earlier Symbols and numbers, or an `input`: an array's name and a row."""

    made: ClassVar[dict[tuple[Any, ...], "Symbol"]] = {}

    def __init__(self, operation: str, operands: tuple[Any, ...]) -> None:
        self.operation, self.operands, self.order = operation, operands, len(self.made)

    def _left(self, operation: str, other: Value) -> Value:
        return NotImplemented if isinstance(other, np.ndarray) else apply(operation, self, other)

    def _right(self, operation: str, other: Value) -> Value:
        return apply(operation, other, self)

    __add__, __radd__ = partialmethod(_left, "add"), partialmethod(_right, "add")
    __sub__, __rsub__ = partialmethod(_left, "sub"), partialmethod(_right, "sub")
    __mul__, __rmul__ = partialmethod(_left, "mul"), partialmethod(_right, "mul")
    __truediv__, __rtruediv__ = partialmethod(_left, "div"), partialmethod(_right, "div")
    __gt__, __lt__ = partialmethod(_left, "gt"), partialmethod(_right, "gt")

    def __neg__(self) -> Value:
        return apply("sub", 0.0, self)

    def __abs__(self) -> Value:
        return apply("max", self, -self)

    def __pow__(self, power: int) -> Value:
        return self if power == 1 else self ** (power // 2) * self ** (power - power // 2)

    def item(self) -> Value:
        return self

    def exp(self) -> Value:
        return apply("exp", self)

    def arcsinh(self) -> Value:
        size = apply("log", abs(self) + apply("sqrt", self * self + 1.0))
        return size * (2.0 * (self > 0.0) - 1.0)


def apply(operation: str, *operands: Any) -> Any:
    if operation != "input":
        operands = tuple(each if isinstance(each, Symbol) else float(each) for each in operands)
        if not any(isinstance(each, Symbol) for each in operands):
            return float(_ON_NUMBERS[operation](*operands))
    if operation in ("add", "mul"):
        operands = tuple(sorted(operands, key=lambda each: -getattr(each, "order", -1)))
    if operands[-1] == {"add": 0.0, "sub": 0.0, "mul": 1.0, "div": 1.0}.get(operation):
        return operands[0]
    if operation in ("mul", "div") and 0.0 in operands:
        return 0.0
    key = operation, *operands
    return Symbol.made.get(key) or Symbol.made.setdefault(key, Symbol(operation, operands))


def inputs(array: str) -> Iterator[Symbol]:
    """The rows of an array, one after the other."""
    row = 0
    while True:
        yield apply("input", array, row)
        row += 1


@contextmanager
def symbolic(*modules: ModuleType) -> Iterator[None]:
    """Within this, the modules' functions of numbers take Symbols too."""
    names = ("exp", "log", "sqrt", "min", "max")
    functions = {name: lambda *operands, name=name: apply(name, *operands) for name in names}
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(patch.dict(vars(module), functions))
        yield


def needed(results: Iterable[Value]) -> list[Symbol]:
    """The Symbols that these results depend on, each after its operands."""
    found, pending = set(), list(results)
    while pending:
        if isinstance(symbol := pending.pop(), Symbol) and symbol not in found:
            found.add(symbol)
            pending += symbol.operands
    return sorted(found, key=lambda each: each.order)


def gradient(weighted: Sequence[tuple[Value, Value]], unknowns: Sequence[Symbol]) -> list[Value]:
    """The slopes of a sum of results, each times its weight, by reverse accumulation."""
    graph, varying, slopes = needed(result for result, _ in weighted), set(unknowns), {}
    for symbol in graph:
        if symbol.operation != "gt" and not varying.isdisjoint(symbol.operands):
            varying.add(symbol)
    for result, weight in weighted:
        slopes[result] = slopes.get(result, 0.0) + weight
    for symbol in reversed(graph):
        if symbol in varying and symbol in slopes and symbol.operation != "input":
            for operand, share in zip(
                symbol.operands, _shares(symbol, slopes[symbol]), strict=True
            ):
                if operand in varying:
                    slopes[operand] = slopes.get(operand, 0.0) + share
    return [slopes.get(unknown, 0.0) for unknown in unknowns]


def _shares(symbol: Any, slope: Any) -> tuple[Value, ...]:
    first, last = symbol.operands[0], symbol.operands[-1]
    match symbol.operation:
        case "add":
            return slope, slope
        case "sub":
            return slope, -slope
        case "mul":
            return slope * last, slope * first
        case "div":
            return slope / last, -(slope / last) * symbol
        case "exp":
            return (slope * symbol,)
        case "log":
            return (slope / first,)
        case "sqrt":
            return (0.5 * slope / symbol,)
    by_first = slope * (first > last if symbol.operation == "max" else last > first)
    return by_first, slope - by_first


def flatten(tree: Any) -> list[Any]:
    """The numbers in nested records, lists and arrays. A square array is taken as symmetric."""
    if isinstance(tree, np.ndarray):
        square = tree.ndim == 2 and len(tree) == len(tree.T)
        return list(tree[np.triu_indices(len(tree))] if square else tree.ravel())
    if isinstance(tree, tuple | list):
        return [leaf for branch in tree for leaf in flatten(branch)]
    return [tree]


def shaped(like: Any, leaves: Iterator[Any]) -> Any:
    """The inverse of `flatten`."""
    if isinstance(like, np.ndarray):
        cells = np.array([next(leaves) for _ in flatten(like)])
        if cells.size == like.size:
            return cells.reshape(like.shape)
        matrix, (rows, columns) = np.empty(like.shape, cells.dtype), np.triu_indices(len(like))
        matrix[rows, columns] = matrix[columns, rows] = cells
        return matrix
    if isinstance(like, tuple | list):
        branches = [shaped(branch, leaves) for branch in like]
        return branches if isinstance(like, list) else type(like)(*branches)
    return next(leaves)
