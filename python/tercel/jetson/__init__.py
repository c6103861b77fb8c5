"""Stand-ins for jetson-inference's Python modules, with their names and arguments.

from tercel.jetson.inference import detectNet  # Instead of jetson_inference.
from tercel.jetson.utils import videoOutput, videoSource  # Instead of jetson_utils.
"""

from . import inference, utils

__all__ = ["inference", "utils"]
