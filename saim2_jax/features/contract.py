"""What a featurizer is."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from saim2_jax.data.documents import Documents
from saim2_jax.data.token_ids import TokenLimits
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.progress import Progress, silent

AUTO, TFIDF, MSDA = "auto", "tfidf", "msda"
UNLABELLED = "unlabelled"  # The view whose source rows are further ones, without labels.


class FeatureRequest(NamedTuple):
    name: str = TFIDF  # as `--features` has it
    token_limits: TokenLimits | None = None  # of a method that reads words in order
    terms: int | None = None  # how many of the commonest to keep, of counts that come by name
    prefix: str | None = None  # for a pretrained encoder's texts; None is its usual one
    idf_power: float | None = None  # for counts; above 1 it gives rare terms more weight
    keeps_lengths: bool = False  # of an encoder's vectors, once they are centred
    is_private: bool = True  # for a model that may be saved; see privacy.py

    @property
    def is_default(self) -> bool:
        return self.name.lower().replace("-", "") == TFIDF

    @property
    def counts_terms(self) -> bool:
        """As opposed to a pretrained encoder."""
        return self.is_default or self.name.lower() == MSDA

    def parts(self) -> list["FeatureRequest"]:
        """Those of a name such as tfidf+english; or else itself."""
        names = [self.name] if Path(self.name).is_dir() else self.name.split("+")
        return [self._replace(name=name.strip()) for name in names]


class View(NamedTuple):
    """Both domains under one featurizer."""

    kind: Kind
    source: Matrix  # [N, d]
    target: Matrix  # [M, d]


class Featurizer(Protocol):
    """A frozen dataclass. A saved model holds its fields, which are arrays or JSON.

    The registry asks its class whether it `serves` a request, and then has it `fit` both domains.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: ClassVar[str]  # in a saved model, and of its view

    @property
    def reads(self) -> str:
        """The form of its documents."""

    def transform(self, documents: Documents, progress: Progress = silent) -> Matrix:
        """`[documents, d]`, float32."""

    def describe(self) -> str:
        """As in "saim2 on tf-idf of 10,000 terms"."""
