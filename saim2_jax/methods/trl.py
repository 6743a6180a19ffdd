"""TRL: Ziser and Reichart, "Task Refinement Learning for Improved Accuracy and Stability of
Unsupervised Domain Adaptation", ACL 2019, with pivots ranked by mutual information.

Compared with a copy of the authors' code on GitHub, yftah89/TRL-PBLM.
"""

from collections.abc import Sequence

import numpy as np

from saim2_jax.methods.contract import Stage
from saim2_jax.methods.pblm import Pblm, PivotModelling
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, setting


class Trl(Pblm, kw_only=True):
    """PBLM that first predicts only a pivot's class, and then names more and more of the pivots.

    The stages share the LSTM and `pivot_steps`. Each has a softmax layer of its own.
    """

    name = "trl"
    refinements: int = setting(2, "Stages after the first, each naming more pivots.", POSITIVE)
    inherit_softmax: bool = setting(
        False, "Start each stage's softmax from the last one's. Published: true.", added=True
    )
    # These defaults differ from PBLM's, as TRL was tuned separately.
    steps: int = setting(800, "Steps of the classifier.", POSITIVE)
    weight_decay: float = setting(1e-2, "The filters' L2 penalty.", NOT_NEGATIVE)
    pivot_odds: float = setting(
        2.5, "How many times as common a pivot is in one class. Published: 1.", POSITIVE
    )
    pivot_learning_rate: float = setting(2e-2, "Adam's first rate in pivot steps.", POSITIVE)

    def exposures(self) -> Sequence[float]:
        return [stage / self.refinements for stage in range(self.refinements + 1)]

    def stages(self, problem: Problem) -> Sequence[Stage]:
        stages = super().stages(problem)
        if not self.inherit_softmax:
            return stages
        modelling = [stage for stage in stages if isinstance(stage, PivotModelling)]
        outputs = np.stack([stage.outputs for stage in modelling])
        return [*(stage.replace(earlier_outputs=outputs) for stage in modelling), stages[-1]]
