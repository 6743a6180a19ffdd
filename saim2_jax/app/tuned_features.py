"""For `fit`: trains an encoder's top layers under the method, to be the model's features."""

import dataclasses

import jax
import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer, TuningRequest
from saim2_jax.features.joined import Joined, views_of
from saim2_jax.features.pretrained.tuning import embeddings_in, with_tuning
from saim2_jax.features.problem import MIN_TARGET_ROWS, Problem
from saim2_jax.linear.preparing import Material
from saim2_jax.methods.contract import Method
from saim2_jax.progress import Progress
from saim2_jax.training.fitting import unit_scale
from saim2_jax.training.loop import train
from saim2_jax.training.tuning import TUNED


def tuned(
    request: TuningRequest,
    method: Method,
    featurizer: Featurizer,
    material: Material,
    problem: Problem,
    seed: int,
    progress: Progress,
) -> tuple[Featurizer, Problem]:
    """One seed tunes them, since a model's networks all read one set of features.

    The target's labels stay out. They later estimate shares and accuracy, which takes rows that the
    features have not been fitted to.

    Args:
        request: How many layers to train, for how long and at what rate.
        method: Whose stages train them.
        featurizer: Fitted, and beginning with a pretrained encoder.
        material: The texts.
        problem: What `prepare` made of them.
        seed: Of the run that tunes them.
        progress: Is told how the work goes.
    """
    embeddings = embeddings_in(featurizer)
    if not (material.source or problem.examples) or len(material.target) < MIN_TARGET_ROWS:
        raise InputError(
            f"tune_layers needs {MIN_TARGET_ROWS} target texts or more, and a source unless the "
            "classes are sentiments."
        )
    domains, unlabelled = material.texts_of(problem), problem.replace(target_labels=None)
    unlabelled = with_tuning(request, featurizer, domains, unlabelled, progress)
    trained = train(method, unlabelled, [seed], scale=unit_scale(problem.source), progress=progress)
    weights = np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(trained.params[TUNED])])
    changed = dataclasses.replace(embeddings, tuned_layers=request.layers, tuned_weights=weights)
    new: Featurizer = changed.centred_on([*domains[0], *domains[1]], progress)
    if isinstance(featurizer, Joined):
        new = dataclasses.replace(featurizer, parts=(new, *featurizer.parts[1:]))
    (_, first), *others = views_of(new, problem.kind, *domains, progress).items()
    return new, problem.replace(source=first.source, target=first.target, other_views=dict(others))
