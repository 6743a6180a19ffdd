"""The Gaussian mixture that a model keeps of its source, so that it can adapt without it."""

import jax
import numpy as np

from saim2_jax.core.gmm import fit_mixture
from saim2_jax.core.networks import Params
from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Matrix
from saim2_jax.training.fitting import Ensemble, Fitted

MOST_UNITS = 1024  # A covariance grows with their square.
_ROWS_OF_A_CLASS = 512  # Always so many, so that the mixture compiles once.


def network_to_adapt(fitted: Fitted) -> Ensemble:
    """The model's own if it is the paper's network, and else the unadapted one."""
    for ensemble in (fitted.adapted, fitted.unadapted):
        if ensemble.plain():
            return ensemble
    raise InputError(f"A model of {fitted.method_name} cannot be adapted. Fit one with saim2_plus.")


def source_mixtures(fitted: Fitted, source: Matrix, labels: np.ndarray) -> Params | None:
    """Those of `network_to_adapt`, if the model can be adapted."""
    if not any(ensemble.plain() for ensemble in (fitted.adapted, fitted.unadapted)):
        return None
    network = network_to_adapt(fitted)
    return (
        mixtures_of(network, source, labels) if network.method.hidden_units <= MOST_UNITS else None
    )


def mixtures_of(network: Ensemble, rows: Matrix, labels: np.ndarray) -> Params:
    """Eq. 4 for each seed, with the seed first, on an equal sample of each class."""
    seeds, classes = network.params["classifier"]["bias"].shape
    order = np.random.default_rng(0).permutation(len(labels))
    members = (order[labels[order] == c] if c in labels else order for c in range(classes))
    sample = np.concatenate([np.resize(places, _ROWS_OF_A_CLASS) for places in members])
    in_class = np.repeat(np.eye(classes, dtype=bool), _ROWS_OF_A_CLASS, axis=1)
    right = network.probabilities(rows[sample]).argmax(axis=1) == in_class.argmax(axis=0)
    support = np.where((in_class & right).any(axis=1, keepdims=True), in_class & right, in_class)
    by_seed = [
        _fit(network.embeddings(rows[sample], seed), support)._asdict() for seed in range(seeds)
    ]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *by_seed)


_fit = jax.jit(fit_mixture)
