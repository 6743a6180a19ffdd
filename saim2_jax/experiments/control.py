"""A method's matched control: its own network and budget, on the source's loss alone."""

import jax
import numpy as np
from scipy.special import softmax

from saim2_jax.core.optimizers import Adam, Optimizer
from saim2_jax.features.matrices import Matrix
from saim2_jax.features.problem import Problem
from saim2_jax.methods.contract import Stage
from saim2_jax.methods.pretraining import PretrainedMethod, Pretraining
from saim2_jax.progress import Progress, silent
from saim2_jax.training.fitting import Ensemble
from saim2_jax.training.loop import DEFAULT_OPTIONS, Trained, TrainOptions, resume


class Control(Pretraining, kw_only=True):
    """Eq. 1 in the place of a stage that may adapt."""

    name = "control"
    like: Stage | None  # whose optimiser it takes, if that is not Adam

    @classmethod
    def of(cls, stage: Stage) -> Stage:
        """The control of `stage`, with its steps, batch size, optimiser and weight decay."""
        if type(stage) is Pretraining:
            return stage
        descent = stage.descent()
        return cls(
            steps=stage.steps,
            learning_rate=descent.learning_rate if isinstance(descent, Adam) else 0.0,
            # A decay for each feature may have been learnt from the target.
            weight_decay=float(np.median(stage.weight_decay)),
            batch_size=getattr(stage, "batch_size", PretrainedMethod.batch_size),
            like=None if isinstance(descent, Adam) else stage,
        )

    def descent(self) -> Optimizer:
        return self.like.descent() if self.like else super().descent()

    def for_padded_data(self) -> Stage:
        """As for `Pretraining`."""
        return self


def has_classifier(model: Ensemble, problem: Problem) -> bool:
    """Whether a model has a softmax layer named `classifier` on its embeddings.

    Args:
        model: The trained networks.
        problem: Gives the width of a row and the classes.
    """
    one_seed = jax.tree.map(lambda leaf: leaf[0], model.params)
    row = np.zeros((1, problem.source.shape[1]), np.float32)
    width = jax.eval_shape(model.method.embed, one_seed, row).shape[1]
    classes = len(problem.classes)
    shapes = jax.tree.map(np.shape, one_seed.get("classifier"))
    return shapes == {"kernel": (width, classes), "bias": (classes,)}


def train_control(
    trained: Trained,
    problem: Problem,
    options: TrainOptions = DEFAULT_OPTIONS,
    progress: Progress = silent,
) -> Ensemble:
    """Trains the control. It shares the method's first stages, if those use the source alone.

    Args:
        trained: The method's finished training.
        problem: The one that the method was trained on.
        options: As for `train`.
        progress: As for `train`.
    """
    stages = [Control.of(stage) for stage in trained.planned]
    shared = 0
    while shared < len(stages) and stages[shared] is trained.planned[shared]:
        shared += 1
    unfinished = trained._replace(planned=stages, stages=trained.stages[:shared])
    control = resume(unfinished, problem, options, progress)
    return Ensemble(control.method, control.params, control.scale)


def by_classifier(model: Ensemble, rows: Matrix, path: str = "auto") -> np.ndarray:
    """The `classifier`'s probabilities `[seeds, rows, classes]`. A control trains no other head.

    Args:
        model: The trained networks.
        rows: Features `[rows, d]`.
        path: One of `placement.PATHS`.
    """
    layer, embeddings = model.params["classifier"], model.embeddings_by_seed(rows, path)
    return softmax(embeddings @ layer["kernel"] + layer["bias"][:, None], axis=2)
