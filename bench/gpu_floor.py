"""The least time in which an H100 could run a step."""

from collections.abc import Mapping
from typing import Any

# What an H100 was measured to sustain, and the cost of one more kernel in a graph.
GFLOP_PER_US = 0.79
BYTES_PER_US = 3.0e6
US_PER_KERNEL = 0.7


def floor_us(step: Mapping[str, Any]) -> float:
    """A row of a profile is bound by arithmetic, memory or its launch, whichever takes longest."""
    return float(max(step["gflop"] / GFLOP_PER_US, step["bytes"] / BYTES_PER_US, US_PER_KERNEL))
