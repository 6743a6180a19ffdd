"""The paper's SO: no adaptation. It has its own tuning, since it is not a start for anything."""

from collections.abc import Sequence

from saim2_jax.methods.contract import Method, Stage
from saim2_jax.methods.pretraining import Pretraining
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.settings import NOT_NEGATIVE, POSITIVE, SearchSpace, setting

# Training begins along the classifier's random weights. With few units for each class those are
# nearly dependent, so some differences between classes are learnt late, after noise has been.
_UNITS_PER_CLASS, _MOST_UNITS = 16, 1024


class SourceOnly(Method, kw_only=True):
    """Trains on the source and ignores the target (Eq. 1)."""

    name = "source_only"
    batch_size: int = setting(128, "Rows in a step.", POSITIVE)
    steps: int = setting(
        0,
        "Steps; 0 suits them, and the default width, to the source.",
        NOT_NEGATIVE,
    )
    learning_rate: float = setting(3e-3, "Adam's rate.", POSITIVE)
    weight_decay: float = setting(1e-5, "Encoder's L2 penalty.", NOT_NEGATIVE)

    def sized_for(self, classes: int) -> "SourceOnly":
        """Wide enough for that many `classes`, unless the user has set its steps or its width."""
        if self.steps or self.hidden_units != Method.hidden_units:
            return self
        units = min(_UNITS_PER_CLASS * classes, _MOST_UNITS)
        return self.replace(hidden_units=max(self.hidden_units, units))

    def search_space(self) -> SearchSpace:
        return {
            "steps": [300, 100, 200, 500, 1000, 2000],
            "learning_rate": [3e-3, 3e-4, 1e-3, 0.01],
            "weight_decay": [1e-5, 0.0, 1e-6, 3e-5, 1e-4],
        }

    def stages(self, problem: Problem) -> Sequence[Stage]:
        return [self.make_stage(Pretraining)]
