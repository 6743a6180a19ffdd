"""What a featurizer is."""

import numbers
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from saim2_jax.errors import InputError
from saim2_jax.features.matrices import Kind, Matrix
from saim2_jax.features.token_limits import TokenLimits
from saim2_jax.io.documents import Documents
from saim2_jax.progress import Progress, silent

AUTO, TFIDF, MSDA = "auto", "tfidf", "msda"
UNLABELLED = "unlabelled"  # The view whose source rows are further ones, without labels.
TUNE_RATE = 5e-5
# Flags of `run`, `sweep` and `fit`: default, help and type.
TUNING_FLAGS: dict[str, tuple[Any, str, type]] = {
    "tune_layers": (None, "Also train this many of a pretrained encoder's top layers.", int),
    "tune_steps": (None, "Train them only in the method's last so many steps; for a CPU.", int),
    "tune_rate": (None, f"Adam's rate for them; else {TUNE_RATE:g}.", float),
}


class FeatureRequest(NamedTuple):
    """Which features are wanted."""

    name: str = TFIDF  # as `--features` has it
    token_limits: TokenLimits | None = None  # of a method that reads words in order
    terms: int | None = None  # how many of the commonest to keep, of those that have names
    prefix: str | None = None  # for a pretrained encoder's texts; None is its usual one
    idf_power: float | None = None  # for counts; above 1 it gives rare terms more weight
    keeps_lengths: bool = False  # of an encoder's vectors, once they are centred
    is_private: bool = True  # for a model that may be saved; see privacy.py
    bits: int = 32  # of a preset encoder, as in `EncoderSpec`
    public_texts: frozenset[str] = frozenset()  # those of the source that give nobody away
    normalises: bool = False  # as normalising.py does; a benchmark's texts stay as published

    @property
    def is_default(self) -> bool:
        """Whether it is tf-idf."""
        return self.name.lower().replace("-", "") == TFIDF

    @property
    def counts_terms(self) -> bool:
        """As opposed to a pretrained encoder."""
        return self.is_default or self.name.lower() == MSDA

    def parts(self) -> list["FeatureRequest"]:
        """Those of a name such as tfidf+english; or else itself."""
        names = [self.name] if Path(self.name).is_dir() else self.name.split("+")
        return [self._replace(name=name.strip()) for name in names]


class TuningRequest(NamedTuple):
    """To train the top of a pretrained encoder along with a method."""

    layers: int
    steps: int | None  # the last so many of the last stage; None for all steps of all stages
    rate: float  # Adam's, for those layers

    @classmethod
    def of(cls, layers: Any, steps: Any, rate: Any) -> "TuningRequest | None":
        """From what the user gave, where None is unset.

        Args:
            layers, steps, rate: The values of tune_layers, tune_steps and tune_rate.
        """
        for name, count, least in ("tune_layers", layers, 0), ("tune_steps", steps, 1):
            if not (count is None or (isinstance(count, numbers.Integral) and int(count) >= least)):
                raise InputError(f"{name} must be a whole number from {least}, and is {count!r}.")
        if not (rate is None or (isinstance(rate, numbers.Real) and 0 < float(rate) < 1)):
            raise InputError(f"tune_rate must lie between 0 and 1, and is {rate!r}.")
        if not layers and (steps or rate):
            raise InputError("tune_steps and tune_rate need tune_layers.")
        return cls(int(layers), steps and int(steps), float(rate or TUNE_RATE)) if layers else None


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
        """`[documents, d]`, float32.

        Args:
            documents: In the form that it `reads`.
            progress: Is told how the work goes.
        """

    def describe(self) -> str:
        """As in "saim2 on tf-idf of 10,000 terms"."""
