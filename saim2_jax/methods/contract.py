"""What a method is: settings, an encoder and stages, written for one seed.

Methods and stages are frozen dataclasses. A stage's floats are traced, so that runs which differ
only in those share one compilation.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax
from flax import nnx

from saim2_jax.core import modules
from saim2_jax.core.networks import ACTIVATIONS, Encoder, Params, classify
from saim2_jax.core.optimizers import Adam, Optimizer, with_weight_decay
from saim2_jax.core.sparse import Rows
from saim2_jax.errors import InputError
from saim2_jax.features.token_limits import TokenLimits
from saim2_jax.methods.problem import Data, Problem
from saim2_jax.methods.pytree import TypedNode
from saim2_jax.methods.settings import SearchSpace, check_setting, one_of, setting, static, up_to

Terms = dict[str, jax.Array]


class Stage(TypedNode, kw_only=True):
    """`steps` updates of the parameters, under one loss and one fresh optimiser."""

    name: ClassVar[str]
    # A stage that reads the encoder's weights directly names the one class of encoder it can train.
    builds_on: ClassVar[type | None] = None
    steps: int
    learning_rate: Any  # a number, or an optax schedule
    weight_decay: float
    # What was learnt in making this stage: JSON for the result, and warnings for the user.
    findings: dict[str, Any] | None = static(default=None)
    caveats: Sequence[str] | None = static(default=None)
    decayed: tuple[str, ...] | None = static(default=None)  # Set by the loop: the weights to decay.

    def prepare(self, key: jax.Array, params: Params, data: Data) -> Any:
        """Runs once, before the first step, and returns the `context` that the steps get.

        Args:
            key: The source of randomness.
            params: One seed's parameters.
            data: The two domains, on the device.
        """
        return None

    def terms(self, params: Params, context: Any, key: jax.Array, data: Data) -> Terms:
        """The named parts of one step's loss, each a scalar.

        Args:
            params: One seed's parameters.
            context: From `prepare`, or from the last `update`.
            key: This step's source of randomness.
            data: The two domains, on the device.
        """
        return {"loss": self.loss(params, context, key, data)}

    def loss(self, params: Params, context: Any, key: jax.Array, data: Data) -> jax.Array:
        """A loss of one part, which a stage may define in place of `terms`.

        Args:
            params: One seed's parameters.
            context: From `prepare`, or from the last `update`.
            key: This step's source of randomness.
            data: The two domains, on the device.
        """
        raise InputError(f"The stage {type(self).__name__} must define terms or loss.")

    def update(self, params: Params, context: Any, key: jax.Array, data: Data) -> Any:
        """The next step's context. No gradient reaches it.

        Args:
            params: One seed's parameters, after this step's update.
            context: This step's.
            key: The key that `terms` got.
            data: The two domains, on the device.
        """
        return context

    def finish(self, params: Params, context: Any) -> Params:
        """The parameters that the stage hands on.

        Args:
            params: One seed's, after the last step.
            context: The last one.
        """
        return params

    def kept_arrays(self, context: Any) -> dict[str, Any]:
        """The arrays to store with the stage's result, by name.

        Args:
            context: One seed's last context.
        """
        return {}

    def descent(self) -> Optimizer:
        """The rule that turns gradients into updates: Adam, or any optax optimiser."""
        return Adam(self.learning_rate)

    def optimizer(self) -> Optimizer:
        """`descent` on the loss plus `weight_decay` times the encoder's squared weights."""
        return with_weight_decay(self.descent(), self.weight_decay, self.decayed or ())

    def warnings(self, context: Any, classes: Sequence[str]) -> list[str]:
        """What the user should be told about one seed.

        Args:
            context: Its last context, as NumPy arrays.
            classes: The classes' names.
        """
        return []


AnyStage = TypeVar("AnyStage", bound=Stage)


class Plan(NamedTuple):
    """What a method has decided to do with one problem."""

    stages: Sequence[Stage]
    findings: dict[str, Any]  # what was estimated from the data, as JSON for results and reports
    warnings: list[str]


class Method(TypedNode, kw_only=True):
    """The defaults are the paper's network. Fields made by `setting` become command-line flags."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1  # Raised whenever a shipped method's numbers change.
    learns_from_target_labels: ClassVar[bool] = False
    takes_examples: ClassVar[bool] = False  # See `features.preparing.prepare`.
    # The entries of `params` that get no weight decay, even if `embed` reads them.
    undecayed: ClassVar[tuple[str, ...]] = ("classifier",)
    hidden_units: int = setting(50, "Width of the embedding.", up_to(16_384))
    depth: int = setting(1, "Layers of the encoder.", up_to(100), added=True)
    activation: str = setting(
        "sigmoid", f"Of those layers: {', '.join(ACTIVATIONS)}.", one_of(*ACTIVATIONS), added=True
    )

    def stages(self, problem: Problem) -> Sequence[Stage]:
        """The stages to train, in order. Runs once for all seeds and outside jit.

        Args:
            problem: The two domains, on the host. Any library may be used to study them.
        """
        raise InputError(f"The method {type(self).__name__} must define stages.")

    def search_space(self) -> SearchSpace:
        """What `--random_search` draws from: a list of values or a `LogUniform`, by setting."""
        return {}

    def revised_parts(self) -> dict[str, int]:
        """The revisions of parts that only some settings use, so that others keep their work."""
        return {}

    def token_limits(self) -> TokenLimits | None:
        """The vocabulary and text length of a method that reads token ids; None for any other."""
        return None

    def encoder(self, features: int, rngs: nnx.Rngs) -> modules.Module:
        """A linen or NNX module: `module(rows, train=...)` takes `[n, features]` to `[n, p]`.

        Args:
            features: The width of a row.
            rngs: For an NNX module's initial weights and dropout.
        """
        return Encoder(self.hidden_units, self.depth, self.activation)

    def init(self, key: jax.Array, features: int, classes: int) -> Params:
        """The encoder's parameters, and those of a `classifier` of its output.

        Args:
            key: The source of randomness.
            features: The width of a row.
            classes: The number of classes.
        """
        return modules.init(self.encoder, key, features, classes)

    def embed(self, params: Params, rows: Rows) -> jax.Array:
        """The embeddings `[n, p]`. Stages call it as `data.embed`.

        Args:
            params: One seed's parameters.
            rows: `[n, d]`, dense or sparse.
        """
        return modules.embed(self.encoder, params, rows)

    def predict(self, params: Params, rows: Rows) -> jax.Array:
        """The class probabilities `[n, k]`.

        Args:
            params: One seed's parameters.
            rows: `[n, d]`, dense or sparse.
        """
        return jax.nn.softmax(classify(params, self.embed(params, rows)))

    def make_stage(self, kind: type[AnyStage], **given: Any) -> AnyStage:
        """A stage whose fields are filled from this method's settings of the same names.

        Args:
            kind: The stage's class.
            **given: Its other fields, and any that differ from the settings.
        """
        names = {field.name for field in dataclasses.fields(kind)}
        settings = {k: v for k, v in dataclasses.asdict(self).items() if k in names}
        return kind(**(settings | given))

    def plan(self, problem: Problem) -> Plan:
        """The checked `stages` for that `problem`, with all their findings and caveats."""
        stages = self.stages(problem)
        if isinstance(stages, Stage) or not stages or not all(hasattr(s, "name") for s in stages):
            raise InputError(
                f"{type(self).__name__}.stages must give a list of stages, each with a name."
            )
        for kind in (type(stage) for stage in stages):
            if kind.loss is not Stage.loss and kind.terms is not Stage.terms:
                raise InputError(f"The stage {kind.__name__} has terms, so its loss is never used.")
        findings = {name: v for stage in stages for name, v in (stage.findings or {}).items()}
        return Plan(stages, findings, [text for stage in stages for text in stage.caveats or ()])

    def check(self) -> None:
        """Raises `InputError` if a setting is out of range, or an override would be ignored."""
        cls = type(self)
        for field in dataclasses.fields(self):
            if getattr(cls, field.name, field.default) != field.default:
                example = f'{field.name}: {type(field.default).__name__} = setting(VALUE, "Help.")'
                raise InputError(f"{cls.__name__} must give its {field.name} as {example}")
            check_setting(field, getattr(self, field.name))
