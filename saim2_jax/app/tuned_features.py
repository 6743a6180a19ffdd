"""For `fit`: trains an encoder's top layers under the method, to be the model's features."""

import dataclasses

import jax
import numpy as np

from saim2_jax.errors import InputError
from saim2_jax.features.contract import Featurizer, TuningRequest, View
from saim2_jax.features.examples import examples_of
from saim2_jax.features.joined import Joined, views_of
from saim2_jax.features.preparing import Material
from saim2_jax.features.pretrained.tuning import embeddings_in, with_tuning
from saim2_jax.features.problem import Problem
from saim2_jax.methods.contract import Method
from saim2_jax.progress import Progress
from saim2_jax.training.fitting import MIN_TARGET_ROWS, unit_scale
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
    """Trains the top layers under the method, and computes the features again with them.

    One seed tunes them, since a model's networks all read one set of features. The target's labels
    stay out: they later estimate shares and accuracy, which takes rows that the features have not
    been fitted to.

    Args:
        request: How many layers to train, for how long and at what rate.
        method: Whose loss trains them.
        featurizer: Fitted, and beginning with a pretrained encoder.
        material: The texts.
        problem: What `prepare` made of them.
        seed: The seed's number.
        progress: Is told of each long step.

    Returns:
        The featurizer with the tuned layers, and the problem in its features.
    """
    embeddings = embeddings_in(featurizer)
    if not (material.source or problem.examples) or len(material.target) < MIN_TARGET_ROWS:
        raise InputError(
            f"tune_layers needs {MIN_TARGET_ROWS} target texts or more, and a source unless the "
            "classes are sentiments."
        )
    unlabelled = with_tuning(
        request, featurizer, material, problem.replace(target_labels=None), progress
    )
    trained = train(method, unlabelled, [seed], scale=unit_scale(problem.source), progress=progress)
    weights = np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(trained.params[TUNED])])
    examples = examples_of(len(problem.classes))[0] if problem.examples else []
    source, target = [*material.source, *examples], material.target
    changed = dataclasses.replace(embeddings, tuned_layers=request.layers, tuned_weights=weights)
    new: Featurizer = changed.centred_on([*source, *target], progress)
    if isinstance(featurizer, Joined):
        new = dataclasses.replace(featurizer, parts=(new, *featurizer.parts[1:]))
    view = View(problem.kind, new.transform(source, progress), new.transform(target, progress))
    (_, first), *others = views_of(new, view).items()
    return new, problem.replace(source=first.source, target=first.target, other_views=dict(others))
