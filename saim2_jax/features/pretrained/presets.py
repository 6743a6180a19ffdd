"""All that decides a text's vector, and the choices that `--features` names.

A model that is no preset is used as its makers meant: with its last layer, its own pooling and
`truncate_dim`, and only the beginning of a long text.
"""

from pathlib import Path
from typing import NamedTuple


class EncoderSpec(NamedTuple):
    """Everything that decides a text's vector."""

    model: str  # a name on the Hugging Face hub, or a folder
    revision: str | None = None  # the hub's commit, or a digest of the folder; None takes any
    prefix: str = ""  # put before every text
    layer: int | None = None  # counting from 1; None is the last
    length: int | None = None  # in tokens; None is the model's own limit, at which a text is cut
    truncates: bool = True  # whether JAX cuts the vectors to the model's own `truncate_dim`
    upcasts: bool = True  # whether PyTorch runs half-precision weights in float32
    bits: int = 32  # With 8, a processor that is quicker so may round the dense products.
    digest: str = ""  # of the model's settings, once it is loaded

    def title(self) -> str:
        """The model's name, followed by the preset's if it is used as one."""
        for name, preset in PRESETS.items():
            if self.layer and (self.model, self.revision) == (preset.model, preset.revision):
                return f"{self.model} ({name})"
        return self.model


E5_PREFIX = "query: "  # The e5 family was trained with it on every input.
# An instruction prefix that makes the vectors stress sentiment. Other kinds of class go without it.
INSTRUCTION_PREFIX = E5_PREFIX + "is this review positive or negative? "
# Layers and lengths were chosen by how well logistic regression carries between development
# domains. The two larger English models were not tried so: they stop at the same share of their
# layers as the small one. A text beyond the length keeps its two ends.
PRESETS = {
    "english": EncoderSpec(
        "intfloat/e5-small-v2",
        "ffb93f3bd4047442299a41ebb6fa998a38507c52",
        INSTRUCTION_PREFIX,
        10,
        256,
    ),
    "english-large": EncoderSpec(
        "intfloat/e5-base-v2",
        "f52bf8ec8c7124536f0efb74aca902b2995e5bcd",
        INSTRUCTION_PREFIX,
        10,
        256,
    ),
    "english-largest": EncoderSpec(
        "intfloat/e5-large-v2",
        "f169b11e22de13617baa190a028a32f3493550b6",
        INSTRUCTION_PREFIX,
        20,
        256,
    ),
    "multilingual": EncoderSpec(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "",
        9,
        128,
    ),
}
FEATURES_HELP = (
    "auto, the pretrained encoder that suits the texts' language; one of"
    f" {', '.join(PRESETS)}, or any model's name or folder; tfidf, which needs no download and is"
    " far quicker and less accurate; msda, a denoising autoencoder on that; or several, as in"
    " tfidf+english."
)
PREFIX_HELP = (
    "Put before each text that an encoder reads, as in query: for e5. By default its usual one."
)


def folder_named(name: str) -> Path | None:
    """The model's folder, if `--features` names one. A preset's name wins over a folder's.

    Args:
        name: The value of `--features`.
    """
    path = Path(name).expanduser()
    return path.resolve() if name.lower() not in PRESETS and path.is_dir() else None
