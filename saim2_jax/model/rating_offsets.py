"""Makes a model's expected ratings fit the target's likeliest shares of stars."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from saim2_jax.features.matrices import Matrix
from saim2_jax.methods.teacher.calibration import offsets_for_shares
from saim2_jax.methods.teacher.class_shares import Estimate, floored
from saim2_jax.methods.teacher.findings import by_class
from saim2_jax.model.ratings import ratings_of
from saim2_jax.training.fitting import Fitted

_UNADAPTED_ERROR = 0.05  # Of a star's share, if it is read off the unadapted model.


def rating_findings(fitted: Fitted, found: Mapping[str, Any], target: Matrix) -> dict[str, Any]:
    """`rating_offsets`: what each class's log-probability gains before a rating is taken.

    A model that estimates the shares leans towards even ones, which is safe for classes and draws
    every rating to the middle. The offsets give it the likeliest shares instead: the unadapted
    model's mean prediction and the estimate, each weighted by its precision.
    """
    is_estimated = getattr(fitted.adapted.method, "target_prior", None) == "estimate"
    if not is_estimated or "share_intervals" not in found or ratings_of(fitted.classes) is None:
        return {}
    shares, intervals = (
        list(found[key].values()) for key in ("estimated_shares", "share_intervals")
    )
    low, high = np.transpose(intervals)
    estimate = Estimate(np.array(shares), low, high, found["share_level"])
    trust = 1 / (1 + (estimate.error / _UNADAPTED_ERROR) ** 2)
    unadapted = fitted.unadapted.probabilities(target).mean(axis=0)
    wanted = floored(unadapted + trust * (estimate.shares - unadapted))
    offsets = offsets_for_shares(np.log(fitted.adapted.probabilities(target) + 1e-12), wanted)
    return {"rating_offsets": by_class(offsets, list(map(str, fitted.classes)))}
