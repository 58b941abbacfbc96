"""Names for the arrays that pass between packages."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Image = NDArray[np.uint8]  # height x width x RGB

SAMPLE_RATE = 16_000  # of the mono audio that the host works with
FULL_SCALE = 32768  # of 16-bit samples
