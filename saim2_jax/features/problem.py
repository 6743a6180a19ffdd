"""What a method receives. The labels that score a model never reach it, so none can leak them."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import scipy.sparse

from saim2_jax.errors import InputError
from saim2_jax.features.contract import View
from saim2_jax.features.matrices import Kind, Matrix, canonical_csr, values_of

# Adapting matches distributions. With fewer rows it would force chance onto the classes.
MIN_TARGET_ROWS = 20
# A stage never sees such a field. Whatever it decides stands in the stage's own fields.
_NAMES_ONLY = {"digested": False}


class TargetLabels(NamedTuple):
    """Labels that the user handed in. Nothing may be scored on their rows."""

    rows: np.ndarray  # [L], distinct places within the target
    labels: np.ndarray  # [L], indices into the classes
    is_random: np.ndarray  # [L]: only rows that were drawn at random may estimate anything

    def take(self, is_kept: np.ndarray) -> "TargetLabels | None":
        """Some of the labels, or None if none is left.

        Args:
            is_kept: `[L]`, booleans.
        """
        return TargetLabels._make(column[is_kept] for column in self) if is_kept.any() else None


class Examples(NamedTuple):
    """The source's last rows are the seed examples, so the classes are sentiments."""

    rows: int
    ranks: np.ndarray  # [k]: 0 for the most negative class
    in_english_preset: bool = False  # Those encoders were tuned to carry the examples over.


class Tuning(NamedTuple):
    """The first columns come from a pretrained encoder, whose top layers are to be trained."""

    encoder: Any  # those layers, a `pretrained.top_layers.TopLayers`
    params: dict[str, Any]  # their pretrained weights
    centring: dict[str, Any]  # the module's other variables
    source: np.ndarray  # [N, T, h]: the token states that enter it
    target: np.ndarray  # [M, T', h]
    steps: int | None  # as in `TuningRequest`
    rate: float

    def scaled(self, scale: float) -> "Tuning":
        """The same, for a problem whose rows are multiplied by `scale`."""
        return self._replace(centring=self.centring | {"factor": scale * self.centring["factor"]})


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """The two domains, on the host. `source` and `target` are the view that the network reads."""

    source: Matrix  # [N, d]
    labels: np.ndarray  # [N], indices into `classes`
    target: Matrix  # [M, d]
    classes: tuple[str, ...] = dataclasses.field(metadata=_NAMES_ONLY)
    kind: Kind = dataclasses.field(default="embeddings", metadata=_NAMES_ONLY)
    view_name: str = dataclasses.field(default="features", metadata=_NAMES_ONLY)
    other_views: Mapping[str, View] = dataclasses.field(default_factory=dict)
    domains: np.ndarray | None = None  # [own rows]: each one's domain, if there are several
    target_labels: TargetLabels | None = None
    lacking: tuple[int, ...] = ()  # the classes whose source rows are only mixup rows
    examples: Examples | None = None
    uncounted: np.ndarray | None = None  # [M]: True for a labelled row that is from elsewhere
    tuning: Tuning | None = dataclasses.field(default=None, metadata=_NAMES_ONLY)

    @classmethod
    def of(
        cls, views: Mapping[str, View], labels: np.ndarray, classes: Iterable[str], **more: Any
    ) -> Self:
        """The network reads the first of the views.

        Args:
            views: By name.
            labels: Of the source, `[N]`.
            classes: Their names.
            more: Any other fields.
        """
        (name, (kind, source, target)), *others = views.items()
        return cls(source, labels, target, tuple(classes), kind, name, dict(others), **more)

    @property
    def views(self) -> dict[str, View]:
        """By name, the network's first."""
        return {self.view_name: View(self.kind, self.source, self.target), **self.other_views}

    @property
    def source_shares(self) -> np.ndarray:
        """Of the classes, `[k]`."""
        return np.bincount(self.labels, minlength=len(self.classes)) / len(self.labels)

    @property
    def is_counted(self) -> np.ndarray:
        """Which rows of the target its class shares are of, `[M]`."""
        return np.ones(self.target.shape[0], bool) if self.uncounted is None else ~self.uncounted

    @property
    def own_rows(self) -> int:
        """How many of the source's rows are not examples."""
        return len(self.labels) - (self.examples.rows if self.examples else 0)

    def with_sources(self, change: Callable[[View], Matrix], **more: Any) -> Self:
        """With the source of every view changed.

        Args:
            change: Gives a view's new source.
            more: Any other fields to change.
        """
        first, *others = (view._replace(source=change(view)) for view in self.views.values())
        other_views = dict(zip(self.other_views, others, strict=True))
        return self.replace(source=first.source, other_views=other_views, **more)

    def without_examples(self) -> Self:
        """The problem without the seed examples, unless they are its whole source."""
        if not (self.examples and (rows := self.own_rows)):
            return self
        return self.with_sources(
            lambda view: view.source[:rows], labels=self.labels[:rows], examples=None
        )

    def replace(self, **changes: Any) -> Self:
        """A copy with the fields that `changes` names."""
        return dataclasses.replace(self, **changes)

    def digest(self) -> str:
        """Of all that training can read. An unset field leaves no trace, so one may be added."""
        arrays = [*_csr_arrays(self.source), *_csr_arrays(self.target), self.labels.astype("i8")]
        for field in dataclasses.fields(self)[3:]:
            if field.metadata.get("digested", True) and (
                held := list(_arrays_in(getattr(self, field.name)))
            ):
                arrays += [field.name, *held]
        return digest_arrays(arrays)

    def check(self) -> None:
        """Raises `InputError` if no method could learn from this."""
        if len(self.labels) != self.source.shape[0]:
            raise InputError(f"{self.source.shape[0]} source rows have {len(self.labels)} labels.")
        if len(self.classes) < 2 or not np.isin(self.labels, range(len(self.classes))).all():
            raise InputError("The labels must be indices into two classes or more.")
        for place, name in enumerate(self.classes):
            if place not in self.labels:
                raise InputError(f"The source has no row of class {name!r}.")
        for view in self.views.values():
            _check_view(view)


def numbered_domains(names: Any) -> np.ndarray | None:
    """For `Problem.domains`: the `names` as numbers from 0, or None if there is but one."""
    distinct, numbers = np.unique(names, return_inverse=True)
    return numbers.astype(np.int32) if len(distinct) > 1 else None


def digest_arrays(arrays: Iterable[Any]) -> str:
    """The SHA-256 of the `arrays`, with their types and shapes."""
    digest = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def _csr_arrays(matrix: Matrix) -> list[Any]:
    """The same whether the matrix is dense or sparse."""
    csr = canonical_csr(matrix)
    return [*csr.shape, csr.indptr.astype(np.int64), csr.indices.astype(np.int64), csr.data]


def _arrays_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | tuple | list):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _arrays_in(item)
    elif value is not None:
        yield from _csr_arrays(value) if scipy.sparse.issparse(value) else [value]


def _check_view(view: View) -> None:
    if view.kind not in get_args(Kind):
        raise InputError(f"kind must be one of {', '.join(get_args(Kind))}, and is {view.kind!r}.")
    if view.source.shape[1] != view.target.shape[1]:
        widths = f"{view.source.shape[1]} features and the target {view.target.shape[1]}"
        raise InputError(f"The source has {widths}.")
    for domain, matrix in (("source", view.source), ("target", view.target)):
        if matrix.shape[0] == 0:
            raise InputError(f"The {domain} has no rows.")
        if not np.isfinite(values_of(matrix)).all():
            raise InputError(f"The {domain} has a feature that is not a finite number.")
        if view.kind == "terms" and (values_of(matrix) < 0).any():
            raise InputError(f"The {domain} has a negative feature, so its kind is not terms.")
