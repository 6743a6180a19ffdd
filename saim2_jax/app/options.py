"""What a model is asked to be."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from saim2_jax.features.matrices import Kind

SELF_TRAINING = "self_training"  # The default method for texts, and the one that `adapt` runs.
SAIM2_PLUS = "saim2_plus"  # The default for matrices.
DEFAULT_SEEDS = 2  # A core each, so on a laptop the second network costs no time.


class ModelOptions(NamedTuple):
    """The estimators' parameters, which they document."""

    features: str | None = None  # None if its rows are features already
    prefix: str | None = None
    method: Any = SELF_TRAINING
    settings: Mapping[str, Any] | None = None
    seeds: int = DEFAULT_SEEDS
    random_state: Any = 0
    kind: Kind | None = None
    middle_class: Any = None
    tune_layers: int | None = None
    tune_steps: int | None = None
    tune_rate: float | None = None
    abstain: bool = True
