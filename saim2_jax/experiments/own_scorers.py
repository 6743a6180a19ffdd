"""A scorer of the user's own: a Python file with a function `score`, where higher is better."""

import functools
import math
import numbers
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from saim2_jax.errors import InputError, blaming
from saim2_jax.experiments.scorers import ORACLE, SCORERS
from saim2_jax.methods.identity import digest_of, with_imports
from saim2_jax.methods.registry import load_file


class Outputs(NamedTuple):
    """One seed's model on n held-out source rows, and on m rows of the unlabelled pool."""

    source_probabilities: np.ndarray  # [n, k]
    source_embeddings: np.ndarray  # [n, p]
    source_labels: np.ndarray  # [n]
    source_weights: np.ndarray  # [n], importance weights p_T(x) / p_S(x), which sum to 1
    target_probabilities: np.ndarray  # [m, k]
    target_embeddings: np.ndarray  # [m, p]


class OwnScorer(NamedTuple):
    """A user's file, loaded. It goes by the file's name."""

    path: Path
    digest: str  # of its code, so that a sweep scores anew after an edit
    function: Callable[[Outputs], float]

    def score(self, outputs: Outputs) -> float:
        """The file's score of one seed's `outputs`, which must be a finite number."""
        with blaming([self.path]):
            # Copies, so that one scorer cannot change what the next one reads.
            value = self.function(Outputs(*map(np.array, outputs)))
        number = np.asarray(value).item() if np.ndim(value) == 0 else None
        if not (isinstance(number, numbers.Real) and math.isfinite(number)):
            raise InputError(f"{self.path}: score must give one finite number, not {value!r}.")
        return float(number)


def own_scorers(files: Sequence[str]) -> dict[str, OwnScorer]:
    """The scorers in those files, by name.

    Args:
        files: As given to `--scorer`.
    """
    found: dict[str, OwnScorer] = {}
    for path in (Path(file).expanduser().resolve() for file in files):
        if path.suffix != ".py":
            raise InputError(
                f"--scorer takes a FILE.py, and not {path.name}. Ours are always recorded."
            )
        is_taken = path.stem in (*SCORERS, ORACLE, "chance", *found)
        if is_taken or not re.fullmatch(r"\w[\w.-]*", path.stem):
            raise InputError(f"{path}: the name {path.stem!r} is taken, or is no word. Rename it.")
        found[path.stem] = _loaded(path, path.stat().st_mtime_ns if path.is_file() else None)
    return found


@functools.cache
def _loaded(path: Path, modified: int | None) -> OwnScorer:
    """Runs the file once for each time that it was `modified`."""
    module = load_file(path, "scorer")
    if not callable(function := vars(module).get("score")):
        raise InputError(f"{path} must define a function score(outputs).")
    return OwnScorer(path, digest_of(with_imports(module.__name__)), function)
