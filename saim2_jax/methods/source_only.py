"""The paper's SO: no adaptation. It has its own tuning, since it is not a start for anything."""

from collections.abc import Sequence

from saim2_jax.methods.contract import Method, Stage
from saim2_jax.methods.pretraining import Pretraining
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, setting


class SourceOnly(Method, kw_only=True):
    """Trains on the source and ignores the target (Eq. 1)."""

    name = "source_only"
    batch_size: int = setting(128, "Rows in a step.", POSITIVE)
    steps: int = setting(0, "Training steps; 0 takes as many as fit the source.", NOT_NEGATIVE)
    learning_rate: float = setting(3e-3, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(1e-5, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(Pretraining)]
