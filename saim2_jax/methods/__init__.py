"""The methods, by the names that `--method` takes. A file added to this folder is found."""

import dataclasses
import importlib
import inspect
import pkgutil
from typing import Any

from saim2_jax.errors import InputError
from saim2_jax.methods.contract import Method
from saim2_jax.methods.lstm_cnn import SIZES, LstmCnn
from saim2_jax.methods.source_only import SourceOnly


def find_methods() -> dict[str, type[Method]]:
    """Every subclass of `Method` in this folder that has a `name` of its own."""
    found: dict[str, type[Method]] = {}
    for file in pkgutil.iter_modules(__path__, f"{__name__}."):
        for _, cls in inspect.getmembers(importlib.import_module(file.name), inspect.isclass):
            if not issubclass(cls, Method) or "name" not in vars(cls):
                continue
            if found.setdefault(cls.name, cls) is not cls:
                files = f"{found[cls.name].__module__} and {cls.__module__}"
                raise InputError(f"Two methods are named {cls.name!r}, in {files}. Rename one.")
    return found


METHODS = find_methods()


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


def baseline_of(method: Method) -> Method:
    """What `method` has to beat: a tuned model that reads the same rows, of the source alone."""
    if isinstance(method, SourceOnly) or type(method) is LstmCnn:
        return method
    if limits := method.token_limits():
        sizes = {size: getattr(method, size) for size in SIZES if hasattr(method, size)}
        return LstmCnn(vocabulary=limits.words, max_length=limits.length, **sizes)
    return SourceOnly()
