"""The types of annotations. Docstrings give shapes and element types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Vector = tuple[float, float, float]  # kernels cannot allocate arrays, so they pass 3-vectors as tuples

F: Any = np.float32  # the precision of kernels and images. Wrapping a constant in it keeps a sum from widening
