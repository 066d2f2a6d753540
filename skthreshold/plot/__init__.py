"""Pictures, in the manner of scikit-learn's displays. Drawing needs matplotlib."""

from ._distortion import DistortionDisplay
from ._roc_bounds import RocBoundsDisplay
from ._threshold_curve import ThresholdCurveDisplay

__all__ = ["DistortionDisplay", "RocBoundsDisplay", "ThresholdCurveDisplay"]
