"""What the wrappers share that need a model's real probabilities."""

from numpy.typing import ArrayLike

from .._calibration.calibration import Calibration
from .._calibration.fitting import corrected, warn_if_still_distorted
from .._evidence.rows import Evidence
from .._models.data import Data
from .._models.distortion.inflation import warn_of_unread
from .._models.distortion.settings import distortion_reader, formula_stands_alone
from .._models.readers import Params
from .._validation import (
    is_auto,
)
from ..losses import Loss
from .wrapper import Wrapper


class CalibratedWrapper(Wrapper):
    """Undoes a model's distortion by formula, and corrects that on held-out rows."""

    def _fit_distorted(
        self,
        data: Data,
        params: Params,
        *,
        loss: str | Loss = "auto",
        pos_weight: ArrayLike = "auto",
        method: str = "auto",
        needs_rows: bool = False,
    ) -> Evidence:
        """Fit the model. A formula that stands alone needs no held-out rows."""
        reader = distortion_reader(data, loss, pos_weight)
        is_alone = formula_stands_alone(self.estimator, data, method, reader.loss)
        evidence = self._fit_model(
            data, reader, params, holds_out=needs_rows or not is_alone
        )
        self.classes_ = data.target.classes
        if method == "analytic" and is_auto(pos_weight):
            warn_of_unread(self._model.models[0])
        # Rows that lack a class of a frozen model say nothing about its shares.
        if is_alone and data.totals().all():
            start = self._model.calibration(data.target)
            warn_if_still_distorted(
                start.probabilities(self._model.scores(data.X)),
                data.truth,
                data.weights,
                self.classes_,
                may_be_lower=self._may_aim_lower(pos_weight),
            )
        return evidence

    def _may_aim_lower(self, pos_weight: object) -> bool:
        """Whether the formula may stand for a population that the rows came from."""
        return not is_auto(pos_weight)

    def _calibrate(self, evidence: Evidence, method: str = "auto") -> Calibration:
        """Return the map to real probabilities that this evidence supports."""
        start = self._model.calibration(evidence.target)
        model, loss = self._model.models[0], start.formula.loss
        if not len(evidence) or formula_stands_alone(model, evidence, method, loss):
            return start
        return corrected(start, evidence)
