"""SAIM²: adapt a sentiment classifier to a new domain without its labels."""

import importlib
from typing import TYPE_CHECKING, Any

from saim2_jax.errors import InputError

if TYPE_CHECKING:
    from saim2_jax.app.conventions import Unsplit
    from saim2_jax.app.estimator import SAIM2Classifier
    from saim2_jax.app.text_classifier import SAIM2TextClassifier

__version__ = "0.3.0"
__all__ = ["InputError", "SAIM2Classifier", "SAIM2TextClassifier", "Unsplit"]

# Imported on first use: JAX takes seconds to load, and `saim2 --help` should not wait for it.
_MODULES = {
    "SAIM2Classifier": "estimator",
    "SAIM2TextClassifier": "text_classifier",
    "Unsplit": "conventions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"saim2_jax.app.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
