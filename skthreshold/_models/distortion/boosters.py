"""What LightGBM's and XGBoost's settings do to their output."""

import json
import re
from typing import Any

from numpy import ndarray

from ..._typing import Model
from ...losses import Objective
from ..parts import is_from, objective_of


def custom_objective(classifier: Model) -> Any:
    """Return the function on which LightGBM or XGBoost was trained, if any."""
    objective = objective_of(classifier)
    is_booster = is_from(classifier, "lightgbm") or is_from(classifier, "xgboost")
    return objective if is_booster and callable(objective) else None


def _lightgbm_pos_weight(classifier: Model, counts: ndarray) -> float:
    # The stored model lists the settings under one name each, whatever alias set them.
    stored = classifier.booster_.model_to_string(num_iteration=1)
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", stored, re.MULTILINE))
    if settings["objective"] != "binary":
        return 1.0
    # It rounds them, though.
    weight = float(classifier.get_params().get("scale_pos_weight") or 1.0)
    if settings["is_unbalance"] == "1":
        weight = counts[0] / counts[1]
    if settings["bagging_freq"] != "0":
        kept = [float(settings[f"{side}_bagging_fraction"]) for side in ("neg", "pos")]
        weight *= kept[1] / kept[0]
    return weight


def _xgboost_pos_weight(classifier: Model) -> float:
    learner = json.loads(classifier.get_booster().save_config())["learner"]
    applied = learner["objective"].get("reg_loss_param", {}).get("scale_pos_weight")
    return float(classifier.scale_pos_weight or applied) if applied else 1.0


def booster_pos_weight(classifier: Model, counts: ndarray) -> float:
    """Return the factor that a booster put on the positives; 1 for other models."""
    if objective := custom_objective(classifier):
        # The boosters' own settings act inside their built-in objectives only.
        return objective.pos_weight if isinstance(objective, Objective) else 1.0
    if is_from(classifier, "lightgbm"):
        return _lightgbm_pos_weight(classifier, counts)
    return _xgboost_pos_weight(classifier) if is_from(classifier, "xgboost") else 1.0
