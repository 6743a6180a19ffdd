"""The networks of one checkpoint, from nothing but its folder."""

import dataclasses
import logging
from pathlib import Path

from saim2_jax.errors import InputError
from saim2_jax.methods.registry import is_file, make_method, method_class
from saim2_jax.training.checkpoints import MANIFEST, read_checkpoint
from saim2_jax.training.fitting import Ensemble

_log = logging.getLogger(__name__)


def load_checkpoint(folder: str | Path, method: str | Path | None = None) -> Ensemble:
    """The networks of all the checkpoint's seeds.

    Args:
        folder: Such as `checkpoints/adapt-…`.
        method: The file of your own method, if it has one. A checkpoint holds no code.
    """
    path = Path(folder).expanduser().absolute()
    if not (path / MANIFEST).is_file():
        raise InputError(f"{folder} is no checkpoint. Name a folder such as checkpoints/adapt-….")
    stored = read_checkpoint(path)
    if stored.origin is None:
        raise InputError(f"{folder} is of format 1, which lacks the method. Open it with Orbax.")
    if caveat := stored.origin.get("caveat"):
        _log.warning("%s is of format 1. %s", folder, caveat)
    name, settings = stored.origin["method"], stored.origin["settings"]
    if is_file(name) and not method:
        raise InputError(f"{folder} is of the method {name}. If you trust that file, name it.")
    known = {field.name for field in dataclasses.fields(method_class(method or name))}
    made = make_method(method or name, **{k: v for k, v in settings.items() if k in known})
    return Ensemble(made, stored.params, stored.scale)
