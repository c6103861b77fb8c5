"""Makes what callers pass into arrays that the core can read."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # Teaches NumPy that name.
    return np.dtype(name)


def as_array(value: Any) -> Array:
    """Also for a PyTorch tensor that needs gradients."""
    return np.asarray(value.detach() if hasattr(value, "detach") else value)


def dense(array: Array) -> Array:
    return np.require(array, requirements=["C", "ALIGNED", "ENSUREARRAY"])


def converted(value: Any, dtype: np.dtype[Any]) -> Array:
    """A dense array, of `dtype` unless that would hide a mistake.

    Bytes that are given for floats are most likely pixels that were not normalised. They keep their
    type, and the engine refuses them.
    """
    array = as_array(value)
    is_float = dtype.kind == "f" or dtype.name == "bfloat16"
    is_integral = array.dtype.kind in "iu"
    if is_float and (array.dtype.kind == "f" or (is_integral and not hasattr(value, "dtype"))):
        array = array.astype(dtype, order="C", copy=False)
    elif is_integral and dtype.kind in "iu" and array.dtype != dtype:
        narrowed = array.astype(dtype, order="C")
        array = narrowed if np.array_equal(narrowed, array) else array
    return dense(array)
