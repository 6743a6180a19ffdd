"""The methods, by what `--method` takes: the name of one in this folder, or a Python file."""

import dataclasses
import importlib
import importlib.util
import pkgutil
import re
import sys
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from saim2_jax import methods
from saim2_jax.errors import InputError, blaming
from saim2_jax.methods.contract import Method
from saim2_jax.methods.identity import forget_if_edited, own_sources
from saim2_jax.methods.lstm_cnn import SIZES, LstmCnn
from saim2_jax.methods.solver import Solver
from saim2_jax.methods.source_only import SourceOnly

_FROM_FILE = "saim2_method_"  # Begins the name of a module that was loaded by its path.
# The package goes by these names. A file may have a rival's, or shipping one would break that file.
_RESERVED = "saim2", "saim2_plus", "self_training", "source_only", "lstm_cnn"
_LOADED: dict[Path, type[Method]] = {}


def _defined_in(module: ModuleType) -> list[type[Method]]:
    classes = (cls for cls in vars(module).values() if isinstance(cls, type))
    own = (cls for cls in classes if issubclass(cls, Method) and cls.__module__ == module.__name__)
    return list(dict.fromkeys(own))


def find_methods() -> dict[str, type[Method]]:
    """Every subclass of `Method` in this folder that has a `name` of its own."""
    found: dict[str, type[Method]] = {}
    for file in pkgutil.iter_modules(methods.__path__, f"{methods.__name__}."):
        for cls in _defined_in(importlib.import_module(file.name)):
            if "name" in vars(cls) and found.setdefault(cls.name, cls) is not cls:
                files = f"{found[cls.name].__module__} and {cls.__module__}"
                raise InputError(f"Two methods are named {cls.name!r}, in {files}. Rename one.")
    return found


METHODS = find_methods()


def is_file(name: object) -> bool:
    """Whether `name`, as given to `--method`, is a Python file."""
    return str(name).endswith(".py")


def file_of(method: Method) -> str | None:
    """The file that `method` was loaded from, or None for a method that was imported."""
    module = type(method).__module__
    return sys.modules[module].__file__ if module.startswith(_FROM_FILE) else None


def method_class(name: str | Path) -> type[Method]:
    """Finds a shipped method, or loads the user's.

    Args:
        name: A key of `METHODS`, or the path of a Python file.
    """
    if is_file(name):
        return _method_in(Path(name).expanduser().resolve())
    if str(name) not in METHODS:
        known = ", ".join(METHODS)
        raise InputError(f"Unknown method {name!r}. The methods are {known}, or your own FILE.py.")
    return METHODS[str(name)]


def make_method(name: str | Path, /, **settings: Any) -> Method:
    """A method with checked settings.

    Args:
        name: A key of `METHODS`, or the path of a Python file.
        **settings: Those that differ from the method's defaults.
    """
    cls = method_class(name)
    defaults: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(cls)}
    if unknown := sorted(settings.keys() - defaults.keys()):
        way_out = f"It has {', '.join(defaults)}.{hint_for(unknown[0])}"
        raise InputError(f"{cls.name} has no setting {unknown[0]!r}. {way_out}")
    cls(**defaults | settings).check()
    # 100 and 100.0 must be one setting, with one compilation and one checkpoint.
    return cls(**{key: type(defaults[key])(value) for key, value in settings.items()})


def hint_for(setting: str) -> str:
    """A sentence that names the methods which have a setting; empty if none has.

    Args:
        setting: Its name.
    """
    # As a `Method`, self-training inherits a network's settings, which it does not use.
    classes: dict[str, Any] = {**METHODS, Solver.name: Solver}
    having = [name for name, cls in classes.items() if setting in cls.__dataclass_fields__]
    if not having:
        return ""
    return f" For {setting}, choose one of these as the method: {', '.join(having)}."


def baseline_of(method: Method) -> Method:
    """What a method has to beat: a model that reads the same rows, trained on the source alone.

    Args:
        method: It is returned itself if it is such a baseline.
    """
    if type(method) in (SourceOnly, LstmCnn):
        return method
    if limits := method.token_limits():
        sizes = {size: getattr(method, size) for size in SIZES if hasattr(method, size)}
        return LstmCnn(vocabulary=limits.words, max_length=limits.length, **sizes)
    return SourceOnly()


def _method_in(path: Path) -> type[Method]:
    """The one method that the file defines. Without a name of its own it takes the file's."""
    if path in _LOADED and not forget_if_edited(_LOADED[path]):
        return _LOADED[path]
    is_here = path.parent == Path(__file__).resolve().parent and path.is_file()
    defined = _defined_in(
        sys.modules[f"{methods.__name__}.{path.stem}"] if is_here else load_file(path)
    )
    # A class that another in the file derives from is only a base.
    last = [cls for cls in defined if not any(cls in other.__mro__[1:] for other in defined)]
    if len(last) != 1:
        found = ", ".join(cls.__name__ for cls in last) or "none"
        raise InputError(f"{path} must define one subclass of Method, and defines {found}.")
    cls = last[0]
    cls.name = name = vars(cls).get("name", path.stem)
    is_taken = name in _RESERVED and METHODS[name] is not cls
    if is_taken or is_file(name) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{path}: the name {name!r} is taken, or is no word. Set another.")
    # This also takes the files' digests now, before a long run gives time to edit them.
    for module, source in own_sources(cls).items():
        beside = path.parent / module.partition(".")[0]
        is_shadowed = beside.with_suffix(".py").is_file() or any(beside.glob("*.py"))
        if is_shadowed and source.path and not source.path.is_relative_to(path.parent):
            raise InputError(
                f"{path} imports {module}, and so would get {source.path}. Rename one of the two."
            )
    _LOADED[path] = cls
    return cls


def load_file(path: Path, kind: str = "method") -> ModuleType:
    """Runs a user's Python file. It may import the files beside it.

    Args:
        path: The file.
        kind: What it should hold, for a message.
    """
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}.") from error
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(_FROM_FILE + uuid.uuid4().hex, path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Python's loader is not used, since its cached bytecode misses an edit within the same second.
    with blaming([path]):
        exec(compile(source, path, "exec"), vars(module))
    return module
