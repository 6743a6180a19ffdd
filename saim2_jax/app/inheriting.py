"""What a new model takes over from a fitted one: its network, and its opinion of the new target."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from saim2_jax.app.contents import Contents, Runner
from saim2_jax.errors import InputError
from saim2_jax.features.contract import View
from saim2_jax.features.problem import Inherited
from saim2_jax.stats.calibration import class_means
from saim2_jax.stats.shares import Estimate
from saim2_jax.training.plain_network import PlainNetwork

_UNKNOWN_DISTANCE = 0.6  # For a model that has no profile: that between two kinds of product.
_UNCORRECTED_MARGIN = 0.1  # Of a mean prediction as a share, in the model's own domain.
# At those distances from its own target, what a model knows is worth so many unlabelled rows.
_KNOWN_ROWS = (0.25, 0.55), (4000, 300)


def settings_to_adapt(
    old: Contents, settings: Mapping[str, Any]
) -> tuple[PlainNetwork, dict[str, Any]]:
    """The model's network if it is the paper's, or else its baseline; and saim2_plus's settings."""
    runners = (network.runner for network in (old.adapted, old.baseline))
    network = next((runner for runner in runners if isinstance(runner, PlainNetwork)), None)
    if network is None:
        raise InputError(
            f"A model of {old.adapted.method} cannot be adapted. Fit one with saim2_plus."
        )
    params = {k: v for k, v in network.params.items() if k.startswith(("encoder", "classifier"))}
    shape = {
        "hidden_units": params["classifier"]["kernel"].shape[1],
        "depth": len(params) - 1,
        "activation": network.activation,
    }
    for name, value in shape.items():
        if settings.get(name, value) != value:
            raise InputError(f"Adapting keeps the model's network, whose {name} is {value}.")
    return network._replace(params=params), shape | dict(settings)


def inherited_by(
    old: Contents, view: View, prints: np.ndarray, classes: int, has_labels: bool
) -> Inherited:
    """The target may have more features than the model. New classes get a middling probability."""
    rows, seen = view.target[:, : old.width], old.seen
    probabilities = seen.sample.in_place_of(prints, old.adapted.runner.probabilities(rows))
    distance = seen.distance_from(seen.profile_of(rows, view.kind), view.kind)
    distance, new = _UNKNOWN_DISTANCE if distance is None else distance, classes - len(old.classes)
    known = 0 if has_labels else float(np.interp(distance, *_KNOWN_ROWS))
    say = len(probabilities) / (len(probabilities) + known)
    if seen.estimate and seen.profiles is not None and not new:
        return Inherited(probabilities, seen.profiles, seen.estimate, distance, say)
    middling = np.exp(np.log(probabilities + 1e-12).mean(axis=1, keepdims=True))
    probabilities = np.hstack([probabilities, np.repeat(middling, new, axis=1)])
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    mean, margin = probabilities.mean(axis=0), 1 if new else _UNCORRECTED_MARGIN
    estimate = Estimate(mean, mean - margin, mean + margin)
    return Inherited(
        probabilities, class_means(probabilities, probabilities), estimate, distance, say
    )


def grown(network: Runner, width: int, classes: int) -> PlainNetwork:
    """It predicts as before: new features have no weight, and a new class never wins."""
    assert isinstance(network, PlainNetwork)
    encoder, classifier = network.params["encoder"], {}
    kernel = np.pad(encoder["kernel"], ((0, 0), (0, width - encoder["kernel"].shape[1]), (0, 0)))
    for name, leaf in network.params["classifier"].items():
        means = np.repeat(leaf.mean(axis=-1, keepdims=True), classes - leaf.shape[-1], axis=-1)
        classifier[name] = np.concatenate([leaf, means], axis=-1)
    changes = {"encoder": encoder | {"kernel": kernel}, "classifier": classifier}
    return network._replace(params=network.params | changes)
