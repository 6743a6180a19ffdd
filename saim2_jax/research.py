"""The public names for working with a run's checkpoints and tasks. See docs/experiments.md."""

from saim2_jax.core.networks import Classifier, Encoder, Linear
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.restoring import load_checkpoint
from saim2_jax.experiments.tasks import load_task

__all__ = ["Classifier", "Encoder", "Linear", "TaskSpec", "load_checkpoint", "load_task"]
