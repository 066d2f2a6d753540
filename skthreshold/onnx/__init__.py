"""Importing this teaches skl2onnx the binary threshold and triage estimators.

The converted model has two outputs: ``label``, as from ``predict``, and ``score``, as
from ``model_scores``.

Examples
--------
>>> import numpy as np
>>> from onnxruntime import InferenceSession
>>> from skl2onnx import to_onnx
>>> import skthreshold.onnx
>>> X = np.array([[0.1], [0.2], [0.4]], dtype=np.float32)
>>> model = skthreshold.ThresholdClassifier("precomputed").fit(X, [0, 0, 1])
>>> session = InferenceSession(to_onnx(model, X).SerializeToString())
>>> session.run(["label"], {"X": X})[0].tolist()
[0, 0, 1]
"""

from importlib.util import find_spec

if find_spec("skl2onnx") is None:
    raise ImportError(
        'skthreshold.onnx needs skl2onnx: pip install "skthreshold[onnx]".'
    )

from ._converters import register

register()
