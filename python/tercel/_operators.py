"""Operators of the user's own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, as_array, dense, dtype_named

Function = TypeVar("Function", bound=Callable[..., Any])


class TensorType(NamedTuple):
    """What is known of an operator's input or output while a model is compiled."""

    dtype: DTypeLike
    shape: Sequence[int]


def _like_first_input(first: TensorType, /, *others: TensorType, **attributes: Any) -> TensorType:
    return first


def operator(
    domain: str,
    name: str,
    infer: Callable[..., TensorType | Sequence[TensorType]] | None = _like_first_input,
) -> Callable[[Function], Function]:
    """Registers a function for the nodes of this domain and type, in models loaded from now on.

        @tercel.operator("com.example", "Scale")
        def scale(x, factor=1.0):
            return x * factor

    The function runs on the host. It gets the node's inputs as NumPy arrays (an empty one for an
    input that is left out) and its attributes as keywords, and returns an array or a tuple of them.

    `infer` is called in the same way, but takes and returns `TensorType`s. By default there is one
    output, like the first input. Pass None only if the shapes depend on the data: what follows the
    node then runs slowly.
    """

    def register(function: Function) -> Function:
        def compute(inputs: list[Array], attributes: dict[str, Any]) -> list[Array]:
            results = function(*inputs, **attributes)
            several = results if isinstance(results, tuple | list) else [results]
            return [dense(as_array(result)) for result in several]

        def infer_named(
            inputs: list[tuple[str, list[int]]], attributes: dict[str, Any]
        ) -> list[tuple[str, list[int]]]:
            assert infer is not None
            types = (TensorType(dtype_named(dtype), tuple(shape)) for dtype, shape in inputs)
            results = infer(*types, **attributes)
            several = [results] if isinstance(results, TensorType) else results
            return [(np.dtype(dtype).name, list(map(int, shape))) for dtype, shape in several]

        _core.register_operator(domain, name, compute, infer_named if infer else None)
        return function

    return register
