"""The methods, by the names that `--method` takes."""

import dataclasses
from typing import Any

from saim2_jax.errors import InputError
from saim2_jax.methods.alignment_only import AlignmentOnly
from saim2_jax.methods.contract import Method
from saim2_jax.methods.saim2 import Saim2
from saim2_jax.methods.saim2_plus import Saim2Plus
from saim2_jax.methods.source_only import SourceOnly

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (SourceOnly, AlignmentOnly, Saim2, Saim2Plus)
}


def make_method(name: str, /, **settings: Any) -> Method:
    """The method of that name, with its defaults but for `settings`, which are checked."""
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. The methods are {', '.join(METHODS)}.")
    defaults = dataclasses.asdict(METHODS[name]())
    for unknown in sorted(settings.keys() - defaults.keys()):
        raise InputError(f"{name} has no setting {unknown!r}. It has {', '.join(defaults)}.")
    METHODS[name](**settings).check()
    # 100 and 100.0 must be one setting, with one compilation and one checkpoint.
    return METHODS[name](**{key: type(defaults[key])(value) for key, value in settings.items()})
