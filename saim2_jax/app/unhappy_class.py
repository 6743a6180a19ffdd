"""Which of a model's classes is the unhappy one, whatever the user named them."""

import itertools
from typing import Any

from saim2_jax.app.model import Model
from saim2_jax.errors import InputError
from saim2_jax.io.documents import TEXTS
from saim2_jax.io.labels import label_key, label_text
from saim2_jax.linear.examples import NEGATIVE, examples_of

# So many complaints and as much praise show which class is the unhappy one, if one is by this much.
_PROBES, _LEAST_CONTRAST = 24, 0.1


def class_to_explain(model: Model, name: Any = None) -> int | None:
    """The place of the class that themes are about.

    Args:
        model: Whose classes they are.
        name: The class. By default it is the unhappy one, which complaints get most beside
            praise; or None if no class does.
    """
    keys = [label_key(label_text(each)) for each in model.classes]
    if name is not None:
        if (key := label_key(label_text(name))) not in keys:
            classes = ", ".join(map(str, model.classes))
            raise InputError(f"{name!r} is none of the model's classes ({classes}).")
        return keys.index(key)
    if NEGATIVE in keys:
        return keys.index(NEGATIVE)
    if model.featurizer is None or model.featurizer.reads != TEXTS:
        return None
    texts, ranks = examples_of(5)
    complaints, praise = (list(itertools.compress(texts, ranks == rank)) for rank in (0, 4))
    bad, good = (model.predict(each[:_PROBES]).probabilities for each in (complaints, praise))
    contrast = bad.mean(axis=0) - good.mean(axis=0)
    return int(contrast.argmax()) if contrast.max() > _LEAST_CONTRAST else None


def class_to_headline(model: Model, name: Any = None) -> int | None:
    """As `class_to_explain`, but None by default for classes that are no sentiments.

    Args:
        model: Whose classes they are.
        name: The class.
    """
    keys = {label_key(label_text(each)) for each in model.classes}
    # `fit` gives the screen its phrases only if it finds the classes to be sentiments.
    are_own = model.screen and not model.screen.phrases and NEGATIVE not in keys
    return None if name is None and are_own else class_to_explain(model, name)
