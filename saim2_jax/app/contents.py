"""What a model consists of. `model.Model` adds what it does."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from saim2_jax.app.seen import Seen
from saim2_jax.app.shortcut import Shortcut
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.matrices import Kind, Matrix

DEFAULT_METHOD = "saim2_plus"
DEFAULT_SEEDS = 2  # A core each, so on a laptop the second costs no time.


class Options(NamedTuple):
    """What a model is asked to be. The estimators document these."""

    features: str | None = None  # None if its rows are features already
    prefix: str | None = None
    method: Any = DEFAULT_METHOD
    settings: Mapping[str, Any] | None = None
    seeds: int = DEFAULT_SEEDS
    random_state: Any = 0
    kind: Kind | None = None
    middle_class: Any = None
    tune_layers: int | None = None
    tune_steps: int | None = None
    tune_rate: float | None = None


class Given(NamedTuple):
    """What the user says of the target's rows."""

    labels: Any = None  # one or None for each
    hand_picked: Any = False  # for all, or for each
    sifted: bool = False
    skipped: Any = False  # for each: drawn at random, and left without a label
    uncounted: Any = False  # for each: from elsewhere, and there only to teach


class Runner(Protocol):
    """Networks from several seeds: a `PlainNetwork` in NumPy, or an `Ensemble` in JAX."""

    @property
    def params(self) -> Any: ...

    @property
    def scale(self) -> float: ...

    def probabilities(self, matrix: Matrix) -> np.ndarray: ...

    def embeddings(self, matrix: Matrix, seed: int) -> np.ndarray: ...


class Network(NamedTuple):
    method: str  # the name of the one that trained it
    settings: Mapping[str, Any]
    runner: Runner
    file: str | None = None  # The name of the user's file, if predicting needs that.


@dataclasses.dataclass(frozen=True, eq=False)
class Contents:
    options: Options
    featurizer: Featurizer | None  # None if its rows are features already
    kind: Kind | None  # of the features, if that is known
    width: int
    classes: tuple[Any, ...]  # in the order of the probabilities
    adapted: Network
    baseline: Network  # It learnt from the source alone.
    seen: Seen
    findings: Mapping[str, Any]  # JSON, for the user to read
    warnings: list[str]
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)  # the user's own JSON
    shortcut: Shortcut | None = None
