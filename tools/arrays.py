"""Names for the arrays that pass between the tools."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

Labels: TypeAlias = NDArray[np.int8]
"""Rows by definitions. A cell is the position of a value in its definition's `values`, or `MISSING`."""

MISSING = -1
